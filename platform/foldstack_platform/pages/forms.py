"""How forms are drawn, and how a service's refusal becomes a form's errors."""

from collections.abc import Iterator
from contextlib import contextmanager

from django import forms
from django.forms.renderers import TemplatesSetting

from foldstack_platform.errors import Forbidden, NotFound
from foldstack_stacking.problems import Refusal


class Renderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"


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


def status_for(form: forms.BaseForm) -> int:
    return 422 if form.errors else 200
