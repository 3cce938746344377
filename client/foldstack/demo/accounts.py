"""The demo's people, made as an operator would make them."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from foldstack.demo.server import FOLDSTACK
from foldstack.errors import Rejected
from foldstack.files import replacing

HOST, TEAMMATE, RIVAL, CHALLENGER = PEOPLE = ("host", "teammate", "rival", "challenger")
PASSWORD_LINE = "Password: "


def open_accounts(kept: Path) -> tuple[dict[str, str], str]:
    """Everyone's token, and a new password for the host. Only an account that the demo made is ever reset."""
    tokens = json.loads(kept.read_bytes()) if kept.exists() else {}
    reset = _run_user_command("reset", HOST) if HOST in tokens else None
    missing = [name for name in PEOPLE if name not in tokens]
    printed: dict[str, list[str]] = {}
    try:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda name: printed.update({name: _add_user(name)}), missing))
    finally:
        # A token is printed only once, so keep those of an interrupted run too.
        tokens |= {name: lines[-1] for name, lines in printed.items()}
        with replacing(kept, private=True) as file:
            file.write(json.dumps(tokens).encode())
    password = next(line for line in reset or printed[HOST] if line.startswith(PASSWORD_LINE))
    return tokens, password.removeprefix(PASSWORD_LINE)


def _add_user(name: str) -> list[str]:
    return _run_user_command("add", name, *["--admin"] * (name == HOST))  # so that the demo shows the jobs page


def _run_user_command(*arguments: str) -> list[str]:
    # In a session of its own, so that Ctrl-C cannot cut it off between making an account and printing its token.
    done = subprocess.run([*FOLDSTACK, "user", *arguments], capture_output=True, text=True, start_new_session=True)
    if done.returncode:
        raise Rejected.of("demo_folder", f"{done.stderr.strip()} Give the demo an empty folder as FOLDSTACK_HOME.")
    return done.stdout.splitlines()
