"""The metric that comparisons use where accuracy would say too little."""

import numpy as np

from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import FEWEST_BLOCKS
from pytest_modelcheck.evaluations.responses.source import has_response
from pytest_modelcheck.metrics.scoring import Scoring
from pytest_modelcheck.tasks.base import RANKING

_RARE = 0.1


def usable_auc(evaluation: Evaluation) -> str | None:
    """ROC AUC, where every fold has one. A useful model of a rare event need gain no accuracy."""
    task, data = evaluation.task, evaluation.data
    if not task.single_label or not has_response(evaluation, RANKING):
        return None
    least = 1 if len(evaluation.folds) > 1 else FEWEST_BLOCKS
    for fold in evaluation.folds.folds:
        rows = fold.test[data.counted[fold.test]]
        if np.bincount(data.target.truth[rows], minlength=len(task.classes)).min() < least:
            return None
    return "roc_auc" if len(task.classes) == 2 else "roc_auc_ovr"


def second_metric(evaluation: Evaluation, scoring: Scoring, tolerance: float | None) -> str | None:
    """What to guard beside default accuracy, which holds while a rare event goes unfound.

    Nothing, if the user chose the metric or a tolerance.
    """
    task = evaluation.task
    if scoring is not None or tolerance is not None or task.default_metric != "accuracy":
        return None
    rare = len(task.counts) == 2 and task.counts.min() < _RARE * task.counts.sum()
    return usable_auc(evaluation) if rare else None
