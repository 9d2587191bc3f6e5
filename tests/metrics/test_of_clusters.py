import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, silhouette_samples, silhouette_score

from pytest_modelcheck import assert_cv_score, evaluate_predictions
from pytest_modelcheck.evaluations.responses.source import pooled
from pytest_modelcheck.metrics import silhouette
from pytest_modelcheck.metrics.catalogue import of_clusters

from support import failure, refused

X, y = make_blobs(600, cluster_std=0.8, random_state=0)


def clustered(said, X=X, truth=None, **options):
    return evaluate_predictions(truth, y_pred=said, X=X, task="clustering", **options)


def test_against_scikit_learn():
    assert clustered(y).scores(silhouette) == pytest.approx([silhouette_score(X, y)])
    run = clustered(y % 2, truth=y)
    assert run.scores("adjusted_rand_score") == pytest.approx([adjusted_rand_score(y, y % 2)])
    failure(assert_cv_score, clustered(y[::-1]), scoring=silhouette, at_least=0.1)


def test_a_segment_of_one_cluster_and_weights():
    each, weights = silhouette_samples(X, y), 1 + np.arange(600) % 3
    part = pooled(clustered(y), silhouette.needs).take(np.flatnonzero(y == 1))
    assert silhouette(part) == pytest.approx(each[y == 1].mean())
    found = clustered(y, sample_weight=weights).scores()
    assert found == pytest.approx([np.average(each, weights=weights)])


def test_many_rows_are_sampled(monkeypatch):
    monkeypatch.setattr(of_clusters, "_MOST_ROWS", 300)
    order = np.argsort(y)
    assert 0 < abs(clustered(y[order], X[order]).scores()[0] - silhouette_score(X, y)) < 0.03


def test_what_cannot_be_measured_is_refused():
    with refused("only one cluster"):
        clustered(y * 0).scores()
    with refused("all numbers"):
        clustered(y, pd.DataFrame(X).assign(town="Ayr").rename(columns=str)).scores()
    with refused("Pass X="):
        clustered(y, None, y).scores(silhouette)
    with refused("does not suit"):
        clustered(y).scores("adjusted_rand_score")
