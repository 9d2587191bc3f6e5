"""Gates on one score."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np

from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.session import current
from pytest_modelcheck.core.text import number
from pytest_modelcheck.engine.evaluate import Options, prepare
from pytest_modelcheck.engine.evaluation import Evaluation
from pytest_modelcheck.gates import explain
from pytest_modelcheck.gates.gate import gate, verdict
from pytest_modelcheck.gates.limits import Limits, allowance, probability, read_limits
from pytest_modelcheck.stats import intervals, ranking
from pytest_modelcheck.stats.catalogue import area_metric
from pytest_modelcheck.stats.metric import Metric
from pytest_modelcheck.stats.sample import Array, Undefined, mean
from pytest_modelcheck.stats.scoring import Scoring

__tracebackhide__ = True

_MOST_CURVES = 6


@gate
def assert_cv_score(
    model: Any,
    X: Any = None,
    y: Any = None,
    at_least: float | None = None,
    *,
    scoring: Scoring = None,
    at_most: float | None = None,
    max_std: float | None = None,
    worst_fold: float | None = None,
    confidence: float | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the mean score over folds is within a limit.

    Args:
        scoring: A metric's name, a scorer or `callable(model, X, y)`. Accuracy or R² by default.
        max_std: The most that the folds' standard deviation may be.
        worst_fold: The poorest score that any one fold may have.
        confidence: Judge the one-sided confidence bound, such as 0.95, in place of the mean.

    Example:
        assert_cv_score(model, X, y, at_least=0.95)
        assert_cv_score(model, X, y, scoring="mae", at_most=45)
    """
    evaluation = prepare(model, X, y, options, refit=True)
    metric = evaluation.metric(scoring)
    alone = max_std is None and worst_fold is None
    limits = read_limits(metric, at_least, at_most, required=alone or confidence is not None)
    sides = (worst_fold, None) if metric.higher_is_better else (None, worst_fold)
    worst = read_limits(metric, *sides, required=False, names=("worst_fold", "worst_fold"))
    if max_std is not None:
        if (folds := len(evaluation.folds)) < 2:
            raise GateUsageError("max_std needs at least two folds. Use confidence= instead.")
        widest = (metric.high - metric.low) / 2 * (folds / (folds - 1)) ** 0.5
        max_std = allowance("max_std", max_std, widest)

    def spread_checks(scores: Array) -> list[Check]:
        lowest = metric.sign * (metric.sign * scores).min()
        checks = worst.checks(f"worst fold's {metric.name}", lowest)
        if max_std is not None:
            checks.append(Check(f"sd of {metric.name}", scores.std(ddof=1), "<=", max_std))
        return checks

    return judge_score(evaluation, metric, limits, confidence, spread_checks)


@gate
def assert_auc_at_least(
    model: Any,
    X: Any = None,
    y: Any = None,
    threshold: float | None = None,
    *,
    curve: Literal["roc", "pr"] = "roc",
    average: Literal["macro", "weighted", "micro"] = "macro",
    confidence: float | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the area under the ROC or precision-recall curve reaches a threshold.

    Args:
        curve: "pr" for average precision, which suits a rare positive class.
        average: How the one-against-rest areas of several classes are combined.
        confidence: Judge the lower confidence bound, such as 0.95, in place of the mean.

    Example:
        assert_auc_at_least(model, X, y, 0.98)
    """
    if curve not in ("roc", "pr"):
        raise GateUsageError(f"curve must be 'roc' or 'pr', not {curve!r}.")
    if average not in ("macro", "weighted", "micro"):
        raise GateUsageError(f"average must be 'macro', 'weighted' or 'micro', not {average!r}.")
    evaluation = prepare(model, X, y, options)
    task, roc = evaluation.task, curve == "roc"
    if task.kind == "regression":
        raise GateUsageError("AUC needs a classifier. For a regressor, use assert_cv_score.")
    metric = area_metric("roc_auc" if roc else "average_precision", task, roc=roc, average=average)
    if metric.uses_positive:
        task.require_positive(metric.name)
    limits = read_limits(metric, threshold, None, names=("threshold", "at_most"))
    result = judge_score(evaluation, metric, limits, confidence)
    if current().settings.charts:
        return replace(result, charts=(*result.charts, _curves(evaluation, metric, roc)))
    return result


@gate
def assert_value(
    name: str, value: float, *, at_least: float | None = None, at_most: float | None = None
) -> GateResult:
    """Assert that a number of your own is within limits, and show it in the reports.

    Example:
        assert_value("cost per alert", cost, at_most=4.0)
    """
    limits = read_limits(Metric(str(name), None), at_least, at_most)
    given = np.asarray(np.nan if np.ma.is_masked(value) else value)
    if given.size != 1 or given.dtype.kind not in "iuf":
        raise GateUsageError(f"The value of {name!r} must be one number, not {value!r}.")
    found = given.item()
    return verdict(limits.checks(str(name), found), metric=str(name), value=found)


def judge_score(
    evaluation: Evaluation,
    metric: Metric,
    limits: Limits,
    confidence: float | None = None,
    more_checks: Callable[[Array], Iterable[Check]] = lambda scores: (),
) -> GateResult:
    if confidence is not None:
        confidence = probability("confidence", confidence, 0.5, 1)
    scores = evaluation.measure(metric)
    value = mean(scores)
    checks = limits.checks(metric.name, value)
    lines = [evaluation.describe(metric), *explain.fold_lines(scores, metric.sign)]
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

    def advice() -> Iterable[str]:
        if not limits.hold(value):
            return explain.fit_advice(evaluation, metric, limits, value)
        if not all(check.holds for check in checks):
            return ["The score is within the limit, but not surely: more rows would narrow it."]
        return ["The folds disagree: look for groups, drift over time or too few rows."]

    return verdict(
        [*checks, *more_checks(scores)],
        metric=metric.name,
        value=value,
        scores=scores,
        details=details,
        lines=lines,
        advice=advice,
        notes=[*evaluation.notes, *explain.limit_notes(evaluation, metric, limits)],
        charts=lambda: [explain.fold_chart(metric.name, {"held out": scores}, limits.rules())],
    )


def _bounds(
    evaluation: Evaluation, metric: Metric, scores: Array, level: float
) -> intervals.Bounds:
    if len(scores) > 1:
        return intervals.over_folds(scores, evaluation.folds.overlap, level)
    groups = evaluation.data.groups
    groups = None if groups is None else groups[evaluation.rows]
    if (evaluation.tested if groups is None else len(np.unique(groups))) < 5:
        raise GateUsageError("confidence= needs at least 5 held-out rows, or groups of rows.")
    seed = current().settings.seed
    try:
        if metric.compute:
            sample = evaluation.pooled(metric.needs, metric.name)
            return intervals.held_out(metric, sample, groups, level, seed)
        draws = evaluation.with_subsets(
            metric,
            lambda score: intervals.resample(
                score, len(evaluation.rows), groups, np.random.default_rng(seed)
            ),
        )
        return intervals.percentiles(draws, level)
    except Undefined as reason:
        raise GateUsageError(f"There is no confidence bound: the held-out set {reason}.") from None


def _curves(evaluation: Evaluation, metric: Metric, roc: bool) -> Chart:
    rankings = ranking.one_against_rest(evaluation.pooled(metric.needs), both_sides=False)
    area = ranking.auc if roc else ranking.average_precision
    poorest = sorted(rankings.items(), key=lambda item: area(item[1].hits, item[1].alarms))
    series = []
    for index, ranked in poorest[:_MOST_CURVES]:
        x, y = ranked.curve(roc=roc)
        series.append(Series(f"class {evaluation.task.label(index)}", y.tolist(), x.tolist()))
    if roc:
        axes = "false positive rate", "true positive rate"
        return Chart("lines", "ROC curve, all held-out rows", series, *axes, diagonal=True)
    return Chart(
        "lines", "Precision-recall curve, all held-out rows", series, "recall", "precision"
    )
