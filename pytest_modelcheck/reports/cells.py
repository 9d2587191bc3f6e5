"""What every report writes the same way: outcomes, names, and the numbers of a check."""

import math
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeGuard

from pytest_modelcheck.core.result import Check, GateResult, adding_up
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


class Movement(NamedTuple):
    """From an earlier score to today's, as texts."""

    whose: str
    before: str
    now: str
    change: str


def finite(value: float | None) -> TypeGuard[float]:
    """Records travel as JSON, which turns NaN and infinity into None."""
    return value is not None and math.isfinite(value)


def badge(result: GateResult) -> str:
    return _BADGES[status(result)]


def needs_reading(result: GateResult) -> bool:
    """Whether reports explain it unasked."""
    return status(result) in ("failed", "error", "warned")


def gate_name(result: GateResult) -> str:
    return result.gate.removeprefix("assert_")


def own_name(result: GateResult) -> str:
    """The `name=` that the user gave, if it says more than the metric."""
    return "" if result.name == result.metric else result.name


def _signed(value: float) -> str:
    return f"{'-' if value < 0 else '+'}{number(abs(value))}" if finite(value) else ""


def distinct(values: Sequence[float]) -> list[str]:
    """Each value, with up to three more digits where that tells some of them apart."""
    written = ([number(value, extra) for value in values] for extra in range(4))
    return max(written, key=lambda texts: len(set(texts)))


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
    margin = "none" if not (check.holds or check.margin) else _signed(check.margin)
    return Cells(check.label, value, scatter, check.op, limit, margin, check.holds, check.sentence)


def movements(result: GateResult) -> dict[str, Movement]:
    """Those of `saved_run`, `baseline` and `shared_exam` that the gate has."""
    details = result.details
    found: dict[str, tuple[str, float | None, float | None]] = {}
    if isinstance(saved := details.get("saved_run"), dict):
        found["saved_run"] = f"saved run {saved_commit(result)}", saved.get("score"), result.value
    found["baseline"] = "baseline", details.get("baseline"), result.value
    if isinstance(exam := details.get("shared_exam"), dict):
        found["shared_exam"] = f"the same {exam.get('by')}", exam.get("before"), exam.get("now")
    return {
        key: _movement(whose.strip(), before, now)
        for key, (whose, before, now) in found.items()
        if finite(before) and finite(now)
    }


def _movement(whose: str, before: float, now: float) -> Movement:
    # A baseline is stored rounded, so its last digits differ for no reason.
    if math.isclose(before, now, rel_tol=1e-6):
        return Movement(whose, number(before), number(now), "≈ 0")
    return Movement(whose, *adding_up(before, now), _signed(now - before))


def saved_commit(result: GateResult) -> str:
    saved = result.details.get("saved_run")
    commit = str(saved.get("commit", "")) if isinstance(saved, dict) else ""
    return "" if commit == "unknown" else commit


def past_scores(result: GateResult) -> list[str]:
    """The baseline's, oldest first, and then today's if there is one."""
    now = [result.value] if finite(result.value) else []
    return distinct([*(past.score for past in result.history), *now])


def warnings(run: Run) -> list[str]:
    """Each of the gates' `warnings` once, with the tests that it is about."""
    found = ((text, result.test) for result in run.results for text in result.warnings)
    return [f"{tests}: {text}" for text, tests in _tests_by_text(found)]


def cautions(run: Run) -> list[str]:
    """What no verdict shows: changes of data under gates that passed, and faults in the set-up."""
    changed = ((r.details.get("data_changed"), r.test) for r in run.results if r.passed)
    return [
        f"{tests}: the data changed since the baseline ({change})"
        for change, tests in _tests_by_text((text, test) for text, test in changed if text)
    ] + list(run.alerts)


def notes(run: Run, told: Container[str] = ()) -> list[str]:
    """Each note that was not `told` yet, with its tests, and then the run's own remarks."""
    noted = ((note, r.test) for r in run.results for note in r.notes if note not in told)
    lines = [f"{tests}: {note}" for note, tests in _tests_by_text(noted)]
    return [*lines, *run.remarks]


def _tests_by_text(pairs: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    found: dict[str, dict[str, None]] = {}
    for text, test in pairs:
        found.setdefault(text, {})[test] = None
    for text, (first, *others) in found.items():
        more = f" and {len(others):,} more" if others else ""
        yield text, f"{first.partition('::')[2] or first}{more}"
