"""Every container gives the same score, and bad input is refused by name."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer, mean_squared_error, roc_auc_score
from sklearn.model_selection import KFold, LeaveOneOut, LeavePOut, cross_val_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pytest_modelcheck import assert_auc_at_least, assert_cv_score, evaluate

from support import Threshold, cancer, load, logistic, noise, refused

X, y = cancer()
TEXT = np.where(y, "M", "B")


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series(TEXT, dtype="str"),
        pd.Series(TEXT, dtype="str").values,
        pd.Series(TEXT, dtype="string"),
        pd.Series(TEXT, dtype="category"),
        pd.Series(y, dtype="Int64"),
        pd.Series(y == 1, dtype="boolean"),
        pd.DataFrame({"y": TEXT}),
        pl.Series(TEXT),
        pl.DataFrame({"y": y}),
        TEXT.tolist(),
        tuple(y.tolist()),
        y.astype(float),
        y[:, None],
        y.astype(object),
    ],
    ids=lambda labels: f"{type(labels).__name__}-{getattr(labels, 'dtype', '')}",
)
def test_labels_in_any_container(labels):
    plain, found = evaluate(GaussianNB(), X, y), evaluate(GaussianNB(), X, labels)
    for metric in ("accuracy", "roc_auc"):
        np.testing.assert_array_equal(found.scores(metric), plain.scores(metric))


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "wrap",
    [
        pd.DataFrame,
        pl.DataFrame,
        np.asfortranarray,
        np.ndarray.tolist,
        read_only,
        sparse.coo_matrix,
        sparse.csc_array,
        sparse.lil_matrix,
        sparse.dok_array,
    ],
)
def test_features_in_any_container(wrap):
    expected = cross_val_score(MultinomialNB(), X, y, cv=3)
    found = assert_cv_score(MultinomialNB(), wrap(X), y, 0.5, cv=3)
    np.testing.assert_array_equal(found.scores, expected)


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series])
def test_texts(wrap):
    texts = [f"{'good fine' if label else 'bad poor'} word{i % 7}" for i, label in enumerate(y)]
    model = make_pipeline(CountVectorizer(), MultinomialNB())
    assert assert_cv_score(model, wrap(texts), y, 0.99, cv=3).value == 1


def test_a_precomputed_kernel():
    scaled = StandardScaler().fit_transform(X)
    model, kernel = SVC(kernel="precomputed"), scaled @ scaled.T
    evaluation = evaluate(model, kernel, y, cv=3)
    np.testing.assert_array_equal(evaluation.scores(), cross_val_score(model, kernel, y, cv=3))
    assert evaluation.scores(train=True).min() > 0.98
    with refused("must be square"):
        evaluate(model, X, y)


def test_metadata_routing():
    weights = np.where(y, 9.0, 1.0)
    plain = evaluate(logistic(), X, y, cv=3, sample_weight=weights).scores()
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=False),
            LogisticRegression().set_fit_request(sample_weight=True),
        )
        np.testing.assert_array_equal(
            evaluate(model, X, y, cv=3, sample_weight=weights).scores(), plain
        )
        assert evaluate(logistic(), X, y, cv=3, sample_weight=weights).scores().min() > 0.9
        assert evaluate(model, X, y, cv=3, params={"sample_weight": weights}).scores().min() > 0.9
        assert evaluate(logistic(), X, y, groups=np.arange(len(y)) // 3).scores().min() > 0.9


class MixinLast(BaseEstimator, ClassifierMixin):
    def fit(self, X, y):
        self.inner_ = GaussianNB().fit(X, y)
        return self

    def predict(self, X):
        return self.inner_.predict(X)


class Duck:
    fit, predict = MixinLast.fit, MixinLast.predict


class DuckRegressor:
    def fit(self, X, y):
        self.inner = Ridge().fit(X, y)

    def predict(self, X):
        return self.inner.predict(X)[:, None]


@pytest.mark.parametrize(
    "model", [MixinLast(), Duck(), make_pipeline(StandardScaler(), MixinLast())]
)
def test_a_classifier_is_evaluated_as_one(model):
    assert assert_cv_score(model, *load("iris"), 0.9, cv=3).metric == "accuracy"


def test_a_duck_typed_regressor():
    assert assert_cv_score(DuckRegressor(), *load("diabetes"), 0.3, cv=3).metric == "r2"


def test_user_code_gets_y_under_its_index():
    class Aligned(TransformerMixin, BaseEstimator):
        def fit(self, X, y):
            assert X.index.equals(y.index)
            assert y.name == "target"
            return self

        def transform(self, X):
            return X

    assert_cv_score(make_pipeline(Aligned(), GaussianNB()), *cancer(frame=True), 0.9, cv=3)


def test_the_auc_is_the_same_in_any_order():
    evaluation = evaluate(logistic(), X[:, :2], y + 1, cv=3, pos_label=1)
    for name in ("average_precision", "roc_auc"):
        expected = cross_val_score(logistic(), X[:, :2], y + 1, cv=3, scoring=name)
        np.testing.assert_allclose(evaluation.scores(name), expected, atol=1e-9)


@pytest.mark.parametrize("names", [(1, 2), ("ok", "fraud")])
def test_the_positive_class_is_never_guessed(names):
    labels = np.array(names)[y]
    for scoring in ("f1", make_scorer(f1_score)):
        with refused(rf"{names[1]!r} \(212 rows\).*pos_label"):
            assert_cv_score(GaussianNB(), X, labels, 0.5, scoring=scoring)
    for positive in names:
        scorer = make_scorer(f1_score, pos_label=positive)
        expected = cross_val_score(GaussianNB(), X, labels, cv=3, scoring=scorer)
        evaluation = evaluate(GaussianNB(), X, labels, cv=3, pos_label=positive)
        np.testing.assert_allclose(evaluation.scores("f1"), expected)
        np.testing.assert_allclose(evaluation.scores(scorer), expected)
    with refused("not among the labels"):
        evaluate(GaussianNB(), X, labels, pos_label="other")


@pytest.mark.parametrize(
    ("scoring", "message"),
    [
        (make_scorer(mean_squared_error), "greater_is_better=False"),
        (make_scorer(f1_score, greater_is_better=False), "worst model highest"),
        (make_scorer(roc_auc_score), "hard labels"),
        (f1_score, "not a scorer"),
        ("acuracy", "Try 'accuracy'"),
        (["f1", "recall"], "assert_metrics"),
        (lambda model, X, y: float("nan"), "nan on fold 1"),
        (lambda model, X, y: {"a": 1}, "one number"),
    ],
)
def test_bad_scoring(scoring, message):
    with refused(message):
        evaluate(GaussianNB(), X, y, cv=2).scores(scoring)


def test_a_metric_for_another_task():
    with refused("does not suit a multiclass task. Try 'f1_macro'"):
        assert_cv_score(GaussianNB(), *load("iris"), 0.5, scoring="f1")
    with refused("does not suit a regression task"):
        assert_cv_score(Ridge(), X, y, 0.5, scoring="accuracy")


def test_hard_labels_have_no_auc():
    with refused("needs decision_function or predict_proba, which Threshold"):
        assert_auc_at_least(Threshold(), X, y, 0.6)


@pytest.mark.parametrize("scoring", ["roc_auc", "f1", "recall", "balanced_accuracy", "f1_macro"])
def test_a_fold_without_a_class(scoring):
    order = np.argsort(y, kind="stable")
    with refused("fold 1 has no rows of class 1"):
        assert_cv_score(GaussianNB(), X[order], y[order], 0.1, scoring=scoring, cv=KFold(4))


def test_a_class_missing_from_training():
    X, y = load("iris")
    cv = [(np.r_[0:40, 100:140], np.r_[40:60, 140:150])]
    for model in (GaussianNB(), logistic()):
        evaluation = evaluate(model, X, y, cv=cv)
        table = evaluation.predictions()
        assert (table["score_1"] == 0).all()
        assert (table["score_2"][table["truth"] == 2] > 0.9).all()
        assert evaluation.scores("log_loss")[0] > 10
        assert evaluation.scores("average_precision")[0] < 0.8


@pytest.mark.parametrize(("model", "scoring"), [(GaussianNB(), "roc_auc"), (Ridge(), "r2")])
def test_leave_one_out_is_never_pooled(model, scoring):
    with refused("never pooled"):
        assert_cv_score(model, X[::12], y[::12], 0.1, scoring=scoring, cv=LeaveOneOut())


def test_a_fit_that_raises_names_its_fold():
    class Fragile(Threshold):
        def fit(self, X, y):
            if 0 not in X[:, 1]:
                raise ZeroDivisionError("boom")
            return super().fit(X, y)

    marked = np.column_stack([X[:, 0], np.arange(len(X)) - 300])
    with pytest.raises(ZeroDivisionError, match="boom") as caught:
        assert_cv_score(Fragile(), marked, y, 0.1, cv=KFold(3))
    assert "fold 2 of 3" in caught.value.__notes__[0]


def test_predictions_with_nan():
    class Gappy(LinearRegression):
        def predict(self, X):
            return np.where(np.arange(len(X)) == 3, np.nan, 0)

    with refused(r"(?s)NaN or infinity in 1 of.*fold 1"):
        assert_cv_score(Gappy(), X, X[:, 0], scoring="mae", at_most=1e9)


def test_a_constant_target():
    with refused("constant target"):
        assert_cv_score(Ridge(), X, np.full(len(X), 0.1), 0.5)


def test_indexes_in_another_order():
    frame, labels = cancer(frame=True)
    with refused("different order"):
        evaluate(GaussianNB(), frame, labels.sample(frac=1, random_state=0))
    with refused("X and sample_weight have the same index"):
        evaluate(GaussianNB(), frame, labels, sample_weight=(labels + 1)[::-1])
    assert evaluate(GaussianNB(), frame.set_axis(frame.index + 1000), labels).scores().min() > 0.8


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": y[:-1]}, "X has 569 rows, but y has 568"),
        ({"y": np.where(np.arange(569) < 7, np.nan, y)}, "missing or not finite in 7 of 569"),
        ({"y": [None, *TEXT[1:]]}, "missing"),
        ({"y": [1, *TEXT[1:].tolist()]}, "all numbers or all text"),
        ({"y": X[:, 0]}, "continuous"),
        ({"y": np.zeros(569)}, "only one class"),
        ({"y": np.r_[1, np.zeros(568)]}, "has only 1 row"),
        ({"y": None}, "y is missing"),
        ({"X": X[:0], "y": y[:0]}, "no rows"),
        ({"X": "data.csv"}, "must have rows"),
        ({"model": GaussianNB}, "is a class"),
        ({"model": X}, "no fit method"),
        ({"model": Ridge(), "y": TEXT}, "regressor"),
        ({"model": GaussianNB().fit(X, y)}, 'cv="prefit".*cv=10'),
        ({"model": KNeighborsClassifier(), "sample_weight": y + 1}, "does not take"),
        ({"model": logistic(), "params": {"sample_weight": y}}, "STEP__sample_weight"),
        ({"sample_weight": y - 1}, "none negative"),
        ({"cv": "prefit"}, "not fitted"),
        ({"cv": 1}, "too few"),
        ({"cv": 5.0}, "not a share"),
        ({"cv": "loo"}, "not understood"),
        ({"cv": 600}, "cannot split"),
        ({"cv": LeavePOut(3)}, "the limit"),
        ({"cv": iter([])}, "spent"),
        ({"cv": [(np.arange(400), np.arange(300, 569))]}, "100 rows that it also trains on"),
        ({"cv": [(np.arange(400), np.arange(400, 600))]}, "row positions"),
        ({"cv": [(np.arange(400), [])]}, "no test rows"),
        ({"train": (X, y)}, 'goes with cv="prefit"'),
    ],
)
def test_bad_input(change, message):
    with refused(message):
        evaluate(**{"model": GaussianNB(), "X": X, "y": y} | change)


def test_a_frozen_predictor():
    X, y = noise()
    frozen = FrozenEstimator(KNeighborsClassifier(1).fit(X, y))
    for model in (frozen, make_pipeline("passthrough", frozen)):
        with refused('cv="prefit"'):
            assert_cv_score(model, X, y, 0.9)
    scaler = FrozenEstimator(StandardScaler().fit(X))
    assert evaluate(make_pipeline(scaler, GaussianNB()), X, y).scores().mean() < 0.62


def test_what_a_copy_would_remember_is_refused():
    X, y = noise()
    voters = VotingClassifier([("knn", KNeighborsClassifier(1))], voting="soft").fit(X, y)
    for model in (
        CalibratedClassifierCV(FrozenEstimator(voters)),
        make_pipeline(FrozenEstimator(voters), GaussianNB()),
    ):
        with refused("FrozenEstimator"):
            assert_cv_score(model, X, y, 0.9)

    class Wrapper:
        def __init__(self):
            self.net = RandomForestClassifier(3, warm_start=True)

        def fit(self, X, y):
            self.net.fit(X, y)
            return self

        def predict(self, X):
            return self.net.predict(X)

    assert evaluate(Wrapper(), X, y).scores().mean() < 0.62
    with refused("copies keep state"):
        assert_cv_score(Wrapper().fit(X, y), X, y, 0.9)


def test_a_regressor_that_is_no_base_estimator():
    class Foreign(DuckRegressor):
        classes_ = ()
        _estimator_type = "regressor"

    assert assert_cv_score(Foreign(), X, y, 0.3).metric == "r2"
