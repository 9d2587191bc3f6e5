"""Lengths of time: a count of distinct times, or a duration, which may be in calendar months."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.stats.arrays import Array

type Size = int | str | timedelta | pd.DateOffset | None

_HOUR = 3600e6
_IN_WORDS = re.compile(r"(\d+) ?(mo|quarter|year)(?:nth)?s?", re.IGNORECASE)
_ISO = re.compile(r"P(?:(\d+)Y)?(?:(\d+)M)?(.*)")
_AMBIGUOUS = re.compile(r"[\d ](m|MS)$")
"""pandas reads these as minutes and milliseconds."""


@dataclass(frozen=True)
class Span:
    steps: int = 0
    months: int = 0
    microseconds: float = 0

    @classmethod
    def read(cls, name: str, value: Any, *, dated: bool = True, zero: bool = False) -> Span:
        """`zero` says whether it may be empty, which None always is."""
        span = cls() if value is None else cls(-1)
        if isinstance(value, int | np.integer) and not isinstance(value, bool | np.timedelta64):
            span = cls(int(value))
        elif value is not None:
            with suppress(TypeError, ValueError):
                months, rest = _duration(value)
                span = cls(0, months, pd.Timedelta(rest) / pd.Timedelta(microseconds=1))
        parts = span.steps, span.months, span.microseconds
        if not all(part >= 0 for part in parts) or not (span or zero or value is None):
            raise GateUsageError(
                f'{name}={value!r} must be a duration such as "28D" or "3 months", or a count of '
                "distinct times."
            )
        if span and not (span.steps or dated):
            raise GateUsageError(
                f"{name}={value!r} is a duration, but the times are plain numbers. Pass a count of "
                "distinct times, or times as dates."
            )
        return span

    def __bool__(self) -> bool:
        return bool(self.steps or self.months or self.microseconds)

    def __str__(self) -> str:
        days = f"{self.microseconds / (24 * _HOUR):g}D" if self.microseconds else ""
        return str(self.steps or f"{f'{self.months}mo' if self.months else ''}{days}")


def _duration(value: Any) -> tuple[int, Any]:
    """Its months, and the rest in a form that `Timedelta` reads."""
    if type(value) is pd.DateOffset:
        parts = {name: size * value.n for name, size in value.kwds.items()}
        return 12 * parts.pop("years", 0) + parts.pop("months", 0), timedelta(**parts)
    if not isinstance(value, str):
        if not isinstance(value, timedelta | np.timedelta64 | pd.offsets.Tick):
            raise TypeError
        return 0, value
    if found := _IN_WORDS.fullmatch(text := value.strip()):
        return int(found[1]) * {"mo": 1, "quarter": 3, "year": 12}[found[2].lower()], 0
    if found := _ISO.fullmatch(text):
        return 12 * int(found[1] or 0) + int(found[2] or 0), f"P{found[3]}" if found[3] else 0
    if not text[-1:].isalpha() or _AMBIGUOUS.search(text):
        raise ValueError
    return 0, text


def moment(time: float, zone: tzinfo) -> pd.Timestamp:
    return pd.Timestamp(int(time), unit="us", tz="UTC").tz_convert(zone)


def show_time(time: float, zone: tzinfo | None) -> str:
    """A date where that says it all, and a plain number for times that are no dates."""
    if zone is None:
        return repr(float(time)).removesuffix(".0")
    local: datetime = moment(time, zone).to_pydatetime()
    if local.time() == datetime.min.time():
        return local.date().isoformat()
    return (local.replace(tzinfo=None) if zone == UTC else local).isoformat(" ")


def read_time(text: str, zone: tzinfo | None) -> float:
    """What `show_time` wrote. Raises a ValueError for a time of the other kind."""
    if zone is None:
        return float(text)
    local = pd.Timestamp(datetime.fromisoformat(text))
    local = local if local.tzinfo else local.tz_localize(zone, True, "shift_forward")
    return float(local.as_unit("us").to_datetime64().astype(np.int64))


def show_range(times: Array, zone: tzinfo | None) -> str:
    return " to ".join(dict.fromkeys(show_time(end, zone) for end in (times.min(), times.max())))


class Timeline:
    """The distinct times of some rows. Its methods take and give positions among those."""

    def __init__(self, times: Array, zone: tzinfo | None) -> None:
        self.distinct, self.places = np.unique(times, return_inverse=True)
        self._zone = zone
        self._step = np.diff(self.distinct).min(initial=np.inf)
        # Between daily times, a day is an hour longer or shorter when the clocks change.
        self._slack = _HOUR if self._step >= 23 * _HOUR else 0

    def __len__(self) -> int:
        return len(self.distinct)

    def start(self, end: int, span: Span, times: int = 1) -> int:
        """Where so many spans start that end with the time before `end`."""
        if span.steps:
            return end - span.steps * times
        edge = self._before(end - 1, span, times, to_month_end=True)
        return int(np.searchsorted(self.distinct, edge + self._slack, "right"))

    def before_gap(self, start: int, gap: Span) -> int:
        """How many times lie more than the gap before the time at `start`."""
        if gap.steps or not gap:
            return start - gap.steps
        return int(np.searchsorted(self.distinct, self._before(start, gap) - self._slack))

    def _before(self, place: int, span: Span, times: int = 1, to_month_end: bool = False) -> float:
        time = float(self.distinct[place])
        if span.months and self._zone:
            local = moment(time, self._zone).tz_localize(None)
            earlier = local - pd.DateOffset(months=span.months * times)
            # Monthly rows may be stamped with any day of their month, such as its last workday.
            if to_month_end and (local.is_month_end or self._step > 25 * 24 * _HOUR):
                earlier += pd.offsets.MonthEnd(0)
            time = earlier.tz_localize(self._zone, True, "shift_forward").timestamp() * 1e6
        return time - span.microseconds * times
