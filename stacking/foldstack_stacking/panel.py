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

    def link(self, member: int) -> Array:
        return self.space.link(self.members[member].take(self.rows, axis=0, mode="clip"), member)

    @cached_property
    def anchor(self) -> Array:
        """The mean margin of the most central members."""
        total = sum(self.link(member).astype(np.float64, copy=False) for member in self.space.anchors)
        return np.asarray(total) / len(self.space.anchors)

    @cached_property
    def deviations(self) -> Array:
        """Each member's margin less the anchor, shaped (members, rows[, classes]).

        This is the one large array of a refit. Subtracting first is what lets float32 tell apart
        members that correlate at 0.999.
        """
        deviations = np.empty((len(self.members), *self.anchor.shape), np.float32)

        def fill(member: int) -> None:
            np.subtract(self.link(member), self.anchor, out=deviations[member], casting="same_kind")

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
        step = min(self.chunk_rows, -(-len(self.rows) // (2 * count)))
        width, places, sizes = self.members[0][0].size, [], []
        for start in range(0, len(self.rows), step):
            cells = self.deviations[:, start : start + step].reshape(len(self.members), -1)
            ends = np.column_stack([cells.argmax(axis=1), cells.argmin(axis=1)])
            places.append(start + ends // width)
            sizes.append(np.abs(np.take_along_axis(cells, ends, axis=1)))
        furthest = np.take_along_axis(np.hstack(places), np.argsort(np.hstack(sizes))[:, -count:], axis=1)
        by_row, last = self.anchor.reshape(len(self.rows), -1), min(count, len(self.rows)) - 1
        outer = [np.argpartition(side, last)[:count] for side in (by_row.min(axis=1), -by_row.max(axis=1))]
        return self.rows[np.union1d(furthest, outer)]

    def margin(self, span: slice, weights: Array) -> Array:
        deviations = self.deviations[:, span]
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
        links = np.concatenate([self.sheet.deviations[members, span] for span in self.spans], axis=1)
        links += self.gather(self.sheet.anchor)
        return links

    def margin(self, weights: Array) -> Array:
        return np.concatenate([self.sheet.margin(span, weights) for span in self.spans])

    def average(self, weights: Array) -> Array:
        """The weighted sum of the predictions themselves, in full precision."""
        members, used = self.sheet.members, np.flatnonzero(weights).tolist()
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
