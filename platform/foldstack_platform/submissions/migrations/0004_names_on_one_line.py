"""Names could once hold newlines and control characters. A row with such a name could no longer be edited."""

from typing import Any

from django.db import migrations

from foldstack_platform.errors import one_line

NAMES = {
    "accounts.ApiToken": ["name"],
    "competitions.Competition": ["title"],
    "submissions.Submission": ["name", "oof_name", "test_name"],
    "teams.Team": ["name"],
}


def put_on_one_line(apps: Any, _: Any) -> None:
    for model, fields in NAMES.items():
        rows = apps.get_model(model).objects
        for field in fields:
            for pk, name in list(rows.values_list("pk", field)):
                if one_line(name) != name.strip():
                    rows.filter(pk=pk).update(**{field: _mended(rows, model, pk, name)})


def _mended(rows: Any, model: str, pk: int, name: str) -> str:
    mended = one_line(name) or f"#{pk}"
    if model == "teams.Team":  # unique within its competition
        rivals = rows.filter(competition=rows.get(pk=pk).competition_id)
        if rivals.filter(name__iexact=mended).exists():
            return f"{mended[:130]} #{pk}"
    return mended


class Migration(migrations.Migration):
    dependencies = [("submissions", "0003_settling_and_portions")]
    operations = [migrations.RunPython(put_on_one_line, migrations.RunPython.noop)]
