"""Metrics of predicted numbers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import xlogy

from pytest_modelcheck.metrics.arguments import checked, fraction, named_after
from pytest_modelcheck.metrics.base import FastForms, Losses, Metric, Origin, explained, loss
from pytest_modelcheck.metrics.library import from_sklearn
from pytest_modelcheck.metrics.ranking import Ranking
from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.stats.arrays import Array, has_weight

__tracebackhide__ = True

KINDS = ("regression",)
USE_WAPE = 'Use scoring="wape", which divides the total error by the total of y.'

_Error = Callable[[Array, Array], Array]
"""The loss of each value, from the truth and the prediction."""


def _on_numbers(compute: Callable[[Sample], float]) -> Callable[[Sample], float]:
    return lambda sample: compute(sample.as_numbers())


def _floats(sample: Sample) -> tuple[Array, Array]:
    sample = sample.as_numbers()
    return sample.truth.astype(float, copy=False), sample.response.astype(float, copy=False)


def one_output(sample: Sample) -> tuple[Array, Array]:
    """The truth and the predictions, for a metric that cannot average over outputs."""
    if sample.truth.ndim > 1:
        raise Undefined("has several outputs", "Gate each output on its own.")
    return _floats(sample)


def _row_losses(error: _Error, sample: Sample) -> Losses:
    losses, counted = np.zeros(len(sample)), has_weight(sample.weights, len(sample))
    losses[counted] = error(*_floats(sample)).reshape(counted.sum(), -1).mean(axis=1)
    return Losses(losses, sample.weights)


def _loss(name: str, error: _Error | None, *, usual: bool = True, root: bool = False) -> Metric:
    return loss(
        name,
        _on_numbers(from_sklearn(name)),
        KINDS,
        fast=FastForms(
            losses=error and partial(_row_losses, error), of_mean_loss=np.sqrt if root else float
        ),
        origin=Origin((name,)),
        usual_constant=usual,
    )


def pinball(quantile: float) -> Metric:
    """The loss of a model that predicts this quantile of y."""
    level = fraction("quantile", quantile)
    return loss(
        compute=_on_numbers(from_sklearn("mean_pinball_loss", alpha=level)),
        kinds=KINDS,
        fast=FastForms(
            losses=partial(_row_losses, lambda y, y_pred: (y - y_pred) * (level - (y < y_pred)))
        ),
        **named_after("pinball", quantile=level),
    )


def tweedie(power: float) -> Metric:
    """The mean Tweedie deviance: of Poisson's distribution at power 1, and of gamma at 2."""
    power = checked("power", power, "at least 1, or at most 0", lambda v: not 0 < v < 1)
    return _deviance(power, **named_after("tweedie", power=power))


def _deviance(power: float, **facts: Any) -> Metric:
    def error(y: Array, y_pred: Array) -> Array:
        if power == 1:
            half: Array = xlogy(y, y / y_pred) - y + y_pred
        elif power == 2:
            half = np.log(y_pred / y) + y / y_pred - 1
        else:
            a, b = 1 - power, 2 - power
            half = (
                (y.clip(min=0) if power else y) ** b / (a * b) - y * y_pred**a / a + y_pred**b / b
            )
        return 2 * half

    def require(sample: Sample) -> None:
        y, y_pred = one_output(sample)
        if power and y_pred.min() <= 0:
            raise Undefined("has a prediction of zero or less", "Use a model with a log link.")
        if (power >= 1 and y.min() < 0) or (power >= 2 and y.min() == 0):
            remedy = "A power of 1 or more needs y from zero up, and one of 2 or more above zero."
            raise Undefined(f"has a y of {y.min():g}", remedy)

    return loss(
        compute=_on_numbers(from_sklearn("mean_tweedie_deviance", power=power)),
        kinds=KINDS,
        require=require,
        fast=FastForms(losses=partial(_row_losses, error)),
        usual_constant=True,
        **facts,
    )


def _no_tiny_truth(sample: Sample) -> None:
    """Refuse a zero, and a y so near it that its row alone outweighs all the others."""
    sample = sample.as_numbers()
    size = np.abs(sample.truth).reshape(len(sample), -1)
    errors = np.abs(sample.response.reshape(size.shape) - sample.truth.reshape(size.shape))
    errors = errors / np.where(size, size, 1)
    tiny = (size == 0) | ((size < np.median(size, axis=0) / 1000) & (errors > errors.sum() / 2))
    if len(rows := sample.rows[tiny.any(axis=1)]):
        where = sample.data.row_names(rows)
        raise Undefined(f"divides by a y of zero, or nearly zero, in {where}", USE_WAPE)


def _wape(sample: Sample) -> float:
    error, total = (
        np.average(np.abs(part), axis=0, weights=sample.weights)
        for part in (sample.truth.astype(float) - sample.response, sample.truth)
    )
    if not total.all():
        raise Undefined("has a y of zero in every row")
    return float(np.mean(error / total))


def over_expected(actual: Array, expected: Array, weights: Array | None) -> float:
    if (level := np.average(expected, weights=weights)) <= 0:
        raise Undefined("has predictions whose total is not above zero", "Check the model.")
    return float(np.average(actual, weights=weights) / level)


def _gini(sample: Sample) -> float:
    """The area between the Lorenz curve and the diagonal, over that of a perfect order."""
    truth, y_pred = one_output(sample := sample.counted())
    excess = truth - np.average(truth, weights=sample.weights)

    def area(order: Array) -> float:
        ranked = Ranking(excess, order, sample.weights)
        return float((np.cumsum(ranked.hits) - ranked.hits / 2) @ (ranked.hits + ranked.alarms))

    return area(y_pred) / area(truth)


def _squared(y: Array, y_pred: Array) -> Array:
    found: Array = (y - y_pred) ** 2
    return found


def metrics() -> Iterator[Metric]:
    yield _loss("mean_absolute_error", lambda y, y_pred: np.abs(y - y_pred))
    yield _loss("mean_squared_error", _squared)
    yield _loss("root_mean_squared_error", _squared, root=True)
    for name, power in (("mean_gamma_deviance", 2), ("mean_poisson_deviance", 1)):
        yield _deviance(power, name=name, origin=Origin((name,)))
    yield _loss("max_error", None, usual=False)
    yield _loss("median_absolute_error", None, usual=False)
    of_logs = partial(_loss, error=lambda *values: _squared(*np.log1p(values)), usual=False)
    yield of_logs("mean_squared_log_error")
    yield of_logs("root_mean_squared_log_error", root=True)
    name = "mean_absolute_percentage_error"
    relative = _loss(name, lambda y, y_pred: np.abs(1 - y_pred / y), usual=False)
    yield replace(relative, require=_no_tiny_truth)
    yield loss("wape", _on_numbers(_wape), KINDS, usual_constant=True)
    yield Metric(
        "actual_over_expected",
        lambda sample: over_expected(*one_output(sample), sample.counted().weights),
        KINDS,
        directed=False,
    )
    yield explained("gini", _gini, KINDS, low=-1.0, usual_constant=True)
    for name in ("r2", "explained_variance", "d2_absolute_error_score"):
        function = name if name.endswith("_score") else f"{name}_score"
        compute = _on_numbers(from_sklearn(function))
        yield explained(name, compute, KINDS, origin=Origin((function,)), usual_constant=True)
