from django.apps.registry import Apps
from django.db import migrations


def find_founders(apps: Apps, schema_editor: object) -> None:
    """A team's default name was its founder's username, and its founder was the first to join it."""
    Team, AuditEvent = apps.get_model("teams", "Team"), apps.get_model("competitions", "AuditEvent")
    for team in Team.objects.filter(house=False).iterator():
        name = team.name.removesuffix(f" (disbanded, {team.pk})")
        joins = AuditEvent.objects.filter(competition=team.competition_id, action="joined", detail=f"{name}, as owner")
        team.founder_id = joins.filter(actor__username=name).values_list("actor", flat=True).first()
        team.save(update_fields=["founder"])


class Migration(migrations.Migration):
    dependencies = [("teams", "0003_founders_and_returns")]

    operations = [migrations.RunPython(find_founders, migrations.RunPython.noop)]
