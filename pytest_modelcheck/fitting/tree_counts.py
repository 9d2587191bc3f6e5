"""Ensembles whose first trees are, bit for bit, the ensemble that fewer trees would have made."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.recipe import Step
from pytest_modelcheck.tasks.base import PREDICT, RANKING

# Boosters take any keyword, and have several names each for DART, early stopping and the number
# of rounds. So a keyword that is not known to be harmless rules the short cut out.
_HARMLESS_KEYWORDS = frozenset(
    {"alpha", "bagging_fraction", "bagging_freq", "cat_l2", "cat_smooth", "deterministic", "eta"}
    | {"extra_trees", "feature_fraction", "force_col_wise", "force_row_wise", "is_unbalance"}
    | {"lambda_l1", "lambda_l2", "max_bin", "metric", "min_data_in_leaf", "min_gain_to_split"}
    | {"monotone_constraints", "nthread", "num_class", "num_threads", "path_smooth"}
    | {"quantile_alpha", "scale_pos_weight", "seed", "tweedie_variance_power"}
    | {"verbose", "verbosity"}
)
_HARMLESS_FIT_PARAMS = frozenset({"sample_weight", "categorical_feature"})


def _first_trees(forest: Any, counts: Sequence[int]) -> list[Any]:
    models = [copy.copy(forest).set_params(n_estimators=count) for count in counts]
    for model in models:
        model.estimators_ = forest.estimators_[: model.n_estimators]
    return models


def _answering(model: Any, answer: Callable[..., Any]) -> Any:
    """A stand-in for the model, whose every response is `answer(method, X)`."""
    stand_in = copy.copy(model)
    for method in PREDICT + RANKING:
        if hasattr(model, method):
            setattr(stand_in, method, partial(answer, method))
    return stand_in


def _stages(model: Any, counts: Sequence[int]) -> list[Any]:
    found: dict[str, dict[int, Any]] = {}

    def answer(count: int, method: str, X: Any) -> Any:
        if method not in found:  # one pass over the trees serves every count
            stages = islice(getattr(model, f"staged_{method}")(X), max(counts))
            found[method] = {n: stage for n, stage in enumerate(stages, 1) if n in counts}
        return found[method][count]

    return [_answering(model, partial(answer, count)) for count in counts]


def _rounds(keywords: Callable[[int], Any], model: Any, counts: Sequence[int]) -> list[Any]:
    def answer(count: int, method: str, X: Any) -> Any:
        return getattr(model, method)(X, **keywords(count))

    return [_answering(model, partial(answer, count)) for count in counts]


@dataclass(frozen=True)
class _Kind:
    parameter: str
    allowed: dict[str, tuple[Any, ...]]
    """The only values that these other parameters may have."""
    shorten: Callable[[Any, Sequence[int]], list[Any]]
    ran_through: Callable[[Any], bool] = lambda fitted: True
    """Whether the fit made every round, with no rows set aside for stopping early."""


_FOREST = _Kind("n_estimators", {"oob_score": (False,)}, _first_trees)
_BOOSTING = _Kind("n_estimators", {"n_iter_no_change": (None,)}, _stages)
_HISTOGRAMS = _Kind(
    "max_iter",
    {"early_stopping": ("auto", False)},
    _stages,
    lambda fitted: not fitted.do_early_stopping_,
)
_LIGHTGBM = _Kind(
    "n_estimators",
    {"boosting_type": ("gbdt", "goss")},
    partial(_rounds, lambda count: {"num_iteration": count}),
    # It drops a round that finds no split, and the later ones move up.
    lambda fitted: fitted.n_estimators_ == fitted.n_estimators,
)
_XGBOOST = _Kind(
    "n_estimators",
    {"booster": (None, "gbtree"), "early_stopping_rounds": (None,), "callbacks": (None,)},
    partial(_rounds, lambda count: {"iteration_range": (0, count)}),
)
_KINDS = {
    name + purpose: kind
    for name, kind in {
        "RandomForest": _FOREST,
        "ExtraTrees": _FOREST,
        "GradientBoosting": _BOOSTING,
        "HistGradientBoosting": _HISTOGRAMS,
        "LGBM": _LIGHTGBM,
        "XGB": _XGBOOST,
    }.items()
    for purpose in ("Classifier", "Regressor", "Ranker")
}


def read(step: Step) -> tuple[str, int] | None:
    """A key of all else about a final step, and its count of trees. None if it cannot be shared."""
    model = step.estimator
    kind = _KINDS.get(type(model).__name__)
    if not (kind and step.library and step.params.keys() <= _HARMLESS_FIT_PARAMS):
        return None
    params = model.get_params(deep=False)
    count = params[kind.parameter]
    if (
        not (type(count) is int or isinstance(count, np.integer))
        or count < 1
        or params.keys() - type(model)().get_params().keys() - _HARMLESS_KEYWORDS
        or any(params[name] not in values for name, values in kind.allowed.items())
    ):
        return None
    return fingerprint(estimators.with_params(model, {kind.parameter: 1})).key, int(count)


def shortened(fitted: Any, counts: Sequence[int]) -> list[Any]:
    """A model for each smaller count, all to be asked about one X. Empty if they would differ."""
    kind = _KINDS[type(fitted).__name__]
    return kind.shorten(fitted, counts) if kind.ran_through(fitted) else []
