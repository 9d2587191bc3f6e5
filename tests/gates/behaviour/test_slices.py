from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import (
    accuracy_score,
    f1_score,
    fbeta_score,
    get_scorer,
    make_scorer,
    mean_absolute_error,
    roc_auc_score,
    root_mean_squared_error,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pytest_modelcheck import (
    assert_calibrated,
    assert_cv_score,
    assert_slices,
    evaluate,
    evaluate_predictions,
)

from support import cancer, failure, load, refused

rng = np.random.default_rng(0)
X, y = cancer(frame=True)
MODEL = make_pipeline(make_column_transformer((StandardScaler(), list(X))), LogisticRegression())
X = X.assign(
    site=rng.choice(["north", "south", "east", "west"], 569),
    shift=rng.choice(["day", "night"], 569),
    id=[f"p{row}" for row in range(569)],
    seen=pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 300, 569), "D"),
    weight=np.where(rng.random(569) < 0.2, np.nan, rng.normal(70, 9, 569)),
    constant=1,
)


def spoiled(where, share=0.45):
    return y ^ (where & (np.random.default_rng(1).random(569) < share))


def test_clean_data_passes_with_no_more_fits(session):
    assert_cv_score(MODEL, X, y, 0.9)
    assert_slices(MODEL, X, y, by="auto")
    assert_slices(MODEL, X, y, by=["site", "shift"])
    assert_slices(MODEL, X, y, by="auto", at_least=0.9)
    assert_slices(MODEL, X, y, by="auto", max_gap=0.1)
    assert_calibrated(MODEL, X, y)
    assert session.fits["run"] == 10
    assert_slices(LinearRegression(), *load("diabetes"), by="auto")


@pytest.mark.parametrize(
    "limits",
    [
        {"by": "auto"},
        {"by": "auto", "at_least": 0.85},
        {"by": "auto", "max_gap": 0.1},
        {"by": "site"},
        {"by": "site", "at_least": 0.8},
        {"by": "site", "scoring": "error_rate", "at_most": 0.2},
        {"by": "site", "scoring": "recall", "max_gap": 0.2},
    ],
)
def test_a_weak_site_is_named(limits):
    assert (
        "site = 'east'"
        in failure(assert_slices, MODEL, X, spoiled(X["site"] == "east"), **limits).headline
    )


def test_a_weak_combination():
    labels = spoiled((X["site"] == "east") & (X["shift"] == "night"), 0.7)
    for limits in ({"by": ["site", "shift"], "at_least": 0.5}, {"by": "auto"}):
        worst = failure(assert_slices, MODEL, X, labels, **limits).details["worst"]
        assert set(worst.split(" and ")) == {"site = 'east'", "shift = 'night'"}


def test_a_weak_segment_of_a_regression():
    features, target = load("diabetes", frame=True)
    target = target + (features["sex"] > 0) * rng.normal(0, 250, len(target))
    assert "sex" in failure(assert_slices, LinearRegression(), features, target, by="auto").headline


def test_an_outside_array_scores_as_scikit_learn_does():
    evaluation = evaluate(MODEL, X, y)
    table = evaluation.predictions().sort_values("row")
    group = np.arange(569) % 2
    expected = [accuracy_score(y[group == g], table["prediction"][group == g]) for g in (0, 1)]
    gap = abs(expected[0] - expected[1])
    result = assert_slices(evaluation, by=group, at_least=min(expected), max_gap=gap + 1e-9)
    assert result.value == min(expected)
    failure(assert_slices, evaluation, by=group.tolist(), at_least=min(expected) + 1e-9)
    failure(assert_slices, evaluation, by={"half": group}, max_gap=gap - 1e-9)


def test_numbers_and_dates_are_binned_and_missing_values_kept():
    evaluation = evaluate(MODEL, X, y)
    by_weight = assert_slices(evaluation, by="weight", at_least=0.5).details["slices"]
    assert len(by_weight) == 5
    assert "weight is missing" in by_weight
    by_date = assert_slices(evaluation, by="seen", at_least=0.5).details["slices"]
    assert sum("2024-" in name for name in by_date) == 4


def test_small_segments_are_not_judged():
    evaluation = evaluate(MODEL, X, y)
    result = assert_slices(evaluation, by=np.arange(569) < 5, at_least=0.5)
    assert result.details["unjudged"] == ["segment = True (5)"]
    for limits in (
        {"by": "id", "at_least": 0.5},
        {"by": "constant", "max_gap": 0.1},
        {"by": "constant"},
    ):
        with refused("Nothing can be judged"):
            assert_slices(evaluation, **limits)
    with refused("not a column of X"):
        assert_slices(evaluation, by="sight")
    with refused("but by has 3"):
        assert_slices(evaluation, by=np.zeros(3))
    with refused("different order"):
        assert_slices(evaluation, by=X["site"][::-1])


def guesses(truth, right):
    return np.where(np.random.default_rng(3).random(len(truth)) < right, truth, 1 - truth)


ROWS = np.arange(6000)
TRUTH = np.random.default_rng(2).integers(2, size=6000)


@pytest.mark.parametrize(
    ("column", "broken", "options"),
    [
        (ROWS % 10, ROWS % 10 == 3, {"groups": ROWS % 10}),
        (ROWS % 20, ROWS % 20 == 7, {}),
        ([f"store {row % 150}" for row in ROWS], ROWS % 150 == 9, {}),
        (pd.date_range("2000", periods=6000).date, ROWS >= 4500, {}),
    ],
    ids=["one group", "codes", "many levels", "date objects"],
)
@pytest.mark.parametrize("limits", [{"by": "auto"}, {"by": "auto", "at_least": 0.8}, {"by": "x"}])
def test_a_segment_that_is_all_wrong_is_never_dropped(column, broken, options, limits):
    guess, frame = guesses(TRUTH, np.where(broken, 0, 0.95)), pd.DataFrame({"x": column})
    evaluation = evaluate_predictions(TRUTH, y_pred=guess, X=frame, **options)
    assert failure(assert_slices, evaluation, **limits).value == 0


def test_a_coin_flip_is_weak_even_where_the_labels_are_mixed():
    truth = np.where(ROWS % 4 == 0, TRUTH, ROWS % 11 == 0)
    evaluation = evaluate_predictions(truth, y_pred=guesses(truth, np.where(ROWS % 4, 0.93, 0.5)))
    failure(assert_slices, evaluation, by=ROWS % 4)


def test_a_segment_of_false_alarms_has_no_precision_to_speak_of():
    truth = np.where(ROWS < 300, 0, TRUTH)
    evaluation = evaluate_predictions(truth, y_pred=np.where(ROWS < 300, 1, truth))
    failure(assert_slices, evaluation, by=ROWS < 300, scoring="precision", at_least=0.9)


@pytest.mark.parametrize("scoring", ["f1", "recall", "balanced_accuracy", "average_precision"])
def test_a_few_missed_positives_are_chance(scoring):
    draws = np.random.default_rng(0)
    truth = draws.random(1000) < 0.05
    score, unrelated = draws.normal(size=1000) + 2 * truth, draws.normal(size=(1000, 6))
    evaluation = evaluate_predictions(truth, y_pred=score > 1.6, y_score=score, X=unrelated)
    assert assert_slices(evaluation, scoring=scoring).passed


ONE_SIDED = [
    *("f1", "f1_macro", "balanced_accuracy", "recall", "precision", "specificity"),
    *("roc_auc", "average_precision", "matthews_corrcoef"),
    make_scorer(fbeta_score, beta=2),
    get_scorer("roc_auc"),
]


def one_sided(label, right):
    """An evaluation that is perfect, except perhaps in 300 rows of one class."""
    truth = np.where(ROWS < 300, label, TRUTH)[:1500]
    guess = np.where(ROWS[:1500] < 300, label if right else 1 - label, truth)
    return evaluate_predictions(
        truth, y_pred=guess, y_score=0.1 + 0.8 * guess, X=pd.DataFrame({"shop": ROWS[:1500] // 300})
    )


@pytest.mark.parametrize("scoring", ONE_SIDED, ids=str)
@pytest.mark.parametrize("label", [0, 1])
def test_a_segment_of_one_class_is_judged_by_the_rows_that_it_has(scoring, label):
    good, bad = one_sided(label, right=True), one_sided(label, right=False)
    for by in ("shop", "auto"):
        for limits in ({"at_least": 0.8}, {"max_gap": 0.1}, {}):
            assert_slices(good, by=by, scoring=scoring, **limits)
            result = failure(assert_slices, bad, by=by, scoring=scoring, **limits)
            assert result.details["worst"] == "shop = 0"


def test_an_easy_segment_of_one_class_is_no_yardstick():
    truth = np.where(ROWS < 3000, 0, TRUTH)
    run = evaluate_predictions(truth, y_pred=guesses(truth, np.where(ROWS < 3000, 1, 0.7)))
    for limits in ({"max_gap": 0.1}, {}):
        result = assert_slices(run, by=ROWS // 1500, scoring="recall", **limits)
        assert "recall is undefined" in result.notes[0]


def test_a_segment_with_some_classes_is_scored_over_those():
    truth = np.where(ROWS < 600, ROWS % 2, ROWS % 3)
    guess = np.where(ROWS < 90, 2, truth)
    run = evaluate_predictions(truth, y_pred=guess)
    result = failure(assert_slices, run, by=ROWS < 600, scoring="f1_macro", at_least=0.95)
    expected = f1_score(truth[:600], guess[:600], labels=[0, 1], average="macro")
    assert result.value == pytest.approx(expected)


def test_a_segment_with_mistakes_and_no_score_is_red():
    limits = {"by": "shop", "scoring": "negative_likelihood_ratio", "at_most": 0.2}
    assert assert_slices(one_sided(0, right=True), **limits).details["unjudged_count"] == 1
    with refused("undefined in 1 segment with wrong predictions: shop = 0"):
        assert_slices(one_sided(0, right=False), **limits)


def test_a_callable_that_has_no_score_for_one_class():
    def auc(model, X, y):
        return roc_auc_score(y, model.predict_proba(X)[:, 1]) if np.ptp(y) else np.nan

    model = clone(MODEL).fit(X, y)
    with refused("auc is undefined"):
        assert_slices(model, X, y, cv="prefit", by=y, scoring=auc, at_least=0.5)


@pytest.mark.parametrize("scoring", ["r2", "explained_variance"])
def test_a_constant_target_is_held_to_the_spread_of_all_rows(scoring):
    truth = np.where(ROWS < 300, 0, np.random.default_rng(0).normal(size=6000))
    limits = {"by": ROWS < 300, "scoring": scoring, "at_least": 0.8}
    assert_slices(evaluate_predictions(truth, y_pred=truth + 0.01), **limits)
    failure(assert_slices, evaluate_predictions(truth, y_pred=truth + 2 * (ROWS < 300)), **limits)


def test_a_weak_segment_behind_many_with_one_wild_row():
    draws = np.random.default_rng(0)
    truth, error = 30 * draws.normal(size=6000), draws.normal(size=6000)
    error[:2400:40], error[-40:] = 900, 10 + error[-40:]
    by = (ROWS // 40).astype(str)
    run = evaluate_predictions(truth, y_pred=truth + error / 2, X=pd.DataFrame({"shop": by}))
    result = failure(assert_slices, run, scoring="mae", at_most=2)
    assert result.details["worst"] == "shop = '149'"


def test_one_of_many_codes_is_not_lost_in_its_quartile():
    store = np.where(ROWS == 0, np.nan, 500 + ROWS % 60)
    run = evaluate_predictions(TRUTH, y_pred=TRUTH ^ (store == 533))
    result = failure(assert_slices, run, by={"store": store}, at_least=0.9)
    assert result.details["worst"] == "store = 533"


def test_close_edges_get_the_digits_that_tell_them_apart():
    run = evaluate_predictions(TRUTH, y_pred=TRUTH)
    names = assert_slices(run, by={"t": 1000 + ROWS / 6e5}, at_least=0.9).details["slices"]
    assert "1000.0025 <= t < 1000.005" in names
    assert len(names) == 4


@pytest.mark.parametrize("min_rows", [1, 30])
def test_the_values_of_single_rows_are_counted_and_never_shown(min_rows):
    mail = [f"user{row}@example.org" if row < 20 else "unknown" for row in ROWS]
    run = evaluate_predictions(TRUTH, y_pred=TRUTH ^ (ROWS % 3 == 0))
    by = {"mail": mail, "half": ROWS % 2}
    result = failure(assert_slices, run, by=by, at_least=0.9, min_rows=min_rows)
    assert "example.org" not in f"{result.message} {result.details} {result.charts}"
    assert result.details["unjudged_count"] == (40 if min_rows > 1 else 0)


def test_rows_of_weight_zero_do_not_make_a_segment_large_enough():
    weights = (ROWS >= 95) * 1.0
    run = evaluate_predictions(TRUTH, y_pred=TRUTH ^ (ROWS < 100), sample_weight=weights)
    result = assert_slices(run, by=ROWS < 100, at_least=0.9)
    assert result.details["unjudged"] == ["segment = True (5)"]


def test_a_name_with_two_levels_is_one_column():
    frame = pd.DataFrame({("visits", "sum"): ROWS % 3, ("visits", "max"): ROWS % 2})
    run = evaluate_predictions(TRUTH, y_pred=TRUTH ^ (ROWS % 3 == 1), X=frame)
    for by in (("visits", "sum"), [("visits", "sum")]):
        assert failure(assert_slices, run, by=by, at_least=0.9).value == 0


SIGNAL = np.random.default_rng(5).normal(size=6000)
PART = ROWS % 4 == 0


def predicted(kind, real, claimed):
    """The truth follows `real`, and the model `claimed`."""
    draws, frame = np.random.default_rng(6), pd.DataFrame({"part": ROWS % 4, "other": ROWS % 7})
    if kind == "amounts":
        return evaluate_predictions(real + draws.normal(size=6000), y_pred=claimed, X=frame)
    if kind == "counts":
        return evaluate_predictions(draws.poisson(np.exp(real)), y_pred=np.exp(claimed), X=frame)
    offset = 4 if kind == "rare" else 0
    real, claimed = (1 / (1 + np.exp(offset - 2 * side)) for side in (real, claimed))
    scores = {} if kind == "labels" else {"y_score": claimed}
    return evaluate_predictions(draws.random(6000) < real, y_pred=claimed > 0.5, X=frame, **scores)


KINDS = ["amounts", "counts", "rare", "common", "labels"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("by", ["auto", "part"])
def test_a_segment_in_which_the_model_only_guesses(kind, by):
    assert_slices(predicted(kind, SIGNAL, SIGNAL), by=by)
    unrelated = np.where(PART, np.roll(SIGNAL, 1), SIGNAL)
    for claimed in (SIGNAL, SIGNAL * ~PART):  # whether or not the model knows that it guesses
        result = failure(assert_slices, predicted(kind, unrelated, claimed), by=by)
        assert "correlation of predictions and truth where part = 0" in result.message
        assert "part = 0" in result.details["worst"]


@pytest.mark.parametrize("kind", ["counts", "rare"])
def test_a_segment_that_is_harder_for_any_model_passes(kind):
    weaker = np.where(PART, SIGNAL / 4, SIGNAL)
    assert_slices(predicted(kind, weaker, weaker))


def test_counts_that_are_merely_noisier_pass():
    level = SIGNAL / 4 - 3 + PART
    assert_slices(predicted("counts", level, level))
    exposure, rate = np.where(PART, 0.1, 1), 2 * np.exp(SIGNAL / 3)
    seen = np.random.default_rng(0).poisson(rate * exposure) / exposure
    assert_slices(evaluate_predictions(seen, y_pred=rate, sample_weight=exposure), by=PART)


def selecting(*rates):
    group = ROWS % len(rates)
    chosen = ROWS // len(rates) % 100 < np.array(rates)[group]
    run = evaluate_predictions(TRUTH, y_pred=chosen * 1, X=pd.DataFrame({"group": group}))
    return {"model": run, "scoring": "selection_rate"}


def test_four_fifths():
    assert_slices(**selecting(60, 70, 75), by="group", min_ratio=0.8)
    result = failure(assert_slices, **selecting(75, 59, 70), by="group", min_ratio=0.8)
    assert result.checks[0].value == pytest.approx(59 / 75)
    assert "ratio of group = 1 to group = 0" in result.headline
    failure(assert_slices, **selecting(0, 10), by="group", min_ratio=0.1)


@pytest.mark.parametrize("limit", [{"min_ratio": 0.8}, {"max_gap": 0.1}])
@pytest.mark.parametrize("odd", [20, 80])
def test_a_search_with_no_better_direction_looks_both_ways(limit, odd):
    assert_slices(**selecting(*[50] * 9, 48), **limit)
    assert "group = 9" in failure(assert_slices, **selecting(*[50] * 9, odd), **limit).headline


@pytest.mark.parametrize("scoring", ["mae", "neg_mean_absolute_error"])
@pytest.mark.parametrize("by", ["auto", "part"])
def test_the_ratio_of_two_losses(scoring, by):
    guess, frame = SIGNAL + 1 + PART, pd.DataFrame({"part": PART})
    run = evaluate_predictions(SIGNAL, y_pred=guess, X=frame)
    assert_slices(run, by=by, scoring=scoring, min_ratio=0.49)
    failure(assert_slices, run, by=by, scoring=scoring, min_ratio=0.51)


def test_ratios_that_mean_nothing():
    with refused("which score is better"):
        assert_slices(**selecting(50, 50))
    with refused("min_ratio must be above 0 and at most 1"):
        assert_slices(**selecting(50, 50), min_ratio=80)
    with refused("needs values of zero or more"):
        assert_slices(evaluate_predictions(SIGNAL, y_pred=-SIGNAL), by=PART, min_ratio=0.8)
    with refused("no two segments"):
        assert_slices(**selecting(50), by="group", min_ratio=0.8, at_least=0.1)


@pytest.mark.parametrize(
    ("kind", "scoring", "oracle"),
    [
        ("amounts", "mae", mean_absolute_error),
        ("amounts", "rmse", root_mean_squared_error),
        ("common", "accuracy", accuracy_score),
        ("common", "f1", f1_score),
    ],
)
def test_many_segments_score_as_scikit_learn_does(kind, scoring, oracle):
    rows, weights = predicted(kind, SIGNAL, SIGNAL).predictions(), 1 + ROWS % 7
    truth, guess = rows["truth"], rows["prediction"]
    run = evaluate_predictions(truth, y_pred=guess, sample_weight=weights)
    result = assert_slices(run, by=(ROWS // 40).astype(str), scoring=scoring, max_gap=0.99)
    for code in (0, 77, 149):
        part = code == ROWS // 40
        expected = oracle(truth[part], guess[part], sample_weight=weights[part])
        assert result.details["slices"][f"segment = '{code}'"] == pytest.approx(expected)


def test_a_column_taken_out_of_X_can_be_named_but_is_not_searched():
    table = pd.DataFrame({"shop": ROWS % 12, "other": ROWS % 7})
    run = evaluate_predictions(TRUTH, y_pred=TRUTH ^ (ROWS % 12 == 3), X=table, groups="shop")
    assert "shop = 3" in failure(assert_slices, run, by="shop").headline
    assert_slices(run)


def test_segments_of_a_ranking_hold_whole_queries():
    query, relevance = ROWS // 10, (SIGNAL > 0.5) * 1
    table = pd.DataFrame({"market": query % 3, "position": ROWS % 10})
    score = SIGNAL + np.roll(SIGNAL, 7) / 2

    def run(score):
        return evaluate_predictions(relevance, y_pred=score, X=table, groups=query, task="ranking")

    assert set(assert_slices(run(score)).details["slices"]) == {f"market = {i}" for i in range(3)}
    guessed = run(np.where(query % 3 == 1, np.roll(score, 50), score))
    assert failure(assert_slices, guessed).details["worst"] == "market = 1"
    with refused("Cutting queries apart by position"):
        assert_slices(run(score), by="position")


def test_segments_of_anomalies():
    marks = ROWS % 25 == 0
    for score, gate in (
        (marks * 3, assert_slices),
        (marks * 3 * ~PART, partial(failure, assert_slices)),
    ):
        run = evaluate_predictions(marks, y_score=SIGNAL + score, task="anomaly")
        assert gate(run, by=PART).metric == "roc_auc"


@pytest.mark.parametrize("labelled", [False, True])
def test_segments_of_clusters_need_one_fit(labelled):
    side, model = ROWS[:800] // 4 % 2, KMeans(2, n_init=1)
    truth = side if labelled else None
    apart, blurred = (
        SIGNAL[:800, None] + 12 * at[:, None] for at in (side, np.where(PART[:800], 0.5, side))
    )
    assert_slices(model, apart, truth, by=PART[:800], cv=0.5)
    result = failure(assert_slices, model, blurred, truth, by=PART[:800], cv=0.5)
    assert result.details["worst"] == "segment = True"
    with refused("does not suit a clustering task"):
        assert_slices(model, apart, truth, by=PART[:800])


def test_small_segments_must_meet_the_floor_together():
    shop, truth = (
        np.r_[np.zeros(100, int), np.arange(100) // 10 + 1].astype(str),
        np.arange(200) % 2,
    )
    assert_slices(evaluate_predictions(truth, y_pred=truth), by=shop, at_least=0.9)
    run = evaluate_predictions(truth, y_pred=np.where(shop == "0", truth, 1 - truth))
    assert "small segments" in failure(assert_slices, run, by=shop, at_least=0.9).headline


@pytest.mark.parametrize(("selected", "passes"), [(0, False), (9, True), (13, True)])
def test_a_small_segment_fails_a_ratio_only_beyond_chance(selected, passes):
    said = np.r_[np.arange(1000) % 2, np.arange(25) < selected].astype(int)
    run = evaluate_predictions(np.arange(1025) % 2, y_pred=said)
    by = {"site": np.repeat(["a", "b", "c"], [500, 500, 25])}
    options = {"by": by, "scoring": "selection_rate", "min_ratio": 0.8}
    if passes:
        assert assert_slices(run, **options).passed
    else:
        assert "a small segment" in failure(assert_slices, run, **options).message


@pytest.mark.parametrize("seed", [3, 7])
def test_the_nearly_pure_tail_of_a_strong_column_is_not_guessed(seed):
    X, y = make_classification(5000, random_state=seed)
    assert assert_slices(LogisticRegression(), X, y).passed
    strong = X[:, np.abs(LogisticRegression().fit(X, y).coef_).argmax()]
    flipped = (strong > np.quantile(strong, 0.75)) & (np.random.default_rng(0).random(5000) < 0.5)
    failure(assert_slices, LogisticRegression(), X, y ^ flipped)
