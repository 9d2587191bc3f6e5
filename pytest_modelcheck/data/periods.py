"""Cuts a table's rows into calendar periods, of which the newest may be only partly there."""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
import pandas as pd

from pytest_modelcheck.data.spans import Span
from pytest_modelcheck.stats.arrays import Array


@dataclass(frozen=True, eq=False)
class Periods:
    rows: list[Array]
    """Those of each period that has any, oldest first."""
    partial: bool
    """The newest is only partly there, and the others are cut to the same part."""


def cut(times: Array, zone: tzinfo | None, span: Span) -> Periods:
    """Months start on their first day, and other durations with the table's first day."""
    distinct, places = np.unique(times, return_inverse=True)
    numbers, offsets, lengths = _positions(distinct, zone, span)
    ends = pd.DataFrame({"offset": offsets, "rest": lengths - offsets}).groupby(numbers)
    first, last, rest = ends["offset"].min(), ends["offset"].max(), ends["rest"].min()
    slack, kept = 0.01 * lengths.max(), np.ones(len(distinct), bool)
    if len(first) == len(distinct):  # one time a period may be any day of it, such as a workday
        slack = np.inf
    if first.iloc[0] > first.iloc[1:].max() + slack:  # the table starts within a period
        kept = numbers != numbers.min()
    if partial := bool(rest.iloc[-1] > rest.iloc[:-1].max() + slack):
        kept &= offsets <= last.iloc[-1]
    rows = np.flatnonzero(kept[places])
    by_period = pd.Series(rows).groupby(numbers[places[rows]]).indices
    return Periods([rows[by_period[number]] for number in sorted(by_period)], partial)


def _positions(distinct: Array, zone: tzinfo | None, span: Span) -> tuple[Array, Array, Array]:
    """Each time's period, how far into that it lies, and the period's length."""
    if span.steps or not span:
        numbers, offsets = np.divmod(np.arange(len(distinct)), span.steps or 1)
        return numbers, offsets, np.full(len(distinct), span.steps or 1)
    clock = pd.to_datetime(distinct.astype(np.int64), unit="us", utc=True).tz_convert(zone)
    local = clock.tz_localize(None).to_numpy("M8[us]")
    if not span.months:
        since = (local - local[0].astype("M8[D]")).astype(float)
        numbers, offsets = np.divmod(since, span.microseconds)
        return numbers, offsets, np.full(len(distinct), span.microseconds)
    numbers = local.astype("M8[M]").astype(np.int64) // span.months
    starts, ends = (((numbers + n) * span.months).astype("M8[M]").astype("M8[us]") for n in (0, 1))
    return numbers, (local - starts).astype(float), (ends - starts).astype(float)
