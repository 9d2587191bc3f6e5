"""Reads y, in any container, as plain labels or numbers, and works out the task."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import count, listing
from pytest_modelcheck.engine.tables import foreign_table, length
from pytest_modelcheck.stats.sample import Array, Task

_MOST_GUESSED_CLASSES = 20


def _array(values: Any, name: str) -> Array:
    if not length(values):
        what = "empty" if length(values) == 0 else f"a {type(values).__name__}"
        raise GateUsageError(f"{name} must have one value for each row, but it is {what}.")
    if sparse.issparse(values):
        values = values.toarray()
    elif (table := foreign_table(values)) is not None:
        values = table.to_numpy()
    elif isinstance(values, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(values), None, values.data)  # type: ignore[call-overload]
    # A list goes through `object`, or NumPy would turn [1, "a"] and ["a", nan] into text.
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def _refuse_missing(missing: Array, name: str) -> None:
    if missing.any():
        rows = np.flatnonzero(missing.reshape(len(missing), -1).any(axis=1))
        raise GateUsageError(
            f"{name} is missing or not finite in {len(rows):,} of {count(len(missing), 'row')}, "
            f"first at row {rows[0]}. Drop or fill those rows."
        )


def factorize(values: Any, name: str) -> tuple[Array, Array]:
    """Each value's number in order of first appearance, and the distinct values."""
    array = _array(values, name)
    try:
        codes, distinct = pd.factorize(array.ravel())
    except TypeError:
        raise GateUsageError(
            f"{name} holds lists or other collections. For several labels a row, "
            "pass the 0/1 matrix that MultiLabelBinarizer makes."
        ) from None
    _refuse_missing(codes.reshape(array.shape) < 0, name)
    return codes.reshape(array.shape), np.asarray(distinct)


def plain(values: Any, name: str) -> Array:
    """A NumPy array of numbers, booleans or text, with nothing missing."""
    array = _array(values, name)
    if array.dtype == object:
        codes, distinct = factorize(array, name)
        return _typed(distinct, name)[codes]
    if array.dtype.kind == "f":
        _refuse_missing(~np.isfinite(array), name)
    return array


def _typed(distinct: Array, name: str) -> Array:
    items = [str(item) if isinstance(item, pd.Interval) else item for item in distinct.tolist()]
    texts = sum(isinstance(item, str) for item in items)
    typed = np.array(items)
    if 0 < texts < len(items) or typed.dtype.kind not in "biufUS" or typed.ndim != 1:
        raise GateUsageError(
            f"{name} must be all numbers or all text, but it holds {listing(map(repr, items), 5)}."
        )
    if typed.dtype.kind == "f":
        _refuse_missing(~np.isfinite(typed), name)
    return typed


def labels(values: Any, name: str) -> tuple[Array, Array]:
    """Each label's index among the sorted classes, and those classes."""
    codes, distinct = factorize(values, name)
    classes, position = np.unique(_typed(distinct, name), return_inverse=True)
    return compact(position, len(classes))[codes], classes


def compact(codes: Array, classes: int) -> Array:
    return codes.astype(np.int8 if classes < 128 else np.int32)


def whole_numbers(array: Array) -> bool:
    return array.dtype.kind != "f" or bool((array == np.rint(array)).all())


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
    y = _array(y, name)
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
