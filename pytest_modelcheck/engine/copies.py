"""Finds held-out rows that have a copy among the training rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pytest_modelcheck.engine import tables
from pytest_modelcheck.engine.dataset import Dataset
from pytest_modelcheck.engine.folds import Fold
from pytest_modelcheck.engine.runtime import runtime
from pytest_modelcheck.stats.copies import twins
from pytest_modelcheck.stats.dealing import scramble
from pytest_modelcheck.stats.sample import Array

TOLERATED_SHARE = 0.01
_BLOCKS = 8
_LONG_TEXT = 20


def _bits(numbers: Any) -> Array:
    values = np.asarray(numbers, np.float64) + 0.0  # makes a copy, and 0.0 of -0.0
    values[np.isnan(values)] = np.nan
    return values.view(np.uint64)


def _hash_numbers(matrix: Array, columns: Array) -> Array:
    salt, step = scramble(columns), max(1, 2**16 // len(columns))
    return np.concatenate(
        [
            scramble(_bits(matrix[start : start + step]) ^ salt).sum(axis=1, dtype=np.uint64)
            for start in range(0, len(matrix), step)
        ]
    )


def _hash_column(column: pd.Series, position: int) -> Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _hash_column(pd.Series(np.asarray(column)), position)
    if column.dtype.kind in "biuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
        return _hash_numbers(values[:, None], np.array([position]))
    codes, distinct = tables.categories(column)
    texts = np.array([*map(str, distinct), "\0 missing"], object)
    hashes = pd.util.hash_array(texts, categorize=False)
    salted: Array = scramble(hashes + np.uint64(position))[codes]
    return salted


def _blocks(X: Any) -> Iterator[Array]:
    """Each row's hash over each of a few stretches of columns."""
    width = X.shape[1]
    for columns in np.array_split(np.arange(width), min(_BLOCKS, width)):
        stretch = slice(columns[0], columns[-1] + 1)
        if sparse.issparse(X):
            part = X[:, stretch].tocsr()
            cells = scramble(_bits(part.data) ^ scramble(part.indices + columns[0]))
            running = np.append(np.uint64(0), np.cumsum(cells * (part.data != 0), dtype=np.uint64))
            yield np.diff(running[part.indptr])
        elif all(isinstance(d, np.dtype) and d.kind in "biuf" for d in X.dtypes.iloc[stretch]):
            yield _hash_numbers(X.iloc[:, stretch].to_numpy(), columns)
        else:
            hashes = [_hash_column(X.iloc[:, column], column) for column in columns]
            yield sum(hashes[1:], hashes[0])


def _comparable(X: Any) -> Any:
    """X as a frame or sparse matrix, or None if equal rows would mean nothing."""
    if isinstance(X, np.ndarray) and X.ndim > 2:
        X = X.reshape(len(X), -1)
    try:
        table = X if sparse.issparse(X) else tables.to_pandas(X)
    except (TypeError, ValueError):  # objects that only the user's own transformer can read
        return None
    if table is None or not table.shape[1]:
        return None
    if table.shape[1] == 1 and not sparse.issparse(table):
        # With no other column to compare, only long text or measurements can be told from chance.
        values = table.iloc[:1000, 0].tolist()
        rich = [
            len(v) >= _LONG_TEXT
            if isinstance(v, str)
            else isinstance(v, float) and v != round(v, 4)
            for v in values
        ]
        return table if np.mean(rich) > 0.5 else None
    return table


def _twins(sets: Sequence[Dataset]) -> Array | None:
    found = [_comparable(data.X) for data in sets]
    if any(X is None for X in found) or len({(X.shape[1], sparse.issparse(X)) for X in found}) > 1:
        return None
    names = [list(getattr(X, "columns", ())) for X in found]
    if names[0] != names[-1] and sorted(map(str, names[0])) == sorted(map(str, names[-1])):
        found[-1] = found[-1].loc[:, names[0]]
    blocks: list[Array] = []
    for parts in zip(*map(_blocks, found), strict=True):
        blocks.append(np.concatenate(parts))
        if len(blocks) == 1 and len(pd.unique(blocks[0])) == len(blocks[0]):
            return None
    truth = np.concatenate([data.target.truth for data in sets])
    truth = truth.reshape(len(truth), -1)
    return twins(blocks, _hash_numbers(truth, np.arange(truth.shape[1]) + 2**40))


def _pairs(marks: Array, tested: Array, trained: Array) -> Array:
    """Rows of (test row, a training row that it copies)."""
    source = np.full(int(marks.max()) + 2, -1)
    source[marks[trained]] = trained
    source[-1] = -1
    found = source[marks[tested]]
    return np.column_stack([tested, found])[found >= 0]


def across_folds(data: Dataset, folds: Sequence[Fold]) -> Array:
    def find() -> Array:
        marks = _twins([data])
        if marks is None:
            return np.empty((0, 2), int)
        pairs = [_pairs(marks, f.test, f.train) for f in folds if (marks[f.test] >= 0).any()]
        every = np.concatenate([np.empty((0, 2), int), *pairs])
        return every[np.unique(every[:, 0], return_index=True)[1]]

    if data.X_print.user_code:
        return find()
    split = [(fold.test_key, fold.train_key) for fold in folds]
    pairs: Array = runtime().derived(("copies", data.X_print.key, data.target.key, split), find)
    return pairs


def across_sets(test: Dataset, train: Dataset) -> Array:
    def find() -> Array:
        marks = _twins([test, train])
        if marks is None:
            return np.empty((0, 2), int)
        rows = np.arange(len(marks))
        found: Array = _pairs(marks, rows[: len(test)], rows[len(test) :]) - [0, len(test)]
        return found

    if test.X_print.user_code or train.X_print.user_code:
        return find()
    keys = [(data.X_print.key, data.target.key) for data in (test, train)]
    pairs: Array = runtime().derived(("copies", keys), find)
    return pairs
