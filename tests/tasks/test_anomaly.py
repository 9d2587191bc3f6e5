import numpy as np
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pytest_modelcheck as mc

from support import failure, refused

rng = np.random.default_rng(0)
ODD = np.arange(300) % 20 == 0
X = rng.normal(size=(300, 3)) * np.where(ODD, 9, 1)[:, None]
FOREST = IsolationForest(n_estimators=20)


def distance(X, y):
    assert y is None
    return lambda rows: np.linalg.norm(rows - X.mean(axis=0), axis=1)


@pytest.mark.parametrize("marks", [ODD, ODD * 1, np.where(ODD, -1, 1)])
@pytest.mark.parametrize(
    "model",
    [
        FOREST,
        make_pipeline(StandardScaler(), LocalOutlierFactor(novelty=True)),
        lambda X, y: IsolationForest(n_estimators=20).fit(X),
    ],
)
def test_detectors_are_read_the_right_way_round(model, marks):
    run = mc.evaluate(model, X, marks, cv=3, task="anomaly")
    assert mc.assert_cv_score(run, at_least=0.95).metric == "roc_auc"
    mc.assert_metrics(run, at_least={"recall": 0.8, "specificity": 0.8})
    failure(mc.assert_beats_dummy, model, X, np.roll(marks, 1), cv=3, task="anomaly")


@pytest.mark.parametrize("model", [GaussianMixture(), distance])
def test_a_model_with_scores_alone(model):
    mc.assert_beats_dummy(model, X, ODD, cv=3, task="anomaly", by=0.3)
    with refused("recall needs predict"):
        mc.assert_cv_score(model, X, ODD, 0.5, scoring="recall", task="anomaly")


def test_the_tags_tell_and_text_needs_a_positive_label():
    mc.assert_auc_at_least(FOREST, X, np.where(ODD, "fraud", "ok"), 0.95, cv=3, pos_label="fraud")
    with refused("must mark some rows as anomalies"):
        mc.evaluate(FOREST, X, np.where(ODD, "fraud", "ok"))
    with refused("Pass task="):
        mc.evaluate(GaussianMixture(), X, ODD)
    with refused("classifier does not suit an? anomaly task"):
        mc.evaluate(GaussianNB(), X, ODD, task="anomaly")


def test_ones_alone_are_not_taken_for_catching_everything():
    with refused("only ones"):
        mc.evaluate(lambda X, y: lambda rows: np.ones(len(rows), int), X, ODD, task="anomaly")


def test_given_marks_and_scores():
    signs = np.where(ODD, -1, 1)
    run = mc.evaluate_predictions(signs, y_pred=signs, y_score=abs(X).sum(axis=1), task="anomaly")
    mc.assert_metrics(run, at_least={"precision": 1, "average_precision": 0.8})
    assert mc.evaluate_predictions(signs, y_pred=signs**2, task="anomaly").scores("recall") == [0]
