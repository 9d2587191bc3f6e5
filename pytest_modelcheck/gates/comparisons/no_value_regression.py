"""The gate on a number of the user's own, against a baseline in git."""

import math
from dataclasses import replace
from typing import Literal

from pytest_modelcheck.baselines.claim import claim
from pytest_modelcheck.baselines.comparable import value_incomparable
from pytest_modelcheck.baselines.entry import Value
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.session import current
from pytest_modelcheck.core.text import apart
from pytest_modelcheck.gates.comparisons.recording import ACCEPT, accepted, without_baseline
from pytest_modelcheck.kit.limits import allowance, finite, one_number
from pytest_modelcheck.kit.verdicts import gate, verdict

__tracebackhide__ = True


@gate
def assert_no_value_regression(
    name: str, value: float, *, better: Literal["higher", "lower"], tolerance: float = 0
) -> GateResult:
    """Assert that a number of your own is no worse than the baseline beside the test file.

    Record the baseline with `pytest --modelcheck-update`, and commit it.

    Example:
        assert_no_value_regression("model size in MB", size, better="lower", tolerance=0.5)
    """
    if better not in ("higher", "lower"):
        raise GateUsageError(f'better must be "higher" or "lower", not {better!r}.')
    name, tolerance = str(name), allowance("tolerance", tolerance)
    value = finite(f"The value of {name!r}", one_number(name, value))
    baseline = claim(name, Value)
    old, now = baseline.old, Value(value, better, baseline.place.session_fixture)
    reason = value_incomparable(old, now, baseline.other_cases) if old else None
    if old and not reason:
        result = _against(name, old, now, tolerance, baseline.command)
    else:
        details = {"baseline": old.score if old else None}
        result = without_baseline(baseline, name, value, reason, details=details)
    if not current().settings.update:
        return result
    # A value that slipped within the tolerance stays, so that small losses add up.
    if old and result.passed and _loss(old, now) >= 0:
        now = replace(now, score=old.score)
    baseline.record(now.with_checksum())
    return result if result.passed else accepted(result)


def _loss(old: Value, now: Value) -> float:
    return old.score - now.score if now.better == "higher" else now.score - old.score


def _against(name: str, old: Value, now: Value, tolerance: float, command: str) -> GateResult:
    loss = _loss(old, now)
    # The subtraction's own rounding must not break a tolerance that is met exactly.
    loss = tolerance if tolerance and math.isclose(loss, tolerance) else loss
    before, after = apart(old.score, now.score)
    lines, notes = [f"{name} is {after}, against {before} for the baseline"], []
    if loss > tolerance:
        lines.append(ACCEPT)
    elif -loss > tolerance:
        notes.append(f"{name} improved from {before} to {after}. Lock that in: {command}")
    return verdict(
        [Check(f"{name} {'drop' if now.better == 'higher' else 'rise'}", loss, "<=", tolerance)],
        metric=name,
        value=now.score,
        details={"baseline": old.score},
        lines=lines,
        command=command if loss > tolerance else "",
        notes=notes,
    )
