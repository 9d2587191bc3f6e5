"""What kind of model this is, and our own private, seeded copy of it."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from pytest_modelcheck.core.errors import GateUsageError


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
    kind = get_tags(model).estimator_type if isinstance(model, BaseEstimator) else None
    if kind in ("classifier", "regressor"):
        return bool(kind == "classifier")
    clues = ("predict_proba", "decision_function", "classes_")
    return any(hasattr(model, clue) for clue in clues) or None


def is_fitted(model: Any) -> bool:
    model = final_step(model)
    if isinstance(model, BaseEstimator) and get_tags(model).requires_fit:
        try:
            check_is_fitted(model)
        except NotFittedError:
            return False
        return True
    state = getattr(model, "__dict__", ())
    return any(name.endswith("_") and not name.startswith("__") for name in state)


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
        if "random_state" not in state:
            continue
        # What does not shuffle may refuse a seed. If it draws at all, it uses the global one.
        if override if member.random_state is not None else state.get("shuffle", True):
            member.random_state = seed
    return copy


def refuse_frozen(model: Any) -> None:
    predictor = final_step(model)
    if isinstance(predictor, FrozenEstimator) or any(
        isinstance(member, FrozenEstimator)
        and not hasattr(final_step(member.estimator), "transform")
        for member in members(predictor)
    ):
        raise GateUsageError(
            "A FrozenEstimator is not refitted on each fold, so it may be scored on rows that it "
            'was trained on. Score it on held-out rows with cv="prefit", or unfreeze it.'
        )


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
