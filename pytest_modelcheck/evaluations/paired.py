"""Scores that can be paired with another model's, or with last month's."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.responses.scores import measure, with_subsets
from pytest_modelcheck.folds.stable_folds import StableFolds, assign
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.confusion import Counts
from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.stats.arrays import Array, mean
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True

FEWEST_BLOCKS = 3
_BLOCK_COUNTS = (10, 5, FEWEST_BLOCKS)
_MANY_SERIES = 100


@dataclass(frozen=True, eq=False)
class Paired:
    metric: Metric
    score: float
    scores: Array
    """One for each fold, or for each stable block of a single held-out set."""
    rows: int
    overlap: float
    unit: str
    one_row_effect: float
    """How far one wrong row can move a rate."""
    runs: int = 1
    sd_over_runs: float = 0.0
    """How far the score moves between sets of training runs, in the manner of `refit_spread`."""


def first_run(evaluation: Evaluation) -> Evaluation:
    return evaluation.each_run[0] if evaluation.each_run else evaluation


def paired_scores(evaluation: Evaluation, metric: Metric, *, by_id: bool = True) -> Paired:
    """`by_id` makes blocks that survive reordering, where the rows have ids."""
    if not evaluation.each_run:
        return _of_one_run(evaluation, metric, by_id)
    first, *_ = runs = [_of_one_run(run, metric, by_id) for run in evaluation.each_run]
    if any(len(run.scores) != len(first.scores) for run in runs):
        raise GateUsageError(f"{metric.name} is undefined on some rows in only some of the runs.")
    totals = np.array([run.score for run in runs])
    # A few runs say little of their own spread. This makes up for the folds' t being used with it.
    widening = special.stdtrit(len(runs) - 1, 0.975) / special.stdtrit(len(first.scores) - 1, 0.95)
    return replace(
        first,
        score=mean(totals),
        scores=np.mean([run.scores for run in runs], axis=0),
        runs=len(runs),
        sd_over_runs=float(widening * totals.std(ddof=1) / len(runs) ** 0.5),
    )


def _of_one_run(evaluation: Evaluation, metric: Metric, by_id: bool) -> Paired:
    scores, rows = measure(evaluation, metric), evaluation.tested
    effect = one_row_effect(evaluation, metric, evaluation.rows)
    if len(scores) > 1:
        return Paired(metric, mean(scores), scores, rows, evaluation.folds.overlap, "fold", effect)
    among = np.arange(len(evaluation.rows))
    # Where each class counts alike, blocks are few enough for each to hold the rarest.
    counts = evaluation.task.counts
    most = (
        int(counts[counts >= FEWEST_BLOCKS].min(initial=_BLOCK_COUNTS[0]))
        if metric.require is Sample.require and len(counts) > 2
        else _BLOCK_COUNTS[0]
    )
    try:
        blocks = with_subsets(
            evaluation, metric, lambda score: by_block(evaluation, among, score, most, by_id=by_id)
        )
    except Undefined as reason:
        raise GateUsageError(
            f"The held-out set is too small to measure the noise in {metric.name}: "
            f"split into {FEWEST_BLOCKS} blocks, one {reason}."
        ) from None
    return Paired(metric, float(scores[0]), blocks, rows, 0.0, "block", effect)


def one_row_effect(evaluation: Evaluation, metric: Metric, rows: Array) -> float:
    """How far one wrong row among these can move a rate. A row may be listed several times."""
    task, different = evaluation.task, np.count_nonzero(np.bincount(rows))
    if not task.single_label:
        return float(1 / different)
    scored = evaluation.data.target.truth[rows]
    counts = np.bincount(scored, minlength=len(task.classes)) * different / len(scored)
    present = np.flatnonzero(counts)
    rare, common = present[np.argsort(counts[present], kind="stable")[[0, -1]]]
    if metric.fast.formula is None or rare == common:
        return float(1 / counts[rare])
    return float(np.ptp(metric.fast.formula(one_mistake(counts, rare, common, task.judged[0]))))


def one_mistake(counts: Array, a: int, b: int, positive: int) -> Counts:
    """A perfect model, and two that each mistake one row: of class `a` for `b`, or `b` for `a`."""
    actual, hits, predicted = np.tile(counts, (3, 3, 1))
    hits[[1, 2], [a, b]] -= 1
    predicted[:] = hits
    predicted[[1, 2], [b, a]] += 1
    return Counts(hits, actual, predicted, positive)


def by_block(
    evaluation: Evaluation,
    among: Array,
    score: Callable[[Array], float],
    most: int = _BLOCK_COUNTS[0],
    *,
    by_id: bool = True,
) -> Array:
    """Scores of stable blocks of these positions in `evaluation.rows`: ten, if each has a score."""
    rows, which = np.unique(evaluation.rows[among], return_inverse=True)
    if by_id and (ids := evaluation.data.ids) is not None:
        # Shorter ids first, so that numbered rows keep their blocks when more are added.
        texts = ids[rows].astype(str)
        order = np.lexsort((texts, np.char.str_len(texts)))
        rows, which = rows[order], np.argsort(order)[which]
    classes, groups = evaluation.data.strata(rows)
    time_ranks = panel_periods(evaluation.data, rows, groups)
    units = groups if time_ranks is None else time_ranks
    size = len(rows) if units is None else units.max() + 1
    failure = Undefined("is empty")
    for blocks in _BLOCK_COUNTS:
        if blocks <= min(most, size):
            if time_ranks is None:
                block_of_row = assign(classes, groups, StableFolds(blocks))[which]
            else:
                block_of_row = time_ranks[which] * blocks // size
            try:
                return np.array([score(among[block_of_row == block]) for block in range(blocks)])
            except Undefined as reason:
                failure = reason
    raise failure


def panel_periods(data: Dataset, rows: Array, groups: Array | None) -> Array | None:
    """The rank of each row's time, in a panel whose blocks are periods.

    Between blocks of a few series each, the series' own scales would count as noise.
    """
    if data.times is None or groups is None or data.target.task.needs_groups:
        return None
    distinct, rank = np.unique(data.times[rows], return_inverse=True)
    series = groups.max() + 1
    return (
        rank if series < _MANY_SERIES and len(distinct) >= min(series, _BLOCK_COUNTS[0]) else None
    )


def order_among(a: Dataset, b: Dataset) -> Array:
    """For each row of the first, its position in the second: by id, where both have ids."""
    if a.ids is None or b.ids is None or np.array_equal(a.ids, b.ids):
        return np.arange(len(b))
    order: Array = pd.Index(b.ids).get_indexer(a.ids)
    only = {"the model's": a.ids[order < 0], "the champion's": np.delete(b.ids, order[order >= 0])}
    if odd := [f"only {side} has {listing(ids, 5)}" for side, ids in only.items() if len(ids)]:
        raise GateUsageError(
            f"The two evaluations have different ids: {', and '.join(odd)}. Evaluate both on the "
            "same rows."
        )
    return order
