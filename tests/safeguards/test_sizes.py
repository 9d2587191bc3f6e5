from itertools import count

import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

import pytest_modelcheck as mc

from support import load, refused

X, y = load("diabetes")


@pytest.mark.parametrize(
    "gate",
    [
        mc.assert_cv_score,
        mc.assert_search_score,
        mc.assert_nested_cv_score,
        mc.assert_learning_curve,
    ],
)
def test_a_search_past_the_limit_fits_nothing(gate, session):
    with refused("the limit is 1,000,000 fits"):
        gate(GridSearchCV(Ridge(), {"alpha": range(1, 30_000)}, cv=50), X, y, at_least=0.3)
    with refused("the limit is 100,000"):
        gate(GridSearchCV(Ridge(), {"alpha": range(999), "tol": range(999)}), X, y, at_least=0.3)
    assert not session.fits


def test_endless_arguments_are_not_read_to_their_end():
    with refused("seeds must be"):
        mc.assert_seed_stable(Ridge(), X, y, seeds=count())
    with refused("param_range has over"):
        mc.assert_validation_curve(Ridge(), X, y, param_name="alpha", param_range=count())
