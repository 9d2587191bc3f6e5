"""Refuses a split that would inflate the score, or that is not what the user meant."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import count, listing
from pytest_modelcheck.data import columns
from pytest_modelcheck.folds.folds import Fold, Folds
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.dataset import Dataset

MOST_FOLDS = 20_000
_ENOUGH_DESCENTS = 10


def refuse_too_many(folds: int) -> None:
    if folds > MOST_FOLDS:
        raise GateUsageError(f"cv has over {MOST_FOLDS:,} folds, the limit. Use k-fold instead.")


def read_pairs(pairs: Iterable[Any], data: Dataset, *, from_user: bool = True) -> tuple[Fold, ...]:
    """`from_user` says that the user's code made them, which may have confused labels with rows."""
    folds, rows = [], len(data)
    for number, pair in enumerate(pairs):
        refuse_too_many(number + 1)
        try:
            train, test = pair
        except TypeError, ValueError:
            raise GateUsageError(
                f"Fold {number + 1} of cv is not a (train, test) pair of row numbers."
            ) from None
        if from_user:
            _refuse_index_labels((train, test), data, number)
        train, test = (_row_numbers(part, rows, number) for part in (train, test))
        trained = np.zeros(rows, bool)
        trained[train] = True
        if shared := int(trained[test].sum()):
            raise GateUsageError(
                f"Fold {number + 1} tests on {count(shared, 'row')} that it also trains on, "
                "which inflates the score. Keep the two sides apart."
            )
        folds.append(Fold.of(number, train, test, rows))
    if not folds:
        raise GateUsageError(
            "cv gave no folds. A generator is spent after one use: pass the splitter, or a list."
        )
    return tuple(folds)


def _refuse_index_labels(parts: tuple[Any, Any], data: Dataset, number: int) -> None:
    """Labels of a shuffled frame are valid positions too, but those of other rows."""
    frames = (part for part in (data.X, data.given_y) if isinstance(part, pd.DataFrame | pd.Series))
    index = next((frame.index for frame in frames), None)
    if index is None or index.dtype.kind not in "iu" or index.equals(pd.RangeIndex(len(index))):
        return

    def labels(part: Any) -> bool:
        values = np.asarray(part)
        if values.ndim != 1 or values.dtype.kind not in "iu" or not np.isin(values, index).all():
            return False
        if isinstance(part, pd.Index):
            return (
                not (isinstance(part, pd.RangeIndex) or part.is_monotonic_increasing)
                or index.is_monotonic_increasing
            )
        # A mask lists labels in the frame's own order, in which positions would not come by chance.
        in_order = np.array_equal(index[index.isin(values)], values)
        descents = int(np.count_nonzero(np.diff(values) < 0))
        return in_order and descents >= min(len(values) // 4, _ENOUGH_DESCENTS) > 0

    if all(map(labels, parts)) and not all(
        np.array_equal(index[np.asarray(p) % len(index)], p) for p in parts
    ):
        raise GateUsageError(
            f"Fold {number + 1} lists index labels, but folds are row positions, and X's index is "
            "not 0, 1, 2 and so on. Convert them with X.index.get_indexer(labels), or pass masks."
        )


def _row_numbers(part: Any, rows: int, number: int) -> Array:
    found = np.asarray(part)
    if found.dtype == bool and found.shape == (rows,):
        found = np.flatnonzero(found)
    if not found.size:
        raise GateUsageError(f"Fold {number + 1} has no training rows or no test rows.")
    if (
        found.ndim != 1
        or found.dtype.kind not in "iu"
        or not -rows <= found.min() <= found.max() < rows
    ):
        raise GateUsageError(
            f"Fold {number + 1} must list row positions from 0 to {rows - 1}, not index labels."
        )
    return found.astype(np.intp) % rows


def refuse_shared_groups(folds: Folds, groups: Array) -> None:
    for fold in folds.folds:
        trained = np.bincount(groups[fold.train], minlength=len(groups)) > 0
        tested = groups[fold.test]
        if shared := len(np.unique(tested[trained[tested]])):
            raise GateUsageError(
                f"Fold {fold.number + 1} has {count(shared, 'group')} on both sides of the split, "
                "which inflates the score. Omit cv, pass a number of folds, or use a group "
                "splitter such as StratifiedGroupKFold."
            )


def refuse_training_on_the_future(folds: Folds, data: Dataset) -> None:
    """Folds that go by row order mean time order. X's own times must then bear that out."""
    if folds.by_time or not folds.time_ordered:
        return
    parts = (part for part in (data.X, data.given_y, data.given_groups) if part is not None)
    # A date that is the same in every row, or mostly missing, is in any order.
    found = [
        (name, times)
        for part in parts
        for name, times in columns.times(part)
        if np.isfinite(times).mean() > 0.5 and np.nanmin(times) < np.nanmax(times)
    ]
    # A table may have other dates, such as births, beside the one that orders it.
    if found and not any(_in_order(folds, times) for _, times in found):
        raise GateUsageError(
            "The folds train on the first rows and score the later ones, but the rows are not in "
            f"order of {listing((name for name, _ in found), 3)}, so the model would learn from "
            "the future. Pass time= and omit cv, or sort the rows by time."
        )


def refuse_later_rows(folds: Folds, times: Array) -> None:
    if not _in_order(folds, times):
        raise GateUsageError(
            f"The {folds.scheme} split trains on rows later than those that it scores, so the "
            "model would learn from the future. Omit cv, or pass TimeFolds, such as TimeFolds(5), "
            'or for one holdout, TimeFolds(1, test_size="28D").'
        )


def _in_order(folds: Folds, times: Array) -> bool:
    """Whether no fold trains on a later time than it scores. Missing times prove nothing."""
    return not any(
        np.fmax.reduce(times[fold.train]) > np.fmin.reduce(times[fold.test]) for fold in folds.folds
    )
