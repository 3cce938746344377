"""The operator's commands: the only part of this package that loads Django or Celery."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from foldstack_stacking.problems import Refusal

QUEUES = ("score", "refit", "train")
LOOPBACK = "127.0.0.1"
host_option = click.option("--host", default=LOOPBACK, show_default=True, help="The address to listen on.")
port_option = click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))


@contextmanager
def django_ready(migrate: bool = False) -> Iterator[None]:
    from foldstack_platform.startup import set_up, upgrade_database
    from foldstack_workers.supervisor import end_with_supervisor

    end_with_supervisor()
    set_up()
    try:
        if migrate:
            upgrade_database()
        yield
    except Refusal as refusal:
        raise click.ClickException(str(refusal)) from None
    except Exception as error:
        from foldstack_platform.outages import outage_behind

        if not outage_behind(error):
            raise
        raise click.ClickException(f"{str(error).strip()}\n`foldstack doctor` says what to check.") from None


@click.command()
@host_option
@port_option
def serve(host: str, port: int) -> None:
    """Run the web server, the workers and the scheduler together."""
    with django_ready(migrate=True):
        from foldstack_platform.listening import DRAIN_SECONDS, listen
        from foldstack_workers.supervisor import supervise

        listen(host, port).close()  # fails once, here, and not in a child that is restarted for ever
        run = [sys.executable, "-m", "foldstack"]
        commands = {"web": [*run, "web", "--host", host, "--port", str(port)], "beat": [*run, "beat"]}
        commands |= {f"{queue} worker": [*run, "worker", "--queue", queue] for queue in QUEUES}
        click.echo(f"Foldstack is starting at http://{host}:{port}/ (Ctrl-C stops it).")
        supervise(commands, {"web": DRAIN_SECONDS})


@click.command()
@host_option
@port_option
def web(host: str, port: int) -> None:
    """Run the web server alone."""
    with django_ready():
        from foldstack_platform.listening import listen
        from foldstack_platform.server import run_web

        run_web(listen(host, port))


@click.command()
@click.option("--queue", "queues", multiple=True, type=click.Choice(QUEUES), help="Repeatable. By default, all.")
@click.option("--concurrency", type=click.IntRange(1), help="Jobs at once. By default, what cores and memory allow.")
def worker(queues: tuple[str, ...], concurrency: int | None) -> None:
    """Run a worker alone."""
    with django_ready():
        from foldstack_workers.roles import run_worker
        from foldstack_workers.sizing import default_concurrency

        queues = queues or QUEUES
        run_worker(queues, concurrency or default_concurrency(queues))


@click.command()
def beat() -> None:
    """Run the scheduler alone."""
    with django_ready():
        from foldstack_workers.roles import run_beat

        run_beat()


@click.command()
def migrate() -> None:
    """Create or upgrade the database."""
    with django_ready(migrate=True):
        click.echo("The database is up to date.")


@click.group()
def user() -> None:
    """Manage accounts on this server."""


@user.command("add")
@click.argument("name")
@click.option("--admin", is_flag=True, help="May see and manage every job.")
@click.option("--email", default="")
def add_user(name: str, admin: bool, email: str) -> None:
    """Add an account. Prints its password and, on the last line, an API token."""
    with django_ready(migrate=True):
        from foldstack_platform.accounts import tokens, users

        account, password = users.add_user(username=name, email=email, admin=admin)
        _, token = tokens.create_token(actor=account, name="first token")
        click.echo(f"Added {name}.\nPassword: {password}\nAPI token:\n{token}")


@user.command("reset")
@click.argument("name")
def reset_password(name: str) -> None:
    """Give an account a new password, and print it."""
    with django_ready(migrate=True):
        from foldstack_platform.accounts import users

        click.echo(f"Password: {users.reset_password(username=name)[1]}")


COMMANDS = (serve, web, worker, beat, migrate, user)
