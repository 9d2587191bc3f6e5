"""Classification with several labels a row: y is a matrix of 0 and 1."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data.labels import column_names, plain
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT, RANKING, Hints, Rival, Target, Task

__tracebackhide__ = True


class Multilabel(Task):
    """The classes are the column numbers."""

    name = "classification"
    tags = ("classifier",)
    in_place_of_labels = "predict_proba"
    kinds = ("multilabel",)
    default_metric = segment_metric = "accuracy"
    methods = (*PREDICT, *RANKING)

    @classmethod
    def read(cls, y: Any, hints: Hints) -> Target:
        matrix = plain(y, hints.name)
        if matrix.dtype.kind not in "biuf" or not np.isin(matrix, (0, 1)).all():
            raise GateUsageError(
                f"A classifier's {hints.name} with several columns must hold only 0 and 1. Gate "
                'each output of a multi-output classifier on its own, or pass task="regression".'
            )
        counts = matrix.sum(axis=0).astype(int)
        task = cls(np.arange(len(counts)), counts, outputs=column_names(y))
        return Target(task, matrix.astype(np.int8))

    @property
    def judged(self) -> list[int]:
        return list(range(len(self.classes)))

    def standardise(
        self, raw: Any, method: str, shape: tuple[int, ...], classes: Any, name: str
    ) -> Array:
        if isinstance(raw, list) and np.ndim(raw[0]) == 2:
            # One matrix for each label; a label that training never saw has a single column.
            seen = [np.arange(2)] * len(raw) if classes is None else classes
            raw = np.column_stack([p[:, -1] * (c[-1] == 1) for p, c in zip(raw, seen, strict=True)])
        values = super().standardise(raw, method, shape, classes, name)
        if method not in PREDICT:
            return values
        if not np.isin(values, (0, 1)).all():
            raise GateUsageError(
                f"{name} must hold only 0 and 1 for a multilabel task. "
                'For a regression, pass task="regression".'
            )
        return values.astype(np.int8)

    def decide(self, probabilities: Array, threshold: float | None) -> Array:
        return (probabilities >= (threshold or 0.5)).astype(np.int8)

    def support(self, truth: Array, weights: Array | None) -> Array:
        found: Array = truth.sum(axis=0) if weights is None else weights @ truth
        return found

    def events(self, truth: Array, index: int) -> Array:
        found: Array = truth[:, index] == 1
        return found

    def constants(self) -> Iterator[Rival]:
        yield "the class shares", DummyClassifier
        every = np.ones(len(self.classes), int)
        yield "every label", partial(DummyClassifier, strategy="constant", constant=every)
