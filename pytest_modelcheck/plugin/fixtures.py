"""The fixtures: session-scoped factories, so that fixtures of any scope can use them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_modelcheck.folds.splits import Split


@pytest.fixture(scope="session")
def stratified_folds() -> Callable[..., list[Split]]:
    """`stratified_folds(X, y, n_splits=10, *, groups=None)`: the folds that gates use by default.

    Each has `train`, `test`, `X_train`, `y_train`, `X_test` and `y_test`. Pass the list as `cv=`.
    """
    from pytest_modelcheck.folds import splits

    return splits.stratified_folds


@pytest.fixture(scope="session")
def holdout_split() -> Callable[..., Split]:
    """`holdout_split(X, y, *, test_size=0.2, validation_size=0.0, groups=None)`: one seeded split.

    It has `X_train`, `y_train`, `X_test`, `y_test`, `X_validation` and `y_validation`.
    """
    from pytest_modelcheck.folds import splits

    return splits.holdout_split


@pytest.fixture(scope="session")
def fitted_pipeline() -> Callable[..., Any]:
    """`fitted_pipeline(model, X, y, *, params=None)`: your own fitted copy of the model.

    Equal fits are made once. Gates score it as it is, on rows that it has not seen.
    """
    from pytest_modelcheck.evaluations import fitted

    return fitted.fit_all
