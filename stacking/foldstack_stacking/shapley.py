"""Sampled Shapley values of a quadratic gain, with one Cholesky factor per order of arrival."""

import numpy as np

from .truth import Array

HEAD = 16
HEAD_ORDERS = 400
TAIL_ORDERS = 16


def rotations(count: int, at_least: int, random: np.random.Generator) -> Array:
    """Orders in which every player takes every place equally often.

    Whoever comes first takes most of the gain, so plain random orders would be far noisier.
    """
    shifts = (np.arange(count)[:, None] + np.arange(count)) % count
    return np.concatenate([random.permutation(count)[shifts] for _ in range(-(-at_least // count))])


def shapley_gains(gram: Array, pull: Array, seed: int) -> Array:
    """Each player's mean marginal gain, where a set S is worth pull[S]' inverse(gram[S, S]) pull[S]."""
    count, random = len(pull), np.random.default_rng(seed)
    bordered = np.block([[gram, pull[:, None]], [pull, 1e300]])
    heads = rotations(count, HEAD_ORDERS, random)[:, :HEAD]
    values = np.bincount(heads.ravel(), _gains(bordered, heads).ravel(), count) / len(heads)
    # Late arrivals add little, so a few whole orders are enough to measure them.
    for _ in range(TAIL_ORDERS if count > HEAD else 0):
        order = random.permutation(count)
        values[order[HEAD:]] += _gains(bordered, order[None])[0, HEAD:] / TAIL_ORDERS
    return values


def _gains(bordered: Array, orders: Array) -> Array:
    index = np.column_stack([orders, np.full(len(orders), len(bordered) - 1)])
    return np.square(np.linalg.cholesky(bordered[index[:, :, None], index[:, None, :]])[:, -1, :-1])
