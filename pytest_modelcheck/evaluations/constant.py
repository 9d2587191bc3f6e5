"""Constant predictions on another evaluation's folds: the least that a model must beat."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.held_out import HeldOut
from pytest_modelcheck.evaluations.paired import Paired, paired_scores
from pytest_modelcheck.fitting.responses import (
    Part,
    Response,
    Responses,
    Want,
    find_response,
    respond,
)
from pytest_modelcheck.folds.folds import Fold
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import Rival
from pytest_modelcheck.tasks.dataset import Dataset

T = TypeVar("T")


class Constant(Evaluation):
    def __init__(self, source: Evaluation, title: str, make: Callable[[], Any]) -> None:
        self.source, self.title = source, title
        self.data, self.folds = source.data, source.folds
        # With no training side, the constant may learn from the held-out rows, to its advantage.
        part: Part = "test" if isinstance(source, HeldOut) and source.train is None else "train"
        sides = (source.side(fold, part) for fold in self.folds.folds)
        self._models = [_fit(make(), data, rows) for data, rows in sides]
        self._known: list[Responses] = [{} for _ in self._models]

    def fetch(self, *wants: Want) -> list[Responses]:
        for fold, model, known in zip(self.folds.folds, self._models, self._known, strict=True):

            def find(part: Part, method: str, fold: Fold = fold, model: Any = model) -> Response:
                shape = (1, *self.data.target.truth.shape[1:])
                one = respond(model, np.zeros((1, 1)), method, self.task, shape)
                rows = len(self.side(fold, part)[1])
                return Response(None if one is None else np.repeat(one, rows, axis=0))

            for want in wants:
                find_response(want, known, find)
        return self._known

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
    return data.target.task.fit_constant(dummy, data.target.truth[rows], weights)


def best_constant(source: Evaluation, metric: Metric) -> tuple[str, Paired]:
    """What it predicts, and its scores. Which constant is best depends on the metric."""

    def merit(rival: Rival) -> float:
        try:
            return metric.sign * float(Constant(source, *rival).measure(metric).mean())
        except ValueError:  # such as a median of zero under a deviance
            return -np.inf

    rivals = list(source.task.constants())
    if not metric.usual_constant:
        rivals += source.task.other_constants(source.data.target.truth[source.rows], merit)
    merits = list(map(merit, rivals))
    # Of equals, the last is the plainest. If none has a score, the first says why.
    best = max(reversed(range(len(rivals))), key=merits.__getitem__) if max(merits) > -np.inf else 0
    return rivals[best][0], paired_scores(Constant(source, *rivals[best]), metric)
