"""The splits that fixtures hand to users, sliced on demand."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.session import current
from pytest_modelcheck.data import tables
from pytest_modelcheck.folds.stable_folds import StableFolds, holdout, strata
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.dataset import read_groups

__tracebackhide__ = True


@dataclass(frozen=True, eq=False)
class Split:
    """Row positions, and a fresh copy of those rows each time one is read.

    It unpacks as `train, test`, so a list of splits can be passed as `cv=`.
    """

    X: Any = field(repr=False)
    y: Any = field(repr=False)
    train: Array
    test: Array
    validation: Array = field(default_factory=lambda: np.empty(0, np.intp))

    def __iter__(self) -> Iterator[Array]:
        return iter((self.train, self.test))

    @property
    def X_train(self) -> Any:
        return tables.take(self.X, self.train)

    @property
    def y_train(self) -> Any:
        return tables.take(self.y, self.train)

    @property
    def X_test(self) -> Any:
        return tables.take(self.X, self.test)

    @property
    def y_test(self) -> Any:
        return tables.take(self.y, self.test)

    @property
    def X_validation(self) -> Any:
        return tables.take(self.X, self.validation)

    @property
    def y_validation(self) -> Any:
        return tables.take(self.y, self.validation)


def stratified_folds(X: Any, y: Any, n_splits: int = 10, *, groups: Any = None) -> list[Split]:
    """The folds that gates use by default."""
    X, y = tables.sliceable(X), tables.sliceable(y, "y")
    splitter = StableFolds(n_splits, current().settings.seed)
    return [Split(X, y, train, test) for train, test in splitter.split(X, y, groups)]


def holdout_split(
    X: Any, y: Any, *, test_size: float = 0.2, validation_size: float = 0.0, groups: Any = None
) -> Split:
    """One seeded, stratified split. Both sizes are shares of all the rows."""
    X, y = tables.sliceable(X), tables.sliceable(y, "y")
    tables.check_aligned(X=X, y=y, groups=groups)
    sizes = test_size, validation_size
    if not all(isinstance(size, Real) for size in sizes) or not (
        test_size > 0 and validation_size >= 0 and sum(sizes) < 1
    ):
        raise GateUsageError(
            f"test_size={test_size!r} and validation_size={validation_size!r} must be shares "
            "that leave rows to train on, such as 0.2 and 0.1."
        )
    classes = strata(y, tables.length(y) or 0, current().settings.folds)
    shares = [size for size in sizes if size]
    test, *validation, train = holdout(
        classes, read_groups(groups), shares, current().settings.seed
    )
    return Split(X, y, train, test, *validation)
