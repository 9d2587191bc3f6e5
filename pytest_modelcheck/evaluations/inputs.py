"""Reads the data and the keywords that describe it, and works out the task."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from pytest_modelcheck.cache.dependencies import Dependencies
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.session import current
from pytest_modelcheck.data import keys, tables
from pytest_modelcheck.data.labels import as_numpy, plain, whole_numbers
from pytest_modelcheck.evaluations.cross_validated import CrossValidated, new_scope
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.held_out import Prefit
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.boosters import is_booster
from pytest_modelcheck.fitting.functions import TrainingFunction, is_function
from pytest_modelcheck.fitting.recipe import Recipe, Scope
from pytest_modelcheck.folds.folds import Fold, Folds
from pytest_modelcheck.metrics.scoring import implied_task
from pytest_modelcheck.reuse.answers import answer
from pytest_modelcheck.reuse.inference import Inference
from pytest_modelcheck.reuse.runtime import runtime
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks import known
from pytest_modelcheck.tasks.base import Hints, Task
from pytest_modelcheck.tasks.dataset import BY_ROW, Dataset, read_dataset

__tracebackhide__ = True


class DataOptions(TypedDict, total=False):
    """The keywords of `evaluate` that describe the data."""

    task: str | None
    groups: Any
    time: Any
    ids: Any
    decision_threshold: float | None
    sample_weight: Any
    params: Mapping[str, Any] | None
    pos_label: Any


class SearchOptions(DataOptions, total=False):
    """Those of the gates on a search, which has folds of its own."""

    depends_on: Any


class Options(SearchOptions, total=False):
    """The keywords of `evaluate`, which every model gate takes too."""

    cv: Any
    train: tuple[Any, ...] | None


def refuse_unknown(options: Options, taken: Any = Options) -> None:
    if unknown := options.keys() - taken.__optional_keys__:
        raise GateUsageError(f"Unknown keyword {min(unknown)}=. Check its spelling.")


def read_inputs(
    model: Any, X: Any, y: Any, options: Options, scorings: Iterable[Any], *, prefit: bool
) -> tuple[Any, Dataset]:
    """The model as an estimator, and the data.

    The task is `task=`, or else the model's, or else the metric's, or else the values'.
    """
    given: dict[str, Any] = dict(options)
    X, taken, named = keys.take_named(X, {"y": y} | {name: given.get(name) for name in BY_ROW})
    given, y = given | named | {"taken": taken}, named["y"]
    if X is None:
        raise GateUsageError("X has no column left for the model.")

    dependencies = options.get("depends_on")
    rows = tables.length(tables.sliceable(X)) or 0
    declared, pos_label = known.named(options.get("task")), options.get("pos_label")
    task = declared or known.tagged(estimators.evident_type(model))
    if task is None:
        two_classes = pos_label is not None or options.get("decision_threshold") is not None
        task = implied_task(["f1"] if two_classes else scorings, current().metrics())
    classes = getattr(model, "classes_", None) if prefit else None
    if classes is not None and not (len(classes) and np.ndim(classes[0]) == 0):
        classes = None
    hints = Hints(pos_label=pos_label, classes=classes, held_out=prefit, rows=rows)
    if task is None and y is not None and _may_be_quantities(plain(y, "y")):
        numbers = read_dataset(X, y, known.read_any(y), given)
        task, predicted = _try_out(model, numbers, prefit, dependencies)
        hints = replace(hints, predicted=predicted)
    data = read_dataset(X, y, known.read_target(y, task, hints), given)
    estimators.refuse_mismatch(model, data.target.task)
    # scikit-learn stratifies only for an estimator that says that it is a classifier.
    if isinstance(model, BaseEstimator) and not (declared or estimators.estimator_type(model)):
        data = replace(data, stratified=False)
    return _as_estimator(model, data, data.target.task, prefit, dependencies), data


def _as_estimator(
    model: Any, data: Dataset, task: Task | None, prefit: bool, dependencies: Dependencies | None
) -> Any:
    if prefit and (is_function(model) or is_booster(model)):

        def stored(sample: Callable[[], Array]) -> Array:
            inference = Inference(model, Scope(dependencies))
            key = inference.key_for(data)
            return runtime().derived((key, "sample"), sample) if key else sample()

        return TrainingFunction.already_trained(model, task, data.X, stored)
    if not is_function(model):
        return model
    wrapper = TrainingFunction(model)
    wrapper.task = task
    return wrapper


def refuse_target_in_X(data: Dataset) -> None:
    name = getattr(data.given_y, "name", None)
    if not isinstance(name, str) or name not in list(getattr(data.X, "columns", ())):
        return
    if np.array_equal(np.asarray(data.X[name]), np.asarray(data.given_y)):
        raise GateUsageError(
            f"X still holds the target, {name!r}, so the model could read off the answer. Pass "
            f"y={name!r}, which takes that column out of X, or drop it."
        )


def _may_be_quantities(y: Array) -> bool:
    """Fractions predicted for two values are more likely probabilities, and are refused."""
    return y.dtype.kind in "iuf" and whole_numbers(y) and len(pd.unique(y.ravel())) > 2


def _try_out(
    model: Any, numbers: Dataset, prefit: bool, dependencies: Dependencies | None
) -> tuple[type[Task] | None, Array | None]:
    """The task or the predictions of a model that does not say what it is. That costs one fit."""
    model = _as_estimator(model, numbers, None, prefit, dependencies)
    evaluation: Evaluation
    if prefit:
        evaluation = Prefit(model, numbers, None, dependencies=dependencies)
    else:
        fold = Fold(0, np.arange(0, len(numbers), 10, dtype=np.int32), len(numbers))
        recipe, seed = Recipe(model, numbers, new_scope(dependencies)), current().settings.seed
        evaluation = CrossValidated(recipe, numbers, Folds((fold,), "trial"), seed)

    def ask(fold: Fold, fitted: Any) -> tuple[type[Task] | None, Array | None]:
        kind = answer(fitted, "type", lambda model: np.array(estimators.evident_type(model) or ""))
        if task := known.tagged(str(kind) or None):
            return task, None
        X = evaluation.features(fold, "test")
        said = answer(fitted, "predict", lambda model: as_numpy(model.predict(X)))
        by_class = said is not None and said.shape[1:] > (1,) and numbers.target.truth.ndim == 1
        return None, None if by_class else said

    return evaluation.probe_models(ask)[0]
