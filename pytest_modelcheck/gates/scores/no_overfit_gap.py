"""The gate on how far training beats validation."""

from typing import Any, Unpack

from pytest_modelcheck.analysis.overfitting import allowed_gap
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import number
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.responses.scores import measure, prefetch
from pytest_modelcheck.kit import explain
from pytest_modelcheck.kit.limits import allowance, difference
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics.scoring import Scoring
from pytest_modelcheck.stats.arrays import mean

__tracebackhide__ = True


@gate
def assert_no_overfit_gap(
    model: Any,
    X: Any = None,
    y: Any = None,
    max_gap: float | None = None,
    *,
    scoring: Scoring = None,
    relative: bool = False,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the training score beats the held-out score by at most `max_gap`.

    Args:
        max_gap: By default 0.05, or less for a rare event, or what noise explains if that is more.
            A metric with units needs its own, or `relative`.
        relative: Measure the gap as a share of the training score's size.

    Example:
        assert_no_overfit_gap(model, X, y, max_gap=0.03)
    """
    evaluation = prepare(model, X, y, options, scoring)
    metric = evaluation.metric(scoring)
    metric.require_direction("assert_no_overfit_gap")
    if max_gap is None and not (metric.unit_free or relative):
        raise GateUsageError(
            f"{metric.name} has units of its own, so no default gap suits it. "
            "Pass max_gap= in those units, or relative=True."
        )
    if max_gap is not None and relative:
        bounded = metric.higher_is_better and metric.low == 0
        max_gap = allowance("max_gap", max_gap, 1) if bounded else allowance("max_gap", max_gap)
    elif max_gap is not None:
        max_gap = difference("max_gap", max_gap, metric)
    prefetch(evaluation, [metric], train=True)
    trained, held_out = measure(evaluation, metric, train=True), measure(evaluation, metric)
    gaps = metric.sign * (trained - held_out)
    value = mean(gaps)
    if max_gap is None:
        unit = (abs(mean(trained)) or 1) if relative else 1
        max_gap = allowed_gap(evaluation, metric, trained, held_out, unit) / unit
    if relative and mean(trained):
        gaps, value = gaps / abs(mean(trained)), value / abs(mean(trained))
    elif relative and value:
        # A perfect training score of zero: any gap at all is endlessly large beside it.
        gaps, value = gaps[:0], float("inf") if value > 0 else -1.0
    label = f"{'relative ' if relative else ''}{metric.name} gap"
    summary = f"training {number(mean(trained))}, held out {number(mean(held_out))}"
    return verdict(
        [Check(label, value, "<=", max_gap)],
        metric=metric.name,
        value=value,
        scores=gaps,
        details={"train_score": mean(trained), "validation_score": mean(held_out)},
        lines=[
            evaluation.describe(metric),
            f"{metric.name}: {summary}",
            *explain.fold_lines(gaps, -1, "gaps", of=evaluation),
        ],
        advice=lambda: [f"The model overfits: {explain.MORE_DATA_OR_SIMPLER}."],
        notes=evaluation.notes,
        charts=lambda: [
            explain.fold_chart(
                metric.name, {"held out": held_out, "training": trained}, of=evaluation
            )
        ],
    )
