"""Finds absurd values among members' predictions of new rows, and puts the members' consensus in their place.

With no label to go by, a value is kept while anything speaks for it: the member's record out of fold, the other
members leaning the same way, or the company of its own values on other rows. Distances are in link space.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .panel import Sheet
from .space import Space, evenly
from .storage import Stored
from .truth import Array

SLACK = 2  # any member may stray this many times as far from the consensus as it did out of fold
SLACK_IN_TIME = 6  # the future may rightly part members that follow a trend from those that cannot
RECORD_ROWS = 10  # a member's record is that of its furthest rows: more would be ordinary ones
# A member with a good record may go as far as its own tail would take it in this many times as many rows.
RARITY, RARITY_AT_EDGE = 100, 1_000
EDGE = 0.1  # a consensus in this outer share of its range may be that of models which cannot extrapolate
SPANS_AT_EDGE = 5  # how far beyond them another may then go, in multiples of the labels' range
SURE = 0.9  # a consensus this sure of a class cannot be harmed by a member that is surer
# Accidents are few and isolated. Distances that follow on from one another are the member's own way...
COMPANY = 3
# ...and so are those of many rows, short of the size of an overflow.
MANY_ROWS, MANY_SHARE, SPANS_OF_MANY = 10, 0.03, 100
SAMPLE_CELLS = 2_000

# One prediction that lies far beyond the consensus. `value` tells a repeated filler from a spread of values, and
# `unexcused` is the distance again, or zero where the other members speak for it.
STRAY = np.dtype([("member", int), ("row", int), ("value", float), ("distance", float), ("unexcused", float)])


@dataclass(eq=False)
class Consensus(Stored):
    """What the members say of a row together, and where that lay out of fold."""

    space: Space
    centre: Array
    low: Array | None = None  # the edges, and the furthest distance from the centre
    high: Array | None = None
    reach: float = np.inf

    def link(self, members: Sequence[Array]) -> Array:
        """The central members' median; of two, the more ordinary value; for one, the centre."""
        if len(members) == 1:
            return np.broadcast_to(self.centre, members[0].shape)
        if len(members) == 2:
            first, second = (self.space.link(values, index) for index, values in enumerate(members))
            return np.where(np.abs(first - self.centre) < np.abs(second - self.centre), first, second)
        anchors = self.space.anchors
        return np.sort([self.space.link(members[index], index) for index in anchors], axis=0)[len(anchors) // 2]

    def is_at_edge(self, middle: Array, link: Array) -> Array:
        """Where the consensus `middle` is at its edge on the side of a member's `link`."""
        return np.where(link > middle, middle >= self.high, middle <= self.low)


@dataclass(eq=False)
class OutlierLimits(Stored):
    consensus: Consensus
    limits: Array  # per member: the greatest distance from the consensus that needs no excuse
    limits_at_edge: Array
    span: float  # the labels' range; infinite for classes, whose probabilities are bounded anyway

    @classmethod
    def fit(cls, sheet: Sheet, ordered: bool, erratic: Array) -> Self:
        """`erratic` is a mask of the members that gave absurd values out of fold."""
        assert sheet.y is not None
        space, count = sheet.space, len(sheet.members)
        sample = evenly(sheet.rows, max(200, SAMPLE_CELLS // sheet.members[0][0].size))
        rows = np.union1d(sample, sheet.furthest_rows(RECORD_ROWS))
        members = [values[rows] for values in sheet.members]
        consensus = _fit_consensus(space, members, np.searchsorted(rows, sample))
        # Each of two members is the consensus half the time, so its record is that against the other.
        middles = [space.link(members[at], at) for at in (1, 0)] if count == 2 else [consensus.link(members)] * count
        records = [_record(consensus, at, members[at], middles[at], sheet.y[rows]) for at in range(count)]
        furthest, tail, was_right, always_at_edge = map(np.array, zip(*records, strict=True))
        trusted = (was_right | (count == 1)) & ~erratic
        # The most central member has hardly strayed at all, so each is also allowed what is typical.
        typical = np.median(furthest[space.anchors]) if count > 2 else 0
        limits = (furthest + typical) * (SLACK_IN_TIME if ordered else SLACK)
        span = float(np.ptp(sheet.target)) if space.task == "regression" else np.inf
        at_edge = np.maximum(furthest * RARITY_AT_EDGE**tail, SPANS_AT_EDGE * span)
        # Where the others have always shown a far row to be unusual, they would show the next one too.
        by_tail = np.where(trusted & ~always_at_edge, furthest * RARITY**tail, 0)
        return cls(consensus, np.maximum(limits, by_tail), np.where(trusted, at_edge, 0), span)

    def strays(self, members: Sequence[Array], first_row: int) -> Array:
        """The predictions that are beyond their limits, or near enough to be company for one that is."""
        consensus, space = self.consensus, self.consensus.space
        middle, found = consensus.link(members), [np.empty(0, STRAY)]
        for index, values in enumerate(members):
            gaps = np.abs(space.link(values, index) - middle).reshape(len(values), -1)
            rows = np.unique(np.nonzero(gaps > self.limits[index] / SLACK)[0])
            if len(rows):
                found.append(self._describe(index, first_row + rows, values[rows], middle[rows]))
        return np.concatenate(found)

    def _describe(self, index: int, rows: Array, values: Array, middle: Array) -> Array:
        consensus, space = self.consensus, self.consensus.space
        link, outward = space.link(values, index), np.abs(middle - consensus.centre)
        # A value that is more ordinary than the consensus may be the only right one, and wrecks nothing.
        distance = np.abs(link - middle) * (np.abs(link - consensus.centre) > outward)
        # Where the consensus is itself far out, members part in proportion.
        distance /= np.maximum(outward / consensus.reach, 1)
        at_edge = consensus.is_at_edge(middle, link)
        excused = (at_edge & (distance <= self.limits_at_edge[index])) | _sure_alike(space, values, middle)
        link, distance, unexcused = (part.reshape(len(rows), -1) for part in (link, distance, distance * ~excused))
        furthest = link[np.arange(len(rows)), distance.argmax(axis=1)]
        columns = [np.full(len(rows), index), rows, furthest, distance.max(axis=1), unexcused.max(axis=1)]
        return np.rec.fromarrays(columns, dtype=STRAY)

    def judge(self, strays: Array, n_rows: int) -> tuple[Self, Array]:
        """These limits, moved out over the strays that have company, and a mask of the rest: (members, rows)."""
        limits, outliers = self.limits.copy(), np.zeros((len(self.limits), n_rows), bool)
        for index in np.unique(strays["member"][strays["distance"] > limits[strays["member"]]]).tolist():
            own = strays[strays["member"] == index]
            distinct = own["distance"][np.unique(own["value"], return_index=True)[1]]
            limits[index] = self._widened(limits[index], np.sort(distinct), n_rows)
            outliers[index, own["row"]] = own["unexcused"] > limits[index]
        return replace(self, limits=limits), outliers

    def _widened(self, limit: float, ordered: Array, n_rows: int) -> float:
        many = max(MANY_ROWS, int(MANY_SHARE * n_rows))
        modest = ordered[ordered < SPANS_OF_MANY * self.span]
        if len(modest) > many:
            limit = max(limit, modest[-many - 1])
        # Each distance is kept if it is within the slack of enough kept ones, so the first gap ends the run.
        allowed = np.maximum(limit, SLACK * np.append(np.zeros(COMPANY), ordered)[: len(ordered) + 1])
        return float(allowed[np.argmax(np.append(ordered, np.inf) > allowed)])

    def replaced(self, members: Sequence[Array], outliers: Array) -> list[Array]:
        repaired = list(members)
        for index in np.flatnonzero(outliers.any(axis=1)).tolist():
            rows = np.flatnonzero(outliers[index])
            repaired[index] = members[index].copy()
            repaired[index][rows] = self.consensus.space.unlink(self.consensus.link([one[rows] for one in members]))
        return repaired


def _fit_consensus(space: Space, members: Sequence[Array], sample: Array) -> Consensus:
    """`members` hold the furthest rows, and at the places `sample` an even sample of all."""
    central = int(space.anchors[0])
    consensus = Consensus(space, np.asarray(np.median(space.link(members[central][sample], central), axis=0)))
    middle = consensus.link(members)
    low, high = np.quantile(middle[sample], [EDGE, 1 - EDGE], axis=0)
    reach = float(np.abs(middle - consensus.centre).max()) or np.inf
    return replace(consensus, low=np.asarray(low), high=np.asarray(high), reach=reach)


def _record(
    consensus: Consensus, index: int, values: Array, middle: Array, y: Array
) -> tuple[float, float, bool, bool]:
    """Of a member's furthest rows: the greatest distance, the heaviness of the distances' tail, whether the labels
    bore it out, and whether the consensus was at its edge on the further half of them."""
    space = consensus.space
    link = space.link(values, index)
    distances = np.abs(link - middle).reshape(len(values), -1).max(axis=1)
    rows = np.argsort(distances)[-RECORD_ROWS:]
    # Hill's estimate: about 0.1 for normal errors, and 1 for a tail so heavy that it has no mean.
    tail = np.log((distances[rows] + 1e-12) / (distances[rows[0]] + 1e-12)).mean()
    if space.task == "regression":
        departure, error = space.link(values[rows]) - middle[rows], space.link(y[rows]) - middle[rows]
    else:
        labels = y[rows] if values.ndim == 1 else y[rows, None] == np.arange(values.shape[1])
        departure, error = values[rows] - space.unlink(middle[rows]), labels - space.unlink(middle[rows])
    # Labels follow a right member all the way, and a wrong one not at all. Below half, beyond chance, refutes it.
    squares = np.vdot(departure, departure) + 1e-300
    followed = np.vdot(departure, error) / squares
    chance = 2 * np.sqrt(np.mean(np.square(error - followed * departure))) / np.sqrt(squares)
    at_edge = consensus.is_at_edge(middle[rows], link[rows])[-RECORD_ROWS // 2 :].all()
    return float(distances.max()), min(float(tail), 1.0), bool(followed + chance >= 0.5), bool(at_edge)


def _sure_alike(space: Space, values: Array, middle: Array) -> Array | bool:
    """Where the consensus is sure of the class that the member chooses."""
    if space.task == "regression":
        return False
    chances = space.unlink(middle)
    if values.ndim == 1:
        return np.where(values > 0.5, chances, 1 - chances) >= SURE
    return np.take_along_axis(chances, values.argmax(axis=1)[:, None], axis=1) >= SURE
