from django.apps import AppConfig, apps
from django.db.models.signals import post_delete


class FilesConfig(AppConfig):
    name = "foldstack_platform.files"

    def ready(self) -> None:
        from foldstack_platform.files.storage import discard_files_of, file_fields  # it needs the models loaded

        for model in apps.get_models():
            if file_fields(model):
                post_delete.connect(discard_files_of, sender=model)
