"""The gate on how the score grows with the training rows."""

from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.analysis.intervals import fold_noise
from pytest_modelcheck.analysis.overfitting import allowed_gap
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.evaluations.constant import best_constant
from pytest_modelcheck.evaluations.cross_validated import CrossValidated, refitting
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.gates.tuning.curves import REMEDIES, Curve
from pytest_modelcheck.kit import explain
from pytest_modelcheck.kit.limits import Limits, difference, read_limits
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.scoring import Scoring
from pytest_modelcheck.safeguards.sizes import refuse_large_search
from pytest_modelcheck.stats.arrays import Array, mean
from pytest_modelcheck.tuning.subsets import growing

__tracebackhide__ = True

_ALPHA = 0.01


@gate
def assert_learning_curve(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    scoring: Scoring = None,
    train_sizes: Iterable[float] | None = None,
    at_least: float | None = None,
    at_most: float | None = None,
    max_gap: float | None = None,
    max_final_gain: float | None = None,
    shuffle: bool = True,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert on the last point of the learning curve, and diagnose bias and variance.

    With no limit given, the gap has the default limit of `assert_no_overfit_gap`, and the last
    step may gain 0.01, or what noise explains.

    Args:
        train_sizes: Shares or counts of the training rows. Five from 10% to 100% by default.
        max_gap: The most by which training may beat validation at the last size.
        max_final_gain: The most that the last step may add, for the curve to count as flat.
        shuffle: If false, use the first rows of each fold, as scikit-learn does.

    Example:
        assert_learning_curve(model, X, y, at_least=0.95, max_gap=0.02, max_final_gain=0.005)
    """
    base = refitting(prepare(model, X, y, options, scoring, refit=True), "assert_learning_curve")
    metric = base.metric(scoring)
    metric.require_direction("assert_learning_curve")
    limits = read_limits(metric, at_least, at_most, required=False)
    defaults = not limits and max_gap is None and max_final_gain is None
    if defaults and not metric.unit_free:
        raise GateUsageError(
            f"{metric.name} has units of its own, so it needs a limit such as max_gap=."
        )
    max_gap = None if max_gap is None else difference("max_gap", max_gap, metric)
    if max_final_gain is not None:
        max_final_gain = difference("max_final_gain", max_final_gain, metric)
    points = _points(base, train_sizes, shuffle)
    sizes = [sum(fold.train_size for fold in p.folds.folds) // len(p.folds) for p in points]
    curve = Curve.of(points, metric)

    before, last = curve.held_out[-2:]
    value = mean(last)
    flat = _flat_gain(base, metric, before, last)
    unit = 1 if metric.unit_free else 2 * abs(value)
    usual_gap = allowed_gap(points[-1], metric, curve.trained[-1], last, unit)
    ahead = metric.sign * (mean(curve.trained[-1]) - value)
    gap = Check(f"{metric.name} gap", ahead, "<=", usual_gap if max_gap is None else max_gap)
    gain = Check(
        f"{metric.name} gain in the last step",
        metric.sign * (value - mean(before)),
        "<=",
        flat if max_final_gain is None else max_final_gain,
    )
    levels = limits.checks(metric.name, value) + explain.handed_in_checks(base, metric, limits)
    checks = levels + ([gap] if defaults or max_gap is not None else [])
    checks += [gain] if defaults or max_final_gain is not None else []
    diagnosis = _diagnose(base, curve, limits, flat, gap, gain, gain in checks)
    return verdict(
        checks,
        metric=metric.name,
        value=value,
        scores=last,
        details={"diagnosis": diagnosis, "train_sizes": sizes, **curve.details()},
        lines=[base.describe(metric)],
        sketch=[*curve.sketch("rows", [f"{size:,}" for size in sizes], {}), REMEDIES[diagnosis]],
        notes=base.notes,
        charts=lambda: [curve.chart("Learning curve", "training rows", x=sizes).showing(levels)],
    )


def _points(
    base: CrossValidated, train_sizes: Iterable[float] | None, shuffle: bool
) -> list[CrossValidated]:
    steps = growing(base, np.linspace(0.1, 1, 5) if train_sizes is None else train_sizes, shuffle)
    if len(steps) < 2:
        raise GateUsageError("train_sizes must give at least two different sizes.")
    refuse_large_search(base.model, len(steps) * len(base.folds))
    return [base.variant(folds=folds) for folds in steps]


def _flat_gain(base: CrossValidated, metric: Metric, before: Array, last: Array) -> float:
    """A gain in the last step that is too small to act on, or that noise explains."""
    flat = 2 * metric.negligible(base.tested, mean(last))
    if len(last) > 1:
        variance = float((last - before).var(ddof=1))
        flat = max(flat, fold_noise(variance, len(last), base.folds.overlap, _ALPHA))
    return flat


def _diagnose(
    base: CrossValidated,
    curve: Curve,
    limits: Limits,
    flat: float,
    gap: Check,
    gain: Check,
    gain_is_judged: bool,
) -> str:
    metric, trained, held_out = curve.metric, mean(curve.trained[-1]), mean(curve.held_out[-1])
    guard, learns = limits.guarding(metric), True
    if metric.compute and not metric.uses_positive:  # a constant can have perfect recall
        learns = metric.sign * (trained - best_constant(base, metric)[1].score) > flat
    if not learns or not (guard.hold(trained) or guard.hold(held_out)):
        return "high bias"
    if not gain.holds and (gain_is_judged or gap.holds):
        return "needs more data"
    return "good fit" if gap.holds and guard.hold(held_out) else "high variance"
