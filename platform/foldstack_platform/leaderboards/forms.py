from django import forms


class IdsField(forms.TypedMultipleChoiceField):
    def valid_value(self, value: str) -> bool:
        """Which ids exist is for the service to say."""
        return True


class PicksForm(forms.Form):
    entries = IdsField(coerce=int, required=False)
