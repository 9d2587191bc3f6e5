"""Makes the right kind of evaluation from what the user passed."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from numbers import Real
from typing import Any

import numpy as np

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
from pytest_modelcheck.evaluations.training_rows import (
    check_split,
    read_training_rows,
    training_target,
)
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.functions import TrainingFunction, is_function
from pytest_modelcheck.fitting.isolation import Caught, isolated, replay
from pytest_modelcheck.fitting.recipe import Recipe
from pytest_modelcheck.fitting.runtime import runtime
from pytest_modelcheck.folds import checks
from pytest_modelcheck.folds.folds import Folds
from pytest_modelcheck.folds.making import ALL_ROWS, make_folds
from pytest_modelcheck.safeguards import cloning, eval_sets, frozen_parts, sizes
from pytest_modelcheck.safeguards.copies import mostly_shared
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
    """
    options: Any = {name: value for name, value in locals().items() if name in _KEYWORDS}
    evaluation = prepare(model, X, y, options, lasting=True)
    if evaluation.has(PREDICT):
        evaluation.samples(PREDICT)
    return evaluation


_KEYWORDS = Options.__optional_keys__


def prepare(
    model: Any,
    X: Any,
    y: Any,
    options: Options,
    *scorings: Any,
    refit: bool = False,
    lasting: bool = False,
    allow_seen: bool = False,
) -> Evaluation:
    """The evaluation that a gate's arguments stand for. Nothing is fitted until it is asked.

    Args:
        options: The keywords of `evaluate`.
        scorings: The gate's metrics, which say what the task is if the model does not.
        refit: Cross-validate copies of a fitted model, which is otherwise ambiguous.
        lasting: The evaluation will outlive this call, so it keeps its own copy of the data.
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
    cv, origin = options.get("cv"), training_data(model)
    prefit = (isinstance(cv, str) and cv == "prefit") or bool(cv is None and origin and not refit)
    if not prefit and cv is None and not refit and _ready(model):
        raise GateUsageError(
            'The model is already fitted. To score it as it is on held-out rows, pass cv="prefit". '
            "To cross-validate fresh copies, pass folds such as cv=10, or an unfitted model."
        )
    if not prefit and options.get("train") is not None:
        raise GateUsageError('train= goes with cv="prefit". Folds have their own training rows.')
    given, (model, data) = model, read_inputs(model, X, y, options, scorings, prefit=prefit)
    if not allow_seen:
        refuse_target_in_X(data)
    evaluation: Evaluation
    if prefit:
        evaluation = _prefit(model, data, options, origin, lasting, allow_seen)
    else:
        evaluation = _cross_validated(model, data.snapshot() if lasting else data, cv, lasting)
    data = evaluation.data
    if lasting and evaluation.task.guessed:
        kept: Options = {**options, "cv": cv if prefit or cv is None else evaluation.folds}
        again = given if is_function(given) else evaluation.model, data.table
        y = y if isinstance(y, str) else data.given_y

        def reread(task: type[Task]) -> Evaluation:
            return prepare(*again, y, {**kept, "task": task.name}, lasting=True)

        evaluation.reread = cache(reread)
    return evaluation


def _ready(model: Any) -> bool:
    return estimators.is_fitted(model) or not (hasattr(model, "fit") or is_function(model))


def _cross_validated(model: Any, data: Dataset, cv: Any, lasting: bool) -> CrossValidated:
    estimators.check_model(model, "fit")
    folds = folds_for(cv, data)
    checks.refuse_training_on_the_future(folds, data)
    if isinstance(model, TrainingFunction) and folds.time_ordered and data.times is None:
        data = replace(data, times=np.arange(len(data), dtype=float))  # so that it is the last rows
    recipe = Recipe(model, data, new_scope(lasting=lasting))
    sizes.refuse_large_search(recipe.model, len(folds))
    fitted = cloning.check_copy(model, recipe.model, data)
    frozen_parts.refuse_seen(recipe.model, data)
    eval_sets.refuse_scored_rows(model, data, folds)
    evaluation = CrossValidated(recipe, data, folds, current().settings.seed)
    if (cv is None or cv is ALL_ROWS) and fitted and hasattr(model, "predict"):
        evaluation.handed_in = Prefit(model, data, None)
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
    origin: Dataset | None,
    lasting: bool,
    allow_seen: bool,
) -> Prefit:
    if options.get("params"):
        raise GateUsageError("params go to fit, and a prefit model is not fitted again.")
    train, trained = options.get("train"), None
    if train is not None:
        if not isinstance(train, tuple | list) or len(train) not in (2, 3):
            raise GateUsageError("train must be (X_train, y_train) or (X_train, y_train, weights).")
        trained = read_training_rows(data, options, *train)
        trained = trained.snapshot() if lasting else trained
    elif origin:
        origin.check_unchanged()
        trained = replace(
            origin, target=training_target(data, options, origin.given_y, len(origin))
        )
    if not allow_seen and trained is not None and mostly_shared(data, trained):
        raise GateUsageError(
            "The model was fitted on these rows, so its score on them says nothing. Score it "
            "on held-out rows (see holdout_split), or cross-validate copies with cv=10."
        )
    notes = () if trained is None else check_split(data, trained)
    threshold = data.decision_threshold or (origin.decision_threshold if origin else None)
    data = replace(data, history=trained, decision_threshold=threshold)
    data = data.snapshot() if lasting else data
    # User code may lose state when it is copied, or not copy at all.
    if lasting and all(package(type(p)) in LIBRARIES for p in (model, *estimators.members(model))):
        model = copy.deepcopy(model)
    return Prefit(model, data, trained, notes, ours=origin is not None and train is None)
