"""What segments are judged by when the user names no metric and no limit.

A threshold is a business choice. It makes a sound model err most where the event is likeliest, so
labels that merely follow from one give way to those of the cut-off with the fewest errors.
"""

from dataclasses import replace

import numpy as np

from pytest_modelcheck.analysis.slices.guessing import isotonic_fit
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.held_out import Given
from pytest_modelcheck.evaluations.responses.source import fold_samples, has_response, pooled
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.tasks.base import PREDICT, RANKING

_NEARLY_BEST = 1.1
"""Labels with at most so many times the best cut-off's errors are judged as they are."""


def default_metric(evaluation: Evaluation) -> tuple[Evaluation, Metric]:
    """The metric, and the evaluation to take it from."""
    task = evaluation.task
    if not task.methods:
        return evaluation, evaluation.metric(None)
    if task.segment_metric != "accuracy" or not task.single_label:
        return evaluation, evaluation.metric(task.segment_metric)
    if len(task.classes) > 2:
        return evaluation, evaluation.metric(
            None if has_response(evaluation, PREDICT) else "roc_auc"
        )
    if not _labels_follow_scores(evaluation):
        return evaluation, evaluation.metric("balanced_accuracy" if task.uneven else "accuracy")
    metric, neutral = evaluation.metric("accuracy"), _at_best_cut_off(evaluation)
    if has_response(evaluation, PREDICT):
        own, least = (1 - metric(pooled(side, PREDICT)) for side in (evaluation, neutral))
        if own <= _NEARLY_BEST * least:
            return evaluation, metric
    return neutral, replace(metric, name="accuracy at the best cut-off")


def _labels_follow_scores(evaluation: Evaluation) -> bool:
    if not (scored := has_response(evaluation, RANKING)) or not has_response(evaluation, PREDICT):
        return scored
    pairs = zip(fold_samples(evaluation, RANKING), fold_samples(evaluation, PREDICT), strict=True)
    sides = ((scores.response[:, 1], labels.response == 1) for scores, labels in pairs)
    return all(
        score.max(where=~said, initial=-np.inf) <= score.min(where=said, initial=np.inf)
        for score, said in sides
    )


def _at_best_cut_off(evaluation: Evaluation) -> Evaluation:
    """That is where a score comes true half of the time, whatever class weights have made of it."""
    sample = pooled(evaluation, RANKING[::-1])
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    chances = isotonic_fit(sample.response[:, 1], sample.truth, weights)
    return Given.in_place_of(evaluation, {PREDICT[0]: (chances > 0.5).astype(np.int8)})
