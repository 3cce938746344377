"""The product's settings, on a throwaway data folder and whichever back end the suite was asked to use."""

import atexit
import os
import shutil
import tempfile

from tests.support.server import POSTGRES, REDIS

os.environ["FOLDSTACK_HOME"] = tempfile.mkdtemp(prefix="foldstack-test-")
atexit.register(shutil.rmtree, os.environ["FOLDSTACK_HOME"], ignore_errors=True)
os.environ["DATABASE_URL"] = POSTGRES or ""
os.environ["REDIS_URL"] = f"{REDIS}/0" if POSTGRES else ""

from foldstack_platform.settings import *  # noqa: E402, F403
from foldstack_platform.settings import DATABASES, HOME  # noqa: E402

# A file, not memory, so that threads meet SQLite's real locking.
DATABASES["default"]["TEST"] = {"NAME": f"foldstack_test_{os.getpid()}" if POSTGRES else str(HOME / "test.sqlite3")}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
