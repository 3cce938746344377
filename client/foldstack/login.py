"""Which server to call and with what token, and the folder where the client remembers things."""

import json
import os
from pathlib import Path
from typing import Any

import click
import httpx

from foldstack.errors import NotAllowed, Rejected
from foldstack.files import replacing

HOW = "Run `foldstack login URL`, or set FOLDSTACK_URL and FOLDSTACK_TOKEN."


def client_home() -> Path:
    return Path(os.environ.get("FOLDSTACK_CLIENT_HOME") or click.get_app_dir("foldstack")).expanduser()


def find_url(url: str | None = None) -> str:
    url = url or os.environ.get("FOLDSTACK_URL") or _saved()["url"]
    if not url:
        raise NotAllowed.of("not_signed_in", f"No server is known. {HOW}")
    return _normalised(url)


def find_token(url: str, token: str | None = None) -> str:
    """A token that was saved or exported for one server is never offered to another."""
    token = (token or exported_token(url) or _saved()["tokens"].get(url, "")).strip()
    if not (token and token.isascii() and token.isprintable()):
        raise NotAllowed.of("not_signed_in", f"There is no API token for {url}. {HOW}")
    return token


def exported_token(url: str) -> str | None:
    return os.environ.get("FOLDSTACK_TOKEN") if _normalised(os.environ.get("FOLDSTACK_URL") or url) == url else None


def save_login(url: str, token: str) -> None:
    _save({"url": url, "tokens": {**_saved()["tokens"], url: token}})


def forget_login(url: str) -> None:
    saved = _saved()
    saved["tokens"].pop(url, None)
    _save({**saved, "url": None if saved["url"] == url else saved["url"]})


def _normalised(url: str) -> str:
    try:
        address = httpx.URL(url.strip())
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host or address.userinfo or address.query:
        raise Rejected.of("bad_url", "Give the server's address alone, such as http://127.0.0.1:8000.")
    return str(address).rstrip("/")


def _saved() -> dict[str, Any]:
    path = client_home() / "login.json"
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return {"url": None, "tokens": {}}
    except ValueError:
        raise NotAllowed.of("not_signed_in", f"{path} is damaged. Delete it, and log in again.") from None


def _save(login: dict[str, Any]) -> None:
    with replacing(client_home() / "login.json", private=True) as file:
        file.write(json.dumps(login, indent=2).encode())
