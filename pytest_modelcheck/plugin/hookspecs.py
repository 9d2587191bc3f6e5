"""The hooks that a conftest or another plugin can implement."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_modelcheck.core.result import GateResult


@pytest.hookspec
def pytest_modelcheck_result(result: GateResult) -> None:
    """Called once for each gate at the end of the run; under xdist, on the controller."""


@pytest.hookspec
def pytest_modelcheck_metrics() -> Mapping[str, Any] | None:
    """Return new names for `scoring`, each with a metric, a scorer or `callable(model, X, y)`."""


@pytest.hookspec(firstresult=True)
def pytest_modelcheck_cache_key(estimator: Any) -> object:
    """Vouch for an estimator that holds user code, so that its fits are reused like a library's.

    Return a value that changes whenever its behaviour does, or None. Its parameters and the data
    are part of the key already.
    """
