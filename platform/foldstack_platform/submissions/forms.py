from django import forms

from foldstack_platform.submissions.models import Admission, Scope


class DescriptionForm(forms.Form):
    """The model checks the lengths and the link."""

    name = forms.CharField()
    notes = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 5}), help_text="What you tried, and why. Markdown works."
    )
    code_url = forms.CharField(label="Link to its code", required=False, widget=forms.URLInput)


class ChoiceForm(forms.Form):
    option = forms.CharField()
    value = forms.CharField(strip=False, required=False)


class ReviewForm(forms.Form):
    decision = forms.ChoiceField(choices=Admission.Decision.choices, required=False)
    scope = forms.ChoiceField(choices=Scope.choices)
    reason = forms.CharField(required=False)
