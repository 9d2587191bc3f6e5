"""The record of one gate. It is decided once, inside the test, and every report renders it."""

import dataclasses
import math
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.checks import Check as Check
from pytest_modelcheck.core.secrets import without_passwords
from pytest_modelcheck.core.text import apart, inert, number, printable


class Recorded(NamedTuple):
    """A baseline's score, and the commit that recorded it."""

    commit: str
    date: str
    score: float
    new_exam: str = ""
    """What changed in the exam, so that the score cannot be compared with earlier ones."""


@dataclass(frozen=True)
class GateResult:
    """What a gate found. `passed`, `value`, `scores` and `details` are the usual fields to read."""

    outcome: Literal["passed", "failed", "error"]
    headline: str
    value: float | None = None
    metric: str = ""
    scores: tuple[float, ...] = ()
    """One value per fold, where the gate has them."""
    details: Mapping[str, Any] = field(default_factory=dict)
    checks: tuple[Check, ...] = ()
    lines: tuple[str, ...] = ()
    """The explanation under the headline."""
    command: str = ""
    """What to type next. It follows `lines`, whose last one introduces it."""
    sketch: tuple[str, ...] = ()
    """Aligned text, such as a curve or a matrix, that is worth showing on a pass too."""
    notes: tuple[str, ...] = ()
    """Things to know, whatever the outcome."""
    warnings: tuple[str, ...] = ()
    """Things that a reviewer must see, though they are no miss."""
    charts: tuple[Chart, ...] = ()
    gate: str = ""
    name: str = ""
    """The gate's `name=`, or else its metric."""
    test: str = ""
    expected: bool = False
    """It did not pass, but the test meant that: `xfail`, or `pytest.raises`."""
    warned: bool = False
    """It missed, and `warn=True` made that a warning."""
    seconds: float = 0.0
    history: tuple[Recorded, ...] = ()
    """Its baseline's past, which is read at the end of the run if a report shows it."""
    parts: tuple[GateResult, ...] = ()
    """The results that this one sums up. Reports show them in its place."""

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def fails(self) -> bool:
        """Whether it raises in its test."""
        return not (self.passed or self.warned)

    @property
    def spread(self) -> float | None:
        """The standard deviation of `scores`."""
        return statistics.stdev(self.scores) if len(self.scores) > 1 else None

    @property
    def title(self) -> str:
        """The headline, after the gate's `name=` if it has one."""
        named = self.name not in ("", self.metric)
        return printable(f"{self.name}: {self.headline}" if named else self.headline)

    @property
    def message(self) -> str:
        command = [f"  {self.command}"] if self.command else []
        remarks = [f"Warning: {text}" for text in self.warnings]
        remarks += [f"Note: {note}" for note in self.notes]
        body = (*self.lines, *command, *self.sketch, *remarks)
        return inert(without_passwords("\n  ".join(map(printable, (self.title, *body)))))

    def __repr__(self) -> str:
        outcome = "warned" if self.warned else self.outcome
        return inert(f"<GateResult {self.gate} {outcome}: {printable(self.headline)}>")

    def to_json(self) -> dict[str, Any]:
        """The record as values that strict JSON can hold."""
        data: dict[str, Any] = jsonable(self)
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> GateResult:
        fields: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in data.items()}
        fields["charts"] = tuple(map(_chart, data["charts"]))
        fields["checks"] = _checks(data["checks"])
        return cls(**fields)


def _chart(data: dict[str, Any]) -> Chart:
    series = tuple(Series(**series) for series in data["series"])
    fields: dict[str, Any] = data | {"series": series, "checks": _checks(data["checks"])}
    return Chart(**fields)


def _checks(data: Iterable[dict[str, Any]]) -> tuple[Check, ...]:
    def read(value: Any) -> Any:
        return math.nan if value is None else value

    return tuple(Check(**{key: read(value) for key, value in check.items()}) for check in data)


def adding_up(old: float, new: float, change: str = "") -> tuple[str, str]:
    """Two scores, with enough digits that they differ by the change as it is written."""
    change = change or number(abs(new - old))
    if "e" not in change and math.isfinite(new - old) and old != new:
        size = Decimal(change.replace(",", ""))
        least = len(change.partition(".")[2])
        for decimals in range(least, least + 6):
            before, after = (Decimal(f"{score:.{decimals}f}") for score in (old, new))
            if 2 * abs(abs(after - before) - size) < Decimal(10) ** -least:
                return f"{before:,f}", f"{after:,f}"
    return apart(old, new)


def jsonable(value: Any) -> Any:
    """Plain JSON values: arrays become lists, NaN becomes None and other objects their repr.

    Every report is made from these values, so this is where passwords in text are dropped.
    """
    if isinstance(value, str):
        return without_passwords(str(value))
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or type(value) in (int, bool):
        return value
    if isinstance(value, Mapping):
        return {jsonable(str(key)): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if not isinstance(value, type):
        if dataclasses.is_dataclass(value):
            return {f.name: jsonable(getattr(value, f.name)) for f in dataclasses.fields(value)}
        if hasattr(value, "tolist"):
            return jsonable(value.tolist())
    return jsonable(repr(value))
