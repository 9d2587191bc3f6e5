"""Makes the right kind of evaluation from what the user passed."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from numbers import Real
from typing import Any

import numpy as np

from pytest_modelcheck.cache.dependencies import Dependencies
from pytest_modelcheck.cache.fingerprint import combine, fingerprint
from pytest_modelcheck.cache.libraries import LIBRARIES, package
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.session import current
from pytest_modelcheck.evaluations.cross_validated import CrossValidated, new_scope
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.fitted import training_data
from pytest_modelcheck.evaluations.held_out import Prefit
from pytest_modelcheck.evaluations.inputs import Options as Options
from pytest_modelcheck.evaluations.inputs import (
    read_inputs,
    refuse_target_in_X,
    refuse_unknown,
)
from pytest_modelcheck.evaluations.responses.source import fold_samples, has_response
from pytest_modelcheck.evaluations.training_rows import (
    check_split,
    read_training_rows,
    training_target,
)
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.functions import TrainingFunction, is_function
from pytest_modelcheck.fitting.isolation import Caught, isolated, replay
from pytest_modelcheck.fitting.recipe import Recipe
from pytest_modelcheck.folds import checks
from pytest_modelcheck.folds.folds import Folds
from pytest_modelcheck.folds.making import ALL_ROWS, make_folds
from pytest_modelcheck.reuse.runtime import runtime
from pytest_modelcheck.safeguards import cloning, eval_sets, frozen_parts, sizes
from pytest_modelcheck.safeguards.copies import across_sets
from pytest_modelcheck.tasks.base import PREDICT, Task
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    cv: Any = None,
    task: str | None = None,
    groups: Any = None,
    time: Any = None,
    ids: Any = None,
    decision_threshold: float | None = None,
    sample_weight: Any = None,
    params: Mapping[str, Any] | None = None,
    pos_label: Any = None,
    train: tuple[Any, ...] | None = None,
    depends_on: Sequence[Any] | None = None,
) -> Evaluation:
    """Cross-validate a model once, for any number of gates.

    `y`, `groups`, `time`, `ids` and `sample_weight` may each name a column of X, which the model
    then does not see.

    Args:
        model: An estimator, or a function `train(X, y)` that returns a trained model.
        cv: Omitted for ten `StableFolds`; a number of folds, a splitter or (train, test) pairs,
            as in scikit-learn; a share for one holdout; or "prefit" to score a fitted model.
        task: "classification", "regression", "ranking", "anomaly" or "clustering", for a model
            that does not say which it is for.
        groups: Rows of one group stay on one side of every split.
        time: Each row's time. The folds are then `TimeFolds`, and never train on the future.
        ids: Each row's identity, for folds that survive reordering and for naming rows.
        decision_threshold: The probability from which the positive class is predicted.
        sample_weight: Weights both the fit and the score.
        params: Arguments for `fit`. Those with one value a row are sliced for each fold.
        pos_label: The positive class, for labels other than 0 and 1.
        train: With "prefit", the `(X_train, y_train)` that the model was fitted on.
        depends_on: The files, folders and dicts of values that your own code in the model depends
            on. Its predictions are then reused across runs, until one of those changes.
    """
    options: Any = {name: value for name, value in locals().items() if name in _KEYWORDS}
    evaluation = prepare(model, X, y, options, shared=True)
    if has_response(evaluation, PREDICT):
        fold_samples(evaluation, PREDICT)
    return evaluation


_KEYWORDS = Options.__optional_keys__


def prepare(
    model: Any,
    X: Any,
    y: Any,
    options: Options,
    *scorings: Any,
    refit: bool = False,
    shared: bool = False,
    allow_seen: bool = False,
) -> Evaluation:
    """The evaluation that a gate's arguments stand for. Nothing is fitted until it is asked.

    Args:
        options: The keywords of `evaluate`.
        scorings: The gate's metrics, which say what the task is if the model does not.
        refit: Cross-validate copies of a fitted model, which is otherwise ambiguous.
        shared: The evaluation will serve several gates, so it keeps its own copy of the data.
        allow_seen: Do not refuse a fitted model on its own training rows.
    """
    refuse_unknown(options)
    if isinstance(model, Evaluation):
        extra = [name for name, value in {"X": X, "y": y, **options}.items() if value is not None]
        if extra:
            raise GateUsageError(
                f"An Evaluation brings its own data and folds, so {extra[0]} cannot be given too. "
                "After an Evaluation, pass limits by keyword."
            )
        return model.suited_to(*scorings)
    if not is_function(model):
        estimators.check_model(model, "fit", "predict", "predict_proba", "decision_function")
    if X is None:
        raise GateUsageError("Pass the model, X and y, or one Evaluation in their place.")
    if not isinstance(declared := options.get("depends_on"), Dependencies | None):
        options = {**options, "depends_on": Dependencies(declared)}
    prefit = _is_prefit(model, options, refit)
    estimator, data = read_inputs(model, X, y, options, scorings, prefit=prefit)
    if not allow_seen:
        refuse_target_in_X(data)
    evaluation: Evaluation
    if prefit:
        evaluation = _prefit(estimator, data, options, shared, allow_seen)
    else:
        evaluation = _cross_validated(
            estimator, data.snapshot() if shared else data, options, shared
        )
    if shared and evaluation.task.guessed:
        evaluation.reread = _as_another_task(evaluation, model, y, options)
    return evaluation


def _is_prefit(model: Any, options: Options, refit: bool) -> bool:
    """Whether the model is to be scored as it is."""
    cv = options.get("cv")
    if isinstance(cv, str) and cv == "prefit":
        return True
    if cv is None and not refit:
        if training_data(model):
            return True
        if estimators.is_fitted(model) or not (hasattr(model, "fit") or is_function(model)):
            raise GateUsageError(
                "The model is already fitted. To score it as it is on held-out rows, pass "
                'cv="prefit". To cross-validate fresh copies, pass folds such as cv=10, or an '
                "unfitted model."
            )
    if options.get("train") is not None:
        raise GateUsageError('train= goes with cv="prefit". Folds have their own training rows.')
    return False


def _as_another_task(
    evaluation: Evaluation, given: Any, y: Any, options: Options
) -> Callable[[type[Task]], Evaluation]:
    data, model = evaluation.data, given if is_function(given) else evaluation.model
    X, y = data.table, y if isinstance(y, str) else data.given_y
    if isinstance(evaluation, CrossValidated) and options.get("cv") is not None:
        options = {**options, "cv": evaluation.folds}
    return cache(lambda task: prepare(model, X, y, {**options, "task": task.name}, shared=True))


def _cross_validated(model: Any, data: Dataset, options: Options, shared: bool) -> CrossValidated:
    estimators.check_model(model, "fit")
    cv, dependencies = options.get("cv"), options.get("depends_on")
    folds = folds_for(cv, data)
    checks.refuse_training_on_the_future(folds, data)
    if isinstance(model, TrainingFunction) and folds.time_ordered and data.times is None:
        data = replace(data, times=np.arange(len(data), dtype=float))  # so that it is the last rows
    recipe = Recipe(model, data, new_scope(dependencies, shared=shared))
    sizes.refuse_large_search(recipe.model, len(folds))
    fitted = cloning.check_copy(model, recipe, data)
    frozen_parts.refuse_seen(recipe, data)
    eval_sets.refuse_scored_rows(model, data, folds)
    evaluation = CrossValidated(recipe, data, folds, current().settings.seed)
    if (cv is None or cv is ALL_ROWS) and fitted and hasattr(model, "predict"):
        evaluation.handed_in = Prefit(model, data, None, dependencies=dependencies)
    return evaluation


def folds_for(cv: Any, data: Dataset) -> Folds:
    """The folds, made once a run where they depend on nothing but y, the groups and `cv`."""
    store, settings = runtime().results, current().settings
    key = None
    if cv is None or isinstance(cv, Real) or package(type(cv)) == "sklearn":
        made_of = fingerprint(cv), data.split_fingerprint
        if not any(part.user_code for part in made_of):
            key = combine("folds", *(part.key for part in made_of), data.target.key)
    found: tuple[Folds, list[Caught]] | None = store.get(key)
    if found is None:
        caught: list[Caught] = []
        with isolated(settings.seed, caught):
            folds = make_folds(cv, data, settings)
        found = (replace(folds, remakable=True, cv=copy.deepcopy(cv)) if key else folds), caught
        if key:
            listed = (
                len(f.test) + (f.listed_train is not None) * f.train_size for f in found[0].folds
            )
            store.put(key, found, 4 * sum(listed))
    replay(found[1])
    return found[0]


def _prefit(
    model: Any,
    data: Dataset,
    options: Options,
    shared: bool,
    allow_seen: bool,
) -> Prefit:
    if options.get("params"):
        raise GateUsageError("params go to fit, and a prefit model is not fitted again.")
    train, trained, origin = options.get("train"), None, training_data(model)
    if train is not None:
        if not isinstance(train, tuple | list) or len(train) not in (2, 3):
            raise GateUsageError("train must be (X_train, y_train) or (X_train, y_train, weights).")
        trained = read_training_rows(data, options, *train)
        trained = trained.snapshot() if shared else trained
    elif origin:
        origin.check_unchanged()
        trained = replace(origin, target=training_target(data, origin.given_y, len(origin)))
    seen = () if allow_seen or trained is None else across_sets(data, trained)
    if trained is not None and 2 * len(seen) > min(data.counted.sum(), trained.counted.sum()):
        raise GateUsageError(
            "The model was fitted on these rows, so its score on them says nothing. Score it "
            "on held-out rows (see holdout_split), or cross-validate copies with cv=10."
        )
    notes = () if trained is None else check_split(data, trained)
    threshold = data.decision_threshold or (origin.decision_threshold if origin else None)
    data = replace(data, history=trained, decision_threshold=threshold)
    data = data.snapshot() if shared else data
    # User code may lose state when it is copied, or not copy at all.
    if shared and all(package(type(p)) in LIBRARIES for p in (model, *estimators.members(model))):
        model = copy.deepcopy(model)
    ours = origin is not None and train is None
    return Prefit(model, data, trained, notes, ours=ours, dependencies=options.get("depends_on"))
