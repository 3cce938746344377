"""What a host may change while a competition runs."""

from datetime import datetime
from typing import Any

from django import forms
from django.http import QueryDict

from foldstack_platform.competitions.hosting import clock_time
from foldstack_platform.competitions.models import DATES, Competition, time_zones
from foldstack_platform.pages.forms import LONG_SELECT

HOSTED_ONLY = (
    "rules",
    "starts_at",
    "merge_deadline",
    "open_to_join",
    "public_leaderboard",
    "max_team_size",
    "daily_quota",
    "daily_failed_attempts",
    "final_entries",
)


class WallClockField(forms.DateTimeField):
    """A date and time with no zone: the service reads it in the competition's."""

    widget = forms.DateTimeInput({"type": "datetime-local"}, format="%Y-%m-%dT%H:%M")

    def __init__(self, label: str, help_text: str) -> None:
        super().__init__(label=label, help_text=help_text, required=False)

    def to_python(self, value: Any) -> datetime | None:
        moment = super().to_python(value)
        if moment and not 2000 <= moment.year < 3000:
            raise forms.ValidationError("Give a year from 2000 to 2999.")
        return moment.replace(tzinfo=None) if moment else None


def _markdown(label: str) -> forms.CharField:
    return forms.CharField(label=label, required=False, help_text="Markdown.", widget=forms.Textarea({"rows": 6}))


def _count(label: str, help_text: str) -> forms.IntegerField:
    return forms.IntegerField(label=label, help_text=help_text, min_value=1)


def _switch(label: str, help_text: str) -> forms.BooleanField:
    return forms.BooleanField(label=label, help_text=help_text, required=False)


class SettingsForm(forms.Form):
    title = forms.CharField(max_length=200)
    description = _markdown("Description")
    rules = _markdown("Rules")

    time_zone = forms.ChoiceField(
        choices=lambda: [(name, name) for name in sorted(time_zones())],
        help_text="Of these times, which stay as typed if you change it, and of a quota's day.",
    )
    nightly_at = forms.TimeField(
        label="Nightly refit at",
        help_text="Every stack is refitted in full.",
        widget=forms.TimeInput({"type": "time"}, format="%H:%M"),
    )
    starts_at = WallClockField("Start", "Empty: it has started.")
    merge_deadline = WallClockField("Merge deadline", "Empty: teams may merge until the end.")
    ends_at = WallClockField("End", "Empty: it runs until you close it.")

    open_to_join = _switch("Anyone signed in may join", "Otherwise people need an invitation link.")
    public_leaderboard = _switch("Anyone may see the leaderboard", "Even without signing in.")
    allow_code = _switch("Train contributed models", "The workers run uploaded models, in a sandbox.")
    max_team_size = _count("People in a team", "At most.")
    daily_quota = _count("Submissions a day", "For each team.")
    daily_failed_attempts = _count("Rejected uploads a day", "These cost no quota.")
    final_entries = _count("Final entries", "Each team's picks for the private ranking.")

    def __init__(self, competition: Competition, data: QueryDict | None = None) -> None:
        super().__init__(data, initial={name: _as_shown(competition, name) for name in self.base_fields})
        self.competition = competition
        if not competition.hosted:
            self.fields = {name: field for name, field in self.fields.items() if name not in HOSTED_ONLY}
        self.fields["time_zone"].widget.template_name = LONG_SELECT
        for field in self.fields.values():
            field.show_hidden_initial = True

    def changes(self) -> dict[str, Any]:
        """Only what was edited, so that a co-host's edit outlasts an old tab."""
        edited = {name: self.cleaned_data[name] for name in self.changed_data}
        if "time_zone" in edited and self.competition.accepts_changes:
            # The page shows every date as a time on the clock, even one that a program gave with an offset.
            return {name: clock_time(self.competition, name) for name in DATES} | edited
        return edited


def _as_shown(competition: Competition, name: str) -> object:
    if name not in DATES:
        return getattr(competition, name)
    moment = clock_time(competition, name)
    return moment and moment.replace(second=0, microsecond=0)
