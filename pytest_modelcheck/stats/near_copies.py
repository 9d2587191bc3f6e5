"""Tells nearly copied rows from rows that are close by chance.

A copy with a little jitter lies far closer to its source than to any other row. Chance does that
too, but it puts at least as many rows twice as far away, and so those measure it. Each
measure here is under 1 for a near copy, and from 1 to 2 for those rows.
"""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import KDTree

from pytest_modelcheck.stats.arrays import Array

_CLOSE = 0.1
"""A near copy lies within this share of the distance to the next row."""
_AXES = 10
_NEIGHBOURS = 10
_FARTHEST = 1.0
_MISSING = 7.3
_MOST_BETWEEN = 0.02
_MOST_RANKED = 2000


def points(measures: Iterable[Array], cells: Array) -> Array:
    """Rows as points, in standard deviations. Those of different cells lie far apart.

    A tree cannot search many axes, so further columns are added onto the first, with random signs.
    """
    axes, loads = np.zeros((_AXES + 1, len(cells))), np.zeros(_AXES)
    rng = np.random.default_rng(0)
    for index, values in enumerate(measures):
        known = np.isfinite(values)
        finite = values[known] if known.any() else np.zeros(1)
        size = np.abs(finite).max() or 1  # squares of huge numbers would overflow
        finite = finite / size
        scaled = np.where(known, (values / size - finite.mean()) / (finite.std() or 1), _MISSING)
        axes[index % _AXES] += scaled if rng.random() < 0.5 else -scaled
        loads[index % _AXES] += 1
    axes[:-1] /= np.sqrt(np.maximum(loads, 1))[:, None]
    axes[-1] = cells * 2 * _FARTHEST
    used: Array = axes[np.append(loads > 0, True)].T
    return used


def close_pairs(places: Array, asked: Array) -> tuple[Array, Array]:
    """Pairs of an asked row and a neighbour, each with its distance over that of the next rows.

    Several copies of one row stand apart from the rest together. Equal rows are not near copies.
    """
    tree = KDTree(places, balanced_tree=False, compact_nodes=False)
    distances, others = tree.query(places[asked], _NEIGHBOURS, distance_upper_bound=_FARTHEST)
    distances = distances.clip(max=_FARTHEST)
    with np.errstate(invalid="ignore"):
        steps = np.where(distances[:, :-1] > 0, distances[:, :-1] / distances[:, 1:], 1)
    ratios = np.minimum.accumulate(steps[:, ::-1], axis=1)[:, ::-1] / _CLOSE
    rows, ranks = np.nonzero((ratios < 2) & (distances[:, :-1] > 0))
    return np.column_stack([asked[rows], others[rows, ranks]]), ratios[rows, ranks]


def rank_gaps(measures: Iterable[Array], pairs: Array) -> Array:
    """How many other rows lie between each pair, in a typical column in which they differ.

    A few wild values shrink a column's ordinary differences to nothing in standard deviations.
    """
    total, differing = np.zeros(len(pairs)), np.zeros(len(pairs))
    for values in measures:
        ranked = np.sort(values[:: len(values) // _MOST_RANKED + 1])
        ends = np.sort(values[pairs], axis=1).T
        first, last = np.searchsorted(ranked, ends), np.searchsorted(ranked, ends, "right")
        between = np.minimum(first[1] - first[0], last[1] - last[0])
        differs = ends[0] < ends[1]
        total += np.log(np.maximum(between, 1) / len(ranked)) * differs
        differing += differs
    gaps: Array = np.exp(total / np.maximum(differing, 1)) / max(_MOST_BETWEEN, 2 / len(ranked))
    return gaps
