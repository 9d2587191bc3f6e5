"""Turns whatever was passed as `scoring` into a metric for the task at hand."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.catalogue import ALIASES, REGRESSION_LOSSES, catalogue
from pytest_modelcheck.metrics.sample import PREDICT, Sample, Task
from pytest_modelcheck.stats.arrays import Array

Scoring: TypeAlias = str | Callable[..., Any] | None

_Scorer = type(get_scorer("accuracy"))
# A scorer's repr is the only public account of how it was made.
_RECIPE = re.compile(
    r"make_scorer\((?P<function>.*?)(?P<negated>, greater_is_better=False)?"
    r", response_method=(?P<methods>'\w+'|[(\[].*?[)\]])(?P<options>.*)\)",
    re.DOTALL,
)
_RATE_LOSSES = {"zero_one_loss", "hamming_loss", "brier_score_loss", "label_ranking_loss"}
_LOSSES = {*REGRESSION_LOSSES, *_RATE_LOSSES, "log_loss", "hinge_loss", "coverage_error"}
_LOSSES |= {"mean_pinball_loss", "mean_tweedie_deviance"}
_RANKED = {"roc_auc_score", "average_precision_score"}
_ONE_SIDED = {"precision_score", "recall_score", "f1_score", "fbeta_score", "jaccard_score"}
_SIGNED = {"matthews_corrcoef", "cohen_kappa_score"}
_PER_CLASS = {*_ONE_SIDED, *_RANKED, *_SIGNED, "balanced_accuracy_score"}
_RATES = {*_PER_CLASS, "accuracy_score", "top_k_accuracy_score"}
_EXPLAINED = {"r2_score", "explained_variance_score", "d2_absolute_error_score"}
_EXPLAINED |= {"d2_pinball_score", "d2_tweedie_score", "d2_log_loss_score", "d2_brier_score"}

_catalogue = lru_cache(maxsize=16)(catalogue)


def resolve(scoring: Scoring, task: Task, extra: Mapping[str, Any]) -> Metric:
    """`extra` holds the names that plugins added."""
    if scoring is None:
        scoring = "r2" if task.kind == "regression" else "accuracy"
    if isinstance(scoring, str):
        if scoring not in extra:
            return _named(scoring, task, extra)
        if scoring in _catalogue(task) or scoring in get_scorer_names():
            raise GateUsageError(
                f"pytest_modelcheck_metrics redefines {scoring!r}. Give your metric another name."
            )
        return replace(resolve(extra[scoring], task, {}), name=scoring)
    if isinstance(scoring, _Scorer):
        return _from_scorer(scoring, task)
    if not callable(scoring):
        raise GateUsageError(
            f"scoring must be one name, scorer or callable(model, X, y), not {scoring!r}. "
            "For several metrics at once, use assert_metrics."
        )
    name = getattr(scoring, "__name__", type(scoring).__name__)
    if name in _LOSSES | _RATES | _EXPLAINED and scoring.__module__.startswith("sklearn."):
        raise GateUsageError(
            f"scoring={name} is a metric function, not a scorer. Pass its name as a string, "
            "or wrap it in make_scorer."
        )
    return Metric(name, None, of_model=scoring)


def _named(name: str, task: Task, extra: Mapping[str, Any]) -> Metric:
    known = _catalogue(task)
    bare = name.removeprefix("neg_")
    metric = known.get(ALIASES.get(bare, bare))
    if metric is None or (bare != name and metric.higher_is_better):
        close = difflib.get_close_matches(name, [*known, *ALIASES, *extra], 4)
        suited = [other for other in known if other.startswith(f"{bare}_")] or close
        advice = f"Try {listing(map(repr, suited or known), 6)}."
        if name in get_scorer_names() or name in ALIASES or name in ("specificity", "error_rate"):
            raise GateUsageError(f"scoring={name!r} does not suit a {task.kind} task. {advice}")
        raise GateUsageError(f"There is no metric {name!r} for a {task.kind} task. {advice}")
    if metric.uses_positive:
        task.require_positive(name)
    return replace(metric, name=name) if bare == name else metric.negated(name)


def _from_scorer(scorer: Any, task: Task) -> Metric:
    recipe = _RECIPE.fullmatch(repr(scorer))
    if recipe is None:
        return Metric(type(scorer).__name__, None, of_model=scorer)
    function = re.sub(r"^functools\.partial\(<function (\S+) .*", r"\1", recipe["function"])
    methods = tuple(re.findall(r"\w+", recipe["methods"]))
    methods = PREDICT if methods == ("default",) else methods
    negated = bool(recipe["negated"])
    if function in _LOSSES and not negated:
        raise GateUsageError(
            f"make_scorer({function}) ranks the worst model highest. Add greater_is_better=False, "
            "or name the loss as a string, such as scoring='mse'."
        )
    if function in _RATES | _EXPLAINED and negated:
        raise GateUsageError(
            f"greater_is_better=False makes {function} rank the worst model highest. Remove it."
        )
    if function in _RANKED and methods == PREDICT:
        raise GateUsageError(
            f"make_scorer({function}) would rank hard labels. "
            "Add response_method=('decision_function', 'predict_proba')."
        )
    if task.kind == "binary" and function in {*_ONE_SIDED, "average_precision_score"}:
        _check_positive(function, recipe["function"] + recipe["options"], task)
    metric = Metric(function, partial(_replay, scorer, function, recipe["options"]), methods)
    metric = replace(metric, options=re.sub(r" at 0x\w+", "", repr(scorer)))
    if function in _LOSSES:
        rate = function in _RATE_LOSSES
        return replace(metric, name=f"neg_{function}", high=0.0, scale="rate" if rate else "units")
    if function in _RATES:
        signed = function in _SIGNED or "adjusted=True" in recipe["options"]
        return replace(metric, low=-1.0 if signed else 0.0, high=1.0, scale="rate")
    if function in _EXPLAINED:
        return replace(metric, high=1.0, scale="explained")
    return replace(metric, name=f"neg_{function}" if negated else function, high=math.inf)


def _check_positive(function: str, options: str, task: Task) -> None:
    if re.search(r"pos_label=(?!None)", options):
        return
    if function in _ONE_SIDED and re.search(r"average='?(macro|micro|weighted)", options):
        return
    labels = task.classes.tolist()
    if task.positive is None or labels[task.positive] != 1:
        raise GateUsageError(
            f"make_scorer({function}) takes 1 as the positive class, and the labels are "
            f"{task.census()}. Pass pos_label= to make_scorer."
        )


class _Replay(BaseEstimator):  # type: ignore[misc]
    """Stands in for a fitted model, answering with its stored response."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        task, response = sample.task, sample.response
        self.classes_ = task.classes
        if task.kind == "multilabel":
            self.classes_ = np.tile([0, 1], (len(task.classes), 1))
        elif task.single_label and sample.method == "predict":
            response = task.classes[response]
        elif task.kind == "binary" and sample.method == "decision_function":
            response = response[:, 1]

        def respond(X: Any) -> Array:
            return response.copy()

        respond.__name__ = sample.method  # scorers go by this name
        setattr(self, sample.method, respond)


class _ReplayClassifier(ClassifierMixin, _Replay):  # type: ignore[misc]
    pass


class _ReplayRegressor(RegressorMixin, _Replay):  # type: ignore[misc]
    pass


def _replay(scorer: Any, function: str, options: str, sample: Sample) -> float:
    task = sample.task
    if function in _PER_CLASS and not re.search("average=(micro|weighted|samples)", options):
        sample.require()
    if function in _EXPLAINED:
        sample.require_variety()
    model = (_ReplayRegressor if task.kind == "regression" else _ReplayClassifier)(sample)
    truth = task.classes[sample.truth] if task.single_label else sample.truth.copy()
    weights = {} if sample.weights is None else {"sample_weight": sample.weights.copy()}
    return float(scorer(model, np.empty((len(sample), 0)), truth, **weights))
