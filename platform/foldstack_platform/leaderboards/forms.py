from typing import Any

from django import forms

from foldstack_stacking.problems import Refusal


def cleaned(form: forms.Form) -> dict[str, Any]:
    """The values of a form that is only buttons and boxes, and so has no place to show an error."""
    if not form.is_valid():
        faults = " ".join(f"{name}: {' '.join(map(str, errors))}" for name, errors in form.errors.items())
        raise Refusal.of("invalid_field", faults)
    return form.cleaned_data


class IdsField(forms.TypedMultipleChoiceField):
    def valid_value(self, value: str) -> bool:
        """Which ids exist is for the service to say."""
        return True


class PicksForm(forms.Form):
    entries = IdsField(coerce=int, required=False)
