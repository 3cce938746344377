"""How commands answer: as text or JSON, and with an exit code that says what happened."""

import json
import shlex
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import click

from foldstack import errors
from foldstack.wording import describe, format_value, printable
from foldstack_stacking.problems import Choice, Problem, Refusal

if TYPE_CHECKING:
    from foldstack.resources import Resource

PIPED_WIDTH = 1000


class Exit(IntEnum):
    OK = 0
    REJECTED = 1
    USAGE = 2
    HELD = 3
    NO_ACCESS = 4
    SERVER = 5
    STILL_RUNNING = 6
    QUOTA = 7
    STALE = 8


_EXITS: dict[type[Exception], Exit] = {
    errors.NotAllowed: Exit.NO_ACCESS,
    errors.NotFound: Exit.NO_ACCESS,
    errors.ServerError: Exit.SERVER,
    errors.Unreachable: Exit.SERVER,
    errors.StillRunning: Exit.STILL_RUNNING,
    errors.QuotaExceeded: Exit.QUOTA,
}
_WORST_FIRST = {"failed": Exit.SERVER, "rejected": Exit.REJECTED, "held": Exit.HELD}


class Command(click.Command):
    """Takes `--json`, and turns an error into its problems and an exit code."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params.append(click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document."))

    def invoke(self, context: click.Context) -> None:
        context.meta["json"] = context.params.pop("as_json")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", errors.StaleWarning)
                warnings.showwarning = _show_warning
                super().invoke(context)
        except (errors.FoldstackError, Refusal) as error:
            _fail(error.problems, _EXITS.get(type(error), Exit.REJECTED))
        except BrokenPipeError:
            raise
        except OSError as error:
            _fail([Problem("file_error", f"{error}. Check the path and its permissions.")], Exit.REJECTED)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    click.echo(f"Warning: {printable(message)}", err=True)


def wants_json() -> bool:
    return bool(click.get_current_context().meta["json"])


def answer(document: Any, text: str = "") -> None:
    """The command's one result. In JSON mode nothing else reaches standard output."""
    if wants_json():
        click.echo(json.dumps(document, indent=2, default=str))
    elif text:
        say(text)


def say(text: str = "", *, bold: bool = False) -> None:
    if not wants_json():
        click.secho(printable(text), bold=bold or None)


def say_facts(heading: str, facts: Mapping[str, object]) -> None:
    say(heading, bold=True)
    given = {name: value for name, value in facts.items() if value is not None}
    for name, value in given.items():
        say(f"  {name:<{max(map(len, given))}}  {format_value(value)}")


def say_problems(problems: Iterable[Problem], about: str = "") -> None:
    for line in _problem_lines(problems, f"  ! {about}: " if about else "  ! "):
        say(line)


def say_resource(resource: "Resource") -> None:
    say_facts(resource.heading, {**resource.overview(), "Page": resource.url})
    say_problems(resource.problems)


def say_table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str], empty: str = "") -> None:
    """Columns with no value in any row are left out."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    if not rows and empty:
        say(empty)
    if wants_json() or not rows:
        return
    columns = [name for name in columns if any(row.get(name) is not None for row in rows)]
    table = Table(*(Column(name.replace("_", " "), overflow="fold") for name in columns), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(format_value(row.get(name)))) for name in columns))
    Console(width=None if sys.stdout.isatty() else PIPED_WIDTH).print(table)


def finish(states: Iterable[str]) -> None:
    """Exit by the worst of the states."""
    present = set(states)
    click.get_current_context().exit(next((code for state, code in _WORST_FIRST.items() if state in present), Exit.OK))


def report(resource: "Resource") -> None:
    answer(resource.json)
    say_resource(resource)
    finish([resource.state])


def _problem_lines(problems: Iterable[Problem], prefix: str) -> Iterator[str]:
    for problem in problems:
        yield prefix + describe(problem)
        for choice in problem.choices:
            yield printable(f"      {choice.label}: {_as_flag(choice)}")


def _as_flag(choice: Choice) -> str:
    if choice.option == "trainable_only":
        return "--trainable-only"
    return f"--option {shlex.quote(f'{choice.option}={choice.value}')}"


def _fail(problems: Sequence[Problem], code: Exit) -> None:
    answer({"message": " ".join(p.message for p in problems), "problems": [p.as_dict() for p in problems]})
    if not wants_json():
        for line in _problem_lines(problems, "Error: "):
            click.echo(line, err=True)
    click.get_current_context().exit(code)
