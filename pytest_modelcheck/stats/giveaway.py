"""How well one column alone predicts the target."""

from __future__ import annotations

import numpy as np

from pytest_modelcheck.stats.arrays import Array

_MOST_BINS = 500
_ROWS_PER_BIN = 5


def binned(values: Array) -> Array:
    """Numbers as narrow bins of about equal count. Equal values share one; so do missing ones."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    width = max(_ROWS_PER_BIN, len(values) // _MOST_BINS)
    # A common value gets a bin to itself.
    alone = (counts >= width) | np.isnan(distinct)
    starts = np.diff((np.cumsum(counts) - counts) // width, prepend=-1) > 0
    bins: Array = (np.cumsum(starts | alone | np.roll(alone, 1)) - 1)[codes]
    return bins


def _leave_out(bins: Array, units: Array | None) -> Array:
    """What is hidden from each row's prediction: itself, or all of its group in its bin."""
    if units is None:
        return np.arange(len(bins))
    return np.unique(bins * (units.max() + 1) + units, return_inverse=True)[1]


def class_score(bins: Array, truth: Array, units: Array | None) -> float:
    """The balanced accuracy of letting each bin's other rows vote on a row's class."""
    truth = np.unique(truth, return_inverse=True)[1]
    sizes = np.bincount(truth)
    if len(sizes) < 2:
        return 0.0

    def alike(keys: Array) -> Array:
        codes = np.unique(keys, return_inverse=True)[1]
        counts: Array = np.bincount(codes)[codes]
        return counts

    # Votes are weighted so that each class has the same say. A row is right with a majority.
    weights, hidden = 1 / sizes[truth], _leave_out(bins, units)
    own = alike(bins * len(sizes) + truth) - (
        1 if units is None else alike(hidden * len(sizes) + truth)
    )
    cast = np.bincount(bins, weights)[bins] - np.bincount(hidden, weights)[hidden]
    right = own * weights > cast / 2 + 1e-12
    return float((np.bincount(truth, right) / sizes).mean())


def neighbour_score(values: Array, truth: Array) -> float:
    """The balanced accuracy of giving each row the class of the row nearest in value.

    Unlike bins, it loses nothing where the classes meet. Ties fall in the order given.
    """
    known = np.flatnonzero(np.isfinite(values))
    if len(known) < 2:
        return 0.0
    order = known[np.argsort(values[known], kind="stable")]
    steps = np.diff(values[order])
    forward = np.append(steps, np.inf) < np.append(np.inf, steps)
    right = truth[order] == truth[order[np.arange(len(order)) + 2 * forward - 1]]
    sizes = np.bincount(truth)
    hits = np.bincount(truth[order], right, len(sizes))
    return float((hits[sizes > 0] / sizes[sizes > 0]).mean()) if (sizes > 0).sum() > 1 else 0.0


def rank_score(bins: Array, ranks: Array, units: Array | None) -> float:
    """The R² of predicting each row's rank in the target by the other rows of its bin."""
    hidden = _leave_out(bins, units)
    totals = np.bincount(bins, ranks)[bins] - np.bincount(hidden, ranks)[hidden]
    counts = np.bincount(bins)[bins] - np.bincount(hidden)[hidden]
    guess = np.where(counts > 0, totals / np.maximum(counts, 1), ranks.mean())
    return float(1 - ((ranks - guess) ** 2).mean() / ranks.var()) if ranks.var() else 0.0
