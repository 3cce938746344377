"""Out-of-fold predictions that answer another question: the other class, another scale or order, an error."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from foldstack_stacking.derived import find_errors
from foldstack_stacking.problems import Choice, Problem
from foldstack_stacking.screen.estimates import TINY, correlation
from foldstack_stacking.screen.sample import TARGET, Sample, pick_rows
from foldstack_stacking.truth import Array, Predictions

ROWS = 4_000
NAMED_CLASSES = 20
LOGARITHMS: tuple[tuple[str, str, Callable[[Array], Array], Callable[[Array], Array]], ...] = (
    ("log1p", "expm1", np.log1p, np.expm1),
    ("log", "exp", np.log, np.exp),
    ("log10", "10 ** ", np.log10, lambda values: 10**values),
)

ERRORS_SENT = Problem(
    "derived_from_label",
    "These values are another model's errors, so they were computed from the true labels. Send the model's output.",
)


def find_misread(
    sample: Sample, members: Sequence[Predictions], classes: Sequence[str] | None
) -> Iterator[tuple[int, Problem]]:
    truth = sample.truth
    rows = pick_rows(np.flatnonzero(truth.scored), ROWS)
    y = truth.y[rows]
    errors = _errors_of_others(sample, members, rows)
    for j, member in enumerate(members):
        problem = None
        if j in errors:
            problem = ERRORS_SENT
        elif truth.task == "multiclass":
            problem = _permuted_classes(y, member.oof.take(rows, axis=0), classes)
        elif truth.task == "regression" and sample.informative[j]:
            problem = _logarithms(sample, j, y, member.oof, rows)
        if problem := problem or _reversed(sample, j):
            yield j, problem


def at_chance(sample: Sample, member: int) -> Problem | None:
    """For a file whose order nothing proves, where no skill at all is likelier a wrong order than a useless model."""
    others = np.delete(sample.skill, member)[np.delete(sample.informative, member)]
    constant = sample.within_folds[member, member] == 0
    if constant or not len(others):
        return None
    usual, own = float(np.median(others)), sample.skill[member]
    if usual < 5 * sample.chance or own > min(3 * sample.chance + 0.1 * usual, usual / 2):
        return None
    return Problem(
        "wrong_row_order",
        f"The file has no ids, so it was read by position, and it scores at chance level (correlation "
        f"with the target {own:.2f}, against {usual:.2f} for other models). The rows are probably in "
        "another order, such as fold by fold. Add the id column, or keep the training file's order.",
    )


def _errors_of_others(sample: Sample, members: Sequence[Predictions], rows: Array) -> set[int]:
    """The members that are another's residuals, losses or marks of right and wrong."""
    skill = sample.skill[: len(members)]
    # The exact search is slow. An error has no skill, or else follows the labels more than it follows the best model.
    like_models = sample.informative[: len(members)] & (sample.within_folds[skill.argmax(), : len(members)] > skill)
    if like_models.all():
        return set()
    columns = {str(j): member.oof.take(rows, axis=0) for j, member in enumerate(members)}
    found = find_errors(sample.truth.task, sample.truth.y[rows], columns)
    return {int(j) for j, derived in found.items() if derived.certain}


def _reversed(sample: Sample, member: int) -> Problem | None:
    if sample.skill[member] > -max(0.05, 4 * sample.chance):
        return None
    own = sample.oof.values[member]
    own = np.concatenate([own[fold] - own[fold].mean(axis=0) for fold in sample.folds])
    if correlation(own, sample.oof.values[TARGET], sample.groups).high(4.5) > 0:
        return None
    fact = f"The predictions fall as the target rises (correlation {sample.skill[member]:.2f})."
    if sample.truth.task == "binary":
        return Problem(
            "negative_class",
            f"{fact} They are probably for the negative class. Send the positive class's column, or 1 - p.",
        )
    return Problem("reversed_predictions", f"{fact} Their sign is probably flipped. Negate them.")


def _logarithms(sample: Sample, member: int, y: Array, oof: Array, rows: Array) -> Problem | None:
    level, wanted = sample.oof.means[[member, TARGET], 0]
    spread = sample.oof.spread[TARGET]
    if abs(level - wanted) < max(0.2 * min(abs(wanted), spread), 3 * sample.chance * spread):
        return None
    predicted = oof[rows]
    positive = np.mean(predicted >= 0) > 0.9
    for name, inverse, log, exp in LOGARITHMS:
        with np.errstate(all="ignore"):
            if _fits_better(predicted, log(y), exp(predicted), y):
                return Problem(
                    "log_scale",
                    f"The predictions average {level:.4g} and the target {wanted:.4g}, but they match a "
                    f"logarithm of the target, such as {name}. Undo it in both files: {inverse}(predictions).",
                )
            if positive and _fits_better(predicted, exp(y), log(predicted.clip(1e-9)), y):
                return Problem(
                    "log_scale",
                    f"The predictions average {level:.4g} and the target {wanted:.4g}, which looks like "
                    f"their logarithm. Put both files on the target's scale, such as {name}(predictions).",
                )
    return None


def _fits_better(predicted: Array, other_scale: Array, converted: Array, y: Array) -> bool:
    """Whether predictions are at home on another scale, and nearer the target once converted from it."""
    if not np.isfinite(other_scale).all():
        return False
    at_home = np.abs(predicted - other_scale).mean() < np.abs(other_scale - other_scale.mean()).mean()
    centred = abs(predicted.mean() - other_scale.mean()) < 0.25 * other_scale.std()
    # A model of an upper quantile is off by a constant, which a logarithm may also happen to remove.
    shifted = np.abs(predicted - y - np.median(predicted - y)).mean()
    closer = np.abs(converted.clip(y.min(), y.max()) - y).mean() < shifted
    return bool(at_home and centred and closer and _mends_the_top(predicted, converted, y))


def _mends_the_top(predicted: Array, converted: Array, y: Array) -> bool:
    """Whether conversion at least halves the miss on the upper tenth's level, where scales differ most."""
    top = predicted >= np.quantile(predicted, 0.9)
    wanted = np.median(y[top])
    return bool(abs(np.median(converted[top]) - wanted) < 0.5 * abs(np.median(predicted[top]) - wanted))


def _permuted_classes(y: Array, predicted: Array, classes: Sequence[str] | None) -> Problem | None:
    n_classes = predicted.shape[1]
    predicted = predicted - np.full(len(y), 1 / len(y)) @ predicted
    predicted /= np.sqrt(np.einsum("ij,ij->j", predicted, predicted) / len(y)) + 1e-9
    # The order is chosen on half the rows and judged on the rest: among so many orders, noise suits one.
    order = _best_order(y[::2], predicted[::2])
    moved = np.flatnonzero(order[y] != y)
    moved = moved[moved % 2 == 1]
    before, after = predicted[moved, y[moved]], predicted[moved, order[y[moved]]]
    gain = after - before
    if gain.sum() < 4.5 * np.linalg.norm(gain) + TINY or after.sum() < 1.5 * before.sum():
        return None
    labels = classes or [str(index) for index in range(n_classes)]
    likely = [labels[index] for index in np.argsort(_best_order(y, predicted))]
    named = ", ".join(likely[:NAMED_CLASSES]) + (", ..." if n_classes > NAMED_CLASSES else "")
    order_option = ",".join('"{}"'.format(label.replace('"', '""')) for label in likely)
    return Problem(
        "class_order",
        f"The class columns score far better in another order. From left to right they probably hold the "
        f"classes {named}. Name each column after its class, or put them in the competition's order.",
        examples=tuple(likely[:NAMED_CLASSES]),
        choices=(Choice("Read them in that order", "classes", order_option),),
    )


def _best_order(y: Array, standardised: Array) -> Array:
    """For each class, the column that tracks it best."""
    n_classes = standardised.shape[1]
    cells = (y[:, None] * n_classes + np.arange(n_classes)).ravel()
    sums = np.bincount(cells, standardised.ravel(), n_classes**2).reshape(n_classes, n_classes)
    # A bonus of one standard error leaves a class in place unless the rows speak against it.
    tracking = sums / np.sqrt(np.bincount(y, minlength=n_classes).clip(1))[:, None] + np.eye(n_classes)
    if (tracking.argmax(axis=1) == np.arange(n_classes)).all():
        return np.arange(n_classes)
    # SciPy takes longer to import than the whole screen takes to run.
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(tracking, maximize=True)[1]
