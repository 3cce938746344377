from django import forms

from foldstack_platform.teams.models import Invitation


class TeamNameForm(forms.Form):
    team_name = forms.CharField(
        max_length=160, required=False, help_text="By default your username. You can change it."
    )


class JoinForm(TeamNameForm):
    leave_team = forms.BooleanField(required=False)


class RenameForm(forms.Form):
    name = forms.CharField(label="Team name", max_length=160)


class InviteForm(forms.Form):
    kind = forms.ChoiceField(choices=Invitation.Kind.choices)


class PersonForm(forms.Form):
    username = forms.CharField()


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=500)


class RemovalForm(PersonForm, ReasonForm):
    pass


class MergeForm(forms.Form):
    target = forms.IntegerField()
