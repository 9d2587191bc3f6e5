"""The segments of `assert_slices` as bars, each against the limit that judged it."""

import math
from dataclasses import replace

from pytest_modelcheck.analysis.slices.survey import Scored, Survey
from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.result import Check
from pytest_modelcheck.core.text import count
from pytest_modelcheck.gates.behaviour.slice_checks import (
    MOST_SHOWN,
    Judged,
    SegmentLimits,
    worst_and_best,
)


def allowing_for_noise(survey: Survey, judged: list[Judged]) -> Chart:
    """The user's own limit is not drawn, since it judged no segment."""
    nearest: dict[Scored, float] = {}
    for check, part in judged:
        nearest.setdefault(part, check.limit if check.value == part.score else math.nan)
    parts = list(nearest)[:MOST_SHOWN]
    return replace(_bars(survey, parts, judged), limits=[nearest[part] for part in parts])


def strict(survey: Survey, judged: list[Judged], limits: SegmentLimits) -> Chart:
    """A gap or a ratio sets a segment's limit from the best of its family, which is drawn too."""
    sign, max_gap, min_ratio = survey.metric.sign, limits.max_gap, limits.min_ratio
    parts = list(dict.fromkeys([*(part for _, part in judged), *survey.ranked]))[:MOST_SHOWN]
    if not limits.relative:
        return replace(_bars(survey, parts, judged), rules=limits.absolute.rules())
    best = {
        family[0].family: worst_and_best(survey, family)[1] for family in survey.families if family
    }
    parts = list(dict.fromkeys([*parts, best[parts[0].family]]))

    def limit(top: float) -> float:
        levels = [] if max_gap is None else [top - sign * max_gap]
        levels += [] if min_ratio is None else [top * min_ratio ** (sign if top > 0 else -sign)]
        return max(levels, key=lambda level: sign * level)

    own = [limit(best[part.family].score) for part in parts]
    chart = _bars(survey, parts, judged, ", and the best")
    # A family's check names only its worst segment, but others may be past the limit too.
    missed = {parts[index].family for index in chart.marked}
    beyond = [
        index
        for index, (part, level) in enumerate(zip(parts, own, strict=True))
        if part.family in missed and sign * (part.score - level) < 0
    ]
    return replace(
        chart, rules=limits.absolute.rules(), limits=own, marked=sorted({*chart.marked, *beyond})
    )


def with_small(chart: Chart, pooled: list[Check]) -> Chart:
    """The chart, with a last bar for each set of small segments that missed together."""
    misses, (series,) = [check for check in pooled if not check.holds], chart.series
    return replace(
        chart,
        series=[replace(series, y=[*series.y, *(check.value for check in misses)])],
        ticks=[*chart.ticks, *(check.label for check in misses)],
        marked=[*chart.marked, *range(len(series.y), len(series.y) + len(misses))],
        limits=chart.limits and [*chart.limits, *(math.nan for _ in misses)],
    )


def _bars(survey: Survey, parts: list[Scored], judged: list[Judged], also: str = "") -> Chart:
    failing, name = {part for check, part in judged if not check.holds}, survey.metric.name
    some = f"Of {len(survey.scored):,} segments, those with the least margin{also}"
    return Chart(
        "bars",
        some if len(parts) < len(survey.scored) else "Segments",
        [Series(name, [part.score for part in parts])],
        y_label=name,
        ticks=[f"{part.name} ({count(part.rows, 'row')})" for part in parts],
        marked=[index for index, part in enumerate(parts) if part in failing],
    )
