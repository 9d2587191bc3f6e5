"""Compares a mean over the rows of one held-out set by those rows, or by their groups."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy import special, stats

from pytest_modelcheck.analysis.comparison import Comparison
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import first_run, panel_periods
from pytest_modelcheck.evaluations.responses.source import pooled
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.stats.arrays import Array

_FEWEST_LOSSES = 10
_WILD = 3 * 2**0.5
"""How many times the old side's own noise a difference may have, however wild the new side is."""


@dataclass(frozen=True, eq=False, kw_only=True)
class RowComparison(Comparison):
    """McNemar's exact test where each change is of one size, and otherwise the paired t-test.

    Each array has a value for each unit: a row, a group or a period.
    """

    unit: str
    changes: Array
    """Its part of the drop."""
    before_by_unit: Array
    """Its part of the old side's loss."""
    shares: Array

    @property
    def drop(self) -> float:
        return float(self.changes.sum())

    @property
    def counts(self) -> tuple[int, int]:
        """How many units got worse, and how many better."""
        return int((self.changes > 0).sum()), int((self.changes < 0).sum())

    @property
    def margin(self) -> float:
        """The test itself allows for single rows."""
        error = abs(self.metric.perfect - float(self.old.mean()))
        return min(super().margin, 0.005, 0.1 * error) if self.metric.unit_free else super().margin

    @cached_property
    def _step(self) -> float:
        """The size of every change, if they all have one. Otherwise zero."""
        sizes = np.abs(self.changes[self.changes != 0])
        return float(sizes[0]) if len(sizes) and np.ptp(sizes) <= 1e-6 * sizes[0] else 0.0

    def _by_t(self, parts: Array) -> float:
        size, spread = len(parts), parts - parts.sum() * self.shares
        error = math.sqrt(spread @ spread * size / (size - 1))
        return float(special.stdtrit(size - 1, 1 - self.alpha) * error)

    def _with_luck(self, noise: float) -> float:
        return math.hypot(
            noise, special.stdtrit(len(self.old) - 1, 1 - self.alpha) * 2**0.5 * self.refit_sd
        )

    @cached_property
    def noise(self) -> float:
        changed = sum(self.counts)
        if self._step:
            most = stats.binom.isf(self.alpha, changed, 0.5)
            return self._with_luck(self._step * (2 * most - changed + 0.5))
        # So few changes all go one way by chance, however alike they are.
        floor = 1.001 * abs(self.drop) if 0.5**changed > self.alpha else 0
        return self._with_luck(max(self._by_t(self.changes), floor))

    @cached_property
    def _cap(self) -> float:
        """A few wild rows would hide in their own noise. A rate has none."""
        if self.metric.scale == "rate":
            return math.inf
        cap = max(self._with_luck(_WILD * self._by_t(self.before_by_unit)), self.large_drop)
        if np.count_nonzero(self.before_by_unit) >= _FEWEST_LOSSES:
            return cap
        # An old side with hardly any loss does not show how large one is. A usual new one does.
        grown = self.changes[self.changes > 0]
        return max(cap, _FEWEST_LOSSES * float(np.median(grown))) if len(grown) else cap

    @property
    def allowed(self) -> float:
        return max(self.margin, min(self.noise, self._cap))

    @property
    def sure_catch(self) -> float:
        if self.metric.scale != "rate":
            return max(self.margin, self._cap)
        # At worst, every old mistake is mended, and others are made in their place.
        z, step = -special.ndtri(self.alpha), float(self.shares.max())
        error = min(abs(self.metric.perfect - float(self.old.mean())), 0.5)
        sure = z**2 * step / 2 + math.sqrt(z**4 * step**2 / 4 + 2 * z**2 * step * error) + 2 * step
        return max(self.allowed, self._with_luck(sure))

    @property
    def allowed_if_steady(self) -> float | None:
        """A large drop fails if clearly most units are worse, whatever a few wild ones do."""
        worse, better = self.counts
        if self._step or stats.binom.sf(worse - 1, worse + better, 0.5) > self.alpha / 10:
            return None
        return max(self.large_drop, self.margin, self._with_luck(0))

    @property
    def allowed_in_one_fold(self) -> float:
        return abs(float(self.drops.max()))

    def halved_leads(self, constant: object) -> int:
        return 0


def by_row(
    blocks: Comparison, new: Evaluation, old: Evaluation, old_metric: Metric, order: Array
) -> Comparison:
    """The sharper comparison, where there is one. `order` finds each new row among the old."""
    metric, data = blocks.metric, new.data
    if len(first_run(new).folds) > 1 or not (metric.fast.losses or metric.fast.mistakes):
        return blocks
    (now, weights), before = (
        _losses(new, metric),
        _losses(old, replace(old_metric, fast=metric.fast))[0][order],
    )
    rows = np.flatnonzero(weights)
    groups = data.strata(rows)[1]
    periods = panel_periods(data, rows, groups)
    unit, units = ("group", groups) if periods is None else ("period", periods)
    if units is None:
        unit, units = "row", np.arange(len(rows))
    if 0.5 ** (units.max() + 1) > blocks.alpha:  # so few could never show a drop by their signs
        return blocks
    shares, now, before = weights[rows] / weights.sum(), now[rows], before[rows]
    changes = np.where(unchanged(before, now), 0, now - before)
    slope = _slope(metric, float(shares @ before), float(shares @ now))
    return RowComparison(
        **{field.name: getattr(blocks, field.name) for field in fields(blocks)},
        unit="query" if new.task.needs_groups else unit,
        changes=np.bincount(units, slope * shares * changes),
        before_by_unit=np.bincount(units, slope * shares * before),
        shares=np.bincount(units, shares),
    )


def unchanged(before: Array, now: Array) -> Array:
    """Kept scores have eight digits, and what lies beyond those is no change of a loss."""
    return np.isclose(now, before, rtol=1e-6, atol=1e-6 * float(np.nanmedian(np.abs(before))))


def _losses(evaluation: Evaluation, metric: Metric) -> tuple[Array, Array]:
    """Each row's mean loss over the training runs, and its weight."""
    of_rows = metric.fast.losses or metric.fast.mistakes
    assert of_rows is not None
    runs, size = evaluation.each_run or [evaluation], len(evaluation.data)
    losses, weights = np.zeros(size), np.zeros(size)
    for run in runs:
        found = of_rows(sample := pooled(run, metric.needs).counted())
        losses[sample.rows] += found.values / len(runs)
        weights[sample.rows] = 1 if found.weights is None else found.weights
    return losses, weights


def _slope(metric: Metric, old: float, new: float) -> float:
    """How far the score moves with the mean loss."""
    of_loss = metric.fast.of_mean_loss
    return (
        1.0 if math.isclose(old, new) else float(abs((of_loss(new) - of_loss(old)) / (new - old)))
    )
