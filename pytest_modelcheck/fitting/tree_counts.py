"""Ensembles whose first trees are, bit for bit, the ensemble that fewer trees would have made."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_array

from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.recipe import Step
from pytest_modelcheck.tasks.base import PREDICT, RANKING

# Any other parameter rules the short cut out, and so does one that a library adds.
_OF_TREES = """ccp_alpha class_weight criterion max_depth max_features max_leaf_nodes
    min_impurity_decrease min_samples_leaf min_samples_split min_weight_fraction_leaf monotonic_cst
    random_state verbose warm_start"""
_OF_STAGES = f"{_OF_TREES} learning_rate loss tol validation_fraction"
_OF_BOOSTERS = """alpha colsample_bytree eta importance_type learning_rate max_bin max_depth
    min_child_weight monotone_constraints n_jobs nthread num_class objective random_state reg_alpha
    reg_lambda scale_pos_weight seed subsample tweedie_variance_power verbosity"""
_OF_LIGHTGBM = f"""{_OF_BOOSTERS} bagging_fraction bagging_freq cat_l2 cat_smooth class_weight
    deterministic extra_trees feature_fraction force_col_wise force_row_wise is_unbalance lambda_l1
    lambda_l2 metric min_child_samples min_data_in_leaf min_gain_to_split min_split_gain num_leaves
    num_threads path_smooth subsample_for_bin subsample_freq verbose"""
_OF_XGBOOST = f"""{_OF_BOOSTERS} base_score colsample_bylevel colsample_bynode device
    enable_categorical eval_metric feature_types feature_weights gamma grow_policy
    interaction_constraints max_cat_threshold max_cat_to_onehot max_delta_step max_leaves missing
    multi_strategy num_parallel_tree quantile_alpha sampling_method tree_method
    validate_parameters"""
_HARMLESS_FIT_PARAMS = frozenset({"sample_weight", "categorical_feature"})


def _averages(forest: Any, method: str, X: Any, counts: Sequence[int]) -> Iterator[Any]:
    """A forest has no staged methods. It adds up its trees in order, and divides by their count."""
    X = check_array(X, accept_sparse="csr", dtype=np.float32, ensure_all_finite=False)
    classifies, total = is_classifier(forest), 0.0
    for count, tree in enumerate(forest.estimators_[: counts[-1]], 1):
        total = total + (tree.predict_proba if classifies else tree.predict)(X, check_input=False)
        if count in counts:
            mean, labels = total / count, classifies and method in PREDICT
            yield forest.classes_[np.argmax(mean, axis=1)] if labels else mean


def _stages(model: Any, method: str, X: Any, counts: Sequence[int]) -> Iterator[Any]:
    stages = enumerate(getattr(model, f"staged_{method}")(X), 1)
    return (stage for count, stage in islice(stages, counts[-1]) if count in counts)


def _iterations(model: Any, method: str, X: Any, counts: Sequence[int]) -> Iterator[Any]:
    return (getattr(model, method)(X, num_iteration=count) for count in counts)


def _ranges(model: Any, method: str, X: Any, counts: Sequence[int]) -> Iterator[Any]:
    return (getattr(model, method)(X, iteration_range=(0, count)) for count in counts)


@dataclass(frozen=True)
class _Kind:
    parameter: str
    free: str
    """The parameters that are known to leave it exact, whatever their values."""
    allowed: dict[str, tuple[Any, ...]]
    """The only values that these other parameters may have."""
    responses: Callable[[Any, str, Any, Sequence[int]], Iterator[Any]]
    """What a method gives for X at each of some rising counts."""
    exact: Callable[[Any], bool] = lambda fitted: True
    """The conditions that only the fitted model shows."""


_FOREST = _Kind(
    "n_estimators",
    f"{_OF_TREES} bootstrap max_samples n_jobs",
    {"oob_score": (False,), "categorical_features": (None,)},
    _averages,
    lambda fitted: fitted.n_outputs_ == 1 or not is_classifier(fitted),
)
_BOOSTING = _Kind(
    "n_estimators", f"{_OF_STAGES} alpha init subsample", {"n_iter_no_change": (None,)}, _stages
)
_HISTOGRAMS = _Kind(
    "max_iter",
    f"""{_OF_STAGES} categorical_features interaction_cst l2_regularization max_bins
        n_iter_no_change quantile scoring""",
    {"early_stopping": ("auto", False)},
    _stages,
    lambda fitted: not fitted.do_early_stopping_,
)
_LIGHTGBM = _Kind(
    "n_estimators",
    _OF_LIGHTGBM,
    {"boosting_type": ("gbdt", "goss")},
    _iterations,
    # It drops a round that finds no split, and the later ones move up.
    lambda fitted: fitted.n_estimators_ == fitted.n_estimators,
)
_XGBOOST = _Kind(
    "n_estimators",
    _OF_XGBOOST,
    {"booster": (None, "gbtree"), "early_stopping_rounds": (None,), "callbacks": (None,)},
    _ranges,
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
        or not all(
            np.ndim(params[name]) == 0 and params[name] in kind.allowed.get(name, ())
            for name in params.keys() - {kind.parameter, *kind.free.split()}
        )
    ):
        return None
    return fingerprint(estimators.with_params(model, {kind.parameter: 1})).key, int(count)


def shortened(fitted: Any, counts: Sequence[int]) -> list[Any]:
    """A stand-in for each of these rising counts, all to be asked about the same rows.

    Empty if they would differ from separate fits.
    """
    kind, found = _KINDS[type(fitted).__name__], {}

    def answer(number: int, method: str, X: Any) -> Any:
        if method not in found:  # one pass over the trees serves every count
            found[method] = list(kind.responses(fitted, method, X, counts))
        return found[method][number]

    stand_ins = [copy.copy(fitted) for _ in counts if kind.exact(fitted)]
    for number, stand_in in enumerate(stand_ins):
        for method in PREDICT + RANKING:
            if hasattr(fitted, method):
                setattr(stand_in, method, partial(answer, number, method))
    return stand_ins
