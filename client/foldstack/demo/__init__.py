"""A server filled, through its public API alone, with real data and real models."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from foldstack.demo.accounts import HOST, open_accounts
from foldstack.demo.server import Server, start_server

DEFAULT_HOME = ".demo"


@dataclass(frozen=True)
class Demo:
    server: Server
    login: dict[str, str]


@contextmanager
def running_demo(port: int, tell: Callable[[str], None]) -> Iterator[Demo]:
    # Never a real server's default folder, nor the folder of the user's own login.
    home = Path(os.environ.get("FOLDSTACK_HOME") or DEFAULT_HOME).expanduser().resolve()
    os.environ.update(FOLDSTACK_HOME=str(home), FOLDSTACK_CLIENT_HOME=str(home / "client"))
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with start_server(port, home / "serve.log") as server:
        tell(f"Starting Foldstack at {server.url}/ with its data in {home}")
        # Imported here, so that the libraries load while the server starts.
        from foldstack.demo.filling import fill

        server.wait_until_up()
        tokens, password = open_accounts(home / "demo-tokens.json")
        filled = home / "demo-filled"
        if not filled.exists():
            fill(server.url, tokens, tell)
            filled.touch()
        yield Demo(server, {"address": f"{server.url}/", "username": HOST, "password": password, "token": tokens[HOST]})
