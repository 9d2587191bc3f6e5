"""Records and test files that the tests of several reports share."""

from dataclasses import replace

# Loaded before any run of pytester, which forgets the modules that it imports.
import pandas  # noqa: F401
import sklearn.datasets
import sklearn.naive_bayes  # noqa: F401

from pytest_modelcheck.core.result import Check, GateResult

AWKWARD = [
    "<script>window.hit=1</script>",
    '"><img src=x>',
    "a|b",
    "[x](y)",
    "`a``b```",
    "@user #1",
    "$x$ {{7*7}}",
    "\x1b[31mred",
    "two\nlines",
    "정확도",
]
SHOWN = [text.replace("\x1b", r"\x1b").replace("\n", r"\n") for text in AWKWARD]

AWKWARD_SUITE = f"""
import numpy as np, pandas as pd, pytest
from pytest_modelcheck import *

TEXTS = {AWKWARD!r}

@pytest.mark.parametrize("text", TEXTS)
def test_name(text):
    assert_value(text, 2, at_least=1)
    assert_value(text, 0, at_least=1)

def test_classes():
    assert_balanced_classes(TEXTS + TEXTS[:1] * 9, name=TEXTS[0])

def test_matrix():
    predicted = evaluate_predictions(TEXTS * 3, y_pred=TEXTS[::-1] * 3)
    assert_confusion(predicted, min_class_recall=0.5)

def test_columns():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, len(TEXTS))), columns=TEXTS)
    assert_no_drift(frame, frame + 5)
"""

ONE_GATE = """
from pytest_modelcheck import assert_value

def test_it():
    assert_value("cost", 2, at_most=3)
"""

SUITE = """
import pytest
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB
from pytest_modelcheck import *

X, y = load_iris(return_X_y=True)

def test_good():
    assert_cv_score(GaussianNB(), X, y, at_least=0.9, cv=3, name="flowers")
    assert_auc_at_least(GaussianNB(), X, y, 0.9, cv=3)
    assert_confusion(GaussianNB(), X, y, min_class_recall=0.5, cv=3)
    assert_balanced_classes(y)

def test_bad():
    assert_cv_score(GaussianNB(), X, y, at_least=0.999, cv=3)

def test_misused():
    assert_value("cost", "much", at_most=1)

@pytest.mark.xfail
def test_known():
    assert_value("latency", 3.5, at_most=1)
"""

MANY = """
import pytest
from pytest_modelcheck import assert_value

@pytest.mark.parametrize("n", range(40))
def test_gate(n):
    assert_value(f"cost{n}", n, at_most=19)

@pytest.mark.parametrize("n", range(40))
def test_crash(n):
    raise KeyError(f"<b>column{n}")
"""


def record(value=0.95, limit=0.9, label="accuracy", **fields):
    """A result with one check, as a report receives it: after its trip through JSON."""
    check = Check(label, value, ">=", limit)
    result = GateResult(
        "passed" if check.holds else "failed",
        check.sentence,
        value,
        label,
        checks=(check,),
        gate="assert_cv_score",
        name=label,
        test="test_it.py::test_it",
    )
    return GateResult.from_json(replace(result, **fields).to_json())
