"""Scores each column of X as the only predictor of the target."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from pytest_modelcheck.data import columns, tables
from pytest_modelcheck.stats import giveaway
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.stats.dealing import scramble
from pytest_modelcheck.tasks.dataset import Dataset

_MOST_ROWS = 20_000
_MOST_SPARSE_COLUMNS = 500


def scores(data: Dataset, ignored: list[Any]) -> Iterator[tuple[str, float]]:
    """Each column's name, and its balanced accuracy or R² on ranks."""
    rows = _sample(data)
    for title, column in _columns(data, rows, ignored):
        yield title, _score(data, rows, column)


def persistence(data: Dataset) -> float:
    """The score of the previous row's target."""
    rows = _sample(data)
    first = data.target.truth.reshape(len(data), -1)[:, 0]
    return _score(data, rows, pd.Series(first[np.maximum(rows - 1, 0)]))


def _score(data: Dataset, rows: Array, column: pd.Series) -> float:
    targets = data.target.truth[rows].reshape(len(rows), -1).T
    units = None if data.groups is None else data.groups[rows]
    numbers = columns.numbers(column)
    bins = columns.categories(column)[0] + 1 if numbers is None else giveaway.binned(numbers)
    if data.target.task.kind == "regression":
        return max(giveaway.rank_score(bins, stats.rankdata(target), units) for target in targets)
    found = [giveaway.class_score(bins, target, units) for target in targets]
    if numbers is not None and units is None:
        found += [giveaway.neighbour_score(numbers, target) for target in targets]
    return max(found)


def _sample(data: Dataset) -> Array:
    """Enough rows to judge a column, with all of a rare class's, in an order that says nothing."""
    task, tickets = data.target.task, scramble(np.arange(len(data))) / 2.0**64
    chance: Any = _MOST_ROWS / len(data)
    if task.single_label and len(data) > _MOST_ROWS:
        chance = _MOST_ROWS / len(task.classes) / task.counts[data.target.truth]
    rows = np.flatnonzero(tickets < chance)
    return rows[np.argsort(scramble(rows + len(data)))]


def _columns(data: Dataset, rows: Array, ignored: list[Any]) -> Iterator[tuple[str, pd.Series]]:
    X = tables.take(data.X, rows)
    if sparse.issparse(X):
        X = sparse.csc_array(X)
        for index in _covering(X, data, rows):
            if index not in ignored:
                yield columns.title(index), pd.Series(X[:, [index]].toarray().ravel())
    elif (frame := columns.to_pandas(X)) is not None:
        skipped = [columns.pick(frame, label, "ignore").name for label in ignored]
        for label, column in frame.items():
            if label not in skipped:
                yield (
                    f"column {label!r}" if isinstance(label, str) else columns.title(label),
                    column,
                )


def _covering(X: Any, data: Dataset, rows: Array) -> Array:
    """The sparse columns that fill most of some class. Zeros everywhere tell no class apart."""
    task, truth = data.target.task, data.target.truth[rows]
    if task.single_label:
        members = sparse.csr_array((np.ones(len(rows)), (truth, np.arange(len(rows)))))
    else:
        members = sparse.csr_array((truth.reshape(len(rows), -1) != 0).T.astype(float))
    shares = sparse.diags(1 / np.maximum(members.sum(axis=1), 1)) @ members @ (X != 0)
    cover = shares.max(axis=0).toarray().ravel()
    return np.argsort(-cover, kind="stable")[:_MOST_SPARSE_COLUMNS]
