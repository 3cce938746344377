"""Judge the evidence on one member: is what it alone knows a leak, or skill?

Knowing more than the crowd is never enough in a thin crowd. The fuller the crowd, the less likely it is that
an honest model knows much more, and the weaker the sign that may hold it.
"""

import math
from dataclasses import dataclass

from foldstack_stacking.problems import Problem
from foldstack_stacking.screen.evidence import Evidence
from foldstack_stacking.screen.verdict import Verdict

SURE = 4.0  # standard errors, for the insight itself
LIKELY = 2.0  # for a sign that only corroborates it
FAR_BETTER = 0.55  # a model that merely counts its own label among a few others cannot reach this overlap
CURE = (
    "Predict each fold with a model that saw none of that fold's labels, in its features too. "
    "If they were made that way, a reviewer can admit them."
)


@dataclass(frozen=True)
class Bar:
    """What it takes to be held, among at least `voices` distinct and informative other members."""

    voices: int
    overlap: float  # below this, the member adds too little to matter
    leverage: float
    fading: float  # the variance ratio that must come with that leverage
    implied: float  # the overlap that the test predictions would need, to carry the same knowledge
    subtracted: float  # the member's remaining error that goes, relative to what stays, at full leverage


FULL = Bar(voices=15, overlap=0.2, leverage=1.1, fading=1.2, implied=0.7, subtracted=0.03)
FAIR = Bar(voices=8, overlap=0.3, leverage=1.15, fading=1.35, implied=1.0, subtracted=0.12)
THIN = Bar(voices=0, overlap=0.4, leverage=1.15, fading=1.55, implied=1.6, subtracted=0.25)


def bar_for(voices: int) -> Bar:
    return next(bar for bar in (FULL, FAIR, THIN) if voices >= bar.voices)


@dataclass(frozen=True, eq=False)
class Hearing:
    evidence: Evidence
    bar: Bar
    drifting: bool
    unexpected: bool  # the crowd is everyone else, and the member does not claim to be built on them

    def verdict(self) -> Verdict:
        evidence = self.evidence
        if problem := self._one_fold():
            return Verdict((problem,))
        if evidence.overlap < 0.08 or evidence.insight.low(LIKELY) < 0:
            return Verdict()
        problem = self._everywhere()
        shown = evidence.public_insight
        if shown is None:
            return Verdict((problem,) if problem else ())
        gap = evidence.insight - shown
        if shown.low(3) > 0 and gap.value < min(0.15, evidence.insight.value / 2):
            # In a thin crowd a leak is a small part of the insight, so the public rows cannot rule one out.
            settled = problem or (self.unexpected and self.bar is not THIN and gap.high(LIKELY) < 0.15)
            return Verdict(public="cleared" if settled else None)
        if not problem and self._fails_in_public():
            return Verdict((self._leak("On the public rows that advantage shrinks or vanishes."),), "held")
        return Verdict((problem,) if problem else ())

    def _leak(self, sign: str) -> Problem:
        baseline = "the other models leave" if len(self.evidence.crowd) else "a constant prediction leaves"
        return Problem(
            "suspected_leak",
            f"These predictions look as if the model had seen the labels that it predicts. Out of fold they "
            f"remove {min(self.evidence.overlap, 1) ** 2:.0%} of the squared error that {baseline}. "
            f"{sign} {CURE}",
        )

    def _one_fold(self) -> Problem | None:
        if self.evidence.best_fold is None:
            return None
        best, typical, own_error = self.evidence.best_fold
        truth = self.evidence.sample.truth
        # It must be the member that does unusually well there, not the crowd that does badly.
        # Folds of different periods or groups differ for honest reasons too.
        margin = 0.8 if truth.ordered or truth.groups is not None else 0.3
        gap = best - typical
        errors = SURE - 1 if own_error < 0.5 else SURE  # where few rows are missed, no insight can be measured well
        if own_error > 0.8 or gap.value < margin or gap.low(errors) < 0 or best.low(errors) < 0:
            return None
        return Problem(
            "leak_in_one_fold",
            f"In one fold these predictions remove {math.tanh(best.value) ** 2:.0%} of the squared error that "
            f"the other models leave, against {math.tanh(max(typical.value, 0)) ** 2:.0%} in a typical fold. "
            f"That fold was probably predicted by a model trained on it. {CURE}",
        )

    def _everywhere(self) -> Problem | None:
        if self.evidence.insight.low(SURE) < 0:
            return None
        sign = None
        if self.evidence.overlap >= self.bar.overlap:
            signs = (
                self._fades,
                self._strays,
                self._loses_confidence,
                self._narrows,
                self._overreaches,
                self._has_floor,
            )
            sign = next(filter(None, (look() for look in signs)), None)
        sign = sign or self._echoes()
        return self._leak(sign) if sign else None

    def _fading(self) -> float | None:
        """The least that the variance ratio can plausibly be."""
        fading = self.evidence.fading
        return None if fading is None else math.exp(min(fading.low(LIKELY), 50)) / (2 if self.drifting else 1)

    def _fades(self) -> str | None:
        fading, evidence = self._fading(), self.evidence
        if fading is None or evidence.fading is None:
            return None
        needed = math.tanh(evidence.insight.low(LIKELY)) * math.sqrt(fading)
        leveraged = evidence.leverage.low(LIKELY) > self.bar.leverage and fading > self.bar.fading
        if not leveraged and (needed < self.bar.implied or fading < 1.5):
            return None
        return (
            "Real skill would set the test predictions equally far apart from the others, but they keep only "
            f"{math.exp(-evidence.fading.value):.0%} of that difference."
        )

    def _strays(self) -> str | None:
        """A flexible model on a quiet target is pulled onto the truth in sample, and wanders on new rows."""
        fading = self.evidence.fading
        if fading is None or self.drifting or self.bar is THIN or self.evidence.overlap < 0.7:
            return None
        # Among the leftovers of peeling, the wanderer may be one of the crowd.
        if not self.unexpected or fading.high(3) > math.log(0.8):
            return None
        return (
            f"The test predictions differ from the others {math.exp(-fading.value):.1f} times as much, though "
            "averaging or refitting should bring them closer."
        )

    def _loses_confidence(self) -> str | None:
        doubt = self.evidence.doubt
        if doubt is None or doubt.low(LIKELY) < math.log(3 if self.drifting else 1.5):
            return None
        return f"The test predictions are {math.exp(doubt.value):.1f} times as unsure as the out-of-fold ones."

    def _narrows(self) -> str | None:
        narrowing = self.evidence.narrowing
        # Under drift, an honest model that cannot extrapolate narrows too.
        if narrowing is None or self.drifting or narrowing.low(3) < math.log(1.05):
            return None
        return (
            f"The test predictions vary at most {math.exp(-narrowing.value):.0%} as much as they would "
            "if the model were as good on new rows."
        )

    def _overreaches(self) -> str | None:
        """The model has more of the answer than it uses, as when part of the label is mixed in."""
        evidence = self.evidence
        leverage = evidence.leverage.low(LIKELY)
        fading = self._fading()
        if fading is None and len(evidence.crowd) and math.tanh(evidence.insight.low(LIKELY)) > 0.98:
            return "There are no test predictions to show that so large a lead is real."
        subtracted = (evidence.overlap * (1 - 1 / max(leverage, 1))) ** 2 / max(1 - evidence.overlap**2, 1e-4)
        # Two honest fits of one model, a step apart, have leverage too, but their difference does not fade.
        alone = self.bar is FULL or fading is None or fading > 1.15
        marked = leverage > 1.1 and subtracted > self.bar.subtracted
        if not marked and not (alone and leverage > 1.5 * self.bar.leverage):
            return None
        return (
            f"Moving {evidence.leverage.value:.1f} times as far from the others as they do would come closer "
            "still, which happens when part of each row's own label is mixed in."
        )

    def _has_floor(self) -> str | None:
        least, resting = self.evidence.floor
        if not 0.05 < least < 0.36 or resting < (8 if self.bar is FULL else 15):
            return None
        return f"They never give the true class less than {least:.2f}, though many rows come right up to that."

    def _echoes(self) -> str | None:
        """A regression that counts each row among its own neighbours leaves no other trace without labels."""
        evidence = self.evidence
        if not self.unexpected or self.bar is not FULL or evidence.sample.truth.task != "regression":
            return None
        overlap = math.tanh(evidence.insight.low(LIKELY))
        # The best honest model has an overlap too, but then it earns a weight of at most 1 and echoes little.
        notable = (overlap > 0.25 and evidence.leverage.low(1) > 1) or (overlap > 0.08 and evidence.echo > 0.14)
        if not notable or evidence.overlap > FAR_BETTER or evidence.total_weight > 1.2:
            return None
        return (
            f"They follow {evidence.echo:.0%} of each row's error, which {len(evidence.crowd)} other models "
            "cannot predict, yet show no sign of a new source of information."
        )

    def _fails_in_public(self) -> bool:
        evidence = self.evidence
        assert evidence.public_insight is not None
        gap = evidence.insight - evidence.public_insight
        if evidence.insight.low(SURE) < 0 or gap.low(3.5) < 0:
            return False
        # Averaging the folds improves the crowd too, which narrows an honest lead without hurting the leader.
        if evidence.public_insight.high(1) > evidence.insight.value / 3:
            return gap.low(LIKELY) > (0.4 if self.drifting else 0.12) and evidence.public_error_ratio > 1.15
        return gap.value > 0.4 if self.drifting else gap.value > 0.22 or evidence.echo > 0.14
