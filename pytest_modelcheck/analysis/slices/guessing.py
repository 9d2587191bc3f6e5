"""Finds segments in which the predictions say next to nothing about the truth.

The error cannot show them: where the model only guesses, it errs about as much as a constant, and
for a rare event or a narrow range that is little.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special, stats
from sklearn.isotonic import isotonic_regression

from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.responses.source import has_response, pooled
from pytest_modelcheck.metrics.confusion import ratio
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT, RANKING

_LEAST_SKILL = 1 / 3
_ALPHA = 0.005
_SPREAD_RATIO = 2
_LEAST_SPREAD = 1 / 4
_MOST_FOLDS = 10
_MOST_COLUMNS = 10


@dataclass(frozen=True)
class Guess:
    """A segment's correlation of predictions with the truth, beside that of the other segments."""

    code: int
    skill: float
    rest: float
    error: float
    """The standard error of their difference."""

    def limit(self, segments: int) -> float:
        """The least skill that passes, when this many segments are tried."""
        noise = -float(special.ndtri(_ALPHA / segments)) * self.error
        return min(_LEAST_SKILL * self.rest, self.rest - noise)


class Skill:
    """The held-out rows, with a column for each class or output."""

    @classmethod
    def of(cls, evaluation: Evaluation) -> Skill | None:
        """None where a prediction means something only within its own query or fit."""
        task = evaluation.task
        return cls(evaluation) if task.pools and task.methods and not task.needs_groups else None

    def __init__(self, evaluation: Evaluation) -> None:
        scored = has_response(evaluation, RANKING[::-1])
        sample = pooled(evaluation, RANKING[::-1] if scored else PREDICT)
        task, size = sample.task, len(sample)
        self._classes = sorted(task.judged, key=lambda index: -task.counts[index])[:_MOST_COLUMNS]

        def columns(values: Array) -> Array:
            if self._classes:
                return np.array([task.events(values, i) for i in self._classes], float).T
            return _ranks(values.reshape(size, -1)[:, :_MOST_COLUMNS])

        self._truth = columns(sample.truth)
        self._said = (
            _ranks(sample.response[:, self._classes]) if scored else columns(sample.response)
        )
        self._weights = weights = np.ones(size) if sample.weights is None else sample.weights
        pairs = zip(self._said.T, self._truth.T, strict=True)
        self._fitted = np.column_stack([isotonic_fit(*pair, weights) for pair in pairs])
        centred = self._truth - np.average(self._truth, 0, weights)
        self._whole_spread = np.average(centred**2, 0, weights).sum()
        self._units = (sample.rows if sample.groups is None else sample.groups).astype(np.intp)
        # Each fold's model has a level of its own, so rows are compared only within a fold.
        sizes = [len(fold.test) for fold in evaluation.folds.folds]
        self._width = min(len(sizes), _MOST_FOLDS)
        self._folds = np.repeat(np.arange(len(sizes)) * self._width // len(sizes), sizes)
        said, truth, fitted = self._said, self._truth, self._fitted
        products = said * truth, said * fitted, said**2, truth**2
        moments = np.ones(size), *(product.sum(axis=1) for product in products)
        self._moments = np.column_stack([*moments, said, truth, fitted]) * weights[:, None]

    def guesses(self, codes: Array, judged: Array) -> list[Guess]:
        """Those of the `judged` segments that may be guessed, given each row's segment number."""
        size, rows = int(codes.max()) + 1, len(codes)
        cells = codes.astype(np.intp) * self._width + self._folds
        member = sparse.csc_array(
            (np.ones(rows), cells, np.arange(rows + 1)), (size * self._width, rows)
        )
        sums = member @ self._moments
        mass, (said, truth, fitted) = sums[:, :1], np.split(ratio(sums[:, 5:], sums[:, :1]), 3, 1)
        products = said * truth, said * fitted, said**2, truth**2
        sums[:, 1:5] -= mass * np.column_stack([product.sum(axis=1) for product in products])
        totals = sums[:, :5].reshape(size, self._width, 5).sum(axis=1)[judged]
        varied = totals[:, 4] > 1e-9 * totals[:, 0]
        if varied.sum() < 2:
            return []
        judged, (mass, found, expected, said_spread, spread) = judged[varied], totals[varied].T
        scale = np.sqrt(said_spread.clip(1e-9 * mass) * spread)
        skill, rest = found / scale, _others(found) / _others(scale)
        if not (low := (rest > 0) & (skill < _LEAST_SKILL * rest)).any():
            return []

        variance = self._variance(codes, self._said - said[cells], self._truth - truth[cells])
        variance = variance[judged]

        def error(scale: Array) -> Array:
            squared: Array = ratio(variance, scale**2) + ratio(
                _others(variance), _others(scale) ** 2
            )
            return np.sqrt(squared)

        # A segment may just be hard. It is not, if the model's predictions differ there as if they
        # meant something; nor if its truth varies as the others' does, and none of that is found.
        kept, kept_elsewhere = ratio(found, expected), ratio(_others(found), _others(expected))
        misled = (expected > 1e-9 * mass) & (
            kept_elsewhere - kept > np.maximum(kept_elsewhere / 2, 2 * error(expected))
        )
        wider = spread / mass / (_others(spread) / _others(mass))
        blind = (
            (wider > 1 / _SPREAD_RATIO)
            & (wider < _SPREAD_RATIO)
            & (found <= 3 * np.sqrt(variance) + 1e-9 * mass)
        )
        # Of a rare event, most can be found where it is commonest. That one segment is no norm.
        for index in np.flatnonzero(low & ~misled):
            rest[index] = min(rest[index], np.median(np.delete(skill, index)))
        if self._classes:  # where nearly every row has one class, there is little left to find
            low &= spread / mass > _LEAST_SPREAD * self._whole_spread
        # A constant prediction has no correlation, and so no noise of its own.
        errors = np.maximum(error(scale), np.bincount(codes)[judged] ** -0.5)
        parts = (part[low & (misled | blind)].tolist() for part in (judged, skill, rest, errors))
        return list(map(Guess, *parts, strict=False))

    def _variance(self, codes: Array, said: Array, truth: Array) -> Array:
        """Of each segment's covariance: the largest of three estimates, as each can be far too low.

        They suppose that the model guesses; that its probabilities are right; and nothing.
        """
        weights, size = self._weights, int(codes.max()) + 1
        mass, squares = np.bincount(codes, weights), (weights[:, None] * said) ** 2
        variance = sum(
            np.bincount(codes, square) * ratio(np.bincount(codes, weights * column**2), mass)
            for square, column in zip(squares.T, truth.T, strict=True)
        )
        if self._classes:
            claimed = (squares * self._fitted * (1 - self._fitted)).sum(axis=1)
            variance = np.maximum(variance, np.bincount(codes, claimed))
        terms = weights * (said * truth).sum(axis=1)
        terms -= weights * ratio(np.bincount(codes, terms), mass)[codes]
        by_unit = sparse.csr_array((terms, (self._units, codes)), (self._units.max() + 1, size))
        largest: Array = np.maximum(variance, (by_unit * by_unit).sum(axis=0))
        return largest


def _ranks(values: Array) -> Array:
    ranks: Array = stats.rankdata(values, axis=0) / len(values)
    return ranks


def isotonic_fit(said: Array, truth: Array, weights: Array) -> Array:
    """The mean truth that goes with each row's prediction, over all rows."""
    levels = np.unique(said, return_inverse=True)[1]
    mass = np.bincount(levels, weights) + 1e-300
    means = np.bincount(levels, weights * truth) / mass
    found: Array = isotonic_regression(means, sample_weight=mass)[levels]
    return found


def _others(values: Array) -> Array:
    rest: Array = values.sum() - values
    return rest
