"""The gate on a number of the user's own."""

from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.kit.limits import one_number, read_limits
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics.base import Metric

__tracebackhide__ = True


@gate
def assert_value(
    name: str, value: float, *, at_least: float | None = None, at_most: float | None = None
) -> GateResult:
    """Assert that a number of your own is within limits, and show it in the reports.

    Example:
        assert_value("cost per alert", cost, at_most=4.0)
    """
    limits = read_limits(Metric(str(name), None), at_least, at_most)
    found = one_number(name, value)
    return verdict(limits.checks(str(name), found), metric=str(name), value=found)
