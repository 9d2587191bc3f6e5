"""What a metric is computed from."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pytest_modelcheck.data import tables
from pytest_modelcheck.stats.arrays import Array, has_weight
from pytest_modelcheck.tasks.base import PREDICT, Task
from pytest_modelcheck.tasks.classes import class_name
from pytest_modelcheck.tasks.dataset import Dataset


class Undefined(Exception):
    """The metric has no value on these rows. The message completes "fold 3 ..."."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(reason)
        self.remedy = remedy
        """What to do, if other folds would not help."""


class WithPredictions(tuple[str, ...]):
    """Response methods for scores, of a metric that needs the predicted labels beside them."""


@dataclass(frozen=True, eq=False)
class Sample:
    """One response for some rows of a data set.

    Labels are indices into `task.classes`. Scores have one column per class.
    """

    task: Task
    data: Dataset
    rows: Array
    truth: Array
    response: Array
    weights: Array | None
    method: str
    predictions: Array | None = None
    """The model's own replies, in the user's labels, where `response` is not them: it is scores,
    and labels were asked for too; or some are no label, and it has wrong answers in their place."""
    taken_from: Sample | None = None

    @classmethod
    def of(cls, data: Dataset, rows: Array, response: Array, method: str) -> Sample:
        weights = None if data.weights is None else data.weights[rows]
        return cls(data.target.task, data, rows, data.target.truth[rows], response, weights, method)

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def replies(self) -> Array:
        """The predictions as the model gave them."""
        return self.task.decode(self.response) if self.predictions is None else self.predictions

    def as_given(self) -> Sample:
        """With y's own labels, where the task has recoded them as 0 and 1."""
        if (task := self.task.original) is None:
            return self
        order = np.array([1, 0] if task.positive == 0 else [0, 1])
        response = order[self.response] if self.method in PREDICT else self.response[:, order]
        labels, said = dict(enumerate(task.classes[order].tolist())), self.predictions
        if said is not None:
            said = np.array([labels.get(reply, reply) for reply in said.tolist()])
        return replace(
            self, task=task, truth=order[self.truth], response=response, predictions=said
        )

    @property
    def whole(self) -> Sample:
        """The sample that this one is a part of, or else itself."""
        return self if self.taken_from is None else self.taken_from

    def of_whole(self, find: Callable[..., Array], *arguments: Hashable) -> Array:
        """`find(whole, *arguments)`, computed once for all the segments taken from the whole."""
        found, key = self.whole._found, (find, *arguments)
        if key not in found:
            found[key] = find(self.whole, *arguments)
        return found[key]

    @cached_property
    def _found(self) -> dict[Hashable, Array]:
        return {}

    @property
    def groups(self) -> Array | None:
        return None if self.data.groups is None else self.data.groups[self.rows]

    @property
    def X(self) -> Any:
        return None if self.data.X is None else tables.take(self.data.X, self.rows)

    def take(self, among: Array) -> Sample:
        weights = None if self.weights is None else self.weights[among]
        parts = self.rows[among], self.truth[among], self.response[among]
        predictions = None if self.predictions is None else self.predictions[among]
        return Sample(self.task, self.data, *parts, weights, self.method, predictions, self.whole)

    def counted(self) -> Sample:
        """Without the rows of weight zero, and without weights if the others' are all the same."""
        if self.weights is None or not self.weights.any():
            return self
        used = np.flatnonzero(has_weight(self.weights, len(self)))
        kept = self.take(used)
        return kept if np.ptp(self.weights[used]) else replace(kept, weights=None)

    def weights_by(self, units: Array) -> Array:
        """Weights by which each unit, such as a query, counts for the mean weight of its rows."""
        found: Array = (1 if self.weights is None else self.weights) / np.bincount(units)[units]
        return found

    def as_numbers(self) -> Sample:
        """The rows that count, by value, so that ordered classes can be measured."""
        kept = self.counted()
        if not self.task.single_label:
            return kept
        if (said := kept.replies).dtype == object:
            raise Undefined("has a prediction that is no label", 'Pass task="regression".')
        truth = self.task.decode(kept.truth).astype(float)
        return replace(kept, truth=truth, response=said.astype(float), predictions=None)

    def support(self) -> Array:
        """The weight of each class among these rows."""
        return self.task.support(self.truth, self.weights)

    def require(self, classes: Iterable[int] | None = None) -> None:
        """Insist on rows of these classes; by default, of y's, except those of a long tail.

        A class of the tail is so rare that a fair sample of this size need not hold it.
        """
        counts, support = self.task.counts, self.support()
        if classes is None:
            tail = counts * len(self) < len(self.data)
            tail &= np.count_nonzero(support) > 1
            classes = np.flatnonzero((counts > 0) & ~tail)
        wanted = np.array(list(classes), np.intp)
        if len(missing := wanted[support[wanted] == 0]):
            noun = "class" if self.truth.ndim == 1 else "label"
            raise Undefined(f"has no rows of {noun} {class_name(self.task, missing[0])}")

    def require_variety(self) -> None:
        """Insist that the truth is not constant."""
        truth = self.truth
        if self.weights is not None:
            truth = truth[has_weight(self.weights, len(self))]
        if len(truth) < 2:
            raise Undefined("has only one row")
        if (truth == truth[0]).all(axis=0).any():
            if self.task.single_label:
                raise Undefined(f"has only rows of class {class_name(self.task, truth[0])}")
            raise Undefined("has a constant target", "Check y, or use another metric.")


def pool(samples: list[Sample]) -> Sample:
    """The rows of several samples of one data set, as one."""
    first = samples[0]
    rows = np.concatenate([sample.rows for sample in samples])
    response = np.concatenate([sample.response for sample in samples])
    pooled = Sample.of(first.data, rows, response, first.method)
    if all(sample.predictions is None for sample in samples):
        return pooled
    return replace(pooled, predictions=np.concatenate([sample.replies for sample in samples]))
