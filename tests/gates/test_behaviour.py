import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor, ExtraTreeClassifier

from pytest_modelcheck import (
    assert_cv_score,
    assert_deployable,
    assert_invariant,
    assert_monotonic,
    assert_seed_stable,
    evaluate_predictions,
)

from support import cancer, failure, load, logistic, refused

X, y = load("diabetes", frame=True)


def swap_sex(rows):
    rows["sex"] = -rows["sex"]
    return rows


def test_invariance(session):
    blind = make_pipeline(
        make_column_transformer(("drop", ["sex"]), remainder="passthrough"), Ridge()
    )
    before = X.copy()
    assert_cv_score(blind, X, y, 0.3)
    assert assert_invariant(blind, X, y, change=swap_sex).value == 0
    assert session.fits["run"] == 10
    result = failure(assert_invariant, Ridge(), X, y, change=swap_sex)
    assert result.value == 1
    assert f"row {result.details['rows'][0]}: " in result.message
    assert_invariant(Ridge(), X, y, change=swap_sex, tolerance=20)
    assert X.equals(before)


def test_invariance_of_a_text_classifier():
    texts = [f"{'good' if row % 2 else 'bad'} film {row}" for row in range(60)]
    labels = ["no", "yes"] * 30

    def shout(rows):
        return [text.upper() for text in rows]

    assert_invariant(make_pipeline(CountVectorizer(), MultinomialNB()), texts, labels, change=shout)
    picky = make_pipeline(CountVectorizer(lowercase=False), MultinomialNB())
    assert "became" in failure(assert_invariant, picky, texts, labels, change=shout).message
    assert_invariant(picky, texts, labels, change=shout, max_changed=0.9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X, "leaves X as it is"),
        (lambda X: None, "returned None"),
        (lambda X: X[1:], "must return"),
    ],
)
def test_a_change_that_tests_nothing(change, message):
    with refused(message):
        assert_invariant(Ridge(), X, y, change=change)


@pytest.mark.parametrize(
    ("features", "bmi"),
    [
        (X, "bmi"),
        (X.to_numpy(), 2),
        (X.to_numpy().tolist(), 2),
        (pl.DataFrame(X.to_dict("list")), "bmi"),
    ],
)
def test_monotonic_in_any_container(features, bmi):
    assert assert_monotonic(Ridge(), features, y, feature=bmi, cv=2).value == 0
    assert (
        failure(assert_monotonic, Ridge(), features, y, feature=bmi, increasing=False, cv=2).value
        == 1
    )


def test_a_constraint_makes_trees_monotonic():
    free = HistGradientBoostingRegressor(max_iter=15)
    assert "at bmi = " in failure(assert_monotonic, free, X, y, feature="bmi", cv=2).message
    bound = HistGradientBoostingRegressor(max_iter=15, monotonic_cst={"bmi": 1})
    assert_monotonic(bound, X, y, feature="bmi", cv=2)
    assert_monotonic(DecisionTreeRegressor(max_depth=3), X, y, feature="bmi", max_violations=0.9)


def test_a_classifier_is_monotonic_in_its_positive_class():
    features, labels = cancer(frame=True)
    data = logistic(), features, np.where(labels, "M", "B")
    assert_monotonic(*data, feature="worst radius", pos_label="M", cv=2)
    failure(assert_monotonic, *data, feature="worst radius", pos_label="B", cv=2)
    with refused("pos_label"):
        assert_monotonic(*data, feature="worst radius")
    for column, message in ((1.0, "is constant"), (pd.Series(["a", "b"] * 221), "has no order")):
        with refused(message):
            assert_monotonic(Ridge(), X.assign(extra=column), y, feature="extra")


def test_explicit_seeds_are_varied_too():
    features, labels = load("wine")
    lucky = ExtraTreeClassifier(max_depth=1, random_state=3)
    result = failure(assert_seed_stable, lucky, features, labels)
    assert result.value == pytest.approx(np.ptp(result.scores))
    assert result.scores[0] == assert_cv_score(lucky, features, labels, 0.1).value
    assert_seed_stable(lucky, features, labels, max_spread=result.value)
    assert assert_seed_stable(GaussianNB(), features, labels, seeds=[1, 2, 3]).value == 0
    with refused("seeds must be"):
        assert_seed_stable(lucky, features, labels, seeds=1)


class Forgetful(Ridge):
    def __getstate__(self):
        return {**self.__dict__, "intercept_": 0.0}


class Slow(Ridge):
    def predict(self, X):
        time.sleep(0.02)
        return super().predict(X)


def test_deployable():
    size = assert_deployable(Ridge(), X, y, max_bytes=10**6, max_latency=30).details["bytes"]
    assert "size in bytes" in failure(assert_deployable, Ridge(), X, y, max_bytes=size - 1).headline
    assert failure(assert_deployable, Slow(), X, y, max_latency=0.001).details["latency"] >= 0.02
    local = make_pipeline(FunctionTransformer(lambda X: X), Ridge())
    assert "does not survive pickling" in failure(assert_deployable, local, X, y).headline
    assert "loses state" in failure(assert_deployable, Forgetful(), X, y).message
    failure(assert_deployable, Forgetful().fit(X, y), X, y, cv="prefit")
    with refused("needs the model itself"):
        assert_deployable(evaluate_predictions(y, y_pred=y))


def test_a_narrow_dip_is_found():
    x = np.linspace(0, 1, 2000)
    target = 10 * x - 5 * (abs(x - 0.5) < 0.01)
    failure(assert_monotonic, DecisionTreeRegressor(), x[:, None], target, feature=0, cv=0.2)
    with refused("True or False"):
        assert_monotonic(Ridge(), X, y, feature="bmi", increasing=-1)


def test_monotonic_on_records():
    model = make_pipeline(DictVectorizer(), Ridge())
    failure(assert_monotonic, model, X.to_dict("records"), y, feature="bmi", increasing=False, cv=2)


def test_a_seed_by_another_name():
    class Gamble(Ridge):
        def __init__(self, seed=1):
            super().__init__()
            self.seed = seed

        def predict(self, X):
            return super().predict(X) * np.random.default_rng(self.seed).random() * 2

    failure(assert_seed_stable, Gamble(), X, y)
    assert "Every seed scored the same" in assert_seed_stable(Ridge(), X, y).notes[0]
