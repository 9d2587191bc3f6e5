"""The gate on the mean score over folds."""

from typing import Any, Unpack

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.gates.scores.judging import judge_score
from pytest_modelcheck.kit import explain
from pytest_modelcheck.kit.limits import allowance, read_limits
from pytest_modelcheck.kit.verdicts import gate
from pytest_modelcheck.metrics.scoring import Scoring
from pytest_modelcheck.stats.arrays import Array

__tracebackhide__ = True


@gate
def assert_cv_score(
    model: Any,
    X: Any = None,
    y: Any = None,
    at_least: float | None = None,
    *,
    scoring: Scoring = None,
    at_most: float | None = None,
    max_std: float | None = None,
    worst_fold: float | None = None,
    confidence: float | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the mean score over folds is within a limit.

    Args:
        scoring: A metric or its name, a scorer or `callable(model, X, y)`. Each task has a default.
        max_std: The most that the folds' standard deviation may be.
        worst_fold: The poorest score that any one fold may have.
        confidence: Judge the one-sided confidence bound, such as 0.95, in place of the mean.

    Example:
        assert_cv_score(model, X, y, at_least=0.95)
        assert_cv_score(model, X, y, scoring="mae", at_most=45)
    """
    evaluation = prepare(model, X, y, options, scoring, refit=True)
    metric = evaluation.metric(scoring)
    alone = max_std is None and worst_fold is None
    limits = read_limits(metric, at_least, at_most, required=alone or confidence is not None)
    if worst_fold is not None:
        metric.require_direction("worst_fold")
    sides = (worst_fold, None) if metric.higher_is_better else (None, worst_fold)
    worst = read_limits(metric, *sides, required=False, names=("worst_fold", "worst_fold"))
    if max_std is not None:
        if (folds := len(evaluation.folds)) < 2:
            raise GateUsageError("max_std needs at least two folds. Use confidence= instead.")
        widest = (metric.high - metric.low) / 2 * (folds / (folds - 1)) ** 0.5
        max_std = allowance("max_std", max_std, widest)

    def more_scores(scores: Array) -> list[Check]:
        lowest = metric.sign * (metric.sign * scores).min()
        checks = worst.checks(f"worst fold's {metric.name}", lowest)
        return checks + explain.handed_in_checks(evaluation, metric, limits, worst)

    return judge_score(evaluation, metric, limits, confidence, more_scores, max_std)
