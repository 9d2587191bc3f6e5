"""Reads the data and the keywords that describe it, and works out the task."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.session import current
from pytest_modelcheck.data.labels import plain, whole_numbers
from pytest_modelcheck.evaluations.cross_validated import CrossValidated, new_scope
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.held_out import Prefit
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.recipe import Recipe
from pytest_modelcheck.folds.folds import Fold, Folds
from pytest_modelcheck.metrics.scoring import implied_task
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks import known
from pytest_modelcheck.tasks.base import PREDICT, Hints, Target
from pytest_modelcheck.tasks.dataset import Dataset, read_dataset

__tracebackhide__ = True


class DataOptions(TypedDict, total=False):
    """The keywords of `evaluate` that describe the data."""

    task: str | None
    groups: Any
    sample_weight: Any
    params: Mapping[str, Any] | None
    pos_label: Any


class Options(DataOptions, total=False):
    """The keywords of `evaluate`, which every model gate takes too."""

    cv: Any
    train: tuple[Any, ...] | None


def read_inputs(
    model: Any, X: Any, y: Any, options: Options, scorings: Iterable[Any], *, prefit: bool
) -> Dataset:
    """The task is `task=`, or else the model's, or else the metric's, or else the values'."""

    def dataset(target: Target) -> Dataset:
        keywords = {name: options.get(name) for name in ("groups", "sample_weight", "params")}
        return read_dataset(X, y, target, **keywords)  # type: ignore[arg-type]

    declared, pos_label = known.named(options.get("task")), options.get("pos_label")
    task = declared or known.tagged(estimators.evident_type(model))
    task = task or implied_task(scorings if pos_label is None else ["f1"], current().metrics())
    classes = getattr(model, "classes_", None) if prefit else None
    if classes is not None and not (len(classes) and np.ndim(classes[0]) == 0):
        classes = None
    hints = Hints(pos_label=pos_label, classes=classes, held_out=prefit)
    if task is None and _may_be_quantities(plain(y, "y")):
        hints = replace(hints, predicted=_try_out(model, dataset(known.read_any(y)), prefit))
    # scikit-learn stratifies only for an estimator that says that it is a classifier.
    silent = isinstance(model, BaseEstimator) and not estimators.estimator_type(model)
    data = dataset(known.read_target(y, task, hints))
    return replace(data, stratified=False) if silent and not declared else data


def _may_be_quantities(y: Array) -> bool:
    """Fractions predicted for two values are more likely probabilities, and are refused."""
    return y.dtype.kind in "iuf" and whole_numbers(y) and len(pd.unique(y.ravel())) > 2


def _try_out(model: Any, numbers: Dataset, prefit: bool) -> Array:
    """What a model that does not say what it is predicts. That costs one fit."""
    evaluation: Evaluation = Prefit(model, numbers, None)
    if not prefit:
        fold = Fold(0, np.arange(0, len(numbers), 10, dtype=np.int32), len(numbers))
        recipe, seed = Recipe(model, numbers, new_scope()), current().settings.seed
        evaluation = CrossValidated(recipe, numbers, Folds((fold,), "trial"), seed)
    return evaluation.pooled(PREDICT).response


def read_training_rows(data: Dataset, X: Any, y: Any, weights: Any = None) -> Dataset:
    """What a fitted model was trained on, with the classes of the rows that it is scored on."""
    task = data.target.task
    positive = None if task.positive is None else task.classes[task.positive]
    target = known.read_target(y, type(task), Hints("y_train", positive, task.classes))
    if len(target.task.classes) != len(task.classes):
        raise GateUsageError("y_train has classes that the model does not. Is it the right y?")
    return read_dataset(X, y, target, sample_weight=weights)
