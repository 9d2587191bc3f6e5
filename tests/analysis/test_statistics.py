import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from pytest_modelcheck import evaluate_predictions
from pytest_modelcheck.analysis import intervals
from pytest_modelcheck.analysis.comparison import Comparison
from pytest_modelcheck.core.result import Check
from pytest_modelcheck.core.text import apart
from pytest_modelcheck.evaluations.responses.source import pooled
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.ranking import Ranking
from pytest_modelcheck.stats import drift

ACCURACY = Metric("accuracy", None, low=0, high=1, scale="rate")
weights = st.floats(0.1, 9)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5), weights), min_size=2, max_size=30))
def test_areas_with_ties_and_weights(rows):
    truth, score, weight = map(np.array, zip(*rows, strict=True))
    assume(truth.any() and not truth.all())
    found = evaluate_predictions(truth, y_score=score, sample_weight=weight).scores
    for name in ("roc_auc", "average_precision"):
        expected = getattr(metrics, f"{name}_score")(truth, score, sample_weight=weight)
        assert found(name)[0] == pytest.approx(expected, abs=1e-12)


@given(
    st.sampled_from([3, 50]).flatmap(
        lambda k: st.lists(st.tuples(st.integers(0, k), st.integers(0, k), weights), min_size=3)
    )
)
def test_confusion_metrics_with_weights(rows):
    truth, guess, weight = map(np.array, zip(*rows, strict=True))
    assume(len(set(truth)) > 2)
    found = evaluate_predictions(
        truth, y_pred=guess, sample_weight=weight, classes=range(51)
    ).scores
    with warnings.catch_warnings(action="ignore"):
        expected = {
            "f1_macro": metrics.f1_score(truth, guess, average="macro", sample_weight=weight),
            "precision_weighted": metrics.precision_score(
                truth, guess, average="weighted", sample_weight=weight
            ),
            "balanced_accuracy": metrics.balanced_accuracy_score(
                truth, guess, sample_weight=weight
            ),
        }
    assert {name: found(name)[0] for name in expected} == pytest.approx(expected, abs=1e-12)


def test_delong_by_its_definition():
    rng = np.random.default_rng(0)
    positive, negative = rng.integers(2, 9, 30), rng.integers(0, 7, 50)
    wins = (np.sign(positive[:, None] - negative) + 1) / 2
    expected = wins.mean(axis=1).var(ddof=1) / 30 + wins.mean(axis=0).var(ddof=1) / 50
    ranking = Ranking(np.arange(80) < 30, np.r_[positive, negative])
    assert ranking.auc_variance() == pytest.approx(expected)


@pytest.mark.parametrize("name", ["accuracy", "f1", "roc_auc", "average_precision"])
@pytest.mark.parametrize("copies", [1, 4])
def test_fast_bounds_agree_with_plain_resampling(name, copies):
    """With copies, only whole groups are evidence."""
    rng = np.random.default_rng(0)
    truth = rng.random(400) < 0.4
    score = truth + rng.normal(size=400)
    rows = np.repeat(np.arange(400), copies)
    evaluation = evaluate_predictions(
        truth[rows],
        y_pred=score[rows] > 0.5,
        y_score=score[rows],
        groups=rows if copies > 1 else None,
    )
    metric = evaluation.metric(name)
    sample = pooled(evaluation, metric.needs)
    found = intervals.held_out(metric, sample, 0.95, 0)
    draws = [metric(sample.take(copies * rng.integers(400, size=400))) for _ in range(600)]
    assert [found.low, found.high] == pytest.approx(np.quantile(draws, [0.05, 0.95]), abs=0.012)


folds = st.lists(st.floats(0.5, 1), min_size=10, max_size=10).map(np.array)


@given(folds, folds)
def test_the_regression_rule_is_the_documented_one(old, new):
    comparison = Comparison(old, new, ACCURACY, 300, 1 / 9)
    variance = min((old - new).var(ddof=1), 2 * old.var(ddof=1))
    noise = stats.t.ppf(0.95, 9) * np.sqrt((1 / 10 + 1 / 9) * variance)
    assert comparison.allowed == pytest.approx(max(0.01, noise))
    assert comparison.allowed_in_one_fold == pytest.approx(max(10 * old.std(ddof=1), 0.1))
    assert comparison.allowed <= comparison.sure_catch
    mirrored = Comparison(-old, -new, replace(ACCURACY, higher_is_better=False), 300, 1 / 9)
    assert (mirrored.drop, mirrored.allowed) == (comparison.drop, comparison.allowed)


@given(st.floats(), st.sampled_from([">=", "<=", ">"]), st.floats(-1e12, 1e12))
def test_a_check_holds_only_on_finite_evidence(value, op, limit):
    plain = {">=": value >= limit, "<=": value <= limit, ">": value > limit}[op]
    assert Check("x", value, op, limit).holds == (plain and np.isfinite(value))


@given(st.floats(-1e12, 1e12), st.floats(0, 1))
def test_different_numbers_never_print_alike(value, step):
    for other in (value + step, float(np.nextafter(value, 2e12))):
        first, second = apart(value, other)
        assert (first == second) == (value == other) or value == other == 0


@given(st.lists(st.integers(0, 9), min_size=1), st.lists(st.integers(0, 9), min_size=1))
def test_kolmogorov_smirnov(a, b):
    with warnings.catch_warnings(action="ignore"):
        expected = stats.ks_2samp(a, b, method="asymp").statistic
    assert drift.kolmogorov_smirnov(np.array(a), np.array(b)) == pytest.approx(expected)
