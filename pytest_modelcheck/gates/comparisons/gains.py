"""What the gates that compare two models share: pairing them, and judging a gain."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.analysis.comparison import Comparison
from pytest_modelcheck.core.charts import Chart
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import apart, number
from pytest_modelcheck.evaluations.cross_validated import CrossValidated
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import Paired
from pytest_modelcheck.kit import explain
from pytest_modelcheck.kit.verdicts import verdict
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.scoring import Scoring
from pytest_modelcheck.tuning.nested import nested_if_search

__tracebackhide__ = True


def judge_gain(
    ours: Evaluation,
    metric: Metric,
    new: Paired,
    old: Paired,
    alpha: float,
    by: float,
    rival: str,
    *,
    constant: bool = False,
) -> GateResult:
    """`rival` says in words what `old` scores."""
    side = "dummy" if constant else "champion"
    comparison = compare(old, new, metric, alpha)
    gain = metric.sign * (new.score - old.score)
    noise = comparison.noise_of_ratio if constant else comparison.noise
    needed = by + noise
    now, before = apart(new.score, old.score)
    return verdict(
        [Check(f"{metric.name} gain", min(gain, -comparison.drop), ">", needed)],
        metric=metric.name,
        value=gain,
        scores=-comparison.drops,
        details={"score": new.score, side: old.score, "noise": noise},
        lines=[
            ours.describe(metric),
            f"{metric.name} is {now}, against {before} for {rival}",
            *explain.fold_lines(-comparison.drops, 1, "gains", new.unit),
            f"Noise alone could give a gain of {number(noise)}.",
        ],
        advice=lambda: [
            "The gain may be real, but it would take more rows to show it."
            if gain > by
            else f"The model is not ahead by enough: {explain.RICHER}."
        ],
        notes=ours.notes,
        charts=lambda: [paired_chart(metric, new, old, side)],
    )


def paired_chart(metric: Metric, new: Paired, old: Paired, side: str) -> Chart:
    return explain.fold_chart(metric.name, {"model": new.scores, side: old.scores}, unit=new.unit)


def compare(old: Paired, new: Paired, metric: Metric, alpha: float) -> Comparison:
    if len(old.scores) != len(new.scores):
        raise GateUsageError(f"{metric.name} is undefined on some rows for only one of the models.")
    return Comparison(old.scores, new.scores, metric, new.rows, new.overlap, alpha)


def both(
    model: Any, champion: Any, X: Any, y: Any, options: Options, scoring: Scoring
) -> tuple[Evaluation, Evaluation]:
    if (given := isinstance(model, Evaluation)) != isinstance(champion, Evaluation):
        raise GateUsageError("Pass two models with X and y, or two Evaluations: not one of each.")
    ours = prepare(model, X, y, options, scoring)
    if isinstance(ours, CrossValidated) and not given and options.get("cv") is not None:
        options = {**options, "cv": ours.folds}  # a generator of folds can be read only once
    theirs = prepare(champion, X, y, options, scoring)
    if ours.task.name != theirs.task.name:  # one side may merely have rounded its predictions
        ours, theirs = (
            a.suited_to(b.task.default_metric) for a, b in ((ours, theirs), (theirs, ours))
        )
    if mismatch := _difference(ours, theirs):
        raise GateUsageError(
            f"The two evaluations have different {mismatch}, so their scores cannot be paired. "
            "Evaluate both on the same rows, with the same cv."
        )
    if given:
        return ours, theirs
    return nested_if_search(ours), nested_if_search(theirs)


def _difference(a: Evaluation, b: Evaluation) -> str | None:
    if not np.array_equal(a.data.target.values(), b.data.target.values()):
        return "rows"
    frames = [e.data.X for e in (a, b) if isinstance(e.data.X, pd.DataFrame | pd.Series)]
    indexes = [frame.index for frame in frames if not frame.index.equals(pd.RangeIndex(len(frame)))]
    if len(indexes) == 2 and not indexes[0].equals(indexes[1]):
        return "rows"
    positives = [e.task.positive is not None and e.task.label(e.task.positive) for e in (a, b)]
    pairs = {
        "folds": [a.folds.keys, b.folds.keys],
        "weights": [a.data.weights, b.data.weights],
        "groups": [a.data.groups, b.data.groups],
        "kinds of task": [a.task.name, b.task.name],
        "positive classes": positives if all(positives) else [0, 0],
    }
    return next((what for what, pair in pairs.items() if not np.array_equal(*pair)), None)  # type: ignore[misc]
