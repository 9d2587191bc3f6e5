"""How well each held-out row was predicted, as one metric sees it."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import one_mistake
from pytest_modelcheck.evaluations.responses.source import pooled
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Each array has a value for each row of the data. Higher is worse."""

    errors: Array
    """For classes, the share of the row's predictions that are wrong. NaN where it has none."""
    badness: Array
    """A finer measure, where the metric has one, by which the worst rows come first."""
    costs: Array
    """How much an error in the row counts towards the metric."""
    by_score: bool = False
    """A row is wrong if the score of its class is below that score's mean over all rows."""

    def worst(self) -> Array:
        rows = np.flatnonzero((self.badness > 0) & (self.costs > 0))
        return rows[np.argsort(-self.badness[rows], kind="stable")]


def outcomes(evaluation: Evaluation, metric: Metric) -> Outcomes | None:
    """None where a single row is neither right nor wrong, as in clustering."""
    task = evaluation.task
    by_score = task.single_label and metric.compute is not None and metric.needs != PREDICT
    if not task.pools or (task.needs_groups and not metric.fast.losses):
        return None
    with suppress(GateUsageError, Undefined):  # a scorer's model need not predict
        sample = pooled(
            evaluation, metric.needs if by_score or not task.methods else PREDICT
        ).counted()
        losses = metric.fast.losses(sample).values if metric.fast.losses else None
        if task.continuous:
            errors = _by_row(abs(sample.truth - sample.response)) if losses is None else losses
        elif by_score:
            own = sample.response[np.arange(len(sample)), sample.truth]
            errors = own <= sample.response.mean(axis=0)[sample.truth]
            losses = _outranked(sample) if losses is None else losses
        else:
            errors = _by_row(sample.truth != sample.response) > 0
        size = len(evaluation.data)
        times = np.bincount(sample.rows, minlength=size)
        means = (
            np.bincount(sample.rows, values, size) / np.where(times, times, np.nan)
            for values in (errors, errors if losses is None else losses)
        )
        errors, badness = means
        badness = badness if task.methods else badness - np.nanmin(badness)
        return Outcomes(errors, badness, _costs(evaluation, metric, by_score), by_score)
    return None


def _by_row(values: Array) -> Array:
    means: Array = values.reshape(len(values), -1).mean(axis=1)
    return means


def _outranked(sample: Sample) -> Array:
    """For each row, the share of the other classes' rows that score as high for its class."""
    shares = np.zeros(len(sample))
    for index in np.unique(sample.truth):
        own, scores = sample.truth == index, sample.response[:, index]
        if len(others := np.sort(scores[~own])):
            shares[own] = 1 - np.searchsorted(others, scores[own]) / len(others)
    return shares


def _costs(evaluation: Evaluation, metric: Metric, by_score: bool) -> Array:
    data, task = evaluation.data, evaluation.task
    weights = np.ones(len(data)) if data.weights is None else data.weights
    if not task.single_label:
        return weights
    counts = task.counts.clip(min=2).astype(float)
    each = 1 / counts if by_score or metric.by_class else np.ones(len(counts))
    if metric.fast.formula and len(counts) == 2:
        # What a perfect model loses by one mistake in each class: for recall, nothing in one.
        scores = metric.fast.formula(one_mistake(counts, 0, 1, task.judged[0]))
        each = abs(scores[1:] - scores[0])
    costs: Array = weights * each[data.target.truth]
    return costs


@dataclass(frozen=True, eq=False)
class ErrorChange:
    """The errors of the same rows, before and now."""

    rows: Array
    old: Array
    new: Array
    now: Outcomes
    coarse: bool = False
    """Numbers are known only roughly."""
    sampled: bool = False

    @property
    def costs(self) -> Array:
        costs: Array = self.now.costs[self.rows]
        return costs

    @property
    def grew(self) -> Array:
        """Which rows got worse in a way that the metric sees."""
        grew: Array = (self.new > self.old) & (self.costs > 0)
        return grew

    def scored(self) -> ErrorChange:
        kept = np.isfinite(self.old) & np.isfinite(self.new)
        return replace(self, rows=self.rows[kept], old=self.old[kept], new=self.new[kept])

    def worse(self) -> Array:
        """The rows whose error grew, by how much it did and then by how bad they are now."""
        order = np.lexsort((self.rows, -self.now.badness[self.rows], self.old - self.new))
        rows: Array = self.rows[order[self.grew[order]]]
        return rows
