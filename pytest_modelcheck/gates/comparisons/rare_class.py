"""The metric that comparisons use where accuracy would say too little."""

from __future__ import annotations

import numpy as np

from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import FEWEST_BLOCKS
from pytest_modelcheck.tasks.base import RANKING

_RARE = 0.1


def area(evaluation: Evaluation) -> str | None:
    """ROC AUC, where every fold has one. A useful model of a rare event need gain no accuracy."""
    task, data = evaluation.task, evaluation.data
    if not task.single_label or not evaluation.has(RANKING):
        return None
    least = 1 if len(evaluation.folds) > 1 else FEWEST_BLOCKS
    for fold in evaluation.folds.folds:
        rows = fold.test if data.weights is None else fold.test[data.weights[fold.test] > 0]
        if np.bincount(data.target.truth[rows], minlength=len(task.classes)).min() < least:
            return None
    return "roc_auc" if len(task.classes) == 2 else "roc_auc_ovr"


def second_metric(evaluation: Evaluation) -> str | None:
    """What to guard beside default accuracy, which holds while a rare event goes unfound."""
    counts = evaluation.task.counts
    rare = len(counts) == 2 and counts.min() < _RARE * counts.sum()
    return area(evaluation) if rare and evaluation.task.default_metric == "accuracy" else None
