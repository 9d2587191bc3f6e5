"""The gate on a search's score, free of the optimism that tuning brings."""

from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.analysis.comparison import selection_corrected
from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import count, number
from pytest_modelcheck.evaluations.inputs import SearchOptions
from pytest_modelcheck.evaluations.responses.scores import measure
from pytest_modelcheck.folds.folds import all_rows
from pytest_modelcheck.gates.tuning.searches import (
    search_evaluation,
    with_outer_folds,
)
from pytest_modelcheck.kit import explain
from pytest_modelcheck.kit.limits import read_limits
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.stats.arrays import mean
from pytest_modelcheck.tuning import search as searching
from pytest_modelcheck.tuning.edges import edges
from pytest_modelcheck.tuning.nested import nest
from pytest_modelcheck.tuning.search import Tuning, show

__tracebackhide__ = True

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
    **options: Unpack[SearchOptions],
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
    params = dict(options.get("params") or {})
    if "sample_weight" in params and options.get("sample_weight") is None:
        # A search hands these to its scorer too.
        options = {**options, "sample_weight": params.pop("sample_weight"), "params": params}
    base = search_evaluation(search, X, y, options, None, "assert_search_score")
    metric = searching.search_metric(base)
    limits = read_limits(metric, at_least, at_most)
    folds = searching.inner_folds(base, np.arange(len(base.data)))
    if searching.runs_here(base.model):
        (tuning,) = searching.tune(base.model, searching.candidates(base), [folds], metric)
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
        scores = measure(nest(with_outer_folds(base))[0], metric)
        value, method = mean(scores), "nested cross-validation"

    found = list(edges(base.model, tuning.best_params))
    corrected = limits.checks(f"corrected {metric.name}", value)
    checks = corrected + explain.handed_in_checks(base, metric, limits)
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
        charts=lambda: [_ranking(tuning, metric, corrected)],
    )


def _ranking(tuning: Tuning, metric: Metric, corrected: list[Check]) -> Chart:
    order = [int(i) for i in np.argsort(-metric.sign * tuning.means, kind="stable")]
    shown = [tuning.best, *(i for i in order if i != tuning.best and np.isfinite(tuning.means[i]))]
    shown = shown[:_MOST_DRAWN]
    chart = Chart(
        "bars",
        f"The corrected score, and the best {len(shown)} of {len(order):,} candidates",
        [Series(metric.name, [corrected[0].value, *tuning.means[shown].tolist()])],
        y_label=metric.name,
        ticks=[corrected[0].label, *(show(tuning.candidates[i]) for i in shown)],
    )
    return chart.showing(corrected, [0] * len(corrected))
