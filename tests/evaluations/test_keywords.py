"""Named columns, ids, the decision threshold, and the folds and runs of given predictions."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import pytest_modelcheck as mc
from pytest_modelcheck import evaluate, evaluate_predictions

from support import cancer, failure, load, refused

X, y = cancer(frame=True)
X = X.iloc[:, :4]
TABLE = X.assign(sick=y, case=[f"C{n}" for n in range(len(y))], weight=1 + y, ward=y.index // 9)


def test_named_columns_are_taken_out_of_what_the_model_sees():
    named = evaluate(GaussianNB(), TABLE, "sick", ids="case", sample_weight="weight", groups="ward")
    plain = evaluate(GaussianNB(), X, y, sample_weight=1 + y, groups=y.index // 9)
    assert list(named.scores()) == list(plain.scores())
    assert named.predictions()["id"].tolist() == TABLE["case"][named.predictions()["row"]].tolist()
    assert "taken out of X: sick, case, weight, ward" in repr(named)
    kept = evaluate(GaussianNB(), X.assign(ward=TABLE["ward"]), y, groups=TABLE["ward"])
    assert set(kept.scores(lambda model, X, y: X.shape[1])) == {5}


def test_the_target_cannot_stay_in_X():
    with refused("X still holds the target, 'sick'"):
        evaluate(GaussianNB(), X.assign(sick=y), TABLE["sick"])
    with refused("names a column, but X is no data frame"):
        evaluate(GaussianNB(), X.to_numpy(), "sick")


def folds_by_id(table):
    found = evaluate(GaussianNB(), table[[*X, "sick", "case"]], "sick", ids="case").predictions()
    return found.set_index("id")["fold"]


def test_folds_by_id_survive_reordering_deletion_and_another_type():
    before = folds_by_id(TABLE)
    after = folds_by_id(TABLE.sample(frac=0.7, random_state=0))
    assert after.equals(before[after.index])
    numbered = [folds_by_id(TABLE.assign(case=y.index.astype(kind))) for kind in (int, float, str)]
    assert numbered[0].equals(numbered[1])
    assert numbered[0].equals(numbered[2])


def test_every_fold_by_id_has_every_class():
    rare = pd.concat([TABLE[y == 0], TABLE[y == 1][:11]])
    sick = folds_by_id(rare)[rare["case"][rare["sick"] == 1]]
    assert set(sick) == set(range(10))


@pytest.mark.parametrize(
    ("ids", "message"),
    [(["C0", *TABLE["case"][:-1]], "repeat an earlier one: C0"), ([None, *y.index[1:]], "missing")],
)
def test_bad_ids(ids, message):
    with refused(message):
        evaluate(GaussianNB(), X, y, ids=ids)


@pytest.mark.parametrize("scoring", ["recall", make_scorer(recall_score)])
def test_a_threshold_makes_the_labels_and_fits_nothing(scoring, session):
    proba = cross_val_predict(GaussianNB(), X, y, cv=3, method="predict_proba")[:, 1]
    for threshold in (0.02, 0.9):
        run = evaluate(GaussianNB(), X, y, cv=3, decision_threshold=threshold)
        folds = StratifiedKFold(3).split(X, y)
        expected = [recall_score(y[test], proba[test] >= threshold) for _, test in folds]
        assert run.scores(scoring) == pytest.approx(expected)
        given = evaluate_predictions(y, y_score=proba, decision_threshold=threshold)
        assert given.scores(scoring) == pytest.approx([recall_score(y, proba >= threshold)])
    assert session.fits["run"] == 3
    assert "threshold 0.9" in failure(mc.assert_confusion, run, max_false_negatives=30).message


def test_a_threshold_reaches_the_candidates_of_a_search():
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1e-3]}, scoring="recall")
    mc.assert_search_score(search, X, y, 0.93, decision_threshold=0.01)
    failure(mc.assert_search_score, search, X, y, 0.93)


def test_thresholds_that_cannot_apply():
    with refused("would ignore decision_threshold"):
        evaluate(GaussianNB(), X, y, decision_threshold=0.2).scores(lambda model, X, y: 1)
    with refused("decision_threshold needs predict_proba"):
        mc.assert_cv_score(SVC(), X, y, 0.5, decision_threshold=0.2)
    with refused("does not suit a multiclass task"):
        evaluate(GaussianNB(), *load("iris"), decision_threshold=0.2)
    with refused("Pass pos_label="):
        evaluate(GaussianNB(), X, y + 1, decision_threshold=0.2)
    with refused("between 0 and 1"):
        evaluate(GaussianNB(), X, y, decision_threshold=20)


def test_given_folds_are_scored_as_our_own():
    ours = evaluate(GaussianNB(), X, y, cv=4)
    log = ours.predictions().sample(frac=1, random_state=0)
    given = evaluate_predictions(
        "truth", y_pred="prediction", y_score="score_1", folds="fold", X=log
    )
    for scoring in ("f1", "roc_auc"):
        assert given.scores(scoring) == pytest.approx(ours.scores(scoring))
    failure(mc.assert_cv_score, given, worst_fold=0.95)
    with refused("on both sides of the split"):
        evaluate_predictions("truth", y_pred="prediction", folds="fold", groups="truth", X=log)


def test_every_run_is_judged():
    good = pd.DataFrame({"case": TABLE["case"], "sick": y, "said": y, "seed": 1})
    log = pd.concat([good, good.assign(said=1 - y, seed=2)[::-1]], ignore_index=True)
    run = evaluate_predictions("sick", y_pred="said", ids="case", runs="seed", X=log)
    assert list(run.scores()) == [1, 0]
    failure(mc.assert_confusion, run, min_class_recall=0.6)
    with refused("only one has the ids C0"):
        evaluate_predictions("sick", y_pred="said", ids="case", runs="seed", X=log[1:])
    with refused("y_true differs"):
        evaluate_predictions("sick", y_pred="said", runs="seed", X=log)
    assert np.array_equal(run.each_run[1].scores(), [0])
