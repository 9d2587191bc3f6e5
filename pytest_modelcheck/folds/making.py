"""Turns every form of `cv` into checked folds."""

import copy
import warnings
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection

from pytest_modelcheck.cache.libraries import package
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.session import Settings
from pytest_modelcheck.core.text import count
from pytest_modelcheck.data import tables
from pytest_modelcheck.data.labels import ranks
from pytest_modelcheck.folds import checks
from pytest_modelcheck.folds.folds import Fold, Folds, all_rows
from pytest_modelcheck.folds.stable_folds import StableFolds, assign, holdout
from pytest_modelcheck.folds.time_folds import TimeFolds
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.stats.dealing import deal_by_id, spread_labels
from pytest_modelcheck.tasks.base import Task
from pytest_modelcheck.tasks.classes import class_name
from pytest_modelcheck.tasks.dataset import Dataset

ALL_ROWS = object()
"""As `cv`, for gates that make their own folds."""


def make_folds(cv: Any, data: Dataset, settings: Settings) -> Folds:
    if isinstance(cv, Folds):
        return cv
    if cv is ALL_ROWS:
        return all_rows(len(data))
    if cv is None and data.times is None:
        return _default(data, settings)
    folds = _given(TimeFolds() if cv is None else cv, data, settings)
    if data.times is not None:
        checks.refuse_later_rows(folds, data.times)
        folds = replace(folds, by_time=True)
    if data.groups is not None and (data.target.task.needs_groups or not folds.time_ordered):
        checks.refuse_shared_groups(folds, data.groups)
    return folds


def _given(cv: Any, data: Dataset, settings: Settings) -> Folds:
    rows = len(data)
    if isinstance(cv, TimeFolds):
        if data.times is None:
            raise GateUsageError("TimeFolds needs each row's time. Pass time=.")
        checks.refuse_too_many(cv.n_splits)
        if data.groups is not None and data.target.task.needs_groups:
            pairs = cv.split_queries(data.times, data.zone, data.groups)
        else:
            pairs = cv.split_times(data.times, data.zone)
        return Folds(checks.read_pairs(pairs, data, from_user=False), "time", spans=cv.spans())
    if isinstance(cv, Real) and not isinstance(cv, Integral):
        if not 0 < float(cv) < 1:
            raise GateUsageError(
                f"cv={cv!r} is not a share between 0 and 1. For a number of folds, pass an int."
            )
        test, train = holdout(*data.strata(np.arange(rows)), [float(cv)], settings.seed)
        return Folds((Fold.of(0, train, test, rows),), "holdout", settings.seed)
    if isinstance(cv, Integral):
        cv = _k_fold(int(cv), data)
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise GateUsageError(
            f"cv={cv!r} is not understood. Pass a number of folds, a holdout share, a splitter, "
            "(train, test) index pairs, or 'prefit'."
        )
    if hasattr(cv, "split"):
        return _from_splitter(cv, data, settings.seed)
    return Folds(checks.read_pairs(cv, data), "given")


def folds_within(cv: Any, data: Dataset, rows: Array, seed: int) -> Folds:
    """A search's own folds over some of the rows, as positions among those rows."""
    if len(rows) < len(data) and (isinstance(cv, list | tuple) or hasattr(cv, "test_fold")):
        raise GateUsageError(
            "The search's folds are fixed rows, so it cannot be repeated on part of the data, as "
            "nested cross-validation needs. Give it a splitter or a number as cv."
        )
    part = data.subset(
        rows, with_X=package(type(cv)) not in ("sklearn", "builtins", "numpy", "pytest_modelcheck")
    )
    return make_folds(5 if cv is None and data.times is None else cv, part, Settings(seed=seed))


def _default(data: Dataset, settings: Settings) -> Folds:
    task, rows = data.target.task, len(data)
    classes, groups = data.strata(np.arange(rows))
    limits = [(rows, f"there are only {count(rows, 'row')}")]
    if task.single_label:
        limits.append(_rarest_class(task))
    if groups is not None:
        size = int(groups.max()) + 1
        limits.append((size, f"there {'is' if size == 1 else 'are'} only {count(size, 'group')}"))
    most, reason = min(limits)
    if most < 2:
        raise GateUsageError(f"Cannot cross-validate: {reason}. Add rows, or drop or merge them.")
    n_splits = min(most, settings.folds)
    notes = (f"{n_splits} folds, not {settings.folds}: {reason}.",) if most < settings.folds else ()
    scheme = "grouped" if groups is not None else "stratified" if classes.any() else "shuffled"
    if data.ids is not None and groups is None:
        dealt, scheme = deal_by_id(data.row_keys, classes, n_splits, settings.seed), "id-hashed"
    else:
        dealt = assign(classes, groups, StableFolds(n_splits, settings.seed))

    def as_folds(dealt: Array) -> Folds:
        tests = (np.flatnonzero(dealt == fold).astype(np.int32) for fold in range(n_splits))
        folds = tuple(Fold(number, test, rows) for number, test in enumerate(tests))
        return Folds(folds, scheme, settings.seed, notes)

    if data.target.truth.ndim == 1 or not len(task.classes):
        return as_folds(dealt)
    units = np.arange(rows) if groups is None else groups
    labels = pd.DataFrame(data.target.truth > 0).groupby(units).any().to_numpy()
    spread = spread_labels(dealt[np.unique(units, return_index=True)[1]], labels, n_splits)
    return replace(as_folds(spread[units]), as_dealt=as_folds(dealt))


def _rarest_class(task: Task) -> tuple[int, str]:
    """Its rows, which limit the number of folds, and that reason in words."""
    # In a long tail, a class of one row can never be both learned and scored, so it sets no limit.
    usable = np.flatnonzero(task.counts > 1)
    among = usable if len(usable) > 1 else np.arange(len(task.counts))
    rarest = int(among[task.counts[among].argmin()])
    size = int(task.counts[rarest])
    doubt = ' (for a regression, pass task="regression")' if task.guessed else ""
    return size, f"class {class_name(task, rarest)} has only {count(size, 'row')}{doubt}"


def _k_fold(n_splits: int, data: Dataset) -> Any:
    if n_splits < 2:
        raise GateUsageError(f"cv={n_splits} is too few folds. For one holdout, pass cv=0.2.")
    grouped = "" if data.groups is None else "Group"
    stratified = data.target.task.single_label and (data.stratified or grouped)
    return getattr(model_selection, f"{'Stratified' * bool(stratified)}{grouped}KFold")(n_splits)


def _from_splitter(cv: Any, data: Dataset, seed: int) -> Folds:
    name = type(cv).__name__
    if getattr(cv, "random_state", seed) is None and getattr(cv, "shuffle", True):
        cv = copy.copy(cv)
        cv.random_state = seed
    elif isinstance(getattr(cv, "random_state", None), np.random.RandomState):
        cv = copy.deepcopy(cv)
    own, groups = package(type(cv)) != "sklearn", data.given_groups
    if groups is not None and own:
        groups = tables.duplicate(groups)
    elif groups is not None:  # it goes by the labels' order alone, and cannot sort every kind
        groups = ranks(groups)[0]
    arguments = data.X, data.y(np.arange(len(data)), as_given=own), groups
    try:
        with warnings.catch_warnings():
            # What matters is whether groups end up shared, and that is checked.
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            if hasattr(cv, "get_n_splits"):
                checks.refuse_too_many(cv.get_n_splits(*arguments))
            folds = checks.read_pairs(cv.split(*arguments), data, from_user=own)
    except GateUsageError:
        raise
    except ValueError as error:
        raise GateUsageError(f"{name} cannot split this data: {error}") from error
    used = getattr(cv, "random_state", None)
    spans = f"gap={cv.gap}" if isinstance(cv, model_selection.TimeSeriesSplit) and cv.gap else ""
    return Folds(folds, name, int(used) if isinstance(used, Integral) else None, spans=spans, cv=cv)
