"""Trivial predictions on another evaluation's folds: the least that a model must beat."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.dummy import DummyClassifier

from pytest_modelcheck.data.labels import as_array
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.held_out import HeldOut
from pytest_modelcheck.evaluations.paired import Paired, first_run, paired_scores
from pytest_modelcheck.evaluations.responses.scores import measure
from pytest_modelcheck.evaluations.responses.source import fold_samples, has_response
from pytest_modelcheck.fitting.responses import (
    Part,
    Response,
    Responses,
    Want,
    constant_response,
    find_response,
)
from pytest_modelcheck.folds.folds import Fold
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT, RANKING, Methods, Rival
from pytest_modelcheck.tasks.dataset import Dataset
from pytest_modelcheck.tasks.regression import Regression


class Constant(Evaluation):
    def __init__(self, source: Evaluation, models: list[Any]) -> None:
        """One fitted model for each fold."""
        self.source, self._models = source, models
        self.data, self.folds = source.data, source.folds
        self._known: list[Responses] = [{} for _ in self._models]

    @classmethod
    def of(cls, source: Evaluation, rival: Rival) -> Constant:
        # With no training side, the constant may learn from the held-out rows, to its advantage.
        part: Part = "train" if _has_training_rows(source) else "test"
        sides = (source.side(fold, part) for fold in source.folds.folds)
        return cls(source, [_fit(rival[1](), data, rows) for data, rows in sides])

    def fetch(self, *wants: Want) -> list[Responses]:
        for fold, model, known in zip(self.folds.folds, self._models, self._known, strict=True):

            def find(part: Part, method: str, fold: Fold = fold, model: Any = model) -> Response:
                shape = (len(self.side(fold, part)[1]), *self.data.target.truth.shape[1:])
                return Response(constant_response(model, method, self.task, shape))

            for want in wants:
                find_response(want, known, find)
        return self._known

    def map_models[T](self, use: Callable[[Fold, Any], T]) -> list[T]:
        return [use(*pair) for pair in zip(self.folds.folds, self._models, strict=True)]

    def side(self, fold: Fold, part: Part) -> tuple[Dataset, Array]:
        return self.source.side(fold, part)

    def features(self, fold: Fold, part: Part) -> Any:
        return self.source.features(fold, part)

    def copies(self) -> None:
        return None


def _has_training_rows(source: Evaluation) -> bool:
    return not isinstance(source, HeldOut) or source.train is not None


def _fit(dummy: Any, data: Dataset, rows: Array) -> Any:
    weights = None if data.weights is None else data.weights[rows]
    return data.target.task.fit_constant(dummy, data.target.truth[rows], weights)


def is_constant(evaluation: Evaluation, metric: Metric) -> bool:
    """Whether each fold's model gives all of its rows the same answer, and the same scores.

    On a set of one class, that is the right thing to do, and does not count.
    """
    task = evaluation.task
    if not task.methods or (task.single_label and np.count_nonzero(task.counts) == 1):
        return False

    def varies(methods: Methods) -> bool:
        samples = fold_samples(evaluation, methods) if has_response(evaluation, methods) else []
        said = (s.response if s.predictions is None else s.predictions for s in samples)
        return any((values != values[0]).any() for values in said)

    # The metric's own response is at hand, and nearly always settles it. A scorer that is given
    # the model may be the only code that knows how to ask it.
    return bool(metric.compute) and not any(map(varies, (metric.needs, PREDICT, RANKING)))


class _RandomScores(DummyClassifier):  # type: ignore[misc]
    by_row = True

    def predict_proba(self, X: Array) -> Array:
        return np.random.default_rng(0).dirichlet(np.ones(len(self.classes_)), len(X))


def best_constant(source: Evaluation, metric: Metric) -> tuple[str, Paired]:
    """What it predicts, and its scores. Which constant is best depends on the metric."""
    source = first_run(source)

    def merit(rival: Rival) -> float:
        try:
            return metric.sign * float(measure(Constant.of(source, rival), metric).mean())
        except ValueError:  # such as a median of zero under a deviance
            return -np.inf

    rivals = list(source.task.constants())
    if metric.rewards_luck:
        rivals.insert(0, ("random scores", _RandomScores))
    if not metric.usual_constant:
        rivals += source.task.other_constants(source.data.target.truth[source.rows], merit)
    merits = list(map(merit, rivals))
    # Of equals, the last is the plainest. If none has a score, the first says why.
    best = max(reversed(range(len(rivals))), key=merits.__getitem__) if max(merits) > -np.inf else 0
    return rivals[best][0], paired_scores(Constant.of(source, rivals[best]), metric)


class _LastValues(RegressorMixin):  # type: ignore[misc]
    """For each held-out row, y at the latest training time of its group."""

    by_row = True

    def __init__(self, values: Array) -> None:
        self.values = values

    def predict(self, X: Any) -> Array:
        return self.values


def last_value(source: Evaluation, metric: Metric) -> Paired | None:
    """The scores of a forecast that repeats the last known value. None if this is no forecast."""
    data, folds = source.data, source.folds.folds
    if not isinstance(source.task, Regression) or not _has_training_rows(source):
        return None
    past = source.side(folds[0], "train")[0]
    if data.times is None or past.times is None or (data.groups is None) != (past.groups is None):
        return None
    if not metric.compute and len(folds) == 1:  # its blocks would ask about some of the rows
        return None
    names = [
        np.zeros(len(side)) if side.groups is None else as_array(side.given_groups, "groups")
        for side in (past, data)
    ]
    known_times = past.times

    def forecast(fold: Fold, positive: bool) -> _LastValues:
        rows = source.side(fold, "train")[1]
        rows = rows[past.counted[rows]]
        times, y = pd.Series(known_times[rows]), pd.DataFrame(past.target.truth[rows], dtype=float)
        latest = (times == times.groupby(names[0][rows]).transform("max")).to_numpy()
        known = y[latest].groupby(names[0][rows][latest]).mean()
        if positive:
            known = known.where(known > 0, y.groupby(names[0][rows]).mean())
            known = known.where(known > 0, y.mean(), axis=1)
        # A group that is new gets the mean of the others' last values.
        values = known.reindex(names[1][fold.test]).fillna(known.mean()).to_numpy()
        return _LastValues(values.reshape(data.target.truth[fold.test].shape))

    def scores(*, positive: bool) -> Paired:
        return paired_scores(Constant(source, [forecast(f, positive) for f in folds]), metric)

    try:
        return scores(positive=False)
    except ValueError:  # a deviance has no value for a forecast of zero, so a mean stands in
        return scores(positive=True)
