"""Metrics of clusters: their shape, and their agreement with labels."""

import math
from collections.abc import Iterator

import numpy as np
from sklearn.metrics import silhouette_samples
from sklearn.utils import check_array

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.metrics.base import Losses, Metric, averaged, rate
from pytest_modelcheck.metrics.catalogue.of_labels import SINGLE
from pytest_modelcheck.metrics.library import from_sklearn
from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.stats.arrays import Array

__tracebackhide__ = True

_MOST_ROWS = 10_000
"""A silhouette takes the distance of every pair of rows."""

_AGREEMENTS = {
    "adjusted_mutual_info_score": (-math.inf, 1.0),
    "adjusted_rand_score": (-0.5, 1.0),
    "completeness_score": (0.0, 1.0),
    "fowlkes_mallows_score": (0.0, 1.0),
    "homogeneity_score": (0.0, 1.0),
    "mutual_info_score": (0.0, math.inf),
    "normalized_mutual_info_score": (0.0, 1.0),
    "rand_score": (0.0, 1.0),
    "v_measure_score": (0.0, 1.0),
}


def _silhouette_losses(sample: Sample) -> Losses:
    """A segment's rows keep the silhouettes that they have among all the rows."""
    found = sample.of_whole(_silhouettes)[sample.rows]
    if not (measured := ~np.isnan(found)).any():
        raise Undefined(f"has none of the {_MOST_ROWS:,} rows that were measured")
    weights = measured * (1.0 if sample.weights is None else sample.weights)
    return Losses(1 - np.nan_to_num(found), weights)


def _silhouettes(sample: Sample) -> Array:
    """One for each row of the data set: NaN where it was not measured."""
    if sample.data.X is None:
        raise GateUsageError("silhouette measures distances between rows. Pass X=.")
    size = len(sample := sample.counted())
    picked = np.random.default_rng(0).choice(size, min(size, _MOST_ROWS), replace=False)
    found = np.full(len(sample.data), np.nan)
    found[sample.rows[picked]] = 0  # a row of noise, labelled -1, is in no cluster
    part = sample.take(picked[sample.response[picked] != -1])
    if not 1 < (clusters := len(np.unique(part.response))) < len(part):
        reason = "has only one cluster" if clusters <= 1 else "has a cluster for each row"
        raise Undefined(reason, "Check the number of clusters.")
    try:
        X = check_array(part.X, accept_sparse="csr")
    except (TypeError, ValueError) as error:
        raise GateUsageError(
            "silhouette measures distances in X, which must be all numbers, with none missing. "
            "Encode X first, or pass y and use adjusted_rand_score."
        ) from error
    found[part.rows] = silhouette_samples(X, part.response)
    return found


def metrics() -> Iterator[Metric]:
    yield averaged(
        _silhouette_losses, name="silhouette", kinds=("clustering",), low=-1.0, scale="explained"
    )
    kinds, variety = (*SINGLE, "labelled clustering"), Sample.require_variety
    for name, (low, high) in _AGREEMENTS.items():
        yield rate(
            name, from_sklearn(name), kinds, require=variety, by_class=True, low=low, high=high
        )
