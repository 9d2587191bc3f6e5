"""The two exceptions that gates raise."""

from typing import TYPE_CHECKING, Any

from pytest_modelcheck.core.secrets import without_passwords
from pytest_modelcheck.core.text import inert

if TYPE_CHECKING:
    from pytest_modelcheck.core.result import GateResult


class GateFailure(AssertionError):
    """A gate does not hold. `result` is its full record."""

    __module__ = "pytest_modelcheck"

    def __init__(self, result: GateResult) -> None:
        super().__init__(result.message)
        self.result = result

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.result,)


class GateUsageError(ValueError):
    """A gate was misused, or its question has no answer on this data."""

    __module__ = "pytest_modelcheck"

    def __init__(self, message: str) -> None:
        super().__init__(inert(without_passwords(message)))
