"""Holds the step from one period to the next to the steps that earlier periods took."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from pytest_modelcheck.analysis.drift.shifts import Shift
from pytest_modelcheck.core.text import count, listing, number
from pytest_modelcheck.data.values import FEWEST_NAMED, Column
from pytest_modelcheck.stats import drift
from pytest_modelcheck.stats.arrays import Array

MOST_PERIODS = 60
_ALPHA = 0.002
_HEAD, _VARIED = 1000, 10
_LEAST_DISTANCE, _LEAST_MISSING, _LEAST_RATIO = 0.1, 0.05, 1.25
"""Steps that are allowed however still the earlier periods were."""
_FOR_ROWS, _FOR_SIZES = 0.8, 1.5
"""Multiples of the usual limit. Rows are counted once, and every column's size gets a chance."""


def _usual(steps: Sequence[float] | Array) -> float:
    """The limit that the steps before the last one set. A few show less of what is usual."""
    return float(max(steps[:-1]) * (1.5 + 3 / len(steps[:-1])))


def _ratio(measure: str, sizes: Array, least: float, summary: str, widening: float) -> Shift:
    steps = np.abs(np.diff(np.log(sizes)))
    limit = min(max(widening * _usual(steps), least), 700)
    return Shift(measure, math.exp(steps[-1]), math.exp(limit), summary)


def of_rows(periods: Sequence[Array]) -> Shift:
    sizes = np.array([len(rows) for rows in periods])
    summary = f"is {sizes[-1]:,}, from {sizes[-2]:,}"
    return _ratio("factor of change in", sizes, math.log(_LEAST_RATIO), summary, _FOR_ROWS)


def of_groups(groups: Column, periods: Sequence[Array]) -> Shift:
    codes = groups.codes()
    present = [pd.unique(codes[rows]) for rows in periods]
    gone = [np.setdiff1d(before, now, assume_unique=True) for before, now in pairwise(present)]
    shares = [len(lost) / len(before) for lost, before in zip(gone, present, strict=False)]
    most, size = max(shares[:-1]), len(present[-2])
    limit = max(_usual(shares), most + 3 * math.sqrt(most * (1 - most) / size))
    # Where most groups come only once, none is expected again.
    limit = min(limit, (1 + most) / 2 + 3 * math.sqrt(most * (1 - most) / size))
    named = gone[-1][np.bincount(codes + 1)[gone[-1] + 1] >= FEWEST_NAMED]
    names = listing((groups.show(int((codes == code).argmax())) for code in named[:5]), 5)
    summary = f"lost {len(gone[-1]):,} of {count(size, 'value')}{names and f', such as {names}'}"
    return Shift("share of groups missing from", shares[-1], limit, summary)


def of_column(column: Column, periods: Sequence[Array], columns: int) -> Iterator[Shift]:
    """`columns` is how many are looked at, each of which could move by chance."""
    alpha, parts = _ALPHA / columns, [column.values[rows] for rows in periods]
    missing = np.array([np.isnan(part).mean() for part in parts])
    steps = np.abs(np.diff(missing))
    by_chance = (
        2
        * math.sqrt(min(missing[-2:].mean(), 0.25))
        * drift.chance(len(parts[-2]), len(parts[-1]), alpha)
    )
    summary = f"is missing in {missing[-1]:.1%} of rows, from {missing[-2]:.1%}"
    # However blank a period once was, a column that goes wholly blank is news.
    limit = min(max(_usual(steps), _LEAST_MISSING, by_chance), max(0.9, steps[:-1].max()))
    yield Shift("change in the missing share of", steps[-1], limit, summary)
    known = [values for part in parts if len(values := part[~np.isnan(part)])]
    if missing[-1] == 1 or len(known) < 3 or column.kind == "time":
        return
    # A column with one value a period, such as the year, has no distribution within one.
    if (
        any(np.ptp(values.clip(-1e300, 1e300)) for values in known[:-1])
        or len({v[0] for v in known[:-1]}) == 1
    ):
        yield _distance(column, known, alpha)
    if column.kind != "text":
        yield _size(known)
    if (stuck := [len(pd.unique(values[:_HEAD])) for values in known])[-1] == 1 and min(
        stuck[:-1]
    ) >= _VARIED:
        summary = f"has one value throughout, where each earlier period had {_VARIED} or more"
        yield Shift(
            "share of one value in", float(np.mean(known[-1] == known[-1][0])), 0.99, summary
        )


def _distance(column: Column, known: list[Array], alpha: float) -> Shift:
    def step(a: Array, b: Array) -> tuple[float, float]:
        if column.kind != "text":
            return drift.kolmogorov_smirnov(a, b), drift.chance(len(a), len(b), alpha)
        return drift.total_variation(*drift.counts(a, b)[1:], alpha)

    steps, chance = zip(*(step(*pair) for pair in pairwise(known)), strict=True)
    summary = "has other shares of its values"
    if column.kind != "text":
        summary = "has median {}, from {}".format(*(number(np.median(v)) for v in known[:-3:-1]))
    # A distance ends at 1, which no limit may be beyond.
    usual = min(_usual(steps), (2 + max(steps[:-1])) / 3)
    return Shift("drift in", steps[-1], max(usual, _LEAST_DISTANCE, chance[-1]), summary)


def _size(known: list[Array]) -> Shift:
    """A distance cannot grow once seasons no longer overlap, but other units still show here."""
    sizes = [np.abs(values).clip(max=1e100) for values in known]
    means = np.array([size.mean() for size in sizes])
    # With a floor, a column that is often zero takes no endless steps.
    floored = means.clip(min=0.05 * means[:-1].mean() or 0.05 * means[-1] or 1)
    error = math.sqrt(sum(sizes[i].var() / len(sizes[i]) / floored[i] ** 2 for i in (-2, -1)))
    summary = f"has a mean size of {number(means[-1])}, from {number(means[-2])}"
    bound = "lower bound of the " * bool((floored != means)[-2:].any())
    measure = f"{bound}factor of change in the mean size of"
    return _ratio(measure, floored, max(math.log(_LEAST_RATIO), 4 * error), summary, _FOR_SIZES)
