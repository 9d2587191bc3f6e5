"""The verdicts of a gate that has no baseline to compare with, or has just recorded one."""

from collections.abc import Iterable
from typing import Any

from pytest_modelcheck.baselines import file
from pytest_modelcheck.baselines.claim import Claim
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import number
from pytest_modelcheck.kit.verdicts import verdict

ACCEPT = "To accept the change, run this and commit the baseline:"
"""The line before the command, in a failure."""
_FOUND = "number of comparable baselines"


def without_baseline(
    baseline: Claim[Any], metric: str, value: float, reason: str | None, **more: Any
) -> GateResult:
    """`reason` says why the entry cannot be used, if there is one. `more` goes to `verdict`."""
    missing = f"there is no baseline for {metric} yet"
    path = f"{file.FOLDER}/{baseline.place.file.stem}.json"
    record = f"{metric} is {number(value)} now. Record it, and commit {path}:"
    return verdict(
        [Check(_FOUND, 0, ">=", 1, measured=False)],
        metric=metric,
        value=value,
        headline=f"a new baseline is needed: {reason}" if reason else missing,
        advice=lambda: [record, baseline.command],
        **more,
    )


def accepted(miss: GateResult, lines: Iterable[str] = (), notes: Iterable[str] = ()) -> GateResult:
    """The pass that `--modelcheck-update` makes of a miss."""
    assert miss.value is not None
    return verdict(
        [Check(_FOUND, 1, ">=", 1)],
        metric=miss.metric,
        value=miss.value,
        scores=miss.scores,
        details=miss.details,
        headline=f"{miss.metric} is {number(miss.value)}, accepted as the new baseline",
        lines=lines,
        notes=[*notes, *miss.notes],
        charts=lambda: miss.charts,
    )
