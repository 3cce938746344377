"""Search the members for leaks, including those that hide each other.

Beside its copy, or beside another leak, a leak adds nothing new. So members are peeled off one by one, the
most heavily weighted first, and each is heard against those that remain: the last leak to go stands exposed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from foldstack_stacking.screen.estimates import fisher
from foldstack_stacking.screen.evidence import Evidence
from foldstack_stacking.screen.sample import TARGET, Sample
from foldstack_stacking.screen.signs import FAIR, Hearing, bar_for
from foldstack_stacking.screen.verdict import Verdict
from foldstack_stacking.truth import Array

MAX_PEELED = 40
MAX_STANDOUTS = 10
MAX_UNEVEN = 3


@dataclass(eq=False)
class LeakSearch:
    sample: Sample
    crowd: Array  # positions of the informative members that others are judged against
    references: Array
    exempt: Array  # references and trusted members, which are never held
    drifting: bool
    verdicts: dict[int, Verdict] = field(default_factory=dict)

    def run(self, stacked: Array) -> dict[int, Verdict]:
        """Verdicts by position. `stacked` members are built on others: they are heard, but judge nobody."""
        while found := self._next_leaks():
            self.crowd = np.setdiff1d(self.crowd, found)
        for member in stacked:
            self._hear(member, self.crowd, unexpected=False)
        return self.verdicts

    def _next_leaks(self) -> list[int]:
        if not len(self.crowd):
            return []
        precision, towards = self._ridge()
        overlaps = self._overlaps(precision, towards)
        standouts = [i for i in np.argsort(-overlaps)[:MAX_STANDOUTS] if overlaps[i] > self._noticeable]
        for member in dict.fromkeys([*self.crowd[standouts], *self._uneven()]):
            if self._hear(member, self.crowd[self.crowd != member], unexpected=True):
                return [member]
        peeled: list[int] = []
        for member, overlap in self._peel(precision, towards):
            peeled.append(member)
            rest = np.setdiff1d(self.crowd, peeled)
            if overlap > self._noticeable and self._hear_unmasked(member, rest):
                return [member, *(other for other in peeled[:-1] if self._hear_unmasked(other, rest))]
        return []

    def _uneven(self) -> Array:
        """Those that do far better in one fold than in their others. A weak model's leak there is small overall."""
        errors = self.sample.fold_errors[self.crowd]
        relative = errors / np.median(errors, axis=0)
        dips = relative.min(axis=1) / np.median(relative, axis=1)
        return self.crowd[[i for i in np.argsort(dips)[:MAX_UNEVEN] if dips[i] < 0.85]]

    def _hear_unmasked(self, member: int, rest: Array) -> bool:
        strangers = self.crowd[~self._twins[member, self.crowd]]
        has_twins = len(strangers) < len(self.crowd) - 1
        if has_twins and self._hear(member, strangers, unexpected=True):
            return True
        return self._hear(member, rest, unexpected=False)

    def _hear(self, member: int, crowd: Array, unexpected: bool) -> bool:
        if member in self.exempt:
            return False
        tested = crowd[self.sample.tested[crowd]]
        partly_tested = self.sample.tested[member] and len(tested) < len(crowd)
        for judges in [tested, crowd] if partly_tested else [crowd]:
            evidence, bar = Evidence(self.sample, member, judges), bar_for(self._voices(judges))
            if self._is_easy(evidence):
                continue
            verdict = Hearing(evidence, bar, self.drifting, unexpected, self._others_fail_in_public(member)).verdict()
            if verdict.held or verdict.public:
                self.verdicts[int(member)] = verdict
                return verdict.held
        return False

    def _is_easy(self, evidence: Evidence) -> bool:
        """Beside a flawless crowd a member can only be surer, which takes no leak. An admitted leak proves no ease."""
        trusted = np.setdiff1d(self.exempt, self.references)
        screened = evidence.crowd[~np.isin(evidence.crowd, trusted)]
        if len(screened) < len(evidence.crowd):
            evidence = Evidence(self.sample, evidence.member, screened)
        return evidence.crowd_is_flawless

    def _others_fail_in_public(self, member: int) -> bool:
        """Whether a reference, or the typical other member, loses skill on the public rows too."""
        sample, public = self.sample, self.sample.public
        others = self.crowd[sample.tested[self.crowd] & (self.crowd != member)]
        if public is None or not len(others):
            return False
        shown = public.covariance[TARGET, others] / (public.spread[others] * public.spread[TARGET])
        losses = np.array([fisher(a) - fisher(b) for a, b in zip(sample.skill[others], shown, strict=True)])
        loss = np.max(losses[np.isin(others, self.references)], initial=np.median(losses))
        return bool(loss > max(0.05, 1.5 * np.hypot(sample.chance, 1 / np.sqrt(public.n_rows))))

    def _voices(self, crowd: Array) -> int:
        repeats = np.tril(self._alike[np.ix_(crowd, crowd)], -1).any(axis=1)
        # The references are strong and varied by design, so they make a fair crowd by themselves.
        return max(int((~repeats).sum()), FAIR.voices if np.isin(crowd, self.references).any() else 0)

    def _peel(self, precision: Array, towards: Array) -> Iterator[tuple[int, float]]:
        """Each member as it goes, and roughly its overlap with the error of those that remain."""
        gone = np.isin(self.crowd, self.references)
        for _ in range(min(MAX_PEELED, int(np.count_nonzero(~gone)))):
            i = np.argmax(np.where(gone, -np.inf, precision @ towards))
            yield self.crowd[i], self._overlaps(precision, towards)[i]
            precision = precision - np.outer(precision[i], precision[i] / precision[i, i])
            gone[i] = True

    def _ridge(self) -> tuple[Array, Array]:
        """A ridge regression's inverse matrix and right-hand side. The penalty makes copies share a weight."""
        among = self._correlations[np.ix_(self.crowd, self.crowd)]
        towards = self._correlations[self.crowd, TARGET]
        typical_error = max(float(np.median(1 - towards**2)), 1e-6)
        penalty = (0.001 + (len(self.crowd) / self.sample.oof.n_rows) ** 2) * typical_error
        return np.linalg.inv(among + penalty * np.eye(len(among))), towards

    @staticmethod
    def _overlaps(precision: Array, towards: Array) -> Array:
        weights = precision @ towards
        gains = weights**2 / precision.diagonal().clip(1e-12)
        return np.sign(weights) * np.sqrt(gains / (gains + max(1 - weights @ towards, 1e-12)))

    @property
    def _noticeable(self) -> float:
        return max(0.08, 2.5 * self.sample.chance)

    @cached_property
    def _correlations(self) -> Array:
        return self.sample.oof.covariance / np.outer(self.sample.oof.spread, self.sample.oof.spread)

    @cached_property
    def _distances(self) -> Array:
        """What each member does not share with each other, in units of its own error."""
        apart = (1 - self._correlations**2).clip(0)
        return apart / (apart[:, [TARGET]] + 1e-9)

    @cached_property
    def _alike(self) -> Array:
        return self._distances < 0.01

    @cached_property
    def _twins(self) -> Array:
        return self._distances < 0.1
