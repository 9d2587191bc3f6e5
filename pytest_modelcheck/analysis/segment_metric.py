"""Scores any segment, also one where the metric is undefined because the truth has no variety."""

import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.responses.scores import with_subsets
from pytest_modelcheck.evaluations.responses.source import has_response, pooled
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.confusion import Counts
from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.stats.arrays import Array, has_weight
from pytest_modelcheck.tasks.base import PREDICT, RANKING


def with_segments[T](
    evaluation: Evaluation, metric: Metric, use: Callable[[SegmentMetric], T]
) -> T:
    """As `with_subsets`, with a function that also scores one-sided segments."""
    return with_subsets(
        evaluation, metric, lambda score: use(SegmentMetric(evaluation, metric, score))
    )


@dataclass(frozen=True, eq=False)
class SegmentMetric:
    """Each method takes positions in the evaluation's `rows`."""

    evaluation: Evaluation
    metric: Metric
    _score: Callable[[Array], float]

    def __call__(self, among: Array) -> float:
        """The metric, or else its stand-in. `Undefined` if the metric's scale allows none."""
        try:
            return self.exact(among)
        except Undefined:
            if (score := self._stand_in(among)) is None:
                raise
            return score

    def exact(self, among: Array) -> float:
        """The metric itself, or `Undefined`."""
        try:
            score = self._score(among)
        except ValueError:
            # That is how some of scikit-learn's functions refuse one class.
            self._answers.take(among).require_variety()
            raise
        if not math.isfinite(score):
            raise Undefined(f"scores {score}")
        return score

    def mistakes(self, among: Array) -> Array:
        """Which of these rows are predicted wrongly, and have any weight."""
        sample = self._answers.take(among)
        wrong = has_weight(sample.weights, len(sample))
        if sample.truth.size:  # without a y, none is known to be right
            wrong &= (sample.truth != sample.response).reshape(len(sample), -1).any(axis=1)
        return wrong

    def only_false_alarms(self, among: Array) -> bool:
        """Whether the metric is zero for false alarms, in rows that have nothing to detect."""
        formula, task = self.metric.fast.formula, self.evaluation.task
        if formula is None or not self.metric.uses_positive:
            return False
        ones = np.ones(2)
        if formula(Counts(ones, ones, ones)) == formula(Counts(ones, ones, 2 * ones)):
            return False  # false alarms do not move it, as with recall
        counts = Counts.of(self._answers.take(among))
        return bool(counts.actual[task.positive] == 0 < counts.predicted[task.positive])

    @cached_property
    def _answers(self) -> Sample:
        """The predictions, or where there are only scores, the class that they favour."""
        if has_response(self.evaluation, PREDICT):
            return pooled(self.evaluation, PREDICT)
        if not self.evaluation.task.methods:
            return self._responses
        sample = pooled(self.evaluation, RANKING[::-1])
        if sample.truth.ndim < sample.response.ndim:
            return replace(sample, response=sample.response.argmax(axis=1))
        return replace(sample, response=sample.response > (sample.method == "predict_proba") / 2)

    @cached_property
    def _responses(self) -> Sample:
        return pooled(self.evaluation, self.metric.needs)

    @cached_property
    def _variance(self) -> Array:
        truth, weights = self._answers.truth, self._answers.weights
        found: Array = np.average((truth - np.average(truth, 0, weights)) ** 2, 0, weights)
        return found

    def _stand_in(self, among: Array) -> float | None:
        metric, sample = self.metric, self._answers.take(among)
        if not has_weight(sample.weights, len(sample)).any():
            return None
        if not len(support := sample.support()):
            if metric.scale != "explained" or not (sample.truth.size and self._variance.all()):
                return None
            errors = np.average((sample.truth - sample.response) ** 2.0, 0, sample.weights)
            return float(1 - np.mean(errors / self._variance))
        if self.only_false_alarms(among):
            return 0.0
        if metric.compute and np.count_nonzero(support) > 1:
            # The metric, over the classes that are there. A scorer may warn of the others.
            if metric.fast.formula:
                hits, actual, predicted = (n[support > 0] for n in Counts.of(sample))
                return float(metric.fast.formula(Counts(hits, actual, predicted)))
            with suppress(Undefined, ValueError), warnings.catch_warnings(action="ignore"):
                task = replace(sample.task, counts=support)
                return metric.checked(replace(self._responses.take(among), task=task))
        if not (metric.unit_free and metric.directed):
            return None
        wrong = float(np.average(self.mistakes(among), weights=sample.weights))
        low = metric.low if math.isfinite(metric.low) else -1.0
        step = wrong * (metric.high - low)
        return metric.high - step if metric.higher_is_better else low + step
