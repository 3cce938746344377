"""Progress bars, drawn only where someone is watching."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from foldstack.wording import printable


@contextmanager
def progress_bar(label: str, shown: bool = True) -> Iterator[Callable[..., None]]:
    """Yields a function that takes `completed`, `advance` and `total`. With no total, the bar pulses."""
    console = Console(stderr=True)
    watched = find_spec("ipywidgets") is not None if console.is_jupyter else console.file.isatty()
    if not (shown and watched):
        yield lambda **_: None
        return
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bars:
        yield partial(bars.update, bars.add_task(printable(label), total=None))
