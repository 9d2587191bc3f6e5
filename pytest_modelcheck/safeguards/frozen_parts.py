"""Refuses a model that holds a part which was fitted beforehand on the rows to be scored.

A part counts as fitted on them if fitting it again, on these rows and labels, gives what it gives.
Any other part is pretrained, and legal.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType
from typing import Any
from unittest import mock

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from pytest_modelcheck.cache import parts
from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.cache.libraries import namespace
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data import tables
from pytest_modelcheck.data.labels import as_numpy
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.boosters import is_booster
from pytest_modelcheck.fitting.isolation import isolated
from pytest_modelcheck.fitting.recipe import Recipe
from pytest_modelcheck.safeguards import boosters, trials
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True

type Input = Callable[[], Any]
"""Makes the X that reaches a part."""

_CLOSE = 0.4
_FEW_ROWS = 500


def refuse_frozen_model(copy: Any) -> None:
    """A frozen part that predicts is refused wherever it was trained."""
    for member in estimators.members(copy):
        if isinstance(member, FrozenEstimator) and (
            member is estimators.final_step(copy) or _predicts(member)
        ):
            raise GateUsageError(
                "A FrozenEstimator is not refitted on each fold, so it may be scored on rows that "
                'it was trained on. Score it on held-out rows with cv="prefit", or unfreeze it.'
            )


def refuse_seen(recipe: Recipe, data: Dataset) -> None:
    """The recipe holds our unfitted copy of the model, so whatever is fitted in it stays so."""
    copy = recipe.model
    refuse_frozen_model(copy)
    if data.given_y is None:
        return
    found = list(_fitted_parts(copy, lambda: data.X, data))
    last = partial(_before, copy, -1, lambda: data.X, data)
    for name, value in data.params.items():
        X = last if isinstance(copy, Pipeline) else lambda: data.X
        found += _fitted_parts(boosters.loaded(name, value), X, data)
    for part, X in found:
        trial = partial(_reproduced, copy, part, X, data)
        if trials.once(trial, "reproduced", [copy, part], recipe.scope, data):
            raise GateUsageError(
                f"The model holds a {type(part).__name__} that was fitted on these rows and "
                "labels beforehand, so every fold has seen its held-out rows. Make it an unfitted "
                "step of the pipeline, or fit it on other rows."
            )


def _predicts(frozen: Any) -> bool:
    kind = estimators.evident_type(frozen)
    return kind in ("classifier", "regressor") and hasattr(frozen, "predict")


def _is_fitted(value: Any) -> bool:
    kind = type(value)
    return hasattr(kind, "fit") and hasattr(kind, "get_params") and estimators.is_fitted(value)


def _inside(value: Any) -> Iterable[tuple[Any, Any]]:
    if parts.is_frozen(value):
        # A selector's choice may be too random to reproduce, where its forest's answers are not.
        return [(None, namespace(value.estimator).get("estimator_"))]
    if _is_fitted(value):
        return ()
    if issubclass(type(value), Pipeline):
        return enumerate(step for _, step in value.steps)
    if issubclass(type(value), ColumnTransformer):
        return [(columns, step) for _, step, columns in value.transformers]
    return parts.references(value)


def _fitted_parts(model: Any, X: Input, data: Dataset) -> Iterator[tuple[Any, Input]]:
    """The fitted estimators that a model can reach, each with what makes its input."""
    for part in parts.walk(model, _inside):
        value, holder = part.value, type(part.holder and part.holder.value)
        # No fit reaches what a function holds, so it counts whether or not it looks fitted.
        in_function = issubclass(holder, MethodType | FunctionType | partial)
        if parts.is_frozen(value):
            yield value.estimator, partial(_input, part, X, data)
        elif is_booster(value) and not hasattr(value, "fit"):
            yield boosters.as_estimator(value), partial(_input, part, X, data)
        elif _is_fitted(value) or (in_function and hasattr(type(value), "fit")):
            yield value, partial(_input, part, X, data)


def _input(part: parts.Part, X: Input, data: Dataset) -> Any:
    """What reaches a part, as far as the pipelines and column transformers around it show."""
    if part.holder is None:
        return X()
    holder, outer = part.holder.value, partial(_input, part.holder, X, data)
    if isinstance(holder, Pipeline):
        return _before(holder, part.name, outer, data)
    if isinstance(holder, ColumnTransformer):
        return ColumnTransformer([("kept", "passthrough", part.name)]).fit_transform(outer())
    return outer()


def _before(pipeline: Any, index: int, X: Input, data: Dataset) -> Any:
    if not (first := pipeline[:index]).steps:
        return X()
    everything = np.arange(len(data))
    return trials.fitted_on(first, rows := X(), data, everything).transform(rows)


def _reproduced(model: Any, part: Any, X: Input, data: Dataset) -> bool:
    # A part that cannot answer at all is a template, and is not worth a fit of the model.
    sources: list[Input] = [X, partial(_overheard, model, part, data)]
    for source in sources if estimators.is_fitted(part) else sources[:1]:
        with suppress(Exception), isolated(0, []):
            return _refits_alike(part, source(), data)
    return False  # it cannot even be fitted on these rows and labels


def _overheard(model: Any, part: Any, data: Dataset) -> Any:
    """What the user's code hands to the part while the model is fitted on all the rows."""
    with mock.patch.object(part, _method(part), wraps=getattr(part, _method(part))) as spy:
        trials.fitted_on(model, data.X, data, np.arange(len(data)))
    return next(c.args[0] for c in spy.call_args_list if tables.length(c.args[0]) == len(data))


def _method(part: Any) -> str:
    names = "predict_proba", "decision_function", "transform", "predict"
    return next(name for name in names if hasattr(part, name))


def _refits_alike(part: Any, X: Any, data: Dataset) -> bool:
    """A part that has seen these rows lies much closer to a refit on all of them than does one
    that has not seen them, or one that has seen other labels."""
    names = getattr(part, "feature_names_in_", None)
    if names is not None and set(names) < set(getattr(X, "columns", ())):
        X = X[list(names)]
    (half, other), everything = trials.halves(data), np.arange(len(data))
    probe = tables.take(X, other[: trials.MOST_ROWS])
    method = _method(part)
    getattr(part, method)(probe)
    with suppress(Exception):  # so few rows may be too few for it
        a, b = (
            fingerprint(
                getattr(trials.fitted_on(part, X, data, half[:_FEW_ROWS], shuffled=s), method)(
                    probe
                )
            )
            for s in (False, True)
        )
        if a.key == b.key and len(half) > _FEW_ROWS and not estimators.evident_type(part):
            return False  # it ignores y, so the larger fits are not needed
    refit = trials.fitted_on(part, X, data, everything)

    def distance(fitted: Any, rows: Any = probe) -> Array:
        """The mean over rows, and the median, which a part that saw only most rows still meets."""
        a, b = (as_numpy(getattr(each, method)(rows)) for each in (fitted, refit))
        if a.shape != b.shape:
            return np.full(2, np.inf)
        gaps = np.nan_to_num(np.abs(a - b) if a.dtype.kind == "f" else a != b).reshape(len(a), -1)
        return np.array([gaps.mean(), np.median(gaps.mean(axis=1))])

    own = distance(part)
    if not own.any() and not _same_arrays(part, refit):
        return False  # two selectors, say, that came to one choice from different rows
    # If half of the rows give the same part, then it carries nothing of the other half.
    unseen = np.minimum(
        distance(trials.fitted_on(part, X, data, half)),
        distance(trials.fitted_on(part, X, data, other), tables.take(X, half[: trials.MOST_ROWS])),
    )
    if not (own < _CLOSE * unseen).any():
        return False
    misled = distance(trials.fitted_on(part, X, data, everything, shuffled=True))
    return bool((own < _CLOSE * np.minimum(unseen, misled)).any())


def _same_arrays(part: Any, refit: Any) -> bool:
    learned = estimators.learned(refit)
    return all(
        np.allclose(value, learned[name], equal_nan=True)
        for name, value in estimators.learned(part).items()
        if isinstance(value, np.ndarray) and value.dtype.kind == "f" and name in learned
    )
