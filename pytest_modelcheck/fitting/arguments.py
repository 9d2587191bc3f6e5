"""What a final step's `fit` is told beyond X and y: its queries, groups or validation rows."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.signatures import signature
from pytest_modelcheck.data import tables
from pytest_modelcheck.fitting.estimators import is_search
from pytest_modelcheck.fitting.functions import TrainingFunction
from pytest_modelcheck.folds.stable_folds import holdout
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.dataset import Dataset

QUERY_KEYWORDS = ("qid", "group", "group_id")
"""As XGBoost, LightGBM and CatBoost call them."""
_THROUGH_A_SEARCH = "search"
VALIDATION_SHARE = 0.15


def query_keyword(model: Any) -> str | None:
    """The argument of `fit` through which a ranker gets its queries."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return (inner := query_keyword(last)) and f"{name}__{inner}"
    if is_search(model) and query_keyword(model.estimator):
        return _THROUGH_A_SEARCH
    taken = signature(model.fit).parameters if hasattr(model, "fit") else {}
    return next((name for name in QUERY_KEYWORDS if name in taken), None)


def for_ranker(
    keyword: str, queries: Array, weights_as: str | None, params: dict[str, Any]
) -> None:
    """Add the queries, in the form that the keyword wants. Each query's rows must lie together."""
    _, numbers, sizes = np.unique(queries, return_inverse=True, return_counts=True)
    if (form := keyword.rpartition("__")[2]) == _THROUGH_A_SEARCH:
        raise GateUsageError(
            "A search cannot hand each of its folds' queries to a ranker. Use "
            "assert_nested_cv_score, which runs a grid or a random search itself."
        )
    params[keyword] = sizes if form == "group" else numbers
    if weights_as in params and (form == "qid" or str(weights_as).endswith("group_weight")):
        # XGBoost takes one weight for each query, and CatBoost that weight in each of its rows.
        means = np.bincount(numbers, params[str(weights_as)]) / sizes
        params[str(weights_as)] = means if form == "qid" else means[numbers]


def check_search(search: Any) -> None:
    """A search that could score no candidate settles for the first."""
    if np.isnan(getattr(search, "best_score_", 0)):
        raise GateUsageError(
            "The search has no score for any candidate, as happens when its metric needs labels "
            "that fit is not given. Use assert_nested_cv_score, which scores them itself."
        )


def for_function(model: TrainingFunction, data: Dataset, rows: Array, seed: int) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if model.named & {"groups", "validation_groups"} and data.given_groups is not None:
        found["groups"] = tables.take(data.given_groups, rows)
    if "validation" in model.named:
        counted = np.flatnonzero(data.counted[rows])  # the others must not steer early stopping
        found["set_aside"] = counted[np.sort(_set_aside(data, rows[counted], seed))]
    return found


def _set_aside(data: Dataset, rows: Array, seed: int) -> Array:
    """Positions among the training rows: the latest ones, or else a stratified draw of groups."""
    classes, groups = data.strata(rows)
    if data.times is None:
        return holdout(classes, groups, [VALIDATION_SHARE], seed)[0]
    times = data.times[rows]
    if groups is not None and data.target.task.needs_groups:  # a query stays whole
        times = pd.Series(times).groupby(groups).transform("max").to_numpy()
    later = times[times > times.min()]
    if not len(later):
        raise GateUsageError(
            "The training rows all have one time, so no later ones can be set aside as validation. "
            "Use fewer folds, or add history."
        )
    return np.flatnonzero(
        times >= max(np.quantile(times, 1 - VALIDATION_SHARE, method="higher"), later.min())
    )
