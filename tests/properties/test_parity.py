"""For any table, container, splitter, scorer and estimator, the scores are `cross_val_score`'s."""

import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from pytest_modelcheck import GateUsageError, evaluate

# The refusals in docs/reference/from-cross-val-score.md that these inputs can meet.
DOCUMENTED = re.compile("is undefined|on both sides of the split|pos_label|learn from the future")


class Silent(BaseEstimator):
    """Has no tags, and leans on the container of y as user code may."""

    def __init__(self, inner):
        self.inner = inner

    def fit(self, X, y):
        self.inner_ = type(self.inner)(**self.inner.get_params())
        keep = np.ones(len(y), bool) if isinstance(y, np.ndarray) else np.arange(len(y)) % 5 > 0
        self.inner_.fit(X, np.asarray(y), sample_weight=keep)
        return self

    def predict(self, X):
        return self.inner_.predict(X)


class LastGroups:
    """Scores the two highest labels, each after training on those below it."""

    def get_n_splits(self, X=None, y=None, groups=None):
        return 2

    def split(self, X, y, groups):
        for label in sorted(set(groups))[-2:]:
            yield (
                np.flatnonzero(np.asarray(groups) < label),
                np.flatnonzero(np.asarray(groups) == label),
            )


def by_container(truth, said):
    return np.mean(np.asarray(truth) == said) + isinstance(truth, np.ndarray)


TREE = {"max_depth": 3, "random_state": 0}
CLASSIFIERS = [
    LogisticRegression(),
    KNeighborsClassifier(3),
    SVC(),
    make_pipeline(MaxAbsScaler(), DecisionTreeClassifier(**TREE)),
    ms.GridSearchCV(DecisionTreeClassifier(**TREE), {"max_depth": [1, 2]}, cv=2),
]
REGRESSORS = [
    Ridge(),
    VotingRegressor([("line", Ridge()), ("tree", DecisionTreeRegressor(**TREE))]),
    Silent(DecisionTreeRegressor(**TREE)),
]
OF_LABELS = ["accuracy", "balanced_accuracy", "f1_macro", "recall_weighted", "matthews_corrcoef"]
OF_LABELS += ["precision_micro", "jaccard_macro", metrics.make_scorer(by_container)]
OF_LABELS += [metrics.make_scorer(metrics.cohen_kappa_score), metrics.get_scorer("f1_weighted")]
OF_NUMBERS = ["r2", "neg_mean_absolute_error", "neg_median_absolute_error", "explained_variance"]
OF_NUMBERS += [metrics.make_scorer(metrics.mean_pinball_loss, alpha=0.8, greater_is_better=False)]
TABLES = [np.asarray, pd.DataFrame, sparse.csr_matrix, np.ndarray.tolist]
TABLES += [lambda X: pl.DataFrame(X, schema=list("abc")), lambda X: X.astype("float32")]
COLUMNS = [np.asarray, np.ndarray.tolist, pd.Series, lambda v: pl.Series("v", v.tolist())]
PLAIN = [3, ms.KFold(3, shuffle=True, random_state=1), ms.ShuffleSplit(2, random_state=1)]
PLAIN += [ms.TimeSeriesSplit(2), ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=1)]
GROUPED = [ms.GroupKFold(3), ms.GroupShuffleSplit(2, random_state=1), LastGroups()]


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    X = rng.normal(size=(draw(st.integers(60, 90)), 3))
    signal = X[:, 0] + rng.normal(size=len(X)) / 2
    if draw(st.booleans()):
        labels = np.array(
            draw(st.sampled_from([[0, 1], [2, 1], ["no", "yes"], [5, 3, 9], list("cab")]))
        )
        y = labels[pd.qcut(signal, len(labels), labels=False)]
        model = draw(st.sampled_from([*CLASSIFIERS, Silent(DecisionTreeClassifier(**TREE))]))
        ranked = ["roc_auc"] if len(labels) == 2 and not isinstance(model, Silent) else []
        scoring = draw(st.sampled_from(OF_LABELS + ranked))
    else:
        y = draw(st.sampled_from([signal, (signal * 3).round().astype(int)]))
        model, scoring = draw(st.sampled_from(REGRESSORS)), draw(st.sampled_from(OF_NUMBERS))
    cv, groups = draw(st.sampled_from(PLAIN + GROUPED)), None
    if cv in GROUPED:
        names = draw(st.sampled_from([np.arange(2019, 2025), np.array(list("fbdace"))]))
        groups = draw(st.sampled_from(COLUMNS))(rng.choice(names, len(X)))
    X, y = draw(st.sampled_from(TABLES))(X), draw(st.sampled_from(COLUMNS))(y)
    return model, X, y, cv, groups, scoring


@settings(max_examples=150)
@given(problems())
def test_scores_are_scikit_learns_or_refused_for_a_documented_reason(problem):
    model, X, y, cv, groups, scoring = problem
    with warnings.catch_warnings(action="ignore"):
        expected = ms.cross_val_score(model, X, y, cv=cv, groups=groups, scoring=scoring)
        try:
            found = evaluate(model, X, y, cv=cv, groups=groups).scores(scoring)
        except GateUsageError as refusal:
            reason = str(refusal)
        else:
            assert found == pytest.approx(expected, abs=1e-6)
            return
    assert DOCUMENTED.search(reason)
