"""Gates on a tuned model, free of the optimism that tuning brings."""

from __future__ import annotations

from collections import Counter
from typing import Any, Unpack, cast

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import count, number
from pytest_modelcheck.engine import search as searching
from pytest_modelcheck.engine.cross_validated import CrossValidated, refitting
from pytest_modelcheck.engine.edges import edges
from pytest_modelcheck.engine.evaluate import DataOptions, Options, folds_for, prepare
from pytest_modelcheck.engine.evaluation import Evaluation
from pytest_modelcheck.engine.folds import ALL_ROWS, all_rows
from pytest_modelcheck.engine.nested import nest
from pytest_modelcheck.engine.search import Tuning, show
from pytest_modelcheck.gates import explain
from pytest_modelcheck.gates.gate import gate, verdict
from pytest_modelcheck.gates.limits import Limits, difference, read_limits
from pytest_modelcheck.stats.comparison import selection_corrected
from pytest_modelcheck.stats.metric import Metric
from pytest_modelcheck.stats.sample import mean

__tracebackhide__ = True

_OUTER_FOLDS = 5
_MOST_DRAWN = 12


@gate
def assert_search_score(
    search: Any,
    X: Any = None,
    y: Any = None,
    at_least: float | None = None,
    *,
    at_most: float | None = None,
    allow_edge: bool = True,
    name: str | None = None,
    **options: Unpack[DataOptions],
) -> GateResult:
    """Assert that a search's score, corrected for having picked the best, is within a limit.

    The metric and the folds are the search's own.

    Args:
        allow_edge: If false, fail when the winner lies on the edge of the range searched.

    Example:
        assert_search_score(GridSearchCV(model, grid, cv=10), X, y, at_least=0.95)
    """
    if {"cv", "scoring"} & options.keys():
        raise GateUsageError(
            "assert_search_score uses the search's own cv and scoring: set them there."
        )
    base = _base(search, X, y, options, None, "assert_search_score")
    metric = searching.search_metric(base)
    limits = read_limits(metric, at_least, at_most)
    folds = searching.inner_folds(base, np.arange(len(base.data)))
    if searching.runs_here(base.model):
        (tuning,) = searching.tune(searching.candidates(base), [folds], metric)
    else:
        whole = base.variant(folds=all_rows(len(base.data)))
        (tuning,) = whole.map_models(lambda fold, fitted: searching.read_fitted(fitted))
    judged = base.variant(folds=folds)
    if tuning.scores is not None and len(folds) > 2 and len(judged.rows) == judged.tested:
        merit = metric.sign * tuning.scores[np.isfinite(tuning.means)]
        scores = metric.sign * selection_corrected(merit, np.random.default_rng(base.seed))
        value = metric.sign * min(metric.sign * mean(scores), metric.sign * tuning.best_score)
        method = "a bootstrap over folds"
    else:  # the folds are too few, share rows, or are not the same for all candidates
        scores = nest(_with_outer_folds(base))[0].measure(metric)
        value, method = mean(scores), "nested cross-validation"

    found = list(edges(base.model, tuning.best_params))
    checks = limits.checks(f"corrected {metric.name}", value)
    if not allow_edge:
        checks.append(Check("number of parameters on an edge", len(found), "<=", 0))
    edge = f"The winner is on an edge: {'; '.join(found)}. Widen the search."
    return verdict(
        checks,
        metric=metric.name,
        value=value,
        scores=scores,
        details={
            "best_params": tuning.best_params,
            "best_score": tuning.best_score,
            "correction": method,
            "edges": found,
            "failed_candidates": list(tuning.failures),
        },
        lines=[
            f"{count(len(tuning.candidates), 'candidate')}, {judged.describe(metric)}",
            *explain.fold_lines(scores, metric.sign),
            f"best_score is optimistic, so it is corrected by {method}.",
        ],
        sketch=[f"best: {show(tuning.best_params)} (best_score {number(tuning.best_score)})"],
        notes=[*judged.notes, *([edge] if found else ()), *searching.failure_notes([tuning])],
        charts=lambda: [_ranking(tuning, metric, limits, value)],
    )


@gate
def assert_nested_cv_score(
    search: Any,
    X: Any = None,
    y: Any = None,
    at_least: float | None = None,
    *,
    at_most: float | None = None,
    cv: Any = None,
    max_optimism: float | None = None,
    name: str | None = None,
    **options: Unpack[DataOptions],
) -> GateResult:
    """Assert that the whole procedure, tuning included, scores within a limit on outer folds.

    Args:
        cv: The outer folds: 5 by default, in time order if the search's own are.
        max_optimism: The most by which the inner loop's best scores may beat the outer ones.

    Example:
        assert_nested_cv_score(GridSearchCV(model, grid, cv=2), X, y, at_least=0.95, cv=5)
    """
    base = _base(search, X, y, options, cv, "assert_nested_cv_score")
    if not len(base.rows):
        base = _with_outer_folds(base)
    metric = searching.search_metric(base)
    limits = read_limits(metric, at_least, at_most, required=max_optimism is None)
    if max_optimism is not None:
        max_optimism = difference("max_optimism", max_optimism, metric)
    winners, tunings = nest(base)
    scores, inner = winners.measure(metric), np.array([tuning.best_score for tuning in tunings])
    optimism = metric.sign * (mean(inner) - mean(scores))
    checks = limits.checks(f"nested {metric.name}", mean(scores))
    if max_optimism is not None:
        checks.append(Check("optimism of the inner loop", optimism, "<=", max_optimism))
    chosen = Counter(show(tuning.best_params) for tuning in tunings)
    return verdict(
        checks,
        metric=metric.name,
        value=mean(scores),
        scores=scores,
        details={
            "best_params": [tuning.best_params for tuning in tunings],
            "inner_scores": inner.tolist(),
            "optimism": optimism,
        },
        lines=[base.describe(metric), *explain.fold_lines(scores, metric.sign)],
        advice=lambda: [
            "Only the outer score counts: try fewer candidates, other models or more data."
        ],
        sketch=[
            f"inner best {number(mean(inner))}, outer {number(mean(scores))}, "
            f"optimism {number(optimism)}",
            *(f"won {count(n, 'fold')}: {params}" for params, n in chosen.most_common(5)),
        ],
        notes=[*base.notes, *searching.failure_notes(tunings)],
        charts=lambda: [
            explain.fold_chart(metric.name, {"outer": scores, "inner best": inner}, limits.rules())
        ],
    )


def _base(search: Any, X: Any, y: Any, data: DataOptions, cv: Any, purpose: str) -> CrossValidated:
    """The search on the outer folds that were given, if any."""
    searching.require_search(search)
    options = cast("Options", {**data, "cv": cv})
    if cv is None and not isinstance(search, Evaluation):
        options["cv"] = ALL_ROWS
    return refitting(prepare(search, X, y, options, refit=True), purpose)


def _with_outer_folds(base: CrossValidated) -> CrossValidated:
    in_time = searching.inner_folds(base, np.arange(len(base.data))).time_ordered
    cv = TimeSeriesSplit(_OUTER_FOLDS) if in_time else _OUTER_FOLDS
    return base.variant(folds=folds_for(cv, base.data))


def _ranking(tuning: Tuning, metric: Metric, limits: Limits, corrected: float) -> Chart:
    order = [int(i) for i in np.argsort(-metric.sign * tuning.means, kind="stable")]
    shown = [tuning.best, *(i for i in order if i != tuning.best and np.isfinite(tuning.means[i]))]
    shown = shown[:_MOST_DRAWN]
    return Chart(
        "bars",
        f"The best {len(shown)} of {len(order):,} candidates",
        [Series(metric.name, tuning.means[shown].tolist())],
        y_label=metric.name,
        ticks=[show(tuning.candidates[i]) for i in shown],
        rules=[*limits.rules(), ("corrected", corrected)],
    )
