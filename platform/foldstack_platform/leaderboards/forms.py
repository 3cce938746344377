from django import forms


class IdsField(forms.TypedMultipleChoiceField):
    def valid_value(self, value: str) -> bool:
        """Which ids exist is for the service to say."""
        return True


class BoardForm(forms.Form):
    id = forms.IntegerField(required=False, min_value=1)


class PicksForm(forms.Form):
    entries = IdsField(coerce=int, required=False)
