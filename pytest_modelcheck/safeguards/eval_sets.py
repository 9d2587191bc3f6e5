"""Refuses early stopping on rows that are also scored."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.cache.libraries import package
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data import tables
from pytest_modelcheck.data.labels import as_array
from pytest_modelcheck.fitting.functions import TrainingFunction
from pytest_modelcheck.folds.folds import Folds
from pytest_modelcheck.safeguards.copies import TOLERATED_SHARE, across_sets
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import Target
from pytest_modelcheck.tasks.dataset import Dataset

_FEWEST_TELLING = 20
_MOST_LABELS = 0.9
"""Not all, since rows with the same features may have different labels."""


def refuse_scored_rows(model: Any, data: Dataset, folds: Folds) -> None:
    for name, value in data.params.items():
        if tables.length(value) != len(data):  # or each fold gets only its own training rows of it
            for part in _tables(value, data):
                _refuse(f"params[{name!r}]", part, _rows_of(part, data), folds)
    if not isinstance(model, TrainingFunction):
        return
    # What is bound to a function reaches every fit whole.
    bound = model.defaults() | model.keywords
    bound |= {f"number {i}": v for i, v in enumerate(getattr(model.function, "args", ()), 1)}
    parts = [(name, part) for name, value in bound.items() for part in _tables(value, data)]
    for name, part in parts:
        # Features without their labels are a table to look things up in.
        labels = [other for _, other in parts] if data.target.task.supervised else None
        _refuse(f"The argument {name} of {model.name}", part, _rows_of(part, data, labels), folds)


def _refuse(subject: str, part: Any, rows: Array, folds: Folds) -> None:
    if not len(rows):
        return
    # A search that makes its own folds scores every row.
    scored = np.concatenate([fold.test if len(fold.test) else fold.train for fold in folds.folds])
    shared = np.count_nonzero(np.isin(rows, scored))
    if shared > max(2, TOLERATED_SHARE * (tables.length(part) or 0)):
        raise GateUsageError(
            f"{subject} holds {shared:,} rows that are also scored, so each fit would see its own "
            "exam. Set those rows aside from X, or let the model make its own validation set from "
            "its training rows."
        )


def _tables(value: Any, data: Dataset) -> Iterator[Any]:
    if (library := package(type(value))) in ("catboost", "xgboost") and hasattr(value, "get_label"):
        yield from _tables(np.asarray(value.get_label()), data)  # a Pool or a DMatrix
    elif library == "lightgbm" and hasattr(value, "get_label"):
        yield from _tables([value.data, value.label], data)
    elif isinstance(shape := getattr(value, "shape", None), tuple):
        if shape and shape[0]:
            yield value
        target = getattr(data.given_y, "name", None)
        if isinstance(value, pd.DataFrame) and isinstance(target, str) and target in value:
            yield value[target]
    elif isinstance(value, Mapping | list | tuple) and len(value) < _FEWEST_TELLING:
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _tables(item, data)
    elif isinstance(value, list | tuple) and all(map(np.isscalar, value)):
        yield np.asarray(value)


def _rows_of(part: Any, data: Dataset, labels: list[Any] | None = None) -> Array:
    """The rows of the data that this part of X, or of y, holds.

    With `labels`, a part of X counts only if one of those tables holds y for its rows.
    """
    if part.shape[1:] and part.shape[1:] == getattr(data.X, "shape", ())[1:]:
        return _rows_of_X(part, data, labels)
    return _rows_of_y(part, data)


def _rows_of_X(part: Any, data: Dataset, labels: list[Any] | None) -> Array:
    sides = (
        Dataset(X, Target(data.target.task, np.zeros(tables.length(X) or 0)))
        for X in (data.X, tables.sliceable(part))
    )
    ours, theirs = across_sets(*sides).T
    truth = data.target.values(ours)
    labelled = (
        np.mean(as_array(other, "y")[theirs].astype(object) == truth) > _MOST_LABELS
        for other in labels or ()
        if len(ours) and other.shape[0] == part.shape[0]
        if np.prod(other.shape[1:]) == np.prod(truth.shape[1:]) and len(other.shape) < 3
    )
    return np.asarray(ours) if labels is None or any(labelled) else np.empty(0, int)


def _rows_of_y(part: Any, data: Dataset) -> Array:
    """In a pipeline, the features are transformed beforehand, and only y can tell."""
    y, none = data.given_y, np.empty(0, int)
    if part.shape[0] < _FEWEST_TELLING or y is None:
        return none
    if isinstance(part, pd.Series) and isinstance(y, pd.Series) and y.index.is_unique:
        rows: Array = y.index.get_indexer(part.index)
        if rows.min() >= 0 and np.array_equal(data.target.values(rows), part):
            return rows
    if len(part.shape) > 1 or data.target.truth.ndim > 1:
        return none
    # A stretch of y itself, if it varies too much to recur by chance.
    codes = pd.factorize(np.concatenate([data.target.values(), np.asarray(part)]))[0]
    whole, stretch = (side.astype(np.int64) for side in np.split(codes, [len(data)]))
    start, odd = divmod(whole.tobytes().find(stretch.tobytes()), whole.itemsize)
    telling = np.count_nonzero(np.diff(stretch)) >= _FEWEST_TELLING
    return np.arange(start, start + len(stretch)) if telling and not odd else none
