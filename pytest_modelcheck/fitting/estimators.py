"""What kind of model this is, and our own private, seeded copy of it."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from pytest_modelcheck.core.errors import GateUsageError

SEED_NAMES = ("random_state", "random_seed", "seed")
# Their `fit_transform` gives what `transform` does. A target encoder's, for one, does not.
_CONSISTENT = frozenset(
    {"ColumnTransformer", "Pipeline", "SimpleImputer", "OneHotEncoder", "OrdinalEncoder"}
    | {"StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"}
    | {"CountVectorizer", "TfidfVectorizer", "TfidfTransformer"}
)


def active_steps(pipeline: Any) -> list[tuple[str, Any]]:
    return [(name, step) for name, step in pipeline.steps if not isinstance(step, str | None)]


def final_step(model: Any) -> Any:
    while isinstance(model, Pipeline) and (steps := active_steps(model)):
        model = steps[-1][1]
    return model


def is_search(model: Any) -> bool:
    """Anything with the interface of scikit-learn's searches, Bayesian ones included."""
    state = getattr(model, "__dict__", {})
    return {"estimator", "cv"} <= state.keys() and any(
        name in state for name in ("param_grid", "param_distributions", "search_spaces")
    )


def check_model(model: Any, *methods: str) -> None:
    """Insist on an instance with one of these methods."""
    if isinstance(model, type):
        raise GateUsageError(f"The model is a class. Pass an instance: {model.__name__}().")
    if not any(hasattr(model, method) for method in methods):
        raise GateUsageError(
            f"The model, a {type(model).__name__}, has no {methods[0]} method. Gates take "
            "(model, X, y); for other frameworks, use evaluate_predictions."
        )


def classifies(model: Any) -> bool | None:
    """Whether it is a classifier; None if it does not say."""
    model = final_step(model)
    # The mixins come first: listed after BaseEstimator, they do not reach the tags.
    if isinstance(model, ClassifierMixin | RegressorMixin):
        return isinstance(model, ClassifierMixin)
    if is_search(model) or isinstance(model, FrozenEstimator):
        return classifies(model.estimator)
    kind = getattr(model, "_estimator_type", None)  # the older convention, which ducks still use
    if hasattr(model, "__sklearn_tags__"):
        with suppress(AttributeError):  # a mixin without BaseEstimator
            kind = get_tags(model).estimator_type or kind
    if kind in ("classifier", "regressor"):
        return bool(kind == "classifier")
    scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    return scores or bool(np.size(getattr(model, "classes_", ())) > 1) or None


def is_fitted(model: Any) -> bool:
    model = final_step(model)
    if isinstance(model, BaseEstimator) and get_tags(model).requires_fit:
        try:
            check_is_fitted(model)
        except NotFittedError:
            return False
        return True
    if callable(own_answer := getattr(model, "is_fitted", None)):  # CatBoost
        return bool(own_answer())
    state = getattr(model, "__dict__", {})
    if any(name.endswith("_") and not name.startswith("__") for name in state):
        return True
    inner = (
        part for part in members(list(state.values()), {id(model)}) if classifies(part) is not None
    )
    return not hasattr(model, "get_params") and any(map(is_fitted, inner))


def learned(model: Any) -> dict[str, Any]:
    """What a fit left on the final step. A later fit replaces these objects."""
    state = getattr(final_step(model), "__dict__", {})
    return {name: value for name, value in state.items() if name[-1] == "_" or name == "_Booster"}


def refitted_since(model: Any, before: dict[str, Any]) -> bool:
    now = learned(model)
    return any(now.get(name) is not value for name, value in before.items())


def is_pairwise(model: Any) -> bool:
    """Whether X is a kernel or distance matrix, whose columns are rows too."""
    while isinstance(model, Pipeline) and (steps := active_steps(model)):
        model = steps[0][1]
    if is_search(model):
        return is_pairwise(model.estimator)
    return isinstance(model, BaseEstimator) and bool(get_tags(model).input_tags.pairwise)


def members(value: Any, seen: set[int] | None = None) -> Iterator[Any]:
    """Every estimator and splitter in a model, itself included. Frozen ones are not entered."""
    seen = set() if seen is None else seen
    if isinstance(value, dict | list | tuple):
        children = value.values() if isinstance(value, dict) else value
    elif hasattr(type(value), "fit") or hasattr(type(value), "get_n_splits"):
        if id(value) in seen:
            return
        seen.add(id(value))
        yield value
        frozen = isinstance(value, FrozenEstimator)
        children = [] if frozen else list(getattr(value, "__dict__", {}).values())
    else:
        return
    for child in children:
        if not isinstance(child, str | int | float | None):
            yield from members(child, seen)


def consistent(step: Any) -> bool:
    """Whether what a library step made of the training rows while fitting can be predicted from."""
    return all(type(member).__name__ in _CONSISTENT for member in members(step))


def private_copy(model: Any) -> Any:
    """An unfitted copy that ignores `Pipeline(memory=...)`, where a stale step could hide."""
    copy = clone(model, safe=False)
    for member in members(copy):
        if isinstance(member, Pipeline):
            member.memory = None
    return copy


def seeded_copy(model: Any, seed: int | None, *, override: bool = False) -> Any:
    """An unfitted copy in which `random_state=None`, or with `override` any seed, is `seed`."""
    copy = clone(model, safe=False)
    for member in members(copy):
        state = getattr(member, "__dict__", {})
        if override and hasattr(member, "get_params") and not isinstance(member, FrozenEstimator):
            params = member.get_params(deep=False)
            others = [name for name in SEED_NAMES if params.get(name) is not None]
            if others:
                member.set_params(**dict.fromkeys(others, seed))
        if "random_state" not in state:
            continue
        # What does not shuffle may refuse a seed. If it draws at all, it uses the global one.
        if override if member.random_state is not None else state.get("shuffle", True):
            member.random_state = seed
    return copy


def refuse_learned(copy: Any) -> None:
    """Refuse our copy of a model if it has kept something that may have seen the test rows."""
    for member in members(copy):
        frozen = isinstance(member, FrozenEstimator)
        if frozen and (member is final_step(copy) or classifies(member) is not None):
            raise GateUsageError(
                "A FrozenEstimator is not refitted on each fold, so it may be scored on rows that "
                'it was trained on. Score it on held-out rows with cv="prefit", or unfreeze it.'
            )
        if not hasattr(member, "get_params") and hasattr(member, "predict") and is_fitted(member):
            raise GateUsageError(
                f"This {type(member).__name__} is fitted, and without get_params its copies keep "
                'what it learned. Pass an unfitted one, or score it as it is with cv="prefit".'
            )


def inner_loops(model: Any) -> list[Any]:
    """The searches and group splitters inside a model that see a fold's rows as they are."""
    if isinstance(model, Pipeline):
        steps = [step for _, step in active_steps(model)]
        untouched = takewhile(lambda step: not hasattr(step, "fit_resample"), steps)
        return [loop for step in untouched for loop in inner_loops(step)]
    if isinstance(model, TransformedTargetRegressor):
        return inner_loops(model.regressor)
    splitter = type(getattr(model, "__dict__", {}).get("cv")).__name__
    return [model] if is_search(model) or "Group" in splitter or splitter == "StableFolds" else []


def weight_keyword(model: Any) -> str:
    """The argument of `fit` through which sample weights reach the final estimator."""
    if isinstance(model, Pipeline):
        name, last = active_steps(model)[-1]
        return f"{name}__{weight_keyword(last)}"
    if is_search(model):
        return weight_keyword(model.estimator)
    arguments = inspect.signature(model.fit).parameters
    if "sample_weight" in arguments or any(p.kind is p.VAR_KEYWORD for p in arguments.values()):
        return "sample_weight"
    raise GateUsageError(
        f"sample_weight weights both fit and score, but {type(model).__name__}.fit does not take "
        "it. Drop sample_weight, or use an estimator that does."
    )
