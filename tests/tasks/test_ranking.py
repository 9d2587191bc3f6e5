import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GroupKFold

import pytest_modelcheck as mc

from support import failure, refused

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(480, 3)), columns=list("abc"))
y = pd.Series(np.digitize(X["a"] + rng.normal(size=480) / 2, [0, 1]))
QUERIES = pd.Series(rng.permutation(480) // 12).map("q{}".format)
RANKERS = {
    "lightgbm": ("LGBMRanker", {"n_estimators": 9, "verbose": -1, "n_jobs": 1}, "group"),
    "xgboost": ("XGBRanker", {"n_estimators": 9, "n_jobs": 1}, "group"),
    "catboost": (
        "CatBoostRanker",
        {"iterations": 9, "verbose": 0, "allow_writing_files": False},
        "group_id",
    ),
}


@pytest.mark.parametrize("library", RANKERS)
def test_a_ranker_gets_its_queries_though_rows_are_shuffled(library):
    name, params, keyword = RANKERS[library]
    make, expected = getattr(pytest.importorskip(library), name), []
    numbers = pd.Series(pd.factorize(QUERIES)[0])
    for fit, test in GroupKFold(2).split(X, y, QUERIES):
        order = numbers[fit].sort_values(kind="stable")
        told = order.to_numpy() if keyword == "group_id" else order.value_counts().sort_index()
        model = make(**params, random_state=0).fit(
            X.loc[order.index], y[order.index], **{keyword: told}
        )
        queries = (rows for _, rows in X.loc[test].groupby(QUERIES))
        expected.append(
            np.mean([ndcg_score([y[q.index]], [model.predict(q)], k=10) for q in queries])
        )
    model = make(**params, random_state=0)
    assert mc.evaluate(model, X, y, groups=QUERIES, cv=2).scores() == pytest.approx(expected)
    mc.assert_cv_score(model, X, y, 0.8, groups=QUERIES, cv=2, sample_weight=numbers + 1)
    with refused("pass groups= with the query"):
        mc.evaluate(model, X, y)


@pytest.mark.parametrize("model", [Ridge(), LogisticRegression()])
def test_any_model_can_rank_and_must_beat_a_random_order(model):
    result = mc.assert_beats_dummy(model, X, y, groups=QUERIES, task="ranking")
    assert "a random order" in result.message
    failure(mc.assert_beats_dummy, model, X[["b", "c"]], y, groups=QUERIES, task="ranking")


def test_given_scores():
    run = mc.evaluate_predictions(y, y_score=X["a"], groups=QUERIES, task="ranking")
    mc.assert_cv_score(run, at_least=0.9)
    with refused("does not suit a ranking task"):
        run.scores("r2")


def test_a_training_function_gets_whole_queries_on_both_sides():
    calls = []

    def train(X, y, groups, validation, validation_groups):
        calls.extend([(X, groups), (validation[0], validation_groups)])
        return Ridge().fit(X, y)

    mc.assert_cv_score(train, X, y, 0.8, groups=QUERIES, task="ranking", cv=2)
    assert len(calls) == 4
    for rows, queries in calls:
        assert queries.tolist() == QUERIES[rows.index].tolist()
        assert (queries != queries.shift()).sum() == queries.nunique() == len(rows) / 12


@pytest.mark.parametrize(("truth", "name"), [(y, "y_pred"), (y > 1, "y_score")])
def test_the_metric_makes_given_scores_a_ranking(truth, name):
    run = mc.evaluate_predictions(truth, groups=QUERIES, **{name: X["a"]})
    declared = mc.evaluate_predictions(truth, y_pred=X["a"], groups=QUERIES, task="ranking")
    assert mc.assert_cv_score(run, scoring="ndcg", at_least=0.8).value == declared.scores()[0]
    backwards = mc.evaluate_predictions(truth, groups=QUERIES, **{name: -X["a"]})
    failure(mc.assert_cv_score, backwards, scoring="ndcg", at_least=0.8)


@pytest.mark.parametrize(
    ("truth", "name"), [(y, "y_score"), (y / 2, "y_score"), (y > 1, "y_pred"), (y, "y_pred")]
)
def test_or_else_the_error_names_the_task(truth, name):
    with refused('task="ranking"'):
        mc.evaluate_predictions(truth, **{name: X["a"]}).scores("ndcg")
