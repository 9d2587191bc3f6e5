"""The gate on a model that must not lose to the champion."""

from __future__ import annotations

from typing import Any, Unpack

from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.evaluations.evaluate import Options
from pytest_modelcheck.evaluations.paired import paired_scores
from pytest_modelcheck.gates.comparisons import drops
from pytest_modelcheck.gates.comparisons.gains import (
    both,
    compare,
    paired_chart,
)
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics.scoring import Scoring

__tracebackhide__ = True


@gate
def assert_not_worse_than(
    model: Any,
    champion: Any,
    X: Any = None,
    y: Any = None,
    *,
    scoring: Scoring = None,
    alpha: float = 0.05,
    max_drop: float | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the model is not really worse than the champion, by the regression rule.

    Both are models to cross-validate, fitted ones with `cv="prefit"`, or `Evaluation`s.

    Example:
        assert_not_worse_than(candidate, production, X_test, y_test, cv="prefit")
    """
    ours, theirs = both(model, champion, X, y, options, scoring)
    metric = ours.metric(scoring)
    alpha, max_drop = drops.read_options(metric, alpha, max_drop)
    new, old = paired_scores(ours, metric), paired_scores(theirs, theirs.metric(scoring))
    comparison = compare(old, new, metric, alpha)
    gain = metric.sign * (new.score - old.score)
    notes = [*ours.notes, *drops.power_notes(comparison, max_drop)]
    if comparison.improved:
        notes.append(f"{metric.name} is significantly better than the champion's.")
    return verdict(
        drops.checks(comparison, new.unit, -gain, max_drop),
        metric=metric.name,
        value=gain,
        scores=-comparison.drops,
        details={"score": new.score, "champion": old.score} | drops.details(comparison, max_drop),
        lines=[
            ours.describe(metric),
            *drops.lines(comparison, new.unit, "champion", old.score, new.score),
        ],
        sketch=[drops.power_line(comparison, max_drop)],
        advice=lambda: ["Keep the champion, or find what the model lost."],
        notes=notes,
        charts=lambda: [paired_chart(metric, new, old, "champion")],
    )
