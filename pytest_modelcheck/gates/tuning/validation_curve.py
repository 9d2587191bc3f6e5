"""The gate on one parameter's value."""

from collections.abc import Iterable
from itertools import islice
from numbers import Real
from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.analysis.comparison import Comparison
from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import listing, number
from pytest_modelcheck.evaluations.cross_validated import CrossValidated, refitting
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.paired import paired_scores
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.gates.tuning.curves import REMEDIES, Curve
from pytest_modelcheck.kit.limits import difference
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics.scoring import Scoring
from pytest_modelcheck.safeguards.sizes import (
    MOST_CANDIDATES,
    refuse_large_search,
    refuse_many_fits,
)
from pytest_modelcheck.stats.arrays import mean
from pytest_modelcheck.tuning.search import show

__tracebackhide__ = True


@gate
def assert_validation_curve(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    param_name: str,
    param_range: Iterable[Any],
    scoring: Scoring = None,
    tolerance: float | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the model's current value of a parameter scores about as well as any other.

    Args:
        param_name: As `set_params` takes it, such as "svc__C".
        tolerance: How far behind the best it may be. By default, what noise could explain.

    Example:
        assert_validation_curve(model, X, y, param_name="svc__C", param_range=[0.1, 1, 10])
    """
    base = refitting(prepare(model, X, y, options, scoring, refit=True), "assert_validation_curve")
    metric = base.metric(scoring)
    metric.require_direction("assert_validation_curve")
    tolerance = None if tolerance is None else difference("tolerance", tolerance, metric)
    current, guessed = _current_value(base.model, param_name)
    values = _read_range(base, param_range)
    given = len(values)
    same = [_equal(param_name, value, current) for value in values]
    if all(same):
        raise GateUsageError("param_range needs a value other than the model's current one.")
    if not any(same):
        values.append(current)
        same.append(True)
    points = [
        base
        if is_current
        else base.variant(model=estimators.with_params(base.model, {param_name: value}))
        for value, is_current in zip(values, same, strict=True)
    ]
    curve = Curve.of(points, metric)
    now, merit = same.index(True), metric.sign * curve.held_out.mean(axis=1)
    if guessed and not (
        np.ptp(curve.held_out, axis=0).any() or np.ptp(curve.trained, axis=0).any()
    ):
        raise GateUsageError(
            f"No value of {param_name!r} changes any score, and the model takes any keyword, so "
            "it may have no such parameter. Check its spelling."
        )
    best = now if merit[now] == merit.max() else int(merit.argmax())
    if tolerance is None:
        old, new = paired_scores(points[best], metric), paired_scores(base, metric)
        tolerance = Comparison(old.scores, new.scores, metric, new.rows, new.overlap).allowed
    check = Check(f"{metric.name} behind the best", merit[best] - merit[now], "<=", tolerance)
    overfits = metric.sign * (mean(curve.trained[now]) - mean(curve.trained[best])) > 0
    diagnosis = "good fit" if check.holds else "high variance" if overfits else "high bias"

    short = str(param_name).rpartition("__")[2]
    names = [show({param_name: value}) for value in values]
    # Numbers are drawn in order of size, and whatever else there is after them.
    order = sorted(range(len(values)), key=lambda i: _size(values[i]))
    drawn = Curve(metric, curve.held_out[order], curve.trained[order])
    ticks, at = [names[i].partition("=")[2] for i in order], order.index(now)
    marks = {order.index(best): "best", at: "current, best" if best == now else "current"}
    return verdict(
        [check],
        metric=metric.name,
        value=mean(curve.held_out[now]),
        scores=curve.held_out[now],
        details={
            "diagnosis": diagnosis,
            "param_name": param_name,
            "param_range": values[:given],
            "best_value": values[best],
            "best_score": mean(curve.held_out[best]),
            **curve.details(given),
        },
        lines=[base.describe(metric)],
        advice=lambda: [
            f"{names[best]} scores {number(mean(curve.held_out[best]))}, against "
            f"{number(mean(curve.held_out[now]))} for {names[now]}.",
        ],
        sketch=[*drawn.sketch(short, ticks, marks), REMEDIES[diagnosis]],
        notes=base.notes,
        charts=lambda: [drawn.chart("Validation curve", short, ticks=ticks, marked=[at])],
    )


def _current_value(model: Any, param_name: str) -> tuple[Any, bool]:
    """The value, and whether it is only a guess that the model has such a parameter."""
    params = estimators.settable(model)
    owner, _, short = str(param_name).rpartition("__")
    if param_name not in params and not estimators.takes_any_keyword(params.get(owner, model)):
        close = [known for known in params if known.rpartition("__")[2] == short]
        raise GateUsageError(
            f"The model has no parameter {param_name!r}. Try {listing(map(repr, close or params))}."
        )
    return params.get(param_name), param_name not in params


def _read_range(base: CrossValidated, param_range: Iterable[Any]) -> list[Any]:
    tried = islice(param_range, MOST_CANDIDATES + 1)
    values = [v.item() if isinstance(v, np.generic) else v for v in tried]
    if len(values) > MOST_CANDIDATES:
        raise GateUsageError(f"param_range has over {MOST_CANDIDATES:,} values, the limit.")
    refuse_many_fits(len(values) * len(base.folds))
    refuse_large_search(base.model, len(values) * len(base.folds))
    return values


def _size(value: Any) -> float:
    return float(value) if isinstance(value, Real) else np.inf


def _equal(name: str, a: Any, b: Any) -> bool:
    if not (isinstance(a, Real) and isinstance(b, Real)):
        return fingerprint(a).key == fingerprint(b).key
    # `max_features=1` is one column, and `1.0` is all of them.
    two_meanings = float(a) == 1 and name.rpartition("__")[2].startswith(("max_", "min_"))
    return float(a) == float(b) and not (two_meanings and type(a) is not type(b))
