"""Data and models that many tests share."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, ensemble, svm  # noqa: F401
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pytest_modelcheck import GateFailure, GateUsageError

PRELUDE = """
import os, warnings
import numpy as np, pytest
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.datasets import load_breast_cancer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from pytest_modelcheck import *
X, y = load_breast_cancer(return_X_y=True)
good, bad = GaussianNB(), DummyClassifier()
"""


def write_tests(pytester, body, name="test_model"):
    from textwrap import dedent

    return pytester.makepyfile(**{name: PRELUDE + dedent(body)})


@cache
def _loaded(name):
    return getattr(datasets, f"load_{name}")(as_frame=True)


def load(name, *, frame=False):
    data = _loaded(name)
    if frame:
        return data.data.copy(), data.target.copy()
    return data.data.to_numpy(copy=True), data.target.to_numpy(copy=True)


def cancer(*, frame=False):
    """Malignant is 1."""
    X, y = load("breast_cancer", frame=frame)
    return X, 1 - y


def noise(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, 5)), rng.permutation(rows) % 2


def logistic():
    return make_pipeline(StandardScaler(), LogisticRegression())


def refused(match):
    return pytest.raises(GateUsageError, match=match)


def failure(gate, *args, **kwargs):
    """The result of a gate that must fail."""
    with pytest.raises(GateFailure) as caught:
        gate(*args, **kwargs)
    assert not caught.value.result.passed
    return caught.value.result


class Threshold(ClassifierMixin, BaseEstimator):
    """User code with nothing but `fit` and `predict`."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.cut_ = np.median(np.asarray(X)[:, 0])
        return self

    def predict(self, X):
        return self.classes_[(np.asarray(X)[:, 0] > self.cut_).astype(int)]


def messy(rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": np.arange(rows) + seed * rows,
            "code": [f"u{seed}-{row}" for row in range(rows)],
            "city": rng.choice(np.array(["Oslo", "Lima", "서울", None], object), rows),
            "age": pd.array(
                np.where(rng.random(rows) < 0.1, None, rng.integers(18, 80, rows)), "Int64"
            ),
            "day": pd.Timestamp("2024-01-01", tz="UTC")
            + pd.to_timedelta(rng.integers(0, 300, rows), "D"),
            "income": rng.lognormal(10, 1, rows),
            "tags": [[row % 3] for row in range(rows)],
            "constant": 1,
            "empty": np.nan,
        }
    )
