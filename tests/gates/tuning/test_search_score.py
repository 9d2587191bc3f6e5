import warnings

import numpy as np
import pytest
from scipy.stats import loguniform
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    RandomizedSearchCV,
    ShuffleSplit,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from pytest_modelcheck import (
    StableFolds,
    assert_nested_cv_score,
    assert_search_score,
)

from support import cancer, failure, load, noise, refused

X, y = cancer()
X = X[:, :6]
TREE = DecisionTreeClassifier(random_state=0)
DEPTHS = {"max_depth": [1, 2, 3, 5, None]}
SMOOTHING = {"var_smoothing": [1e-12, 1e-11, 1e-10, 1e-2]}
SCALED = Pipeline([("scale", StandardScaler()), ("clf", GaussianNB())])


@pytest.mark.parametrize(
    ("search", "data"),
    [
        (GridSearchCV(TREE, DEPTHS), (X, y)),
        (GridSearchCV(GaussianNB(), SMOOTHING, cv=4), (X, y)),
        (GridSearchCV(GaussianNB(), SMOOTHING, cv=4, scoring="roc_auc"), (X, y)),
        (GridSearchCV(TREE, DEPTHS, cv=3, scoring=["accuracy", "f1"], refit="f1"), (X, y)),
        (GridSearchCV(SCALED, {"scale": [MinMaxScaler(), "passthrough"], "clf": [TREE]}), (X, y)),
        (GridSearchCV(PoissonRegressor(), {"alpha": [0.01, 1]}, cv=3), load("diabetes")),
        (
            RandomizedSearchCV(
                Ridge(), {"alpha": loguniform(1e-3, 9)}, scoring="neg_max_error", random_state=3
            ),
            load("diabetes"),
        ),
        (HalvingGridSearchCV(TREE, DEPTHS, cv=3, random_state=0), (X, y)),
        (
            HalvingRandomSearchCV(TREE, DEPTHS, n_candidates=4, min_resources=99, random_state=0),
            (X, y),
        ),
    ],
)
def test_the_winner_is_scikit_learns(search, data):
    limit = -999 if search.scoring == "neg_max_error" else 0.1
    details = assert_search_score(search, *data, limit).details
    assert not hasattr(search, "best_score_")
    search.fit(*data)
    assert repr(details["best_params"]) == repr(search.best_params_)
    assert details["best_score"] == pytest.approx(search.best_score_, abs=1e-12)


def test_a_bayesian_search():
    optuna = pytest.importorskip("optuna")
    integration = pytest.importorskip("optuna_integration")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        space = {"max_depth": optuna.distributions.IntDistribution(1, 6)}
        search = integration.OptunaSearchCV(TREE, space, cv=2, n_trials=3, random_state=0)
        result = assert_search_score(search, X, y, 0.8)
        failure(assert_search_score, search, X, y, 0.97)
        nested = assert_nested_cv_score(search, X, y, 0.8, groups=np.arange(569) // 2, cv=2)
        search.fit(X, y)
    assert result.details["best_params"] == search.best_params_
    assert result.details["best_score"] == search.best_score_
    assert result.details["correction"] == "nested cross-validation"
    assert len(nested.details["best_params"]) == 2


def test_the_luckiest_of_forty_on_noise_is_corrected():
    search = GridSearchCV(ExtraTreeClassifier(), {"random_state": range(40)}, cv=5)
    results = [failure(assert_search_score, search, *noise(seed=seed), 0.6) for seed in range(4)]
    assert np.mean([result.details["best_score"] for result in results]) > 0.56
    assert np.mean([result.value for result in results]) == pytest.approx(0.5, abs=0.035)


def test_overlapping_folds_are_corrected_by_nesting():
    search = GridSearchCV(TREE, DEPTHS, cv=ShuffleSplit(3, test_size=0.5, random_state=0))
    assert assert_search_score(search, X, y, 0.8).details["correction"] == "nested cross-validation"


def test_a_loss_is_minimised():
    search = GridSearchCV(Ridge(), {"alpha": [100, 0.1]}, scoring="mae")
    result = assert_search_score(search, *load("diabetes"), at_most=50)
    assert result.details["best_params"] == {"alpha": 0.1}
    failure(assert_search_score, search, *load("diabetes"), at_most=40)


def test_failed_candidates_are_listed_and_never_win():
    result = assert_search_score(GridSearchCV(TREE, {"max_depth": [-1, 2]}), X, y, 0.8)
    assert result.details["best_params"] == {"max_depth": 2}
    assert "1 of the candidates failed: max_depth=-1 (InvalidParameterError" in result.notes[-1]
    with pytest.raises(ValueError, match="Every candidate"):
        assert_search_score(GridSearchCV(TREE, {"max_depth": [-1, -2]}), X, y, 0.8)
    with refused("nan on fold"):
        assert_search_score(GridSearchCV(TREE, DEPTHS, scoring=lambda m, X, y: np.nan), X, y, 0.8)
    with refused("not valid"):
        assert_search_score(GridSearchCV(TREE, {"depth": [1]}), X, y, 0.8)
    with refused("takes a search"):
        assert_search_score(TREE, X, y, 0.8)


def test_a_winner_on_the_edge():
    features, target = load("diabetes")
    search = GridSearchCV(Ridge(), {"alpha": [10, 100, 1000]})
    assert (
        "alpha=10 is the lowest tried"
        in assert_search_score(search, features, target, 0.1).notes[0]
    )
    failure(assert_search_score, search, features, target, 0.1, allow_edge=False)
    search = GridSearchCV(Ridge(), {"alpha": [0, 100, 1000]})
    assert assert_search_score(search, features, target, 0.1, allow_edge=False).passed


@pytest.mark.parametrize("kind", [GridSearchCV, HalvingGridSearchCV])
def test_groups_reach_the_inner_loop(kind):
    features, labels = noise()
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(200), 5))
    search = kind(KNeighborsClassifier(), {"n_neighbors": [1, 2]}, cv=3)
    data = search, features[rows], labels[rows]
    assert assert_search_score(*data, at_most=0.65, groups=rows).details["best_score"] < 0.65
    assert (
        max(assert_nested_cv_score(*data, at_most=0.65, groups=rows).details["inner_scores"]) < 0.7
    )


def test_weights_reach_the_inner_loop():
    weights = np.where(y, 30.0, 1.0)
    search = GridSearchCV(TREE, DEPTHS, cv=3)
    details = assert_search_score(search, X, y, 0.5, sample_weight=weights).details
    assert details["best_score"] != assert_search_score(search, X, y, 0.5).details["best_score"]
    nested = assert_nested_cv_score(
        search, X, y, 0.5, sample_weight=weights, cv=[(np.arange(400), np.arange(400, 569))]
    )
    inner = assert_search_score(search, X[:400], y[:400], 0.5, sample_weight=weights[:400])
    assert nested.details["inner_scores"] == [inner.details["best_score"]]


def test_searches_that_cannot_be_judged_as_asked():
    with refused("knows neither pos_label"):
        assert_search_score(
            HalvingGridSearchCV(TREE, DEPTHS, scoring="recall"), X, y, 0.5, pos_label=0
        )
    folds = StableFolds(3).split(X, y)
    with refused("generator"):
        assert_search_score(GridSearchCV(TREE, DEPTHS, cv=folds), X, y, 0.5)
    with refused("fixed rows"):
        assert_nested_cv_score(GridSearchCV(TREE, DEPTHS, cv=list(folds)), X, y, 0.5)


def test_error_score_raise_is_obeyed():
    search = GridSearchCV(TREE, {"max_depth": [0, 2]}, cv=3, error_score="raise")
    with pytest.raises(ValueError, match="max_depth"):
        assert_search_score(search, X, y, 0.5)


def test_a_search_may_choose_the_last_step_and_one_of_several_scores():
    def scores(model, X, y):
        return {"right": model.score(X, y), "flagged": model.predict(X).mean()}

    steps = Pipeline([("scale", StandardScaler()), ("last", "passthrough")])
    search = GridSearchCV(steps, {"last": [TREE, GaussianNB()]}, scoring=scores, refit="right")
    found = assert_search_score(search, X, y, 0.5).details["best_score"]
    assert found == pytest.approx(search.fit(X, y).best_score_)


def test_weights_reach_the_scorer_of_any_search():
    weights, grid = 1 + 9 * y, {"max_depth": [1, 3]}
    expected = GridSearchCV(TREE, grid).fit(X, y, sample_weight=weights).best_score_
    result = assert_search_score(
        GridSearchCV(TREE, grid), X, y, 0.5, params={"sample_weight": weights}
    )
    assert result.details["best_score"] == pytest.approx(expected)
    best = lambda results: results["mean_test_score"].argmax()  # noqa: E731
    whole = GridSearchCV(Pipeline([("tree", TREE)]), {"tree__max_depth": [1, 3]}, refit=best)
    result = assert_search_score(whole, X, y, 0.5, sample_weight=weights)
    assert result.details["best_score"] == pytest.approx(expected)
