"""User code runs unless it is vouched for. Each test runs pytest, and counts the real fits."""

import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from pytest_modelcheck import assert_cv_score, assert_search_score, evaluate
from pytest_modelcheck.core.session import Session, activate

from support import cancer, refused, write_tests

X, y = cancer()

MODELS = """
import functools, os
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.naive_bayes import GaussianNB

def note(work):
    with open("work.log", "a") as log:
        log.write(work)

@functools.lru_cache
def columns():
    with open("config/columns.txt") as file:
        return int(os.environ.get("COLUMNS_USED", file.read()))

class Own(GaussianNB):
    def fit(self, X, y):
        note("f")
        return super().fit(X[:, :columns()], y)
    def predict_proba(self, X):
        return super().predict_proba(X[:, :columns()])
    def predict(self, X):
        return super().predict(X[:, :columns()])

class Pick(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        note("f")
        return self
    def transform(self, X):
        return X[:, :columns()]

def train(X, y):
    return Own().fit(X, y)
"""
GATE = """
import models
def test_score():
    assert_cv_score({model}, X, y, scoring="log_loss", at_most=99, cv=3, {options})
"""
KINDS = ["models.Own()", "models.train", "make_pipeline(models.Pick(), GaussianNB())"]
DECLARED = "depends_on=['config', {'revision': os.environ.get('REVISION')}]"


@pytest.fixture
def again(pytester, run):
    """Runs the project, and returns its gates' values and the work that user code noted."""
    pytester.makepyfile(models=MODELS)
    (pytester.mkdir("config") / "columns.txt").write_text("9")

    def again(*arguments, **options):
        (log := Path("work.log")).write_text("")
        again.result = result = run(*arguments, **options)
        assert result.ret == 0
        return [gate["value"] for gate in result.report["gates"]], log.read_text()

    return again


@pytest.mark.parametrize("model", KINDS)
def test_user_code_runs_in_every_run_and_so_sees_every_change(pytester, again, monkeypatch, model):
    write_tests(pytester, GATE.format(model=model, options=""))
    before, work = again()
    assert again() == (before, work) == (before, "fff")
    assert "list what it reads in depends_on=" in again.result.report["remarks"][0]
    monkeypatch.setenv("COLUMNS_USED", "2")
    assert again()[0] == again("--modelcheck-no-cache")[0] != before


@pytest.mark.parametrize("model", KINDS)
def test_declared_code_is_reused_until_something_declared_changes(
    pytester, again, monkeypatch, model
):
    write_tests(pytester, GATE.format(model=model, options=DECLARED))
    before, _ = again()
    assert again() == (before, "")
    assert again.result.report["fits"] == {"run": 0, "reused": 3, "disk": 3}
    assert "was reused on your word" in again.result.report["remarks"][0]
    assert again("--modelcheck-no-cache") == (before, "fff")

    config = pytester.path / "config"
    (config / "__pycache__").mkdir()
    pytester.makepyfile(models="# A comment.\n" + MODELS.replace("X, y):", "X,\n y):  # another"))
    write_tests(pytester, "\n\n# A comment." + GATE.format(model=model, options=DECLARED))
    assert again() == (before, "")

    for change in (
        lambda: (config / "empty").touch(),
        lambda: (config / "empty").rename(config / "renamed"),
        lambda: monkeypatch.setenv("REVISION", "2"),
        lambda: pytester.makepyfile(models=MODELS + "UNUSED = 1"),
        lambda: write_tests(pytester, GATE.format(model=model, options=DECLARED) + "UNUSED = 1"),
    ):
        change()
        assert again() == (before, "fff")
    (config / "columns.txt").write_text("2")
    changed, work = again()
    assert (changed != before, work) == (True, "fff")


def test_a_library_step_after_declared_code_is_still_found_by_its_input(pytester, again):
    write_tests(pytester, GATE.format(model=KINDS[2], options=DECLARED))
    again()
    (pytester.path / "config/columns.txt").write_text("09")
    assert [again()[1], again.result.report["fits"]["run"], again()[1]] == ["fff", 0, ""]


def test_the_key_holds_in_another_checkout_and_from_another_folder(pytester, again, monkeypatch):
    model = "functools.partial(lambda X, y, path: models.train(X, y), path=ROOT / 'config')"
    start = "import functools, pathlib\nROOT = pathlib.Path(__file__).parent"
    write_tests(pytester, start + GATE.format(model=model, options="depends_on=[ROOT / 'config']"))
    pytester.makeini("[pytest]")
    before, _ = again()
    moved = shutil.copytree(pytester.path, f"{pytester.path}-moved")
    shutil.rmtree(pytester.path / ".pytest_cache")
    monkeypatch.chdir(Path(moved, ".pytest_cache"))
    assert again(moved, subprocess=True) == (before, "")


def test_models_that_look_alike_never_share_an_entry(pytester, again):
    write_tests(
        pytester,
        """
import models
STATE = {}
def train(X, y):
    models.note("f")
    model, used = GaussianNB().fit(X[:, :STATE["used"]], y), STATE["used"]
    return lambda X: model.predict_proba(X[:, :used])
def score(used):
    STATE["used"] = used
    assert_cv_score(train, X, y, scoring="log_loss", at_most=99, cv=2, depends_on=[])
@pytest.fixture(scope="session", params=[1, 2])
def checked(request):
    score(request.param)
def test_fixture(checked): pass
@pytest.mark.parametrize("used", [3, 4])
def test_cases(used):
    score(used)
def test_loop():
    for used in (5, 6):
        score(used)
def test_first_is_optional():
    if not os.environ.get("SKIP"):
        score(7)
    score(8)
""",
    )
    values, work = again()
    assert (len(set(values)), work) == (8, "ff" * 8)
    assert again() == (values, "")
    assert again("-k", "2 or 4") == ([values[1], values[3]], "")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SKIP", "1")
        assert again("-k", "optional") == (values[-1:], "")


@pytest.mark.parametrize("scope", ["function", "session"])
def test_a_case_does_not_inherit_the_entry_of_the_one_that_had_its_id(pytester, again, scope):
    conftest = f"""
import pytest
@pytest.fixture(scope={scope!r}, params=CASES)
def case(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLUMNS_USED", request.param[0])
        yield
"""
    body = f"""
import models
@pytest.fixture(scope={scope!r})
def shared(case):
    return evaluate(models.Own(), X, y, cv=2, depends_on=[])
def test_score(shared):
    assert_cv_score(shared, scoring="log_loss", at_most=99)
"""
    write_tests(pytester, body)
    pytester.makeconftest(conftest.replace("CASES", "[['9']]"))
    before, _ = again()
    pytester.makeconftest(conftest.replace("CASES", "[['2']]"))
    assert again()[0] != before


def test_variants_are_reused_too_whatever_else_is_imported(pytester, again, monkeypatch):
    write_tests(
        pytester,
        """
import sys
if os.environ.get("VENDORED"):
    sys.path.append(os.environ["VENDORED"])
def factory():
    import models
    return lambda X, y, seed: models.train(X, y)
def test_seeds():
    assert_seed_stable(factory(), X, y, cv=2, seeds=3, depends_on=[])
""",
    )
    assert again()[1]
    (vendored := pytester.path / "site-packages/tools/_vendor").mkdir(parents=True)
    (vendored / "other-1.dist-info").mkdir()
    monkeypatch.setenv("VENDORED", str(vendored))
    assert again()[1] == ""


@pytest.mark.parametrize("held", [int, lambda n: (threading.Lock(), n), threading.Semaphore])
def test_candidates_from_one_factory_are_told_apart(held):
    def first(columns):
        value = held(columns)
        hidden[id(value)] = columns, value
        return lambda X: X[:, : globals()["hidden"][id(value)][0]]

    globals()["hidden"] = hidden = {}
    model = make_pipeline(FunctionTransformer(), GaussianNB())
    search = GridSearchCV(model, {"functiontransformer__func": [first(1), first(30)]}, cv=3)
    found = assert_search_score(search, X, y, 0.5, depends_on=[])
    assert found.details["best_score"] == pytest.approx(search.fit(X, y).best_score_)
    assert search.best_index_ == 1


FITTED = """
import models, pickle
class Scorer:
    def __init__(self, model): self.model, self.classes_ = model, model.classes_
    def predict_proba(self, X):
        models.note("p")
        return self.model.predict_proba(X)
    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
scorer = Scorer(GaussianNB(var_smoothing=float(os.environ.get("S", 0))).fit(X[::2], y[::2]))
def wrap(scorer):
    return lambda X: scorer.predict_proba(X)
def test_score():
    run = evaluate({model}, X[1::2], y[1::2], cv="prefit", {options})
    assert_cv_score(run, scoring="log_loss", at_most=99)
    assert_invariant(run, change=lambda X: X + 1e-12)
"""


@pytest.mark.parametrize("model", ["scorer", "wrap(scorer)"])
def test_a_fitted_models_inference_is_saved_and_counted(pytester, again, monkeypatch, model):
    write_tests(pytester, FITTED.format(model=model, options=""))
    before, work = again()
    assert again() == (before, work) != (before, "")
    write_tests(pytester, FITTED.format(model=model, options="depends_on=[]"))
    assert again() == (before, work)
    passes = 3 if model == "scorer" else 2  # a function's labels follow from its probabilities
    again.result.stdout.fnmatch_lines([f"*0 fits run, 0 reused; {passes} inferences run, 0 reused"])
    assert again() == (before, "")
    again.result.stdout.fnmatch_lines([f"*; 0 inferences run, {passes} reused"])
    assert again.result.report["inferences"] == {"run": 0, "reused": passes}
    monkeypatch.setenv("S", "0.5")
    assert again()[0] == again("--modelcheck-no-cache")[0] != before


def test_the_hook_vouches_for_a_fitted_model_too(pytester, again):
    pytester.makeconftest("def pytest_modelcheck_cache_key(estimator): return 1")
    write_tests(pytester, FITTED.format(model="scorer", options=""))
    before, _ = again()
    assert again() == (before, "")


def test_a_fitted_model_that_changes_after_evaluate_stores_nothing(tmp_path):
    class Shifted(GaussianNB):
        def predict_proba(self, X):
            return super().predict_proba(X + self.shift)

    def loss(shift):
        model = Shifted().fit(X[::2], y[::2])
        model.shift = 0
        with activate(Session(cache_dir=lambda: tmp_path)):
            run = evaluate(model, X[1::2], y[1::2], cv="prefit", depends_on=[])
            model.shift = shift
            return run.scores("log_loss")[0]

    shifted, plain = (loss(shift) for shift in (1, 0))
    assert shifted > 2 * plain


def test_a_torch_network_is_keyed_by_its_weights(tmp_path):
    torch = pytest.importorskip("torch")

    def inferences(seed):
        torch.manual_seed(seed)
        network = torch.nn.Linear(30, 1).to(torch.bfloat16)

        def predict(X):
            return network(torch.tensor(X).bfloat16()).float()

        with activate(Session(cache_dir=lambda: tmp_path)) as session:
            evaluate(predict, X, X[:, 0], cv="prefit", depends_on=[])
        return session.fits["inferences_run"]

    assert [inferences(seed) for seed in (0, 0, 1)] == [1, 0, 1]


def test_a_model_that_does_not_say_its_task_needs_no_trial_fit_either(pytester, again):
    write_tests(
        pytester,
        """
import models
def test_score():
    assert_cv_score(models.train, X, y + (X[:, 0] > 20) * 2, 0.1, cv=3, depends_on=[])
""",
    )
    assert [again()[1], again()[1]] == ["ffff", ""]


def test_a_module_that_is_edited_during_the_run_stores_nothing(pytester, again):
    edit = """
import pathlib
def test_an_editor_saves():
    if os.environ.get("EDIT"):
        path = pathlib.Path("models.py")
        path.write_text(path.read_text().replace("[:, :columns()]", "[:, :2]"))
"""
    write_tests(pytester, edit + GATE.format(model=KINDS[0], options=DECLARED))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDIT", "1")
        of_the_old_code, _ = again()
    assert "models.py was edited during the run" in again.result.report["remarks"][0]
    assert again()[0] != of_the_old_code


def test_a_declared_file_that_changes_after_evaluate_is_an_error(tmp_path):
    (path := tmp_path / "settings").write_text("1")
    run = evaluate(lambda X, y: GaussianNB().fit(X, y), X, y, cv=2, depends_on=[path])
    path.write_text("2")
    with refused("changed after evaluate"):
        run.scores(train=True)


def test_a_package_of_another_version_is_not_reused(tmp_path, monkeypatch):
    (site := tmp_path / "site-packages").mkdir()
    monkeypatch.setattr(sys, "path", [*sys.path, str(site)])

    def fits(version):
        (site / f"other-{version}.dist-info").mkdir(exist_ok=True)
        with activate(Session(cache_dir=lambda: tmp_path)) as session:
            evaluate(lambda X, y: GaussianNB().fit(X, y), X, y, cv=2, depends_on=[])
        return session.fits["run"]

    assert [fits(version) for version in "112"] == [2, 0, 2]


@pytest.mark.parametrize(
    ("depends_on", "error"),
    [
        (["no/such/folder"], "names 'no/such/folder', which is not there. Paths start from"),
        ([""], "lists files, folders and dicts of plain values, not ''"),
        ([np], "lists files, folders and dicts"),
        ([{"lock": threading.Lock()}], "holds plain values"),
        ([{"path": Path()}], "Put a path in the list itself"),
    ],
)
def test_bad_declarations_are_refused_even_for_a_library_model(depends_on, error):
    with refused(error):
        assert_cv_score(GaussianNB(), X, y, 0.5, depends_on=depends_on)


def test_workers_of_xdist_share_a_declared_fixtures_fits(pytester, again):
    pytest.importorskip("xdist")
    write_tests(
        pytester,
        """
import models
@pytest.fixture(scope="session", params=[models.Own(), make_pipeline(models.Pick(), GaussianNB())])
def shared(request):
    return evaluate(request.param, X, y, cv=3, depends_on=["config"])
@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "f1", "recall"])
def test_score(shared, scoring):
    assert_cv_score(shared, at_least=0.5, scoring=scoring)
""",
    )
    assert again("-n", "2", subprocess=True)[1] == "ffffff"
