"""Fitted models, and predictions made elsewhere."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from pytest_modelcheck import (
    assert_auc_at_least,
    assert_cv_score,
    assert_no_overfit_gap,
    evaluate,
    evaluate_predictions,
)

from support import cancer, failure, load, logistic, refused

X, y = cancer()
TRAIN, TEST = (X[::2], y[::2]), (X[1::2], y[1::2])


def test_prefit_scores_the_model_as_it_is(session):
    fitted = logistic().fit(*TRAIN)
    assert assert_cv_score(fitted, *TEST, 0.9, cv="prefit").value == fitted.score(*TEST)
    gap = assert_no_overfit_gap(fitted, *TEST, cv="prefit", train=TRAIN).value
    assert gap == pytest.approx(fitted.score(*TRAIN) - fitted.score(*TEST))
    assert not session.fits["run"]
    with refused("needs the training rows"):
        assert_no_overfit_gap(fitted, *TEST, cv="prefit")
    with refused("fitted on these rows"):
        assert_no_overfit_gap(fitted, *TRAIN, cv="prefit", train=TRAIN)
    with refused("Encode both the same way"):
        evaluate(fitted, X, np.where(y, "M", "B"), cv="prefit")


def test_cv_score_refits_a_fitted_model(session):
    assert len(assert_cv_score(logistic().fit(X, y), X, y, 0.9).scores) == session.fits["run"] == 10


def test_fitted_pipeline_shares_fits_but_not_objects(fitted_pipeline, session):
    model = logistic()
    first = fitted_pipeline(model, *TRAIN)
    first[-1].coef_[:] = 0
    second = fitted_pipeline(model, *TRAIN)
    assert type(second) is Pipeline
    np.testing.assert_allclose(second[-1].coef_, logistic().fit(*TRAIN)[-1].coef_)
    assert (session.fits["run"], session.fits["reused"]) == (1, 1)
    assert not hasattr(model[-1], "coef_")
    failure(assert_auc_at_least, first, *TEST, 0.9)


def test_fitted_pipeline_with_user_code(fitted_pipeline, session):
    model = make_pipeline(StandardScaler(), FunctionTransformer(lambda X: X[:, :5]), GaussianNB())
    first, second = (fitted_pipeline(model, *TRAIN) for _ in range(2))
    assert first.score(*TEST) == second.score(*TEST) == model.fit(*TRAIN).score(*TEST)
    assert session.fits["run"] == 1


def test_fitted_pipeline_brings_its_training_side(fitted_pipeline):
    fitted = fitted_pipeline(logistic(), *TRAIN)
    details = assert_no_overfit_gap(fitted, *TEST).details
    assert details["train_score"] == fitted.score(*TRAIN)
    for seen in (TRAIN, (X, y), (X[:200:2], y[:200:2])):
        with refused("fitted on these rows"):
            assert_auc_at_least(fitted, *seen, 0.9)
    with refused("already fitted"):
        assert_auc_at_least(fitted.fit(X, y), *TEST, 0.9)


def test_given_predictions_match_scikit_learn():
    fitted = GaussianNB().fit(*TRAIN)
    truth, guess, proba = TEST[1], fitted.predict(TEST[0]), fitted.predict_proba(TEST[0])
    for scores in (proba, proba[:, 1], proba[:, 1].tolist()):
        found = evaluate_predictions(truth, y_pred=guess, y_score=scores).scores
        assert found("f1") == pytest.approx([metrics.f1_score(truth, guess)])
        assert found("roc_auc") == pytest.approx([metrics.roc_auc_score(truth, proba[:, 1])])
        assert found("brier_score") == pytest.approx([metrics.brier_score_loss(truth, proba[:, 1])])


def test_score_columns_follow_their_labels():
    truth = ["fraud", "ok", "ok", "fraud"]
    fraud = np.array([0.9, 0.2, 0.1, 0.7])
    assert evaluate_predictions(truth, y_score=fraud, pos_label="fraud").scores("roc_auc") == [1]
    both = np.column_stack([1 - fraud, fraud])
    assert evaluate_predictions(truth, y_score=both, classes=["ok", "fraud"]).scores("roc_auc") == [
        1
    ]
    result = failure(assert_auc_at_least, evaluate_predictions(truth, y_score=fraud), threshold=0.5)
    assert "score of class 'ok'" in result.notes[0]


def test_given_predictions_of_other_tasks():
    _, target = load("diabetes")
    assert evaluate_predictions(target, y_pred=target + 2).scores("mae") == [2]
    assert evaluate_predictions([1, 2, 3], y_pred=[1, 2, 5]).scores("mae") == pytest.approx([2 / 3])
    assert evaluate_predictions([[0, 1], [1, 1]], y_pred=[[0, 1], [1, 0]]).scores() == [0.5]


@pytest.mark.parametrize(
    ("arguments", "scoring", "message"),
    [
        ({}, None, "Pass y_pred, y_score or both"),
        ({"y_pred": [0, 1]}, None, "y_true has 4 rows, but y_pred has 2"),
        ({"y_pred": [0.1, 0.9, 0.2, 0.8]}, None, "probabilities as y_score"),
        ({"y_score": [0.1, np.nan, 0.2, 0.8]}, "roc_auc", "missing or not finite"),
        ({"y_score": np.ones((4, 3))}, "roc_auc", "one column for each of the 2 classes"),
        ({"y_pred": [0, 1, 0, 1]}, "roc_auc", "needs y_score"),
        ({"y_score": [0.1, 0.9, 0.2, 0.8]}, "accuracy", "needs y_pred"),
        ({"y_score": [-3, 2, -1, 4]}, "log_loss", "needs probabilities"),
        ({"y_pred": [0, 1, 0, 1]}, lambda model, X, y: 1, "needs the model itself"),
    ],
)
def test_bad_predictions(arguments, scoring, message):
    with refused(message):
        evaluate_predictions([0, 1, 0, 1], **arguments).scores(scoring)


def test_the_table_of_predictions():
    labels = np.where(y, "M", "B")
    table = evaluate(logistic(), X, labels, cv=3).predictions()
    assert list(table) == ["row", "fold", "truth", "prediction", "score_B", "score_M"]
    assert sorted(table["row"]) == list(range(569))
    assert list(table["truth"]) == list(labels[table["row"]])
    assert list(table["prediction"] == "M") == list(table["score_M"] > 0.5)


def test_an_evaluation_takes_no_more_data():
    evaluation = evaluate(GaussianNB(), X, y)
    with refused("pass limits by keyword"):
        assert_cv_score(evaluation, 0.9)
    with refused("cv cannot be given too"):
        assert_cv_score(evaluation, at_least=0.9, cv=3)


def test_seen_rows_in_disguise(fitted_pipeline):
    texts = [f"w{row}" for row in range(569)]
    fitted = fitted_pipeline(make_pipeline(CountVectorizer(), MultinomialNB()), texts, y)
    with refused("fitted on these rows"):
        assert_auc_at_least(fitted, texts[:99], y[:99], 0.9)
    with refused("fitted on these rows"):
        assert_no_overfit_gap(
            GaussianNB().fit(X, y), X[::-3].astype("f4"), y[::-3], cv="prefit", train=(X, y)
        )
    crowded = (X[:, :3] > np.median(X[:, :3], axis=0)).astype(int)
    fitted = fitted_pipeline(GaussianNB(), crowded[::2], y[::2])
    assert assert_auc_at_least(fitted, crowded[1::2], y[1::2], 0.8).passed


def test_one_evaluation_never_mixes_two_fits():
    class Mine(GaussianNB):
        pass

    ours, theirs = Mine().fit(X[::2], 1 - y[::2]), GaussianNB().fit(X[::2], 1 - y[::2])
    watched, copied = (evaluate(model, *TEST, cv="prefit") for model in (ours, theirs))
    ours.fit(*TRAIN)
    theirs.fit(*TRAIN)
    failure(assert_auc_at_least, copied, threshold=0.5)
    with refused("fitted again"):
        assert_auc_at_least(watched, threshold=0.5)


def test_a_frame_of_scores_goes_by_its_column_names():
    scores = pd.DataFrame({"ok": [0.1, 0.8], "fraud": [0.9, 0.2]})
    assert evaluate_predictions(["fraud", "ok"], y_score=scores).scores("roc_auc") == [1]
