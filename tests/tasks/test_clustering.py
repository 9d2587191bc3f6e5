import numpy as np
import pytest
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pytest_modelcheck as mc

from support import failure, refused

X, y = make_blobs(240, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
MODEL = KMeans(3, random_state=0)


def test_scores_are_scikit_learns():
    expected = cross_val_score(MODEL, X, y, cv=KFold(3), scoring="adjusted_rand_score")
    assert mc.evaluate(MODEL, X, np.array(list("abc"))[y], cv=3).scores() == pytest.approx(expected)
    expected = cross_val_score(
        MODEL, X, cv=3, scoring=lambda m, X: silhouette_score(X, m.predict(X))
    )
    assert mc.evaluate(MODEL, X, cv=3).scores() == pytest.approx(expected)


@pytest.mark.parametrize(
    "model",
    [
        DBSCAN(2),
        make_pipeline(StandardScaler(), AgglomerativeClustering(3)),
        lambda X, y: KMeans(3).fit(X, y),
    ],
)
@pytest.mark.parametrize("truth", [y, None])
def test_any_clusterer_must_beat_random_clusters(model, truth):
    mc.assert_beats_dummy(model, X, truth, by=0.5, cv=3, task="clustering")
    failure(mc.assert_cv_score, KMeans(12), X, truth, at_least=0.6, cv=3)


def test_what_has_no_meaning_is_refused():
    with refused("does not suit a clustering task"):
        mc.assert_cv_score(MODEL, X, y, 0.5, scoring="accuracy")
    with refused("does not suit a clustering task"):
        mc.assert_cv_score(MODEL, X, at_least=0.5, scoring="adjusted_rand_score")
    with refused("Each fit numbers its clusters anew"):
        mc.assert_slices(MODEL, X, y, by=np.arange(240) % 2, at_least=0.5)
    with refused("y is missing"):
        mc.evaluate(lambda X, y: None, X)


def test_given_clusters():
    run = mc.evaluate_predictions(None, y_pred=y, X=X, task="clustering")
    assert run.scores() == pytest.approx([silhouette_score(X, y)])
