"""Metrics that are functions of the confusion counts.

The class is the last axis of every array, so one formula serves a fold or a thousand draws.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from pytest_modelcheck.metrics.sample import Sample
from pytest_modelcheck.stats.arrays import Array


@dataclass(frozen=True, eq=False)
class Counts:
    hits: Array
    actual: Array
    predicted: Array
    positive: int = 1
    multilabel: bool = False

    def __iter__(self) -> Iterator[Array]:
        return iter((self.hits, self.actual, self.predicted))

    @classmethod
    def of(cls, sample: Sample) -> Counts:
        truth, guess, weights = sample.truth, sample.response, sample.weights
        if truth.ndim == 2:
            weights = np.ones(len(truth)) if weights is None else weights
            return cls(weights @ (truth * guess), weights @ truth, weights @ guess, multilabel=True)
        size, positive = len(sample.task.classes), sample.task.judged[0]
        if size <= 30:
            return cls.of_matrix(matrix(sample), positive)
        right = truth == guess
        hits = np.bincount(truth, right if weights is None else right * weights, size)
        return cls(hits, sample.support(), np.bincount(guess, weights, size)[:size])

    @classmethod
    def of_matrix(cls, cells: Array, positive: int = 1) -> Counts:
        return cls(cells.diagonal(), cells.sum(axis=1), cells.sum(axis=0)[: len(cells)], positive)


Formula = Callable[[Counts], Array]


def matrix(sample: Sample) -> Array:
    """Rows are the truth and columns the prediction. Replies that are no label add a column."""
    size = len(sample.task.classes)
    cells = sample.truth.astype(np.intp) * (size + 1) + sample.response
    found: Array = np.bincount(cells, sample.weights, size * (size + 1)).reshape(size, size + 1)
    return np.asarray(found if found[:, -1].any() else found[:, :-1])


def ratio(top: Array, bottom: Array, otherwise: float = 0.0) -> Array:
    """Division that gives scikit-learn's stand-in where nothing was predicted."""
    empty = bottom == 0
    return np.asarray(np.where(empty, otherwise, top / np.where(empty, 1, bottom)))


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


def micro(formula: Formula) -> Formula:
    def pooled(c: Counts) -> Array:
        # With one label a row, each row is one prediction, even if it names no class.
        predictions = c.predicted if c.multilabel else c.actual
        return formula(Counts(c.hits.sum(axis=-1), c.actual.sum(axis=-1), predictions.sum(axis=-1)))

    return pooled


def weighted(formula: Formula) -> Formula:
    return lambda c: (formula(c) * c.actual).sum(axis=-1) / c.actual.sum(axis=-1)


def macro(formula: Formula) -> Formula:
    return lambda c: formula(c).sum(axis=-1) / ((c.actual + c.predicted > 0) | c.multilabel).sum(-1)


def balanced_accuracy(c: Counts) -> Array:
    return ratio(recall(c).sum(axis=-1), (c.actual > 0).sum(axis=-1))


def selection_rate(c: Counts) -> Array:
    return ratio(c.predicted[..., c.positive], c.actual.sum(axis=-1))


def matthews(c: Counts) -> Array:
    actual, predicted = c.actual.astype(float), c.predicted.astype(float)
    total = actual.sum(axis=-1)
    covariance = c.hits.sum(axis=-1) * total - (actual * predicted).sum(axis=-1)
    spreads = [
        (side * (side.sum(axis=-1, keepdims=True) - side)).sum(axis=-1)
        for side in (actual, predicted)
    ]
    predictions = predicted.sum(axis=-1)
    no_label = (total - predictions) * (total - predictions > 1e-9 * total)
    return ratio(covariance, np.sqrt(spreads[0] * (spreads[1] + 2 * no_label * predictions)))


def likelihood_ratio(c: Counts) -> Array:
    """How much likelier a positive prediction is for the positive rows than for the others."""
    return ratio(recall(c)[..., c.positive], miss_rate(c)[..., 1 - c.positive], 1.0)


def negative_likelihood_ratio(c: Counts) -> Array:
    return ratio(miss_rate(c)[..., c.positive], recall(c)[..., 1 - c.positive], 1.0)
