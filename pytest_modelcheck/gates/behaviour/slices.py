"""The gate on segments that an average hides."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np
from scipy import special

from pytest_modelcheck.analysis import segments
from pytest_modelcheck.analysis.segment_metric import SegmentMetric, with_segments
from pytest_modelcheck.analysis.slices.guessing import Skill
from pytest_modelcheck.analysis.slices.survey import Scored, Survey
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import count, listing, number, table
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.gates.behaviour import slice_charts
from pytest_modelcheck.gates.behaviour.slice_charts import MOST_SHOWN, Judged, ends
from pytest_modelcheck.kit.limits import Limits, difference, read_limits, share
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import Undefined
from pytest_modelcheck.metrics.scoring import Scoring

__tracebackhide__ = True

_MOST_FAILING = 50
_FEWEST_FOR_RATIO = 10
_MOST_IN_DETAILS = 200
_GUESSES = "A correlation near zero means that the model only guesses there."
_OWN_LIMITS = "Each segment has its own limit, which allows for chance."


class _Bound(NamedTuple):
    part: Scored
    op: Literal[">=", "<="]
    level: float
    against_rest: bool = False

    @property
    def margin(self) -> float:
        return (self.part.score - self.level) * (1 if self.op == ">=" else -1)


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
    min_ratio: float | None = None,
    min_rows: int = 30,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the model holds up in every segment of the held-out rows.

    With no limit given, a segment fails if it is clearly worse than the others suggest. With no
    metric either, so does one in which the model only guesses.

    Args:
        by: A column; several, each judged alone and in combination; an array with a value for each
            row; or "auto" to search all columns, allowing for the search. Numbers go in quartiles.
        max_gap: The most that the best and the worst segment may differ.
        min_ratio: The least that the lowest segment's value may be of the highest's.
        min_rows: Smaller segments are listed as unjudged, and together must meet the limits.

    Example:
        assert_slices(model, X, y, by="sex", scoring="recall", max_gap=0.05)
    """
    evaluation = prepare(model, X, y, options, scoring)
    searched = isinstance(by, str) and by == "auto"
    unlimited = at_least is None and at_most is None and max_gap is None and min_ratio is None
    own_yardstick = scoring is None and unlimited
    metric = evaluation.metric(evaluation.task.segment_metric if own_yardstick else scoring)
    if unlimited:
        metric.require_direction("assert_slices with no limit")
    limits = read_limits(metric, at_least, at_most, required=False)
    max_gap = None if max_gap is None else difference("max_gap", max_gap, metric)
    min_ratio = None if min_ratio is None else share("min_ratio", min_ratio)
    min_rows = segments.read_min_rows(min_rows)
    families = [] if searched else segments.named(evaluation, by, min_rows)

    pooled: list[Check] = []

    def survey(score: SegmentMetric) -> tuple[Survey, list[Judged]]:
        found = Survey(score, unlimited, Skill.of(evaluation) if own_yardstick else None)
        found.search(min_rows) if searched else found.add(families)
        judge = _allowing_for_noise if searched or unlimited else _strictly
        if min_ratio is not None:
            _refuse_negative(found)
            pooled.extend(_small_and_far_below(score, families, min_ratio))
        pooled.extend(_small_together(score, families, limits))
        return found, judge(found, limits, max_gap, min_ratio) + _guessed(found)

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
        needed = (
            "no segment has"
            if limits and max_gap is min_ratio is None
            else "there are no two segments with"
        )
        raise GateUsageError(
            f"Nothing can be judged: {needed} at least {min_rows} rows and a defined "
            f"{metric.name}. Use coarser segments, or lower min_rows. Unjudged: {left_out}."
        )
    judged.sort(key=lambda pair: (pair[0].holds, pair[0].margin))
    ranked = sorted(found.scored, key=lambda part: metric.sign * part.score)
    failing = list(dict.fromkeys(part for check, part in judged if not check.holds))
    worst = min(failing or ranked, key=lambda part: metric.sign * part.score)
    shown = list(dict.fromkeys([*failing, *ranked]))[:MOST_SHOWN]
    notes = list(evaluation.notes)
    if total and not searched:
        notes.append(f"Unjudged, for too few rows or no score: {left_out}.")
    if one_sided := [part.name for part in (failing if searched else ranked) if not part.exact]:
        notes.append(
            f"{metric.name} is undefined where a class is absent or the target is constant, so "
            f"these are scored by the rows that they have: {listing(one_sided, 5)}."
        )
    listed = judged[: max(sum(not check.holds for check, _ in judged), 1)][:_MOST_FAILING]
    label = f"number of segments with wrong predictions and no {metric.name}"
    others = *pooled, Check(label, len(found.undefined), "<=", 0, measured=False)
    return verdict(
        [check for check, _ in listed] + [check for check in others if not check.holds],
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
            *([_GUESSES] if any(part.guess for part in failing) else ()),
            "Check that segment's labels and features, and add rows or weight to it.",
        ],
        notes=notes,
        charts=lambda: [
            slice_charts.allowing_for_noise(found, judged)
            if searched or unlimited
            else slice_charts.with_pooled(
                slice_charts.strict(found, judged, limits, max_gap, min_ratio), pooled
            )
        ],
    )


def _small_together(
    score: SegmentMetric, families: list[segments.Family], limits: Limits
) -> Iterator[Check]:
    """Segments that are each too small to judge must still meet the limits as one."""
    for family in families if limits else ():
        small = family.sizes < family.min_rows
        if family.sizes[small].sum() >= family.min_rows:
            label = f"{score.metric.name} of the small segments of {family.title} together"
            with suppress(Undefined):
                yield from limits.checks(label, score(np.flatnonzero(small[family.codes])))


def _small_and_far_below(
    score: SegmentMetric, families: list[segments.Family], min_ratio: float
) -> Iterator[Check]:
    """A segment too small to judge exactly still fails a ratio that chance cannot explain."""
    for family in families:
        codes = np.flatnonzero(
            (family.sizes >= _FEWEST_FOR_RATIO) & (family.sizes < family.min_rows)
        )
        if not len(codes) or not len(family.judged):
            continue
        rest = np.flatnonzero((family.sizes >= family.min_rows)[family.codes])
        draws = np.random.default_rng(0).choice(rest, (100, family.min_rows))
        with suppress(Undefined):
            level, spread = abs(score(rest)), float(np.std([score(draw) for draw in draws]))
            slack = spread * -special.ndtri(0.001 / len(codes))
            for code, among in zip(codes.tolist(), family.positions(codes), strict=True):
                limit = min_ratio * level - slack * (family.min_rows / family.sizes[code]) ** 0.5
                label = f"{score.metric.name} where {family.names(code).name}, a small segment,"
                with suppress(Undefined):
                    if limit > 0:
                        yield Check(label, abs(score(among)), ">=", limit)


def _refuse_negative(survey: Survey) -> None:
    metric = survey.metric
    below = [part for part in survey.scored if part.score < 0 and not metric.negated]
    if below:
        raise GateUsageError(
            f"min_ratio needs values of zero or more, but {metric.name} where {below[0].name} is "
            f"{number(below[0].score)}. Use max_gap instead."
        )


def _guessed(survey: Survey) -> list[Judged]:
    parts = survey.scored
    found = [(part, part.guess, part.guess.limit(len(parts))) for part in parts if part.guess]
    subject = "correlation of predictions and truth where"
    return [
        (Check(f"{subject} {part.name}", guess.skill, ">=", limit), part)
        for part, guess, limit in found
        if guess.skill < limit
    ]


def _strictly(
    survey: Survey, limits: Limits, max_gap: float | None, min_ratio: float | None
) -> list[Judged]:
    """Named segments against the user's own limits, with no allowance."""
    metric, ranked = survey.metric, sorted(survey.scored, key=lambda part: part.score)
    judged = [
        (check, part)
        for part in dict.fromkeys(ranked[:_MOST_FAILING] + ranked[-_MOST_FAILING:])
        for check in limits.checks(f"{metric.name} where {part.name}", part.score)
    ]
    if max_gap is None and min_ratio is None:
        return judged
    gaps = []
    for family in (family for family in survey.families if len(family) > 1):
        worst, best = ends(survey, family)
        if max_gap is not None:
            label = f"{metric.name} gap between {best.name} and {worst.name}"
            gaps.append((Check(label, abs(best.score - worst.score), "<=", max_gap), worst))
        if min_ratio is not None:
            low, high = sorted((worst, best), key=lambda part: abs(part.score))
            label = f"{metric.name} ratio of {low.name} to {high.name}"
            # Rates of 0.6 and 0.75 must meet four fifths, which their quotient in floats misses.
            ratio = round(low.score / high.score, 12) if high.score else 1.0
            gaps.append((Check(label, ratio, ">=", round(min_ratio, 12)), worst))
    return judged + gaps if gaps else []


def _weakness(metric: Metric, part: Scored) -> float:
    """By default a segment is weak with half as much error again, or halfway to a constant's."""
    perfect = metric.perfect
    error = abs(perfect - part.expected if math.isfinite(perfect) else part.expected)
    if not metric.unit_free:
        return error / 2
    return max(min(error, part.constant_error - error) / 2, 0.05)


def _beside_the_rest(
    survey: Survey, part: Scored, max_gap: float | None, min_ratio: float | None
) -> Iterator[_Bound]:
    metric, ranges = survey.metric, []
    if survey.unlimited:
        ranges.append([part.expected + side * _weakness(metric, part) for side in (-1, 1)])
    if max_gap is not None:
        ranges.append([part.rest - max_gap, part.rest + max_gap])
    for low, high in ranges:
        if metric.higher_is_better or not metric.directed:
            yield _Bound(part, ">=", low, against_rest=True)
        if not (metric.higher_is_better and metric.directed):
            yield _Bound(part, "<=", high, against_rest=True)
    if min_ratio is not None:
        low, high = sorted((part.rest * min_ratio, part.rest / min_ratio))
        yield _Bound(part, ">=", low, against_rest=True)
        yield _Bound(part, "<=", high, against_rest=True)


def _allowing_for_noise(
    survey: Survey, limits: Limits, max_gap: float | None, min_ratio: float | None
) -> list[Judged]:
    """Among many segments some look poor by chance, so each limit gives way by that much."""
    parts, name = survey.scored, survey.metric.name
    bounds = [
        bound
        for part in parts
        if part.rest_rows
        for bound in _beside_the_rest(survey, part, max_gap, min_ratio)
    ]
    if not bounds and not (limits and max_gap is None and min_ratio is None):
        return []
    for part in parts if limits else ():
        checks = limits.checks(name, part.score)
        bounds += [_Bound(part, "<=" if c.op == "<=" else ">=", c.limit) for c in checks]
    bounds.sort(key=lambda bound: bound.margin * math.sqrt(bound.part.rows))
    bounds = bounds[: max(sum(bound.margin < 0 for bound in bounds), MOST_SHOWN)]
    levels, floors = np.array([b.level for b in bounds]), np.array([b.op == ">=" for b in bounds])
    cheap = survey.least_noise([bound.part for bound in bounds], levels, floors).tolist()
    failures: list[Judged] = []
    passes: list[Judged] = []
    for bound, slack in zip(bounds, cheap, strict=True):
        part, op, level, against_rest = bound
        widening = math.sqrt(1 + part.rows / part.rest_rows) if against_rest else 1
        if slack * widening <= -bound.margin:
            slack = max(slack, survey.noise(part))
        fails = not slack * widening >= -bound.margin
        if fails or len(passes) < MOST_SHOWN:
            level += slack * widening * (1 if op == "<=" else -1)
            check = Check(f"{name} where {part.name}", part.score, op, level)
            (failures if fails else passes).append((check, part))
        # Noise is costly to measure, so it stops once there are more failures than can be shown.
        if len(failures) == _MOST_FAILING:
            break
    return failures + passes
