"""Scores all segments of a split in one pass, for the metrics that are made of sums over rows."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from pytest_modelcheck.analysis.constants import constant_counts
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.confusion import Counts, ratio
from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.stats.arrays import Array, has_weight

_MOST_CELLS = 5_000_000


@dataclass(frozen=True, eq=False)
class SegmentScores:
    """Each array has an entry for each segment."""

    scores: Array
    """NaN where the segment has to be scored on its own."""
    constants: Array
    """The score of a constant that suits the segment."""
    rarest: Array | None = None
    """The rows of the rarest class, for a metric that hangs on them."""
    errors: Array | None = None
    """The standard error of the score, were the rows independent."""


def batches(metric: Metric, sample: Sample) -> Callable[[Array], SegmentScores | None]:
    """A function of each row's segment number. It gives None if there is no such short cut."""
    if sample.truth.ndim == 1 and metric.origin.scorer is None and not sample.task.needs_groups:
        if metric.fast.formula:
            return lambda codes: _of_counts(metric, sample, codes)
        numbers_or_scores = sample.response.ndim > 1 or not sample.task.judged
        if metric.fast.losses and metric.usual_constant and numbers_or_scores:
            with suppress(Undefined, ValueError):  # each segment then says why
                metric.checked(sample)
                return _of_losses(metric, sample)
    return lambda codes: None


def _of_counts(metric: Metric, sample: Sample, codes: Array) -> SegmentScores | None:
    assert metric.fast.formula is not None
    size, width = int(codes.max()) + 1, len(sample.task.classes) + 1  # the last is "no label"
    if size * width > _MOST_CELLS:
        return None
    starts, right = codes.astype(np.intp) * width, sample.truth == sample.response

    def total(labels: Array, weights: Array | None) -> Array:
        return np.bincount(starts + labels, weights, size * width).reshape(size, width)[:, :-1]

    weights, positive = sample.weights, sample.task.judged[0]
    actual = total(sample.truth, weights)
    hits = total(sample.truth, right if weights is None else right * weights)
    with np.errstate(invalid="ignore", divide="ignore"):  # numbers that no segment has
        scores = metric.fast.formula(
            Counts(hits, actual, total(sample.response, weights), positive)
        )
        constants = metric.fast.formula(constant_counts(actual, actual.argmax(axis=1), positive))
    if not metric.by_class:
        return SegmentScores(scores, constants)
    rows = actual if weights is None else total(sample.truth, has_weight(weights, len(sample)))
    rarest = rows.min(axis=1)
    return SegmentScores(np.where(rarest > 0, scores, np.nan), constants, rarest)


def _of_losses(metric: Metric, sample: Sample) -> Callable[[Array], SegmentScores]:
    assert metric.fast.losses is not None
    of_rows, of_means = metric.fast.losses, np.vectorize(metric.fast.of_mean_loss, otypes=[float])
    losses = of_rows(sample).values
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights

    def batch(codes: Array) -> SegmentScores:
        codes = codes.astype(np.intp)
        mass = np.bincount(codes, weights)

        def mean(values: Array) -> Array:
            return ratio(np.bincount(codes, weights * values), mass)

        if sample.response.ndim == 1:
            usual = mean(sample.truth)
        else:
            classes = range(sample.response.shape[1])
            usual = np.column_stack([mean(sample.truth == index) for index in classes])
        with np.errstate(invalid="ignore", divide="ignore"):  # a deviance from a constant zero
            constants = of_means(mean(of_rows(replace(sample, response=usual[codes])).values))
        loss = mean(losses)
        error = np.sqrt(ratio(mean(weights * (losses - loss[codes]) ** 2), mass))
        scores = of_means(loss)
        return SegmentScores(scores, constants, errors=np.abs(of_means(loss + error) - scores))

    return batch
