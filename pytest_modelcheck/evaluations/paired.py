"""Scores that can be paired with another model's, or with last month's."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.folds.stable_folds import StableFolds, assign
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.stats.arrays import Array, mean

__tracebackhide__ = True

_BLOCK_COUNTS = (10, 5, 3)


@dataclass(frozen=True, eq=False)
class Paired:
    score: float
    scores: Array
    """One for each fold, or for each stable block of a single held-out set."""
    rows: int
    overlap: float
    unit: str


def paired_scores(evaluation: Evaluation, metric: Metric) -> Paired:
    scores = evaluation.measure(metric)
    if len(scores) > 1:
        return Paired(mean(scores), scores, evaluation.tested, evaluation.folds.overlap, "fold")
    among = np.arange(len(evaluation.rows))
    # Where each class counts alike, blocks are few enough for each to hold the rarest.
    counts = evaluation.task.counts
    most = (
        int(counts[counts >= _BLOCK_COUNTS[-1]].min(initial=_BLOCK_COUNTS[0]))
        if metric.require is Sample.require and len(counts) > 2
        else _BLOCK_COUNTS[0]
    )
    try:
        blocks = evaluation.with_subsets(
            metric, lambda score: by_block(evaluation, among, score, most)
        )
    except Undefined as reason:
        raise GateUsageError(
            f"The held-out set is too small to measure the noise in {metric.name}: "
            f"split into {_BLOCK_COUNTS[-1]} blocks, one {reason}."
        ) from None
    return Paired(float(scores[0]), blocks, evaluation.tested, 0.0, "block")


def by_block(
    evaluation: Evaluation,
    among: Array,
    score: Callable[[Array], float],
    most: int = _BLOCK_COUNTS[0],
) -> Array:
    """Scores of stable blocks of these positions in `evaluation.rows`: ten, if each has a score."""
    rows, which = np.unique(evaluation.rows[among], return_inverse=True)
    classes, groups = evaluation.data.strata(rows)
    failure = Undefined("is empty")
    for blocks in _BLOCK_COUNTS:
        if blocks <= min(most, len(rows) if groups is None else groups.max() + 1):
            dealt = assign(classes, groups, StableFolds(blocks))[which]
            try:
                return np.array([score(among[dealt == block]) for block in range(blocks)])
            except Undefined as reason:
                failure = reason
    raise failure
