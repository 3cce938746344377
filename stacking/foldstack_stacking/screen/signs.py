"""Judge the evidence on one member: is what it alone knows a leak, or skill?

Knowing more than the crowd is never enough in a thin crowd. The fuller the crowd, the less likely it is that
an honest model knows much more, and the weaker the sign that may hold it.
"""

import math
from dataclasses import dataclass

from foldstack_stacking.problems import Problem
from foldstack_stacking.screen.evidence import Evidence
from foldstack_stacking.screen.one_fold import find_fold_leak
from foldstack_stacking.screen.verdict import Verdict

SURE = 4.0  # standard errors, for the insight itself
LIKELY = 2.0  # for a sign that only corroborates it
FAR_BETTER = 0.55  # a model that merely counts its own label among a few others cannot reach this overlap
# Each fold model errs away from its own fold, so the difference of two honest models is a fit to that fold's labels,
# with a few parameters in each. Like any fit, it removes about one row's error for each parameter.
FOLD_PARAMETERS = 100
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
    others_fail_in_public: bool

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
        leak = find_fold_leak(self.evidence)
        if leak is None:
            return None
        return Problem(
            "leak_in_one_fold",
            f"In one fold these predictions remove {leak.there:.0%} of the squared error that "
            f"the other models leave, against {leak.elsewhere:.0%} in a typical fold. "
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
        if fading is None:
            return None
        # Far from their training rows all models flatten, and their differences with them.
        forgiven = max(2, self.evidence.usual_narrowing**2) if self.drifting else 1
        if forgiven > 10:  # so little is left of the others that no ratio means anything
            return 0.0
        return math.exp(min(fading.low(LIKELY), 50)) / forgiven

    def _leverage(self) -> float:
        """The least that the leverage can plausibly be. On a small table, a slight lead has leverage by chance."""
        evidence = self.evidence
        by_chance = min(math.sqrt(FOLD_PARAMETERS) * evidence.sample.chance, FAR_BETTER)
        return evidence.leverage.low(LIKELY) if evidence.overlap > by_chance else 1.0

    def _wanders(self, errors: float) -> bool:
        wandering = self.evidence.wandering
        return wandering is not None and wandering.low(errors) > 0

    def _fades(self) -> str | None:
        fading, evidence = self._fading(), self.evidence
        if fading is None or evidence.fading is None:
            return None
        if self.drifting and not self.unexpected and not len(evidence.crowd):
            return None  # every member narrows on the test rows, and none is left to show that it need not
        needed = math.tanh(evidence.insight.low(LIKELY)) * math.sqrt(fading)
        leveraged = self._leverage() > self.bar.leverage and fading > self.bar.fading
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
        leverage = self._leverage()
        fading = self._fading()
        if fading is None and len(evidence.crowd) and math.tanh(evidence.insight.low(LIKELY)) > 0.98:
            return "There are no test predictions to show that so large a lead is real."
        # A leak is the crowd's knowledge plus the label, so it moves in step with the crowd. A model that moves
        # further has columns that the crowd's columns partly cancel, and gains from subtracting them honestly.
        if evidence.following > 1.15:
            return None
        # A timid model, or a blend with a model that is not here, is the same on the test rows. Neither, though,
        # leaves nearly the label itself when the crowd is subtracted.
        if evidence.overlap < 0.9 and evidence.fading and evidence.fading.low(1.5) < 0 and not self._wanders(1.5):
            return None
        subtracted = (evidence.overlap * (1 - 1 / max(leverage, 1))) ** 2 / max(1 - evidence.overlap**2, 1e-4)
        # Two honest fits of one model, a step apart, have leverage too, but their difference does not fade.
        alone = evidence.overlap > FAR_BETTER if fading is None else self.bar is FULL or fading > 1.15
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
        """A regression that counts each row among its own neighbours leaves little other trace without labels."""
        evidence = self.evidence
        if not self.unexpected or self.bar is not FULL or evidence.sample.truth.task != "regression":
            return None
        overlap = math.tanh(evidence.insight.low(LIKELY))
        # The best honest model has an overlap too, but then it earns a weight of at most 1 and echoes little.
        notable = (overlap > 0.25 and evidence.leverage.low(1) > 1) or (overlap > 0.08 and evidence.echo > 0.14)
        if not notable or evidence.overlap > FAR_BETTER or evidence.total_weight > 1.2:
            return None
        if self.drifting:  # honest models part ways on such test rows
            return None
        # Private features or extra rows echo the error too, but leave a model as near the others on the test rows as
        # out of fold. Without test rows to show that, only the best model has the benefit of the doubt.
        if evidence.wandering is None:
            sign = None if evidence.is_best else "score no better than they do"
        elif evidence.leverage.low(1) > 1 and (self._fading() or 0) > self.bar.fading:
            sign = "differ less from them on the test rows"
        else:
            sign = "stray further from them on the test rows" if self._wanders(LIKELY) else None
        if sign is None:
            return None
        return (
            f"They follow {evidence.echo:.0%} of each row's error, which {len(evidence.crowd)} other models "
            f"cannot predict, yet {sign}."
        )

    def _fails_in_public(self) -> bool:
        evidence = self.evidence
        assert evidence.public_insight is not None
        gap = evidence.insight - evidence.public_insight
        if evidence.insight.low(SURE) < 0 or gap.low(3.5) < 0:
            return False
        if evidence.public_loss.low(LIKELY) < 0:  # the public labels are only noisier
            return False
        # On rows of another kind, or without a feature that it relies on, an honest model loses its lead too.
        # That excuses neither a vast lead over strong and varied models, nor one that fades as well.
        vast = evidence.overlap > FAR_BETTER and self.bar is not THIN
        fades = bool(len(evidence.crowd)) and (self._fading() or 0) > 1
        if not vast and (self.others_fail_in_public or (self.drifting and not fades)):
            return False
        # Averaging the folds improves the crowd too, which narrows an honest lead without hurting the leader.
        if evidence.public_insight.high(1) > evidence.insight.value / 3:
            return gap.low(LIKELY) > (0.4 if self.drifting else 0.12) and evidence.public_error_ratio > 1.15
        if evidence.public_error_ratio < 1:  # the others caught up, and the member lost nothing
            return False
        return gap.value > 0.4 if self.drifting else gap.value > 0.22 or evidence.echo > 0.14
