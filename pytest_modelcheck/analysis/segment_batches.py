"""Scores all segments of a split in one pass, for the metrics that are made of sums over rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.confusion import Counts, ratio
from pytest_modelcheck.metrics.sample import Sample
from pytest_modelcheck.stats.arrays import Array

_MOST_CELLS = 5_000_000
_POWERS: dict[tuple[str, ...], tuple[int, float]] = {
    ("mean_absolute_error",): (1, 1.0),
    ("mean_squared_error",): (2, 1.0),
    ("root_mean_squared_error",): (2, 0.5),
}
"""The power of each row's error, and that of their mean."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Each array has an entry for each segment."""

    scores: Array
    """NaN where the segment has to be scored on its own."""
    constants: Array
    """The score of a constant that suits the segment."""
    rarest: Array | None = None
    """The rows of the rarest class, for a metric that hangs on them."""
    errors: Array | None = None
    """The standard error of the score, were the rows independent."""


def batches(metric: Metric, sample: Sample) -> Callable[[Array], Batch | None]:
    """A function of each row's segment number. It gives None if there is no such short cut."""
    if sample.truth.ndim == 1 and metric.scorer is None:
        if metric.formula:
            return lambda codes: _of_counts(metric, sample, codes)
        if metric.functions in _POWERS:
            return _of_errors(metric, sample.as_numbers())
    return lambda codes: None


def _of_counts(metric: Metric, sample: Sample, codes: Array) -> Batch | None:
    assert metric.formula is not None
    size, width = int(codes.max()) + 1, len(sample.task.classes) + 1  # the last is "no label"
    if size * width > _MOST_CELLS:
        return None
    starts, right = codes.astype(np.intp) * width, sample.truth == sample.response

    def total(labels: Array, weights: Array | None) -> Array:
        return np.bincount(starts + labels, weights, size * width).reshape(size, width)[:, :-1]

    weights, positive = sample.weights, sample.task.judged[0]
    actual = total(sample.truth, weights)
    hits = total(sample.truth, right if weights is None else right * weights)
    commonest = np.arange(width - 1) == actual.argmax(axis=1)[:, None]
    constant = Counts(actual * commonest, actual, actual.sum(axis=1)[:, None] * commonest, positive)
    with np.errstate(invalid="ignore", divide="ignore"):  # numbers that no segment has
        scores = metric.formula(Counts(hits, actual, total(sample.response, weights), positive))
        constants = metric.formula(constant)
    if not metric.by_class:
        return Batch(scores, constants)
    rarest = (actual if weights is None else total(sample.truth, weights > 0)).min(axis=1)
    return Batch(np.where(rarest > 0, scores, np.nan), constants, rarest)


def _of_errors(metric: Metric, sample: Sample) -> Callable[[Array], Batch]:
    (power, root), sign = _POWERS[metric.functions], -metric.sign
    truth = sample.truth.astype(float)
    weights = np.ones(len(truth)) if sample.weights is None else sample.weights
    losses = np.abs(truth - sample.response) ** power

    def batch(codes: Array) -> Batch:
        codes = codes.astype(np.intp)
        mass = np.bincount(codes, weights)

        def mean(values: Array) -> Array:
            return ratio(np.bincount(codes, weights * values), mass)

        loss, constant = mean(losses), mean(np.abs(truth - mean(truth)[codes]) ** power)
        error = np.sqrt(ratio(mean(weights * (losses - loss[codes]) ** 2), mass))
        errors = root * loss**root * ratio(error, loss)
        return Batch(sign * loss**root, sign * constant**root, errors=errors)

    return batch
