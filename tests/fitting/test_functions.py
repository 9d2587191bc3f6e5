"""A function `train(X, y)` as the model."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeRegressor, ExtraTreeClassifier

import pytest_modelcheck as mc
from pytest_modelcheck import evaluate

from support import cancer, failure, load, refused

X, y = cancer(frame=True)


def lightgbm_booster(X, y, *, seed, validation, objective="binary", **more):
    lightgbm = pytest.importorskip("lightgbm")
    params = {"objective": objective, "seed": seed, "verbose": -1, "num_threads": 1, **more}
    stop, watched = lightgbm.early_stopping(3, verbose=False), lightgbm.Dataset(*validation)
    return lightgbm.train(params, lightgbm.Dataset(X, y), 15, [watched], callbacks=[stop])


def xgboost_booster(X, y, *, seed, validation):
    xgboost = pytest.importorskip("xgboost")
    params = {"objective": "binary:logistic", "seed": seed, "subsample": 0.5, "nthread": 1}
    watched = {"evals": [(xgboost.DMatrix(*validation), "v")], "early_stopping_rounds": 2}
    return xgboost.train(params, xgboost.DMatrix(X, y), 10, verbose_eval=False, **watched)


def torch_loop(X, y):
    torch = pytest.importorskip("torch")
    tensor = lambda rows: torch.tensor(((rows - X.mean()) / X.std()).to_numpy()).float()  # noqa: E731
    network, features = torch.nn.Linear(X.shape[1], 2), tensor(X)
    optimiser = torch.optim.SGD(network.parameters(), lr=0.3)
    for _ in range(20):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(features), torch.tensor(y.to_numpy())).backward()
        optimiser.step()
    return lambda rows: network(tensor(rows)).softmax(dim=1)


@pytest.mark.parametrize(
    "train", [partial(lightgbm_booster, feature_fraction=0.3), xgboost_booster, torch_loop]
)
def test_native_training_code(train):
    run = evaluate(train, X, y, cv=3)
    assert "at 0.5" in mc.assert_cv_score(run, at_least=0.9).notes[0]
    mc.assert_auc_at_least(run, threshold=0.97)
    mc.assert_no_overfit_gap(run, max_gap=0.1)
    failure(mc.assert_seed_stable, run, scoring="log_loss", seeds=2, max_spread=1e-6)
    eager = evaluate(train, X, y, cv=3, decision_threshold=0.1)
    assert eager.scores("recall").mean() > run.scores("recall").mean()
    assert list(eager.scores("roc_auc")) == list(run.scores("roc_auc"))


def test_probabilities_of_several_classes():
    train = partial(lightgbm_booster, objective="multiclass", num_class=3)
    mc.assert_metrics(train, *load("wine"), cv=3, at_least={"accuracy": 0.8, "roc_auc_ovr": 0.9})
    assert mc.assert_cv_score(train, *load("wine"), 0.8, cv=3).metric == "accuracy"


def naive(X, y, smoothing=1e-9):
    return GaussianNB(var_smoothing=smoothing).fit(X, y)


def test_its_scores_are_those_of_a_loop_by_hand():
    def train(X, y):
        fitted = naive(X, y == "ill")
        return lambda rows: fitted.predict_proba(rows)[:, 1]

    expected = [
        roc_auc_score(y[test], naive(X.iloc[fit], y[fit]).predict_proba(X.iloc[test])[:, 1])
        for fit, test in StratifiedKFold(3).split(X, y)
    ]
    text = y.map({1: "ill", 0: "well"})
    assert evaluate(train, X, text, cv=3, pos_label="ill").scores("roc_auc") == pytest.approx(
        expected, abs=1e-3
    )
    assert evaluate(naive, X, text, cv=3, pos_label="ill").scores("roc_auc") == pytest.approx(
        expected, abs=1e-3
    )


def test_it_works_in_every_gate_that_refits(fitted_pipeline):
    curve = {"param_name": "smoothing", "param_range": [1e-9, 9], "cv": 3}
    mc.assert_validation_curve(naive, X, y, **curve)
    failure(mc.assert_validation_curve, partial(naive, smoothing=9), X, y, **curve)
    mc.assert_learning_curve(naive, X, y, at_least=0.9, cv=3)
    mc.assert_better_than(naive, partial(naive, smoothing=9), X, y)
    mc.assert_deployable(lambda X, y: naive(X, y), X, y, max_bytes=9000)
    mc.assert_auc_at_least(fitted_pipeline(naive, X[:400], y[:400]), X[400:], y[400:], 0.9)
    mc.assert_auc_at_least(naive(X, y).predict_proba, X, y, 0.9, cv="prefit")
    with refused("nothing was tested"):
        mc.assert_seed_stable(naive, X, y, cv=2)


def test_the_seed_is_ours_unless_a_partial_sets_it():
    def train(X, y, seed=99):
        return ExtraTreeClassifier(random_state=seed).fit(X, y)

    def seed(model, X, y):
        return model.trained_.random_state

    assert list(evaluate(train, X, y, cv=3).scores(seed)) == [0, 1, 2]
    assert list(evaluate(partial(train, seed=7), X, y, cv=2).scores(seed)) == [7, 7]
    failure(mc.assert_seed_stable, partial(train, seed=7), X, y, cv=2, max_spread=0.001)


@pytest.mark.parametrize("rule", ["rows", "groups", "time", "row order"])
def test_validation_rows_come_from_the_training_rows_by_the_same_rules(rule):
    table = pd.DataFrame(
        {"row": np.arange(200), "key": np.arange(200) // 4, "y": np.arange(200.0) / 3}
    )
    table, calls = table if rule == "row order" else table.sample(frac=1, random_state=0), []
    options = {"rows": {}, "row order": {"cv": TimeSeriesSplit(3)}}.get(rule, {rule: table["key"]})

    def train(X, y, validation, sample_weight, groups):
        assert (X["row"] / 3).tolist() == y.tolist() == (sample_weight - 1).round(
            9
        ).tolist() or np.allclose(y, sample_weight - 1)
        assert (groups is None) if rule != "groups" else groups.tolist() == X["key"].tolist()
        calls.append((X, validation[0]))
        return Ridge().fit(X, y)

    scored = evaluate(train, table, "y", sample_weight=table["y"] + 1, **options).predictions()
    for (fit, aside), (_, test) in zip(calls, scored.groupby("fold"), strict=True):
        assert not set(aside["row"]) & {*fit["row"], *table["row"].iloc[test["row"]]}
        assert 0.1 < len(aside) / (len(aside) + len(fit)) <= 0.2
        assert rule != "groups" or not set(aside["key"]) & set(fit["key"])
        assert rule in ("rows", "groups") or aside["row"].min() > fit["row"].max()


def test_a_returned_regressor_makes_whole_numbers_quantities():
    features, target = load("diabetes")
    train = lambda X, y: DecisionTreeRegressor().fit(X, y)  # noqa: E731
    assert failure(mc.assert_cv_score, train, features, target, 0.9).metric == "r2"


@pytest.mark.parametrize(
    ("train", "options", "message"),
    [
        (lambda X, y: None, {}, "returned nothing"),
        (lambda X, y: 0.97, {}, "returned a float"),
        (lambda X, y: lambda rows: [0, 1], {}, r"has shape \(2,\), but the truth has shape"),
        (lambda X, y: lambda rows: rows.iloc[:, 0], {}, 'sigmoid.*task="regression"'),
        (lambda X, y: lambda rows: 0.3, {}, "gave 0.3. Give one prediction for each row"),
        (lambda X, y: lambda rows: None, {}, "gave None. Give one prediction for each row"),
        (lambda X, y: IsolationForest(n_estimators=2).fit(X), {}, 'detector.*task="anomaly"'),
        (lambda X, y: IsolationForest(n_estimators=2).fit(X).predict, {}, 'task="anomaly"'),
        (lambda X, y: KMeans(2, n_init=1).fit(X), {}, 'clusterer.*task="clustering"'),
        (lambda X, y: naive(X, y * 1.0).predict, {"decision_threshold": 0.1}, "no effect"),
        (lambda X, y, depth: None, {}, "depth.*functools.partial"),
        (naive, {"sample_weight": y + 1}, "does not name it"),
    ],
)
def test_bad_functions(train, options, message):
    with refused(message):
        evaluate(train, X, y, **options)


@pytest.mark.parametrize("labels", [(0.0, 1.0), (1.0, 2.0), (-1.0, 1.0), (2.0, 0.0)])
def test_labels_may_be_floats(labels):
    target = pd.Series(np.array(labels)[y])
    run = evaluate(lambda X, y: naive(X, y).predict, X, target, cv=3)
    assert list(run.scores()) == list(evaluate(naive, X, target, cv=3).scores())
    assert not mc.assert_cv_score(run, at_least=0.9).notes


def test_probabilities_that_are_whole_only_on_the_training_rows():
    def train(X, y):
        fitted = KNeighborsClassifier(weights="distance", algorithm="kd_tree").fit(X, y)
        return lambda rows: fitted.predict_proba(rows)[:, 1]

    eager, shy = (evaluate(train, X, y, cv=2, decision_threshold=t) for t in (0.1, 0.9))
    assert eager.scores("recall").mean() > shy.scores("recall").mean()


class OnlyProbabilities:
    """Its columns are in the reverse of the sorted order."""

    def __init__(self, X, y):
        self.fitted = naive(X, y)
        self.classes_ = self.fitted.classes_[::-1]

    def predict_proba(self, rows):
        return self.fitted.predict_proba(rows)[:, ::-1]


@pytest.mark.parametrize(
    "answer",
    [
        lambda model: model,
        lambda model: lambda rows: pd.DataFrame(model.predict_proba(rows), columns=model.classes_),
        lambda model: lambda rows: pd.DataFrame(model.fitted.predict_proba(rows)),
        lambda model: lambda rows: pd.DataFrame({"said": model.fitted.predict(rows)}),
    ],
)
def test_other_forms_of_an_answer(answer):
    text = y.map({1: "well", 0: "ill"})
    run = evaluate(lambda X, y: answer(OnlyProbabilities(X, y)), X, text, cv=3)
    assert list(run.scores()) == list(evaluate(naive, X, text, cv=3).scores())


def test_messages_name_the_function():
    def hard(X, y):
        return naive(X, y).predict

    with refused(r"which hard\(\) does not have"):
        mc.assert_auc_at_least(partial(hard), X, y, 0.5, cv=2)
