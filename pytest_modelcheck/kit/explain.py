"""The lines, notes and charts that several gates use to explain a score."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from pytest_modelcheck.analysis.blame.outcomes import outcomes
from pytest_modelcheck.analysis.constants import constant_counts
from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.charts import check_bars as check_bars
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check
from pytest_modelcheck.core.text import number
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.responses.scores import measure
from pytest_modelcheck.kit.limits import Limits
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.stats.arrays import Array, mean
from pytest_modelcheck.tasks.classes import class_name

MORE_DATA_OR_SIMPLER = "regularise it or add data"
RICHER = "regularise it less, add features or try a more flexible model"

_MOST_LISTED = 12
_MOST_DRAWN = 40
_MOST_ROWS = 5


def labelled(label: str, lines: Iterable[str]) -> list[str]:
    """The lines in a column, with the label beside the first."""
    return [f"{'' if i else label:<9} {line}" for i, line in enumerate(lines)]


def worst_rows(evaluation: Evaluation, metric: Metric, label: str = "Worst rows") -> list[str]:
    """A line with the held-out rows that cost the metric most, where single rows can be blamed."""
    found = outcomes(evaluation, metric) if metric.directed else None
    if found is None or not len(rows := found.worst()):
        return []
    graded = found.by_score or evaluation.task.continuous  # so nearly every row is a little off
    graded &= not evaluation.task.needs_groups
    return [f"{label}: {evaluation.data.example_names(rows[:_MOST_ROWS] if graded else rows)}"]


def fold_lines(
    scores: Array,
    sign: int,
    label: str = "folds",
    unit: str = "fold",
    of: Evaluation | None = None,
    names: Sequence[str] = (),
) -> list[str]:
    """Every fold's score, with the spread and the worst.

    `sign` is 1 if higher is better, -1 if lower is, and 0 if neither. With the evaluation that
    they are `of`, time folds go by their dates. `names` take the place of their numbers.
    """
    if len(scores) < 2:
        return []
    if len(scores) > _MOST_LISTED:
        shown = "lowest {}, median {}, highest {}".format(
            *map(number, np.quantile(scores, [0, 0.5, 1]))
        )
    else:
        shown = " ".join(map(number, scores))
    index = int((sign * scores).argmin())
    name = f"{unit} {names[index]}" if names else fold_name(of, index, unit)
    worst = f", worst: {name}" if sign else ""
    return [f"{label:<7} {shown}  (sd {number(scores.std(ddof=1))}{worst})"]


def fold_name(of: Evaluation | None, index: int, unit: str = "fold") -> str:
    dates = of.dates(of.folds.folds[index]) if of and unit == "fold" else ""
    return f"{unit} {index + 1}{dates and f', {dates}'}"


def fold_chart(
    title: str,
    series: Mapping[str, Array],
    rules: Sequence[tuple[str, float]] = (),
    unit: str = "fold",
    of: Evaluation | None = None,
    names: Sequence[str] = (),
) -> Chart:
    folds = len(next(iter(series.values())))
    if folds > _MOST_DRAWN:
        levels = np.linspace(0, 1, 21)
        series = {label: np.quantile(scores, levels) for label, scores in series.items()}
        ticks, unit = [f"{level:.0%}" for level in levels], f"quantile of {folds:,} {unit}s"
    elif names:
        ticks = list(names)
    elif of and unit == "fold" and folds > 1 and of.dates(of.folds.folds[0]):
        ticks = [of.dates(fold).partition(" to ")[0] for fold in of.folds.folds[:folds]]
        unit = "start of the fold"
    else:
        ticks = [str(fold + 1) for fold in range(folds)] if folds > 1 else ["held out"]
    drawn = [Series(label, scores.tolist()) for label, scores in series.items()]
    return Chart("points", title, drawn, unit if folds > 1 else "", title, ticks, rules)


def fit_advice(
    evaluation: Evaluation, metric: Metric, limits: Limits, value: float
) -> Iterator[str]:
    """Whether a score that is too poor comes from overfitting or underfitting."""
    guard = limits.guarding(metric)
    if guard.hold(value) or not metric.directed:
        return
    with suppress(GateUsageError):  # there may be no training side
        trained = mean(measure(evaluation, metric, train=True))
        start = f"Training {metric.name} is {number(trained)}"
        if guard.hold(trained):
            yield f"{start}, so the model overfits: {MORE_DATA_OR_SIMPLER}."
        else:
            yield f"{start}, which also misses, so the model underfits: {RICHER}."


def limit_notes(evaluation: Evaluation, metric: Metric, limits: Limits) -> Iterator[str]:
    """Points out a limit that is no test of a model."""
    task = evaluation.task
    if not (metric.fast.formula and task.single_label and limits.guarding(metric)):
        return
    actual = task.support(evaluation.data.target.truth, evaluation.data.weights)
    for index in np.argsort(-actual, kind="stable")[:2]:
        score = float(metric.fast.formula(constant_counts(actual, index, task.judged[0])))
        # A rate such as recall looks at one kind of error only, and is chosen knowing that.
        if limits.hold(score) and not (metric.uses_positive and score in (0, 1)):
            yield (
                f"A constant prediction of {class_name(task, index)} would pass too, with "
                f"{metric.name} {number(score)}. Tighten the limit, or use balanced_accuracy."
            )
            return


def handed_in_checks(evaluation: Evaluation, metric: Metric, *limits: Limits) -> list[Check]:
    """Where copies stood in for a fitted model, that model must meet the limits too."""
    guards = [guard for given in limits if (guard := given.guarding(metric))]
    if evaluation.handed_in is None or not guards:
        return []
    (value,) = measure(evaluation.handed_in, metric)
    label = f"{metric.name} of the fitted model as it is"
    return [check for guard in guards for check in guard.checks(label, value)]
