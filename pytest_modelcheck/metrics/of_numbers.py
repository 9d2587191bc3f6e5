"""Metrics of predicted numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from pytest_modelcheck.core.text import listing
from pytest_modelcheck.metrics.base import Metric, explained, loss
from pytest_modelcheck.metrics.library import library
from pytest_modelcheck.metrics.sample import Sample, Undefined

KINDS = ("regression",)

_USE_WAPE = 'Use scoring="wape", which divides the total error by the total of y.'


def _on_numbers(compute: Callable[[Sample], float]) -> Callable[[Sample], float]:
    return lambda sample: compute(sample.as_numbers())


def _loss(name: str, *aliases: str, usual: bool = True) -> Metric:
    compute = _on_numbers(library(name))
    return loss(name, compute, KINDS, aliases=aliases, functions=(name,), usual_constant=usual)


def _no_tiny_truth(sample: Sample) -> None:
    """Refuse a zero, and a y so near it that its row alone outweighs all the others."""
    sample = sample.counted().as_numbers()
    size = np.abs(sample.truth).reshape(len(sample), -1)
    errors = np.abs(sample.response.reshape(size.shape) - sample.truth.reshape(size.shape))
    errors = errors / np.where(size, size, 1)
    tiny = (size == 0) | ((size < np.median(size, axis=0) / 1000) & (errors > errors.sum() / 2))
    if len(rows := sample.rows[tiny.any(axis=1)]):
        where = f"{'rows' if len(rows) > 1 else 'row'} {listing(map(str, rows), 5)}"
        raise Undefined(f"divides by a y of zero, or nearly zero, in {where}", _USE_WAPE)


def _wape(sample: Sample) -> float:
    error, total = (
        np.average(np.abs(part), axis=0, weights=sample.weights)
        for part in (sample.truth.astype(float) - sample.response, sample.truth)
    )
    if not total.all():
        raise Undefined("has a y of zero in every row")
    return float(np.mean(error / total))


def actual_over_expected(sample: Sample) -> float:
    actual, expected = (
        np.average(part.astype(float), axis=0, weights=sample.weights)
        for part in (sample.truth, sample.response)
    )
    if np.size(expected) > 1:
        raise Undefined("has several outputs", "Gate each output on its own.")
    if expected <= 0:
        raise Undefined("has predictions whose total is not above zero", "Check the model.")
    return float(actual / expected)


def metrics() -> Iterator[Metric]:
    yield _loss("mean_absolute_error", "mae")
    yield _loss("mean_squared_error", "mse")
    yield _loss("root_mean_squared_error", "rmse")
    yield _loss("mean_gamma_deviance")
    yield _loss("mean_poisson_deviance")
    yield _loss("max_error", usual=False)
    yield _loss("median_absolute_error", usual=False)
    yield _loss("mean_squared_log_error", usual=False)
    yield _loss("root_mean_squared_log_error", usual=False)
    yield replace(_loss("mean_absolute_percentage_error", usual=False), require=_no_tiny_truth)
    yield loss("wape", _on_numbers(_wape), KINDS, usual_constant=True)
    yield Metric("actual_over_expected", _on_numbers(actual_over_expected), KINDS, directed=False)
    for name in ("r2", "explained_variance", "d2_absolute_error_score"):
        function = name if name.endswith("_score") else f"{name}_score"
        compute = _on_numbers(library(function))
        yield explained(name, compute, KINDS, functions=(function,), usual_constant=True)
