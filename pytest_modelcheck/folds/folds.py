"""Folds: which rows each fit trains on, and which it is scored on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xxhash

from pytest_modelcheck.core.text import count
from pytest_modelcheck.stats.arrays import Array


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
    by_time: bool = False
    """They were checked against the rows' times, and train on no later row than they score."""
    spans: str = ""
    """The sizes that say how far ahead the model predicts, such as `gap=7`."""
    remakable: bool = False
    """They follow from `cv`, y and the groups alone."""
    cv: Any = None
    as_dealt: Folds | None = None
    """With several labels a row: the folds before rows were moved to give each fold each label."""

    def __len__(self) -> int:
        return len(self.folds)

    @cached_property
    def time_ordered(self) -> bool:
        """Every fold trains only on rows before its test rows, by time or else by position."""
        earlier = (f.train_size and f.train.max() < f.test.min() for f in self.folds)
        return self.by_time or (len(self) > 1 and all(earlier))

    @property
    def keys(self) -> list[tuple[str, str]]:
        """Equal only for folds of the same rows."""
        return [(fold.test_key, fold.train_key) for fold in self.folds]

    @property
    def overlap(self) -> float:
        """n_test / n_train."""
        trained = sum(f.train_size for f in self.folds)
        return sum(len(f.test) for f in self.folds) / trained if trained else 0.0

    def among(self, rows: Array) -> Folds:
        """The folds within some rows, as positions among those. Any with no held-out row goes."""
        place = np.full(self.folds[0].rows, -1)
        place[rows] = np.arange(len(rows))
        parts = ((fold.number, place[fold.train], place[fold.test]) for fold in self.folds)
        kept = (Fold.of(n, a[a >= 0], b[b >= 0], len(rows)) for n, a, b in parts if b.max() >= 0)
        return replace(self, folds=tuple(kept), remakable=False, as_dealt=None)

    def describe(self) -> str:
        if len(self) > 1:
            return f"{len(self):,} {self.scheme} folds"
        return f"one holdout of {count(len(self.folds[0].test), 'row')}"


def all_rows(rows: int) -> Folds:
    """One fold that trains on everything and tests on nothing."""
    return Folds((Fold(0, np.empty(0, np.int32), rows),), "none")
