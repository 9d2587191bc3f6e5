from functools import partial

import jinja2  # noqa: F401 (loaded, as it would be once a fit has run)
import joblib
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from pytest_modelcheck.cache.parts import packages

from support import Threshold, write_tests


def by_global(X, y):
    return joblib.hash(X)


def by_import(X, y):
    from jinja2.utils import urlize

    return urlize


def by_helper(X, y):
    return [by_global(row, y) for row in X]


class Wrapper(Threshold):
    def fit(self, X, y):
        return by_helper(X, y)


@pytest.mark.parametrize(
    ("model", "library"),
    [
        (by_global, "joblib"),
        (by_import, "jinja2"),
        (partial(by_helper, y=1), "joblib"),
        (Wrapper(), "joblib"),
        (make_pipeline(FunctionTransformer(by_import), Threshold()), "jinja2"),
    ],
)
def test_a_library_is_found_however_it_is_reached(model, library):
    assert packages(model) - {"sklearn", "numpy"} == {library}


def test_reports_give_the_version_of_what_a_training_function_wraps(pytester, run):
    lightgbm = pytest.importorskip("lightgbm")
    write_tests(
        pytester,
        """
        import jinja2, lightgbm

        def train(X, y):
            settings = {"objective": "binary", "verbose": -1, "num_threads": 1}
            return lightgbm.train(settings, lightgbm.Dataset(X, y), 3)

        def test_it():
            assert_cv_score(evaluate(train, X, y, cv=2), at_least=0.7)
        """,
    )
    versions = run().report["versions"]
    assert versions["lightgbm"] == lightgbm.__version__
    assert "jinja2" not in versions
