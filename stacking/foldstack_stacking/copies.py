"""Finds members that repeat others: exactly, rescaled, blended or with noise added."""

from collections.abc import Sequence

import numpy as np

from .regression import TINY, NormalEquations
from .space import evenly
from .truth import Array

# A difference is only rounding or jitter below both of these: a share of the member's own variance, and a share of
# the residual's, since honest models of an easy target correlate at 0.999.
JITTER_OF_OWN, JITTER_OF_RESIDUAL = 1e-3, 5e-3
ROUNDING = 0.02  # of jitter. More would take a model for the mean of its own noisy copies
USEFUL = 3.0  # standard errors, beyond which a member's weight is no accident
# Of two equal models, each adds as much to the other. Of a model and its noisy copy, the copy adds nothing. Chance
# all but never parts equals by this factor in standard errors, which is the point midway between the two cases.
LOPSIDED = 3.0
# Likelihood ratios, in multiples of chance. Several noisy copies together reproduce their source, which is this plain.
OVERWHELMING = 10
LUCKIEST = 4.5  # standard errors. Among dozens of copies, one often passes USEFUL by chance


def exact_copies(members: Sequence[Array], rows: Array) -> list[int]:
    """For each member, the earliest one that equals it on `rows`: itself, if it is no copy."""
    probe = evenly(rows, 256)
    seen: dict[bytes, list[int]] = {}
    originals = []
    for index, member in enumerate(members):
        alike = seen.setdefault(member[probe].astype(np.float32).tobytes(), [])
        original = next((other for other in alike if np.array_equal(members[other][rows], member[rows])), index)
        if original == index:
            alike.append(index)
        originals.append(original)
    return originals


def negligible(equations: NormalEquations) -> Array:
    """Per member, the sum of squares of a difference that is only jitter."""
    residual = equations.residual / (equations.explained_alone.max() + TINY)
    return equations.squares * min(JITTER_OF_OWN, JITTER_OF_RESIDUAL * residual)


def near_copies(equations: NormalEquations) -> list[int]:
    """For each member, the earliest one of which it is a rescaled or jittered copy, or itself."""
    novel, evidence = _beside_each_other(equations)
    same = (novel < negligible(equations)[:, None]) & (evidence < USEFUL) & (equations.gram > 0)
    originals = np.arange(len(same))
    for member in range(1, len(same)):
        earlier = np.flatnonzero(same[member, :member] & (originals[:member] == np.arange(member)))
        originals[member] = earlier[0] if len(earlier) else member
    return originals.tolist()


def blends_of_earlier(equations: NormalEquations, jitter: Array) -> Array:
    """A mask of the members that earlier ones reproduce linearly, but for rounding. `jitter` is per member."""
    count = len(jitter)
    factor, found = np.zeros((count, count)), np.zeros(count, bool)
    # A Cholesky factorisation that skips what it finds. With too few rows, any member is a blend of others.
    for member in range(min(count, equations.rows // 2)):
        left = equations.gram[member:, member] - factor[member:, :member] @ factor[member, :member]
        found[member] = left[0] <= ROUNDING * jitter[member]
        if not found[member]:
            factor[member:, member] = left / np.sqrt(left[0])
    return found


def noisier_versions(equations: NormalEquations) -> Array:
    """For each member, the best one that it only adds noise to, or itself. Members come in order of arrival."""
    novel, evidence = _beside_each_other(equations)
    merit = equations.explained_alone
    worse = (evidence.T > LOPSIDED * USEFUL) & (merit[:, None] < merit)
    # Slight noise barely shows against the labels, but the other members tell too.
    strength = _evidence_of_noise_alone(equations, novel)
    # Short of overwhelming evidence, a member keeps its share if the labels lean towards its being an equal.
    bar = np.where(strength > OVERWHELMING, LUCKIEST, (evidence.T / LOPSIDED).clip(USEFUL / 2, USEFUL))
    # Chance can give that much between two close equals, so it counts only against the later one.
    enough = np.where(np.tri(len(merit), dtype=bool), 1, LOPSIDED)
    noisier = (evidence < bar) & (worse | (strength > enough))
    sources = np.where(noisier.any(axis=1), np.where(noisier, merit, -1).argmax(axis=1), np.arange(len(merit)))
    for _ in range(len(merit).bit_length()):  # follow copies of copies to their end
        sources = sources[sources]
    return sources


def has_equal(equations: NormalEquations, member: int) -> bool:
    """Whether the rows cannot tell `member` from some other one that is no mere copy of it."""
    novel, evidence = _beside_each_other(equations)
    # Half the gap between their weights, in standard errors, is the paired test of their losses.
    tied = np.abs(evidence[member] - evidence[:, member]) / 2 < USEFUL
    return bool((tied & (novel[:, member] > negligible(equations)) & (equations.moments > 0)).any())


def _beside_each_other(equations: NormalEquations) -> tuple[Array, Array]:
    """At [a, b]: the sum of squares of a that b leaves, and a's weight beside b in standard errors."""
    slopes = equations.gram / equations.squares
    novel = np.maximum(equations.squares[:, None] - slopes * equations.gram, 1e-9 * equations.squares[:, None])
    moments = equations.moments[:, None] - slopes * equations.moments
    # Two members leave more noise than all of them do.
    missed = equations.explained - equations.explained_alone - np.square(moments) / novel
    noise = equations.noise * (1 + missed.clip(0) / (equations.residual + TINY))
    return novel, moments / np.sqrt(noise * novel + TINY)


def _evidence_of_noise_alone(equations: NormalEquations, novel: Array) -> Array:
    """At [a, b]: how much the labels and the other members tell of b beyond a, in multiples of chance.

    It is zero unless they tell nothing of a beyond b, as when a is b plus noise.
    """
    count = len(novel)
    if 2 * count > equations.rows:
        return np.zeros(novel.shape)
    norms = np.sqrt(equations.squares)
    inverse = np.linalg.pinv(equations.gram / np.outer(norms, norms) + 1e-9 * np.eye(count), hermitian=True)
    weights = inverse @ (equations.moments / norms)
    unexplained = equations.squares / (np.diag(inverse) + np.square(weights) / (equations.residual + TINY)).clip(1)
    # A likelihood ratio test, with a degree of freedom for each of the other members and for the labels.
    freedom = count - 1
    excess = equations.rows * np.log(novel / unexplained[:, None]) - freedom
    chance = USEFUL**2 + USEFUL * np.sqrt(2 * freedom)
    return np.where((excess < chance) & (LOPSIDED**2 * (excess + 1) < excess.T), excess.T / chance, 0)
