"""Whether a segment's score is poor for a reason other than chance or its own difficulty."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special, stats

from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.stats.dealing import scramble
from pytest_modelcheck.tasks.base import PREDICT

_BLOCKS = 40
FEWEST_BLOCKS = 8
_MOST_ROWS = 20_000


def noise(
    score: Callable[[Array], float], among: Array, rows: Array, groups: Array | None, alpha: float
) -> float:
    """How far the score of these positions, which hold these rows, can stray one way."""
    if groups is not None:
        # Only a few groups are judged by their rows, rather than not at all.
        with suppress(Undefined):
            return _jackknife(score, among, groups[rows], alpha)
    return _jackknife(score, among, rows, alpha)


def _jackknife(score: Callable[[Array], float], among: Array, units: Array, alpha: float) -> float:
    """Positions with equal `units`, a row or a group, are left out together."""
    tickets = scramble(units)
    # The spread of a large segment is measured on a part of it, and scaled.
    kept = tickets <= np.quantile(tickets, min(1, _MOST_ROWS / len(among)), method="higher")
    if len(np.unique(tickets[kept])) < _BLOCKS:
        kept[:] = True
    block = np.unique(tickets[kept], return_inverse=True)[1] % _BLOCKS
    part, scores = among[kept], []
    for left_out in range(block.max() + 1):
        with suppress(Undefined):
            scores.append(score(part[block != left_out]))
    if len(scores) < max(block.max() + 1, FEWEST_BLOCKS):
        raise Undefined("hangs on too few rows or groups")
    error = np.sqrt((len(scores) - 1) * np.var(scores) * kept.mean())
    return float(special.stdtrit(len(scores) - 1, 1 - alpha) * error)


def few_trials(success: Array, trials: Array, alpha: Array) -> Array:
    """The same for a rate, by the binomial: a jackknife sees no spread in three misses of three."""
    success = success.clip(0, 1)
    slack: Array = success - stats.binom.ppf(alpha, trials, success) / trials
    return slack


def many_rows(errors: Array, rows: Array, alpha: Array) -> Array:
    """The same for a mean with this standard error, which is about what the jackknife finds."""
    slack: Array = special.stdtrit(rows.clip(2, _BLOCKS) - 1, 1 - alpha) * errors
    return slack


def difficulty(metric: Metric, sample: Sample) -> float:
    """How far from perfect a constant that suits these rows scores; 1 if that says nothing."""
    if metric.uses_positive or not sample.task.pools:  # clusters have no constant
        return 1.0
    constant: Any
    # A search asks this of thousands of segments, which is too often to fit a dummy model.
    if not len(support := sample.support()):
        constant = np.average(sample.truth, axis=0, weights=sample.weights)
    elif sample.truth.ndim == 1:
        constant = support.argmax() if sample.method in PREDICT else support / support.sum()
    else:
        return 1.0
    response = np.broadcast_to(constant, sample.response.shape)
    try:
        return shortfall(metric, metric.checked(replace(sample, response=response)))
    except (Undefined, ValueError):
        return 1.0


def shortfall(metric: Metric, score: float) -> float:
    """The distance from a perfect score; 1 if there is no such thing."""
    distance = metric.high - score if metric.higher_is_better else score - metric.low
    return distance if math.isfinite(distance) else 1.0


def elsewhere(values: Array, rows: Array) -> Array:
    """For each segment, the mean value in the rows of the others."""
    mean: Array = (values @ rows - values * rows) / np.maximum(rows.sum() - rows, 1)
    return mean


def expected(metric: Metric, scores: Array, rows: Array, difficulties: Array) -> Array:
    """What each segment of one split should score, going by the others.

    A segment whose labels are more mixed, or whose target is more spread out, is harder for any
    model. So it is held to the share of a constant's error that the model leaves elsewhere, and
    never to more than the others' own score.
    """
    shortfalls = np.array([shortfall(metric, score) for score in scores])
    if not np.isfinite(metric.perfect):
        return elsewhere(scores, rows)
    base, errors = elsewhere(difficulties, rows), elsewhere(shortfalls, rows)
    left = np.where(base > 1e-12, errors / np.maximum(base, 1e-12), 1).clip(max=1)
    found: Array = metric.perfect - metric.sign * np.maximum(errors, left * difficulties)
    return found
