"""Metrics of forecasts, in which each group is a series."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data import tables
from pytest_modelcheck.data.labels import as_array
from pytest_modelcheck.metrics.arguments import named_after, positive_int
from pytest_modelcheck.metrics.base import FastForms, Losses, Metric, loss
from pytest_modelcheck.metrics.catalogue.of_numbers import KINDS, USE_WAPE, one_output
from pytest_modelcheck.metrics.confusion import ratio
from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True


def mase(season: int = 1) -> Metric:
    """The mean absolute error, over that of repeating the value from `season` rows earlier."""
    season = positive_int("season", season)
    losses = partial(_scaled_errors, season)
    return loss(
        compute=lambda sample: losses(sample.counted()).mean(),
        kinds=KINDS,
        fast=FastForms(losses=losses),
        **named_after("mase", season=season),
    )


def _series(data: Dataset) -> Array:
    return np.broadcast_to(0, len(data)) if data.groups is None else data.groups


def _scaled_errors(season: int, sample: Sample) -> Losses:
    data, series = sample.data, _series(sample.data)[sample.rows]
    if not (scales := sample.of_whole(_naive_errors, season)[series]).all():
        which = "a series"
        if data.groups is not None:
            (name,) = np.ravel(tables.take(data.given_groups, sample.rows[[scales.argmin()]]))
            which = f"the series {str(name)!r}"
        reason = f"has {which}, which is too short for a season of {season} or repeats itself"
        raise Undefined(reason, USE_WAPE)
    truth, predicted = one_output(sample)
    return Losses(np.abs(truth - predicted) / scales, sample.weights_by(series))


def _records(data: Dataset) -> Iterator[tuple[Array, Array, Array]]:
    """The series, time and truth of the rows that count, and of a fitted model's training rows."""
    for side in filter(None, (data, data.history)):
        if side.times is None or (side.groups is None) != (data.groups is None):
            continue
        series = _series(side)
        if side is not data and data.groups is not None:
            names = pd.Index(pd.unique(as_array(data.given_groups, "groups")))
            series = names.get_indexer(pd.Index(as_array(side.given_groups, "groups")))
        used = (series >= 0) & side.counted
        yield series[used], side.times[used], side.target.truth[used]


def _naive_errors(sample: Sample, season: int) -> Array:
    """For each series: before the sample, or where that gives none, up to the sample's end."""
    data = sample.data
    if data.times is None:
        raise GateUsageError("mase needs the order of the rows. Pass time=.")
    one_output(sample)
    scored, size = data.times[sample.rows], _series(data).max() + 1
    series, times, truth = map(np.concatenate, zip(*_records(data), strict=True))
    rows = np.flatnonzero(times <= scored.max())
    rows = rows[np.lexsort((times[rows], series[rows]))]
    series, times = series[rows], times[rows]
    values = sample.task.decode(truth[rows]).astype(float)
    # One moment may be forecast several times, by several runs or from several origins.
    again = np.append(False, (np.diff(series) == 0) & (np.diff(times) == 0))
    if np.diff(values)[again[1:]].any():
        raise GateUsageError(
            "mase needs one value of y at each time of a series, but there are several. "
            "Pass groups= with each row's series."
        )
    series, times, values = series[~again], times[~again], values[~again]
    errors, owner = np.abs(values[season:] - values[:-season]), series[season:]
    within = owner == series[:-season]
    before, throughout = (
        ratio(np.bincount(owner, errors * among, size), np.bincount(owner, among, size))
        for among in (within & (times[season:] < scored.min()), within)
    )
    scales = np.where(before > 0, before, throughout)
    # A new series has no season behind it. It is taken to vary as the others do, for its size.
    lengths = np.bincount(series, minlength=size)
    levels = ratio(np.bincount(series, np.abs(values), size), lengths)
    usual = ratio(scales.sum(), levels[lengths > season].sum())
    return np.where(lengths > season, scales, usual * levels)
