"""Lets you see the gates fail: `BAD_MODEL=1 pytest examples`. Gates need no conftest."""

import os

import pytest
from sklearn.base import is_classifier
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor


@pytest.fixture
def spoil():
    """With BAD_MODEL set, swaps a model for one that memorises a few of the columns."""

    def swap(model):
        if not os.environ.get("BAD_MODEL"):
            return model
        tree = ExtraTreeClassifier() if is_classifier(model) else ExtraTreeRegressor()
        return make_pipeline(SelectKBest(lambda X, y: -X.std(axis=0), k=3), tree)

    return swap


@pytest.fixture(scope="session")
def broken():
    """Whether a story should use its broken variant."""
    return bool(os.environ.get("BAD_MODEL"))
