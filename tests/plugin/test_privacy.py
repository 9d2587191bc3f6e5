"""Planted secrets reach no baseline, cache or report, whether gates pass or fail."""

import pytest

from support import write_tests

SECRET = "opensesame"
START = """
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import OneHotEncoder
SECRET, LATER = os.environ["SECRET"], "LATER" in os.environ
URL = f"db://me:{SECRET}@db.invalid"
class Remote(GaussianNB):
    def __init__(self, source=None, password=None, var_smoothing=99 if LATER else 1e-9):
        super().__init__(var_smoothing=var_smoothing)
        self.source, self.password = source, password
    def fit(self, X, y, login=None):
        return super().fit(X, y)
"""
PLANTS = {
    "fixture parameter": """
@pytest.fixture(scope="module", params=[URL], ids=["prod"])
def source(request): assert_no_regression(Remote(), X, y)
def test_a(source): pass
""",
    "estimator parameter": """
def test_a():
    model = Remote(URL + "/new" * LATER, SECRET)
    assert_no_regression(model, X, y)
def test_b(): assert_deployable(Remote({"Cookie": SECRET}), X, y)
""",
    "searched parameter": """
def search():
    grid = {"source": [URL, f"/home/{SECRET}/rows"], "password": [SECRET]}
    return GridSearchCV(Remote(), grid, cv=3)
def test_a(): assert_search_score(search(), X, y, 0.9)
def test_b(): assert_nested_cv_score(search(), X, y, 0.9, cv=2)
""",
    "fit parameter": """
def test_a(): assert_no_regression(Remote(), X, y, params={"login": SECRET})
""",
    "single rows": """
mail = np.array([f"{SECRET}{row}@mail.invalid" if row < 9 else "none" for row in range(len(y))])
def test_a(): assert_no_regression(Remote(), X, y, by={"mail": mail})
def test_b():
    labels = np.where(np.arange(len(y)) < 1, mail, y.astype(str))
    guess = (1 - y if LATER else y).astype(str)
    assert_no_regression(evaluate_predictions(labels, y_pred=guess))
""",
    "cells and one-hot names": """
def test_a():
    table = pd.DataFrame({"note": SECRET, "size": X[:, 0], URL: X[:, 1] * (1 + LATER)})
    table[f"mail_{SECRET}"] = np.arange(len(y)) == 7
    assert_no_regression(evaluate_predictions(y, y_pred=y ^ LATER, X=table))
""",
    "categories": """
def test_a():
    towns = np.array([SECRET, "other"])
    table = pd.DataFrame({"town": towns[y], "size": X[:, 0]})
    encoder = OneHotEncoder(categories=[towns.tolist() + ["third"] * LATER])
    steps = make_column_transformer((encoder, ["town"]), remainder="passthrough")
    assert_no_regression(make_pipeline(steps, Remote()), table, y)
""",
}
FILES = ("--modelcheck-html=out/r.html", "--modelcheck-markdown=out/r.md", "--modelcheck-report")


def leaks(pytester):
    folders = ("out", "__modelcheck__", ".pytest_cache/d")
    files = [path for name in folders for path in (pytester.path / name).rglob("*")]
    files.append(pytester.path / "report.json")
    return [path.name for path in files if path.is_file() and SECRET.encode() in path.read_bytes()]


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("SECRET", SECRET)


@pytest.mark.parametrize("plant", PLANTS)
def test_a_planted_secret_is_found_nowhere(pytester, run, monkeypatch, plant):
    write_tests(pytester, START + PLANTS[plant])
    for code, flags in enumerate((["--modelcheck-update"], [])):
        # pytest's longer tracebacks print the arguments of the user's own functions.
        result = run(*FILES, "--junitxml=out/r.xml", "--tb=short", *flags)
        assert (result.ret, leaks(pytester), SECRET in result.stdout.str()) == (code, [], False)
        assert "error" not in {gate["outcome"] for gate in result.report["gates"]}
        monkeypatch.setenv("LATER", "1")


def test_ids_reach_failures_and_no_baseline_or_cache(pytester, run, monkeypatch):
    tests = """
def test_a():
    assert_no_regression(Remote(), X, y, ids=[f"{SECRET}{row}" for row in range(len(y))])
"""
    write_tests(pytester, START + tests)
    assert (run(*FILES, "--modelcheck-update").ret, leaks(pytester)) == (0, [])
    monkeypatch.setenv("LATER", "1")
    assert f"Rows      ids {SECRET}" in run(*FILES).stdout.str()
    assert sorted(leaks(pytester)) == ["r.html", "r.md", "report.json"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("url", "URL"),
        ("url", "f'https://files.invalid/rows?token={SECRET}&part=1'"),
        ("dsn", "f'host=db.invalid password={SECRET}'"),
        ("db_password", "SECRET"),
        ("account", "f'k3f9x2{SECRET}7q'"),
    ],
)
def test_a_secret_in_an_id_reaches_none_of_our_files(pytester, run, monkeypatch, name, value):
    tests = f"""
@pytest.fixture(scope="session", params=[{value}])
def {name}(request): assert_no_regression(Remote(), X, y, cv=3)
def test_a({name}): pass
@pytest.mark.parametrize("{name}", [{value}])
def test_b({name}): assert_no_regression(Remote(), X, y, cv=3)
"""
    write_tests(pytester, START + tests)
    for code, flags in enumerate((["--modelcheck-update"], [])):
        result = run(*FILES, *flags)
        ours = result.stdout.str().partition("= modelcheck =")[2].partition("short test summary")[0]
        assert (result.ret, leaks(pytester), SECRET in ours) == (code, [], False)
        assert len(result.report["gates"]) == 2
        monkeypatch.setenv("LATER", "1")
