"""Django settings. With no environment variable set, everything lives in the data folder."""

import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import dj_database_url
from csp.constants import NONE, SELF

from foldstack_platform.environment import SWITCH, choice
from foldstack_platform.home import open_home, secret_key
from foldstack_platform.operations.probes import PROBE_PATHS
from foldstack_stacking import charts
from foldstack_submissions.sandbox.limits import Limits

env = os.environ.get
PACKAGE = Path(__file__).parent
HOME = open_home()

DEBUG = False
SECRET_KEY = env("FOLDSTACK_SECRET_KEY") or secret_key(HOME)
PUBLIC_URL = env("FOLDSTACK_PUBLIC_URL", "").rstrip("/")
HOST_NAMES = env("FOLDSTACK_ALLOWED_HOSTS", "").replace(",", " ").split()
if PUBLIC_URL:
    HOST_NAMES.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *HOST_NAMES]

# An https address says that a proxy in front ends TLS. Without one, plain HTTP must keep working.
BEHIND_TLS = PUBLIC_URL.startswith("https://")
TRUSTED_PROXY = env("FOLDSTACK_TRUSTED_PROXY") or ("127.0.0.1" if BEHIND_TLS else "")
if BEHIND_TLS:
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    SECURE_REDIRECT_EXEMPT = [PROBE_PATHS]
    SECURE_HSTS_SECONDS = 180 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

INSTALLED_APPS = [
    "foldstack_platform.accounts",
    "foldstack_platform.competitions",
    "foldstack_platform.files",
    "foldstack_platform.jobs",
    "foldstack_platform.leaderboards",
    "foldstack_platform.operations",
    "foldstack_platform.pages",
    "foldstack_platform.stacks",
    "foldstack_platform.submissions",
    "foldstack_platform.teams",
    "foldstack_platform.training",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "django_htmx",
    "ninja",
]
MIDDLEWARE = [
    "foldstack_platform.arrival.stamp_arrival",
    "foldstack_platform.operations.probes.accept_any_host",
    "foldstack_platform.operations.traffic.record_traffic",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "foldstack_platform.pages.resending.answer_once",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "foldstack_platform.pages.failures.RefusalMiddleware",
]
ROOT_URLCONF = "foldstack_platform.urls"
WSGI_APPLICATION = "foldstack_platform.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [PACKAGE / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "foldstack_platform.pages.context.server",
            ]
        },
    }
]
FORM_RENDERER = "foldstack_platform.pages.forms.Renderer"
CSRF_FAILURE_VIEW = "foldstack_platform.pages.failures.stale_form"
TIME_ZONE = "UTC"
USE_I18N = False

# Database. ATOMIC_REQUESTS stays off: SQLite has one writer, so transactions are short and explicit.
_database = env("DATABASE_URL") or f"sqlite:///{quote(str(HOME))}/foldstack.sqlite3"
DATABASES: dict[str, Any] = {"default": dj_database_url.parse(_database, conn_max_age=600, conn_health_checks=True)}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["OPTIONS"] = {
        "timeout": 30,
        "transaction_mode": "IMMEDIATE",
        # The log grows while a backup reads, and without a limit would never shrink again.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA journal_size_limit=67108864",
    }
else:
    # libpq would otherwise wait for ever to connect, and two hours to notice that the server's machine is gone.
    _patience = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
    DATABASES["default"]["OPTIONS"] = _patience | DATABASES["default"].get("OPTIONS", {})
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# The limits on signing in count here: every web process shares it, and it works while Redis is down.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "foldstack_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}

# Jobs.
REDIS_URL = env("REDIS_URL", "")
LEASE_SECONDS = float(env("FOLDSTACK_LEASE_SECONDS", "30"))
# macOS's own libraries crash in a forked child.
START_METHOD = env("FOLDSTACK_START_METHOD") or ("spawn" if sys.platform == "darwin" else "fork")
MODEL_LIMITS = Limits.from_environment("FOLDSTACK_MODEL_")

# Files.
STORAGES: dict[str, Any] = {
    "default": {"BACKEND": "foldstack_platform.files.backends.DurableStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
if _bucket := env("FOLDSTACK_S3_BUCKET"):
    STORAGES["default"] = {
        "BACKEND": "foldstack_platform.files.s3.BucketStorage",
        "OPTIONS": {
            "bucket_name": _bucket,
            "location": env("FOLDSTACK_S3_PREFIX", "").strip("/"),
            "endpoint_url": env("FOLDSTACK_S3_ENDPOINT") or None,
            "region_name": env("FOLDSTACK_S3_REGION") or None,
        },
    }
MEDIA_ROOT = HOME / "files"
FILE_UPLOAD_TEMP_DIR = HOME / "tmp"
FILE_UPLOAD_PERMISSIONS = 0o600
CACHE_BYTES = int(float(env("FOLDSTACK_CACHE_GB", "20")) * 2**30)

# Assets are served straight from the installed packages, so there is no collectstatic step.
STATIC_URL = "/static/"
STATICFILES_DIRS = [PACKAGE / "static", ("charts", charts.ASSETS), ("plotly", charts.plotly_bundle().parent)]
WHITENOISE_USE_FINDERS = True
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:"],
        "base-uri": [NONE],
        "object-src": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}

# Accounts.
AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
ACCOUNT_ADAPTER = "foldstack_platform.accounts.adapter.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_EMAIL_SUBJECT_PREFIX = "[Foldstack] "
# A class of 100 shares one address. accounts/guessing.py limits wrong passwords, by account and by address.
ACCOUNT_RATE_LIMITS = {
    "login": None,
    "login_failed": "5/5m/key",
    "signup": "300/m/ip",
    "reset_password": "300/m/ip,5/m/key",
    "reset_password_from_key": "300/m/ip",
}
OPEN_SIGNUP = choice("FOLDSTACK_OPEN_SIGNUP", SWITCH, "off")

# Mail is optional: invitations are links.
EMAIL_HOST = env("FOLDSTACK_EMAIL_HOST", "")
EMAIL_PORT = int(env("FOLDSTACK_EMAIL_PORT", "587"))
EMAIL_HOST_USER = env("FOLDSTACK_EMAIL_USER", "")
EMAIL_HOST_PASSWORD = env("FOLDSTACK_EMAIL_PASSWORD", "")
_mail_tls = choice("FOLDSTACK_EMAIL_TLS", {**SWITCH, "implicit": "implicit"}, "on")
EMAIL_USE_SSL = _mail_tls == "implicit" or (bool(_mail_tls) and EMAIL_PORT == 465)  # TLS from the first byte
EMAIL_USE_TLS = bool(_mail_tls) and not EMAIL_USE_SSL  # STARTTLS
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = env("FOLDSTACK_EMAIL_FROM", "foldstack@localhost")
EMAIL_BACKEND = "foldstack_platform.mail.Backend" if EMAIL_HOST else "django.core.mail.backends.dummy.EmailBackend"

NINJA_PAGINATION_CLASS = "foldstack_platform.rest.pagination.Pagination"
NINJA_PAGINATION_PER_PAGE = 100
NINJA_PAGINATION_MAX_LIMIT = 1000
API_CALLS_PER_MINUTE = {
    "reads": int(env("FOLDSTACK_READS_PER_MINUTE", "60000")),
    "writes": int(env("FOLDSTACK_WRITES_PER_MINUTE", "3000")),
}
METRICS_TOKEN = env("FOLDSTACK_METRICS_TOKEN", "")

_log_level = env("FOLDSTACK_LOG_LEVEL", "WARNING").upper()
_log_format = env("FOLDSTACK_LOG_FORMAT") or ("text" if sys.stderr.isatty() else "json")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "json": {"()": "foldstack_platform.operations.logs.JsonFormatter"},
        "text": {"()": "foldstack_platform.operations.logs.TextFormatter"},
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": _log_format}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        # The libraries stay at WARNING whatever the level: lower down, they log headers and queries.
        "foldstack_platform": {"level": _log_level},
        "foldstack_workers": {"level": _log_level},
        "django.request": {"level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
    },
}
