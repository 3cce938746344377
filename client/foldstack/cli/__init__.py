"""The command line. Commands only parse, call and print, and import what they need when they run."""

import click

from foldstack.cli import account, competitions, demo, offline, operations, results, server, submitting


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="foldstack")
def main() -> None:
    """Stack a team's models on shared folds."""


for module in (account, competitions, submitting, results, offline, demo, server, operations):
    for command in module.COMMANDS:
        main.add_command(command)
