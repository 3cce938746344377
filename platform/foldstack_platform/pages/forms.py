"""How forms are drawn, and how a service's refusal becomes a form's errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest, QueryDict

from foldstack_platform.errors import Forbidden, NotFound
from foldstack_stacking.problems import Problem, Refusal

LONG_SELECT = "forms/long_select.html"


class Renderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"


class DroppedFile(forms.FileField):
    """A file that is dropped onto the page, or chosen. An empty one gets through: the reader explains it better."""

    def __init__(self, label: str, help_text: str, required: bool = False) -> None:
        super().__init__(
            label=label, help_text=help_text, required=required, allow_empty_file=True, widget=forms.FileInput
        )
        self.template_name = "forms/dropzone.html"


@contextmanager
def refusals_into(form: forms.BaseForm, **field_of_code: str) -> Iterator[None]:
    """Show a refusal from the block on the validated form: beside the field that it names, or else on top.

    A lack of permission passes through, to become an error page.
    """
    try:
        yield
    except (Forbidden, NotFound):
        raise
    except Refusal as refusal:
        for problem in refusal.problems:
            name, _, rest = problem.message.partition(": ")
            if name in form.fields:
                form.add_error(name, rest)
            else:
                form.add_error(field_of_code.get(problem.code), problem.message)


def status_for(*shown: forms.BaseForm) -> int:
    return 422 if any(form.errors for form in shown) else 200


def posted(request: HttpRequest) -> QueryDict | None:
    """A form's data: None leaves it unbound, for a page that is only being looked at."""
    return request.POST if request.method == "POST" else None


def accepted(form: forms.BaseForm) -> dict[str, Any]:
    """The data of a form so small that it is not drawn again: what is wrong with it becomes a refusal."""
    if not form.is_valid():
        raise Refusal(Problem("invalid_field", f"{name}: {errors[0]}") for name, errors in form.errors.items())
    return form.cleaned_data
