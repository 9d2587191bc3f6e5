"""Brings in predictions from any framework."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data import tables
from pytest_modelcheck.data.labels import plain, whole_numbers
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.held_out import Given
from pytest_modelcheck.fitting.responses import standardise
from pytest_modelcheck.metrics.sample import Task
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.dataset import read_dataset
from pytest_modelcheck.tasks.target import looks_like_classes, read_target

__tracebackhide__ = True


def evaluate_predictions(
    y_true: Any,
    *,
    y_pred: Any = None,
    y_score: Any = None,
    classes: Any = None,
    X: Any = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    groups: Any = None,
) -> Evaluation:
    """An evaluation of held-out predictions that were made elsewhere.

    Args:
        y_pred: Predicted labels or numbers.
        y_score: Probabilities or decision values: one column for each class, or for two
            classes a single one for the positive class.
        classes: The label of each column of `y_score`. By default, a frame's column names if
            they are the labels, or else the sorted labels.
        X: The features, for gates that slice by column.
        groups: Rows that are not independent, such as one patient's, for confidence bounds.
    """
    if y_pred is None and y_score is None:
        raise GateUsageError("Pass y_pred, y_score or both.")
    tables.check_aligned(y_true=y_true, y_pred=y_pred, y_score=y_score)
    truth = plain(y_true, "y_true")
    guess = None if y_pred is None else plain(y_pred, "y_pred")
    classify = any(given is not None for given in (y_score, classes, pos_label))
    if guess is not None and (classify or looks_like_classes(truth)):
        if whole_numbers(guess):
            classify = True
        elif classify or len(pd.unique(truth.ravel())) <= 2:
            raise GateUsageError(
                "y_true holds classes, but y_pred holds fractions. Pass probabilities as y_score."
            )
    named = list(getattr(y_score, "columns", ()))
    if classes is None and len(named) > 1 and set(pd.unique(truth.ravel()).tolist()) <= set(named):
        classes = named if truth.ndim == 1 else None
    known = classes
    if classes is None and guess is not None and guess.ndim == 1:
        known = pd.unique(guess)
    target = read_target(truth, classify=classify, pos_label=pos_label, known=known, name="y_true")
    data = read_dataset(X, y_true, target, groups=groups, sample_weight=sample_weight)
    task, responses = target.task, {}
    notes: tuple[str, ...] = ()
    if guess is not None:
        responses["predict"] = standardise(guess, "predict", task, truth.shape, None, "y_pred")
    if y_score is not None:
        scores = plain(y_score, "y_score")
        if scores.ndim == 1:
            classes, notes = _one_column(task, classes)
        method = "predict_proba" if _probabilities(scores, task) else "decision_function"
        responses[method] = standardise(scores, method, task, truth.shape, classes, "y_score")
    return Given(data if X is None else data.snapshot(), responses, notes)


def _one_column(task: Task, classes: Any) -> tuple[Any, tuple[str, ...]]:
    """The two classes, with the one that a single column of scores speaks for last."""
    if task.kind != "binary":
        raise GateUsageError(f"y_score needs one column for each class: {task.census()}.")
    if classes is not None and task.positive is None:
        return classes, ()
    if task.positive is None:
        note = f"y_score is read as the score of class {task.label(1)}. If not, pass pos_label=."
        return task.classes, (note,)
    return task.classes[[1 - task.positive, task.positive]], ()


def _probabilities(scores: Array, task: Task) -> bool:
    if scores.dtype.kind not in "biuf" or scores.min() < 0 or scores.max() > 1:
        return False
    free = scores.ndim == 1 or task.kind == "multilabel"
    return free or bool(np.allclose(scores.sum(axis=1), 1, atol=0.01))
