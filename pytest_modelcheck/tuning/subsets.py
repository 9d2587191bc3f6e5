"""Nested subsets of each fold's training rows, for learning curves."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.evaluations.cross_validated import CrossValidated
from pytest_modelcheck.folds.folds import Fold, Folds
from pytest_modelcheck.folds.stable_folds import shuffled
from pytest_modelcheck.safeguards.sizes import refuse_many_fits
from pytest_modelcheck.stats.arrays import Array


def growing(base: CrossValidated, train_sizes: Iterable[float], shuffle: bool) -> list[Folds]:
    """The folds at each size, from the smallest."""
    folds = base.folds.folds
    full = folds[0].train_size
    sizes = np.unique(np.asarray(list(train_sizes) if isinstance(train_sizes, Iterable) else []))
    shares = sizes.dtype.kind == "f"
    if sizes.dtype.kind not in "fiu" or not (
        len(sizes) and sizes[0] > 0 and sizes[-1] <= (1 if shares else full)
    ):
        raise GateUsageError(
            f"train_sizes must be shares above 0 and up to 1.0, or counts from 1 to {full:,}."
        )
    counts = np.maximum((sizes * full).astype(int), 1) if shares else sizes
    counts, first = np.unique(counts, return_index=True)
    refuse_many_fits(len(counts) * len(folds))
    columns = []
    for fold in folds:
        wanted = counts
        if shuffle:  # the last point is then the whole fold, which other gates have fitted already
            own = np.maximum((sizes[first] * fold.train_size).astype(int), 1) if shares else counts
            whole = (counts == full) & (shares or not base.folds.time_ordered)
            wanted = np.where(whole, fold.train_size, own)
        columns.append(_nested(base, fold, wanted, shuffle))
    # Whole groups can make two sizes the same in a fold, where a step would then gain nothing.
    steps: list[tuple[Fold, ...]] = []
    for step in reversed(list(zip(*columns, strict=True))):
        if not steps or all(
            a.train_size < b.train_size for a, b in zip(step, steps[0], strict=True)
        ):
            steps.insert(0, step)
    return [replace(base.folds, folds=step) for step in steps]


def _nested(base: CrossValidated, fold: Fold, sizes: Array, shuffle: bool) -> list[Fold]:
    data, train = base.data, fold.train
    if not shuffle:
        subsets = [train[:size] for size in sizes]
    elif base.folds.time_ordered:
        in_time = (
            np.sort(train)
            if data.times is None
            else train[data.times[train].argsort(kind="stable")]
        )
        subsets = [np.sort(in_time[-size:]) for size in sizes]  # the most recent rows
    else:
        classes, groups = data.strata(train)
        order, cuts = shuffled(classes, groups, base.seed)
        # Even the smallest subset has a row of each class.
        least = np.unique(classes[order], return_index=True)[1].max() + 1
        ends = cuts[np.searchsorted(cuts, np.maximum(sizes, least)).clip(max=len(cuts) - 1)]
        subsets = [train[np.sort(order[:end])] for end in ends]
    return [
        fold if len(rows) == len(train) else Fold.of(fold.number, rows, fold.test, fold.rows)
        for rows in subsets
    ]
