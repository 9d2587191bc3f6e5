import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pytest_modelcheck import assert_confusion, assert_cv_score, evaluate, evaluate_predictions

from support import failure, load, refused

TRUTH = np.array(["cat", "dog", "owl"] * 40)


@pytest.mark.parametrize("reply", ["Dog", " dog", "dog.", "DOG"])
def test_a_near_spelling_is_refused_by_name(reply):
    with refused("If it means 'dog'"):
        evaluate_predictions(TRUTH, y_pred=[*TRUTH[:-1], reply]).scores()


def test_labels_in_another_encoding_are_refused():
    with refused("If it means 1"):
        evaluate_predictions([0, 1, 1], y_pred=["1", "1", "1"]).scores()
    with refused("Encode both the same way"):
        evaluate_predictions(TRUTH, y_pred=np.arange(120) % 3).scores()


def test_any_other_reply_is_a_wrong_answer():
    said = np.where(np.arange(120) < 30, "timeout", TRUTH)
    run = evaluate_predictions(TRUTH, y_pred=said)
    oracles = {
        "accuracy": metrics.accuracy_score(TRUTH, said),
        "precision_micro": metrics.precision_score(TRUTH, said, average="micro"),
        "f1_macro": metrics.f1_score(TRUTH, said, average="macro", labels=np.unique(TRUTH)),
        "matthews_corrcoef": metrics.matthews_corrcoef(TRUTH, said),
    }
    assert {name: run.scores(name)[0] for name in oracles} == pytest.approx(oracles)
    result = failure(assert_confusion, run, max_false_negatives=9)
    assert "no label" in result.message
    assert "30 of 120 predictions are none of the labels" in result.message
    failure(assert_cv_score, run, at_least=0.74, confidence=0.9)


def test_with_two_classes_it_counts_as_the_other():
    run = evaluate_predictions(["ok", "bad"] * 10, y_pred=["?", "bad"] * 10, pos_label="bad")
    assert failure(assert_confusion, run, max_false_positives=5).checks[0].value == 10


def test_a_model_may_give_such_a_reply_too():
    class Flaky(GaussianNB):
        def predict(self, X):
            return np.r_[-1, super().predict(X)[1:]]

    result = assert_cv_score(Flaky(), *load("iris"), 0.8)
    assert "10 of 150 predictions" in result.notes[0]


@pytest.mark.parametrize("label", ["refund", 1, 0, True, 7])
def test_examples_of_one_class(label):
    other = "other" if isinstance(label, str) else not label
    assert evaluate_predictions([label] * 8, y_pred=[label] * 8).scores() == [1]
    run = evaluate_predictions([label] * 8, y_pred=[label] * 6 + [other] * 2, pos_label=label)
    assert run.scores("recall") == run.scores("accuracy") == [0.75]


def test_a_long_tail_blocks_no_average():
    X, y = load("wine")
    y[[0, 100]] = [7, 8]
    run = evaluate(GaussianNB(), X, y)
    rows = run.predictions().groupby("fold")
    expected = [metrics.f1_score(f.truth, f.prediction, average="macro") for _, f in rows]
    with np.errstate(all="ignore"):
        assert run.scores("f1_macro") == pytest.approx(expected)
    assert len(expected) == 10


@pytest.mark.parametrize("names", [["2", "0", "1"], ["p_2", "p_0", "p_1"], [2.0, 0.0, 1.0]])
def test_columns_of_scores_go_by_their_names(names):
    truth = np.arange(30) % 3
    scores = pd.DataFrame(np.eye(3)[truth][:, [2, 0, 1]], columns=names)
    assert evaluate_predictions(truth, y_score=scores).scores("roc_auc_ovr") == [1]


@pytest.mark.parametrize("scoring", ["log_loss", "roc_auc_ovo", "roc_auc_ovr"])
def test_rounded_probabilities_are_probabilities(scoring):
    proba = np.random.default_rng(0).dirichlet([2] * 12, 600)
    exact, saved = (
        evaluate_predictions(proba.argmax(axis=1), y_score=p) for p in (proba, proba.round(2))
    )
    assert saved.scores(scoring) == pytest.approx(exact.scores(scoring), abs=0.01)


def test_decision_values_for_pairs_of_classes():
    found = [
        evaluate(make_pipeline(StandardScaler(), SVC(decision_function_shape=shape)), *load("iris"))
        for shape in ("ovo", "ovr")
    ]
    assert found[0].scores("roc_auc_ovr") == pytest.approx(found[1].scores("roc_auc_ovr"))
