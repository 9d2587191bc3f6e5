"""What a metric is computed from."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.stats.arrays import Array

Kind: TypeAlias = Literal["binary", "multiclass", "multilabel", "regression"]
Methods: TypeAlias = tuple[str, ...]
"""Response methods in order of preference."""

PREDICT: Methods = ("predict",)
PROBA: Methods = ("predict_proba",)
RANKING: Methods = ("decision_function", "predict_proba")


@dataclass(frozen=True, eq=False)
class Task:
    """The kind of problem and its label set, which is fixed from all of y."""

    kind: Kind
    classes: Array
    """Sorted labels; column numbers for multilabel; empty for regression."""
    counts: Array
    """Rows of y in each class."""
    positive: int | None = None
    """The index of the positive class, where it is known."""

    @property
    def single_label(self) -> bool:
        return self.kind in ("binary", "multiclass")

    def label(self, index: int) -> str:
        """A class as messages show it."""
        return repr(self.classes[index : index + 1].tolist()[0])

    def census(self) -> str:
        return listing(f"{self.label(i)} ({n:,} rows)" for i, n in enumerate(self.counts))

    def require_positive(self, purpose: str) -> int:
        if self.positive is None:
            raise GateUsageError(
                f"{purpose} depends on which class is positive, and the labels are "
                f"{self.census()}. Pass pos_label= with the class that you want to detect."
            )
        return self.positive


class Undefined(Exception):
    """The metric has no value on these rows. The message completes "fold 3 ..."."""


@dataclass(frozen=True, eq=False)
class Sample:
    """The truth and one response for some rows.

    Labels are indices into `task.classes`. Scores have one column per class.
    """

    task: Task
    truth: Array
    response: Array
    weights: Array | None = None
    method: str = "predict"

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: Array) -> Sample:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, truth=self.truth[rows], response=self.response[rows], weights=weights)

    def support(self) -> Array:
        """The weight of each class among these rows."""
        if self.task.kind == "multilabel":
            return self.truth.sum(axis=0) if self.weights is None else self.weights @ self.truth
        return np.bincount(self.truth, self.weights, len(self.task.classes))

    def require(self, classes: Iterable[int] | None = None) -> None:
        """Insist on rows of these classes; by default, of every class that y has."""
        wanted = np.flatnonzero(self.task.counts) if classes is None else np.array(list(classes))
        missing = wanted[self.support()[wanted] == 0]
        if len(missing):
            noun = "label" if self.task.kind == "multilabel" else "class"
            raise Undefined(f"has no rows of {noun} {self.task.label(missing[0])}")

    def require_variety(self) -> None:
        """Insist that the truth is not constant."""
        truth = self.truth if self.weights is None else self.truth[self.weights > 0]
        if len(truth) < 2:
            raise Undefined("has only one row")
        if (truth == truth[0]).all(axis=0).any():
            if self.task.single_label and truth.dtype.kind != "f":
                raise Undefined(f"has only rows of class {self.task.label(truth[0])}")
            raise Undefined("has a constant target")


def pool(samples: list[Sample]) -> Sample:
    """The rows of several samples as one."""
    first = samples[0]
    return replace(
        first,
        truth=np.concatenate([sample.truth for sample in samples]),
        response=np.concatenate([sample.response for sample in samples]),
        weights=None
        if first.weights is None
        else np.concatenate([np.asarray(sample.weights) for sample in samples]),
    )
