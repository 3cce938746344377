from typing import Any

from django import forms
from django.utils.text import capfirst

from foldstack_platform.training.models import Training
from foldstack_submissions.models.catalogue import Entry
from foldstack_submissions.models.parameters import Parameter


class TrainingForm(forms.Form):
    name = forms.CharField(max_length=200)
    test_from = forms.ChoiceField(
        label="Test predictions from", choices=Training.TestFrom.choices, initial=Training.TestFrom.FOLDS
    )


class FileForm(TrainingForm):
    model = forms.FileField(label="Model file", widget=forms.FileInput({"accept": ".py,.skops"}))

    field_order = ["model", "name", "test_from"]

    def arguments(self) -> dict[str, Any]:
        return self.cleaned_data


class CatalogueForm(TrainingForm):
    """A field for each of one built-in model's parameters."""

    def __init__(self, entry: Entry, data: Any = None) -> None:
        super().__init__(data, initial={"name": entry.name}, auto_id="built_in_%s")
        self.entry = entry
        self.fields |= {name: _field(parameter) for name, parameter in entry.parameters.items()}

    def own_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ("name", "test_from", *(parameter.name for parameter in self.entry.own))]

    def option_fields(self) -> list[forms.BoundField]:
        return [self[option.name] for option in self.entry.options]

    def arguments(self) -> dict[str, Any]:
        values = self.cleaned_data
        changed = {
            name: values[name]
            for name, parameter in self.entry.parameters.items()
            if values[name] not in (parameter.default, None, "")
        }
        return {
            "name": values["name"],
            "test_from": values["test_from"],
            "catalogue": self.entry.name,
            "parameters": changed,
        }


def _field(parameter: Parameter) -> forms.Field:
    shared: dict[str, Any] = {
        "label": parameter.name,
        "initial": parameter.default,
        "help_text": f"{parameter.help}.",
        "required": False,
    }
    if isinstance(parameter.default, bool):
        return forms.TypedChoiceField(choices=[(False, "false"), (True, "true")], coerce=parameter.parse, **shared)
    if parameter.choices:
        return forms.ChoiceField(choices=[(choice, choice) for choice in parameter.choices], **shared)
    number: Any = forms.IntegerField if isinstance(parameter.default, int) else forms.FloatField
    shared["help_text"] += f" {capfirst(parameter.expected)}."
    return number(min_value=parameter.low, max_value=parameter.high, **shared)


class RowsForm(forms.Form):
    rows = forms.FileField(label="New rows", help_text="A table with the training table's feature columns.")


class AxesForm(forms.Form):
    def __init__(self, features: list[str], data: Any = None) -> None:
        super().__init__(data, initial=dict(zip("xy", features, strict=False)))
        for name, label in (("x", "Across"), ("y", "Up")):
            self.fields[name] = forms.ChoiceField(label=label, choices=[(feature, feature) for feature in features])
