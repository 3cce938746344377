"""Splits a stack's gain among its members: each one's non-negative weight, times what it explains."""

import numpy as np

from .copies import blends_of_earlier, noisier_versions
from .regression import TINY, NormalEquations
from .truth import Array

UNUSED = 0.01  # of the heaviest member's weight: less than this is no use of a member
# The strength of a prior of even shares, like a Dirichlet's concentration. It settles only what the rows
# cannot: on its own it would leave two models' shares within about 10 points of even.
CONCENTRATION = 25.0


def in_use(equations: NormalEquations, weights: Array) -> Array:
    """A mask of the members that a stack with these weights leans on, whatever each one's scale."""
    leaning = weights * np.sqrt(equations.squares)
    return leaning > UNUSED * leaning.clip(0).max()


def split_gain(equations: NormalEquations, used: Array, jitter: Array) -> Array:
    """Shares that sum to 1, or zeros if nothing is explained. Only `used` members and their sources earn any."""
    shares = np.zeros(len(used))
    earning = _earning(equations, np.flatnonzero(np.diag(equations.gram) > jitter), used, jitter)
    if len(earning):
        shares[earning] = _shares(equations.among(earning))
    return shares


def _earning(equations: NormalEquations, members: Array, used: Array, jitter: Array) -> Array:
    """Those in use, where the use of a noisier version counts for its source, and a blend of others for nothing."""
    # A blend would make its parts look exactly explained, so it takes no part in the search for noise.
    parts = _without_blends(equations, members, jitter)
    earning = np.unique(_sources(equations, parts)[members[used[members]]])
    if len(parts) == len(members):
        return earning
    # Where the stack uses a blend and not its parts, it is a member like any other.
    earning = _without_blends(equations, earning, jitter)
    return np.unique(_sources(equations, earning)[earning])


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
