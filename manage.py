#!/usr/bin/env python
"""Django's management commands, on the data folder named by FOLDSTACK_HOME."""

import os
import sys

from django.core.management import execute_from_command_line

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "foldstack_platform.settings")
    execute_from_command_line(sys.argv)
