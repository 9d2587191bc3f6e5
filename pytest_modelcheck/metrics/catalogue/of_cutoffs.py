"""Metrics of what a cut-off in the scores catches, for two classes.

Each is a function of the weight of either class at each distinct score, from the highest down.
Rows of one score are never told apart, so their order cannot matter.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from pytest_modelcheck.metrics import ranking
from pytest_modelcheck.metrics.arguments import checked, fraction, named_after
from pytest_modelcheck.metrics.base import FastForms, Metric, rate
from pytest_modelcheck.metrics.catalogue.of_labels import BINARY
from pytest_modelcheck.metrics.sample import Sample
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import RANKING

__tracebackhide__ = True

_ROUNDING = 1e-12
"""A rate that is exactly on its limit meets it, however the weights were summed."""


def _of_levels(formula: ranking.OfLevels, *, uses_positive: bool = True, **facts: Any) -> Metric:
    def compute(sample: Sample) -> float:
        sample.require([0, 1])
        (ranked,) = ranking.one_against_rest(sample).values()
        return formula(ranked.hits, ranked.alarms)

    return rate(
        compute=compute,
        kinds=BINARY,
        needs=RANKING,
        fast=FastForms(of_levels=formula),
        uses_positive=uses_positive,
        by_class=True,
        usual_constant=True,
        **facts,
    )


def _shares(weights: Array) -> Array:
    total = np.cumsum(weights)
    shares: Array = total / total[-1]
    return shares


def recall_at_precision(precision: float) -> Metric:
    """The highest recall of any threshold with at least this precision; 0 if there is none."""
    least = checked("precision", precision, "above 0 and at most 1", lambda v: 0 < v <= 1)

    def formula(hits: Array, alarms: Array) -> float:
        found = np.cumsum(hits)
        precise = found >= (least - _ROUNDING) * (found + np.cumsum(alarms))
        return float(found.max(where=precise, initial=0) / found[-1])

    return _of_levels(
        formula, rewards_luck=True, **named_after("recall_at_precision", precision=least)
    )


def recall_at_fpr(fpr: float) -> Metric:
    """The highest recall of any threshold with at most this false positive rate."""
    most = checked("fpr", fpr, "at least 0 and under 1, such as 0.01 for 1%", lambda v: 0 <= v < 1)

    def formula(hits: Array, alarms: Array) -> float:
        return float(_shares(hits).max(where=_shares(alarms) <= most + _ROUNDING, initial=0))

    return _of_levels(formula, rewards_luck=True, **named_after("recall_at_fpr", fpr=most))


def _top_precision(share: float, hits: Array, alarms: Array) -> float:
    """Rows that tie across the cut count in proportion."""
    flagged, found = (np.append(0, np.cumsum(part)) for part in (hits + alarms, hits))
    top = share * flagged[-1]
    return min(float(np.interp(top, flagged, found) / top), 1.0)


def precision_at_top(share: float) -> Metric:
    """The precision among this share of the rows, those with the highest scores."""
    share = fraction("share", share)
    return _of_levels(
        partial(_top_precision, share), **named_after("precision_at_top", share=share)
    )


def lift(share: float) -> Metric:
    """How many times commoner positives are in this top share of the rows than in all."""
    share = fraction("share", share)

    def formula(hits: Array, alarms: Array) -> float:
        return _top_precision(share, hits, alarms) * float(1 + alarms.sum() / hits.sum())

    return _of_levels(formula, high=1 / share, scale="units", **named_after("lift", share=share))


def _gini(hits: Array, alarms: Array) -> float:
    return 2 * ranking.auc(hits, alarms) - 1


def _ks(hits: Array, alarms: Array) -> float:
    """One-sided: the usual two-sided statistic is just as high for a model that is backwards."""
    return float((_shares(hits) - _shares(alarms)).max())


def metrics() -> Iterator[Metric]:
    yield _of_levels(_gini, name="gini", uses_positive=False, low=-1.0)
    yield _of_levels(_ks, name="ks", rewards_luck=True, uses_positive=False)
