"""The gate on whether probabilities mean what they say."""

from typing import Any, Unpack

import numpy as np
from scipy import special

from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import number, table
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.responses.source import pooled
from pytest_modelcheck.kit.limits import allowance
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics.sample import Sample
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.stats.calibration import Reliability
from pytest_modelcheck.tasks.base import PROBA
from pytest_modelcheck.tasks.classes import class_name

__tracebackhide__ = True

_DEFAULT_ERROR = 0.05
_FEWEST_ROWS = 30
_FEWEST_EVENTS = 10
_RATIO = 1.5
_ALPHA = 0.005
_TOP = "the top prediction"
_ONE_SIDED = 0.75
"""The net share of the error at which a curve counts as lying on one side of the diagonal."""


@gate
def assert_calibrated(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    max_error: float | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that held-out probabilities match how often things happen.

    The value is the expected calibration error over ten bins. With several classes, it is the
    worst of each class's own and that of the top prediction.

    Args:
        max_error: By default 0.05, or half the frequency of a rare class, widened by what chance
            alone gives on this many rows. The default also fails a class that is clearly 1.5 times
            as common, or as rare, as predicted.

    Example:
        assert_calibrated(model, X, y)
    """
    limit = None if max_error is None else allowance("max_error", max_error, 1)
    evaluation = prepare(model, X, y, options, "log_loss")
    task = evaluation.task
    if PROBA[0] not in task.methods:
        raise task.refuse("assert_calibrated", "It needs a classifier with predict_proba.")
    sample = pooled(evaluation, PROBA, "Calibration").counted()
    truth, proba = sample.truth, _probabilities(sample)
    weights = np.ones(len(truth)) if sample.weights is None else sample.weights
    units = sample.groups
    if units is None and len(evaluation.rows) > evaluation.tested:
        units = sample.rows.astype(np.intp)
    judged = task.judged if len(task.judged) == 1 else range(len(task.classes))
    by_class = {
        i: Reliability.of(proba[:, i], task.events(truth, i), weights, units)
        for i in range(len(task.classes))
    }
    curves = {f"class {class_name(task, i)}": by_class[i] for i in judged}
    if len(curves) > 1 and truth.ndim == 1:
        right = proba.argmax(axis=1) == truth
        curves[_TOP] = Reliability.of(proba.max(axis=1), right, weights, units)
    subject = max(curves, key=lambda subject: curves[subject].error)
    curve, rng = curves[subject], np.random.default_rng(0)
    by_chance = np.max([other.chance_errors(rng) for other in curves.values()], axis=0)
    noise = float(np.quantile(by_chance, 0.99))
    frequencies = []
    if limit is None:
        rarer = max(min(curve.frequency, 1 - curve.frequency), _FEWEST_EVENTS / evaluation.tested)
        limit = float(np.hypot(min(_DEFAULT_ERROR, rarer / 2), noise))
        frequencies = [
            _frequency_check(class_name(task, i), of, _ALPHA / len(judged))
            for i, of in by_class.items()
        ]
    misses = [check for check in frequencies if not check.holds]
    return verdict(
        [Check("calibration error", curve.error, "<=", limit), *misses],
        metric="calibration error",
        value=curve.error,
        details={
            "curve": {
                "of": subject,
                "predicted": curve.predicted.tolist(),
                "observed": curve.observed.tolist(),
                "share": curve.shares.tolist(),
            },
            "noise": noise,
        },
        lines=[f"{evaluation.describe()}; for {subject}; chance alone could give {number(noise)}"],
        advice=lambda: _advice(subject, curve),
        notes=evaluation.notes,
        charts=lambda: [_chart(subject, curve)],
    )


def _probabilities(sample: Sample) -> Array:
    if len(np.unique(sample.rows)) < _FEWEST_ROWS:
        raise GateUsageError(
            f"It takes at least {_FEWEST_ROWS} held-out rows to judge calibration."
        )
    proba = sample.response.astype(np.float64)
    if proba.min() < -1e-6 or proba.max() > 1 + 1e-6:
        raise GateUsageError(
            "predict_proba gave values outside 0 to 1, which are no probabilities."
        )
    return proba.clip(0, 1)


def _fault(subject: str, curve: Reliability) -> str:
    excess = curve.shares * (curve.predicted - curve.observed)
    bias = excess.sum()
    if subject != _TOP and abs(bias) > _ONE_SIDED * curve.error:
        return f"The model {'over' if bias > 0 else 'under'}predicts {subject}"
    lean = bias if subject == _TOP else excess @ np.sign(curve.predicted - 0.5)
    return f"The model is {'over' if lean > 0 else 'under'}confident"


def _advice(subject: str, curve: Reliability) -> list[str]:
    points = zip(curve.predicted, curve.observed, curve.shares, strict=True)
    rows = [[f"{p:.3f}", f"{o:.3f}", f"{s:.1%}"] for p, o, s in points]
    return [
        *table([["predicted", "observed", "of rows"], *rows], left=0),
        f"{_fault(subject, curve)}: wrap it in "
        "CalibratedClassifierCV, and beware of class weights and resampling.",
    ]


def _chart(subject: str, curve: Reliability) -> Chart:
    low, high = ((curve.observed + side * curve.errors).clip(0, 1).tolist() for side in (-2, 2))
    series = [Series(subject, curve.observed.tolist(), curve.predicted.tolist(), low, high)]
    axes = "predicted probability", "observed frequency"
    return Chart(
        "lines", "Reliability curve", series, *axes, diagonal=True, band="±2 standard errors"
    )


def _frequency_check(label: str, curve: Reliability, alpha: float) -> Check:
    """A class's frequency against its mean probability, which the bins miss if both are small."""
    seen, expected = curve.frequency, curve.expected
    noise = -float(special.ndtri(alpha)) * curve.overall_error
    subject = f"frequency of class {label} (predicted: {number(expected)})"
    if seen > expected:
        return Check(subject, seen, "<=", max(expected * _RATIO, expected + noise))
    return Check(subject, seen, ">=", min(expected / _RATIO, expected - noise))
