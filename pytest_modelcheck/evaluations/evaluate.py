"""Makes the right kind of evaluation from what the user passed."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, TypedDict

import numpy as np

from pytest_modelcheck.cache.fingerprint import combine, fingerprint
from pytest_modelcheck.cache.libraries import LIBRARIES, package
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.session import current
from pytest_modelcheck.evaluations.copies import mostly_shared
from pytest_modelcheck.evaluations.cross_validated import CrossValidated, new_scope
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.fitted import training_data
from pytest_modelcheck.evaluations.held_out import Prefit
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.isolation import Caught, isolated, replay
from pytest_modelcheck.fitting.recipe import Recipe
from pytest_modelcheck.fitting.runtime import runtime
from pytest_modelcheck.folds.folds import Folds, make_folds
from pytest_modelcheck.metrics.sample import PREDICT
from pytest_modelcheck.tasks.dataset import Dataset, read_dataset
from pytest_modelcheck.tasks.target import Target, read_target

__tracebackhide__ = True


class DataOptions(TypedDict, total=False):
    """The keywords of `evaluate` that describe the data."""

    groups: Any
    sample_weight: Any
    params: Mapping[str, Any] | None
    pos_label: Any


class Options(DataOptions, total=False):
    """The keywords of `evaluate`, which every model gate takes too."""

    cv: Any
    train: tuple[Any, ...] | None


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    params: Mapping[str, Any] | None = None,
    pos_label: Any = None,
    train: tuple[Any, ...] | None = None,
) -> Evaluation:
    """Cross-validate a model once, for any number of gates.

    Args:
        cv: Omitted for ten `StableFolds`; a number of folds, a splitter or (train, test) pairs,
            as in scikit-learn; a share for one holdout; or "prefit" to score a fitted model.
        groups: Rows of one group stay on one side of every split.
        sample_weight: Weights both the fit and the score.
        params: Arguments for `fit`. Those with one value a row are sliced for each fold.
        pos_label: The positive class, for labels other than 0 and 1.
        train: With "prefit", the `(X_train, y_train)` that the model was fitted on.
    """
    options = Options(
        cv=cv, groups=groups, sample_weight=sample_weight, params=params, pos_label=pos_label
    )
    evaluation = prepare(model, X, y, {**options, "train": train}, lasting=True)
    if evaluation.has(PREDICT):
        evaluation.samples(PREDICT)
    return evaluation


def prepare(
    model: Any,
    X: Any,
    y: Any,
    options: Options,
    *,
    refit: bool = False,
    lasting: bool = False,
    allow_seen: bool = False,
) -> Evaluation:
    """An evaluation with nothing fitted yet.

    With `refit`, a fitted model is not ambiguous. With `allow_seen`, a fitted model is not refused
    on its own training rows.
    """
    if unknown := options.keys() - Options.__optional_keys__:
        raise GateUsageError(f"Unknown keyword {min(unknown)}=. Check its spelling.")
    if isinstance(model, Evaluation):
        extra = [name for name, value in {"X": X, "y": y, **options}.items() if value is not None]
        if extra:
            raise GateUsageError(
                f"An Evaluation brings its own data and folds, so {extra[0]} cannot be given too. "
                "After an Evaluation, pass limits by keyword."
            )
        return model
    estimators.check_model(model, "fit", "predict", "predict_proba", "decision_function")
    if X is None or y is None:
        raise GateUsageError("Pass the model, X and y, or one Evaluation in their place.")
    cv = options.get("cv")
    origin = training_data(model)
    if (isinstance(cv, str) and cv == "prefit") or (cv is None and origin and not refit):
        prefit = _prefit(model, X, y, options, origin, lasting)
        if not allow_seen and prefit.train is not None and mostly_shared(prefit.data, prefit.train):
            raise GateUsageError(
                "The model was fitted on these rows, so its score on them says nothing. Score it "
                "on held-out rows (see holdout_split), or cross-validate copies with cv=10."
            )
        return prefit
    if cv is None and not refit and (estimators.is_fitted(model) or not hasattr(model, "fit")):
        raise GateUsageError(
            'The model is already fitted. To score it as it is on held-out rows, pass cv="prefit". '
            "To cross-validate fresh copies, pass folds such as cv=10, or an unfitted model."
        )
    if options.get("train") is not None:
        raise GateUsageError('train= goes with cv="prefit". Folds have their own training rows.')
    data = _read(model, X, y, options, None)
    data = data.snapshot() if lasting else data
    recipe = Recipe(model, data, new_scope(lasting=lasting))
    estimators.refuse_learned(recipe.model)
    return CrossValidated(recipe, data, folds_for(cv, data), current().settings.seed)


def _read(model: Any, X: Any, y: Any, options: Options, known: Any) -> Dataset:
    classify = estimators.classifies(model)
    target = read_target(y, classify=classify, pos_label=options.get("pos_label"), known=known)
    return read_dataset(
        X,
        y,
        target,
        groups=options.get("groups"),
        sample_weight=options.get("sample_weight"),
        params=options.get("params"),
    )


def folds_for(cv: Any, data: Dataset) -> Folds:
    """The folds, made once a run where they depend on nothing but y, the groups and `cv`."""
    store, settings = runtime().results, current().settings
    key = None
    if cv is None or isinstance(cv, Real) or package(type(cv)) == "sklearn":
        made_of = fingerprint([cv, data.groups])
        key = None if made_of.user_code else combine("folds", made_of.key, data.target.key)
    found: tuple[Folds, list[Caught]] | None = store.get(key)
    if found is None:
        caught: list[Caught] = []
        with isolated(settings.seed, caught):
            found = make_folds(cv, data.X, data.target, data.groups, settings), caught
        if key:
            sizes = (
                len(f.test) + (f.listed_train is not None) * f.train_size for f in found[0].folds
            )
            store.put(key, found, 4 * sum(sizes))
    replay(found[1])
    return found[0]


def _prefit(
    model: Any, X: Any, y: Any, options: Options, origin: Dataset | None, lasting: bool
) -> Prefit:
    if options.get("params"):
        raise GateUsageError("params go to fit, and a prefit model is not fitted again.")
    known = getattr(model, "classes_", None)
    known = known if known is not None and len(known) and np.ndim(known[0]) == 0 else None
    data = _read(model, X, y, options, known)
    train = options.get("train")
    trained = None
    if train is not None:
        if not isinstance(train, tuple | list) or len(train) not in (2, 3):
            raise GateUsageError("train must be (X_train, y_train) or (X_train, y_train, weights).")
        target = _training_target(train[1], data, options)
        weights = train[2] if len(train) == 3 else None
        trained = read_dataset(train[0], train[1], target, sample_weight=weights)
        trained = trained.snapshot() if lasting else trained
    elif origin:
        origin.check_unchanged()
        trained = replace(origin, target=_training_target(origin.target.values(), data, options))
    if lasting:
        data = data.snapshot()
        # User code may lose state when it is copied, or not copy at all.
        if all(package(type(part)) in LIBRARIES for part in (model, *estimators.members(model))):
            model = copy.deepcopy(model)
    return Prefit(model, data, trained, ours=origin is not None and train is None)


def _training_target(y: Any, data: Dataset, options: Options) -> Target:
    task = data.target.task
    target = read_target(
        y,
        classify=task.kind != "regression",
        pos_label=options.get("pos_label"),
        known=task.classes if task.single_label else None,
        name="y_train",
    )
    if len(target.task.classes) != len(task.classes):
        raise GateUsageError("y_train has classes that the model does not. Is it the right y?")
    return target
