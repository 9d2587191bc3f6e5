"""Gates that compare two models on the same folds."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from pytest_modelcheck.core.charts import Chart
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import apart, number
from pytest_modelcheck.engine.constant import best_constant
from pytest_modelcheck.engine.cross_validated import CrossValidated
from pytest_modelcheck.engine.evaluate import Options, prepare
from pytest_modelcheck.engine.evaluation import Evaluation
from pytest_modelcheck.engine.nested import nested_if_search
from pytest_modelcheck.engine.paired import Paired, paired_scores
from pytest_modelcheck.gates import drops, explain
from pytest_modelcheck.gates.gate import gate, verdict
from pytest_modelcheck.gates.limits import difference, probability
from pytest_modelcheck.stats.comparison import Comparison
from pytest_modelcheck.stats.metric import Metric
from pytest_modelcheck.stats.scoring import Scoring

__tracebackhide__ = True


@gate
def assert_not_worse_than(
    model: Any,
    champion: Any,
    X: Any = None,
    y: Any = None,
    *,
    scoring: Scoring = None,
    alpha: float = 0.05,
    max_drop: float | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the model is not really worse than the champion, by the regression rule.

    Both are models to cross-validate, fitted ones with `cv="prefit"`, or `Evaluation`s.

    Example:
        assert_not_worse_than(candidate, production, X_test, y_test, cv="prefit")
    """
    ours, theirs = _both(model, champion, X, y, options)
    metric = ours.metric(scoring)
    alpha, max_drop = drops.read_options(metric, alpha, max_drop)
    new, old = paired_scores(ours, metric), paired_scores(theirs, theirs.metric(scoring))
    comparison = _compare(old, new, metric, alpha)
    gain = metric.sign * (new.score - old.score)
    notes = [*ours.notes, *drops.power_notes(comparison, max_drop)]
    if comparison.improved:
        notes.append(f"{metric.name} is significantly better than the champion's.")
    return verdict(
        drops.checks(comparison, new.unit, -gain, max_drop),
        metric=metric.name,
        value=gain,
        scores=-comparison.drops,
        details={"score": new.score, "champion": old.score} | drops.details(comparison, max_drop),
        lines=[
            ours.describe(metric),
            *drops.lines(comparison, new.unit, "champion", old.score, new.score),
        ],
        sketch=[drops.power_line(comparison, max_drop)],
        advice=lambda: ["Keep the champion, or find what the model lost."],
        notes=notes,
        charts=lambda: [_chart(metric, new, old, "champion")],
    )


@gate
def assert_better_than(
    model: Any,
    champion: Any,
    X: Any = None,
    y: Any = None,
    *,
    scoring: Scoring = None,
    alpha: float = 0.05,
    by: float = 0,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the model is significantly better than the champion, by more than `by`.

    A search on either side is judged by nested cross-validation.

    Example:
        assert_better_than(forest, linear, X, y, scoring="roc_auc", by=0.01)
    """
    ours, theirs = _both(model, champion, X, y, options)
    metric = ours.metric(scoring)
    alpha, by = probability("alpha", alpha, 0, 0.5), difference("by", by, metric)
    old = paired_scores(theirs, theirs.metric(scoring))
    return _better(ours, metric, old, alpha, by, "champion", "the champion")


@gate
def assert_beats_dummy(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    scoring: Scoring = None,
    alpha: float = 0.05,
    by: float = 0,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the model is significantly better than the best constant prediction.

    Example:
        assert_beats_dummy(model, X, y, by=0.1)
    """
    evaluation = prepare(model, X, y, options)
    metric = evaluation.metric(scoring)
    alpha, by = probability("alpha", alpha, 0, 0.5), difference("by", by, metric)
    evaluation.measure(metric)  # any fault in the model or the folds is reported as the model's
    title, constant = best_constant(evaluation, metric)
    if constant.score == (metric.high if metric.higher_is_better else metric.low):
        raise GateUsageError(
            f"Always predicting {title} has perfect {metric.name}, so nothing beats it. "
            "Use a metric that counts both kinds of error, such as f1 or balanced_accuracy."
        )
    return _better(evaluation, metric, constant, alpha, by, "dummy", f"always predicting {title}")


def _better(
    ours: Evaluation, metric: Metric, old: Paired, alpha: float, by: float, side: str, rival: str
) -> GateResult:
    new = paired_scores(ours, metric)
    comparison = _compare(old, new, metric, alpha)
    gain = metric.sign * (new.score - old.score)
    noise = comparison.noise
    if side == "dummy" and not metric.unit_free and (metric.sign * old.scores < 0).all():
        # A constant's loss swings with each fold's level, as in a trend. The model's share of it
        # does not.
        level = old.scores.mean()
        scaled = np.full(len(old.scores), level), new.scores / old.scores * level
        relative = replace(comparison, old=scaled[0], new=scaled[1])
        noise = relative.noise + max(relative.drop - comparison.drop, 0)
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
        charts=lambda: [_chart(metric, new, old, side)],
    )


def _chart(metric: Metric, new: Paired, old: Paired, side: str) -> Chart:
    return explain.fold_chart(metric.name, {"model": new.scores, side: old.scores}, unit=new.unit)


def _compare(old: Paired, new: Paired, metric: Metric, alpha: float) -> Comparison:
    if len(old.scores) != len(new.scores):
        raise GateUsageError(f"{metric.name} is undefined on some rows for only one of the models.")
    return Comparison(old.scores, new.scores, metric, new.rows, new.overlap, alpha)


def _both(
    model: Any, champion: Any, X: Any, y: Any, options: Options
) -> tuple[Evaluation, Evaluation]:
    if isinstance(model, Evaluation) != isinstance(champion, Evaluation):
        raise GateUsageError("Pass two models with X and y, or two Evaluations: not one of each.")
    ours = prepare(model, X, y, options)
    if isinstance(ours, CrossValidated) and ours is not model and options.get("cv") is not None:
        options = {**options, "cv": ours.folds}  # a generator of folds can be read only once
    theirs = prepare(champion, X, y, options)
    if mismatch := _difference(ours, theirs):
        raise GateUsageError(
            f"The two evaluations have different {mismatch}, so their scores cannot be paired. "
            "Evaluate both on the same rows, with the same cv."
        )
    if ours is model:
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
        "kinds of task": [e.task.kind == "regression" for e in (a, b)],
        "positive classes": positives if all(positives) else [0, 0],
    }
    return next((what for what, pair in pairs.items() if not np.array_equal(*pair)), None)  # type: ignore[misc]
