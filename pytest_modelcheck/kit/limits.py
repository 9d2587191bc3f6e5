"""Checks the limits that users give, so that no gate is one that cannot fail."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check
from pytest_modelcheck.core.text import number
from pytest_modelcheck.metrics import arguments
from pytest_modelcheck.metrics.base import Metric


def finite(name: str, value: Any) -> float:
    return arguments.checked(name, value)


def one_number(name: str, value: Any) -> float:
    """A measurement of the user's own, in any container."""
    given = np.asarray(np.nan if np.ma.is_masked(value) else value)
    if given.size != 1 or given.dtype.kind not in "iuf":
        raise GateUsageError(f"The value of {name!r} must be one number, not {value!r}.")
    found: float = given.item()
    return found


def allowance(name: str, value: Any, below: float = math.inf) -> float:
    """A limit on something that runs from zero up to `below`."""
    limit = finite(name, value)
    if limit < 0:
        raise GateUsageError(f"{name} cannot be negative, but it is {value!r}.")
    if limit >= below:
        raise GateUsageError(f"Nothing could break {name}={value!r}. Use a value under {below:g}.")
    return limit


def share(name: str, value: Any) -> float:
    """A floor on a share."""
    if not 0 < finite(name, value) <= 1:
        raise GateUsageError(f"{name} must be above 0 and at most 1, but it is {value!r}.")
    return float(value)


def probability(name: str, value: Any, low: float, high: float) -> float:
    if not low < finite(name, value) < high:
        raise GateUsageError(f"{name} must be between {low:g} and {high:g}, but it is {value!r}.")
    return float(value)


def difference(name: str, value: Any, metric: Metric) -> float:
    """A limit on how far two scores lie apart."""
    return allowance(name, value, metric.high - metric.low)


@dataclass(frozen=True)
class Limits:
    at_least: float | None = None
    at_most: float | None = None
    unknown_sign: bool = False
    """The metric is the user's own, and may be a negated loss without saying so."""

    def __bool__(self) -> bool:
        return self.at_least is not None or self.at_most is not None

    def checks(self, label: str, value: float) -> list[Check]:
        if self.unknown_sign and self.at_least is None and value < 0 < (self.at_most or 0):
            raise GateUsageError(
                f"{label} is {number(value)}, which looks like a negated loss, so nothing could "
                f"break at_most={self.at_most:g}. Pass at_least=-{self.at_most:g} instead."
            )
        floor = [] if self.at_least is None else [Check(label, value, ">=", self.at_least)]
        return floor + ([] if self.at_most is None else [Check(label, value, "<=", self.at_most)])

    def hold(self, value: float) -> bool:
        return all(check.holds for check in self.checks("", value))

    def guarding(self, metric: Metric) -> Limits:
        """The limit that a worse model would break."""
        if not metric.directed:
            return self
        return Limits(self.at_least) if metric.higher_is_better else Limits(None, self.at_most)


def read_limits(
    metric: Metric,
    at_least: Any,
    at_most: Any,
    *,
    required: bool = True,
    names: tuple[str, str] = ("at_least", "at_most"),
) -> Limits:
    given = {name: v for name, v in zip(names, (at_least, at_most), strict=True) if v is not None}
    if not given and required:
        wanted = names[not metric.higher_is_better] if metric.directed else "= or ".join(names)
        raise GateUsageError(f"No limit is given for {metric.name}. Pass {wanted}=.")
    _check_range(metric, given, at_least, at_most)
    floor, ceiling = (None if limit is None else float(limit) for limit in (at_least, at_most))
    limits = Limits(floor, ceiling, metric.of_model is not None or metric.origin.scorer is not None)
    # A ceiling on a score has its uses, as in adversarial validation. A floor on a loss has none.
    if given and (metric.negated or not metric.higher_is_better) and not limits.guarding(metric):
        (side,) = given
        raise GateUsageError(
            f"{'Higher' if metric.higher_is_better else 'Lower'} {metric.name} is better, so with "
            f"{side}= alone, the worst model passes. Pass {names[not metric.higher_is_better]}=."
        )
    return limits


def _check_range(metric: Metric, given: dict[str, Any], at_least: Any, at_most: Any) -> None:
    """Refuse limits that no score could meet, or that none could break."""
    for name, value in given.items():
        if not metric.low <= finite(name, value) <= metric.high:
            raise GateUsageError(
                f"{name}={value!r} is outside the range of {metric.name}, "
                f"{metric.low:g} to {metric.high:g}.{_hint(metric, value)}"
            )
    low = metric.low if at_least is None else at_least
    high = metric.high if at_most is None else at_most
    if low > high:
        raise GateUsageError(f"No value is both at least {at_least!r} and at most {at_most!r}.")
    if given and low <= metric.low and high >= metric.high:
        spelled = " and ".join(f"{name}={value!r}" for name, value in given.items())
        raise GateUsageError(
            f"Nothing could break {spelled}: {metric.name} is always "
            f"from {metric.low:g} to {metric.high:g}."
        )


def _hint(metric: Metric, value: float) -> str:
    if metric.negated and value > 0:
        plain = metric.name.removeprefix("neg_")
        return (
            f" It is a negated loss: use at_least={-value!r}, or {plain!r} with at_most={value!r}."
        )
    if metric.high == 1 and 1 < value <= 100:
        return f" For {value:g}%, write {value / 100:g}."
    return ""
