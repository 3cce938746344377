"""The data folder: the embedded database, the file broker, stored files and the secret key."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path


def open_home() -> Path:
    """The data folder, made on first use and readable by its owner alone."""
    home = Path(os.environ.get("FOLDSTACK_HOME") or "~/.foldstack").expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    for folder in ("broker", "cache", "files", "tmp"):
        (home / folder).mkdir(mode=0o700, exist_ok=True)
    return home


def secret_key(home: Path) -> str:
    path = home / "secret_key"
    if not path.exists():
        # Linking a finished file means that processes starting together agree on one whole key.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, contextlib.suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.link(draft.name, path)
    return path.read_text()
