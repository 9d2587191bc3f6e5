"""The segments of `assert_slices` as bars, each against the limit that judged it."""

from pytest_modelcheck.analysis.slices.survey import Survey
from pytest_modelcheck.core.charts import Chart, Series, check_bars
from pytest_modelcheck.core.text import count
from pytest_modelcheck.gates.behaviour.slice_checks import MOST_SHOWN, Judged, worst_and_best


def charts(survey: Survey, judged: list[Judged], *, with_best: bool) -> list[Chart]:
    """A gap or a ratio is measured from the best of a family, which is then drawn too."""
    parts = list(dict.fromkeys([*(part for _, part in judged), *survey.ranked]))[:MOST_SHOWN]
    if with_best:
        family = next(f for f in survey.families if f and f[0].family == parts[0].family)
        parts = list(dict.fromkeys([*parts, worst_and_best(survey, family)[1]]))
    name, also = survey.metric.name, ", and the best" * with_best
    some = f"Of {len(survey.scored):,} segments, those with the least margin{also}"
    chart = Chart(
        "bars",
        some if len(parts) < len(survey.scored) else "Segments",
        [Series(name, [part.score for part in parts])],
        y_label=name,
        ticks=[f"{part.name} ({count(part.rows, 'row')})" for part in parts],
    )
    kept = [(parts.index(part), check) for check, part in judged if part in parts]
    between = [check for check, part in judged if with_best and check.value != part.score][:1]
    return [
        chart.showing([check for _, check in kept], [at for at, _ in kept]),
        *check_bars("Between segments", "", [check.label for check in between], between),
    ]
