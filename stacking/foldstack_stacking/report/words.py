"""How figures are written and explained, on the pages and in the offline report alike."""

from collections.abc import Mapping
from typing import Any

MISSING = "–"  # noqa: RUF001

MEANINGS = {
    "score": "The metric on training rows that the model had not seen, pooled over all folds.",
    "spread": "The standard deviation of the fold scores: how much the score depends on which rows are held out.",
    "contribution": "Its share of the stack's gain over a constant guess. A copy earns nothing and takes nothing.",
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


def score(value: float | None) -> str:
    """Five decimals as on most leaderboards, and fewer or more where the size calls for it."""
    if value is None:
        return MISSING
    if value and not 1e-3 <= abs(value) < 1e12:
        return f"{value:.4e}"
    return f"{value:,.{max(0, 6 - len(str(int(abs(value)))))}f}"


def brief(value: float | None, sign: str = "") -> str:
    """Two significant digits, for a spread or a difference."""
    if value is None:
        return MISSING
    if not value:
        return "0"
    exponent = int(f"{value:.1e}".partition("e")[2])
    return f"{value:{sign},.{max(0, 1 - exponent)}f}" if -7 < exponent < 12 else f"{value:{sign}.1e}"


def signed(value: float | None) -> str:
    return brief(value, "+")


def percent(value: float | None, digits: int = 1) -> str:
    return MISSING if value is None else f"{value:z.{digits}%}"


def weight(value: float | None) -> str:
    return MISSING if value is None else f"{value:z.3f}"


def gain_sentence(summary: Mapping[str, Any]) -> str:
    gain, interval = summary["gain"], summary["gain_interval"]
    if not gain:
        return "It scores the same as its best single model."
    verdict = f"Its loss is {percent(abs(gain), 2)} {'lower' if gain > 0 else 'higher'} than its best single model's"
    if not interval:
        return f"{verdict}."
    low, high = interval
    noise = "within noise" if low <= 0 <= high else "more than noise"
    return f"{verdict}, which is {noise} (95% interval of the gain: {percent(low, 2)} to {percent(high, 2)})."


FILTERS = {write.__name__: write for write in (score, brief, signed, percent, weight)}
