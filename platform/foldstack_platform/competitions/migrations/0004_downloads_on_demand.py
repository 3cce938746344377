from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("competitions", "0003_closed_by_and_offsets"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="competition",
            name="folds_csv",
        ),
        migrations.RemoveField(
            model_name="competition",
            name="sample_csv",
        ),
    ]
