"""What is fixed when a competition is created."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.utils.text import slugify

from foldstack_platform.competitions.models import Competition
from foldstack_platform.competitions.schemas import SetupIn
from foldstack_platform.pages.forms import DroppedFile
from foldstack_stacking.folds import MAX_FOLDS, MAX_REPEATS, SCHEMES
from foldstack_stacking.metrics import METRICS
from foldstack_stacking.truth import TASKS
from foldstack_submissions.one_target import several_targets
from foldstack_submissions.wording import join_names

FILES = ("train", "test", "solution", "folds", "sample")
IMPORTED = "imported"
SCHEME_LABELS = {"time": "Time-ordered", "holdout": "A single holdout"}
# The fields that name a column, each with what leaving it empty means.
COLUMN_FIELDS = {
    "target_column": "Choose a column",
    "id_column": "Find it, or number the rows",
    "second_id_column": "None",
    "group_column": "None",
    "time_column": "None",
}


class MetricSelect(forms.Select):
    """Tells the page's script which tasks each metric is for."""

    def create_option(self, name: str, value: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        option = super().create_option(name, value, *args, **kwargs)
        if value:
            option["attrs"]["data-when"] = f"task={','.join(METRICS[value].tasks)}"
        return option


def _column(label: str, help_text: str, required: bool = False) -> forms.CharField:
    return forms.CharField(label=label, help_text=help_text, required=required, strip=False)


class PreviewForm(forms.Form):
    train = DroppedFile("Training file", "Labels, with ids and features if you have them", required=True)
    test = DroppedFile("Test file", "Optional: the rows to predict")


class CreationForm(PreviewForm):
    mode = forms.ChoiceField(choices=Competition.Mode.choices, initial=Competition.Mode.WORKSPACE)
    title = forms.CharField(max_length=200)
    slug = forms.SlugField(
        label="Short name",
        max_length=60,
        required=False,
        help_text="For addresses and code. By default from the title.",
    )
    solution = DroppedFile("Solution file", "The test rows' labels, kept hidden. Needed to host")
    sample = DroppedFile("Sample submission", "Optional: the shape to hand in")
    folds = DroppedFile("Folds file", "Or name the training file's fold columns")

    target_column = _column("Target column", "What the models predict.", required=True)
    id_column = _column("Id column", "Joins uploads to their rows.")
    second_id_column = _column("Second id column", "Where only two together tell the rows apart.")
    task = forms.ChoiceField(choices=[("", "Choose a task"), *((task, task.capitalize()) for task in TASKS)])
    metric = forms.ChoiceField(
        choices=[("", "The task's default"), *((name, metric.label) for name, metric in METRICS.items())],
        required=False,
        widget=MetricSelect,
    )
    top_k = forms.IntegerField(label="k of MAP@k", initial=3, min_value=1, required=False)
    positive_class = forms.CharField(required=False, help_text="By default the last label in sorted order.")
    public_fraction = forms.FloatField(
        label="Public share", initial=0.3, required=False, help_text="Of the test rows, if there is no Usage column."
    )

    fold_scheme = forms.ChoiceField(
        label="Scheme",
        required=False,
        choices=[
            ("", "Automatic"),
            *((scheme, SCHEME_LABELS.get(scheme, scheme.capitalize())) for scheme in SCHEMES),
            (IMPORTED, "Import my own"),
        ],
    )
    n_folds = forms.IntegerField(label="Number of folds", initial=5, min_value=2, max_value=MAX_FOLDS, required=False)
    repeats = forms.IntegerField(initial=1, min_value=1, max_value=MAX_REPEATS, required=False)
    holdout = forms.FloatField(label="Share held out", initial=0.2, required=False)
    group_column = _column("Group column", "A group's rows stay in one fold.")
    time_column = _column("Time column", "Rows are then scored only by models of earlier ones.")
    fold_columns = forms.CharField(required=False, help_text="Comma-separated. Several make repeats.")
    seed = forms.IntegerField(initial=0, min_value=0, max_value=2**32 - 1, required=False)

    def offer_columns(self, columns: Sequence[str]) -> None:
        """Once the file has been previewed, a column is picked instead of typed."""
        for name, blank in COLUMN_FIELDS.items():
            self.fields[name].widget = forms.Select(choices=[("", blank), *((column, column) for column in columns)])

    def clean(self) -> None:
        data = self.cleaned_data
        if len(targets := self.data.getlist("target_column")) > 1:  # type: ignore[attr-defined]
            self.add_error("target_column", str(several_targets(targets)))
        if data.get("second_id_column"):
            data["id_column"] = join_names(filter(None, (data.get("id_column"), data["second_id_column"])))
        if data.get("slug") == "" and "title" in data:
            data["slug"] = slugify(data["title"])[:60]
            if not data["slug"]:
                self.add_error("slug", "Give a short name, in Latin letters, digits and dashes.")
        for name in ("public_fraction", "holdout"):
            if data.get(name) is not None and not 0 < data[name] < 1:
                self.add_error(name, "Give a share between 0 and 1, such as 0.3.")
        if data.get("fold_scheme") == IMPORTED:
            data["fold_scheme"] = ""
            if not (data.get("folds") or data.get("fold_columns")):
                self.add_error("folds", "Add a folds file, or name the fold columns.")
        if data.get("metric") and METRICS[data["metric"]].needs == "ranking" and data.get("top_k"):
            data["metric"] = f"map@{data['top_k']}"

    def arguments(self) -> dict[str, Any]:
        """For `create_competition`."""
        data = self.cleaned_data
        return {
            "slug": data["slug"],
            "mode": data["mode"],
            "settings": {"title": data["title"]},
            "setup": {name: data[name] for name in SetupIn.model_fields if data[name] not in (None, "")},
            "files": {role: data[role] for role in FILES},
        }
