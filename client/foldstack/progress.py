"""Progress bars, drawn only where someone is watching and only once the work has lasted a moment."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from foldstack.wording import printable

DELAY_SECONDS = 0.7
WITH_TOTAL = "{desc} {percentage:3.0f}% |{bar:30}| {elapsed}"
WITHOUT_TOTAL = "{desc} {elapsed}{postfix}"


@contextmanager
def progress_bar(label: str, shown: bool = True, delay: float = DELAY_SECONDS) -> Iterator[Callable[..., None]]:
    """Yields a function that takes `completed`, `advance`, `total` and a `note` to show. Each call may redraw the bar.

    It is plain text in a notebook too, since a widget would leave an empty output behind in the saved file.
    """
    in_notebook = "ipykernel" in sys.modules
    if not (shown and (in_notebook or sys.stderr.isatty())):
        yield lambda **_: None
        return
    from tqdm import tqdm

    file = sys.stdout if in_notebook else sys.stderr  # a notebook paints standard error red
    with tqdm(desc=printable(label), file=file, leave=False, delay=delay, miniters=0, bar_format=WITHOUT_TOTAL) as bar:

        def report(completed: int | None = None, advance: int = 0, total: int | None = None, note: str = "") -> None:
            bar.set_postfix_str(printable(note), refresh=False)
            if total:
                bar.total, bar.bar_format = total, WITH_TOTAL
            bar.update(advance if completed is None else completed - bar.n)

        yield report
