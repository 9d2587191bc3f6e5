"""Distances between two samples of one column, each from 0 to 1, and what chance alone gives."""

import math

import numpy as np
import pandas as pd

from pytest_modelcheck.stats.arrays import Array

_DECILES = np.arange(1, 10) / 10
_EMPTY_SHARE = 1e-4


def chance(n: int, m: int, alpha: float) -> float:
    """A gap between two shares, or two distribution functions, that chance rarely exceeds."""
    return math.sqrt(math.log(2 / alpha) * (1 / n + 1 / m) / 2)


def kolmogorov_smirnov(a: Array, b: Array) -> float:
    """The largest gap between the two distribution functions."""
    a, b = np.sort(a), np.sort(b)

    def ahead(first: Array, second: Array) -> float:
        reached = np.arange(1, len(first) + 1) / len(first)
        return float((reached - np.searchsorted(second, first, "right") / len(second)).max())

    return max(ahead(a, b), ahead(b, a), 0.0)


def counts(a: Array, b: Array) -> tuple[Array, Array, Array]:
    """The distinct values, and their rows on each side."""
    codes, distinct = pd.factorize(np.concatenate([a, b]))
    old, new = (np.bincount(part, minlength=len(distinct)) for part in np.split(codes, [len(a)]))
    return distinct, old, new


def total_variation(a: Array, b: Array, alpha: float) -> tuple[float, float]:
    """The share of rows that would have to change category, given counts, and its chance level.

    Rare categories are pooled, since their shares are mostly noise. Those that the reference
    lacks are pooled apart, less the share of new ones that its own one-off values foretell.
    """
    n, m = int(a.sum()), int(b.sum())
    common = a + b >= max(10, (n + m) // 500)
    p = np.append(a[common], a[~common].sum()) / n
    q = np.append(b[common], b[~common].sum()) / m
    both = (p * n + q * m) / (n + m)
    bias = np.sqrt(both * (1 - both) * (1 / n + 1 / m) / (2 * math.pi)).sum()
    novelty = b[a == 0].sum() / m - (a == 1).sum() / n
    distance, noise = max(np.abs(p - q).sum() / 2, novelty), bias + chance(n, m, 2 * alpha)
    if not common.all():
        distance = max(distance, _confirmed_shift(a, b))
        noise = max(noise, chance(n // 2 + 1, m // 2 + 1, 2 * alpha))
    return float(distance), float(noise)


def decile_counts(a: Array, b: Array) -> tuple[Array, Array]:
    """The rows of each sample up to each decile of the first, and above the last.

    A value that fills several deciles is a bin of its own, or a move from it could go unseen.
    """
    finite = a[np.isfinite(a)]
    edges, repeats = np.unique(
        np.quantile(finite if len(finite) else 0, _DECILES), return_counts=True
    )
    edges = np.union1d(edges, np.nextafter(edges[repeats > 1], -np.inf))
    old, new = (np.bincount(np.searchsorted(edges, x), minlength=len(edges) + 1) for x in (a, b))
    return old, new


def stability_index(a: Array, b: Array) -> float:
    """The population stability index, given counts. An empty bin gets a small share."""
    p, q = (np.where(side > 0, side / side.sum(), _EMPTY_SHARE) for side in (a, b))
    return float(((q - p) * np.log(q / p)).sum())


def _confirmed_shift(a: Array, b: Array) -> float:
    """Half the rows say which categories grew, and the other half by how much: no bias upwards."""
    rng = np.random.default_rng(0)
    first = rng.binomial(a, 0.5), rng.binomial(b, 0.5)
    shares = [part / max(part.sum(), 1) for part in (*first, a - first[0], b - first[1])]
    return float((shares[3] - shares[2])[shares[1] > shares[0]].sum())
