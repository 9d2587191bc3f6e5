"""The list of named metrics: scikit-learn's scorer names, and ours."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.catalogue import (
    of_clusters,
    of_cutoffs,
    of_labels,
    of_numbers,
    of_queries,
    of_scores,
    of_series,
)
from pytest_modelcheck.tasks.base import Task

METRICS: tuple[Metric, ...] = (
    *of_labels.metrics(),
    *of_scores.metrics(),
    *of_cutoffs.metrics(),
    *of_numbers.metrics(),
    *of_queries.metrics(),
    *of_clusters.metrics(),
)
"""One name may stand for several, each for other kinds of task."""

MAKERS = (
    of_cutoffs.recall_at_precision,
    of_cutoffs.recall_at_fpr,
    of_cutoffs.precision_at_top,
    of_cutoffs.lift,
    of_labels.cost,
    of_numbers.pinball,
    of_numbers.tweedie,
    of_series.mase,
    of_queries.ndcg,
)
"""The functions that make a metric of their arguments."""

REDEFINABLE = (
    "actual_over_expected",
    "gini",
    "ks",
    "mrr",
    "ndcg",
    "selection_rate",
    "silhouette",
    "wape",
)
"""Names that teams define in different ways, so that a plugin's meaning goes before ours."""

_ALIASES = {
    "mean_absolute_error": "mae",
    "mean_squared_error": "mse",
    "ndcg(10)": "ndcg",
    "recall": "true_positive_rate",
    "root_mean_squared_error": "rmse",
}


def names(metric: Metric) -> list[str]:
    """Its name, and its alias if it has one."""
    return [metric.name, _ALIASES[metric.name]] if metric.name in _ALIASES else [metric.name]


@cache
def by_name() -> dict[str, list[Metric]]:
    """Under each name and alias; a loss also under those with `neg_`, with its sign turned."""
    found: dict[str, list[Metric]] = {}
    for metric in METRICS:
        for name in names(metric):
            # A name that shows the arguments says more than its alias.
            found.setdefault(name, []).append(
                metric if metric.origin.made_with else replace(metric, name=name)
            )
            if not metric.higher_is_better:
                found.setdefault(f"neg_{name}", []).append(_negated(metric, f"neg_{name}"))
    return found


def _negated(loss: Metric, name: str) -> Metric:
    """The loss as a score, as scikit-learn's `neg_` names have it."""
    formula = loss.fast.formula
    return replace(
        loss,
        name=name,
        compute=lambda sample: -loss(sample),
        higher_is_better=True,
        negated=True,
        low=-loss.high,
        high=0.0 - loss.low,
        fast=replace(
            loss.fast,
            formula=formula and (lambda counts: -formula(counts)),
            of_mean_loss=lambda mean: -loss.fast.of_mean_loss(mean),
        ),
    )


def suited(metrics: Iterable[Metric], task: Task) -> list[Metric]:
    return [metric for metric in metrics if not set(metric.kinds).isdisjoint(task.suits)]
