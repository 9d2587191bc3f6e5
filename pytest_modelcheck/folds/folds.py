"""Turns every form of `cv` into checked folds."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
import xxhash
from sklearn import model_selection

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.session import Settings
from pytest_modelcheck.core.text import count
from pytest_modelcheck.data import tables
from pytest_modelcheck.folds.stable_folds import StableFolds, assign, holdout, strata
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.dataset import Dataset
from pytest_modelcheck.tasks.target import Target

MOST_FOLDS = 20_000
ALL_ROWS = object()
"""As `cv`, for gates that make their own folds."""


@dataclass(frozen=True, eq=False)
class Fold:
    number: int
    """From zero. It is added to the seed; messages count from one."""
    test: Array
    rows: int
    listed_train: Array | None = None
    """None means all other rows, in order, which keeps leave-one-out linear in memory."""

    @classmethod
    def of(cls, number: int, train: Array, test: Array, rows: int) -> Fold:
        rest = len(train) + len(test) == rows and all((np.diff(p) > 0).all() for p in (train, test))
        return cls(number, test.astype(np.int32), rows, None if rest else train.astype(np.int32))

    @property
    def train(self) -> Array:
        if self.listed_train is not None:
            return self.listed_train
        kept = np.ones(self.rows, bool)
        kept[self.test] = False
        return np.flatnonzero(kept)

    @property
    def train_size(self) -> int:
        return self.rows - len(self.test) if self.listed_train is None else len(self.listed_train)

    @cached_property
    def test_key(self) -> str:
        return xxhash.xxh3_128_hexdigest(self.test.astype("<i4").data)

    @cached_property
    def train_key(self) -> str:
        if self.listed_train is None:
            return f"not {self.test_key}"
        return xxhash.xxh3_128_hexdigest(self.listed_train.astype("<i4").data)


@dataclass(frozen=True, eq=False)
class Folds:
    folds: tuple[Fold, ...]
    scheme: str
    """How the folds were made, without their count or seed: `stratified`, `KFold`, ..."""
    seed: int | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.folds)

    @cached_property
    def time_ordered(self) -> bool:
        """Every fold trains only on rows before its test rows."""
        return len(self) > 1 and all(fold.train.max() < fold.test.min() for fold in self.folds)

    @property
    def keys(self) -> list[tuple[str, str]]:
        """Equal only for folds of the same rows."""
        return [(fold.test_key, fold.train_key) for fold in self.folds]

    @property
    def overlap(self) -> float:
        """n_test / n_train."""
        return sum(len(f.test) for f in self.folds) / sum(f.train_size for f in self.folds)

    def describe(self) -> str:
        if len(self) > 1:
            return f"{len(self):,} {self.scheme} folds"
        return f"one holdout of {count(len(self.folds[0].test), 'row')}"


def all_rows(rows: int) -> Folds:
    """One fold that trains on everything and tests on nothing."""
    return Folds((Fold(0, np.empty(0, np.int32), rows),), "none")


def make_folds(cv: Any, X: Any, target: Target, groups: Array | None, settings: Settings) -> Folds:
    rows = len(target.truth)
    if isinstance(cv, Folds):
        return cv
    if cv is ALL_ROWS:
        return all_rows(rows)
    if cv is None:
        return _default(target, groups, settings)
    if isinstance(cv, Real) and not isinstance(cv, Integral):
        if not 0 < float(cv) < 1:
            raise GateUsageError(
                f"cv={cv!r} is not a share between 0 and 1. For a number of folds, pass an int."
            )
        classes = strata(target.truth if target.task.single_label else None, rows, 1)
        test, train = holdout(classes, groups, [float(cv)], settings.seed)
        return Folds((Fold.of(0, train, test, rows),), "holdout", settings.seed)
    if isinstance(cv, Integral):
        cv = _counted(int(cv), target, groups)
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise GateUsageError(
            f"cv={cv!r} is not understood. Pass a number of folds, a holdout share, a splitter, "
            "(train, test) index pairs, or 'prefit'."
        )
    if hasattr(cv, "split"):
        folds = _from_splitter(cv, X, target, groups, settings.seed)
    else:
        folds = Folds(_checked(cv, rows), "given")
    if groups is not None and not folds.time_ordered:
        _refuse_shared_groups(folds, groups)
    return folds


def folds_within(cv: Any, data: Dataset, rows: Array, seed: int) -> Folds:
    """A search's own folds over some of the rows, as positions among those rows."""
    if len(rows) < len(data) and (isinstance(cv, list | tuple) or hasattr(cv, "test_fold")):
        raise GateUsageError(
            "The search's folds are fixed rows, so it cannot be repeated on part of the data, as "
            "nested cross-validation needs. Give it a splitter or a number as cv."
        )
    task, truth = data.target.task, data.target.truth[rows]
    if task.single_label:
        task = replace(task, counts=np.bincount(truth, minlength=len(task.classes)))
    groups = data.strata(rows)[1]
    ignores_X = type(cv).__module__.partition(".")[0] in ("sklearn", "builtins", "numpy")
    X = rows if ignores_X else tables.take(data.X, rows)
    return make_folds(5 if cv is None else cv, X, Target(task, truth), groups, Settings(seed=seed))


def _default(target: Target, groups: Array | None, settings: Settings) -> Folds:
    task, rows = target.task, len(target.truth)
    limits = [(rows, f"there are only {count(rows, 'row')}")]
    if groups is not None:
        size = int(groups.max()) + 1
        limits.append((size, f"there {'is' if size == 1 else 'are'} only {count(size, 'group')}"))
    if task.single_label:
        rarest = int(task.counts.argmin())
        size = int(task.counts[rarest])
        limits.append((size, f"class {task.label(rarest)} has only {count(size, 'row')}"))
    most, reason = min(limits)
    if most < 2:
        raise GateUsageError(f"Cannot cross-validate: {reason}. Add rows, or drop or merge them.")
    n_splits = min(most, settings.folds)
    notes = (f"{n_splits} folds, not {settings.folds}: {reason}.",) if most < settings.folds else ()
    classes = strata(target.truth if task.single_label else None, rows, n_splits)
    dealt = assign(classes, groups, StableFolds(n_splits, settings.seed))
    tests = (np.flatnonzero(dealt == fold).astype(np.int32) for fold in range(n_splits))
    scheme = "grouped" if groups is not None else "stratified" if task.single_label else "shuffled"
    folds = tuple(Fold(number, test, rows) for number, test in enumerate(tests))
    return Folds(folds, scheme, settings.seed, notes)


def _counted(n_splits: int, target: Target, groups: Array | None) -> Any:
    if n_splits < 2:
        raise GateUsageError(f"cv={n_splits} is too few folds. For one holdout, pass cv=0.2.")
    stratified = "Stratified" if target.task.single_label else ""
    grouped = "" if groups is None else "Group"
    return getattr(model_selection, f"{stratified}{grouped}KFold")(n_splits)


def _from_splitter(cv: Any, X: Any, target: Target, groups: Array | None, seed: int) -> Folds:
    name = type(cv).__name__
    if getattr(cv, "random_state", seed) is None and getattr(cv, "shuffle", True):
        cv = copy.copy(cv)
        cv.random_state = seed
    elif isinstance(getattr(cv, "random_state", None), np.random.RandomState):
        cv = copy.deepcopy(cv)
    arguments = X, target.values(), groups
    try:
        with warnings.catch_warnings():
            # What matters is whether groups end up shared, and that is checked.
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            if hasattr(cv, "get_n_splits"):
                _refuse_too_many(cv.get_n_splits(*arguments))
            folds = _checked(cv.split(*arguments), len(target.truth))
    except GateUsageError:
        raise
    except ValueError as error:
        raise GateUsageError(f"{name} cannot split this data: {error}") from error
    used = getattr(cv, "random_state", None)
    return Folds(folds, name, int(used) if isinstance(used, Integral) else None)


def _refuse_too_many(folds: int) -> None:
    if folds > MOST_FOLDS:
        raise GateUsageError(f"cv has over {MOST_FOLDS:,} folds, the limit. Use k-fold instead.")


def _checked(pairs: Iterable[Any], rows: int) -> tuple[Fold, ...]:
    folds = []
    for number, pair in enumerate(pairs):
        _refuse_too_many(number + 1)
        try:
            train, test = pair
        except (TypeError, ValueError):
            raise GateUsageError(
                f"Fold {number + 1} of cv is not a (train, test) pair of row numbers."
            ) from None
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


def _refuse_shared_groups(folds: Folds, groups: Array) -> None:
    for fold in folds.folds:
        trained = np.bincount(groups[fold.train], minlength=len(groups)) > 0
        tested = groups[fold.test]
        if shared := len(np.unique(tested[trained[tested]])):
            raise GateUsageError(
                f"Fold {fold.number + 1} has {count(shared, 'group')} on both sides of the split, "
                "which inflates the score. Omit cv, pass a number of folds, or use a group "
                "splitter such as StratifiedGroupKFold."
            )
