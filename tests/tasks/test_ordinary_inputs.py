"""New series, rare labels, rows of weight zero, noise among clusters, and the like."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import DBSCAN, AgglomerativeClustering
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import mean_gamma_deviance, pairwise_distances, roc_auc_score
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KernelDensity
from sklearn.tree import DecisionTreeClassifier

from pytest_modelcheck import (
    GateFailure,
    TimeFolds,
    all_gates,
    assert_beats_dummy,
    assert_no_leakage,
    assert_not_worse_than,
    assert_value,
    evaluate,
    evaluate_predictions,
    kit,
)
from pytest_modelcheck.folds import making
from pytest_modelcheck.metrics import mase

from support import failure, logistic, refused

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
LABELS = np.column_stack(
    [X[:, :2] > 0, np.isin(np.arange(300), rng.choice(300, 12, replace=False))]
)


def test_a_new_series_is_scaled_as_the_others_are_for_its_size():
    sold = np.append(np.tile([10.0, 12, 10, 8], 5), [100, 100])
    rows = {
        "groups": ["old"] * 20 + ["new"] * 2,
        "time": [*range(20), 18, 19],
        "task": "regression",
    }
    assert evaluate_predictions(sold, y_pred=1.1 * sold, **rows).scores(mase(3))[
        0
    ] == pytest.approx(0.5)


def test_every_fold_gets_a_rare_label(gate, monkeypatch, session):
    for groups in (None, np.arange(300) // 2):
        assert len(evaluate(RidgeClassifier(), X, LABELS, groups=groups).scores("roc_auc")) == 10
    with monkeypatch.context() as patch:  # the folds of release 0.2.0
        patch.setattr(making, "spread_labels", lambda dealt, *_: dealt)
        old = evaluate(RidgeClassifier(), X, LABELS[::-1])
        recorded = gate(old, scoring="accuracy", update=True)
    session.runtime = None
    new = evaluate(RidgeClassifier(), X, LABELS[::-1])
    assert not np.array_equal(new.rows, old.rows)
    assert gate(new, scoring="accuracy").scores == recorded.scores


def test_scores_may_be_a_matrix_for_each_label():
    scores = MultiOutputClassifier(logistic()).fit(X, LABELS).predict_proba(X)
    expected = roc_auc_score(LABELS, np.transpose(scores)[1])
    assert evaluate_predictions(LABELS, y_score=scores).scores("roc_auc")[0] == pytest.approx(
        expected
    )


def test_rows_of_weight_zero_are_neither_scored_nor_set_aside():
    cost = np.exp(X[:, 0]) * (weights := np.arange(300) % 3)
    run = evaluate_predictions(cost, y_pred=np.ones(300), sample_weight=weights)
    used = weights > 0
    expected = mean_gamma_deviance(cost[used], np.ones(200), sample_weight=weights[used])
    assert run.scores("mean_gamma_deviance")[0] == pytest.approx(expected)

    def train(X, y, sample_weight, validation):
        assert validation[1].all()
        return DummyRegressor().fit(X, y)

    assert len(evaluate(train, X, cost, sample_weight=weights, cv=2).scores()) == 2


def test_noise_is_no_cluster():
    said = np.where(np.abs(X).max(axis=1) > 1.8, -1, 0)
    with refused("only one cluster"):
        evaluate_predictions(None, y_pred=said, X=X, task="clustering").scores()
    far, half = (
        X + 99 * (np.arange(300) % 2)[:, None],
        np.where(np.arange(300) < 150, np.arange(300) % 2, -1),
    )
    run = evaluate_predictions(None, y_pred=half, X=far, task="clustering")
    assert run.scores()[0] == pytest.approx(0.5, abs=0.01)


def test_held_out_rows_go_by_the_clusterers_own_distance():
    truth = np.arange(300) % 2
    rows = np.column_stack([20 * truth + X[:, 0], 1e5 * X[:, 1]])
    blind = DBSCAN(3, metric="minkowski", p=1, metric_params={"w": np.array([1.0, 0])})
    assert evaluate(blind, rows, truth, cv=2).scores().min() == 1
    linked = AgglomerativeClustering(metric="precomputed", linkage="single")
    assert evaluate(linked, pairwise_distances(rows[:, :1]), truth, cv=2).scores().min() == 1


def test_a_likelihood_is_turned_even_as_a_bound_method():
    def train(X, y):
        return KernelDensity().fit(X).score_samples

    assert evaluate(train, X, np.abs(X).max(axis=1) > 2, task="anomaly", cv=2).scores().min() > 0.9


def test_a_constructor_draws_from_the_folds_seed():
    class Lucky(RegressorMixin, BaseEstimator):
        def __init__(self):
            self.slope = np.random.random()

        def fit(self, X, y):
            return self

        def predict(self, X):
            return self.slope * X[:, 0]

    first, second = (evaluate(Lucky(), X, X[:, 0], cv=2).scores().tolist() for _ in range(2))
    assert first == second


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1), slice(100)])
def test_a_coarse_test_set_that_was_trained_on_is_seen_by_every_check(rows):
    flags, y = (np.random.default_rng(0).random((300, 13)) < 0.5)[:, 1:], LABELS[:, 0]
    model, options = DecisionTreeClassifier().fit(flags, y), {"cv": "prefit", "train": (flags, y)}
    assert (
        failure(assert_no_leakage, model, flags[rows], y[rows], **options).details[
            "duplicate_share"
        ]
        == 1
    )
    with refused("fitted on these rows"):
        evaluate(model, flags[rows], y[rows], **options)


def test_leakage_needs_columns_to_compare():
    with refused("no column in common"):
        assert_no_leakage(
            logistic(),
            X,
            LABELS[:, 0],
            cv="prefit",
            train=(pd.DataFrame({"a": X[:, 0]}), LABELS[:, 0]),
        )


def test_a_gate_that_returns_a_caught_miss_fails_once():
    @kit.gate
    def reworded():
        try:
            return assert_value("size", 1, at_most=0)
        except GateFailure as miss:
            return replace(miss.result, lines=("Ask the platform team.",))

    assert failure(reworded).lines == ("Ask the platform team.",)
    with pytest.raises(GateFailure, match=r"^size is 1"), all_gates():
        reworded()


def test_a_flat_season_does_not_hide_a_forecasts_lead():
    level = np.repeat(np.tile([1.0, 1, 2, 1, 3, 3], 2), 25)
    plan = level * np.tile(np.arange(1, 26), 12) * (1 + 0.03 * X[:, 0])
    sold = level * np.tile(np.arange(1, 26), 12) * (1 + 0.001 * X[:, 1])
    rows = {
        "time": np.arange(300) // 25,
        "groups": np.arange(300) % 25,
        "cv": TimeFolds(6, test_size=1),
    }
    assert_beats_dummy(lambda X, y: lambda X: X[:, 0], plan[:, None], sold, **rows)
    failure(assert_beats_dummy, lambda X, y: lambda X: X[:, 0], plan[::-1, None], sold, **rows)


def test_a_ranking_failure_names_queries():
    grade, query = np.arange(300) % 3, [f"q{row // 6}" for row in range(300)]
    good, bad = (
        evaluate_predictions(grade, y_pred=grade * sign, groups=query, task="ranking")
        for sign in (1, np.where(np.arange(300) < 120, -1, 1))
    )
    assert (
        "queries q0, q1, q2, q3, q4 and 15 more"
        in failure(assert_not_worse_than, bad, good).message
    )


def test_annotations_may_name_what_is_never_imported():
    def train(X: pd.NoSuchType, y: Missing) -> Missing:  # noqa: F821
        return DummyRegressor().fit(X, y)

    assert len(evaluate(train, X, X[:, 0], cv=2).scores()) == 2
