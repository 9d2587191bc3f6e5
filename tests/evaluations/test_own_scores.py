"""`evaluate_scores`, and the comparison of one held-out set by its rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pytest_modelcheck as mc

from support import failure, refused

RNG = np.random.default_rng(0)
EXAMPLES = pd.DataFrame(
    {"id": [f"q{i}" for i in range(300)], "topic": RNG.choice(list("abc"), 300)}
)
F1, SECONDS = RNG.beta(8, 2, 300), RNG.lognormal(0, 0.3, 300)


def scored(values, better="higher", **options):
    return mc.evaluate_scores(values, better=better, X=EXAMPLES, ids="id", **options)


def red(new, old, **options):
    sides = (mc.evaluate_scores(side, better="higher", **options) for side in (new, old))
    return not mc.assert_not_worse_than(*sides, warn=True).passed


def test_limits_and_bounds_are_on_the_mean():
    run = scored(
        {"f1": F1, "seconds": SECONDS}, {"f1": "higher", "seconds": "lower"}, sample_weight=SECONDS
    )
    result = mc.assert_metrics(run, at_least={"f1": 0.7}, at_most={"seconds": 2})
    assert result.details["values"]["f1"] == pytest.approx(np.average(F1, weights=SECONDS))
    assert (
        f"id q{F1.argmin()},"
        in failure(mc.assert_cv_score, run, scoring="f1", at_least=0.9).message
    )
    assert list(run.predictions()) == ["row", "id", "f1", "seconds"]
    bound = mc.assert_cv_score(scored(5 * F1), at_least=3, confidence=0.95).details["lower_bound"]
    assert bound == pytest.approx(5 * (F1.mean() - 1.65 * stats.sem(F1)), abs=0.005)
    failure(
        mc.assert_cv_score,
        mc.evaluate_scores([True] * 20, better="higher"),
        at_least=0.9,
        confidence=0.95,
    )


@pytest.mark.parametrize("keep_ids", [False, True])
@pytest.mark.parametrize(("scale", "better"), [(1, "higher"), (5, "higher"), (-5, "lower")])
def test_a_drop_names_its_segment_and_examples(gate, scale, better, keep_ids):
    worse = np.where(EXAMPLES["topic"] == "b", F1 / 4, F1)
    old, new = scored(scale * F1, better), scored(scale * worse, better)
    gate(old, keep_ids=keep_ids, update=True)
    assert gate(old, keep_ids=keep_ids).passed
    assert mc.assert_slices(old).passed
    for result in (gate(new, keep_ids=keep_ids), failure(mc.assert_not_worse_than, new, old)):
        assert result.details["segment"] == "topic = 'b'"
        assert (F1 - worse)[int(result.details["worse_rows"][0][1:])] > 0.65
    assert failure(mc.assert_slices, new).details["worst"] == "topic = 'b'"
    assert mc.assert_better_than(old, new).passed
    failure(mc.assert_better_than, new, old)


@given(st.integers(0, 25), st.integers(0, 25), st.integers(5, 60))
def test_right_or_wrong_gets_the_exact_test(worse, better, same):
    old, new = ([first] * worse + [1 - first] * better + [1] * same for first in (1, 0))
    significant = stats.binom.sf(worse - 1, worse + better, 0.5) <= 0.05
    assert red(new, old) == significant
    y = np.arange(len(old)) % 2
    sides = (mc.evaluate_predictions(y, y_pred=(y + right + 1) % 2) for right in (new, old))
    assert mc.assert_not_worse_than(*sides, scoring="accuracy", warn=True).passed != significant


@given(st.integers(0, 10**6), st.integers(20, 200))
def test_graded_scores_get_the_paired_t_test(seed, size):
    old, new = np.random.default_rng(seed).random((2, size)) * [[1], [0.9]]
    assert red(new, old) == (stats.ttest_rel(old, new, alternative="greater").pvalue < 0.05)


def test_examples_that_belong_together_count_once():
    old, new = np.ones(100), np.arange(100) >= 10
    assert (red(new, old), red(new, old, groups=np.arange(100) // 10)) == (True, False)


def test_one_wild_row_cannot_hide_in_its_own_noise():
    wild = np.where(np.arange(300) == 0, 1e6, SECONDS)
    failure(mc.assert_not_worse_than, scored(wild, "lower"), scored(SECONDS, "lower"))


def test_runs_allow_for_outputs_that_vary(gate):
    def runs(levels):
        table = pd.concat([EXAMPLES.assign(run=i, f1=F1 * level) for i, level in enumerate(levels)])
        return mc.evaluate_scores("f1", better="higher", X=table, ids="id", runs="run")

    gate(runs([1, 0.9, 0.95]), keep_ids=True, update=True)
    assert gate(runs([0.9, 0.93]), keep_ids=True).passed
    assert not gate(runs([0.6, 0.62, 0.65]), keep_ids=True).passed


@pytest.mark.parametrize(
    ("scores", "better", "cause"),
    [
        ([1, None, 0], "higher", "missing or infinite for 1 example: rows 1"),
        ([1, np.inf, 0], "higher", "missing or infinite"),
        (["0.5", "n/a"], "higher", "must be numbers"),
        ([], "higher", "no rows"),
        ([1, 0], "up", '"higher" or "lower"'),
        ({"a": [1], "b": [0]}, "higher", "covers each column"),
        ({"a": [1], "b": [0]}, {"a": "higher"}, "cover each column"),
        ({"a": [1], "b": [0, 1]}, {"a": "higher", "b": "lower"}, "has 2"),
    ],
)
def test_bad_scores(scores, better, cause):
    with refused(cause):
        mc.evaluate_scores(scores, better=better)


def test_bad_uses():
    run = scored(F1)
    for gate in (
        mc.assert_healthy,
        mc.assert_beats_dummy,
        mc.assert_calibrated,
        mc.assert_no_leakage,
    ):
        with refused(f"{gate.__name__} needs a model.*evaluate_scores"):
            gate(run)
    with refused("one of 'score'"):
        mc.assert_cv_score(run, scoring="mae", at_most=1)
    with refused("whether higher is better"):
        mc.assert_not_worse_than(run, scored(F1, "lower"))
    with refused("different rows"):
        mc.assert_not_worse_than(run, mc.evaluate_scores(F1[1:], better="higher"))


def test_scores_that_leave_the_unit_range_on_one_side_are_still_compared():
    assert red([0.2] * 19 + [-0.01], [0.9] * 20)
    assert not red([0.8] * 20, [0.75] * 19 + [1.01])


def test_a_few_groups_can_still_fail():
    assert red(np.zeros(200), np.ones(200), groups=np.arange(200) % 4)


def test_rare_losses_raise_few_false_alarms():
    rng = np.random.default_rng(0)
    losses = (rng.random((200, 2, 100)) < 0.02) * rng.random((200, 2, 100))
    assert np.mean([red(-new, -old) for new, old in losses]) <= 0.05
    assert red(-np.arange(100.0), np.zeros(100))


def test_a_wild_row_on_each_side_does_not_hide_a_drop_in_all_the_others():
    old, new = (np.where(np.arange(300) == n, 3000 * n, SECONDS * n) for n in (1, 2))
    result = failure(mc.assert_not_worse_than, scored(new, "lower"), scored(old, "lower"))
    assert "with 299 worse and 1 better" in result.headline
