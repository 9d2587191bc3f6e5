"""Clustering: y, if there is one, holds the true clusters, and no fit sees it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import Pipeline

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data import labels
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks import outputs
from pytest_modelcheck.tasks.base import PREDICT, Hints, Methods, Rival, Target, Task

__tracebackhide__ = True


class Clustering(Task):
    """`predict` gives cluster numbers, which mean something only within one fit."""

    name = "clustering"
    tags = ("clusterer",)
    kinds = ("clustering", "labelled clustering")
    default_metric = segment_metric = "silhouette"
    methods = PREDICT
    supervised = False
    pools = False

    @classmethod
    def read(cls, y: Any, hints: Hints) -> Target:
        if y is None:
            return Target(Clustering(), np.empty((hints.rows, 0), np.int8))
        codes, names = labels.labels(y, hints.name)
        if codes.ndim != 1 or not labels.whole_numbers(names):
            raise GateUsageError(f"For clustering, {hints.name} must be one label a row, or None.")
        return Target(LabelledClustering(), codes)

    def standardise(
        self, raw: Any, method: str, shape: tuple[int, ...], classes: Any, name: str
    ) -> Array:
        values = labels.plain(outputs.shaped(raw, shape[:1], name), name)
        if not labels.whole_numbers(values):
            raise GateUsageError(f"{name} must give each row's cluster, but holds fractions.")
        numbered = values.dtype.kind in "biuf"
        return (values if numbered else labels.labels(values, name)[0]).astype(np.int32)

    def fit_constant(self, dummy: Any, truth: Array, weights: Array | None) -> Any:
        return dummy.fit(truth)

    def constants(self) -> Iterator[Rival]:
        yield "random clusters", RandomClusters

    def rising(self) -> tuple[Methods, int | None]:
        raise self.refuse("A direction", "Clusters have no order.")

    def completed(self, model: Any) -> Any:
        if isinstance(model, Pipeline):
            name, last = model.steps[-1]
            model.steps = [*model.steps[:-1], (name, self.completed(last))]
        elif hasattr(model, "fit_predict") and not hasattr(model, "predict"):
            return ByNearestRow(model)
        return model


class LabelledClustering(Clustering):
    default_metric = segment_metric = "adjusted_rand_score"

    @property
    def suits(self) -> tuple[str, ...]:
        return self.kinds


class ByNearestRow(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """For DBSCAN and its like, which cannot place a new row: it joins its nearest training row."""

    def __init__(self, clusterer: Any) -> None:
        self.clusterer = clusterer

    def fit(self, X: Any, y: Any = None, **params: Any) -> ByNearestRow:
        self.labels_ = np.asarray(self.clusterer.fit_predict(X, **params))
        own = {
            name: getattr(self.clusterer, name, None) for name in ("metric", "p", "metric_params")
        }
        distance = {name: value for name, value in own.items() if value is not None}
        self.rows_ = NearestNeighbors(n_neighbors=1, **distance).fit(X)
        return self

    def predict(self, X: Any) -> Array:
        found: Array = self.labels_[self.rows_.kneighbors(X, return_distance=False)[:, 0]]
        return found


class RandomClusters:
    """As many as y has, or two."""

    by_row = True

    def fit(self, truth: Array) -> RandomClusters:
        self.clusters_ = max(len(np.unique(truth)), 2)
        return self

    def predict(self, X: Array) -> Array:
        return np.random.default_rng(0).permutation(len(X)) % self.clusters_
