"""A metric's scores on each fold, and on any of the held-out rows."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.signatures import takes
from pytest_modelcheck.data import tables
from pytest_modelcheck.evaluations.responses.source import (
    Source,
    fold_samples,
    pooled,
    read_as_labels,
    wants_for,
)
from pytest_modelcheck.fitting.responses import Part
from pytest_modelcheck.folds.folds import Fold
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.stats.arrays import Array

__tracebackhide__ = True


def prefetch(source: Source, metrics: Sequence[Metric], *, train: bool = False) -> None:
    """Ask for several responses at once, so that each fold is visited once."""
    parts: list[Part] = ["test", "train"] if train else ["test"]
    needs = (wants_for(source, part, m.needs) for m in metrics if m.compute for part in parts)
    source.fetch(*chain.from_iterable(needs))


def measure(source: Source, metric: Metric, *, train: bool = False) -> Array:
    if metric.compute is None:
        part: Part = "train" if train else "test"
        scores = source.map_models(partial(_call, source, metric, part=part))
    else:
        samples = fold_samples(source, metric.needs, metric.name, train=train)
        if not (metric.any_reply or train):
            read_as_labels(source, samples)
        scores = [
            _score(source, metric, *pair) for pair in zip(source.folds.folds, samples, strict=True)
        ]
    for fold, score in zip(source.folds.folds, scores, strict=True):
        if not np.isfinite(score):
            raise GateUsageError(f"{metric.name} is {score} on {source.where(fold)}.")
    return np.array(scores)


def with_subsets[T](
    source: Source, metric: Metric, use: Callable[[Callable[[Array], float]], T]
) -> T:
    """Call `use` with a function that scores any positions in `rows`, or raises `Undefined`."""
    if metric.compute:
        sample = pooled(source, metric.needs, metric.name)
        if not metric.any_reply:
            read_as_labels(source, [sample])
        return use(lambda among: metric.checked(sample.take(among)))
    if len(source.folds) > 1:
        raise GateUsageError(
            f"Segments pool the predictions of all folds, and {metric.name} needs one model. "
            "Name a metric, or use make_scorer."
        )
    (result,) = source.map_models(
        lambda fold, model: use(lambda among: _call(source, metric, fold, model, "test", among))
    )
    return result


def _score(source: Source, metric: Metric, fold: Fold, sample: Sample) -> float:
    try:
        return metric.checked(sample)
    except Undefined as reason:
        advice = "Use fewer folds, stratified ones, or another metric."
        if reason.remedy and len(sample) > 1:
            advice = reason.remedy
        elif len(sample) == 1:
            advice = "Single rows are too few for it, and folds are never pooled: use k-fold."
        elif len(source.folds) == 1:
            advice = "Check y, or use another metric."
        raise GateUsageError(
            f"{metric.name} is undefined: {source.where(fold)} {reason}. {advice}"
        ) from None
    except ValueError as error:
        error.add_note(f"Raised while computing {metric.name} on {source.where(fold)}.")
        raise


def _call(
    source: Source, metric: Metric, fold: Fold, model: Any, part: Part, among: Array | None = None
) -> float:
    assert metric.of_model is not None
    (data, rows), X = source.side(fold, part), source.features(fold, part)
    if among is not None:
        rows, X = rows[among], tables.take(X, among)
    weights = {}
    if data.weights is not None:
        if not takes(metric.of_model, "sample_weight"):
            raise GateUsageError(
                f"{metric.name} cannot weight rows. Give it a sample_weight argument."
            )
        weights = {"sample_weight": data.weights[rows]}
    score = metric.of_model(model, X, data.y(rows), **weights)
    if np.ndim(score) or not np.issubdtype(np.asarray(score).dtype, np.number):
        raise GateUsageError(f"{metric.name} must return one number, not {score!r}.")
    return float(score)
