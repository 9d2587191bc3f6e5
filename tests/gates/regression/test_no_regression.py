"""Recording, checking, updating and pruning baselines, in real pytest runs."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB

from pytest_modelcheck import (
    assert_no_regression,
    assert_not_worse_than,
    evaluate,
    evaluate_predictions,
)

from support import cancer, logistic, refused, write_tests

UPDATE, PRUNE = "--modelcheck-update", "--modelcheck-prune"
WRONG = """
def predictions(wrong, rows=2000, start=0):
    truth = np.arange(rows) % 2
    flipped = np.random.default_rng(0).permutation(rows)[start : start + wrong]
    guess = truth ^ np.isin(np.arange(rows), flipped)
    return evaluate_predictions(truth, y_pred=guess)
WRONG = int(os.environ.get("WRONG", 100))
"""
ONE = WRONG + "def test_a(): assert_no_regression(predictions(WRONG))\n"


@pytest.fixture
def path(pytester):
    return pytester.path / "__modelcheck__" / "test_model.json"


def stored(path):
    baselines = json.loads(path.read_text(encoding="utf-8"))["baselines"] if path.exists() else {}
    return {
        f"{test} {key}": entry
        for test, entries in baselines.items()
        for key, entry in entries.items()
    }


def test_a_missing_baseline_fails_with_the_command_and_writes_nothing(pytester, run, path):
    write_tests(
        pytester,
        "@pytest.mark.parametrize('a', ['x y'])\ndef test_a(a): assert_no_regression(good, X, y)",
    )
    result = run()
    assert (result.ret, path.parent.exists()) == (1, False)
    assert "pytest 'test_model.py::test_a[x y]' --modelcheck-update" in result.stdout.str()
    updated = run("test_model.py::test_a[x y]", UPDATE)
    assert updated.ret == 0
    updated.stdout.fnmatch_lines(["*recorded test_a*accuracy: new → 0.9*"])
    assert run().ret == 0


def test_small_losses_add_up_and_changes_are_accepted(pytester, run, path, monkeypatch):
    write_tests(pytester, ONE)

    def step(wrong, *flags):
        monkeypatch.setenv("WRONG", str(wrong))
        result = run(*flags)
        return result.ret, stored(path)["test_a accuracy"]["score"], result.stdout.str()

    assert step(100, UPDATE)[:2] == (0, 0.95)
    first = path.read_bytes(), path.stat().st_mtime_ns
    assert step(100, UPDATE)[0] == step(108, UPDATE)[0] == 0
    assert step(140)[0] == 1
    assert (path.read_bytes(), path.stat().st_mtime_ns) == first
    assert "0.950 → 0.930" in step(140, UPDATE)[2]
    assert step(140)[:2] == (0, 0.93)
    assert "improved from 0.930 to 0.960" in step(80, "--modelcheck-report")[2]
    assert step(20, UPDATE)[:2] == (0, 0.99)


def test_max_drop_a_collapsed_fold_and_the_sure_catch(pytester, run, monkeypatch):
    write_tests(
        pytester,
        WRONG
        + """
def test_firm(): assert_no_regression(predictions(WRONG), max_drop=0.001)
def test_small(): assert_no_regression(predictions(12, rows=60))
def test_collapse():
    def score(model, X, y):
        fold = model.random_state
        return 0.9 + fold % 2 / 100 + (0 if WRONG == 100 else -0.2 if fold == 3 else 0.03)
    assert_no_regression(DecisionTreeClassifier(max_depth=1), X, y, scoring=score)
""",
    )
    run(UPDATE)
    monkeypatch.setenv("WRONG", "104")
    firm, small, collapse = run().report["gates"]
    assert "against max_drop is 0.002" in firm["headline"]
    assert (small["outcome"], "Pass max_drop=" in small["notes"][0]) == ("passed", True)
    assert small["details"]["sure_catch"] > 0.05
    assert "drop in fold 4 is 0.200" in collapse["headline"]


CHANGING = """
CHANGE = os.environ.get("CHANGE")
def pick(X):
    return X[:, 9:10] if CHANGE == "code" else X
def test_a():
    smoothing = 9 if CHANGE == "parameter" else 1e-9
    model = make_pipeline(FunctionTransformer(pick), GaussianNB(var_smoothing=smoothing))
    labels = np.roll(y, 1) if CHANGE == "data" else y
    assert_no_regression(model, X, labels, name="main", cv=5 if CHANGE == "folds" else None,
                         scoring="f1" if CHANGE == "metric" else None)
"""


def test_a_failure_says_what_changed(pytester, run, path, monkeypatch):
    write_tests(pytester, CHANGING)
    run(UPDATE)
    for change, text in {
        "code": "so it is the code or something that it reads",
        "parameter": "gaussiannb__var_smoothing (default) -> 9",
        "data": "the values of y; no parameter or library",
        "folds": "a new baseline is needed: the fold count changed from 10 to 5",
        "metric": "a new baseline is needed: metric changed from accuracy to f1",
    }.items():
        monkeypatch.setenv("CHANGE", change)
        result = run()
        assert (result.ret, text in result.stdout.str()) == (1, True)
    monkeypatch.setenv("CHANGE", "code")
    path.write_text(path.read_text().replace('"sklearn": "', '"sklearn": "0.'))
    run().stdout.fnmatch_lines(["*library versions: sklearn 0.1.* -> 1.*"])


def test_other_rows_widen_the_noise(pytester, run, monkeypatch):
    body = "def test_a(): assert_no_regression(predictions(100, rows=int(os.environ['ROWS'])))"
    write_tests(pytester, WRONG + body)
    monkeypatch.setenv("ROWS", "2000")
    same = run(UPDATE) and run().report["gates"][0]["details"]["sure_catch"]
    monkeypatch.setenv("ROWS", "1990")
    assert run().report["gates"][0]["details"]["sure_catch"] == pytest.approx(1.6 * same)


def test_the_file_holds_no_secret_path_or_row(pytester, run, path):
    write_tests(
        pytester,
        """
class Client(TransformerMixin, BaseEstimator):
    def __init__(self, token="", retries=1, extra=None):
        self.token, self.retries, self.extra = token, retries, extra
    def fit(self, X, y): return self
    def transform(self, X): return X
def test_a(tmp_path):
    model = make_pipeline(
        Client("hunter2", 7, {"hunter2": [b"hunter2", tmp_path]}),
        FunctionTransformer(lambda X, key: X, kw_args={"key": "hunter2"}),
        DecisionTreeClassifier(criterion="entropy"),
        memory=str(tmp_path),
    )
    assert_no_regression(model, X, y)
""",
    )
    run(UPDATE)
    text = path.read_text()
    assert not [part for part in ("hunter2", "/", "17.99") if part in text]
    parameters = stored(path)["test_a accuracy"]["parameters"]
    assert (parameters["client__retries"], parameters["decisiontreeclassifier__criterion"]) == (
        7,
        "entropy",
    )
    path.unlink()
    run(UPDATE)
    assert path.read_text() == text


def test_an_explicit_seed_has_its_spread_recorded(pytester, run, path, monkeypatch):
    write_tests(
        pytester,
        """
def test_a():
    model = DecisionTreeClassifier(max_depth=1, max_features=1, random_state=int(os.environ["S"]))
    assert_no_regression(model, X, y)
""",
    )
    monkeypatch.setenv("S", "0")
    run(UPDATE)
    assert stored(path)["test_a accuracy"]["refit_sd"] > 0.02
    same = run().report["gates"][0]["details"]["sure_catch"]
    monkeypatch.setenv("S", "1")
    assert run().report["gates"][0]["details"]["sure_catch"] > same


def test_one_held_out_set_allows_for_the_luck_of_the_fit(pytester, run, path):
    write_tests(
        pytester,
        """
def test_a(fitted_pipeline):
    tree = DecisionTreeClassifier(max_depth=1, max_features=1)
    assert_no_regression(tree, X, y, cv=0.5, name="share")
    assert_no_regression(fitted_pipeline(tree, X[::2], y[::2]), X[1::2], y[1::2], name="ours")
    assert_no_regression(tree.fit(X[::2], y[::2]), X[1::2], y[1::2], name="theirs", cv="prefit")
""",
    )
    run(UPDATE)
    spreads = {key: entry.get("refit_sd", 0) > 0.02 for key, entry in stored(path).items()}
    assert [spreads[f"test_a {name}"] for name in ("ours", "share", "theirs")] == [
        True,
        True,
        False,
    ]


def test_update_waives_nothing_else_and_skips_failed_tests(pytester, run, path):
    write_tests(
        pytester,
        ONE
        + """
def test_gate():
    assert_no_regression(predictions(9))
    assert_cv_score(predictions(900), at_least=0.9)
@pytest.fixture
def broken():
    yield
    raise RuntimeError
def test_teardown(broken): assert_no_regression(predictions(9))
@pytest.mark.xfail
def test_xfail():
    assert_no_regression(predictions(9))
    assert False
def test_twice():
    assert_no_regression(predictions(9))
    assert_no_regression(predictions(9))
""",
    )
    result = run(UPDATE)
    assert (result.ret, list(stored(path))) == (1, ["test_a accuracy"])
    result.stdout.fnmatch_lines(["*would share the baseline 'accuracy'. Give each its own name=*"])


MANY = (
    WRONG
    + """
MODE = os.environ.get("MODE")
@pytest.fixture(scope="module")
def wide(): assert_no_regression(predictions(5))
def test_first(): assert MODE != "fail"
def test_stop():
    if MODE == "interrupt": raise KeyboardInterrupt
    if MODE == "crash": os._exit(1)
    if MODE == "skip": pytest.skip()
    assert MODE != "fail"
    assert_no_regression(predictions(5))
class TestGroup:
    @pytest.mark.parametrize("n", [1, 2])
    def test_each(self, n, wide): assert_no_regression(predictions(n), name="한국어")
if MODE == "skip file": pytest.skip(allow_module_level=True)
if MODE == "broken": raise ImportError
"""
)


def test_a_partial_run_never_loses_an_entry(pytester, run, path, monkeypatch):
    write_tests(pytester, MANY)
    pytester.makepyfile(test_other="def test_b(): pass")
    run(UPDATE)
    whole = path.read_bytes()
    assert list(stored(path)) == [
        "TestGroup::test_each[1] 한국어",
        "TestGroup::test_each[2] 한국어",
        "fixture:wide accuracy",
        "test_stop accuracy",
    ]
    for mode, *flags in [
        ("", "-k", "first"),
        ("", "test_model.py::test_first"),
        ("", "test_other.py"),
        ("", "--deselect", "test_model.py::TestGroup"),
        ("", "--collect-only"),
        ("", "--setup-only"),
        ("fail", "-x"),
        ("", "--lf"),
        ("fail",),
        ("skip",),
        ("skip file",),
        ("broken",),
        ("interrupt",),
    ]:
        monkeypatch.setenv("MODE", mode)
        result = pytester.runpytest_inprocess(UPDATE, PRUNE, *flags, no_reraise_ctrlc=True)
        assert path.read_bytes() == whole, (mode, flags)
        result.stdout.no_fnmatch_line("*unused*")


def test_under_xdist_the_controller_writes_and_a_crash_loses_nothing(
    pytester, run, path, monkeypatch
):
    pytest.importorskip("xdist")
    write_tests(pytester, MANY)
    run(UPDATE)
    whole = path.read_bytes()
    path.write_bytes(whole.replace(b"test_stop", b"test_gone"))
    assert run(UPDATE, PRUNE, "-n", "2", subprocess=True).ret == 0
    assert path.read_bytes() == whole
    monkeypatch.setenv("MODE", "crash")
    assert run(UPDATE, PRUNE, "-n", "1", "--max-worker-restart=0", subprocess=True).ret == 1
    assert path.read_bytes() == whole


def test_unused_entries_are_reported_and_only_prune_deletes_them(pytester, run, path):
    more = "def test_b(): assert_no_regression(predictions(5))\n"
    write_tests(pytester, ONE + more + more.replace("_b", "_c"))
    write_tests(pytester, ONE, "test_gone").rename(gone := pytester.path / "test_gone.py")
    run(UPDATE)
    gone.unlink()
    write_tests(pytester, ONE + "def test_b(): pass")
    result = run(UPDATE)
    result.stdout.fnmatch_lines(
        ["*test_gone.json", "*unused test_a*", "*unused test_b*", "*unused test_c*"]
    )
    assert (result.ret, len(stored(path))) == (0, 3)
    run(PRUNE)
    assert (list(stored(path)), list(path.parent.iterdir())) == (["test_a accuracy"], [path])


def test_files_as_editors_save_them(pytester, run, path, monkeypatch):
    write_tests(pytester, ONE)
    run(UPDATE)
    path.write_bytes(saved := b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert (run().ret, run(UPDATE).ret, path.read_bytes()) == (0, 0, saved)
    monkeypatch.setenv("WRONG", "200")
    assert "fell from 0.950 to 0.900" in run().report["gates"][0]["headline"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            '        "rows"',
            '<<<<<<< HEAD\n"rows": 1,\n=======\n"rows"',
            "line * has a merge-conflict marker",
        ),
        ('"version": 3', '"version": 4', "version 4, is newer"),
        ('"version": 3', '"version": 3,', "not valid JSON"),
        ('"rows"', '"rows": 1, "rows"', "'rows' appears twice"),
        ('"scores": [', '"scores": [NaN, ', '"scores" is missing or wrong'),
        ('"scored_rows": ', '"scored_rows": -', '"scored_rows" is missing or wrong'),
        ('"baselines"', '"other"', 'needs "version" and "baselines"'),
    ],
)
def test_an_unreadable_file_is_named_and_kept(pytester, run, path, old, new, cause):
    write_tests(pytester, ONE)
    run(UPDATE)
    path.write_text(broken := path.read_text().replace(old, new))
    result = run(UPDATE, PRUNE)
    result.stdout.fnmatch_lines([f"*Cannot read the baseline *test_model.json: *{cause}*"])
    assert (result.ret, path.read_text()) == (1, broken)


def test_a_segment_that_got_worse_fails_though_the_average_held(pytester, run, path, monkeypatch):
    write_tests(
        pytester,
        """
def test_a():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=6000)
    region = rng.choice(["north", "south", "isle"], 6000, p=[0.45, 0.45, 0.1])
    rates = (0.28, 0.08) if os.environ.get("WORSE") else (0.1, 0.1)
    guess = truth ^ (rng.random(6000) < np.where(region == "isle", *rates))
    by = region if os.environ.get("BY") else None
    assert_no_regression(evaluate_predictions(truth, y_pred=guess), by=by)
""",
    )
    run(UPDATE)
    monkeypatch.setenv("BY", "1")
    assert "none of these segments" in run().report["gates"][0]["headline"]
    assert (run(UPDATE).ret, run().ret) == (0, 0)
    monkeypatch.setenv("WORSE", "1")
    assert "drop where segment = 'isle'" in run().report["gates"][0]["headline"]
    monkeypatch.delenv("BY")
    assert run().ret == 0


def test_a_version_1_baseline_still_reads(pytester, run, path, monkeypatch):
    """Never regenerate version1.json: it stands for the files that users have committed."""
    write_tests(
        pytester,
        """
def test_a():
    model = GaussianNB(var_smoothing=float(os.environ.get("SMOOTHING", 1e-9)))
    assert_no_regression(model, X, y, scoring="f1")
    assert_no_regression(model, X, y, scoring="log_loss", cv=0.5, name="holdout")
    assert_no_regression(model, X, y, by=1)
""",
    )
    path.parent.mkdir()
    shutil.copy(Path(__file__).with_name("version1.json"), path)
    result = run()
    assert [gate["details"]["drop"] for gate in result.report["gates"]] == pytest.approx(
        [0] * 3, abs=1e-6
    )
    assert not [
        c for g in result.report["gates"] for c in g["details"]["changes"] if "versions" not in c
    ]
    monkeypatch.setenv("SMOOTHING", "9")
    assert run().ret == 1


def test_another_scorer_or_a_holdout_needs_a_new_baseline(pytester, run, monkeypatch):
    write_tests(
        pytester,
        """
from sklearn.metrics import f1_score, make_scorer
NEW = "NEW" in os.environ
def test_scorer(): assert_no_regression(good, X, y, scoring=make_scorer(f1_score, pos_label=+NEW))
def test_holdout(): assert_no_regression(good, X, y, cv=0.3 if NEW else None)
""",
    )
    assert (run(UPDATE).ret, run().ret) == (0, 0)
    monkeypatch.setenv("NEW", "1")
    scorer, holdout = (gate["headline"] for gate in run().report["gates"])
    assert "scorer changed" in scorer
    assert "fold count changed from 10 to 1" in holdout


def test_gates_in_wide_fixtures(pytester, run, path):
    shared = """
@pytest.fixture(scope="session")
def everywhere(): assert_no_regression(good, X, y, scoring="accuracy")
"""
    conftest = write_tests(pytester, shared, "conftest")
    write_tests(
        pytester,
        """
@pytest.fixture(scope="module", params=["good", "bad"])
def model(request): return globals()[request.param]
@pytest.fixture(scope="module")
def checked(model):
    yield assert_no_regression(model, X, y, scoring="accuracy")
    assert_no_regression(model, X, y, cv=2, scoring="accuracy")
def test_a(checked, everywhere): pass
def test_b(checked): pass
def test_other(): pass
""",
    )
    assert len(run(UPDATE).report["gates"]) == 5
    assert [key.removesuffix(" accuracy") for key in stored(path)] == [
        f"fixture:checked[{model}]{when}" for model in ("bad", "good") for when in ("", " teardown")
    ]
    assert run("-k", "test_a").ret == 0
    run(PRUNE, "--doctest-modules", "-k", "other")
    assert list(stored(path.with_stem("conftest"))) == ["session fixture:everywhere accuracy"]
    conftest.write_text("")
    run(PRUNE, "-k", "other")
    assert (stored(path.with_stem("conftest")), len(stored(path))) == ({}, 4)


def test_a_script_has_no_baseline():
    with refused("use pytest"):
        assert_no_regression(logistic(), *cancer())


def rare_event(rows, events, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(rows) < events
    return rng.normal(size=(rows, 2)) + 2 * y[:, None], y


def test_other_rows_may_bring_another_number_of_folds(gate):
    gate(GaussianNB(), *rare_event(400, 7), scoring="roc_auc", update=True)
    X, y = rare_event(420, 9, seed=1)
    assert gate(GaussianNB(), X, y, scoring="roc_auc").passed
    assert "roc_auc fell" in gate(GaussianNB(), X[::-1], y, scoring="roc_auc").headline


def test_a_chance_rise_in_a_rare_class_is_no_regression(gate):
    def with_events(events):
        return gate(logistic(), np.arange(4000.0)[:, None] % 7, rare_event(4000, events)[1])

    gate(logistic(), np.arange(4000.0)[:, None] % 7, rare_event(4000, 80)[1], update=True)
    assert (with_events(104).passed, with_events(160).passed) == (True, False)


def test_a_constant_fails_unless_the_baseline_was_one(gate):
    X, y = rare_event(300, 10)
    gate(logistic(), X / 9, np.roll(y, 1), update=True)
    assert "different answers" in gate(DummyClassifier(), X, np.roll(y, 1)).headline
    gate(DummyClassifier(), X, np.roll(y, 1), update=True)
    assert gate(DummyClassifier(), X, np.roll(y, 1)).passed


def test_repeats_serve_new_baselines_and_an_evaluation_adds_no_fit(gate, session):
    assert len(gate(GaussianNB(), *cancer(), update=True).scores) == 30
    result = gate(evaluate(GaussianNB(), *cancer()), max_drop=1e-7)
    assert (result.passed, len(result.scores), session.fits["run"]) == (True, 10, 30)
    gate(evaluate(GaussianNB(), *cancer()), name="once", update=True)
    assert len(gate(GaussianNB(), *cancer(), name="once").scores) == 10


def test_a_tolerance_holds_for_the_whole_and_for_each_segment(gate):
    def wrong(every):
        row = np.arange(4000)
        guess = row % 2 ^ ((row % every == 0) & (row < 2000))
        return {"model": evaluate_predictions(row % 2, y_pred=guess), "by": row < 2000}

    gate(**wrong(25), update=True)
    verdicts = [gate(**wrong(5), tolerance=t) for t in (None, 0.08, 0.16)]
    assert [result.passed for result in verdicts] == [False, False, True]
    assert "where" in verdicts[1].headline
    with refused("which score is better"):
        gate(**wrong(5), scoring="selection_rate")


def payments(days):
    rng = np.random.default_rng(0)
    signal, draw = rng.normal(size=(2, 9000))
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(9000) // 20, "D")
    table = pd.DataFrame({"signal": signal, "fraud": signal + draw > 1.5, "paid": when})
    return table.assign(key=[f"pay-{n}" for n in range(9000)])[: 20 * days].iloc[::-1]


def test_a_baseline_in_time_outlives_a_month_and_knows_its_threshold(gate):
    options = {"time": "paid", "ids": "key", "scoring": "recall", "decision_threshold": 0.2}
    gate(logistic(), payments(360), "fraud", update=True, **options)
    assert gate(logistic(), payments(390), "fraud", **options).passed
    result = gate(logistic(), payments(390), "fraud", **options | {"decision_threshold": 0.7})
    assert (result.passed, "decision_threshold 0.2 -> 0.7" in result.message) == (False, True)
    assert "pay-" not in gate.path.read_text()


def test_runs_are_averaged_and_their_spread_is_recorded(gate):
    def runs(*errors):
        truth = np.tile(np.linspace(0.5, 99, 400), len(errors))
        guess, run = truth + np.repeat(errors, 400), np.repeat(range(len(errors)), 400)
        return {"model": evaluate_predictions(truth, y_pred=guess, runs=run), "scoring": "mae"}

    gate(**runs(1.0), update=True)
    assert not gate(**runs(1.15)).passed
    assert gate(**runs(1.0, 1.1, 0.9), update=True).value == pytest.approx(1)
    verdicts = [gate(**runs(*e)).passed for e in ([1.1, 1.2, 1.15], [1.15], [0.1, 1.4, 3])]
    assert verdicts == [True, True, False]


def test_a_rare_event_is_guarded_where_accuracy_holds(gate):
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.05

    def run(signal):
        score = rng.normal(size=3000) + signal * y
        return evaluate_predictions(y, y_pred=score > 4, y_score=score)

    good, guessing = run(1.5), run(0)
    gate(good, scoring="accuracy", update=True)
    assert "guard roc_auc beside accuracy" in gate(good).notes[-2]
    gate(good, update=True)
    assert gate(good).passed
    assert gate(guessing, scoring="accuracy").passed
    for result in (gate(guessing), gate(guessing, good, of=assert_not_worse_than)):
        assert (result.passed, result.metric) == (False, "roc_auc")
