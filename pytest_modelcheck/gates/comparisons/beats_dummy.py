"""The gate on a model that must beat a constant."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.evaluations.constant import best_constant, last_value
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import paired_scores
from pytest_modelcheck.evaluations.responses.source import has_response, pooled, read_as_labels
from pytest_modelcheck.gates.comparisons.default_metrics import usable_auc
from pytest_modelcheck.gates.comparisons.gains import judge_gain
from pytest_modelcheck.kit.explain import worst_rows
from pytest_modelcheck.kit.limits import difference, probability
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics.scoring import Scoring
from pytest_modelcheck.tasks.base import PREDICT, RANKING

__tracebackhide__ = True


@gate
def assert_beats_dummy(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    scoring: Scoring = None,
    alpha: float = 0.05,
    by: float | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the model is significantly better than the best constant prediction.

    A regression with `time` must also beat the last known value of each group.

    Args:
        scoring: By default ROC AUC, for a classifier that has scores. With `by`, or without
            scores, it is the task's usual metric.
        by: The least gain over the constant.

    Example:
        assert_beats_dummy(model, X, y, by=0.1)
    """
    evaluation = prepare(model, X, y, options, scoring)
    alpha = probability("alpha", alpha, 0, 0.5)
    metric = evaluation.metric(
        usable_auc(evaluation) if scoring is None and by is None else scoring
    )
    metric.require_direction("A comparison")
    by = difference("by", 0 if by is None else by, metric)
    own = paired_scores(evaluation, metric)  # first, so that a fault is reported as the model's
    title, constant = best_constant(evaluation, metric)
    if constant.score == metric.perfect:
        raise GateUsageError(
            f"Always predicting {title} has perfect {metric.name}, so nothing beats it. "
            "Use a metric that counts both kinds of error, such as f1 or balanced_accuracy."
        )
    rival = f"always predicting {title}"
    last = last_value(evaluation, metric)
    if last and metric.sign * (last.score - constant.score) > 0:
        rival, constant = "repeating the last known value", last
    result = judge_gain(
        evaluation,
        metric,
        own,
        constant,
        alpha,
        by,
        rival,
        blame=lambda: worst_rows(evaluation, metric),
    )
    by_scores = scoring is None and metric.needs != PREDICT and has_response(evaluation, PREDICT)
    return _with_decisions(result, evaluation) if result.passed and by_scores else result


def _with_decisions(result: GateResult, evaluation: Evaluation) -> GateResult:
    """Sound scores are of no use if the labels that follow from them are no better than chance."""
    labels, metric = pooled(evaluation, PREDICT), evaluation.metric("balanced_accuracy")
    read_as_labels(evaluation, [labels])
    chance = 1 / np.count_nonzero(labels.support())
    check = Check("balanced_accuracy of the predicted labels", metric(labels), ">", chance)
    if check.holds:
        return result
    shares = labels.support() / labels.support().sum()
    likeliest = np.array_equal(pooled(evaluation, RANKING).response.argmax(axis=1), labels.response)
    if likeliest and not evaluation.decision_threshold and shares[labels.response].mean() > 2 / 3:
        note = "The model next to never predicts the rare class. Choose a decision_threshold."
        return replace(result, notes=(*result.notes, note))
    return verdict(
        [check, *result.checks],
        metric=metric.name,
        value=check.value,
        lines=[evaluation.describe(), f"The scores are sound: {result.headline}."],
        advice=lambda: ["Check the threshold, and which label each score is turned into."],
        notes=result.notes,
    )
