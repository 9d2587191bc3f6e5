"""Finds held-out rows that have a copy among the training rows."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.data import columns, tables, values
from pytest_modelcheck.data.values import Column
from pytest_modelcheck.folds.folds import Folds
from pytest_modelcheck.reuse.runtime import runtime
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.stats.copies import twins
from pytest_modelcheck.stats.dealing import scramble
from pytest_modelcheck.tasks.dataset import Dataset

TOLERATED_SHARE = 0.01
_BLOCKS = 8
_LONG_TEXT = 20


def _bits(numbers: Any, precision: Any = np.float32) -> Array:
    """In single precision at most, since one side of a pair may have been stored so."""
    narrow = values.rounded(np.asarray(numbers), precision).astype(np.float32, copy=False)
    narrow += np.float32(0)  # 0.0 for -0.0
    narrow[np.isnan(narrow)] = np.nan
    return narrow.view(np.uint32).astype(np.uint64)


def _hash_numbers(matrix: Array, positions: Array) -> Array:
    salt, step = scramble(positions), 2**16 // max(len(positions), 1) + 1
    return np.concatenate(
        [
            scramble(_bits(matrix[start : start + step]) ^ salt).sum(axis=1, dtype=np.uint64)
            for start in range(0, len(matrix), step)
        ]
    )


def cells(sides: list[Column]) -> Array:
    """One column of each table in turn, as integers that are equal where the values are."""
    precision = min(np.dtype(np.float32), *(side.precision for side in sides))
    found = []
    for side in sides:
        if side.kind == "number":
            found.append(_bits(side.values, precision))
            continue
        if side.kind == "text":
            hashes = pd.util.hash_array(side.labels, categorize=False)
            if any(other.kind == "number" for other in sides):  # a file drops the quotes of "17"
                numbers = pd.to_numeric(side.labels, errors="coerce")
                hashes = np.where(np.isnan(numbers), hashes, _bits(numbers, precision))
            hashes = hashes[np.nan_to_num(side.values).astype(np.intp)]
        else:
            hashes = side.values.view(np.uint64)
        found.append(np.where(side.missing, _bits([np.nan]), hashes))
    return np.concatenate(found)


def _hash_sparse(part: Any, start: int) -> Array:
    hashes = scramble(_bits(part.data) ^ scramble(part.indices + start))
    running = np.append(np.uint64(0), np.cumsum(hashes * (part.data != 0), dtype=np.uint64))
    return np.diff(running.take(np.asarray(part.indptr, np.intp)))


def _blocks(found: list[Any]) -> Iterator[Array]:
    """The hash of each row of each table in turn, over each of a few stretches of columns."""
    width = found[0].shape[1]
    for positions in np.array_split(np.arange(width), min(_BLOCKS, width)):
        stretch = slice(positions[0], positions[-1] + 1)
        if sparse.issparse(found[0]):
            yield np.concatenate([_hash_sparse(X[:, stretch].tocsr(), positions[0]) for X in found])
            continue
        parts = [X.iloc[:, stretch] for X in found]
        if all(columns.plain_numbers(p) and np.dtype("f2") not in set(p.dtypes) for p in parts):
            yield np.concatenate([_hash_numbers(p.to_numpy(_common(p)), positions) for p in parts])
        else:
            hashes = (
                scramble(cells([values.read(part.iloc[:, i]) for part in parts]) ^ salt)
                for i, salt in enumerate(scramble(positions))
            )
            yield sum(hashes, next(hashes))


def _common(frame: pd.DataFrame) -> Any:
    """A type for all the columns. Left alone, pandas takes objects if one is boolean."""
    return np.result_type(*set(frame.dtypes))


def _table(X: Any) -> Any:
    if isinstance(X, np.ndarray) and X.ndim > 2:
        X = X.reshape(len(X), -1)
    if sparse.issparse(X) or (table := columns.to_pandas(X)) is not None:
        return X if sparse.issparse(X) else table
    # Rows of any other form, such as images of several sizes, are compared whole.
    rows = (tables.take(X, np.array([row])) for row in range(tables.length(X) or 0))
    return pd.DataFrame({"row": [f"digest of {fingerprint(row).key}" for row in rows]})


def comparable(sets: Sequence[Dataset], *, keep_ids: bool = False) -> list[Any]:
    """Each X with the same columns in the same form, less any ids; none if there are no such."""
    found = [_table(data.X) for data in sets]
    same_width = found[0].shape[1] == found[-1].shape[1]
    if any(map(sparse.issparse, found)):
        matrices = (X if sparse.issparse(X) else sparse.csr_array(X.to_numpy(float)) for X in found)
        return list(matrices) if same_width else []
    if len(found) > 1 and not found[0].columns.equals(found[1].columns):
        if shared := columns.pair(*found):
            found = [X.iloc[:, kept] for X, kept in zip(found, np.transpose(shared), strict=True)]
        elif not same_width:
            return []
    if not keep_ids and (ids := np.all([columns.ids(X) for X in found], axis=0)).any():
        found = [X.loc[:, ~ids] for X in found]
    return found if found[0].shape[1] else []


def _telling(X: Any) -> bool:
    """With no other column to compare, only long text or measurements can be told from chance."""
    if X.shape[1] > 1 or sparse.issparse(X):
        return True
    column = values.read(X.iloc[:1000, 0])
    known = column.known
    if column.kind == "text":
        rich = np.array([len(label) >= _LONG_TEXT for label in column.labels])[known.astype(int)]
    else:
        rich = values.rounded(known.round(4), column.precision) != known
    return bool(rich.sum() > len(column) / 2)


def counted(sets: Sequence[Dataset]) -> Array:
    """Which rows of each set in turn have any weight."""
    return np.concatenate([data.counted for data in sets])


def _hashes(sets: Sequence[Dataset], found: list[Any]) -> list[Array]:
    """The blocks' hashes and then y's, for the rows that count; none if every row is different."""
    blocks: list[Array] = []
    kept = counted(sets)
    for block in _blocks(found) if found else ():
        blocks.append(block[kept])
        if len(blocks) == 1 and len(pd.unique(blocks[0])) == len(blocks[0]):
            return []
    truth = np.concatenate([data.target.truth for data in sets])[kept]
    truth = truth.reshape(len(truth), -1)
    return [*blocks, _hash_numbers(truth, np.arange(truth.shape[1]) + 2**40)] if blocks else []


def _twins(sets: Sequence[Dataset]) -> Array | None:
    found = comparable(sets)
    hashes = _hashes(sets, found) if found and _telling(found[0]) else []
    if not hashes or (among_counted := twins(hashes[:-1], hashes[-1])) is None:
        return None
    marks = np.full(len(kept := counted(sets)), -1, among_counted.dtype)
    marks[kept] = among_counted
    return marks


def _shared_wholesale(test: Dataset, train: Dataset) -> Array | None:
    """A number shared by equal rows, if one set is so largely part of the other that chance is out.

    The repeats that training has itself say how many rows chance makes equal.
    """
    sets = test, train
    if not (hashes := _hashes(sets, comparable(sets, keep_ids=True))):
        return None
    marks = np.full(len(kept := counted(sets)), -1)
    marks[kept] = pd.factorize(sum(hashes[1:], hashes[0]))[0]
    tested, trained = (pd.Series(side[side >= 0]) for side in np.split(marks, [len(test)]))
    shared = tested.isin(trained).sum() / min(len(tested), len(trained))
    same = np.array_equal(np.sort(tested), np.sort(trained))
    return marks if same or min(shared, 1) > 0.5 + trained.duplicated(keep=False).mean() else None


def _stored(what: object, sets: Sequence[Dataset], find: Callable[[], Array]) -> Array:
    def checked() -> Array:
        for data in sets:
            data.check_unchanged()
        return find()

    if any(data.X_fingerprint.user_code for data in sets):
        return find()
    keys = [(data.X_fingerprint.key, data.target.key) for data in sets]
    weightless = fingerprint(np.flatnonzero(~counted(sets))).key
    found: Array = runtime().derived((what, keys, weightless), checked)
    return found


def _pairs(marks: Array, tested: Array, trained: Array) -> Array:
    """Rows of (test row, a training row that it copies)."""
    source = np.full(int(marks.max()) + 2, -1)
    source[marks[trained]] = trained
    source[-1] = -1
    pairs: Array = np.column_stack([tested, source[marks[tested]]])
    return pairs.compress(pairs[:, 1] >= 0, axis=0)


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
    """The one answer to which rows a fitted model has seen: (scored row, training row) pairs."""

    def find() -> Array:
        if test.X_fingerprint.key == train.X_fingerprint.key:
            return np.column_stack([np.flatnonzero(test.counted)] * 2)
        marks = _shared_wholesale(test, train)
        if marks is None and (marks := _twins([test, train])) is None:
            return np.empty((0, 2), int)
        rows = np.arange(len(marks))
        found: Array = _pairs(marks, rows[: len(test)], rows[len(test) :]) - [0, len(test)]
        return found

    return _stored("copies", [test, train], find)
