"""Count each stack's members, unseat a default that holds a model that is out, and leave the rest to a worker."""

from typing import Any

from django.db import migrations
from django.db.models import Count, F, OuterRef, Subquery


def count_members(apps: Any, schema_editor: Any) -> None:
    members = apps.get_model("stacks", "Member").objects.filter(stack=OuterRef("pk")).order_by()
    count = Subquery(members.values("stack").annotate(count=Count("pk")).values("count"))
    apps.get_model("stacks", "Stack").objects.filter(progress="done").update(
        member_count=count, used_at=F("finished_at")
    )


def unseat_unsound_defaults(apps: Any, schema_editor: Any) -> None:
    for stack in apps.get_model("stacks", "Stack").objects.filter(current=True).only("team", "member_count"):
        admitted = {
            "submission__withdrawn_at": None,
            "submission__admissions__scope": "team" if stack.team_id else "grand",
            "submission__admissions__admitted": True,
            **({} if stack.team_id else {"submission__team__disqualified_reason": ""}),
        }
        if stack.members.filter(**admitted).count() < stack.member_count:
            stack.current = False
            stack.save(update_fields=["current"])


def queue_upgrades(apps: Any, schema_editor: Any) -> None:
    competitions = apps.get_model("submissions", "Submission").objects.order_by().values_list("competition", flat=True)
    for competition_id in list(competitions.distinct()):
        upgrade = apps.get_model("stacks", "Upgrade").objects.create(competition_id=competition_id)
        apps.get_model("jobs", "Job").objects.create(
            kind="upgrade", queue="refit", subject_id=upgrade.pk, competition_id=competition_id, priority=0
        )


class Migration(migrations.Migration):
    dependencies = [("stacks", "0002_arrays_on_demand"), ("jobs", "0001_initial")]
    operations = [
        migrations.RunPython(step, migrations.RunPython.noop)
        for step in (count_members, unseat_unsound_defaults, queue_upgrades)
    ]
