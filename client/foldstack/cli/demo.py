"""The command that shows the product at work."""

from contextlib import suppress

import click

from foldstack.cli.output import Command, answer, say, say_facts


@click.command(cls=Command)
@click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535), help="Or any free one.")
def demo(port: int) -> None:
    """Run a server filled with two example competitions.

    Its data goes in FOLDSTACK_HOME, or else in the folder .demo.
    """
    from foldstack.demo import running_demo

    with suppress(KeyboardInterrupt), running_demo(port, say) as running:
        answer(running.login)
        say()
        say_facts("The demo is ready. Ctrl-C stops it.", {key.title(): text for key, text in running.login.items()})
        running.server.wait()


COMMANDS = (demo,)
