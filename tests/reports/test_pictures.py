"""Every gate and every limit: each miss is drawn and marked, and nothing else is."""

import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import pytest_modelcheck as mc
from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.core.run import Run
from pytest_modelcheck.core.text import apart
from pytest_modelcheck.kit import Check, fold_chart, gate, verdict
from pytest_modelcheck.reports import cells, html
from pytest_modelcheck.reports.drawing import bars, plots

from support import failure

ROWS = 600
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=list("abc"))
y = (X["a"] + X["b"] + rng.normal(0, 0.8, ROWS) > 0).to_numpy(int)
SHOP, DAY = np.arange(ROWS) % 4, np.arange(ROWS) // 60
GOOD, TREE, DUMMY = LogisticRegression(), DecisionTreeClassifier(max_features=1), DummyClassifier()
SEARCH = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [2, 3]}, cv=3)
THREE = ["a"] * 60 + ["b"] * 30 + ["c"] * 10


def said(wrong, truth=y):
    return mc.evaluate_predictions(truth, y_pred=truth ^ wrong, X=X.assign(shop=SHOP))


def on(gate, model=GOOD, table=X, **fixed):
    return partial(gate, model, table, y, **{"cv": 3} | fixed)


def one_weak_shop(**limits):
    wrong = np.random.default_rng(1).random(ROWS) < np.where(SHOP, 0.05, 0.4)
    return mc.assert_slices(said(wrong), **limits)


def twice(**limits):
    return mc.assert_no_leakage(GOOD, pd.concat([X, X]), np.r_[y, y], **limits)


def served(**limits):
    return mc.assert_same_predictions(GaussianNB().fit(X, y), clone(TREE).fit(X, y), X, **limits)


def centred(raw):
    return raw[["a"]] - raw["a"].mean()


@gate
def assert_own(**limits):
    checks = [Check("bytes", 9e6, "<=", 1e6), Check("seconds", 0.2, "<", 0.1)]
    checks += [Check("fine", 1, ">", 0), Check("undefined", math.nan, ">=", 0)]
    chart = fold_chart("Scores", {"own": np.array([0.1, 0.2])}, [("usual", 0.3)])
    return verdict(checks, metric="own", charts=lambda: [chart])


# By gate: how it is called, and then limits that it misses.
GATES = {
    "cv_score": (
        on(mc.assert_cv_score),
        {"at_least": 0.95},
        {"at_least": 0.5, "at_most": 0.6},
        {"at_least": 0.5, "worst_fold": 0.9},
        {"at_least": 0.5, "max_std": 0.001},
        {"at_least": 0.82, "confidence": 0.999},
    ),
    "auc_at_least": (on(mc.assert_auc_at_least), {"threshold": 0.99}),
    "metrics": (
        on(mc.assert_metrics),
        {"at_least": {"f1": 0.5, "recall": 0.99}, "at_most": {"log_loss": 0.1}},
    ),
    "confusion": (
        on(mc.assert_confusion),
        {"max_false_positives": 1, "min_class_recall": 0.5},
        {"max_false_negatives": 1},
        {"min_class_recall": {0: 0.5, 1: 0.99}},
        {"min_class_precision": 0.99},
    ),
    "no_overfit_gap": (on(mc.assert_no_overfit_gap, TREE), {}, {"max_gap": 0.1, "relative": True}),
    "value": (partial(mc.assert_value, "cost", 2), {"at_least": 3}, {"at_most": 1}),
    "beats_dummy": (on(mc.assert_beats_dummy, DUMMY), {}),
    "better_than": (partial(mc.assert_better_than, TREE, GOOD, X, y), {}),
    "not_worse_than": (
        partial(mc.assert_not_worse_than, TREE, GOOD, X, y),
        {},
        {"max_drop": 0.01},
        {"tolerance": 0.01},
        {"tolerance": 0.5, "max_flips": 0.01},
    ),
    "learning_curve": (
        on(mc.assert_learning_curve, TREE, train_sizes=[0.02, 1.0]),
        {},
        {"at_least": 0.95},
        {"at_least": 0.5, "max_gap": 0.01},
        {"max_final_gain": 0.001},
    ),
    "validation_curve": (
        on(
            mc.assert_validation_curve,
            DecisionTreeClassifier(max_depth=1),
            param_name="max_depth",
            param_range=[1, 3],
        ),
        {"tolerance": 0.001},
    ),
    "search_score": (
        partial(mc.assert_search_score, SEARCH, X, y),
        {"at_least": 0.95},
        {"at_least": 0.3, "allow_edge": False},
    ),
    "nested_cv_score": (
        on(mc.assert_nested_cv_score, GridSearchCV(TREE, {"random_state": range(9)}, cv=2)),
        {"at_least": 0.95},
        {"at_least": 0.3, "max_optimism": 0},
    ),
    "calibrated": (on(mc.assert_calibrated, TREE), {}, {"max_error": 0.01}),
    "seed_stable": (on(mc.assert_seed_stable, TREE, seeds=[7, 42]), {"max_spread": 0.0001}),
    "slices": (
        one_weak_shop,
        {},
        {"at_least": 0.9},
        {"by": "shop", "at_least": 0.9},
        {"by": "shop", "at_least": 0.7, "at_most": 0.9},
        {"by": "shop", "max_gap": 0.1},
        {"by": "shop", "at_least": 0.3, "min_ratio": 0.9},
        {"by": np.where(SHOP, 0, 1 + DAY), "at_least": 0.9},
    ),
    "invariant": (on(mc.assert_invariant), {"change": lambda X: X.assign(a=0.0)}),
    "monotonic": (on(mc.assert_monotonic), {"feature": "a", "increasing": False}),
    "deployable": (on(mc.assert_deployable), {"max_bytes": 10, "max_latency": 1e-9}),
    "same_predictions": (served, {}, {"max_changed": 0.01}),
    "balanced_classes": (
        partial(mc.assert_balanced_classes, THREE),
        {},
        {"min_share": 0.2},
        {"min_count": 20},
        {"min_count": 1, "classes": "bcd"},
        {"expected": {"a": 0.45, "b": 0.45, "c": 0.1}},
    ),
    "no_leakage": (twice, {}, {"max_duplicate_share": 0.999, "max_feature_score": 0.6}),
    "no_drift": (
        partial(mc.assert_no_drift, X.assign(a=X["a"] + 5 * (DAY == 9), day=DAY)),
        {"time": "day"},
        {"current": X.assign(b=X["b"] + 1, day=DAY)},
        {"current": X.assign(b=X["b"] + 1, day=DAY), "max_distance": 0.2},
        {"current": X.assign(b=X["b"] + 1, day=DAY), "max_psi": 0.2},
    ),
    "no_lookahead": (partial(mc.assert_no_lookahead, centred, X.assign(y=y), "y"), {"time": DAY}),
    "healthy": (on(mc.assert_healthy, TREE, X.assign(leak=y)), {}),
    "own": (assert_own, {}),
}
WITH_BASELINES = {"no_regression", "no_value_regression"}


def assert_marks_agree(chart):
    own = [check for check in chart.checks if not check.holds]
    if chart.kind == "bars":
        crosses = [text for _, _, text in bars.draw(chart).labels["ink"] if text.startswith("✕")]
        assert len(crosses) == len(chart.marked) >= len(own)
        values = [chart.series[0].y[index] for index in chart.marked]
        assert all((check.value in values) != check.holds for check in chart.checks)
    elif chart.kind != "matrix":
        crosses = [text for _, text in plots.draw(chart).legend if text.startswith("✕")]
        assert crosses == [f"✕ {c.label} {apart(c.value, c.limit)[0]}" for c in own]


def assert_pictures_agree(result):
    """Judged on the record as a report gets it, and on what is then drawn."""
    result = GateResult.from_json(result.to_json())
    misses = [check for check in result.checks if not check.holds]
    drawn = [check for chart in result.charts for check in chart.checks if not check.holds]
    for chart in result.charts:
        assert_marks_agree(chart)
        limits = [*chart.limits, *(level for _, level in chart.rules)]
        assert all(check.limit in limits for check in chart.checks)
        assert chart.kind == "lines" or len(chart.marked) <= len(misses)
    assert set(drawn) == {check for check in misses if math.isfinite(check.value)}
    assert html.render(Run([result])).count("<figure>") == len(result.charts)


def marked(result, title):
    (chart,) = (chart for chart in result.charts if chart.title.startswith(title))
    return sorted(chart.ticks[index] for index in chart.marked)


def test_every_gate_is_listed():
    gates = {name.removeprefix("assert_") for name in mc.__all__ if name.startswith("assert_")}
    assert gates == GATES.keys() - {"own"} | WITH_BASELINES


@pytest.mark.parametrize(
    ("call", "limits"),
    [
        pytest.param(call, limits, id=f"{name}-{'-'.join(limits)}")
        for name, (call, *cases) in GATES.items()
        for limits in cases
    ],
)
def test_each_miss_is_drawn_and_marked_and_nothing_else(call, limits):
    result = failure(call, **limits)
    for part in result.parts or [result]:
        assert_pictures_agree(part)


@pytest.mark.parametrize("limits", [{}, {"max_drop": 0.01}, {"tolerance": 0.01}, {"by": SHOP}])
def test_so_is_a_drop_from_a_baseline(gate, limits):
    gate(GOOD, X, y, update=True, **limits)
    assert_pictures_agree(gate(GOOD, X, y, **limits))
    result = gate(TREE, X, y, **limits)
    assert_pictures_agree(result)
    assert f"by {cells.checks(result)[0][0].value};" in result.headline
    moved = cells.movements(result)["baseline"]
    assert f"from {moved.before} to {moved.now}, by {moved.change[1:]};" in result.headline


def test_so_is_a_drop_of_a_users_own_number(gate):
    call = partial(gate, "cost", of=mc.assert_no_value_regression, better="lower", tolerance=0.1)
    call(1, update=True)
    result = call(2)
    assert not result.passed
    assert_pictures_agree(result)


def test_a_segment_that_falls_while_the_whole_improves(gate):
    luck = np.random.default_rng(1).random(ROWS)
    gate(said(luck < np.where(SHOP, 0.3, 0)), by="shop", update=True)
    result = gate(said(luck < np.where(SHOP, 0, 0.4)), by="shop")
    assert_pictures_agree(result)
    segment = result.charts[1]
    assert "shop" in segment.title
    assert np.mean(segment.series[0].y) < np.mean(segment.series[1].y) == 1
    assert f"{segment.title} is 0." in result.message
    assert "against 1.000 for the baseline" in result.message


def test_the_classes_that_are_off_their_share_are_marked():
    result = failure(mc.assert_balanced_classes, THREE, expected={"a": 0.45, "b": 0.45, "c": 0.1})
    assert marked(result, "Class shares") == ["a", "b"]
    assert result.charts[0].series[1].y == [0.45, 0.45, 0.1]


def test_a_rare_class_that_misses_is_in_the_matrix():
    truth = np.r_[np.arange(1300) % 13, 13, 13]
    guess = np.r_[truth[:1000], (truth[1000:1300] + 1) % 13, 13, 0]
    run = mc.evaluate_predictions(truth, y_pred=guess, task="classification")
    result = failure(mc.assert_confusion, run, min_class_recall=0.6)
    assert marked(result, "Confusion matrix") == ["13"]
    assert any(line.startswith("13 ") for line in result.sketch)
    assert "✕ missed a limit" in html.render(Run([result]))


def test_seeds_go_by_their_own_numbers():
    result = failure(GATES["seed_stable"][0], max_spread=0.0001)
    assert result.charts[-1].ticks == ["7", "42"]
    assert "worst: seed 7)" in result.message or "worst: seed 42)" in result.message


def test_the_words_on_calibration_match_the_curve():
    model = LogisticRegression(class_weight="balanced")
    rare = X["a"] + np.random.default_rng(1).normal(0, 2, ROWS) > 3
    assert (
        "The model overpredicts class True:"
        in failure(mc.assert_calibrated, model, X, rare).message
    )
