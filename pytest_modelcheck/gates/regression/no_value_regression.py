"""The gate on a number of the user's own, against a baseline in git."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from pytest_modelcheck.baselines.claim import claim
from pytest_modelcheck.baselines.comparable import value_incomparable
from pytest_modelcheck.baselines.entry import Value
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import apart
from pytest_modelcheck.gates.regression.recording import BASELINE, settle, unjudged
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
    return settle(baseline, _OwnNumber(name, Value(value, better), tolerance, baseline.other_cases))


@dataclass(frozen=True)
class _OwnNumber:
    name: str
    now: Value
    tolerance: float
    other_cases: list[Value] | None

    def _loss(self, old: Value) -> float:
        return (old.score - self.now.score) * (1 if self.now.better == "higher" else -1)

    def judge(self, old: Value | None, whose: str) -> GateResult:
        name, now, tolerance = self.name, self.now, self.tolerance
        others = self.other_cases if whose == BASELINE else None
        reason = value_incomparable(old, now, others) if old else None
        if reason or old is None:
            return unjudged(name, now.score, reason, details={"baseline": old and old.score})
        # The subtraction's own rounding must not break a tolerance that is met exactly.
        loss = (
            tolerance if tolerance and math.isclose(self._loss(old), tolerance) else self._loss(old)
        )
        before, after = apart(old.score, now.score)
        return verdict(
            [
                Check(
                    f"{name} {'drop' if now.better == 'higher' else 'rise'}", loss, "<=", tolerance
                )
            ],
            metric=name,
            value=now.score,
            details={
                "baseline": old.score,
                "compared": [old.score, now.score],
                "improved": -loss > tolerance,
            },
            lines=[f"{name} is {after}, against {before} for the {whose}"],
        )

    def to_record(self, old: Value | None) -> Value:
        """A value that slipped within the tolerance stays, so that small losses add up."""
        stays = old and self._loss(old) >= 0
        return replace(
            self.now, score=old.score if old and stays else self.now.score
        ).with_checksum()
