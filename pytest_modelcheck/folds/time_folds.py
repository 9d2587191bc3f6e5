"""The splitter for rows that have a time."""

from collections.abc import Iterator
from datetime import tzinfo
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import count
from pytest_modelcheck.data import tables
from pytest_modelcheck.data.keys import read_times
from pytest_modelcheck.data.spans import Size, Span, Timeline
from pytest_modelcheck.folds.stable_folds import requests_groups
from pytest_modelcheck.stats.arrays import Array


class TimeFolds(BaseCrossValidator):  # type: ignore[misc]
    """Scores each of the last few periods after training on all that came before it.

    Rows may come in any order, and rows of one time stay on one side, so panels work. Each size is
    a duration, such as "28D" or "3 months", or a count of distinct times.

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

    def split_times(self, times: Array, zone: tzinfo | None) -> Iterator[tuple[Array, Array]]:
        line, (size, gap, window) = Timeline(times, zone), self._sizes(zone is not None)
        size = size or Span(max(len(line) // (self.n_splits + 1), 1))
        edges = [line.start(len(line), size, n) for n in range(self.n_splits, -1, -1)]
        for number, (start, end) in enumerate(pairwise(edges), 1):
            last = line.before_gap(start, gap) if 0 <= start < end else 0
            if last <= 0 or start == end:
                fault = "no rows in its period" if 0 < start == end else "no history to train on"
                raise GateUsageError(
                    f"With {count(len(line), 'distinct time')}, fold {number} of "
                    f"{self.n_splits} has {fault}. Use fewer folds, or another test_size or gap, "
                    "as in cv=TimeFolds(3), or add history."
                )
            first = line.start(last, window) if window else 0
            train, test = (
                (a <= line.places) & (line.places < b) for a, b in ((first, last), (start, end))
            )
            yield np.flatnonzero(train), np.flatnonzero(test)

    def split_queries(
        self, times: Array, zone: tzinfo | None, queries: Array
    ) -> Iterator[tuple[Array, Array]]:
        """A query is scored in the period in which it starts, and trained on once it has ended."""
        by_query = pd.Series(times).groupby(queries)
        starts, ends = (by_query.transform(edge).to_numpy() for edge in ("min", "max"))
        for train, test in self.split_times(starts, zone):
            yield train[ends[train] < starts[test].min()], test

    def spans(self) -> str:
        """`test_size` and `gap`, in one spelling."""
        sizes = zip(("test_size", "gap"), self._sizes(dated=True), strict=False)
        return ", ".join(f"{name}={size}" for name, size in sizes if size)

    def _sizes(self, dated: bool) -> list[Span]:
        names = "test_size", "gap", "window"
        return [Span.read(n, getattr(self, n), dated=dated, zero=n == "gap") for n in names]
