from django.db import migrations, models

import foldstack_platform.fields


class Migration(migrations.Migration):
    dependencies = [
        ("leaderboards", "0002_initial"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="round",
            name="one_run_a_night",
        ),
        migrations.AddField(
            model_name="leaderboard",
            name="revised_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="leaderboard",
            name="set_aside",
            field=foldstack_platform.fields.StrictJSONField(default=dict),
        ),
    ]
