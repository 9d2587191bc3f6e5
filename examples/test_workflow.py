"""A whole model-evaluation workflow as gates, on the breast cancer data with malignant as 1.

It follows chapter 6 of Raschka, Liu and Mirjalili, "Machine Learning with PyTorch and
Scikit-Learn". Each gate also returns its result, from which the known values are checked.
"""

import numpy as np
import pytest
from scipy.stats import loguniform
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, LeaveOneOut, RandomizedSearchCV, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from pytest_modelcheck import (
    assert_better_than,
    assert_confusion,
    assert_cv_score,
    assert_learning_curve,
    assert_metrics,
    assert_nested_cv_score,
    assert_search_score,
    assert_validation_curve,
)

features, benign = load_breast_cancer(return_X_y=True)
X, X_test, y, y_test = train_test_split(
    features, 1 - benign, test_size=0.2, stratify=1 - benign, random_state=1
)
R = [10.0**power for power in range(-4, 4)]

small = make_pipeline(StandardScaler(), PCA(2), LogisticRegression())
logistic = Pipeline([("scale", StandardScaler()), ("clf", LogisticRegression(max_iter=10_000))])
svc = make_pipeline(StandardScaler(), SVC(random_state=1))
svc_grid = [
    {"svc__kernel": ["linear"], "svc__C": R},
    {"svc__kernel": ["rbf"], "svc__C": R, "svc__gamma": R},
]
tree_search = GridSearchCV(
    DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 3, 4, 5, 6, 7, None]}, cv=2
)


def about(expected):
    return pytest.approx(expected, abs=5e-5)


def test_holdout(fitted_pipeline):
    result = assert_cv_score(fitted_pipeline(small, X, y), X_test, y_test, 0.95, cv="prefit")
    assert result.value == about(0.9561)


def test_k_fold_and_leave_one_out():
    assert assert_cv_score(small, X, y, 0.94, cv=10).value == about(0.9495)
    assert assert_cv_score(small, X, y, 0.94, cv=LeaveOneOut()).value == about(0.9473)


def test_learning_curve():
    sizes = np.linspace(0.1, 1, 10)
    result = assert_learning_curve(
        logistic, X, y, train_sizes=sizes, cv=10, shuffle=False, at_least=0.97, max_gap=0.02
    )
    assert result.details["train_scores"][-1] == about(0.9892)
    assert result.value == about(0.9802)


def test_validation_curve():
    name, values = "clf__C", [0.001, 0.01, 0.1, 1.0, 10.0, 100.0]
    if "clf__alpha" in logistic.get_params():  # scikit-learn 1.10 replaces C with 1 / C
        name, values = "clf__alpha", [1 / C for C in values]
    model = clone(logistic).set_params(**{name: 1.0})
    result = assert_validation_curve(model, X, y, param_name=name, param_range=values, cv=10)
    expected = [0.8857, 0.9429, 0.9759, 0.9802, 0.9715, 0.9561]
    assert result.details["validation_scores"] == about(expected)


def test_grid_search():
    result = assert_search_score(GridSearchCV(svc, svc_grid, cv=10), X, y, at_least=0.96)
    assert result.details["best_score"] == about(0.9847)
    assert result.details["best_params"] == {
        "svc__kernel": "rbf",
        "svc__C": 100,
        "svc__gamma": 0.001,
    }


def test_random_search():
    span = loguniform(R[0], R[-1])
    space = [
        {"svc__kernel": ["linear"], "svc__C": span},
        {"svc__kernel": ["rbf"], "svc__C": span, "svc__gamma": span},
    ]
    search = RandomizedSearchCV(svc, space, n_iter=20, cv=10, random_state=1)
    assert assert_search_score(search, X, y, at_least=0.96).details["best_score"] == about(0.9781)


def test_choosing_an_algorithm_by_nested_cv():
    svc_search = GridSearchCV(svc, svc_grid, cv=2)
    assert assert_nested_cv_score(svc_search, X, y, at_least=0.96).value == about(0.9736)
    assert assert_nested_cv_score(tree_search, X, y, at_least=0.92).value == about(0.9341)
    assert_better_than(svc_search, tree_search, X, y, cv=5)  # no more fits


def test_errors_on_the_test_rows(fitted_pipeline):
    fitted = fitted_pipeline(svc, X, y)
    result = assert_confusion(fitted, X_test, y_test, max_false_positives=2, max_false_negatives=3)
    assert result.details["matrix"] == [[71, 1], [2, 40]]
    limits = {"precision": 0.95, "recall": 0.95, "f1": 0.95}
    values = assert_metrics(fitted, X_test, y_test, at_least=limits).details["values"]
    assert values == about({"precision": 0.9756, "recall": 0.9524, "f1": 0.9639})
