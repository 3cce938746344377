"""Spreading NumPy and Arrow calls, which release the interpreter's lock, over the cores."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

CELLS_PER_THREAD = 1 << 18  # less than this is done sooner than a thread starts
MAX_THREADS = 4  # the work waits on memory, so more add nothing
WIDE = 500  # members. One BLAS thread is a fifth faster at 100, and a quarter slower at 1,000


@cache
def _cores() -> int:
    """The cores that this process may use, which in a container can be fewer than the machine has."""
    from joblib import cpu_count

    return int(cpu_count())


@cache
def _thread_pools() -> Any:
    """Finding the loaded libraries is slow, and NumPy's, which is the one that matters, is loaded by now."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def map_in_threads(work: Callable[[T], R], items: Iterable[T], cells: int) -> list[R]:
    """`cells` is the size of the whole job."""
    threads = min(MAX_THREADS, cells // CELLS_PER_THREAD)
    if threads < 2 or _cores() < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(min(threads, _cores())) as pool:
        return list(pool.map(work, items))


def blas_threads_for(n_members: int) -> AbstractContextManager[object]:
    """BLAS's threads spin between calls, on the cores that ours need. Only very wide matrices repay that."""
    return nullcontext() if n_members >= WIDE else _thread_pools().limit(limits=1, user_api="blas")


def fit_in_threads(fit: Callable[[T], R], items: Iterable[T], side_by_side: bool = True) -> list[R]:
    """For whole model fits. Each gets one BLAS thread, since several pools would only spin against each other."""
    with _thread_pools().limit(limits=1, user_api="blas"), _keeping_warning_filters():
        return map_in_threads(fit, items, MAX_THREADS * CELLS_PER_THREAD if side_by_side else 0)


@contextmanager
def _keeping_warning_filters() -> Iterator[None]:
    """scikit-learn's forests reset the process's filters for each tree. In threads they lose them, and warn."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught:
        if "sklearn.utils.parallel" not in str(warning.message):
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
