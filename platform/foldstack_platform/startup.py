"""Setting Django up for a command."""

import fcntl
import os

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connections


def set_up(*, migrate: bool = False) -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "foldstack_platform.settings")
    django.setup()
    if migrate:
        with (settings.HOME / "migrate.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # `serve` and `user add` may both find a new data folder
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        connections.close_all()
