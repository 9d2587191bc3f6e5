"""Constant predictions on another evaluation's folds: the least that a model must beat."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.held_out import HeldOut
from pytest_modelcheck.evaluations.paired import Paired, paired_scores
from pytest_modelcheck.fitting.responses import Part, Response, Responses, Want, respond, settle
from pytest_modelcheck.folds.folds import Fold
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.dataset import Dataset

T = TypeVar("T")


class Constant(Evaluation):
    def __init__(self, source: Evaluation, title: str, make: Callable[[], Any]) -> None:
        self.source, self.title = source, title
        self.data, self.folds = source.data, source.folds
        # With no training side, the constant may learn from the held-out rows, to its advantage.
        part: Part = "test" if isinstance(source, HeldOut) and source.train is None else "train"
        self._models = [_fit(make(), *source.side(fold, part)) for fold in self.folds.folds]
        self._responses: list[Responses] = [{} for _ in self._models]

    def fetch(self, *wants: Want) -> list[Responses]:
        for fold, model, known in zip(self.folds.folds, self._models, self._responses, strict=True):

            def find(part: Part, method: str, fold: Fold = fold, model: Any = model) -> Response:
                shape = (1, *self.data.target.truth.shape[1:])
                one = respond(model, np.zeros((1, 1)), method, self.task, shape)
                rows = len(self.side(fold, part)[1])
                return Response(None if one is None else np.repeat(one, rows, axis=0))

            for want in wants:
                settle(want, known, find)
        return self._responses

    def map_models(self, use: Callable[[Fold, Any], T]) -> list[T]:
        return [use(*pair) for pair in zip(self.folds.folds, self._models, strict=True)]

    def side(self, fold: Fold, part: Part) -> tuple[Dataset, Array]:
        return self.source.side(fold, part)

    def features(self, fold: Fold, part: Part) -> Any:
        return self.source.features(fold, part)

    def copies(self) -> None:
        return None


def _fit(dummy: Any, data: Dataset, rows: Array) -> Any:
    weights = None if data.weights is None else data.weights[rows]
    task = data.target.task
    if task.single_label:  # one weighted row a class says all that a dummy learns
        y, weights = task.classes, np.bincount(data.target.truth[rows], weights, len(task.classes))
    else:
        y = data.target.values(rows)
    return dummy.fit(np.zeros((len(y), 1)), y, sample_weight=weights)


def best_constant(source: Evaluation, metric: Metric) -> tuple[str, Paired]:
    """What it predicts, and its scores."""
    first, *others = _constants(source)
    rivals = {first.title: paired_scores(first, metric)}
    for other in others:
        with suppress(ValueError):  # such as a median of zero under a deviance
            rivals[other.title] = paired_scores(other, metric)
    return max(reversed(rivals.items()), key=lambda rival: metric.sign * rival[1].score)


def _constants(source: Evaluation) -> Iterator[Constant]:
    """The constants that might score best. Which one does depends on the metric."""
    task = source.task
    if task.kind == "regression":
        yield Constant(source, "the mean", DummyRegressor)
        yield Constant(source, "the median", lambda: DummyRegressor(strategy="median"))
        return
    yield Constant(source, "the class shares", DummyClassifier)
    if task.single_label:
        # In a fold, the commonest class in training tends to be the rarer one in the test rows.
        # One fixed class has no such handicap.
        for index in np.argsort(-task.counts, kind="stable")[:2].tolist():
            label = task.classes[index : index + 1]
            make = partial(DummyClassifier, strategy="constant", constant=label)
            yield Constant(source, task.label(index), make)
