"""Checks the arguments that a metric is made with, and names it after them."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.metrics.base import Origin

__tracebackhide__ = True


def checked(
    name: str,
    value: Any,
    wanted: str = "a finite number",
    holds: Callable[[float], bool] = lambda value: True,
) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (is_number and holds(float(value))):
        raise GateUsageError(f"{name} must be {wanted}, not {value!r}.")
    return float(value)


def fraction(name: str, value: Any) -> float:
    return checked(name, value, "between 0 and 1, such as 0.05 for 5%", lambda v: 0 < v < 1)


def positive_int(name: str, value: Any) -> int:
    return int(checked(name, value, "a whole number from 1 up", lambda v: v >= 1 and v == int(v)))


def named_after(function: str, **arguments: float) -> dict[str, Any]:
    """A metric's `name` and `origin`. The name is the call that makes it."""
    spelled = (
        f"{name}={value:.12g}" if len(arguments) > 1 else f"{value:.12g}"
        for name, value in arguments.items()
    )
    return {"name": f"{function}({', '.join(spelled)})", "origin": Origin(made_with=arguments)}
