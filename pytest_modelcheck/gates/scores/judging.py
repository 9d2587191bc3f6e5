"""Judges one score against its limits, or its confidence bound against them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from pytest_modelcheck.analysis import intervals
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.session import current
from pytest_modelcheck.core.text import number
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.responses.scores import measure, with_subsets
from pytest_modelcheck.evaluations.responses.source import pooled
from pytest_modelcheck.kit import explain
from pytest_modelcheck.kit.limits import Limits, probability
from pytest_modelcheck.kit.verdicts import verdict
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import Undefined
from pytest_modelcheck.stats.arrays import Array, mean

__tracebackhide__ = True


def judge_score(
    evaluation: Evaluation,
    metric: Metric,
    limits: Limits,
    confidence: float | None = None,
    more_scores: Callable[[Array], Iterable[Check]] = lambda scores: (),
    max_std: float | None = None,
) -> GateResult:
    """`more_scores` gives further checks on the metric's own scale, from the folds' scores."""
    if confidence is not None:
        confidence = probability("confidence", confidence, 0.5, 1)
    scores = measure(evaluation, metric)
    value = mean(scores)
    checks = limits.checks(metric.name, value)
    sign = metric.sign * metric.directed
    lines = [evaluation.describe(metric), *explain.fold_lines(scores, sign, of=evaluation)]
    details: dict[str, Any] = {}
    if confidence is not None:
        bounds = _bounds(evaluation, metric, scores, confidence)
        low, high = (
            max(min(bounds.low, value), metric.low),
            min(max(bounds.high, value), metric.high),
        )
        level = f"{100 * confidence:g}%"
        checks = Limits(limits.at_least).checks(f"{metric.name} {level} lower bound", low)
        checks += Limits(None, limits.at_most).checks(f"{metric.name} {level} upper bound", high)
        details = {"lower_bound": low, "upper_bound": high, "method": bounds.method}
        lines.append(f"{metric.name} itself is {number(value)}; the bound is by {bounds.method}.")

    def diagnosis() -> Iterable[str]:
        if not limits.hold(value):
            return explain.fit_advice(evaluation, metric, limits, value)
        if not all(check.holds for check in checks):
            return ["The score is within the limit, but not surely: more rows would narrow it."]
        if evaluation.handed_in and not limits.hold(measure(evaluation.handed_in, metric)[0]):
            return ["Fresh copies pass, so the fitted model was trained wrongly, or on other data."]
        return ["The folds disagree: look for groups, drift over time or too few rows."]

    def advice() -> Iterator[str]:
        guard, given = limits.guarding(metric), evaluation.handed_in
        if given and guard.hold(value) and not guard.hold(measure(given, metric)[0]):
            yield from explain.worst_rows(given, metric)
        elif limits.hold(value) or not guard.hold(value):  # no row is to blame for too good a score
            yield from explain.worst_rows(evaluation, metric)
        yield from diagnosis()

    levels = [*checks, *more_scores(scores)]
    spread: list[Check] = []
    if max_std is not None:
        spread.append(Check(f"sd of {metric.name}", scores.std(ddof=1), "<=", max_std))
    return verdict(
        [*levels, *spread],
        metric=metric.name,
        value=value,
        scores=scores,
        details=details,
        lines=lines,
        advice=advice,
        notes=[*evaluation.notes, *explain.limit_notes(evaluation, metric, limits)],
        charts=lambda: [
            explain.fold_chart(metric.name, {"held out": scores}, of=evaluation).showing(levels)
        ],
    )


def _bounds(
    evaluation: Evaluation, metric: Metric, scores: Array, level: float
) -> intervals.Bounds:
    if evaluation.each_run:
        runs = [(run, measure(run, metric)) for run in evaluation.each_run]
        each = [(mean(own), _bounds(run, metric, own, level)) for run, own in runs]
        return intervals.over_runs(each, mean(scores), level)
    if len(scores) > 1 and (np.ptp(scores) or not metric.compute):
        return intervals.over_folds(scores, evaluation.folds.overlap, level)
    # Folds that all agree show no spread, so their rows are judged as one held-out set.
    rows, once = np.unique(evaluation.rows, return_index=True)
    data, seed = evaluation.data, current().settings.seed
    groups = None if data.groups is None else data.groups[evaluation.rows]
    rows = rows[data.counted[rows]]
    if len(rows if data.groups is None else np.unique(data.groups[rows])) < 5:
        raise GateUsageError("confidence= needs at least 5 held-out rows, or groups of rows.")
    try:
        if metric.compute:
            sample = pooled(evaluation, metric.needs, metric.name)
            return intervals.held_out(metric, sample.take(once), level, seed)
        draws = with_subsets(
            evaluation,
            metric,
            lambda score: intervals.resample(
                score, len(evaluation.rows), groups, np.random.default_rng(seed)
            ),
        )
        return intervals.percentiles(draws, level)
    except Undefined as reason:
        raise GateUsageError(f"There is no confidence bound: the held-out set {reason}.") from None
