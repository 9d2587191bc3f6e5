"""The gate on a whole tuning procedure."""

from collections import Counter
from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import count, number
from pytest_modelcheck.evaluations.inputs import SearchOptions
from pytest_modelcheck.evaluations.responses.scores import measure
from pytest_modelcheck.gates.tuning.searches import (
    search_evaluation,
    with_outer_folds,
)
from pytest_modelcheck.kit import explain
from pytest_modelcheck.kit.limits import difference, read_limits
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.stats.arrays import mean
from pytest_modelcheck.tuning import search as searching
from pytest_modelcheck.tuning.nested import nest
from pytest_modelcheck.tuning.search import show

__tracebackhide__ = True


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
    **options: Unpack[SearchOptions],
) -> GateResult:
    """Assert that the whole procedure, tuning included, scores within a limit on outer folds.

    Args:
        cv: The outer folds: 5 by default, in time order if the search's own are.
        max_optimism: The most by which the inner loop's best scores may beat the outer ones.

    Example:
        assert_nested_cv_score(GridSearchCV(model, grid, cv=2), X, y, at_least=0.95, cv=5)
    """
    base = search_evaluation(search, X, y, options, cv, "assert_nested_cv_score")
    handed_in = base
    if not len(base.rows):
        base = with_outer_folds(base)
    metric = searching.search_metric(base)
    limits = read_limits(metric, at_least, at_most, required=max_optimism is None)
    if max_optimism is not None:
        max_optimism = difference("max_optimism", max_optimism, metric)
    winners, tunings = nest(base)
    scores, inner = measure(winners, metric), np.array([tuning.best_score for tuning in tunings])
    optimism = metric.sign * (mean(inner) - mean(scores))
    levels = limits.checks(f"nested {metric.name}", mean(scores))
    levels += explain.handed_in_checks(handed_in, metric, limits)
    checks = list(levels)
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
            explain.fold_chart(metric.name, {"outer": scores, "inner best": inner}).showing(levels)
        ],
    )
