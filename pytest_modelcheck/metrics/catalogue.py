"""The list of named metrics: scikit-learn's scorer names, and ours."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from pytest_modelcheck.metrics import of_labels, of_numbers, of_scores
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.tasks.base import Task

METRICS: tuple[Metric, ...] = (
    *of_labels.metrics(),
    *of_scores.metrics(),
    *of_numbers.metrics(),
)
"""One name may stand for several, each for other kinds of task."""


@cache
def by_name() -> dict[str, list[Metric]]:
    """Under each name and alias; a loss also under those with `neg_`, with its sign turned."""
    found: dict[str, list[Metric]] = {}
    for metric in METRICS:
        for name in (metric.name, *metric.aliases):
            found.setdefault(name, []).append(replace(metric, name=name))
            if not metric.higher_is_better:
                found.setdefault(f"neg_{name}", []).append(metric.turned(f"neg_{name}"))
    return found


def suited(metrics: Iterable[Metric], task: Task) -> list[Metric]:
    return [metric for metric in metrics if not set(metric.kinds).isdisjoint(task.suits)]
