"""The named metrics: scikit-learn's scorer names and ours."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn import config_context, metrics

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.metrics import confusion, ranking
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.confusion import Counts, Formula
from pytest_modelcheck.metrics.sample import PROBA, RANKING, Sample, Task, Undefined

ALIASES = {
    "mae": "mean_absolute_error",
    "mse": "mean_squared_error",
    "rmse": "root_mean_squared_error",
    "true_positive_rate": "recall",
}
REGRESSION_LOSSES = (
    "max_error",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "mean_gamma_deviance",
    "mean_poisson_deviance",
    "mean_squared_error",
    "mean_squared_log_error",
    "median_absolute_error",
    "root_mean_squared_error",
    "root_mean_squared_log_error",
)
_PER_CLASS = {
    "precision": confusion.precision,
    "recall": confusion.recall,
    "f1": confusion.f1,
    "jaccard": confusion.jaccard,
}
_AGREEMENTS = {
    "adjusted_mutual_info_score": (-math.inf, 1.0),
    "adjusted_rand_score": (-0.5, 1.0),
    "completeness_score": (0.0, 1.0),
    "fowlkes_mallows_score": (0.0, 1.0),
    "homogeneity_score": (0.0, 1.0),
    "mutual_info_score": (0.0, math.inf),
    "normalized_mutual_info_score": (0.0, 1.0),
    "rand_score": (0.0, 1.0),
    "v_measure_score": (0.0, 1.0),
}

_rate = partial(Metric, low=0.0, high=1.0, scale="rate")
_loss = partial(Metric, higher_is_better=False, low=0.0)
_explained = partial(Metric, high=1.0, scale="explained")


@cache
def _takes_weights(function: Callable[..., Any]) -> bool:
    return "sample_weight" in inspect.signature(function).parameters


def _library(
    function: str, require: Callable[[Sample], None] | None = None, **options: Any
) -> Callable[[Sample], float]:
    """One of scikit-learn's functions, where ours would be no better."""

    def compute(sample: Sample) -> float:
        if require:
            require(sample)
        call, weights = getattr(metrics, function), {}
        if sample.weights is not None:
            if not _takes_weights(call):
                raise GateUsageError(f"{function} cannot weight rows. Drop sample_weight.")
            weights = {"sample_weight": sample.weights}
        response = sample.response
        if sample.task.kind == "binary" and response.ndim == 2:
            response = response[:, 1]
        with config_context(assume_finite=True, skip_parameter_validation=True):
            return float(call(sample.truth, response, **weights, **options))

    return compute


def _counted(name: str, formula: Formula, require: Callable[[Sample], None] | None) -> Metric:
    def compute(sample: Sample) -> float:
        if require:
            require(sample)
        return float(formula(Counts.of(sample)))

    return _rate(name, compute, formula=formula)


def _log_loss(sample: Sample) -> float:
    proba = sample.response
    if proba.dtype != np.float64:  # scikit-learn then rounds as it goes, in ways of its own
        return _library("log_loss", labels=np.arange(proba.shape[1]))(sample)
    if proba.min() < 0 or proba.max() > 1:
        raise Undefined("has probabilities outside 0 to 1")
    if sample.task.kind == "binary":
        given = np.where(sample.truth, proba[:, 1], 1 - proba[:, 1])
    else:
        given = proba[np.arange(len(proba)), sample.truth]
    tiny = np.finfo(np.float64).eps
    return -float(np.average(np.log(given.clip(tiny, 1 - tiny)), weights=sample.weights))


def _exact_rows(sample: Sample) -> float:
    right = (sample.truth == sample.response).all(axis=1)
    return float(np.average(right, weights=sample.weights))


def _regression(task: Task) -> dict[str, Metric]:
    found = {name: _loss(name, _library(name)) for name in REGRESSION_LOSSES}
    for name, function in (
        ("r2", "r2_score"),
        ("explained_variance", "explained_variance_score"),
        ("d2_absolute_error_score", "d2_absolute_error_score"),
    ):
        found[name] = _explained(name, _library(function, Sample.require_variety))
    if task.kind == "regression":
        return found

    def on_labels(metric: Metric, sample: Sample) -> float:
        values = task.classes.astype(float)
        return metric(replace(sample, truth=values[sample.truth], response=values[sample.response]))

    return {name: replace(m, compute=partial(on_labels, m)) for name, m in found.items()}


def _binary(task: Task) -> list[Metric]:
    positive = 1 if task.positive is None else task.positive

    def of(name: str, formula: Formula, index: int, *, loss: bool = False) -> Metric:
        metric = _counted(name, confusion.of_class(formula, index), lambda s: s.require([index]))
        return replace(metric, higher_is_better=not loss)

    def odds(name: str, formula: Formula, *, loss: bool = False) -> Metric:
        metric = _counted(name, formula, lambda s: s.require([0, 1]))
        return replace(metric, higher_is_better=not loss, high=math.inf, scale="units")

    found = [
        *(of(name, formula, positive) for name, formula in _PER_CLASS.items()),
        of("specificity", confusion.recall, 1 - positive),
        of("false_positive_rate", confusion.miss_rate, 1 - positive, loss=True),
        of("false_negative_rate", confusion.miss_rate, positive, loss=True),
        odds("positive_likelihood_ratio", confusion.likelihood_ratio(positive)),
        odds("negative_likelihood_ratio", confusion.negative_likelihood_ratio(positive), loss=True),
    ]
    return [replace(metric, uses_positive=True) for metric in found]


def area_metric(name: str, task: Task, *, roc: bool, average: str = "macro") -> Metric:
    binary = task.kind == "binary"
    return _rate(
        name,
        partial(ranking.area, roc=roc, average=average),
        # As scikit-learn's scorers choose, but a model with no probabilities can still be ranked.
        RANKING[::-1] if roc and task.kind == "multiclass" else RANKING,
        area=("roc" if roc else "pr") if binary else None,
        uses_positive=binary and not roc,
    )


def _single_label(task: Task) -> list[Metric]:
    labels: dict[str, Any] = {"labels": np.arange(len(task.classes))}
    wide = {} if task.kind == "binary" else labels
    error_rate = _counted("error_rate", confusion.micro(confusion.miss_rate), None)
    found = [
        _counted("accuracy", confusion.micro(confusion.recall), None),
        replace(error_rate, higher_is_better=False),
        _counted("balanced_accuracy", confusion.balanced_accuracy, Sample.require),
        replace(
            _counted("matthews_corrcoef", confusion.matthews, Sample.require_variety), low=-1.0
        ),
        _loss("log_loss", _log_loss, PROBA),
        _loss(
            "brier_score",
            _library("brier_score_loss", **wide),
            PROBA,
            high=2.0 if wide else 1.0,
            scale="rate",
        ),
        # With two classes, the best two guesses are always right.
        _rate(
            "top_k_accuracy",
            _library("top_k_accuracy_score", **labels) if wide else lambda sample: 1.0,
            RANKING,
            low=0.0 if wide else 1.0,
        ),
    ]
    for name in ("d2_log_loss_score", "d2_brier_score"):
        if hasattr(metrics, name):
            found.append(_explained(name, _library(name, Sample.require_variety, **wide), PROBA))
    for name, (low, high) in _AGREEMENTS.items():
        found.append(_rate(name, _library(name, Sample.require_variety), low=low, high=high))
    for suffix, average in (("", "macro"), ("_weighted", "weighted")):
        against_rest = area_metric(f"roc_auc_ovr{suffix}", task, roc=True, average=average)
        against_rest = replace(against_rest, needs=RANKING[::-1])
        in_pairs = replace(against_rest, name=f"roc_auc_ovo{suffix}")
        if wide:
            every_class = partial(Sample.require, classes=labels["labels"])
            pairs = _library("roc_auc_score", every_class, multi_class="ovo", average=average)
            in_pairs = replace(in_pairs, compute=pairs, needs=PROBA)
        found += [against_rest, in_pairs]
    return found


def _multilabel() -> list[Metric]:
    return [
        _rate("accuracy", _exact_rows),
        _rate("error_rate", lambda sample: 1 - _exact_rows(sample), higher_is_better=False),
        _loss("log_loss", _library("log_loss"), PROBA),
        *(
            _rate(f"{name}_samples", _library(f"{name}_score", average="samples", zero_division=0))
            for name in _PER_CLASS
        ),
    ]


def catalogue(task: Task) -> dict[str, Metric]:
    """Every named metric that suits the task. Losses are positive; `neg_` is added on look-up."""
    if task.kind == "regression":
        return _regression(task)
    found = _multilabel() if task.kind == "multilabel" else _single_label(task)
    found += _binary(task) if task.kind == "binary" else []
    found.append(area_metric("average_precision", task, roc=False))
    if task.kind != "multiclass":
        found.append(area_metric("roc_auc", task, roc=True))
    for name, formula in _PER_CLASS.items():
        found += [
            _counted(f"{name}_macro", confusion.macro(formula), Sample.require),
            _counted(f"{name}_micro", confusion.micro(formula), None),
            _counted(f"{name}_weighted", confusion.weighted(formula), None),
        ]
    numeric = task.single_label and task.classes.dtype.kind in "iuf"
    return {metric.name: metric for metric in found} | (_regression(task) if numeric else {})
