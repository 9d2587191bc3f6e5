"""Brings in predictions from any framework."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data import tables
from pytest_modelcheck.data.labels import plain, whole_numbers
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.held_out import Given
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks import known
from pytest_modelcheck.tasks.base import RANKING, Hints, Task
from pytest_modelcheck.tasks.classification import Classification, named_classes
from pytest_modelcheck.tasks.dataset import read_dataset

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
    task: str | None = None,
) -> Evaluation:
    """An evaluation of held-out predictions that were made elsewhere.

    Args:
        y_pred: Predicted labels or numbers.
        y_score: Probabilities or decision values: one column for each class, or for two
            classes a single one for the positive class.
        classes: The label of each column of `y_score`. By default, a frame's column names if
            they name the labels, or else the sorted labels.
        X: The features, for gates that slice by column.
        groups: Rows that are not independent, such as one patient's, for confidence bounds.
        task: "classification" or "regression". Without it, whole numbers are classes unless a
            gate's metric is one of regression.
    """
    if y_pred is None and y_score is None:
        raise GateUsageError("Pass y_pred, y_score or both.")
    tables.check_aligned(y_true=y_true, y_pred=y_pred, y_score=y_score)
    truth = plain(y_true, "y_true")
    guess = None if y_pred is None else plain(y_pred, "y_pred")
    chosen = known.named(task)
    if chosen is None and any(given is not None for given in (y_score, classes, pos_label)):
        chosen = Classification
    two_valued = chosen is None and whole_numbers(truth) and len(pd.unique(truth.ravel())) <= 2
    if guess is not None and not whole_numbers(guess) and (two_valued or chosen is Classification):
        raise GateUsageError(
            "y_true holds classes, but y_pred holds fractions. Pass probabilities as y_score, or "
            'for a regression, task="regression".'
        )
    if classes is None and y_score is not None and truth.ndim == 1:
        classes = _score_classes(y_score, truth, guess)
    hints = Hints("y_true", pos_label, classes, guess, held_out=True)
    target = known.read_target(y_true, chosen, hints)
    data = read_dataset(X, y_true, target, groups=groups, sample_weight=sample_weight)
    data = data if X is None else data.snapshot()
    read, responses = target.task, {}
    notes: tuple[str, ...] = ()
    if guess is not None:
        named = guess if guess.ndim == 1 else y_pred
        responses["predict"] = read.standardise(named, "predict", truth.shape, None, "y_pred")
    if y_score is not None:
        if not set(RANKING) & set(read.methods):
            raise read.refuse("y_score", "Pass the predictions as y_pred.")
        scores = plain(y_score, "y_score")
        if scores.ndim == 1:
            classes, notes = _one_column(read, classes)
        proba = _probabilities(scores, summing=scores.ndim > truth.ndim)
        method = "predict_proba" if proba else "decision_function"
        named = y_score if truth.ndim == 2 else scores
        values = read.standardise(named, method, truth.shape, classes, "y_score")
        responses[method] = values.clip(0, 1) if proba else values
    evaluation = Given(data, responses, notes)
    if read.guessed and guess is not None:
        said, given = guess.copy(), {"groups": data.given_groups, "sample_weight": data.weights}

        def reread(other: type[Task]) -> Evaluation:
            return evaluate_predictions(
                data.given_y, y_pred=said, X=data.X, task=other.name, **given
            )

        evaluation.reread = cache(reread)
    return evaluation


def _score_classes(y_score: Any, truth: Array, guess: Array | None) -> Any:
    """The model's classes, where its columns of scores show that it has more than the truth."""
    present = np.unique(truth)
    if (named := named_classes(y_score, present)) is not None:
        return named
    alike = guess is not None and (guess.dtype.kind in "US") == (truth.dtype.kind in "US")
    said = np.union1d(present, np.asarray(guess)) if alike else present
    return said if np.shape(y_score)[1:] == said.shape and len(said) > len(present) else None


def _one_column(task: Task, classes: Any) -> tuple[Any, tuple[str, ...]]:
    """The two classes, with the one that a single column of scores speaks for last."""
    if len(task.classes) != 2:
        raise GateUsageError(f"y_score needs one column for each class: {task.census()}.")
    if classes is not None and task.positive is None:
        return classes, ()
    if task.positive is None:
        note = f"y_score is read as the score of class {task.label(1)}. If not, pass pos_label=."
        return task.classes, (note,)
    return task.classes[[1 - task.positive, task.positive]], ()


def _probabilities(scores: Array, *, summing: bool) -> bool:
    """From 0 to 1 with rows that sum to 1, give or take what single precision or rounding does."""
    if scores.dtype.kind not in "biuf" or scores.min() < -1e-6 or scores.max() > 1 + 1e-6:
        return False
    if not summing:
        return True
    head = scores[:1000].astype(float)
    step = next((10.0**-d for d in (2, 3, 4) if np.allclose(head, head.round(d), 0, 1e-6)), 0)
    return bool(
        np.allclose(scores.sum(axis=1), 1, atol=0.01 + min(scores.shape[1] * step / 2, 0.2))
    )
