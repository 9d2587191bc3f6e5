"""A baseline judges only the exam that it was recorded on."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

from pytest_modelcheck import TimeFolds, evaluate_predictions

from support import write_tests

UPDATE = "--modelcheck-update"


def table(rows=600, seed=0, shares=(1, 1, 1), names="abcd"):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), rows, p=np.divide(shares, sum(shares)))
    X = rng.normal(size=(rows, len(names))) + y[:, None]
    return GaussianNB(), pd.DataFrame(X, columns=list(names)), y


def series(start, stop, unit=1):
    X = np.random.default_rng(0).normal(size=(2000, 4))
    y = unit * (X[:, :3].sum(axis=1) + X[:, 3] / 2)
    return Ridge(), X[start:stop, :3], y[start:stop]


ROW = np.arange(600)
IN_TIME = {"cv": TimeSeriesSplit(5)}
MODEL, X, Y = SAME = table()
OTHER = table(seed=1)
UNITS = np.array([1, 10, 100, 1000])
LATER = [(np.arange(n), np.arange(n, n + 100)) for n in (300, 400, 500)]


@pytest.mark.parametrize(
    ("before", "data", "after", "reason"),
    [
        ({"groups": ROW // 5}, SAME, {}, "grouping was dropped"),
        ({"cv": TimeSeriesSplit(5, gap=9)}, OTHER, IN_TIME, "from gap=9 to the defaults"),
        ({"time": ROW, "cv": TimeFolds(gap=9)}, OTHER, {"time": ROW}, "from gap=9 to"),
        ({"groups": ROW // 5, "cv": 0.3}, OTHER, {"cv": 0.3}, "grouping was dropped"),
        ({"groups": ROW // 6}, OTHER, {"groups": ROW // 2}, "from 100 groups to 300"),
        ({"groups": ROW // 6}, SAME, {"groups": ROW % 100}, "split in another way"),
        ({"sample_weight": 1 + Y}, OTHER, {}, "weighting was dropped"),
        ({"sample_weight": 1 + Y}, SAME, {"sample_weight": ROW * 0 + 1}, "weighting was dropped"),
        ({"sample_weight": 1 + Y}, SAME, {"sample_weight": 3 - Y}, "other weights"),
        ({"sample_weight": 1 + Y}, OTHER, {"sample_weight": ROW % 2}, "scored rows went"),
        (IN_TIME, SAME, {"cv": 5}, "time order was dropped"),
        ({"cv": LATER}, OTHER, {"cv": [(599 - a, 599 - b) for a, b in LATER]}, "time order"),
        ({"cv": LATER[:1]}, OTHER, {"cv": [(599 - a, 599 - b) for a, b in LATER[:1]]}, "time"),
        ({"cv": KFold(5)}, OTHER, {"cv": KFold(5, shuffle=True)}, "shuffling was added"),
        ({}, table(449), {}, "rows went from 600 to 449"),
        ({}, table(1801), {}, "rows went from 600 to 1,801"),
        ({}, table(shares=(1, 0, 1)), {}, "classes went from 3 to 2"),
        ({}, table(shares=(1, 0, 1, 1)), {}, "class 1 is gone"),
        ({}, table(shares=(12, 1, 1)), {}, "of the rows to"),
        ({}, table(seed=1, names="wxyz"), {}, "other data"),
        ({}, (MODEL, OTHER[1] * 100, OTHER[2]), {}, "other data"),
    ],
)
def test_another_exam_is_red_until_it_is_accepted(gate, before, data, after, reason):
    gate(*SAME, update=True, **before)
    result = gate(*data, **after)
    assert (result.passed, reason in result.headline) == (False, True), result.headline
    assert UPDATE in result.message
    assert (gate(*data, update=True, **after).passed, gate(*data, **after).passed) == (True, True)


def test_a_loss_in_other_units_is_no_improvement(gate):
    gate(*series(0, 600, unit=1000), scoring="mae", update=True)
    assert "another scale" in gate(*series(0, 600), scoring="mae").headline


@pytest.mark.parametrize(
    ("old", "before", "new", "after"),
    [
        (series(0, 600), IN_TIME, series(0, 1500), IN_TIME),
        (series(0, 600), IN_TIME, series(300, 900), IN_TIME),
        (SAME, {}, table(700, seed=2), {}),
        ((MODEL, X * UNITS, Y), {}, (MODEL, (OTHER[1] * UNITS).iloc[:, ::-1], OTHER[2]), {}),
        (SAME, {"groups": ROW // 5}, table(1200), {"groups": np.arange(1200) // 5}),
        (SAME, {"groups": ROW % 40}, table(1200), {"groups": np.arange(1200) % 40}),
        (SAME, {}, (MODEL, X.add_prefix("new ") * 100, Y), {}),
        (SAME, {}, (MODEL, X, Y.astype(float)), {"sample_weight": np.ones(600)}),
    ],
)
def test_more_or_fresher_rows_are_compared(gate, old, before, new, after):
    gate(*old, update=True, **before)
    result = gate(*new, **after)
    assert (result.passed, bool(result.details["data_changed"])) == (True, True), result.headline


@pytest.mark.parametrize("field", ["score", "scores", "refit_sd", "checksum"])
def test_edited_numbers_are_red(gate, field):
    gate(*SAME, cv=0.5, update=True)
    stored = json.loads(gate.path.read_text())
    entry = stored["baselines"]["test_a"]["accuracy"]
    entry[field] = {"scores": [0.5] * 10, "checksum": None}.get(field, 0.5)
    gate.path.write_text(json.dumps(stored))
    assert "edited" in gate(*SAME, cv=0.5).headline


def shops(small=60, wrong=0, positives=None, **options):
    """Predictions that are right, but for the first rows of a small shop."""
    shop = np.repeat([7, 1, 2], [small, 1000, 1000])
    truth = np.arange(len(shop)) % 2
    if positives is not None:
        truth[:small] = np.arange(small) < positives
    guess = truth ^ (np.arange(len(shop)) < wrong)
    run = evaluate_predictions(truth, y_pred=guess, y_score=guess * 0.8 + 0.1, **options)
    return {"model": run, "by": {"shop": shop}}


@pytest.mark.parametrize(
    ("scoring", "before", "after", "headline"),
    [
        ("accuracy", {}, {"small": 12, "wrong": 8}, "accuracy drop where shop = 7"),
        ("accuracy", {}, {"small": 0}, "no rows are left where shop = 7"),
        ("recall", {"positives": 10}, {"positives": 2, "wrong": 2}, "recall drop where shop = 7"),
        ("roc_auc", {}, {"positives": 0}, "roc_auc is no longer defined where shop = 7"),
        ("roc_auc", {"positives": 0}, {"positives": 0, "wrong": 9}, "roc_auc drop where shop"),
    ],
)
def test_no_segment_is_left_out(gate, scoring, before, after, headline):
    gate(**shops(**before), scoring=scoring, update=True)
    assert gate(**shops(**before), scoring=scoring).passed
    result = gate(**shops(**after), scoring=scoring)
    assert (result.passed, headline in result.message) == (False, True), result.message
    gate(**shops(**after), scoring=scoring, update=True)
    assert gate(**shops(**after), scoring=scoring).passed


def test_a_segment_that_shrank_stays_guarded_through_an_update(gate):
    gate(**shops(), update=True)
    assert gate(**shops(small=12)).passed
    gate(**shops(small=12), update=True)
    assert not gate(**shops(small=12, wrong=8)).passed


@pytest.mark.parametrize("kinds", [(int, float), (float, int), (object, "Int64")])
def test_a_segment_is_the_same_in_any_type(gate, kinds):
    def typed(kind, **change):
        given = shops(**change)
        return given | {"by": {"shop": pd.Series(given["by"]["shop"]).astype(kind)}}

    gate(**typed(kinds[0]), update=True)
    assert gate(**typed(kinds[1])).passed
    assert "drop where shop = 7" in gate(**typed(kinds[1], wrong=8)).message


def test_a_segment_of_one_group_is_guarded(gate):
    groups = np.maximum(np.arange(2060), 59)
    gate(**shops(groups=groups), update=True)
    checks = gate(**shops(groups=groups, wrong=30)).checks
    assert "accuracy drop where shop = 7" in [check.label for check in checks if not check.holds]


def test_the_terminal_says_that_the_data_changed(pytester, run, monkeypatch):
    body = (
        "def test_a(): n = int(os.environ.get('N', 500)); assert_no_regression(good, X[:n], y[:n])"
    )
    write_tests(pytester, body)
    run(UPDATE)
    run().stdout.no_fnmatch_line("*data changed*")
    monkeypatch.setenv("N", "569")
    run().stdout.fnmatch_lines(["test_a: the data changed since the baseline (*500 -> 569 rows)"])


@pytest.mark.parametrize(
    "test",
    [
        "@pytest.mark.parametrize('model', MODELS)\ndef test_a(model): check(model)",
        "@pytest.mark.parametrize('model', MODELS, ids=lambda m: type(m).__name__)\n"
        "def test_a(model): check(model)",
        "@pytest.fixture(scope='module', params=MODELS)\ndef f(request): check(request.param)\n"
        "def test_a(f): pass",
    ],
)
def test_a_position_does_not_inherit_an_entry(pytester, run, monkeypatch, test):
    start = "MODELS = [GaussianNB(var_smoothing=float(s)) for s in os.environ['S'].split()]\n"
    write_tests(pytester, f"{start}def check(m): assert_no_regression(m, X, y)\n{test}")
    monkeypatch.setenv("S", "9 1 1e-9")
    assert (run(UPDATE).ret, run().ret) == (0, 0)
    monkeypatch.setenv("S", "1 1e-9")
    assert ["a position" in gate["headline"] for gate in run().report["gates"]] == [True, True]
