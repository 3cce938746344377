"""Columns that measure another column against the label: residuals, losses and correctness flags."""

import re
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from ..truth import Array, Task
from .finding import (
    FEWEST_ROWS,
    Derived,
    as_binary,
    centred_ranks,
    chance,
    cosine,
    decisions,
    printed_step,
    sample_rows,
)

Error = Callable[[Array, Array], Array]
Columns = Mapping[str, Array]

# Only their order counts, so each stands for its square, its percentage, its rank and any threshold on it too.
_ERRORS: tuple[Error, ...] = (lambda y, p: y - p, lambda y, p: np.abs(y - p))
_RELATIVE_ERRORS: tuple[Error, ...] = (
    lambda y, p: (y - p) / y,
    lambda y, p: np.abs((y - p) / y),
    lambda y, p: np.abs((y - p) / p),
    lambda y, p: np.abs(y - p) / (np.abs(y) + np.abs(p)),
    lambda y, p: np.abs(y - p) / (np.abs(y) + 1),
    lambda y, p: np.log1p(y) - np.log1p(p),
    lambda y, p: np.abs(np.log1p(y) - np.log1p(p)),
)
_ERROR_NAME = re.compile(r"resid|err|diff|delta|loss|correct|wrong|miss|hit", re.IGNORECASE)
SHORTLIST = 0.02  # the misfit in ranks that printed rounding may leave
FLOAT32 = 2e-7  # the relative rounding of single precision
MOST_PEERS = 20
FEWEST_MARKS = 5  # rows that must differ from a column's usual value for its order to mean anything


def find_errors(task: Task, y: Array, columns: Columns) -> dict[str, Derived]:
    """The columns that are errors of another."""
    if len(columns) < 2 or len(y) < FEWEST_ROWS:
        return {}
    with np.errstate(all="ignore"):
        pairs = list(dict.fromkeys([*_flags(task, y, columns), *_measured_pairs(task, y, columns)]))
        involved = {name for pair in pairs for name in pair}
        peers = [values for name, values in columns.items() if name not in involved]
        # A prediction is the label less its residual, so such a pair reads both ways.
        mutual = set(pairs) & {(source, name) for name, source in pairs}
        # A squared error reads one way only, and so names the prediction.
        measured = {source for name, source in pairs if (name, source) not in mutual and task == "regression"}
        leads = {
            pair: _lead(task, y, pair, columns, peers) + 2 * ((pair[0] in measured) - (pair[1] in measured))
            for pair in mutual
        }
    errors = {name for (name, _), lead in leads.items() if lead < 0}
    undecided = {name for (name, _), lead in leads.items() if lead == 0} - errors
    errors |= {name for name, source in pairs if source not in errors | undecided}
    found: dict[str, Derived] = {}
    for name, source in sorted(pairs, key=lambda pair: pair[1] in undecided):
        if source not in errors and name not in found:
            certain = name in errors
            what = f"the errors of '{source}'" if certain else f"the errors of '{source}', or the other way round"
            found[name] = Derived(what, certain)
    return found


def _flags(task: Task, y: Array, columns: Columns) -> Iterator[tuple[str, str]]:
    """Columns that mark the rows where another is right. All rows are compared, since few may be wrong."""

    def key(marks: Array) -> bytes:
        return np.packbits(marks == marks[0]).tobytes()

    flags = {name: key(values) for name, values in columns.items() if _is_flag(values)}
    if task == "regression" or not flags:
        return
    for source, values in columns.items():
        decided = decisions(task, values)
        if (decided != decided[0]).any():  # a constant is right on one class, which is the label and no error
            right = key(decided == y)
            yield from ((name, source) for name, marks in flags.items() if marks == right and name != source)


def _is_flag(values: Array) -> bool:
    return values.ndim == 1 and len(np.unique(values[:100])) <= 2 and len(np.unique(values)) == 2


def _measured_pairs(task: Task, y: Array, columns: Columns) -> Iterator[tuple[str, str]]:
    rows = sample_rows(task, y)
    y, sample = y[rows], {name: values[rows].astype(float) for name, values in columns.items()}
    if task == "regression":
        yield from _pairs(y, sample, (*_ERRORS, *_RELATIVE_ERRORS))
    elif task == "binary":
        yield from _pairs(y, sample, _ERRORS)
        # A flag from a threshold other than a half gives back the decisions when it is flipped on one class.
        flipped = {name: (values == values[0]) == y for name, values in sample.items() if _is_flag(values)}
        yield from _pairs(y, sample, (lambda y, p: p,), flipped)
    else:
        yield from _pairs(y, {name: decisions(task, values) for name, values in sample.items()}, _ERRORS)
        if sets := {name: as_binary(y, values) for name, values in sample.items() if values.ndim == 2}:
            yield from _pairs(next(iter(sets.values()))[0], {name: p for name, (_, p) in sets.items()}, _ERRORS)


def _pairs(
    y: Array, columns: Columns, errors: tuple[Error, ...], suspects: Columns | None = None
) -> Iterator[tuple[str, str]]:
    """Each suspect (by default, each column) that is in the order of one of the errors of another column."""
    suspects = {name: values for name, values in (columns if suspects is None else suspects).items() if _varies(values)}
    if not suspects:
        return
    names = list(suspects)
    ranks = np.array([centred_ranks(values) for values in suspects.values()])
    ranks /= (ranks**2).sum(axis=1, keepdims=True)
    own = np.array([centred_ranks(columns[name]) for name in names])
    own /= (own**2).sum(axis=1, keepdims=True)
    label_misfit = 1 - np.abs(ranks @ centred_ranks(y))
    for source, predicted in columns.items():
        # Where the label or the source alone gives the order, the error adds nothing: a good model beside a flat one.
        misfit_without = np.minimum(label_misfit, 1 - np.abs(own @ centred_ranks(predicted)))
        fits = ranks @ np.array([centred_ranks(error(y, predicted)) for error in errors]).T
        misfits = 1 - np.abs(fits)
        for at, kind in np.argwhere((misfits < SHORTLIST) & (misfit_without[:, None] > 10 * misfits + 0.002)):
            oriented = np.sign(fits[at, kind]) * suspects[names[at]]
            if names[at] != source and _never_out_of_order(y, predicted, errors[kind], oriented):
                yield names[at], source


def _varies(values: Array) -> bool:
    return bool(len(values) - np.unique(values, return_counts=True)[1].max() >= FEWEST_MARKS)


def _never_out_of_order(y: Array, predicted: Array, error: Error, values: Array) -> bool:
    """Exactly, but for rounding. Two honest models on disjoint features can add up to nearly the target."""
    step = 0 if np.isin(predicted, y).all() else printed_step(predicted)
    slack = step / 2 + FLOAT32 * (np.abs(predicted) + np.abs(y))
    low, high = predicted - slack, predicted + slack
    possible = np.array([error(y, bound) for bound in (low, high, y.clip(low, high))])
    smaller = possible.max(axis=0)[:, None] < possible.min(axis=0)
    return not (smaller & (values[:, None] > values)).any()


def _lead(task: Task, y: Array, pair: tuple[str, str], columns: Columns, peers: list[Array]) -> int:
    """Above 0 if the first of the two is the prediction, below if the second is, and 0 if nothing tells."""
    first, second = (columns[name] for name in pair)
    peers = [values for values in peers if values.shape == first.shape]
    if first.ndim == 2:
        peers, first = [as_binary(y, values)[1] for values in peers], as_binary(y, first)[1]
        y, second = as_binary(y, second)
    kept = np.isfinite(first) & np.isfinite(second)
    y, first, second, peers = y[kept], first[kept], second[kept], [values[kept] for values in peers]
    named = int(bool(_ERROR_NAME.search(pair[1]))) - int(bool(_ERROR_NAME.search(pair[0])))
    return 2 * named + _merits(task, y, first, second, peers) - _merits(task, y, second, first, peers)


def _merits(task: Task, y: Array, own: Array, other: Array, peers: list[Array]) -> int:
    """Signs that `own` is the prediction and `other` its error, weighted by how seldom each misleads."""
    outside, other_outside = (np.mean((values < y.min()) | (values > y.max())) for values in (own, other))
    gap, other_gap = (abs(values.mean() - y.mean()) for values in (own, other))
    skill, other_skill = (cosine(values - values.mean(), y - y.mean()) for values in (own, other))
    by_luck = chance(len(y))
    on_level = 4 * gap < other_gap > by_luck * y.std() / 2
    merits = 4 * (other_outside > outside + 0.1) + _errs_like(peers, y, own, other)
    if task == "regression":
        return int(merits + 3 * on_level)
    # Where one class is rare, the size of a weak model's error tracks the label better than the model does.
    balanced = abs(y.mean() - 0.5) < 0.15
    tracks = skill > by_luck and other_skill < (skill / 2 if balanced else 0)
    return int(merits + 2 * tracks + (on_level and skill > by_luck and not _is_flag(own)))


def _errs_like(peers: list[Array], y: Array, own: Array, other: Array) -> bool:
    """Models of one target go wrong on the same rows, and in the same direction."""
    centred = y - y.mean()

    def beyond_label(values: Array) -> Array:
        values = np.nan_to_num(values, posinf=0, neginf=0)
        return values - values.mean() - centred * (centred @ values) / (centred @ centred)

    if not peers:
        return False
    first, second = beyond_label(own), beyond_label(other)
    leads = [cosine(first, peer) - cosine(second, peer) for peer in map(beyond_label, peers[:MOST_PEERS])]
    return max(leads, key=abs) > 1.5 * chance(len(y))
