"""How far training may beat validation when the user sets no limit."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import special

from pytest_modelcheck.analysis.constants import constant_error
from pytest_modelcheck.analysis.intervals import segment_noise
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.responses.scores import with_subsets
from pytest_modelcheck.evaluations.responses.source import pooled
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import Undefined
from pytest_modelcheck.stats.arrays import Array, mean

_USUAL_GAP = 0.05
_LARGEST_GAP = 0.5
_ALPHA = 0.001


def allowed_gap(
    evaluation: Evaluation, metric: Metric, trained: Array, held_out: Array, unit: float = 1
) -> float:
    """The largest mean gap that passes. A gap of `unit` counts as the whole of the metric."""
    usual, most = _USUAL_GAP * unit, _LARGEST_GAP * unit
    pools = metric.compute is not None and evaluation.task.pools
    if pools and metric.scale == "rate":
        at_stake = constant_error(metric, pooled(evaluation, metric.needs))
        usual = min(usual, max(at_stake / 2, 1 / evaluation.tested))
    gaps, folds = metric.sign * (trained - held_out), len(held_out)
    if mean(gaps) <= usual:
        return usual

    def by_rows(score: Callable[[Array], float]) -> float:
        among, rows = np.arange(len(evaluation.rows)), evaluation.rows
        noise = segment_noise(score, among, rows, evaluation.data.groups, _ALPHA)
        # A small fold's R² is lower than that of all rows, however sound the model.
        return min(usual + noise, most) + max(metric.sign * (score(among) - mean(held_out)), 0)

    # A model that memorises has wild folds, and must not hide in them: both measures have to agree.
    noise = most
    if pools or folds == 1:
        noise = 0
        with suppress(Undefined):
            noise = with_subsets(evaluation, metric, by_rows)
    if folds > 1:
        error = np.sqrt((1 / folds + evaluation.folds.overlap) * gaps.var(ddof=1))
        noise = min(noise, -special.ndtri(_ALPHA) * error)
    return float(max(usual, noise))
