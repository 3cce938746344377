import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import foldstack_platform.fields


class Migration(migrations.Migration):
    dependencies = [
        ("competitions", "0002_reference_training"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="competition",
            name="closed_by",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="competition",
            name="dates_with_offset",
            field=foldstack_platform.fields.StrictJSONField(blank=True, default=list),
        ),
    ]
