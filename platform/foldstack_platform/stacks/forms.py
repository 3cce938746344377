from django import forms

from foldstack_platform.stacks.models import Effort
from foldstack_platform.submissions.models import Scope


class RefitForm(forms.Form):
    effort = forms.ChoiceField(choices=Effort.choices)
    scope = forms.ChoiceField(choices=Scope.choices)
