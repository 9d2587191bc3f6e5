import numpy as np
import pytest
from scipy import special

from pytest_modelcheck import assert_cv_score, evaluate_predictions
from pytest_modelcheck.analysis import intervals
from pytest_modelcheck.evaluations.responses.source import pooled
from pytest_modelcheck.metrics import ks, pinball, precision_at_top, recall_at_fpr, tweedie
from pytest_modelcheck.metrics.catalogue import by_name

from support import failure


def amounts(size, seed=0, **options):
    rng = np.random.default_rng(seed)
    said = rng.gamma(4, size=size)
    return evaluate_predictions(said * rng.gamma(4, 0.25, size), y_pred=said, **options)


def classes(size, count=2, seed=0, **options):
    rng = np.random.default_rng(seed)
    y = rng.integers(count, size=size)
    scores = special.softmax(np.eye(count)[y] + rng.normal(size=(size, count)), axis=1)
    return evaluate_predictions(y, y_score=scores, **options)


def bounds(run, scoring):
    metric = run.metric(scoring)
    return intervals.held_out(metric, pooled(run, metric.needs), 0.95, 0)


WITH_LOSSES = [
    metric
    for metrics in by_name().values()
    for metric in metrics
    if metric.fast.losses and {"regression", "binary", "multiclass"} & set(metric.kinds)
]


@pytest.mark.parametrize("metric", [*WITH_LOSSES, pinball(0.8), *map(tweedie, (-1, 0, 1.5, 3))])
def test_the_losses_of_the_rows_add_up_to_the_metric(metric):
    make = amounts if "regression" in metric.kinds else classes
    more = {"count": 3} if "multiclass" in metric.kinds else {}
    sample = pooled(make(50, sample_weight=1 + np.arange(50) % 3, **more), metric.needs)
    assert metric.fast.of_mean_loss(metric.fast.losses(sample).mean()) == pytest.approx(
        metric(sample)
    )


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    ("make", "scoring", "method"),
    [
        (amounts, "rmse", "skew-corrected t"),
        (amounts, "neg_mae", "skew-corrected t"),
        (classes, "log_loss", "skew-corrected t"),
        (amounts, "wape", "jackknife"),
    ],
)
def test_a_quick_bound_agrees_with_the_bootstrap(make, scoring, method, grouped, monkeypatch):
    monkeypatch.setattr(intervals, "_MOST_RESAMPLED", 100)
    groups = np.arange(900) // 3 if grouped else None
    run = make(900, groups=groups, sample_weight=np.arange(900) // 3 % 4)
    metric, found = run.metric(scoring), bounds(run, scoring)
    sample = pooled(run, metric.needs).counted()
    draws = intervals.resample(
        lambda rows: metric(sample.take(rows)), len(sample), sample.groups, np.random.default_rng(0)
    )
    slow = intervals.percentiles(draws, 0.95)
    assert found.method == method
    assert (found.low, found.high) == pytest.approx((slow.low, slow.high), abs=draws.std() * 0.7)


def test_a_bound_on_a_skewed_loss_covers_its_true_value():
    truth = amounts(400_000).scores("mse")[0]
    assert np.mean([bounds(amounts(400, seed), "mse").high < truth for seed in range(200)]) < 0.11


def test_many_rows_of_several_classes_get_a_jackknife():
    run = classes(6000, 3)
    limit = {"scoring": "roc_auc_ovr", "confidence": 0.95}
    value = assert_cv_score(run, at_least=0.75, **limit).value
    result = failure(assert_cv_score, run, at_least=value - 0.002, **limit)
    assert result.details["method"] == "jackknife"


@pytest.mark.parametrize("metric", [precision_at_top(0.1), recall_at_fpr(0.01), ks])
def test_a_few_perfect_rows_at_the_top_are_no_proof(metric):
    run = evaluate_predictions(np.arange(30) >= 20, y_score=np.arange(30) / 30)
    assert_cv_score(run, scoring=metric, at_least=0.95)
    failure(assert_cv_score, run, scoring=metric, at_least=0.95, confidence=0.95)


@pytest.mark.parametrize("folds", [1, 5])
def test_more_runs_on_the_same_rows_do_not_narrow_a_bound(folds):
    rng = np.random.default_rng(0)
    y = rng.normal(size=200)
    said = y + rng.normal(size=200)

    def upper(*shifts):
        run = evaluate_predictions(
            np.tile(y, len(shifts)),
            y_pred=np.concatenate([said + shift for shift in shifts]),
            runs=np.repeat(np.arange(len(shifts)), 200) if len(shifts) > 1 else None,
            folds=np.tile(np.arange(200) % folds, len(shifts)) if folds > 1 else None,
        )
        result = assert_cv_score(run, scoring="mae", at_most=9, confidence=0.95)
        return result.details["upper_bound"] - result.value

    assert upper(0, 0.001, 0.002, 0.003, 0.004) == pytest.approx(upper(0), rel=0.02)
    assert upper(0, 0.5, 1) > 1.5 * upper(0)
