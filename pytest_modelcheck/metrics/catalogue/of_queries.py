"""Metrics of the order of the rows within each query.

Rows with equal scores count as they would on average over all their orders.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln

from pytest_modelcheck.metrics.arguments import named_after, positive_int
from pytest_modelcheck.metrics.base import Losses, Metric, averaged
from pytest_modelcheck.metrics.confusion import ratio
from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.stats.arrays import Array

__tracebackhide__ = True


class _Results:
    """The rows by query, and within it from the highest score down."""

    def __init__(self, queries: Array, scores: Array, relevance: Array) -> None:
        order = np.lexsort((-scores, queries))
        self.query, self.relevance, scores = queries[order], relevance[order], scores[order]
        sizes = np.bincount(queries)
        self.place = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[self.query]
        """From 0 at the top of each query."""
        opens = (self.place == 0) | (scores != np.roll(scores, 1))
        self.tie = np.cumsum(opens) - 1
        """A number for each run of equal scores."""
        self.tie_starts = np.flatnonzero(opens)

    def gain(self, k: int) -> Array:
        """Each query's discounted cumulative gain."""
        shared = np.bincount(self.tie, self.relevance) / np.bincount(self.tie)
        discounted = shared[self.tie] / np.log2(self.place + 2) * (self.place < k)
        return np.bincount(self.query, discounted)

    def reciprocal_rank(self) -> Array:
        """For each query, one over the place of its first relevant row."""
        hits = np.bincount(self.tie, self.relevance > 0)
        with_hits = np.flatnonzero(hits)
        first = np.zeros(len(hits), bool)
        first[with_hits[np.diff(self.query[self.tie_starts[with_hits]], prepend=-1) > 0]] = True
        rows = np.flatnonzero(first[self.tie])
        tie = self.tie[rows]
        size, hits, ahead = np.bincount(self.tie)[tie], hits[tie], rows - self.tie_starts[tie]
        # The chance that the tie's first relevant row is here: all its others are behind.
        chance = np.exp(_log_choose(size - ahead - 1, hits - 1) - _log_choose(size, hits))
        return np.bincount(self.query[rows], chance / (self.place[rows] + 1), self.query[-1] + 1)


def _log_choose(n: Array, k: Array) -> Array:
    found: Array = gammaln(n + 1) - gammaln(k + 1) - gammaln((n - k + 1).clip(min=0))
    return found


def _queries(sample: Sample) -> Array:
    """A number for each query. One that is there several times, as in repeated folds, gets more."""
    assert sample.groups is not None
    repeat = 0
    if not pd.Index(sample.rows).is_unique:
        repeat = pd.Series(sample.rows).groupby(sample.rows).cumcount().to_numpy()
    queries: Array = pd.factorize(sample.groups.astype(np.int64) + repeat * len(sample.data))[0]
    return queries


def _by_query(score: Callable[[Array, Array, Array], Array], **facts: Any) -> Metric:
    """The mean over queries of `score(queries, scores, relevance)`."""

    def losses(sample: Sample) -> Losses:
        queries = _queries(sample)
        if not (sample.truth > 0).any():
            raise Undefined("has no relevant row")
        if queries.max() + 1 == len(sample):
            raise Undefined("has only one row in each query", "Pass the queries as groups=.")
        scores = score(queries, sample.response, sample.truth.astype(float))
        return Losses(1 - scores.clip(max=1)[queries], sample.weights_by(queries))

    return averaged(losses, kinds=("ranking",), low=0.0, scale="rate", usual_constant=True, **facts)


def _ndcg(k: int, queries: Array, scores: Array, relevance: Array) -> Array:
    found, ideal = (_Results(queries, by, relevance).gain(k) for by in (scores, relevance))
    return ratio(found, ideal)


def ndcg(k: int = 10) -> Metric:
    """The normalised discounted cumulative gain of each query's first `k` rows."""
    k = positive_int("k", k)
    return _by_query(partial(_ndcg, k), **named_after("ndcg", k=k))


def metrics() -> Iterator[Metric]:
    yield ndcg()
    yield _by_query(lambda *rows: _Results(*rows).reciprocal_rank(), name="mrr")
