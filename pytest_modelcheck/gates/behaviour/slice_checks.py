"""The checks of `assert_slices`: each segment against the limit that applies to it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from pytest_modelcheck.analysis import segments
from pytest_modelcheck.analysis.segment_metric import SegmentMetric
from pytest_modelcheck.analysis.slices.survey import Scored, Survey
from pytest_modelcheck.core.result import Check
from pytest_modelcheck.kit.limits import Limits
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import Undefined

__tracebackhide__ = True

MOST_SHOWN = 12
MOST_FAILING = 50
_FEWEST_FOR_RATIO = 10

Judged = tuple[Check, Scored]


class SegmentLimits(NamedTuple):
    """Those that the user gave."""

    absolute: Limits
    max_gap: float | None
    min_ratio: float | None

    @property
    def relative(self) -> bool:
        """Whether a limit sets segments against each other."""
        return self.max_gap is not None or self.min_ratio is not None

    @property
    def only_absolute(self) -> bool:
        return bool(self.absolute) and not self.relative


class _Bound(NamedTuple):
    part: Scored
    op: Literal[">=", "<="]
    level: float
    against_rest: bool = False

    @property
    def margin(self) -> float:
        return (self.part.score - self.level) * (1 if self.op == ">=" else -1)


def worst_and_best(survey: Survey, family: list[Scored]) -> tuple[Scored, Scored]:
    """The worst segment and the best. A stand-in is no yardstick for the metric itself."""
    ranked = sorted(family, key=lambda part: survey.metric.sign * part.score)
    return ranked[0], next((part for part in ranked[::-1] if part.exact), ranked[-1])


def of_small_segments(
    score: SegmentMetric, families: list[segments.Family], limits: SegmentLimits
) -> list[Check]:
    checks: list[Check] = []
    if limits.min_ratio is not None:
        checks += _small_and_far_below(score, families, limits.min_ratio)
    if limits.absolute:
        checks += _small_together(score, families, limits.absolute)
    return checks


def _small_together(
    score: SegmentMetric, families: list[segments.Family], limits: Limits
) -> Iterator[Check]:
    """Segments that are each too small to judge must still meet the limits as one."""
    for family in families:
        small = family.sizes < family.min_rows
        if family.sizes[small].sum() >= family.min_rows:
            label = f"{score.metric.name} of the small segments of {family.title} together"
            among = np.flatnonzero(small[family.codes])
            try:
                yield from limits.checks(label, score(among))
            except Undefined:
                yield from limits.checks(label, math.nan) if score.mistakes(among).any() else ()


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


def guessed(survey: Survey) -> list[Judged]:
    parts = survey.scored
    found = [(part, part.guess, part.guess.limit(len(parts))) for part in parts if part.guess]
    subject = "correlation of predictions and truth where"
    return [
        (Check(f"{subject} {part.name}", guess.skill, ">=", limit), part)
        for part, guess, limit in found
        if guess.skill < limit
    ]


def strict(survey: Survey, limits: SegmentLimits) -> list[Judged]:
    """Named segments against the user's own limits, with no allowance."""
    metric, ranked = survey.metric, sorted(survey.scored, key=lambda part: part.score)
    judged = [
        (check, part)
        for part in dict.fromkeys(ranked[:MOST_FAILING] + ranked[-MOST_FAILING:])
        for check in limits.absolute.checks(f"{metric.name} where {part.name}", part.score)
    ]
    if not limits.relative:
        return judged
    max_gap, min_ratio, gaps = limits.max_gap, limits.min_ratio, []
    for family in (family for family in survey.families if len(family) > 1):
        worst, best = worst_and_best(survey, family)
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


def _default_gap(metric: Metric, part: Scored) -> float:
    """By default a segment is weak with half as much error again, or halfway to a constant's."""
    perfect = metric.perfect
    error = abs(perfect - part.expected if math.isfinite(perfect) else part.expected)
    if not metric.unit_free:
        return error / 2
    return max(min(error, part.constant_error - error) / 2, 0.05)


def _beside_the_rest(survey: Survey, part: Scored, limits: SegmentLimits) -> Iterator[_Bound]:
    metric, max_gap, min_ratio, ranges = survey.metric, limits.max_gap, limits.min_ratio, []
    if survey.no_limit:
        ranges.append([part.expected + side * _default_gap(metric, part) for side in (-1, 1)])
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


def _nearest_bounds(survey: Survey, limits: SegmentLimits) -> list[_Bound]:
    """All that are missed before any allowance for noise, or else the few that nearly are."""
    parts = survey.scored
    bounds = [
        bound
        for part in parts
        if part.rest_rows
        for bound in _beside_the_rest(survey, part, limits)
    ]
    if not bounds and not limits.only_absolute:
        return []
    for part in parts if limits.absolute else ():
        checks = limits.absolute.checks(survey.metric.name, part.score)
        bounds += [_Bound(part, "<=" if c.op == "<=" else ">=", c.limit) for c in checks]
    bounds.sort(key=lambda bound: bound.margin * math.sqrt(bound.part.rows))
    return bounds[: max(sum(bound.margin < 0 for bound in bounds), MOST_SHOWN)]


def allowing_for_noise(survey: Survey, limits: SegmentLimits) -> list[Judged]:
    """Among many segments some look poor by chance, so each limit gives way by that much."""
    if not (bounds := _nearest_bounds(survey, limits)):
        return []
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
            check = Check(f"{survey.metric.name} where {part.name}", part.score, op, level)
            (failures if fails else passes).append((check, part))
        # Noise is costly to measure, so it stops once there are more failures than can be shown.
        if len(failures) == MOST_FAILING:
            break
    return failures + passes
