"""What every report writes the same way: outcomes, names, and the numbers of a check."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeGuard

from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.run import Run, status
from pytest_modelcheck.core.text import apart, number

_BADGES = {
    "failed": "FAIL",
    "error": "ERROR",
    "warned": "WARN",
    "expected": "XFAIL",
    "passed": "PASS",
}


@dataclass(frozen=True)
class Cells:
    """One check, as the texts of a table row."""

    label: str
    value: str
    spread: str
    op: str
    limit: str
    margin: str
    holds: bool
    sentence: str


def finite(value: float | None) -> TypeGuard[float]:
    """Records travel as JSON, which turns NaN and infinity into None."""
    return value is not None and math.isfinite(value)


def badge(result: GateResult) -> str:
    return _BADGES[status(result)]


def needs_reading(result: GateResult) -> bool:
    """Whether reports explain it unasked."""
    return status(result) in ("failed", "error") or result.warned


def gate_name(result: GateResult) -> str:
    return result.gate.removeprefix("assert_")


def own_name(result: GateResult) -> str:
    """The `name=` that the user gave, if it says more than the metric."""
    return "" if result.name == result.metric else result.name


def _signed(value: float) -> str:
    return f"{'-' if value < 0 else '+'}{number(abs(value))}" if finite(value) else ""


def folds(result: GateResult) -> Sequence[float]:
    """The fold scores, if they can be compared with each other."""
    return result.scores if len(result.scores) > 1 and all(map(finite, result.scores)) else ()


def spread(result: GateResult) -> float | None:
    return result.spread if folds(result) else None


def checks(result: GateResult, most: int = 8) -> tuple[list[Cells], int]:
    """The first few checks, misses first, and how many more there are."""
    ordered = sorted(result.checks, key=lambda check: check.holds)
    shown = [_cells(result, check) for check in ordered[:most]]
    return shown, len(ordered) - len(shown)


def _cells(result: GateResult, check: Check) -> Cells:
    value, limit = apart(check.value, check.limit)
    # The folds scatter around the gate's own value, not around whatever else it checks.
    own = check is next((c for c in result.checks if c.value == result.value), None)
    sd = spread(result) if own else None
    scatter = "" if sd is None else f"±{number(sd)}"
    margin = _signed(check.margin)
    return Cells(check.label, value, scatter, check.op, limit, margin, check.holds, check.sentence)


def against_baseline(result: GateResult) -> tuple[str, str, str] | None:
    """The recorded score, the current one, and the change."""
    before, now = result.details.get("baseline"), result.value
    if not (finite(before) and finite(now)):
        return None
    # A baseline is stored rounded, so digits beyond the usual ones differ for no reason.
    if result.passed and number(before) == number(now):
        return number(before), number(now), "≈ 0"
    return *apart(before, now), _signed(now - before)


def data_changes(run: Run) -> list[str]:
    """A line for each change of data under gates that passed, which would otherwise go unseen."""
    changed = ((r.details.get("data_changed"), r.test) for r in run.results if r.passed)
    return [
        f"{tests}: the data changed since the baseline ({change})"
        for change, tests in _tests_by_text((text, test) for text, test in changed if text)
    ]


def notes(run: Run) -> list[str]:
    """Each note once, with the tests that it is about, and then the run's own remarks."""
    noted = ((note, result.test) for result in run.results for note in result.notes)
    lines = [f"{tests}: {note}" for note, tests in _tests_by_text(noted)]
    return [*lines, *run.remarks]


def _tests_by_text(pairs: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    found: dict[str, dict[str, None]] = {}
    for text, test in pairs:
        found.setdefault(text, {})[test] = None
    for text, (first, *others) in found.items():
        more = f" and {len(others):,} more" if others else ""
        yield text, f"{first.partition('::')[2] or first}{more}"
