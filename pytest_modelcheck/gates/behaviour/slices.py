"""The gate on segments that an average hides."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Unpack

from pytest_modelcheck.analysis import segments
from pytest_modelcheck.analysis.segment_metric import SegmentMetric, with_segments
from pytest_modelcheck.analysis.segment_scores import Scored, Survey
from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import count, listing, number, table
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.kit.limits import Limits, difference, read_limits
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.scoring import Scoring

__tracebackhide__ = True

_MOST_SHOWN = 12
_MOST_FAILING = 50
_MOST_IN_DETAILS = 200
_OWN_LIMITS = "Each segment has its own limit, which allows for chance."

Judged = tuple[Check, Scored]


@gate
def assert_slices(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    by: Any = "auto",
    scoring: Scoring = None,
    at_least: float | None = None,
    at_most: float | None = None,
    max_gap: float | None = None,
    min_rows: int = 30,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the model holds up in every segment of the held-out rows.

    With no limit given, a segment fails if it is clearly worse than the others suggest.

    Args:
        by: A column; several, each judged alone and in combination; an array with a value for each
            row; or "auto" to search all columns, allowing for the search. Numbers go in quartiles.
        max_gap: The most that the best and the worst segment may differ.
        min_rows: Smaller segments are listed as unjudged.

    Example:
        assert_slices(model, X, y, by="sex", scoring="recall", max_gap=0.05)
    """
    evaluation = prepare(model, X, y, options)
    searched = isinstance(by, str) and by == "auto"
    unlimited = at_least is None and at_most is None and max_gap is None
    own_yardstick = scoring is None and unlimited
    metric = evaluation.metric(evaluation.task.segment_metric if own_yardstick else scoring)
    limits = read_limits(metric, at_least, at_most, required=False)
    max_gap = None if max_gap is None else difference("max_gap", max_gap, metric)
    min_rows = segments.read_min_rows(min_rows)
    families = [] if searched else segments.named(evaluation, by, min_rows)

    def survey(score: SegmentMetric) -> tuple[Survey, list[Judged]]:
        found = Survey(score)
        found.search(min_rows) if searched else found.add(families)
        judge = _allowing_for_noise if searched or unlimited else _strictly
        return found, judge(found, limits, max_gap)

    found, judged = with_segments(evaluation, metric, survey)
    if found.undefined and all(check.holds for check, _ in judged):
        raise GateUsageError(
            f"{metric.name} is undefined in {count(len(found.undefined), 'segment')} with wrong "
            f"predictions: {listing(found.undefined, 5)}. Use another metric or coarser segments."
        )
    splits = [split for family in families for split in (family, family.finer) if split]
    small = [split.too_small(_MOST_IN_DETAILS) for split in splits]
    unscored = [*found.undefined, *found.flawless]
    unjudged = [*unscored, *(name for names, _ in small for name in names)]
    total = len(unscored) + sum(size for _, size in small)
    left_out = count(total, "segment") + (
        f", such as {', '.join(unjudged[:5])}" if unjudged else ""
    )
    if not judged:
        needed = "no segment has" if limits else "there are no two segments with"
        raise GateUsageError(
            f"Nothing can be judged: {needed} at least {min_rows} rows and a defined "
            f"{metric.name}. Use coarser segments, or lower min_rows. Unjudged: {left_out}."
        )
    judged.sort(key=lambda pair: (pair[0].holds, pair[0].margin))
    ranked = sorted(found.scored, key=lambda part: metric.sign * part.score)
    failing = list(dict.fromkeys(part for check, part in judged if not check.holds))
    worst = min(failing or ranked, key=lambda part: metric.sign * part.score)
    shown = list(dict.fromkeys([*failing, *ranked]))[:_MOST_SHOWN]
    notes = list(evaluation.notes)
    if total and not searched:
        notes.append(f"Unjudged, for too few rows or no score: {left_out}.")
    if one_sided := [part.name for part in (failing if searched else ranked) if not part.exact]:
        notes.append(
            f"{metric.name} is undefined where a class is absent or the target is constant, so "
            f"these are scored by the rows that they have: {listing(one_sided, 5)}."
        )
    return verdict(
        [
            check
            for check, _ in judged[: max(sum(not c.holds for c, _ in judged), 1)][:_MOST_FAILING]
        ],
        metric=metric.name,
        value=worst.score,
        details={
            "worst": worst.name,
            "slices": {part.name: part.score for part in ranked[:_MOST_IN_DETAILS]},
            "unjudged": unjudged[:_MOST_IN_DETAILS],
            "unjudged_count": total,
        },
        lines=[
            f"{count(len(ranked), 'segment')}, {evaluation.describe(metric)}",
            *([_OWN_LIMITS] if searched or unlimited else ()),
        ],
        advice=lambda: [
            *table(
                [["segment", "rows", metric.name]]
                + [[part.name, f"{part.rows:,}", number(part.score)] for part in shown]
            ),
            "Check that segment's labels and features, and add rows or weight to it.",
        ],
        notes=notes,
        charts=lambda: [
            Chart(
                "bars",
                "Weakest segments" if len(shown) < len(ranked) else "Segments",
                [Series(metric.name, [part.score for part in shown])],
                y_label=metric.name,
                ticks=[f"{part.name} ({part.rows:,})" for part in shown],
                rules=limits.rules(),
                marked=list(range(min(len(failing), len(shown)))),
            )
        ],
    )


def _strictly(survey: Survey, limits: Limits, max_gap: float | None) -> list[Judged]:
    """Named segments against the user's own limits, with no allowance."""
    metric = survey.metric
    judged = [
        (check, part)
        for part in survey.scored
        for check in limits.checks(f"{metric.name} where {part.name}", part.score)
    ]
    gaps = []
    for family in survey.families:
        if max_gap is not None and len(family) > 1:
            worst, *others = sorted(family, key=lambda part: metric.sign * part.score)
            # A stand-in is no yardstick for the metric itself.
            best = next((part for part in [*others[::-1], worst] if part.exact), others[-1])
            label = f"{metric.name} gap between {best.name} and {worst.name}"
            gaps.append((Check(label, abs(best.score - worst.score), "<=", max_gap), worst))
    return judged + gaps if gaps or max_gap is None else []


def _weakness(metric: Metric, part: Scored) -> float:
    """By default a segment is weak with half as much error again, or halfway to a constant's."""
    perfect = metric.perfect
    error = abs(perfect - part.expected if math.isfinite(perfect) else part.expected)
    if not metric.unit_free:
        return error / 2
    return max(min(error, part.hopeless - error) / 2, 0.05)


def _allowing_for_noise(survey: Survey, limits: Limits, max_gap: float | None) -> list[Judged]:
    """Among many segments some look poor by chance, so each limit gives way by that much."""
    metric = survey.metric
    compared = [part for part in survey.scored if part.rest_rows]
    found: list[tuple[Check, Scored, bool]] = [
        (check, part, False)
        for part in survey.scored
        for check in limits.checks(f"{metric.name} where {part.name}", part.score)
    ]
    for part in compared if max_gap is not None or not limits else ():
        level, gap = part.rest, max_gap
        if gap is None:
            level = part.expected
            gap = _weakness(metric, part)
        bound = level - metric.sign * gap
        guard = Limits(bound) if metric.higher_is_better else Limits(None, bound)
        found += [
            (c, part, True) for c in guard.checks(f"{metric.name} where {part.name}", part.score)
        ]
    if max_gap is not None and not compared:
        return []
    # Noise is costly to measure, so it stops once there are more failures than can be shown.
    found.sort(key=lambda item: item[0].margin * math.sqrt(item[1].rows))
    judged, failures = [], 0
    for check, part, against_rest in found:
        if not check.holds:
            slack = survey.noise(part, check.limit, against_rest=against_rest)
            check = replace(check, limit=check.limit + (slack if check.op == "<=" else -slack))
        judged.append((check, part))
        if (failures := failures + (not check.holds)) == _MOST_FAILING:
            break
    return judged
