"""Refuses early stopping on rows that are also scored."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.cache.libraries import package
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data import tables
from pytest_modelcheck.folds.folds import Folds
from pytest_modelcheck.safeguards.copies import TOLERATED_SHARE, across_sets
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import Target
from pytest_modelcheck.tasks.dataset import Dataset

_FEWEST_TELLING = 20


def refuse_scored_rows(data: Dataset, folds: Folds) -> None:
    for name, value in data.params.items():
        if tables.length(value) == len(data):
            continue  # each fold gets only its own training rows of it
        # A search that makes its own folds scores every row.
        scored = np.concatenate(
            [fold.test if len(fold.test) else fold.train for fold in folds.folds]
        )
        for part in _tables(value):
            shared = np.count_nonzero(np.isin(_rows_of(part, data), scored))
            if shared > max(2, TOLERATED_SHARE * (tables.length(part) or 0)):
                raise GateUsageError(
                    f"params[{name!r}] holds {shared:,} rows that are also scored, so each fit "
                    "would see its own exam. Set those rows aside from X, or let the model make "
                    "its own validation set from its training rows."
                )


def _tables(value: Any) -> Iterator[Any]:
    if package(type(value)) == "catboost" and hasattr(value, "get_label"):  # a Pool
        yield np.asarray(value.get_label())
    elif getattr(value, "shape", None):
        yield value
    elif isinstance(value, list | tuple) and len(value) < _FEWEST_TELLING:
        for item in value:
            yield from _tables(item)


def _rows_of(part: Any, data: Dataset) -> Array:
    """The rows of the data that this part of X, or of y, holds."""
    y, none = data.given_y, np.empty(0, int)
    if part.shape[1:] and part.shape[1:] == getattr(data.X, "shape", ())[1:]:
        sides = (
            Dataset(X, Target(data.target.task, np.zeros(tables.length(X) or 0)))
            for X in (data.X, tables.sliceable(part))
        )
        return across_sets(*sides)[:, 0]
    # In a pipeline, the features are transformed beforehand, and only y can tell.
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
