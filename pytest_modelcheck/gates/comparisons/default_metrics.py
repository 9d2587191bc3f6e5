"""What comparisons guard when the user names no metric: a classifier's scores and its decisions."""

from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import FEWEST_BLOCKS
from pytest_modelcheck.evaluations.responses.source import has_response
from pytest_modelcheck.tasks.base import PREDICT, RANKING

BESIDE = ("roc_auc", "roc_auc_ovr", "balanced_accuracy", "f1_micro")
"""All that `beside_default` may give."""


def _has_every_class(evaluation: Evaluation) -> bool:
    task, data = evaluation.task, evaluation.data
    least = 1 if len(evaluation.folds) > 1 else FEWEST_BLOCKS
    scored = (fold.test[data.counted[fold.test]] for fold in evaluation.folds.folds)
    return task.single_label and all(
        task.support(data.target.truth[rows], None).min() >= least for rows in scored
    )


def usable_auc(evaluation: Evaluation) -> str | None:
    """ROC AUC, where every fold has one. A useful model of a rare event need gain no accuracy."""
    if not (_has_every_class(evaluation) and has_response(evaluation, RANKING)):
        return None
    return "roc_auc" if len(evaluation.task.classes) == 2 else "roc_auc_ovr"


def beside_default(evaluation: Evaluation) -> list[str]:
    """Accuracy holds while the scores decay, and rises when a rare event goes unflagged."""
    task = evaluation.task
    if not len(task.classes) or not has_response(evaluation, PREDICT):
        return []
    if not task.single_label:
        return ["f1_micro"]
    by_accuracy = task.default_metric == "accuracy"
    scores = usable_auc(evaluation) if by_accuracy else None
    decisions = _has_every_class(evaluation) and (task.uneven or not by_accuracy)
    return [*filter(None, [scores]), *["balanced_accuracy"] * decisions]
