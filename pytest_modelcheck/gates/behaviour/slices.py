"""The gate on segments that an average hides."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Unpack

from pytest_modelcheck.analysis import segments
from pytest_modelcheck.analysis.segment_metric import SegmentMetric, with_segments
from pytest_modelcheck.analysis.slices.default_metric import default_metric
from pytest_modelcheck.analysis.slices.guessing import Skill
from pytest_modelcheck.analysis.slices.survey import Scored, Survey
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import count, listing, number, table
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.gates.behaviour import slice_charts, slice_checks
from pytest_modelcheck.gates.behaviour.slice_checks import (
    MOST_FAILING,
    MOST_SHOWN,
    Judged,
    SegmentLimits,
)
from pytest_modelcheck.kit.limits import difference, read_limits, share
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics.scoring import Scoring

__tracebackhide__ = True

_MOST_IN_DETAILS = 200
_GUESSES = "A correlation near zero means that the model only guesses there."
_OWN_LIMITS = "Each segment has its own limit, which allows for chance."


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
    no_limit = at_least is None and at_most is None and max_gap is None and min_ratio is None
    all_defaults = scoring is None and no_limit
    scored = evaluation
    if all_defaults:
        scored, metric = default_metric(evaluation)
    else:
        metric = evaluation.metric(scoring)
    if no_limit:
        metric.require_direction("assert_slices with no limit")
    limits = SegmentLimits(
        read_limits(metric, at_least, at_most, required=False),
        None if max_gap is None else difference("max_gap", max_gap, metric),
        None if min_ratio is None else share("min_ratio", min_ratio),
    )
    min_rows = segments.read_min_rows(min_rows)
    families = [] if searched else segments.named(evaluation, by, min_rows)

    def judge(score: SegmentMetric) -> tuple[Survey, list[Judged], list[Check]]:
        survey = Survey(score, no_limit, Skill.of(evaluation) if all_defaults else None)
        survey.search(min_rows) if searched else survey.add(families)
        if min_ratio is not None:
            _refuse_negative(survey)
        small = slice_checks.of_small_segments(score, families, limits)
        rule = slice_checks.allowing_for_noise if searched or no_limit else slice_checks.strict
        return survey, rule(survey, limits) + slice_checks.guessed(survey), small

    survey, judged, small = with_segments(scored, metric, judge)
    unjudged = _Unjudged.of(survey, families)
    _refuse_unjudged(survey, judged, unjudged, limits, min_rows)
    if limits.relative and all(check.holds for check, _ in judged):
        _refuse_alone(survey, families[:-1] or families, min_rows)
    return _verdict(evaluation, survey, judged, small, unjudged, limits, searched)


class _Unjudged(NamedTuple):
    """The segments with no score or too few rows. Not all of them may be named."""

    names: list[str]
    total: int

    @classmethod
    def of(cls, survey: Survey, families: list[segments.Family]) -> _Unjudged:
        names = [*survey.undefined, *survey.flawless]
        total = len(names)
        for family in segments.with_finer(families):
            named, size = family.too_small(_MOST_IN_DETAILS)
            names += named
            total += size
        return cls(names, total)

    def __str__(self) -> str:
        examples = f", such as {', '.join(self.names[:5])}" if self.names else ""
        return count(self.total, "segment") + examples


def _refuse_negative(survey: Survey) -> None:
    metric = survey.metric
    below = [part for part in survey.scored if part.score < 0 and not metric.negated]
    if below:
        raise GateUsageError(
            f"min_ratio needs values of zero or more, but {metric.name} where {below[0].name} is "
            f"{number(below[0].score)}. Use max_gap instead."
        )


def _refuse_unjudged(
    survey: Survey, judged: list[Judged], unjudged: _Unjudged, limits: SegmentLimits, min_rows: int
) -> None:
    name, undefined = survey.metric.name, survey.undefined
    if undefined and all(check.holds for check, _ in judged):
        raise GateUsageError(
            f"{name} is undefined in {count(len(undefined), 'segment')} with wrong "
            f"predictions: {listing(undefined, 5)}. Use another metric or coarser segments."
        )
    if not judged:
        needed = "no segment has" if limits.only_absolute else "there are no two segments with"
        raise GateUsageError(
            f"Nothing can be judged: {needed} at least {min_rows} rows and a defined "
            f"{name}. Use coarser segments, or lower min_rows. Unjudged: {unjudged}."
        )


def _refuse_alone(survey: Survey, named: list[segments.Family], min_rows: int) -> None:
    """A gap or a ratio needs two segments that have the metric itself, in each named column."""
    compared = {f[0].family.title for f in survey.families if sum(p.exact for p in f) > 1}
    if alone := [family.title for family in named if family.title not in compared]:
        raise GateUsageError(
            f"There is nothing to compare: {alone[0]} has no two segments with at least {min_rows} "
            f"rows and a defined {survey.metric.name}. Use another metric, or coarser segments."
        )


def _verdict(
    evaluation: Evaluation,
    survey: Survey,
    judged: list[Judged],
    small: list[Check],
    unjudged: _Unjudged,
    limits: SegmentLimits,
    searched: bool,
) -> GateResult:
    metric, ranked = survey.metric, survey.ranked
    allows_noise = searched or survey.no_limit
    judged = sorted(judged, key=lambda pair: (pair[0].holds, pair[0].margin))
    failing = list(dict.fromkeys(part for check, part in judged if not check.holds))
    worst = min(failing or ranked, key=lambda part: metric.sign * part.score)
    notes = list(evaluation.notes)
    if unjudged.total and not searched:
        notes.append(f"Unjudged, for too few rows or no score: {unjudged}.")
    if one_sided := [part.name for part in (failing if searched else ranked) if not part.exact]:
        notes.append(
            f"{metric.name} is undefined where a class is absent or the target is constant, so "
            f"these are scored by the rows that they have: {listing(one_sided, 5)}."
        )
    return verdict(
        _listed_checks(survey, judged, small),
        metric=metric.name,
        value=worst.score,
        details={
            "worst": worst.name,
            "slices": {part.name: part.score for part in ranked[:_MOST_IN_DETAILS]},
            "unjudged": unjudged.names[:_MOST_IN_DETAILS],
            "unjudged_count": unjudged.total,
        },
        lines=[
            f"{count(len(ranked), 'segment')}, {evaluation.describe(metric)}",
            *([_OWN_LIMITS] if allows_noise else ()),
        ],
        advice=lambda: _advice(survey, failing),
        notes=notes,
        charts=lambda: slice_charts.charts(
            survey, judged, with_best=limits.relative and not allows_noise
        ),
    )


def _listed_checks(survey: Survey, judged: list[Judged], small: list[Check]) -> list[Check]:
    """The segments that miss, or else the nearest to its limit; and then every other miss."""
    misses = [check for check, _ in judged if not check.holds]
    label = f"number of segments with wrong predictions and no {survey.metric.name}"
    others = *small, Check(label, len(survey.undefined), "<=", 0, measured=False)
    listed = misses[:MOST_FAILING] or [judged[0][0]]
    return listed + [check for check in others if not check.holds]


def _advice(survey: Survey, failing: list[Scored]) -> Iterator[str]:
    shown = list(dict.fromkeys([*failing, *survey.ranked]))[:MOST_SHOWN]
    rows = [[part.name, f"{part.rows:,}", number(part.score)] for part in shown]
    yield from table([["segment", "rows", survey.metric.name], *rows])
    if any(part.guess for part in failing):
        yield _GUESSES
    yield "Check that segment's labels and features, and add rows or weight to it."
