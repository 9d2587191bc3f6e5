"""The gate on several metrics at once."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Unpack

from pytest_modelcheck.core.charts import Chart
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.responses.scores import measure, prefetch
from pytest_modelcheck.evaluations.responses.source import has_response
from pytest_modelcheck.gates.scores.matrix import HeldOutMatrix
from pytest_modelcheck.kit import explain
from pytest_modelcheck.kit.limits import read_limits
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.stats.arrays import mean
from pytest_modelcheck.tasks.base import PREDICT

__tracebackhide__ = True

_MOST_CHARTS = 6


@gate
def assert_metrics(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    at_least: Mapping[Any, float] | None = None,
    at_most: Mapping[Any, float] | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that every metric is within its limit. All misses are listed together.

    Example:
        assert_metrics(model, X, y, at_least={"recall": 0.9, "f1": 0.9}, at_most={"log_loss": 0.2})
    """
    floors, ceilings = _read_sides(at_least, at_most)
    evaluation = prepare(model, X, y, options, *floors, *ceilings)
    wanted = [(key, evaluation.metric(key)) for key in {**floors, **ceilings}]
    bounds = [read_limits(metric, floors.get(key), ceilings.get(key)) for key, metric in wanted]
    metrics = _numbered([metric for _, metric in wanted])
    prefetch(evaluation, metrics)
    found = [(m, measure(evaluation, m), limits) for m, limits in zip(metrics, bounds, strict=True)]
    missed = [item for item in found if not item[2].hold(mean(item[1]))]

    def advice() -> Iterator[str]:
        for metric, scores, limits in missed:
            yield from explain.fold_lines(
                scores, metric.sign * metric.directed, metric.name, of=evaluation
            )
            if not limits.guarding(metric).hold(mean(scores)):
                yield from explain.worst_rows(evaluation, metric, f"Worst rows for {metric.name}")
        if has_response(evaluation, PREDICT):
            yield from HeldOutMatrix(evaluation).lines()

    def charts() -> Iterator[Chart]:
        for metric, scores, limits in (missed or found)[:_MOST_CHARTS]:
            chart = explain.fold_chart(metric.name, {"held out": scores}, of=evaluation)
            yield chart.showing(limits.checks(metric.name, mean(scores)))

    checks = [check for m, scores, limits in found for check in limits.checks(m.name, mean(scores))]
    return verdict(
        checks,
        metric=", ".join(metric.name for metric in metrics),
        headline=None if missed else "; ".join(check.sentence for check in checks),
        details={
            "values": {metric.name: mean(scores) for metric, scores, _ in found},
            "scores": {metric.name: scores.tolist() for metric, scores, _ in found},
        },
        lines=[evaluation.describe(max(metrics, key=lambda metric: metric.uses_positive))],
        advice=advice,
        notes=[
            *evaluation.notes,
            *(explain.limit_notes(evaluation, metrics[0], bounds[0]) if len(found) == 1 else ()),
        ],
        charts=charts,
    )


def _read_sides(at_least: Any, at_most: Any) -> tuple[Mapping[Any, float], Mapping[Any, float]]:
    if not all(isinstance(side, Mapping | None) for side in (at_least, at_most)):
        raise GateUsageError('at_least and at_most map metrics to limits, such as {"f1": 0.9}.')
    if not at_least and not at_most:
        raise GateUsageError('No limit is given. Pass one such as at_least={"f1": 0.9}.')
    floors = at_least or {}
    # Two calls of `lift(0.1)` make two objects, which are one metric with two limits.
    ours = {key.name: key for key in floors if isinstance(key, Metric) and key.kinds}
    return floors, {
        ours.get(key.name, key) if isinstance(key, Metric) and key.kinds else key: limit
        for key, limit in (at_most or {}).items()
    }


def _numbered(metrics: list[Metric]) -> list[Metric]:
    """The metrics, with a number after each name that several share."""
    names = [metric.name for metric in metrics]
    return [
        replace(metric, name=f"{metric.name} #{names[: i + 1].count(metric.name)}")
        if names.count(metric.name) > 1
        else metric
        for i, metric in enumerate(metrics)
    ]
