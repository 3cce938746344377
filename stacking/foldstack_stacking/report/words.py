"""How figures are written and explained, on the pages and in the offline report alike."""

import math
from collections.abc import Callable, Mapping
from typing import Any

MISSING = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"

MEANINGS = {
    "score": "The metric on training rows that the model had not seen, pooled over all folds.",
    "spread": "The standard deviation of the fold scores: how much the score depends on which rows are held out.",
    "contribution": "Its share of the stack's gain over a constant guess. Copies and unused members earn nothing.",
    "weight": "How much the stack's linear part leans on it. A negative weight cancels errors that others share.",
    "loss_without": "How much the linear stack's loss would rise without it. Near zero, others can stand in for it.",
    "neighbour": "The member whose errors are most like its own, where a correlation of 1 means the same errors.",
    "noise": "Within noise: a paired test on the same rows cannot tell the two scores apart (95% level).",
}
BASELINES = {
    "constant": "A constant guess",
    "mean": "The plain mean of the members",
    "best_single": "The best single model",
}
PICK = "Best single model"  # the label of the learner that picks one member
SIDES = {"oof": "out-of-fold", "test": "test"}
MAX_LISTED = 5


def _written(value: object, spec: Callable[[float], str]) -> str:
    if not isinstance(value, int | float) or not math.isfinite(value):
        return MISSING
    return format(value, spec(abs(value))).replace("-", MINUS)


def score(value: object) -> str:
    """Five decimals near 1, fewer for large values and more for tiny ones. A dash where there is no number."""
    return _written(
        value, lambda size: ".3g" if size and not 1e-3 <= size < 1e12 else f",.{max(0, 6 - len(str(int(size))))}f"
    )


def brief(value: object, sign: str = "") -> str:
    """Two significant digits, for a spread or a small difference."""

    def spec(size: float) -> str:
        exponent = int(f"{size:.1e}".partition("e")[2])
        if not size:
            return "z.0f"
        return f"{sign},.{max(0, 1 - exponent)}f" if -7 < exponent < 12 else f"{sign}.1e"

    return _written(value, spec)


def change(value: object) -> str:
    return brief(value, "+")


def percent(value: object, decimals: int = 1) -> str:
    return _written(value, lambda _: f"z,.{decimals}%")


def weight(value: object) -> str:
    return _written(value, lambda _: "z.3f")


def published_member(summary: Mapping[str, Any]) -> str | None:
    """The member that is published as it is. Summaries stored without the key tell it by their method."""
    by_method = summary["best_single"] if summary["method"] == PICK else None
    return summary.get("published_member", by_method)


def score_sentence(summary: Mapping[str, Any]) -> str:
    """What the headline number is the score of."""
    member, method = published_member(summary), summary["method"].lower()
    learners = [learner for level in summary["levels"] for learner in level]
    used = [learner for learner in learners if learner["weight"]]
    if member is not None and _same(summary["cv_score"], summary["baselines"]["best_single"]):
        return f"The score is that of {member}, which is published alone."
    if member is not None and summary.get("replaced", {}).get(member, {}).get("oof"):
        return f"{member} is published alone. The score is measured with its absurd values replaced."
    if member is not None:
        return (
            f"{member} is published alone. The score is that of picking a member without each fold and scoring it "
            "there, since a member's own score is flattered by being the best of several."
        )
    if len(used) == 1 and _same(summary["cv_score"], used[0]["cv_score"]):
        return f"The score is that of what is published, {method}, on rows that it was not fitted on."
    return "The score is that of choosing and fitting the final blend without each fold, and scoring it there."


def _same(a: float | None, b: float | None) -> bool:
    return score(a) == score(b)


def replaced_sentence(summary: Mapping[str, Any]) -> str:
    """How many of the members' values were absurd, if any was."""
    counts = summary.get("replaced", {})
    total = sum(sum(count.values()) for count in counts.values())
    if not total:
        return ""
    parts = [
        f"{number:,} in the {SIDES[side]} predictions of {name}"
        for name, count in counts.items()
        for side, number in count.items()
        if number
    ]
    listed = ", ".join(parts[:MAX_LISTED]) + (", and more" if len(parts) > MAX_LISTED else "")
    return f"{total:,} absurd {'value was' if total == 1 else 'values were'} replaced: {listed}."


def gain_sentence(summary: Mapping[str, Any]) -> str:
    gain, interval = summary["gain"], summary["gain_interval"]
    if published_member(summary) == summary["best_single"] and not ("replaced" in summary and gain):
        return "It is its best single model, so it gains nothing over that."
    if gain is None:
        return ""
    if not gain:
        return "It scores the same as its best single model."
    verdict = f"Its loss is {percent(abs(gain), 2)} {'lower' if gain > 0 else 'higher'} than its best single model's"
    if not interval:
        return f"{verdict}."
    low, high = interval
    noise = "within noise" if low <= 0 <= high else "more than noise"
    return f"{verdict}, which is {noise} (95% interval of the gain: {percent(low, 2)} to {percent(high, 2)})."


FILTERS = {write.__name__: write for write in (score, brief, change, percent, weight)}
