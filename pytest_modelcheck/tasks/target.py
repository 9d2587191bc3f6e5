"""Reads y, in any container, as plain labels or numbers, and works out the task."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.data.labels import (
    as_array,
    compact,
    labels,
    plain,
    whole_numbers,
)
from pytest_modelcheck.metrics.sample import Task
from pytest_modelcheck.stats.arrays import Array

_MOST_GUESSED_CLASSES = 20


def looks_like_classes(array: Array) -> bool:
    """A guess, for when no model says what it is."""
    if array.dtype.kind not in "iuf":
        return True
    if not whole_numbers(array):
        return False
    distinct = len(pd.unique(array.ravel()))
    if array.ndim > 1:
        return distinct <= 2
    return distinct <= _MOST_GUESSED_CLASSES or (
        array.dtype.kind != "f" and distinct**2 < len(array)
    )


@dataclass(frozen=True, eq=False)
class Target:
    task: Task
    truth: Array
    """Class indices, a 0/1 matrix, or numbers."""

    @cached_property
    def key(self) -> str:
        return fingerprint([self.task.kind, self.task.classes, self.truth]).key

    def values(self, rows: Array | slice = slice(None)) -> Array:
        """The user's own labels or numbers."""
        truth = self.truth[rows]
        return self.task.classes[truth] if self.task.single_label else truth


def read_target(
    y: Any, *, classify: bool | None, pos_label: Any = None, known: Any = None, name: str = "y"
) -> Target:
    """`known` lists classes that a model has, which y may lack."""
    y = as_array(y, name)
    if y.ndim > 2:
        raise GateUsageError(f"{name} must have one or two axes, but its shape is {y.shape}.")
    if classify is None:
        classify = looks_like_classes(plain(y, name))
    if not classify:
        numbers = plain(y, name)
        if numbers.dtype.kind not in "biuf":
            raise GateUsageError(
                f"The model is a regressor, but {name} holds text: {numbers.flat[0].item()!r}."
            )
        return Target(Task("regression", np.empty(0), np.empty(0, int)), numbers.copy())
    if y.ndim == 2:
        matrix = plain(y, name)
        if matrix.dtype.kind not in "biuf" or not np.isin(matrix, (0, 1)).all():
            raise GateUsageError(
                f"A classifier's {name} with several columns must hold only 0 and 1. "
                "Gate each output of a multi-output classifier on its own."
            )
        task = Task("multilabel", np.arange(matrix.shape[1]), matrix.sum(axis=0).astype(int))
        return Target(task, matrix.astype(np.int8))
    codes, classes = labels(y, name)
    if not whole_numbers(classes):
        raise GateUsageError(
            f"{name} holds continuous values such as {classes[len(classes) // 2]}, not classes. "
            "Use a regressor, or bin the values."
        )
    if known is not None:
        codes, classes = _widen(codes, classes, plain(known, "classes"), name)
    task = Task(
        "binary" if len(classes) == 2 else "multiclass",
        classes,
        np.bincount(codes, minlength=len(classes)),
        _positive(classes.tolist(), pos_label),
    )
    if len(classes) < 2:
        raise GateUsageError(f"{name} has only one class, {task.census()}: any model scores alike.")
    if pos_label is not None and task.positive is None:
        raise GateUsageError(f"pos_label={pos_label!r} is not among the labels: {task.census()}.")
    return Target(task, codes)


def _widen(codes: Array, classes: Array, known: Array, name: str) -> tuple[Array, Array]:
    if (classes.dtype.kind in "US") != (known.dtype.kind in "US"):
        raise GateUsageError(
            f"{name} holds {listing(map(repr, classes.tolist()), 4)}, but the model's classes are "
            f"{listing(map(repr, pd.unique(known).tolist()), 4)}. Encode both the same way."
        )
    union = np.union1d(classes, known)
    if len(union) == len(classes):
        return codes, classes
    return compact(np.searchsorted(union, classes), len(union))[codes], union


def _positive(classes: list[Any], pos_label: Any) -> int | None:
    if pos_label is None:
        return 1 if classes in ([0, 1], [-1, 1]) else None
    return classes.index(pos_label) if pos_label in classes else None
