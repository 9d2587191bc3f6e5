"""Fits a model on all the rows given, and remembers which rows those were."""

import weakref
from dataclasses import dataclass
from typing import Any, Unpack, cast

from pytest_modelcheck.core.session import current
from pytest_modelcheck.evaluations.cross_validated import CrossValidated, new_scope
from pytest_modelcheck.evaluations.inputs import DataOptions, Options, read_inputs, refuse_unknown
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.functions import is_function
from pytest_modelcheck.fitting.recipe import Recipe
from pytest_modelcheck.folds.folds import all_rows
from pytest_modelcheck.reuse.runtime import runtime
from pytest_modelcheck.tasks.dataset import Dataset
from pytest_modelcheck.tasks.known import read_any

__tracebackhide__ = True


@dataclass(frozen=True)
class _Origin:
    data: Dataset
    learned: dict[str, Any]


def fit_all(model: Any, X: Any, y: Any = None, **options: Unpack[DataOptions]) -> Any:
    """A fitted copy of the model. Equal fits are made once, and each caller gets its own copy.

    It takes the keywords of `evaluate` that describe the data, such as `params` and `groups`.
    """
    given = cast("Options", options)
    refuse_unknown(given, DataOptions)
    if not is_function(model):
        estimators.check_model(model, "fit")
        # With nothing to score, numbers need not be told from classes, which would cost a fit.
        if y is not None and not (
            isinstance(y, str) or "task" in given or estimators.evident_type(model)
        ):
            given = {**given, "task": read_any(y).task.name}
    model, data = read_inputs(model, X, y, given, (), prefit=False)
    data = data.snapshot()
    recipe = Recipe(model, data, new_scope())
    evaluation = CrossValidated(recipe, data, all_rows(len(data)), current().settings.seed)
    (fitted,) = evaluation.map_models(lambda fold, fitted: fitted)
    origins = runtime().origins
    origins[id(fitted)] = _Origin(data, estimators.learned(fitted))
    weakref.finalize(fitted, origins.pop, id(fitted), None)
    return fitted


def training_data(model: Any) -> Dataset | None:
    """What `fit_all` fitted this very object on, unless it has been fitted again since."""
    origin: _Origin | None = runtime().origins.get(id(model))
    return origin.data if origin and not estimators.refitted_since(model, origin.learned) else None
