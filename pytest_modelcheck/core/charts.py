"""What a gate wants drawn, as plain numbers. Reports decide how it looks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Series:
    """One line, one set of points or bars, or one row of a matrix."""

    label: str
    y: Sequence[float]
    x: Sequence[float] = ()
    """Positions. Without them, value i stands at the chart's tick i."""
    low: Sequence[float] = ()
    high: Sequence[float] = ()
    """With `low`, a band or an interval around each value."""


@dataclass(frozen=True)
class Chart:
    """A picture whose size does not grow with the data: gates thin their points first."""

    kind: Literal["points", "lines", "bars", "matrix"]
    title: str
    series: Sequence[Series]
    x_label: str = ""
    y_label: str = ""
    ticks: Sequence[str] = ()
    """Names of the positions: folds, bars, parameter values or matrix columns."""
    rules: Sequence[tuple[str, float]] = ()
    """Named levels on the value axis, such as a limit."""
    marked: Sequence[int] = ()
    """Positions to point out: the failing bars, or the current value on a curve."""
    diagonal: bool = False
    """Draw y = x, as on ROC and reliability curves."""
    limits: Sequence[float] = ()
    """Each bar's own limit, one for each tick, where no one rule holds for them all."""
    band: str = "the likely range"
    """What the band around each series stands for."""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Chart:
        return cls(**{**data, "series": tuple(Series(**series) for series in data["series"])})
