"""Scores each column of X as the only predictor of the target."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from pytest_modelcheck.data import columns, tables, values
from pytest_modelcheck.data.values import Column
from pytest_modelcheck.stats import giveaway
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.stats.dealing import scramble
from pytest_modelcheck.tasks.dataset import Dataset

_MOST_ROWS = 20_000
_MOST_SPARSE_COLUMNS = 500
_ALPHA = 0.005
"""How often luck may fail a default, over all columns."""
_HIGHEST_DEFAULT = 0.999


@dataclass(frozen=True, eq=False)
class SampledTarget:
    """One column of the target in the sampled rows, and those rows' groups."""

    truth: Array
    units: Array | None

    @cached_property
    def ranks(self) -> Array:
        found: Array = stats.rankdata(self.truth)
        return found

    @cached_property
    def firsts(self) -> Array:
        return np.unique(self.truth, return_index=True)[1]


@dataclass(frozen=True)
class LeakRule:
    """One way in which a column may give the target away."""

    label: str
    """What is measured, with a place for the column's title."""
    meaning: str
    """What a high score says of the column."""
    score: Callable[[Column, SampledTarget], float]
    limit: float
    error_share: float
    """In a series, the share of the last known target's errors that an honest column makes."""
    missing_class: float = np.nan
    """The class that is missing in the honest column that this rule must allow for."""


@dataclass(frozen=True)
class Finding:
    title: str
    rule: LeakRule
    score: float
    limit: float


def _predicts_class(column: Column, y: SampledTarget) -> float:
    score = giveaway.class_score(_bins(column), y.truth, y.units)
    if column.kind == "text":
        return score
    return max(score, giveaway.neighbour_score(column.values, y.truth, y.units))


def _predicts_number(column: Column, y: SampledTarget) -> float:
    score = giveaway.rank_score(_bins(column), y.ranks, y.units)
    if column.kind == "text" or y.units is None:
        return score
    return max(score, giveaway.trend_score(column.values, y.ranks, y.units))


def _copies_number(column: Column, y: SampledTarget) -> float:
    cells = column.values
    return max(giveaway.number_match(cells, y.truth), giveaway.order_match(cells, y.firsts))


def _bins(column: Column) -> Array:
    return column.codes() + 1 if column.kind == "text" else giveaway.binned(column.values)


_PREDICTS = "predicts the target almost without error"
# The first rule of each list is the one that a limit of the user's applies to.
_FOR_CLASSES = (
    LeakRule("balanced accuracy of {} alone", _PREDICTS, _predicts_class, 0.97, 1 / 4),
    LeakRule(
        "agreement of {} with the label",
        "is nearly the label under other names: one of its values, or a blank, marks a class",
        lambda column, y: giveaway.class_match(column.values, y.truth, y.units),
        0.9,
        1 / 2,
    ),
    LeakRule(
        "share of one class for which {} is filled",
        "is filled in for one class, and hardly ever for the other",
        lambda column, y: giveaway.filled_share(~column.missing, y.truth, y.units),
        0.5,
        1 / 2,
        missing_class=0,
    ),
)
_FOR_NUMBERS = (
    LeakRule("r2 on ranks of {} alone", _PREDICTS, _predicts_number, 0.97, 1 / 4),
    LeakRule(
        "agreement of {} with the target",
        "equals the target, perhaps on another scale, in nearly all rows",
        _copies_number,
        0.9,
        1 / 2,
    ),
)


class Search:
    """A sample of one data set's rows, and the rules that suit its target."""

    def __init__(self, data: Dataset) -> None:
        self.data, self.counted = data, np.flatnonzero(data.counted)
        if data.target.task.single_label:  # any column of unique values agrees with unique answers
            sizes = data.target.task.counts[data.target.truth[self.counted]]
            self.counted = self.counted[sizes > 1]
        self.numeric = data.target.task.continuous
        self.targets = data.target.truth.reshape(len(data), -1).T
        self.rows = _sample(data, self.counted)

    def findings(self, ignore: Any, limit: float | None, *, in_time: bool) -> list[Finding]:
        """For each column and target, the first rule's score; without a `limit`, every rule's."""
        found: list[Finding] = []
        if not len(self.rows):
            return found
        units = None if self.data.groups is None else self.data.groups[self.rows]
        sources = [(title, values.read(source)) for title, source in self._columns(ignore)]
        for whole in self.targets:
            y = SampledTarget(whole[self.rows], units)
            lags = list(self._lags(whole)) if in_time and limit is None else []
            for rule in self._rules(y, default=limit is None):
                most = self._default(rule, y, lags, len(sources)) if limit is None else limit
                found += [Finding(title, rule, rule.score(c, y), most) for title, c in sources]
        return found

    def _rules(self, y: SampledTarget, *, default: bool) -> Sequence[LeakRule]:
        predicts, *copied = _FOR_NUMBERS if self.numeric else _FOR_CLASSES
        if self.numeric and np.isin(y.truth, (0, 1)).all():  # such as clicks, for a ranker
            copied = list(_FOR_CLASSES[1:])
        if not default:
            return [predicts]
        # Clusters and anomalies are meant to stand apart, and one honest column may show it.
        return [predicts, *copied] if self.data.target.task.supervised else copied

    def _default(self, rule: LeakRule, y: SampledTarget, lags: list[Array], width: int) -> float:
        def score(cells: Array) -> float:
            cells = np.where(cells == rule.missing_class, np.nan, cells)
            return rule.score(values.read(pd.Series(cells)), y)

        limit, ceiling = rule.limit, _HIGHEST_DEFAULT
        if rule in _FOR_CLASSES:
            limit = max(
                limit, giveaway.chance_accuracy(y.truth, _ALPHA / max(width * len(self.targets), 1))
            )
        if lags:
            # In a slow series, the last value predicts the next honestly. A leak does far better.
            last, itself = max(map(score, lags)), score(y.truth)
            limit = max(limit, 1 - (1 - last) * rule.error_share)
            ceiling = max(ceiling, (last + itself) / 2 if last < itself else 0)
        return min(limit, ceiling)

    def _lags(self, whole: Array) -> Iterator[Array]:
        """The last known target of each sampled row, for each way to tell series apart."""
        every, times = self.counted, self.data.times
        if times is not None:
            every = every[np.argsort(times[every], kind="stable")]
        for series in _series(self.data, every, whole[every]):
            earlier = pd.Series(whole[every], every, float).groupby(series).shift()
            # A series' first row has no past, and must not make the others look unpredictable.
            if (first := earlier.isna()).mean() < 0.5:
                lag = earlier.mask(first, earlier.groupby(series).shift(-1))
                yield lag.loc[self.rows].to_numpy()

    def _columns(self, ignore: Any) -> Iterator[tuple[str, pd.Series]]:
        X = tables.take(self.data.X, self.rows)
        if sparse.issparse(X):
            X, ignored = sparse.csc_array(X), columns.listed(ignore)
            for index in self._covering(X):
                if index not in ignored:
                    yield columns.title(index), pd.Series(X[:, [index]].toarray().ravel())
        elif (frame := columns.to_pandas(X)) is not None:
            labels = columns.listed(ignore, frame)
            skipped = {columns.find(frame, label, "ignore") for label in labels}
            for position, (label, column) in enumerate(frame.items()):
                if position not in skipped:
                    yield (
                        columns.title(f"column {label!r}" if isinstance(label, str) else label),
                        column,
                    )

    def _covering(self, X: Any) -> Array:
        """The sparse columns that fill most of some class. Zeros everywhere tell no class apart."""
        cover, filled, places = np.zeros(X.shape[1]), X != 0, np.arange(len(self.rows))
        for target in self.targets[:, self.rows]:
            classes = pd.factorize(target != 0 if self.numeric else target)[0]
            members = sparse.csr_array((1 / np.bincount(classes)[classes], (classes, places)))
            cover = np.maximum(cover, (members @ filled).max(axis=0).toarray().ravel())
        return np.argsort(-cover, kind="stable")[:_MOST_SPARSE_COLUMNS]


def _series(data: Dataset, rows: Array, target: Array) -> Iterator[Array]:
    """The ways in which rows in time order may belong to separate series, as a number for each."""
    yield np.zeros(len(rows), int)
    if data.groups is not None:
        yield data.groups[rows]
    yield np.arange(len(rows)) % giveaway.period(target)
    clock = next(columns.times(data.X), ("", None))[1] if data.times is None else data.times
    if clock is None:
        return
    moments, distinct = pd.factorize(clock[rows])
    if len(distinct) <= len(rows) / 2 and (frame := columns.to_pandas(data.X)) is not None:
        for _, source in frame.items():
            column = values.read(source)
            if column.kind == "text" or column.whole:
                # What names the series of a panel never repeats within one time.
                codes = column.codes()[rows]
                if pd.Index(codes * (len(distinct) + 1) + moments).is_unique:
                    yield codes


def _sample(data: Dataset, rows: Array) -> Array:
    """Enough rows to judge a column, with all of a rare class's, in an order that says nothing."""
    places = np.arange(len(rows))
    if len(rows) > _MOST_ROWS:
        strata = data.target.task.strata(data.target.truth[rows])
        sizes = np.bincount(strata)
        places = places[scramble(places) / 2.0**64 < _MOST_ROWS / len(sizes) / sizes[strata]]
    shuffled: Array = rows[places[np.argsort(scramble(places + len(rows)))]]
    return shuffled
