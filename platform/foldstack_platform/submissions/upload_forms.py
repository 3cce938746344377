"""The upload form: one model, many at once, or a dry run."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, cast

from django import forms

from foldstack_platform.pages.forms import LONG_SELECT, DroppedFile
from foldstack_platform.submissions.models import label_of
from foldstack_platform.submissions.queries import scored_submissions
from foldstack_platform.teams.models import Team
from foldstack_submissions.file_names import model_name

# A dry run's verdict adds controls of its own to the form, one for each reading option that it asks about.
OPTION_PREFIX = "read."


def chosen_options(data: Mapping[str, Any]) -> dict[str, str]:
    return {name.removeprefix(OPTION_PREFIX): str(data[name]) for name in data if name.startswith(OPTION_PREFIX)}


class UploadForm(forms.Form):
    amount = forms.ChoiceField(choices=[("one", "One model"), ("many", "Many models")], initial="one")
    oof = DroppedFile("Out-of-fold predictions", "Drop a file, or choose one", required=True)
    test = DroppedFile("Test predictions", "From the same model")
    name = forms.CharField(
        max_length=200, required=False, widget=forms.TextInput({"placeholder": "By default the file's name"})
    )
    notes = forms.CharField(required=False, widget=forms.Textarea({"rows": 3}), help_text="Markdown, for your team.")
    code_url = forms.CharField(label="Link to the code", required=False, widget=forms.URLInput)
    columns = forms.CharField(
        label="Prediction columns", required=False, help_text="Comma-separated, where the file has several candidates."
    )
    parents = forms.TypedMultipleChoiceField(
        label="Built on",
        coerce=int,
        required=False,
        help_text="For a level-2 model: the submissions that it takes as input. It is credited for what it adds.",
    )
    dry_run = forms.BooleanField(required=False)
    folder = forms.FileField(required=False, allow_empty_file=True)  # with its listing: see folders.py
    listing = forms.CharField(required=False)

    def __init__(self, team: Team, *args: Any) -> None:
        super().__init__(*args)
        self.fields["oof"].required = "folder" not in self.files
        parents = cast(forms.ChoiceField, self.fields["parents"])
        parents.choices = scored_submissions(team.competition, team).values_list("pk", label_of())
        parents.widget.template_name = LONG_SELECT

    def clean(self) -> None:
        if self.cleaned_data.get("dry_run") and (self.cleaned_data.get("amount") == "many" or "folder" in self.files):
            raise forms.ValidationError("A dry run checks one model. Choose One model, or upload them all.")

    def chosen_files(self) -> dict[str, Any]:
        return {role: self.cleaned_data[role] for role in ("oof", "test")}

    def reading_options(self) -> dict[str, str]:
        columns = self.cleaned_data["columns"]
        return ({"columns": columns} if columns else {}) | chosen_options(self.data)

    def description(self) -> dict[str, Any]:
        data = self.cleaned_data
        name = data["name"] or (model_name(data["oof"].name) or PurePath(data["oof"].name).stem)[:200]
        return {"name": name, "notes": data["notes"], "code_url": data["code_url"], "parents": data["parents"]}
