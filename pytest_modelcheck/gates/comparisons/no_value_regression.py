"""The gate on a number of the user's own, against a baseline in git."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Literal

from pytest_modelcheck.baselines.claim import ACCEPT, baselines_found, claim
from pytest_modelcheck.baselines.comparable import value_incomparable
from pytest_modelcheck.baselines.entry import Value
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.session import current
from pytest_modelcheck.core.text import apart, number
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
    held = claim(name, Value)
    old, now = held.old, Value(value, better, held.place.session_fixture)
    lines, notes, slipped, command = held.how_to_record(name, value), [], False, ""
    check, details = baselines_found(0), {"baseline": None if old is None else old.score}
    if old is None:
        headline = f"there is no baseline for {name} yet"
    elif reason := value_incomparable(old, now, held.neighbours):
        headline = f"a new baseline is needed: {reason}"
    else:
        loss = old.score - value if better == "higher" else value - old.score
        # The subtraction's own rounding must not break a tolerance that is met exactly.
        loss = tolerance if tolerance and math.isclose(loss, tolerance) else loss
        check = Check(f"{name} {'drop' if better == 'higher' else 'rise'}", loss, "<=", tolerance)
        headline, slipped = check.sentence, 0 <= loss <= tolerance
        before, after = apart(old.score, value)
        lines = [f"{name} is {after}, against {before} for the baseline"]
        if loss > tolerance:
            lines, command = [*lines, ACCEPT], held.command
        elif -loss > tolerance:
            notes.append(f"{name} improved from {before} to {after}. Lock that in: {held.command}")
    if current().settings.update:
        # A value that slipped within the tolerance stays, so that small losses add up.
        held.record((replace(now, score=old.score) if old and slipped else now).with_checksum())
        if not check.holds:
            check, lines, command = baselines_found(1), [], ""
            headline = f"{name} is {number(value)}, accepted as the new baseline"
    return verdict(
        [check],
        metric=name,
        value=value,
        details=details,
        headline=headline,
        lines=lines,
        command=command,
        notes=notes,
    )
