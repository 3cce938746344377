"""Run the screen's checks over a set of members, or for one upload."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from foldstack_stacking.problems import Problem
from foldstack_stacking.screen.calibration import calibrate
from foldstack_stacking.screen.duplicates import find_duplicates
from foldstack_stacking.screen.leaks import LeakSearch
from foldstack_stacking.screen.misreading import at_chance, find_misread
from foldstack_stacking.screen.pairing import fails_in_public, find_strays, pair_up
from foldstack_stacking.screen.sample import TARGET, Sample, draw_sample
from foldstack_stacking.screen.verdict import Verdict
from foldstack_stacking.truth import Array, HiddenLabels, Predictions, Truth

SHORTLIST = 48
SHORTLIST_ROWS = 500
HELD_PARENT = Problem(
    "held_parent",
    "These predictions are built on a submission that is held as a suspected leak, so they inherit it. "
    "Fit them again without that submission, or have a reviewer admit it.",
)
LEAK_CODES = ("suspected_leak", "leak_in_one_fold", "held_parent")


def screen_members(
    truth: Truth,
    members: Mapping[str, Predictions],
    *,
    references: Mapping[str, Predictions] | None = None,
    public: HiddenLabels | None = None,
    trusted: Collection[str] = (),
    built_in: Collection[str] = (),
    by_position: Collection[str] = (),
    parents: Mapping[str, Sequence[str]] | None = None,
    classes: Sequence[str] | None = None,
) -> dict[str, Verdict]:
    """Judge every member against the others and the references.

    `members` come in order of arrival. `trusted` ones are never held. `built_in` ones were cross-validated by Foldstack
    itself, so only a held parent can hold them. The row order of those `by_position` is proven by no ids or labels.
    `parents` names what each level-2 member was built on, and `classes` the columns, for the message about their order.
    """
    if not members:
        return {}
    parents = parents or {}
    screening = Screening(truth, list(members.values()), references, public)
    exempt = [j for j, name in enumerate(members) if name in trusted or name in built_in]
    stacked = [j for j, name in enumerate(members) if parents.get(name)]
    unkeyed = [j for j, name in enumerate(members) if name in by_position]
    verdicts = dict(zip(members, screening.run(exempt, stacked, unkeyed, classes), strict=True))
    for name, verdict in verdicts.items():
        inherited = (p for parent in parents.get(name, ()) for p in verdicts.get(parent, Verdict()).problems)
        if not verdict.held and name not in trusted and any(p.code in LEAK_CODES for p in inherited):
            verdicts[name] = Verdict((HELD_PARENT,))
    names = list(members)
    for copy, original in find_duplicates(truth, screening.members).items():
        verdicts[names[copy]] = replace(verdicts[names[copy]], duplicate_of=names[original])
    return verdicts


def screen_newcomer(
    truth: Truth,
    newcomer: Predictions,
    others: Mapping[str, Predictions],
    *,
    references: Mapping[str, Predictions] | None = None,
    public: HiddenLabels | None = None,
    built_in: bool = False,
    by_position: bool = False,
    parents: Sequence[str] = (),
    classes: Sequence[str] | None = None,
) -> Verdict:
    """Judge one upload. The options say of the newcomer what those of `screen_members` say of the members they name."""
    verdict = Verdict()
    if not built_in:
        members = [*_shortlist(truth, newcomer, list(others.values())), newcomer]
        last = len(members) - 1
        screening = Screening(truth, members, references, public)
        verdict = screening.run([], [last] if parents else [], [last] if by_position else [], classes)[last]
    original = find_duplicates(truth, [*others.values(), newcomer], start=len(others)).get(len(others))
    return verdict if original is None else replace(verdict, duplicate_of=list(others)[original])


class Screening:
    """One pass of the checks. A member that fails one is no witness in those that follow."""

    def __init__(
        self,
        truth: Truth,
        members: list[Predictions],
        references: Mapping[str, Predictions] | None,
        public: HiddenLabels | None,
    ) -> None:
        self.members = members
        self.sample = draw_sample(truth, [*members, *(references or {}).values()], public)
        self.references = np.arange(len(members), len(self.sample.tested))
        self.verdicts: dict[int, Verdict] = {}

    def run(
        self, trusted: list[int], stacked: list[int], unkeyed: list[int], classes: Sequence[str] | None
    ) -> list[Verdict]:
        sample = self.sample
        self._hold(find_misread(sample, self.members, classes))
        if pairing := pair_up(sample, self._sound(), self.references):
            self._hold(pairing.faults())
        for j in np.setdiff1d(self._sound(), self.references):
            if problem := fails_in_public(sample, j):
                self.verdicts[j] = Verdict((problem,), public="held")
        self._search(calibrate(sample), np.array(trusted, dtype=int), np.array(stacked, dtype=int))
        unheld = [j for j in unkeyed if not self.verdicts.get(j, Verdict()).held]
        self._hold((j, problem) for j in unheld if (problem := at_chance(sample, j)))
        verdicts = [self.verdicts.get(j, Verdict()) for j in range(len(self.members))]
        return [Verdict() if j in trusted else verdict for j, verdict in enumerate(verdicts)]

    def _search(self, sample: Sample, trusted: Array, stacked: Array) -> None:
        drifting = sample.truth.ordered
        if pairing := pair_up(sample, self._sound(), self.references):
            self._hold(find_strays(pairing))
            drifting = pairing.drifting
        sound = np.intersect1d(self._sound(), np.flatnonzero(sample.informative))
        exempt = np.union1d(self.references, trusted)
        search = LeakSearch(sample, np.setdiff1d(sound, stacked), self.references, exempt, drifting)
        self.verdicts |= search.run(np.intersect1d(sound, stacked))

    def _sound(self) -> Array:
        return np.setdiff1d(np.arange(len(self.sample.tested)), list(self.verdicts))

    def _hold(self, faults: Iterable[tuple[int, Problem]]) -> None:
        self.verdicts |= {j: Verdict((problem,)) for j, problem in faults if j not in self.references}


def _shortlist(truth: Truth, newcomer: Predictions, others: list[Predictions]) -> list[Predictions]:
    """Of many members: those most like the newcomer, the best, and an even spread of the rest."""
    if len(others) <= SHORTLIST:
        return others
    oof = draw_sample(truth, [Predictions(m.oof) for m in (*others, newcomer)], size=SHORTLIST_ROWS).oof
    flat = oof.values.reshape(len(oof.values), -1)
    likeness = flat[[TARGET - 1, TARGET]] @ flat[:-2].T / (np.linalg.norm(flat[:-2], axis=1) + 1e-30)
    third = SHORTLIST // 3
    spread = np.linspace(0, len(others) - 1, third).astype(int)
    return [others[i] for i in np.union1d(np.argsort(-likeness)[:, :third], spread)]
