"""What a meta-learner reads: members' predictions on some rows, in blocks that folds share."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np

from .space import Space, evenly
from .threads import map_in_threads
from .truth import Array

T = TypeVar("T")

CHUNK_CELLS = 1 << 20
PART_CELLS = 1 << 21  # a prediction of more cells is made a block at a time, which bounds its temporaries
FEW_MEMBERS = 4  # more are averaged sooner through the deviations than one by one
LEAN_BYTES = 1 << 28  # deviations smaller than this are always kept
WORKING_BYTES = 96  # per cell of one member: the learners' outputs, the blend's and their temporaries


@dataclass(eq=False)
class Sheet:
    """All rows of one level, sorted by block. Members are referred to, not copied."""

    space: Space
    members: Sequence[Array]
    rows: Array  # positions in `members`, `y` and `features`
    edges: Array  # block b is rows[edges[b] : edges[b + 1]]
    y: Array | None = None
    features: Array | None = None
    memo: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def link(self, member: int, span: slice) -> Array:
        return self.space.link(self.members[member].take(self.rows[span], axis=0, mode="clip"), member)

    @cached_property
    def is_lean(self) -> bool:
        """Whether keeping `deviations` would make a refit of many classes add more memory than its input takes."""
        first, count = self.members[0], len(self.members)
        is_large = first.ndim > 1 and 4 * count * len(self.rows) * first[0].size > LEAN_BYTES
        return is_large and 4 * count + WORKING_BYTES > sum(member.itemsize for member in self.members)

    @property
    def output_type(self) -> type[np.floating[Any]]:
        """Learners' predictions are as precise as the members', or more so where memory is no concern."""
        return np.float32 if self.is_lean and all(member.itemsize == 4 for member in self.members) else np.float64

    @cached_property
    def anchor(self) -> Array:
        """The mean margin of the most central members."""
        total = np.zeros((len(self.rows), *self.members[0].shape[1:]))
        step = max(1, PART_CELLS // self.members[0][0].size)
        for span in (slice(start, start + step) for start in range(0, len(total), step)):
            for member in self.space.anchors:
                total[span] += self.link(member, span)
        total /= len(self.space.anchors)
        return total

    @cached_property
    def deviations(self) -> Array:
        """Each member's margin less the anchor, shaped (members, rows[, classes]).

        This is the one large array of a refit. Subtracting first is what lets float32 tell apart
        members that correlate at 0.999.
        """
        if self.space.is_affine and 2 * len(self.rows) > len(self.members[0]):
            return self._affine_deviations()
        return self._deviations(slice(None))

    @property
    def has_deviations(self) -> bool:
        return "deviations" in vars(self)

    def deviations_of(self, span: slice) -> Array:
        """A lean sheet works them out anew each time."""
        return self._deviations(span) if self.is_lean and not self.has_deviations else self.deviations[:, span]

    def _deviations(self, span: slice) -> Array:
        anchor = self.anchor[span]
        deviations = np.empty((len(self.members), *anchor.shape), np.float32)

        def fill(member: int) -> None:
            np.subtract(self.link(member, span), anchor, out=deviations[member], casting="same_kind")

        map_in_threads(fill, range(len(deviations)), deviations.size if len(anchor) > self.chunk_rows else 0)
        return deviations

    def _affine_deviations(self) -> Array:
        """Twice as fast: members are read straight through, and only float32 differences are put in order."""
        anchor = np.zeros(len(self.members[0]))
        anchor[self.rows] = self.space.unlink(self.anchor)
        deviations = np.empty((len(self.members), len(self.rows)), np.float32)

        def fill(member: int) -> None:
            gaps = np.subtract(self.members[member], anchor, out=np.empty(len(anchor), np.float32), casting="same_kind")
            gaps.take(self.rows, mode="clip", out=deviations[member])
            deviations[member] *= np.float32(1 / self.space.scale)

        map_in_threads(fill, range(len(deviations)), deviations.size)
        return deviations

    @cached_property
    def target(self) -> Array:
        assert self.y is not None
        return self.space.target(self.y[self.rows])

    @property
    def chunk_rows(self) -> int:
        return max(64, CHUNK_CELLS // (len(self.members) * self.members[0][0].size))

    def chunks(self, block: int) -> Iterator[slice]:
        """The block in pieces small enough for their temporaries to stay in the processor's cache."""
        start, stop = self.edges[block], self.edges[block + 1]
        return (slice(low, high) for low, high in pairwise([*range(start, stop, self.chunk_rows), stop]))

    def furthest_rows(self, count: int) -> Array:
        """For each member about `count` rows where it is furthest from the anchor, and the anchor's own ends."""

        def furthest_in(span: slice) -> tuple[Array, Array]:
            cells = np.abs(self.deviations_of(span)).reshape(len(self.members), -1)
            at = cells.argmax(axis=1)
            return span.start + at // self.members[0][0].size, cells[np.arange(len(cells)), at]

        cells = len(self.members) * len(self.rows) if self.has_deviations else 0
        places, sizes = zip(*map_in_threads(furthest_in, Panel.whole(self).chunks(), cells), strict=True)
        furthest = np.take_along_axis(np.array(places), np.argsort(sizes, axis=0)[-count:], axis=0)
        by_row, last = self.anchor.reshape(len(self.rows), -1), min(count, len(self.rows)) - 1
        outer = [np.argpartition(side, last)[:count] for side in (by_row.min(axis=1), -by_row.max(axis=1))]
        return self.rows[np.union1d(furthest, np.ravel(outer))]

    def margin(self, span: slice, deviations: Array, weights: Array) -> Array:
        """`deviations` are those of `span`."""
        mixed = weights.astype(np.float32) @ deviations.reshape(len(weights), -1)
        return weights.sum() * self.anchor[span] + mixed.reshape(deviations.shape[1:])


@dataclass(eq=False)
class Panel:
    """Some blocks of a sheet. Taking a part costs nothing, and sums over a block are computed once."""

    sheet: Sheet
    blocks: tuple[int, ...]
    memo: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @classmethod
    def whole(cls, sheet: Sheet) -> Self:
        return cls(sheet, tuple(range(len(sheet.edges) - 1)))

    @classmethod
    def of(cls, space: Space, members: Sequence[Array], features: Array | None = None) -> Self:
        """Rows to predict."""
        count = len(members[0])
        return cls.whole(Sheet(space, members, np.arange(count), np.array([0, count]), None, features))

    def part(self, blocks: Iterable[int]) -> "Panel":
        return Panel(self.sheet, tuple(blocks))

    def chunks(self) -> Iterator[slice]:
        return (span for block in self.blocks for span in self.sheet.chunks(block))

    def small_parts(self) -> list["Panel"]:
        return [self] if len(self) * self.width <= PART_CELLS else [self.part([block]) for block in self.blocks]

    def predict(self, apply: Callable[["Panel"], Array]) -> Array:
        """What `apply` gives for these rows, with the temporaries of a small part of them."""
        parts = self.small_parts()
        if len(parts) == 1:
            return apply(self)
        predictions = np.empty((len(self), *self.sheet.members[0].shape[1:]))
        for part, end in zip(parts, np.cumsum([len(part) for part in parts]), strict=True):
            predictions[end - len(part) : end] = apply(part)
        return predictions

    def _select(self, rows: Array) -> "Panel":
        return Panel.whole(replace(self.sheet, rows=rows, edges=np.array([0, len(rows)])))

    def sample(self, limit: int) -> "Panel":
        return self if len(self) <= limit else self._select(evenly(self.rows, limit))

    def pieces(self, limit: int) -> Iterator["Panel"]:
        """The rows in order, at most `limit` at a time."""
        if len(self) <= limit:
            return iter([self])
        return (self._select(self.rows[start : start + limit]) for start in range(0, len(self), limit))

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """Share a result among the learners that are fitted on this panel."""
        if key not in self.memo:
            self.memo[key] = make()
        return self.memo[key]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def space(self) -> Space:
        return self.sheet.space

    @property
    def n_members(self) -> int:
        return len(self.sheet.members)

    @property
    def n_features(self) -> int:
        return 0 if self.sheet.features is None else self.sheet.features.shape[1]

    @property
    def width(self) -> int:
        """Numbers per prediction: the class count of a multiclass task, else 1."""
        return self.sheet.members[0][0].size

    @cached_property
    def spans(self) -> list[slice]:
        return [slice(self.sheet.edges[block], self.sheet.edges[block + 1]) for block in self.blocks]

    def gather(self, by_block: Array) -> Array:
        return np.concatenate([by_block[span] for span in self.spans])

    @cached_property
    def rows(self) -> Array:
        return self.gather(self.sheet.rows)

    @cached_property
    def y(self) -> Array:
        assert self.sheet.y is not None
        return self.sheet.y[self.rows]

    @property
    def target(self) -> Array:
        return self.gather(self.sheet.target)

    @property
    def features(self) -> Array:
        """The features passed through, shaped (rows, columns); there may be no columns."""
        features = self.sheet.features
        return np.empty((len(self), 0), np.float32) if features is None else features[self.rows]

    def member(self, index: int) -> Array:
        return self.sheet.members[index].take(self.rows, axis=0).astype(np.float64, copy=False)

    def values(self) -> Array:
        """All predictions, shaped (members, rows[, classes])."""
        return np.stack([self.member(index) for index in range(self.n_members)])

    def links(self, members: Array) -> Array:
        """Some members' margins in float32, shaped (members, rows[, classes])."""
        links = np.concatenate([self.sheet.deviations_of(span)[members] for span in self.spans], axis=1)
        links += self.gather(self.sheet.anchor)
        return links

    def margin(self, weights: Array) -> Array:
        sheet = self.sheet
        return np.concatenate([sheet.margin(span, sheet.deviations_of(span), weights) for span in self.chunks()])

    def average(self, weights: Array) -> Array:
        """The weighted sum of the predictions themselves, with weights that sum to 1."""
        members, used = self.sheet.members, np.flatnonzero(weights).tolist()
        if len(used) > FEW_MEMBERS and self.space.is_affine and self.sheet.has_deviations:
            return self.space.unlink(self.margin(weights))
        if 2 * len(self) < len(members[0]):
            return sum(
                (weights[index] * self.member(index) for index in used[1:]),
                weights[used[0]] * self.member(used[0]),
            )
        # Reading members straight through is faster than picking most of their rows.
        total = np.zeros(members[0].shape)
        for index in used:
            total += weights[index] * members[index]
        return total[self.rows]
