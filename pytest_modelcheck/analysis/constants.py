"""What a constant prediction scores on the rows at hand, without fitting a dummy model."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.confusion import Counts
from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT


def constant_counts(actual: Array, index: Array, positive: int) -> Counts:
    """The counts of always predicting one class. `actual` has the classes on its last axis."""
    always = np.arange(actual.shape[-1]) == index[..., None]
    return Counts(actual * always, actual, actual.sum(axis=-1, keepdims=True) * always, positive)


def constant_error(metric: Metric, sample: Sample) -> float:
    """How far from perfect a constant that suits these rows scores; 1 if that says nothing."""
    # Clusters have no constant, and nor have the user's own scores.
    if metric.uses_positive or not (sample.task.pools and sample.task.methods):
        return 1.0
    constant: Any
    # A search asks this of thousands of segments, which is too often to fit a dummy model.
    if not len(support := sample.support()):
        constant = np.average(sample.truth, axis=0, weights=sample.weights)
    elif sample.truth.ndim == 1:
        constant = support.argmax() if sample.method in PREDICT else support / support.sum()
    else:
        return 1.0
    response = np.broadcast_to(constant, sample.response.shape)
    try:
        return shortfall(metric, metric.checked(replace(sample, response=response)))
    except Undefined, ValueError:
        return 1.0


def shortfall(metric: Metric, score: float) -> float:
    """The distance from a perfect score; 1 if there is no such thing."""
    distance = metric.high - score if metric.higher_is_better else score - metric.low
    return distance if math.isfinite(distance) else 1.0
