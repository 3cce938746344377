"""Competitions' layouts, kept on this machine so that files can be checked with no server."""

import hashlib
from pathlib import Path
from urllib.parse import quote

from foldstack.connection import Connection
from foldstack.login import client_home


def competition_path(slug: str) -> str:
    return f"/competitions/{quote(slug, safe='')}"


def kept_layout(url: str, slug: str) -> Path:
    return client_home() / "layouts" / hashlib.sha256(f"{url} {slug}".encode()).hexdigest()[:32]


def fetch_layout(connection: Connection, slug: str) -> Path:
    """Always afresh, since a competition can be deleted and made again under the same name."""
    return connection.download(f"{competition_path(slug)}/layout", kept_layout(connection.url, slug), private=True)
