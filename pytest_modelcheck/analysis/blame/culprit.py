"""Finds the segment that carries a drop.

Even a drop that strikes at random falls mostly on rows that had something to lose. So each row is
set against the rows of the same truth and the same earlier error, wherever those lie.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from scipy import special

from pytest_modelcheck.analysis.blame.outcomes import ErrorChange
from pytest_modelcheck.analysis.segments import Family
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.stats.arrays import Array

MIN_ROWS = 20
_ALPHA = 0.01
_MOST_JOINED, _MOST_ROWS = 3, 0.6
"""How many segments may be named together, and the share of the rows that they may hold."""
_MOST_SEGMENTS = 1000
_LEAST_SHARE = 0.6
_LEAST_RATIO = 4
"""How many times harder a segment must be hit than the other rows."""
_RATIO_IF_SPREAD = 50
_BY_SURPRISE = attrgetter("surprise")


@dataclass(frozen=True, eq=False)
class Culprit:
    name: str
    inside: Array
    """Which of the change's rows it holds."""
    surprise: float
    """Minus the logarithm of the chance of so uneven a drop among one column's segments."""


def at_source(
    evaluation: Evaluation,
    change: ErrorChange,
    touched: Iterable[tuple[Family, Array]],
    *,
    sole_change: bool,
) -> Culprit | None:
    """The smallest segment that holds the values which changed.

    A model that is refitted on broken rows gets worse elsewhere too, so the drop alone can mislead.
    If something else changed as well, the segment must also be hit harder than the other rows.
    """
    lost, found = change.costs * (change.new - change.old), []
    for family, codes in touched:
        inside = np.isin(family.codes[_positions(evaluation, change)], codes)
        small = len(codes) == 1 or (len(codes) <= _MOST_JOINED and inside.mean() <= _MOST_ROWS)
        if not small or inside.all() or not change.grew[inside].any():
            continue
        if sole_change or lost[inside].mean() > max(lost[~inside].mean(), 0):
            found.append(Culprit(_name(family, codes), inside, math.inf))
    return min(found, key=lambda culprit: culprit.inside.sum(), default=None)


def by_drop(
    evaluation: Evaluation, change: ErrorChange, families: Iterable[Family], *, spread: bool
) -> Culprit | None:
    """`spread` says that values changed, and not in one segment.

    That hurts most where their column matters most, which is no news. A segment is then named only
    if the other rows are hardly touched.
    """
    harm, positions = _Harm(evaluation, change), _positions(evaluation, change)
    splits = (split for whole in families for split in (whole, whole.finer) if split)
    found = [
        max(harm.suspects(family, family.codes[positions]), key=_BY_SURPRISE, default=None)
        for family in splits
    ]
    best = max(filter(None, found), key=_BY_SURPRISE, default=None)
    if best is None or best.surprise <= math.log(len(found) / _ALPHA):
        return None
    hurt = harm.lost.clip(min=0)
    alone = hurt[~best.inside].mean() <= hurt[best.inside].mean() / _RATIO_IF_SPREAD
    return best if not spread or (alone and best.inside.mean() <= _MOST_ROWS) else None


def _positions(evaluation: Evaluation, change: ErrorChange) -> Array:
    """Of the change's rows, in the evaluation's."""
    position = np.zeros(len(evaluation.data), np.intp)
    position[evaluation.rows] = np.arange(len(evaluation.rows))
    found: Array = position[change.rows]
    return found


def _name(family: Family, codes: Array) -> str:
    return " or ".join(family.names(code).name for code in np.sort(codes))


class _Harm:
    def __init__(self, evaluation: Evaluation, change: ErrorChange) -> None:
        old, new, costs = change.old, change.new, change.costs
        truth = evaluation.data.target.truth[change.rows]
        self.lost = self.harm = costs * (new - old)
        if evaluation.task.continuous:
            # On a scale where no single wild row can pass for a segment.
            usual = abs(old).mean() or abs(new).mean()
            self.harm = np.arcsinh(new / usual) - np.arcsinh(old / usual)
            strata = 4 * _quartile(truth.reshape(len(old), -1).mean(axis=1)) + _quartile(old)
        else:
            strata = (old > 0.5) + 2 * (truth.clip(max=100) if evaluation.task.single_label else 0)
        self.strata = np.unique(strata, return_inverse=True)[1]
        self.sizes = np.bincount(self.strata)
        self.excess = self.harm - (np.bincount(self.strata, self.harm) / self.sizes)[self.strata]
        self.variances = np.bincount(self.strata, self.excess**2) / (self.sizes - 1).clip(min=1)
        self.exposure = (np.bincount(self.strata, self.harm.clip(min=0)) / self.sizes)[self.strata]

    def _z(self, excess: Array, counts: Array) -> Array:
        """`counts` has the rows of each stratum, which chance would draw without replacement."""
        variance = (counts * (1 - counts / self.sizes)) @ self.variances
        z: Array = excess / np.sqrt(np.where(variance > 1e-24, variance, np.inf))
        return z

    def suspects(self, family: Family, codes: Array) -> Iterator[Culprit]:
        """The family's worst segment, and that with the next worst, if they carry the drop."""
        judged = family.judged[np.argsort(-family.sizes[family.judged])[:_MOST_SEGMENTS]]
        places = np.full(len(family.sizes), len(judged))
        places[judged] = np.arange(len(judged))
        codes, shape = places[codes], (len(judged) + 1, len(self.sizes))
        counts: Array = np.bincount(codes * shape[1] + self.strata, minlength=math.prod(shape))
        counts = counts.reshape(shape)[:-1]
        excess = np.bincount(codes, self.excess, shape[0])[:-1]
        order = np.argsort(-self._z(excess, counts), kind="stable")[:_MOST_JOINED]
        joined = self._z(excess[order].cumsum(), counts[order].cumsum(axis=0))
        for size, z in enumerate(joined, 1):
            surprise = -special.log_ndtr(-z) - math.log(math.comb(len(judged), size))
            if size > 1 and counts[order[:size]].sum() > _MOST_ROWS * len(codes):
                return
            if surprise > 1 and self._carries(inside := np.isin(codes, order[:size])):
                yield Culprit(_name(family, judged[order[:size]]), inside, surprise)

    def _carries(self, inside: Array) -> bool:
        here, there = (
            (self.harm[side].sum(), self.exposure[side].sum()) for side in (inside, ~inside)
        )
        hit_harder = here[0] * there[1] > _LEAST_RATIO * max(there[0], 0) * here[1]
        return bool(hit_harder and self.lost[inside].sum() > max(_LEAST_SHARE * self.lost.sum(), 0))


def _quartile(values: Array) -> Array:
    found: Array = np.searchsorted(np.quantile(values, [0.25, 0.5, 0.75]), values)
    return found
