import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from pytest_modelcheck import (
    assert_beats_dummy,
    assert_better_than,
    assert_not_worse_than,
    evaluate,
    evaluate_predictions,
)

from support import cancer, failure, logistic, refused

X, y = cancer()
STUMP = DecisionTreeClassifier(max_depth=1, random_state=0)


@pytest.mark.parametrize("scoring", ["accuracy", "error_rate", "log_loss", "neg_log_loss"])
def test_both_directions(scoring):
    assert assert_not_worse_than(logistic(), STUMP, X, y, scoring=scoring).value > 0
    assert assert_better_than(logistic(), STUMP, X, y, scoring=scoring).value > 0
    assert failure(assert_not_worse_than, STUMP, logistic(), X, y, scoring=scoring).value < 0
    failure(assert_better_than, STUMP, logistic(), X, y, scoring=scoring)


def test_a_model_is_not_worse_and_not_better_than_itself():
    assert assert_not_worse_than(STUMP, STUMP, X, y, max_drop=0).value == 0
    failure(assert_better_than, STUMP, STUMP, X, y)


def test_a_small_difference_is_noise_unless_max_drop_says_otherwise():
    lesser, champion = GaussianNB(var_smoothing=1e-7), GaussianNB()
    result = assert_not_worse_than(lesser, champion, X, y, cv=KFold(10, shuffle=True).split(X))
    assert -0.03 < result.value < 0
    failure(assert_not_worse_than, lesser, champion, X, y, max_drop=0.001)
    assert "more rows" in failure(assert_better_than, champion, lesser, X, y).message


def test_a_pickled_champion():
    good, poor = (
        pickle.loads(pickle.dumps(clone(m).fit(X[::2], y[::2]))) for m in (logistic(), STUMP)
    )
    test = X[1::2], y[1::2]
    gain = assert_better_than(good, poor, *test, cv="prefit").value
    assert gain == pytest.approx(good.score(*test) - poor.score(*test))
    failure(assert_not_worse_than, poor, good, *test, cv="prefit")
    with refused("already fitted"):
        assert_not_worse_than(logistic(), good, *test)


def test_two_evaluations():
    good = evaluate(logistic(), X, y)
    assert_better_than(good, evaluate(logistic(), X[:, :2], y))
    with refused("different folds"):
        assert_better_than(good, evaluate(GaussianNB(), X, y, cv=10))
    with refused("different rows"):
        assert_not_worse_than(good, evaluate(GaussianNB(), X[::-1], y[::-1]))
    with refused("different weights"):
        assert_not_worse_than(good, evaluate(GaussianNB(), X, y, sample_weight=y + 1))
    with refused("not one of each"):
        assert_not_worse_than(good, GaussianNB())
    right, sloppy = (evaluate_predictions(y, y_pred=p) for p in (y, y ^ (np.arange(569) % 9 == 0)))
    failure(assert_not_worse_than, sloppy, right)


def test_a_metric_with_no_direction_is_refused():
    for gate in (assert_not_worse_than, assert_better_than):
        with refused("which score is better"):
            gate(STUMP, STUMP, X, y, scoring="selection_rate")


TRUTH = np.arange(4000) % 2
SHUFFLED = np.random.default_rng(0).permutation(4000)


def wrong_on(rows, order=slice(None), **options):
    guess = TRUTH ^ np.isin(np.arange(4000), rows)
    by_row = {name: values[order] for name, values in options.items()}
    return evaluate_predictions(TRUTH[order], y_pred=guess[order], **by_row)


def test_a_tolerance_is_exact():
    new, old = wrong_on(SHUFFLED[:320]), wrong_on(SHUFFLED[:200])
    assert assert_not_worse_than(new, old, tolerance=0.03).details["sure_catch"] == 0.03
    assert (
        "the tolerance is 0.029"
        in failure(assert_not_worse_than, new, old, tolerance=0.029).headline
    )
    assert_not_worse_than(wrong_on(SHUFFLED[:204]), old, tolerance=0)
    with refused("at most max_drop"):
        assert_not_worse_than(new, old, tolerance=0.03, max_drop=0.02)
    with refused("Nothing could break tolerance"):
        assert_not_worse_than(new, old, tolerance=1)


def test_flips_count_though_the_score_holds():
    new, old = wrong_on(np.arange(100, 300)), wrong_on(np.arange(200))
    assert assert_not_worse_than(new, old, max_flips=0.025).details["flips"] == 0.025
    assert "rows 200, 201" in failure(assert_not_worse_than, new, old, max_flips=0.024).message
    weights = np.where(np.arange(4000) < 200, 1, 0.5)
    new, old = (wrong_on(np.arange(n, n + 200), sample_weight=weights) for n in (100, 0))
    assert assert_not_worse_than(new, old, max_flips=0.5).details["flips"] == 50 / 2100
    assert_not_worse_than(STUMP, STUMP, X, y, max_flips=0)
    numbers = evaluate_predictions(X[:, 0], y_pred=X[:, 1])
    with refused("max_flips does not suit a regression"):
        assert_not_worse_than(numbers, numbers, max_flips=0.1)


@pytest.mark.parametrize("more", [{}, {"folds": SHUFFLED % 5}, {"groups": SHUFFLED // 8}])
def test_evaluations_are_paired_by_id(more):
    given = {"ids": np.char.add("P", np.arange(4000).astype(str)), **more}
    new, old = wrong_on(np.arange(400), **given), wrong_on(np.arange(100), **given)
    reordered = wrong_on(np.arange(100), SHUFFLED, **given)
    results = [failure(assert_not_worse_than, new, e, max_flips=0.01) for e in (old, reordered)]
    assert results[0].scores == pytest.approx(results[1].scores)
    assert "ids P100, P101" in results[1].message
    with refused("only the model's has P0, P1, and only the champion's has P3999"):
        assert_not_worse_than(*(wrong_on([], s, **given) for s in (slice(-1), slice(2, None))))


def test_default_folds_are_paired_by_id():
    table = pd.DataFrame(X[:, :5], columns=list("abcde")).assign(y=y, key=np.arange(len(y)))
    shuffled = table.sample(frac=1, random_state=0)
    a, b = (evaluate(GaussianNB(), rows, "y", ids="key") for rows in (table, shuffled))
    assert assert_not_worse_than(a, b, max_flips=0).scores == pytest.approx([0] * 10)
    with refused("different y for the same ids"):
        assert_not_worse_than(a, evaluate(GaussianNB(), table.assign(y=1 - y), "y", ids="key"))
    with refused("different folds"):
        assert_not_worse_than(
            *(evaluate(GaussianNB(), rows, "y", ids="key", cv=5) for rows in (table, shuffled))
        )


def runs(*errors):
    """Runs whose errors are the same in every row, so that blocks show none of their spread."""
    truth = np.tile(np.linspace(0.5, 99, 400), len(errors))
    guess = truth + np.repeat(errors, 400)
    return evaluate_predictions(truth, y_pred=guess, runs=np.repeat(range(len(errors)), 400))


def test_the_spread_over_runs_is_the_luck_of_a_fit():
    old = runs(1.0, 1.1, 0.9)
    result = assert_not_worse_than(runs(1.1, 1.2, 1.15), old, scoring="mae")
    assert (result.value, len(result.scores)) == (pytest.approx(-0.15), 10)
    failure(assert_not_worse_than, runs(1.15), runs(1.0), scoring="mae")
    failure(assert_not_worse_than, runs(0.1, 1.4, 3), old, scoring="mae")
    failure(assert_better_than, runs(0.9, 0.8, 1.0), old, scoring="mae")
    assert_better_than(runs(0.3, 0.2, 0.4), old, scoring="mae")
    assert_beats_dummy(old)


def test_a_changed_seed_is_allowed_its_luck():
    def tree(seed):
        return DecisionTreeClassifier(max_depth=1, max_features=1, random_state=seed)

    fair = X[:, [0, 1, 6, 7, 21, 27]]
    trees = sorted(map(tree, range(8)), key=lambda m: clone(m).fit(fair, y).score(fair, y))
    unlucky, lucky = trees[0], trees[-1]
    for cv in (None, 0.5):
        result = assert_not_worse_than(unlucky, lucky, fair, y, cv=cv, alpha=0.01)
        assert result.value < -0.1
    failure(assert_not_worse_than, unlucky, logistic(), fair, y, alpha=0.01)


def test_little_data_is_shuffled_three_times_on_default_folds_only(session):
    run = evaluate(GaussianNB(), X, y)
    result = assert_not_worse_than(GaussianNB(), STUMP, X, y)
    assert (len(result.scores), session.fits["run"]) == (30, 60)
    assert assert_not_worse_than(run, evaluate(STUMP, X, y)).scores == result.scores[:10]
    assert len(assert_not_worse_than(GaussianNB(), STUMP, X, y, cv=4).scores) == 4
    twice = np.vstack([X, X + 1e-3]), np.tile(y, 2)
    assert len(assert_not_worse_than(GaussianNB(), STUMP, *twice).scores) == 10


def test_a_constant_fails_where_the_metric_cannot_tell():
    rare = y * (np.arange(len(y)) % 40 == 0)
    result = failure(assert_not_worse_than, DummyClassifier(), logistic(), X, rare)
    assert "different answers" in result.headline
    assert_not_worse_than(DummyClassifier(), DummyClassifier(), X, rare)
    assert_not_worse_than(
        evaluate_predictions(y, y_pred=y * 0), evaluate_predictions(y, y_pred=1 - y)
    )


def test_the_margin_shrinks_with_what_there_is_to_lose():
    rng = np.random.default_rng(2)
    risk = rng.beta(0.5, 40, 60_000)
    event, draw = rng.random(60_000) < risk, rng.random(60_000)
    new, old = (evaluate_predictions(event, y_score=p) for p in (rng.permutation(risk), risk))
    assert -failure(assert_not_worse_than, new, old, scoring="brier_score").value < 0.005
    new, old = (evaluate_predictions(event, y_pred=event | (draw < p)) for p in (0.003, 0.0005))
    for scoring in ("false_positive_rate", "specificity", "accuracy"):
        assert -failure(assert_not_worse_than, new, old, scoring=scoring).value < 0.005
    one_miss = event & (np.arange(60_000) != event.argmax())
    new, old = (evaluate_predictions(event, y_pred=said) for said in (one_miss, event))
    assert_not_worse_than(new, old, scoring="recall")


def in_folds(sizes):
    """Errors of one size in each of ten folds. Always predicting the median errs by 1."""
    truth = np.tile([-1.0, 1.0], 100) + 0.5
    guess = truth + np.repeat(sizes, 20)
    return evaluate_predictions(truth, y_pred=guess, folds=np.arange(200) // 20)


@pytest.mark.parametrize(
    ("old", "new", "headline"),
    [
        ([9] + [0.2] * 9, [0.3] * 9 + [12], "with 9 of 10 folds worse"),
        ([0.95] * 9 + [1.9], [0.99] * 9 + [0.9], "lost half of their lead over a constant is 9"),
    ],
)
def test_a_wild_fold_excuses_no_model_that_is_worse_in_the_others(old, new, headline):
    result = failure(assert_not_worse_than, in_folds(new), in_folds(old), scoring="mae")
    assert headline in result.headline
    assert_not_worse_than(in_folds(new), in_folds(old), scoring="mae", tolerance=0.5)


@pytest.mark.parametrize("series", [2, 3, 12])
def test_the_scales_of_a_few_series_are_not_noise(series):
    shop, day = np.divmod(np.arange(200 * series), 200)
    level = 10.0**shop / 3
    error = level * np.random.default_rng(0).normal(size=(2, len(day))) / 20
    run = partial(evaluate_predictions, level, groups=shop, time=day)
    champion = run(y_pred=level + error[0])
    failure(assert_not_worse_than, run(y_pred=level + 3 * error[0]), champion, scoring="mae")
    assert assert_not_worse_than(run(y_pred=level - error[0]), champion, scoring="mae").passed
