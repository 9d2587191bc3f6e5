"""For every task and for native boosters, a score is what the model's own methods give."""

import importlib.util
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity
from sklearn.svm import LinearSVC

from pytest_modelcheck import GateUsageError, evaluate, evaluate_predictions
from pytest_modelcheck.metrics import metric

ROWS, TRAIN, TEST = 160, np.arange(96), np.arange(96, 160)
QUIET = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "random_seed": 0}
LIBRARIES = [name for name in ("lightgbm", "xgboost", "catboost") if importlib.util.find_spec(name)]
for library in LIBRARIES:  # before any run of pytester, which forgets what it imports
    importlib.import_module(library)


class Case:
    """Twenty queries of eight rows, in any order on each side of the split."""

    def __init__(self, seed, weighted, as_text):
        rng = np.random.default_rng(seed)
        self.X = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=["rate", "net income", "age"])
        self.signal = (self.X["rate"] + rng.normal(size=ROWS) / 2).to_numpy()
        self.grade = np.digitize(self.signal, [-0.5, 0.5])
        order = np.concatenate([rng.permutation(TRAIN), rng.permutation(TEST)])
        names = rng.permutation(20)
        self.query = np.array([f"q{n:02}" for n in names] if as_text else names)[order // 8]
        self.weights = rng.uniform(0.5, 3, 20)[order // 8] if weighted else None
        self.columns = rng.permutation(self.X.columns).tolist()

    def weights_of(self, rows):
        return None if self.weights is None else self.weights[rows]

    def ndcg(self, y, scores):
        parts = [np.flatnonzero(self.query[TEST] == q) for q in np.unique(self.query[TEST])]
        found = [metrics.ndcg_score([y[TEST][rows]], [scores[rows]], k=10) for rows in parts]
        weights = self.weights_of(TEST[[rows[0] for rows in parts]])
        return np.average(found, weights=weights)


cases = st.builds(Case, st.integers(0, 99), st.booleans(), st.booleans())
labels = st.sampled_from([(0, 1), (1, -1), ("ok", "odd"), (False, True), (7, 3)])


def ours(model, case, y, scoring, **options):
    run = evaluate(model, case.X, y, cv=[(TRAIN, TEST)], sample_weight=case.weights, **options)
    return run.scores(scoring)[0]


def fitted(model, case, y=None):
    weights = {} if case.weights is None else {"sample_weight": case.weights[TRAIN]}
    return clone(model).fit(case.X.iloc[TRAIN], None if y is None else y[TRAIN], **weights)


DETECTORS = [IsolationForest(n_estimators=5, random_state=0), KernelDensity(), PCA(2)]
DETECTORS += [GaussianMixture(random_state=0)]


@given(cases, labels, st.sampled_from(DETECTORS))
def test_anomalies(case, names, model):
    odd = np.abs(case.X).max(axis=1).to_numpy() > 1.6
    try:
        found = ours(
            model, case, np.take(names, odd), "roc_auc", task="anomaly", pos_label=names[1]
        )
    except GateUsageError as refusal:
        reason = str(refusal)
    else:
        scores = -fitted(model, case).score_samples(case.X.iloc[TEST])
        expected = metrics.roc_auc_score(odd[TEST], scores, sample_weight=case.weights_of(TEST))
        assert found == pytest.approx(expected)
        return
    assert "fit does not take it" in reason


@given(cases, st.sampled_from([Ridge(), LogisticRegression(), LinearSVC()]))
def test_ranking(case, model):
    y = np.minimum(case.grade, 1) if isinstance(model, LinearSVC) else case.grade
    own, X = fitted(model, case, y), case.X.iloc[TEST]
    if hasattr(own, "predict_proba"):
        scores = own.predict_proba(X) @ own.classes_
    else:
        scores = getattr(own, "decision_function", own.predict)(X)
    found = ours(model, case, y, "ndcg", task="ranking", groups=case.query)
    assert found == pytest.approx(case.ndcg(y, scores))


@given(cases)
def test_clusters_and_several_labels(case):
    model, X, weights = KMeans(3, random_state=0), case.X.iloc[TEST], case.weights_of(TEST)
    expected = metrics.silhouette_samples(X, fitted(model, case).predict(X))
    assert ours(model, case, None, "silhouette") == pytest.approx(np.average(expected, 0, weights))
    Y = (case.X.to_numpy() + case.signal[:, None] > 0).astype(int)
    said = fitted(RidgeClassifier(), case, Y).predict(X)
    expected = metrics.f1_score(Y[TEST], said, average="macro", sample_weight=weights)
    assert ours(RidgeClassifier(), case, Y, "f1_macro") == pytest.approx(expected)


OBJECTIVES = {
    "lightgbm": ("binary", "multiclass", "regression", "lambdarank"),
    "xgboost": ("binary:logistic", "multi:softprob", "reg:squarederror", "rank:ndcg"),
    "catboost": ("Logloss", "MultiClass", "RMSE", "QueryRMSE"),
}


def native(library, kind):
    """A training function, and how a user asks what it returns."""
    module, objective = importlib.import_module(library), OBJECTIVES[library][kind]
    classes = {"num_class": 3} if kind == 1 else {}

    def train(X, y, sample_weight, groups):
        _, queries, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        if library == "catboost":
            rows = module.Pool(X, y, weight=sample_weight, group_id=queries if kind == 3 else None)
            return module.train(rows, {"loss_function": objective, "iterations": 4, **QUIET})
        settings = {"objective": objective, "verbosity": 0, "nthread": 1, **classes}
        if library == "lightgbm":
            rows = module.Dataset(X, y, weight=sample_weight, group=sizes if kind == 3 else None)
            return module.train(settings | {"verbosity": -1, "min_data": 5}, rows, 4)
        extra = {"qid": queries} if kind == 3 else {"weight": sample_weight}
        return module.train(settings, module.DMatrix(X, y, **extra), 4)

    def ask(booster, X):
        if library == "catboost":
            return booster.predict(X, "Probability" if kind < 2 else "RawFormulaVal")
        return booster.predict(module.DMatrix(X) if library == "xgboost" else X)

    return train, ask


@pytest.mark.parametrize("kind", range(4), ids=["binary", "classes", "numbers", "ranking"])
@pytest.mark.parametrize("library", LIBRARIES)
@settings(max_examples=6)
@given(cases)
def test_native_boosters_in_any_order_of_columns(library, kind, case):
    y = [np.minimum(case.grade, 1), case.grade, case.signal, case.grade][kind]
    train, ask = native(library, kind)
    rows = TRAIN[np.argsort(case.query[TRAIN], kind="stable")] if kind == 3 else TRAIN
    booster = train(case.X.iloc[rows], y[rows], case.weights_of(rows), case.query[rows])
    said, weights = ask(booster, case.X.iloc[TEST]), case.weights_of(TEST)
    scoring = ["log_loss", "log_loss", "r2", "ndcg"][kind]
    if kind == 3:
        expected = case.ndcg(y, said)
    else:
        by_hand = metrics.log_loss if kind < 2 else metrics.r2_score
        with warnings.catch_warnings(action="ignore"):  # single precision does not sum to one
            expected = by_hand(y[TEST], said, sample_weight=weights)
    options = {"task": "ranking"} if kind == 3 else {}
    trained = ours(train, case, y, scoring, groups=case.query, **options)
    X, options = case.X.iloc[TEST][case.columns], {"groups": case.query[TEST]}
    as_it_is = evaluate(booster, X, y[TEST], cv="prefit", sample_weight=weights, **options)
    assert (trained, as_it_is.scores(scoring)[0]) == pytest.approx((expected, expected), abs=1e-6)


texts = st.text("abC .", min_size=1, max_size=4)
pairs = st.one_of(
    st.lists(st.tuples(values, values), min_size=4, max_size=12)
    for values in (
        texts,
        st.integers(-3, 9),
        st.booleans(),
        st.floats(-9, 9).map(lambda v: v % 1 + 0.1),
    )
)
containers = st.sampled_from([list, np.array, pd.Series, lambda v: pd.DataFrame({"y": v})])


@settings(max_examples=120)
@given(pairs, containers, st.booleans(), st.booleans())
def test_a_users_metric_gets_what_went_in_and_came_out(rows, container, by_model, as_scorer):
    truth, said = map(list, zip(*rows, strict=True))
    got = []

    def own(y_true, y_pred):
        got.append([np.asarray(y_true).tolist(), np.asarray(y_pred).tolist()])
        return 0.0

    task = "regression" if isinstance(truth[0], float) else "classification"
    if by_model:
        X = np.arange(len(rows))[:, None]
        run = evaluate(
            lambda X: [said[i] for i in X[:, 0]], X, container(truth), cv="prefit", task=task
        )
    else:
        run = evaluate_predictions(container(truth), y_pred=container(said), task=task)
    run.scores(metrics.make_scorer(own) if as_scorer else metric(better="higher")(own))
    assert got == [[truth, said]]


@given(labels, st.booleans())
def test_a_users_metric_gets_anomalies_in_their_own_labels(names, as_scorer):
    case, got = Case(0, False, False), []
    y = np.take(names, np.abs(case.X).max(axis=1).to_numpy() > 1.6)

    def own(y_true, y_pred):
        got.append([y_true.tolist(), y_pred.tolist()])
        return 0.0

    scoring = metrics.make_scorer(own) if as_scorer else metric(better="higher")(own)
    ours(DETECTORS[0], case, y, scoring, pos_label=names[1])
    flagged = fitted(DETECTORS[0], case).predict(case.X.iloc[TEST]) == -1
    assert got == [[y[TEST].tolist(), np.take(names, flagged).tolist()]]
