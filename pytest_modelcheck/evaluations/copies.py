"""Finds held-out rows that have a copy among the training rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pytest_modelcheck.data import columns
from pytest_modelcheck.fitting.runtime import runtime
from pytest_modelcheck.folds.folds import Folds
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.stats.copies import twins
from pytest_modelcheck.stats.dealing import scramble
from pytest_modelcheck.tasks.dataset import Dataset

TOLERATED_SHARE = 0.01
_BLOCKS = 8
_LONG_TEXT = 20


def _bits(numbers: Any) -> Array:
    """In single precision, since one side of a pair may have been stored so."""
    with np.errstate(over="ignore"):
        values = np.asarray(numbers, np.float32) + np.float32(0)  # a copy, with 0.0 for -0.0
    values[np.isnan(values)] = np.nan
    return values.view(np.uint32).astype(np.uint64)


def _hash_numbers(matrix: Array, positions: Array) -> Array:
    salt, step = scramble(positions), max(1, 2**16 // len(positions))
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
    codes, distinct = columns.categories(column)
    texts = np.array([*map(str, distinct), "\0 missing"], object)
    hashes = pd.util.hash_array(texts, categorize=False)
    salted: Array = scramble(hashes + np.uint64(position))[codes]
    return salted


def _blocks(X: Any) -> Iterator[Array]:
    """Each row's hash over each of a few stretches of columns."""
    width = X.shape[1]
    for positions in np.array_split(np.arange(width), min(_BLOCKS, width)):
        stretch = slice(positions[0], positions[-1] + 1)
        if sparse.issparse(X):
            part = X[:, stretch].tocsr()
            cells = scramble(_bits(part.data) ^ scramble(part.indices + positions[0]))
            running = np.append(np.uint64(0), np.cumsum(cells * (part.data != 0), dtype=np.uint64))
            yield np.diff(running[part.indptr])
        elif all(isinstance(d, np.dtype) and d.kind in "biuf" for d in X.dtypes.iloc[stretch]):
            yield _hash_numbers(X.iloc[:, stretch].to_numpy(), positions)
        else:
            hashes = [_hash_column(X.iloc[:, column], column) for column in positions]
            yield sum(hashes[1:], hashes[0])


def _table(X: Any) -> Any:
    if isinstance(X, np.ndarray) and X.ndim > 2:
        X = X.reshape(len(X), -1)
    try:
        return X if sparse.issparse(X) else columns.to_pandas(X)
    except (TypeError, ValueError):  # objects that only the user's own transformer can read
        return None


def _comparable(sets: Sequence[Dataset], *, keep_ids: bool = False) -> list[Any]:
    """Each X with the same columns in the same form, less any ids; none if there are no such."""
    found = [_table(data.X) for data in sets]
    if any(X is None for X in found) or len({X.shape[1] for X in found}) > 1:
        return []
    if any(map(sparse.issparse, found)):
        return [X if sparse.issparse(X) else sparse.csr_array(X.to_numpy(float)) for X in found]
    names = [list(X.columns) for X in found]
    if names[0] != names[-1] and sorted(map(str, names[0])) == sorted(map(str, names[-1])):
        found[-1] = found[-1].loc[:, names[0]]
    if not keep_ids and (ids := np.all([columns.ids(X) for X in found], axis=0)).any():
        found = [X.loc[:, ~ids] for X in found]
    return found if found[0].shape[1] else []


def _telling(X: Any) -> bool:
    """With no other column to compare, only long text or measurements can be told from chance."""
    if X.shape[1] > 1 or sparse.issparse(X):
        return True
    rich = [
        len(v) >= _LONG_TEXT if isinstance(v, str) else isinstance(v, float) and v != round(v, 4)
        for v in X.iloc[:1000, 0].tolist()
    ]
    return bool(np.mean(rich) > 0.5)


def _hashes(sets: Sequence[Dataset], found: list[Any]) -> list[Array]:
    """The blocks' hashes and then y's, for all the sets' rows; none if every row is different."""
    blocks: list[Array] = []
    for parts in zip(*map(_blocks, found), strict=True):
        blocks.append(np.concatenate(parts))
        if len(blocks) == 1 and len(pd.unique(blocks[0])) == len(blocks[0]):
            return []
    truth = np.concatenate([data.target.truth for data in sets])
    truth = truth.reshape(len(truth), -1)
    return [*blocks, _hash_numbers(truth, np.arange(truth.shape[1]) + 2**40)] if blocks else []


def _twins(sets: Sequence[Dataset]) -> Array | None:
    found = _comparable(sets)
    hashes = _hashes(sets, found) if found and _telling(found[0]) else []
    return twins(hashes[:-1], hashes[-1]) if hashes else None


def mostly_shared(test: Dataset, train: Dataset) -> bool:
    """Whether one set is largely part of the other, beyond the repeats that training has itself."""

    def find() -> Array:
        if not (hashes := _hashes([test, train], _comparable([test, train], keep_ids=True))):
            return np.array([False])
        tested, trained = np.split(sum(hashes[1:], hashes[0]), [len(test)])
        repeats = pd.Series(trained).duplicated(keep=False).mean()
        shared = pd.Series(tested).isin(trained).sum() / min(len(test), len(train))
        return np.array([min(shared, 1) > 0.5 + repeats])

    return test.X_print.key == train.X_print.key or bool(_stored("shared", [test, train], find)[0])


def _stored(what: object, sets: Sequence[Dataset], find: Callable[[], Array]) -> Array:
    def checked() -> Array:
        for data in sets:
            data.check_unchanged()
        return find()

    if any(data.X_print.user_code for data in sets):
        return find()
    keys = [(data.X_print.key, data.target.key) for data in sets]
    found: Array = runtime().derived((what, keys), checked)
    return found


def _pairs(marks: Array, tested: Array, trained: Array) -> Array:
    """Rows of (test row, a training row that it copies)."""
    source = np.full(int(marks.max()) + 2, -1)
    source[marks[trained]] = trained
    source[-1] = -1
    found = source[marks[tested]]
    return np.column_stack([tested, found])[found >= 0]


def across_folds(data: Dataset, folds: Folds) -> Array:
    def find() -> Array:
        marks = _twins([data])
        if marks is None:
            return np.empty((0, 2), int)
        pairs = [_pairs(marks, f.test, f.train) for f in folds.folds if (marks[f.test] >= 0).any()]
        every = np.concatenate([np.empty((0, 2), int), *pairs])
        return every[np.unique(every[:, 0], return_index=True)[1]]

    return _stored(folds.keys, [data], find)


def across_sets(test: Dataset, train: Dataset) -> Array:
    def find() -> Array:
        marks = _twins([test, train])
        if marks is None:
            return np.empty((0, 2), int)
        rows = np.arange(len(marks))
        found: Array = _pairs(marks, rows[: len(test)], rows[len(test) :]) - [0, len(test)]
        return found

    return _stored("copies", [test, train], find)
