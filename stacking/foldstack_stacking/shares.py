"""Splits a stack's gain among its members: each one's non-negative weight, times what it explains."""

import numpy as np

from .copies import blends_of_earlier, noisier_versions
from .regression import TINY, NormalEquations
from .truth import Array

UNUSED = 0.01  # of the heaviest member's weight: less than this is no use of a member
# The strength of a prior of even shares, like a Dirichlet's concentration. It settles only what the rows
# cannot: on its own it would leave two models' shares within about 10 points of even.
CONCENTRATION = 25.0
# A share is at most this many times a member's part of the published weight. Equals still share evenly where
# chance gives them 15% and 85%, and a member with 1% of the weight earns under 5%.
MOST_PER_USE = 3.5


def use_of(equations: NormalEquations, weights: Array) -> Array:
    """How much a stack with these weights leans on each member, whatever its scale. Zero for an unused one."""
    leaning = weights * np.sqrt(equations.squares)
    return np.where(leaning > UNUSED * leaning.clip(0).max(), leaning, 0)


def split_gain(equations: NormalEquations, use: Array, jitter: Array, *, capped: bool = True) -> Array:
    """Shares that sum to 1, or zeros if nothing is explained. Only members in `use` and their sources earn any."""
    shares = np.zeros(len(use))
    use = _credited_use(equations, np.flatnonzero(np.diag(equations.gram) > jitter), use, jitter)
    if len(earning := np.flatnonzero(use)):
        earned = _shares(equations.among(earning))
        shares[earning] = _within_use(earned, use[earning]) if capped else earned
    return shares


def _within_use(shares: Array, use: Array) -> Array:
    """What is above a member's cap goes to the others, in proportion to the use that they have left."""
    caps = MOST_PER_USE * use / use.sum()
    kept, room = np.minimum(shares, caps), (caps - shares).clip(0)
    return kept + (shares.sum() - kept.sum()) * room / room.sum()


def _credited_use(equations: NormalEquations, members: Array, use: Array, jitter: Array) -> Array:
    """The use of a noisier version counts for its source, and that of a blend of others for nothing."""
    # A blend would make its parts look exactly explained, so it takes no part in the search for noise.
    parts = _without_blends(equations, members, jitter)
    use = np.bincount(_sources(equations, parts)[members], use[members], len(use))
    if len(parts) == len(members):
        return use
    # Where the stack uses a blend and not its parts, it is a member like any other.
    earning = _without_blends(equations, np.flatnonzero(use), jitter)
    return np.bincount(_sources(equations, earning)[earning], use[earning], len(use))


def _sources(equations: NormalEquations, members: Array) -> Array:
    """For every member: itself, or for one of `members`, the one among them that it only adds noise to."""
    sources = np.arange(len(equations.moments))
    if len(members):
        sources[members] = members[noisier_versions(equations.among(members))]
    return sources


def _without_blends(equations: NormalEquations, members: Array, jitter: Array) -> Array:
    return members[~blends_of_earlier(equations.among(members), jitter[members])]


def _shares(equations: NormalEquations) -> Array:
    weights = equations.non_negative_weights()
    if not weights.any():
        return weights
    with_fit = equations.gram @ weights
    slopes = with_fit / (weights @ with_fit)  # a member's share is its weight times this
    even = _even_shares(equations.gram - np.outer(slopes, with_fit))
    weights = equations.non_negative_weights(CONCENTRATION * equations.noise * np.square(slopes) / even)
    # A member can earn weight by cancelling others' errors while it explains less than nothing itself.
    parts = (weights * equations.moments).clip(0)
    return parts / (parts.sum() or 1)


def _even_shares(departures: Array) -> Array:
    """Equal shares for different models. Members that depart from the fit together, as seeds do, split one."""
    norms = np.sqrt(np.diag(departures).clip(TINY))
    likeness = (departures / norms / norms[:, None]).clip(0, 1)
    np.fill_diagonal(likeness, 1)
    shares = 1 / likeness.sum(axis=1)
    return shares / shares.sum()
