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


@pytest.mark.parametrize(
    ("normal", "mark"), [(1, 0), (1.0, 0.0), (-1, 1), (1, -1), ("ok", "bad"), (True, False), (1, 2)]
)
def test_predictions_are_read_in_the_labels_of_y(normal, mark):
    marks, options = np.where(ODD, mark, normal), {"task": "anomaly", "pos_label": mark}
    rows = np.arange(len(X))[:, None]
    for said, recall in ((marks, 1), (np.full(len(X), normal), 0)):
        given = mc.evaluate_predictions(marks, y_pred=said, **options)
        train = lambda X, y, said=said.__getitem__: lambda rows: said(rows[:, 0])  # noqa: E731
        for run in (given, mc.evaluate(train, rows, marks, cv=2, **options)):
            assert set(run.scores("recall")) == {recall}
            assert set(run.scores("specificity")) == {1}


@pytest.mark.parametrize("said", [ODD, ODD * 1, np.where(ODD, -1, 1), np.where(ODD, -1.0, 1.0)])
def test_flags_serve_whatever_the_labels(said):
    text = np.where(ODD, "bad", "ok")
    run = mc.evaluate_predictions(text, y_pred=said, task="anomaly", pos_label="bad")
    assert run.scores("f1") == [1]


def test_given_ones_alone_and_strays():
    with refused("y_pred holds only ones"):
        mc.evaluate_predictions(ODD * 1, y_pred=np.ones(len(X)), task="anomaly")
    text, said = np.where(ODD, "bad", "ok"), np.where(ODD, "ERROR", "ok")
    run = mc.evaluate_predictions(text, y_pred=said, task="anomaly", pos_label="bad")
    assert run.scores("recall") == [0]


def test_signs_as_floats_are_no_scores():
    def train(X, y):
        forest = IsolationForest(n_estimators=20).fit(X)
        return lambda rows: forest.predict(rows).astype(float)

    mc.assert_cv_score(train, X, ODD, 0.8, scoring="recall", task="anomaly", cv=2)
