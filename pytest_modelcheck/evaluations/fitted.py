"""Fits a model on all the rows given, and remembers which rows those were."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pytest_modelcheck.core.session import current
from pytest_modelcheck.evaluations.cross_validated import CrossValidated, new_scope
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.recipe import Recipe
from pytest_modelcheck.folds.folds import all_rows
from pytest_modelcheck.tasks.base import Hints
from pytest_modelcheck.tasks.dataset import Dataset, read_dataset
from pytest_modelcheck.tasks.known import read_any, read_target, tagged

__tracebackhide__ = True


@dataclass(frozen=True)
class _Origin:
    data: Dataset
    learned: dict[str, Any]


_origins: dict[int, _Origin] = {}


def fit_all(model: Any, X: Any, y: Any, *, params: Mapping[str, Any] | None = None) -> Any:
    """A fitted copy of the model. Equal fits are made once, and each caller gets its own copy."""
    estimators.check_model(model, "fit")
    # With nothing to score, a model that does not say what it is needs y only as it was given.
    task = tagged(estimators.evident_type(model))
    target = read_target(y, task, Hints()) if task else read_any(y)
    data = read_dataset(X, y, target, params=params).snapshot()
    recipe = Recipe(model, data, new_scope())
    evaluation = CrossValidated(recipe, data, all_rows(len(data)), current().settings.seed)
    (fitted,) = evaluation.map_models(lambda fold, fitted: fitted)
    _origins[id(fitted)] = _Origin(data, estimators.learned(fitted))
    weakref.finalize(fitted, _origins.pop, id(fitted), None)
    return fitted


def training_data(model: Any) -> Dataset | None:
    """What `fit_all` fitted this very object on, unless it has been fitted again since."""
    origin = _origins.get(id(model))
    return origin.data if origin and not estimators.refitted_since(model, origin.learned) else None
