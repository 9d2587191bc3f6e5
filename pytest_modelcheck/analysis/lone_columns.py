"""Scores each column of X as the only predictor of the target."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from pytest_modelcheck.data import columns, tables, values
from pytest_modelcheck.stats import giveaway
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.stats.dealing import scramble
from pytest_modelcheck.tasks.dataset import Dataset

_MOST_ROWS = 20_000
_MOST_SPARSE_COLUMNS = 500


def scores(data: Dataset, ignore: Any) -> Iterator[tuple[str, float]]:
    """Each column's name, and its balanced accuracy or R² on ranks."""
    rows = _sample(data)
    score = _scorer(data, rows)
    for title, source in _columns(data, rows, ignore):
        yield title, score(source)


def counted(data: Dataset) -> Array:
    """The rows that have any weight."""
    return np.arange(len(data)) if data.weights is None else np.flatnonzero(data.weights)


def persistence(data: Dataset) -> tuple[float, float]:
    """The score of the last known target of each row's series, and that of the target itself."""
    rows, every = _sample(data), counted(data)
    score, target = _scorer(data, rows), data.target.truth.reshape(len(data), -1)[:, 0]
    best = -np.inf
    for series in _series(data, every, target[every]):
        earlier = pd.Series(target[every], every, float).groupby(series).shift()
        # A series' first row has no past, and must not make the others look unpredictable.
        first, lag = earlier.isna().to_numpy(), earlier.to_numpy(copy=True)
        if first.mean() < 0.5:
            lag[first] = earlier.groupby(series).shift(-1).to_numpy()[first]
            best = max(best, score(pd.Series(lag[np.searchsorted(every, rows)])))
    return best, score(pd.Series(target[rows]))


def _series(data: Dataset, rows: Array, target: Array) -> Iterator[Array]:
    """The ways in which rows in time order may belong to separate series, as a number for each."""
    yield np.zeros(len(rows), int)
    if data.groups is not None:
        yield data.groups[rows]
    yield np.arange(len(rows)) % giveaway.period(target)
    if (clock := next(columns.times(data.X), None)) is None:
        return
    moments, distinct = pd.factorize(clock[1][rows])
    if len(distinct) <= len(rows) / 2 and (frame := columns.as_table(data.X)) is not None:
        for _, source in frame.items():
            column = values.read(source)
            if column.kind == "text" or column.whole:
                # What names the series of a panel never repeats within one time.
                codes = column.codes()[rows]
                if pd.Index(codes * (len(distinct) + 1) + moments).is_unique:
                    yield codes


def _scorer(data: Dataset, rows: Array) -> Callable[[pd.Series], float]:
    targets = data.target.truth[rows].reshape(len(rows), -1).T
    units = None if data.groups is None else data.groups[rows]
    numeric = data.target.task.continuous
    if numeric:
        targets = stats.rankdata(targets, axis=1)

    def score(source: pd.Series) -> float:
        column = values.read(source)
        ordered = column.kind != "text"
        bins = giveaway.binned(column.values) if ordered else column.codes() + 1
        by_bin = giveaway.rank_score if numeric else giveaway.class_score
        found = [by_bin(bins, target, units) for target in targets]
        if ordered and not numeric:
            found += [giveaway.neighbour_score(column.values, target, units) for target in targets]
        elif ordered and units is not None:
            found += [giveaway.trend_score(column.values, target, units) for target in targets]
        return max(found)

    return score


def _sample(data: Dataset) -> Array:
    """Enough rows to judge a column, with all of a rare class's, in an order that says nothing."""
    task, rows = data.target.task, counted(data)
    places = np.arange(len(rows))
    chance: Any = _MOST_ROWS / len(rows)
    if task.single_label and len(rows) > _MOST_ROWS:
        truth = data.target.truth[rows]
        chance = _MOST_ROWS / len(task.classes) / np.bincount(truth)[truth]
    places = places[scramble(places) / 2.0**64 < chance]
    shuffled: Array = rows[places[np.argsort(scramble(places + len(rows)))]]
    return shuffled


def _columns(data: Dataset, rows: Array, ignore: Any) -> Iterator[tuple[str, pd.Series]]:
    X = tables.take(data.X, rows)
    if sparse.issparse(X):
        X, ignored = sparse.csc_array(X), columns.listed(ignore)
        for index in _covering(X, data, rows):
            if index not in ignored:
                yield columns.title(index), pd.Series(X[:, [index]].toarray().ravel())
    elif (frame := columns.to_pandas(X)) is not None:
        skipped = {columns.find(frame, label, "ignore") for label in columns.listed(ignore, frame)}
        for position, (label, column) in enumerate(frame.items()):
            if position not in skipped:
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
