from typing import Any

from django import forms
from django.contrib.auth.forms import BaseUserCreationForm

from foldstack_platform.accounts.models import User

EMAIL_HINT = "Optional. Used only to reset your password and for the nightly digest."


class TokenForm(forms.Form):
    name = forms.CharField(
        label="Name of a new token", max_length=100, widget=forms.TextInput({"placeholder": "laptop"})
    )


class ContactForm(forms.Form):
    email = forms.EmailField(label="Address", required=False, max_length=254, help_text=EMAIL_HINT)
    wants_digest = forms.BooleanField(label="Email me the nightly digest", required=False)


class NewcomerForm(BaseUserCreationForm):
    class Meta:
        model = User
        fields = ["username", "email"]
        labels = {"email": "Email"}
        help_texts = {"username": "Others see this name.", "email": EMAIL_HINT}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["password1"].help_text = "At least 8 characters, and not a common password."
        self.fields["password2"].help_text = ""
        self.fields["password2"].label = "Password (again)"


class DeleteAccountForm(forms.Form):
    password = forms.CharField(
        label="Your password", strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"})
    )

    def __init__(self, user: User, *args: Any) -> None:
        super().__init__(*args)
        self.user = user

    def clean_password(self) -> str:
        if not self.user.check_password(self.cleaned_data["password"]):
            raise forms.ValidationError("This is not your password.")
        return self.cleaned_data["password"]
