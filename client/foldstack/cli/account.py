"""Logging in and out, and shell completion."""

import sys
from functools import partial

import click
from click.shell_completion import get_completion_class

from foldstack.cli.output import Command, answer


@click.command(cls=Command)
@click.argument("url", required=False)
def login(url: str | None) -> None:
    """Save a server's address and your API token.

    The token is asked for, or read from standard input or FOLDSTACK_TOKEN. Make one on your account page.
    """
    from foldstack.connection import Connection
    from foldstack.login import exported_token, find_token, find_url, save_login

    url = find_url(url)
    ask = partial(click.prompt, f"API token (from {url}/account/)", hide_input=True, err=True)
    token = find_token(url, exported_token(url) or (ask() if sys.stdin.isatty() else sys.stdin.readline().strip()))
    username = Connection(url, token, retries=1).get("/me")["username"]
    save_login(url, token)
    answer({"url": url, "username": username}, f"Logged in to {url} as {username}.")


@click.command(cls=Command)
@click.argument("url", required=False)
def logout(url: str | None) -> None:
    """Forget a saved token. To revoke it, use your account page."""
    from foldstack.login import find_url, forget_login

    url = find_url(url)
    forget_login(url)
    answer({"url": url}, f"Logged out of {url}.")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell.

    For bash, put this in ~/.bashrc: eval "$(foldstack completion bash)"
    """
    script = get_completion_class(shell)
    assert script is not None
    click.echo(script(context.find_root().command, {}, "foldstack", "_FOLDSTACK_COMPLETE").source())


COMMANDS = (login, logout, completion)
