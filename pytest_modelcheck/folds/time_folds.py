"""The splitter for rows that have a time."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import count
from pytest_modelcheck.data import tables
from pytest_modelcheck.data.keys import read_times
from pytest_modelcheck.folds.stable_folds import requests_groups
from pytest_modelcheck.stats.arrays import Array

type Size = int | str | timedelta | None
_HOUR = 3600e6
_MONTHS = re.compile(r"[\d ](m|MS)$")
"""pandas reads these as minutes and milliseconds."""


class TimeFolds(BaseCrossValidator):  # type: ignore[misc]
    """Scores each of the last few periods after training on all that came before it.

    Rows may come in any order, and rows of one time stay on one side, so panels work. Each size is
    a duration, such as "28D", or a count of distinct times.

    Args:
        test_size: The length of each scored period. By default the history is cut into
            `n_splits + 1` parts with equally many distinct times.
        gap: Left out before each scored period, such as the time that labels take to arrive.
        window: The most history to train on.

    Gates give it their `time=`. In scikit-learn's own functions, pass the times as `groups=`.
    """

    def __init__(
        self, n_splits: int = 5, *, test_size: Size = None, gap: Size = 0, window: Size = None
    ) -> None:
        if not isinstance(n_splits, int | np.integer) or n_splits < 1:
            raise GateUsageError(f"n_splits must be a whole number of 1 or more, not {n_splits!r}.")
        self.n_splits, self.test_size, self.gap, self.window = n_splits, test_size, gap, window
        self._sizes(dated=True)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return int(self.n_splits)

    def get_metadata_routing(self) -> Any:
        return requests_groups(self)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the training and test rows of each fold. `groups` holds each row's time."""
        if groups is None and isinstance(getattr(X, "index", None), pd.DatetimeIndex):
            groups = X.index
        if groups is None:
            raise GateUsageError("TimeFolds needs each row's time: pass it as groups=.")
        tables.check_aligned(X=X, time=groups)
        return self.split_times(*read_times(groups))

    def split_times(self, times: Array, dated: bool) -> Iterator[tuple[Array, Array]]:
        distinct, place = np.unique(times, return_inverse=True)
        size, gap, window = self._sizes(dated)
        size = size or max(len(distinct) // (self.n_splits + 1), 1)
        # Between daily times, a day is an hour longer or shorter when the clocks change.
        slack = _HOUR if np.diff(distinct).min(initial=np.inf) >= 23 * _HOUR else 0

        def back(end: int, span: float) -> int:
            """Where a span starts that ends with the time before `end`."""
            if isinstance(span, int):
                return end - span
            return int(np.searchsorted(distinct, distinct[end - 1] - span + slack, "right"))

        edges = [back(len(distinct), size * n) for n in range(self.n_splits, -1, -1)]
        for number, (start, end) in enumerate(pairwise(edges), 1):
            last = start - gap if isinstance(gap, int) else 0
            if start < end and not isinstance(gap, int):
                last = int(np.searchsorted(distinct, distinct[max(start, 0)] - gap - slack))
            if last <= 0 or start == end:
                fault = "no rows in its period" if 0 < start == end else "no history to train on"
                raise GateUsageError(
                    f"With {count(len(distinct), 'distinct time')}, fold {number} of "
                    f"{self.n_splits} has {fault}. Use fewer folds, or another test_size or gap, "
                    "as in cv=TimeFolds(3), or add history."
                )
            first = back(last, window) if window else 0
            train, test = ((a <= place) & (place < b) for a, b in ((first, last), (start, end)))
            yield np.flatnonzero(train), np.flatnonzero(test)

    def split_queries(
        self, times: Array, dated: bool, queries: Array
    ) -> Iterator[tuple[Array, Array]]:
        """A query is scored in the period in which it starts, and trained on once it has ended."""
        by_query = pd.Series(times).groupby(queries)
        starts, ends = (by_query.transform(edge).to_numpy() for edge in ("min", "max"))
        for train, test in self.split_times(starts, dated):
            yield train[ends[train] < starts[test].min()], test

    def spans(self) -> str:
        """`test_size` and `gap`, in one spelling."""
        sizes = zip(("test_size", "gap"), self._sizes(dated=True), strict=False)
        return ", ".join(
            f"{name}={size}" if isinstance(size, int) else f"{name}={size / (24 * _HOUR):g}D"
            for name, size in sizes
            if size
        )

    def _sizes(self, dated: bool) -> list[float]:
        """An int counts distinct times, and a float is microseconds."""
        return [_size(name, getattr(self, name), dated) for name in ("test_size", "gap", "window")]


def _size(name: str, value: Any, dated: bool) -> float:
    if value is None:
        return 0
    size: float = -1
    if isinstance(value, int | np.integer) and not isinstance(value, bool | np.timedelta64):
        size = int(value)
    elif isinstance(value, timedelta | np.timedelta64) or (
        str(value)[-1:].isalpha() and not _MONTHS.search(str(value))
    ):
        with suppress(ValueError):
            size = pd.Timedelta(value) / pd.Timedelta(microseconds=1)
    if not (size > 0 or (size == 0 and name == "gap")):
        raise GateUsageError(
            f'{name}={value!r} must be a duration such as "28D", or a count of distinct times. '
            "Months differ in length, so write them as days."
        )
    if isinstance(size, float) and not dated:
        raise GateUsageError(
            f"{name}={value!r} is a duration, but the times are plain numbers. Pass a count of "
            "distinct times, or times as dates."
        )
    return size
