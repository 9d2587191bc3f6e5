import subprocess
import sys

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

from pytest_modelcheck import (
    GateFailure,
    GateUsageError,
    assert_beats_dummy,
    assert_cv_score,
    assert_metrics,
    assert_slices,
    evaluate,
    evaluate_predictions,
)
from pytest_modelcheck import metrics as m

from support import failure, refused, write_tests


def test_a_metric_without_a_direction_takes_either_limit():
    run = evaluate_predictions([0, 1, 1, 0], y_pred=[0, 1, 0, 0])
    assert assert_cv_score(run, scoring="selection_rate", at_most=0.3).value == 0.25
    with pytest.raises(GateFailure):
        assert_cv_score(run, scoring="selection_rate", at_least=0.3)
    with pytest.raises(GateUsageError, match="neither a higher nor a lower selection_rate"):
        assert_cv_score(run, scoring="selection_rate", worst_fold=0.3)


def test_a_metric_of_several_tasks_leaves_the_choice_to_the_values():
    run = evaluate_predictions([0, 1, 3, 0], y_pred=[0.5, 0.5, 0.5, 0.5])
    assert run.scores("actual_over_expected") == np.array([2.0])
    assert run.scores(run.metric("actual_over_expected")) == np.array([2.0])


@pytest.mark.parametrize(
    ("make", "match"),
    [
        (lambda: m.recall_at_fpr(5), "0.01 for 1%"),
        (lambda: m.recall_at_precision(0), "above 0"),
        (lambda: m.precision_at_top(100), "between 0 and 1"),
        (lambda: m.lift("10%"), "not '10%'"),
        (lambda: m.pinball(np.nan), "not nan"),
        (lambda: m.tweedie(0.5), "at least 1"),
        (lambda: m.ndcg(2.5), "whole number"),
        (lambda: m.mase(True), "whole number"),
        (lambda: m.cost(false_positive=-1, false_negative=1), "zero or more"),
        (lambda: m.cost(false_positive=0, false_negative=0), "every model"),
        (lambda: m.lift, r"scoring=lift\(...\)"),
        (lambda: "lift(0.1)", "Import it"),
        (lambda: m.ndcg(5), r"ndcg\(5\) does not suit a binary task"),
        (lambda: m.lift(0.1), "y_score"),
    ],
)
def test_misuse(make, match):
    with refused(match):
        evaluate_predictions([0, 1], y_pred=[0, 1], task="classification").scores(make())


def test_a_metric_says_that_it_is_no_scorer():
    with refused("make_scorer"):
        m.ks(GaussianNB(), [[0], [1]], [0, 1])


def test_a_metric_settles_the_task():
    run = evaluate_predictions([1, 2, 3, 9], y_pred=[1, 2, 3, 5])
    assert run.scores(m.pinball(0.5)) == 0.5


def test_one_metric_made_twice_has_two_limits():
    run = evaluate_predictions([1, 2, 3, 9], y_pred=[1, 2, 3, 5])
    limits = {"at_least": {m.pinball(0.5): 0.1}, "at_most": {m.pinball(0.5): 0.4, m.wape: 0.5}}
    assert list(failure(assert_metrics, run, **limits).details["values"]) == [
        "pinball(0.5)",
        "wape",
    ]


@m.metric(better="lower")
def mistakes(y_true, y_pred):
    return np.mean(y_true != y_pred)


BINARY = [
    *(m.gini, m.ks, m.lift(0.2), m.precision_at_top(0.2), m.recall_at_fpr(0.1), mistakes),
    *(m.recall_at_precision(0.8), m.cost(false_positive=1, false_negative=3)),
]


@pytest.mark.parametrize("cv", [5, 0.5])
@pytest.mark.parametrize(
    ("metric", "task"),
    [(metric, "classification") for metric in BINARY]
    + [(metric, "regression") for metric in (m.gini, m.pinball(0.6), m.tweedie(1.5))]
    + [(metric, "ranking") for metric in (m.ndcg(3), m.mrr)],
)
def test_gates_tell_a_sound_model_from_a_blind_one(metric, task, cv):
    rng = np.random.default_rng(0)
    X, side = rng.normal(size=(1200, 2)), np.arange(1200) // 6 % 2
    signal = X[:, 0] + 0.3 * rng.normal(size=1200)
    y = 20 + signal if task == "regression" else (signal > 0.5).astype(int)
    model = GaussianNB() if task == "classification" else LinearRegression()
    options = {
        "cv": cv,
        "task": task,
        "groups": np.arange(1200) // 6 if task == "ranking" else None,
    }
    sound, blind, half = (
        evaluate(model, features, y, **options)
        for features in (X, X[:, 1:], np.where(side[:, None], X, X[::-1]))
    )
    assert_beats_dummy(sound, scoring=metric)
    failure(assert_beats_dummy, blind, scoring=metric)
    middle = (sound.scores(metric).mean() + 2 * blind.scores(metric).mean()) / 3
    limit = {"at_least" if metric.higher_is_better else "at_most": middle, "scoring": metric}
    assert_cv_score(sound, confidence=0.9, **limit)
    failure(assert_cv_score, blind, confidence=0.9, **limit)
    assert_slices(sound, by=side, **limit)
    failure(assert_slices, half, by=side, **limit)


def test_baselines_and_the_hook(pytester):
    pytester.makeconftest(
        """
        from pytest_modelcheck.metrics import metric, recall_at_fpr
        import os

        def pytest_modelcheck_metrics():
            ours = metric(better="higher")(lambda y_pred: 7)
            return {"catch": recall_at_fpr(float(os.environ.get("FPR", 0.1))), "gini": ours}
        """
    )
    write_tests(
        pytester,
        """
        from pytest_modelcheck.metrics import ks, lift

        @pytest.mark.parametrize("scoring", ["catch", ks, lift(0.5)])
        def test_kept(scoring):
            assert_no_regression(bad if "BAD" in os.environ else good, X, y, scoring=scoring)

        def test_the_hook_has_its_own_gini():
            assert evaluate(good, X, y).scores("gini")[0] == 7
        """,
    )
    pytester.runpytest("--modelcheck-update").assert_outcomes(passed=4)
    pytester.runpytest().assert_outcomes(passed=4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FPR", "0.5")
        pytester.runpytest().assert_outcomes(passed=3, failed=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BAD", "1")
        result = pytester.runpytest()
    result.assert_outcomes(passed=1, failed=3)
    assert "test_kept[lift(0.5)]" in result.stdout.str()


def test_the_metrics_can_be_imported_first():
    code = "from pytest_modelcheck.metrics import *; print(gini, ndcg(), mase(7))"
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [
        b"gini",
        b"ndcg(10)",
        b"mase(7)",
    ]
