"""Metrics that are functions of the confusion counts.

The class is the last axis of every array, so one formula serves a fold or a thousand draws.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pytest_modelcheck.metrics.sample import Sample
from pytest_modelcheck.stats.arrays import Array


class Counts(NamedTuple):
    hits: Array
    actual: Array
    predicted: Array

    @classmethod
    def of(cls, sample: Sample) -> Counts:
        truth, guess, weights = sample.truth, sample.response, sample.weights
        if sample.task.kind == "multilabel":
            weights = np.ones(len(truth)) if weights is None else weights
            return cls(weights @ (truth * guess), weights @ truth, weights @ guess)
        size = len(sample.task.classes)
        if size <= 30:
            return cls.of_matrix(matrix(sample))
        right = truth == guess
        hits = np.bincount(truth, right if weights is None else right * weights, size)
        return cls(hits, np.bincount(truth, weights, size), np.bincount(guess, weights, size))

    @classmethod
    def of_matrix(cls, cells: Array) -> Counts:
        return cls(np.diagonal(cells, axis1=-2, axis2=-1), cells.sum(axis=-1), cells.sum(axis=-2))


Formula = Callable[[Counts], Array]


def matrix(sample: Sample) -> Array:
    """Rows are the truth and columns the prediction."""
    size = len(sample.task.classes)
    cells = sample.truth.astype(np.intp) * size + sample.response
    return np.bincount(cells, sample.weights, size * size).reshape(size, size)


def ratio(top: Array, bottom: Array, otherwise: float = 0.0) -> Array:
    """Division that gives scikit-learn's stand-in where nothing was predicted."""
    empty = bottom == 0
    return np.where(empty, otherwise, top / np.where(empty, 1, bottom))


def precision(c: Counts) -> Array:
    return ratio(c.hits, c.predicted)


def recall(c: Counts) -> Array:
    return ratio(c.hits, c.actual)


def miss_rate(c: Counts) -> Array:
    return ratio(c.actual - c.hits, c.actual)


def f1(c: Counts) -> Array:
    return ratio(2 * c.hits, c.actual + c.predicted)


def jaccard(c: Counts) -> Array:
    return ratio(c.hits, c.actual + c.predicted - c.hits)


def of_class(formula: Formula, index: int) -> Formula:
    return lambda c: formula(c)[..., index]


def micro(formula: Formula) -> Formula:
    return lambda c: formula(Counts(*(part.sum(axis=-1) for part in c)))


def weighted(formula: Formula) -> Formula:
    return lambda c: (formula(c) * c.actual).sum(axis=-1) / c.actual.sum(axis=-1)


def macro(formula: Formula) -> Formula:
    return lambda c: formula(c).sum(axis=-1) / (c.actual + c.predicted > 0).sum(axis=-1)


def balanced_accuracy(c: Counts) -> Array:
    return ratio(recall(c).sum(axis=-1), (c.actual > 0).sum(axis=-1))


def matthews(c: Counts) -> Array:
    actual, predicted = c.actual.astype(float), c.predicted.astype(float)
    total = actual.sum(axis=-1)
    covariance = c.hits.sum(axis=-1) * total - (actual * predicted).sum(axis=-1)
    spreads = [
        (side * (side.sum(axis=-1, keepdims=True) - side)).sum(axis=-1)
        for side in (actual, predicted)
    ]
    return ratio(covariance, np.sqrt(spreads[0] * spreads[1]))


def likelihood_ratio(index: int) -> Formula:
    """How much likelier a prediction of this class is for its own rows than for the other's."""
    return lambda c: ratio(recall(c)[..., index], miss_rate(c)[..., 1 - index], 1.0)


def negative_likelihood_ratio(positive: int) -> Formula:
    return lambda c: ratio(miss_rate(c)[..., positive], recall(c)[..., 1 - positive], 1.0)
