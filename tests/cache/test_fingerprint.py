import datetime
import decimal
import functools
import operator
import subprocess
import sys
import uuid
import zoneinfo
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.linear_model._logistic
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import _scorer
from sklearn.model_selection import RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, _classes, _criterion

from pytest_modelcheck.cache.fingerprint import fingerprint, names_file
from pytest_modelcheck.cache.patches import libraries_now

OTHERS = [
    *("imblearn", "lightgbm", "xgboost", "catboost", "polars", "distributed", "fairlearn.metrics"),
    *("sklearn.experimental.enable_halving_search_cv", "sklearn.gaussian_process", "scipy.signal"),
]
scalars = (
    st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from([1.0, "1", "", "\0", b"1"])
)
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner))


def state(model):
    return libraries_now().state(fingerprint(model).modules)


@given(values, values)
def test_plain_values_have_equal_keys_only_if_they_are_alike(a, b):
    assert (fingerprint(a).key == fingerprint(b).key) == (repr(a) == repr(b))


def tables():
    numbers = np.arange(6).reshape(3, 2)
    column = pd.Series(["a", "b", "a"], dtype=object)
    return [
        numbers,
        numbers.reshape(2, 3),
        numbers.astype(float),
        numbers.astype(object),
        numbers.astype(str),
        numbers.tolist(),
        np.ma.masked_equal(numbers, 1),
        np.ma.masked_equal(numbers, 2),
        sparse.csr_matrix(numbers),
        sparse.csc_matrix(numbers),
        sparse.csr_matrix(numbers + 1),
        pd.DataFrame(numbers),
        pd.DataFrame(numbers, columns=["0", "1"]),
        pd.DataFrame(numbers, index=[2, 1, 0]),
        pd.DataFrame(numbers).astype("Int64"),
        pd.DataFrame(numbers).astype("Int64").replace(1, pd.NA),
        pd.DataFrame(numbers).astype("category"),
        pl.DataFrame(numbers),
        pl.DataFrame(numbers, schema=["a", "b"]),
        pl.DataFrame({"a": ["x", None]}),
        pl.DataFrame({"a": ["x", "None"]}),
        column,
        column.replace("b", "c"),
        column.astype("category"),
        column.astype(pd.CategoricalDtype(["b", "a"])),
        column.astype(pd.CategoricalDtype(["b", "a"], ordered=True)),
        pd.Series(pd.date_range("2020", periods=2)),
        pd.Series(pd.date_range("2020", periods=2, tz="UTC")),
        pd.Series([datetime.date(2020, 1, 1), {"a": 1}]),
        [datetime.datetime(2020, 1, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Oslo"))],
    ]


def test_different_tables_have_different_keys_and_equal_ones_the_same():
    found = [fingerprint(table) for table in tables()]
    assert len({each.key for each in found}) == len(found)
    assert [each.key for each in found] == [fingerprint(table).key for table in tables()]
    assert [each.user_code for each in found] == [None] * len(found)


def test_an_edit_to_a_column_of_text_is_seen():
    frame = pd.DataFrame({"a": ["x", "y"], "b": [1, 2]})
    before = fingerprint(frame).key
    frame.loc[1, "a"] = "z"
    assert fingerprint(frame).key != before


@pytest.mark.parametrize(
    "step",
    [
        FunctionTransformer(np.log1p),
        FunctionTransformer(functools.partial(np.clip, a_min=0, a_max=1)),
        SelectKBest(chi2),
        make_column_transformer((StandardScaler(), make_column_selector(dtype_include=float))),
        DecisionTreeClassifier(random_state=np.random.RandomState(0)),
        RandomizedSearchCV(LogisticRegression(), {"tol": stats.loguniform(1e-4, 1)}),
    ],
)
def test_library_steps(step):
    before = fingerprint(step)
    np.random.random()
    assert before.user_code is None
    assert fingerprint(sklearn.clone(step)).key == before.key


@pytest.mark.parametrize(
    "step",
    [
        FunctionTransformer(lambda X: X),
        FunctionTransformer(functools.wraps(np.log1p)(lambda X: X)),
        FunctionTransformer(np.frompyfunc(lambda x: x, 1, 1)),
        FunctionTransformer(np.vectorize(lambda x: x)),
        FunctionTransformer(np.errstate(all="ignore")(tables)),
        FunctionTransformer(functools.singledispatch(tables)),
        FunctionTransformer(np.load),
        FunctionTransformer(operator.methodcaller("features")),
        FunctionTransformer(operator.attrgetter("features")),
        FunctionTransformer(functools.partial(getattr)),
        FunctionTransformer(pd.DataFrame.agg, kw_args={"func": "features"}),
        FunctionTransformer(pd.DataFrame({"a": [1]}).merge),
        FunctionTransformer({"a": 1}.get),
        CountVectorizer(input="filename"),
        type("StandardScaler", (StandardScaler,), {"__module__": __name__})(),
    ],
)
def test_user_code(step):
    assert fingerprint(step).user_code


@pytest.mark.parametrize(
    "patch",
    [
        mock.patch.object(LogisticRegression, "predict_proba"),
        mock.patch.object(LogisticRegression, "fit", autospec=True),
        mock.patch.object(LogisticRegression, "predict", lambda self, X: X),
        mock.patch.object(StandardScaler, "fit", functools.wraps(StandardScaler.fit)(lambda: 0)),
        mock.patch.object(
            DecisionTreeClassifier, "classes_", property(lambda self: 0), create=True
        ),
        mock.patch("sklearn.linear_model._logistic.softmax", lambda x: x),
        mock.patch("scipy.optimize.minimize"),
        mock.patch("scipy.optimize._minimize._minimize_lbfgsb", tables),
        mock.patch("scipy.sparse.linalg.cg"),
        mock.patch("sklearn.linear_model._logistic.softmax", functools.cache(lambda x: x)),
        mock.patch.object(LogisticRegression, "predict", functools.cached_property(lambda s: 0)),
    ],
)
def test_patches_are_seen_while_they_last(patch):
    assert state(LogisticRegression()).patch is None
    with patch:
        assert state(LogisticRegression()).patch
    assert state(LogisticRegression()).patch is None


@pytest.mark.parametrize(
    ("model", "patch"),
    [
        (LogisticRegression(), mock.patch.object(LogisticRegression, "fit", StandardScaler.fit)),
        (LogisticRegression(), mock.patch("sklearn.linear_model._logistic.softmax", np.exp)),
        (DecisionTreeClassifier(), mock.patch.dict(_classes.CRITERIA_CLF, gini=_criterion.Entropy)),
        (SVC(), mock.patch.object(SVC, "_impl", "nu_svc")),
        (SVC(), mock.patch("sklearn.svm._base.LIBSVM_IMPL", ["nu_svc", "c_svc"])),
        (SVC(), mock.patch.dict(SVC._parameter_constraints, C=[])),
        (LogisticRegressionCV(), mock.patch.object(_scorer._SCORERS["accuracy"], "_sign", -1)),
        (
            KNeighborsClassifier(),
            mock.patch.dict("sklearn.metrics._dist_metrics.METRIC_MAPPING64", l2=None),
        ),
        (SVC(), mock.patch.object(SVC, "_sparse_kernels", [])),
        (SVC(), mock.patch("numpy.inf", 3.0)),
        (LogisticRegression(), mock.patch("scipy.linalg.svd", np.linalg.svd)),
    ],
)
def test_a_replaced_constant_or_table_entry_changes_the_key_while_it_lasts(model, patch):
    before = state(model)
    with patch:
        assert state(model).digest != before.digest
    assert state(model) == before


@pytest.mark.parametrize(
    "patch",
    [
        mock.patch.dict(_classes.CRITERIA_CLF, gini=lambda *arguments: None),
        mock.patch("scipy.sparse._base.isscalarlike"),
        mock.patch.object(pd.DataFrame, "astype"),
    ],
)
def test_foreign_code_in_a_table_a_private_module_or_pandas_is_user_code(patch):
    with patch:
        assert state(DecisionTreeClassifier()).patch
    assert state(DecisionTreeClassifier()).patch is None


@pytest.mark.parametrize(
    ("library", "name", "options"),
    [
        ("sklearn.ensemble", "HistGradientBoostingClassifier", {"max_iter": 2}),
        ("lightgbm", "LGBMClassifier", {"n_estimators": 2, "verbose": -1}),
        ("xgboost", "XGBClassifier", {"n_estimators": 2}),
        ("catboost", "CatBoostClassifier", {"iterations": 2, "allow_writing_files": False}),
    ],
)
def test_neither_a_fit_nor_another_import_changes_a_key(library, name, options):
    pytest.importorskip(library)
    script = f"""
import contextlib, importlib, {library} as library, numpy as np
from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.cache.patches import libraries_now
make = lambda: library.{name}(**{options})
keys = lambda: (found := fingerprint(make()), libraries_now().state(found.modules))
before = keys()
assert (before[0].user_code, before[1].patch) == (None, None), before
make().fit(np.eye(40), np.arange(40) % 2).predict(np.eye(40))
assert keys() == before, "after a fit"
for other in {OTHERS}:
    with contextlib.suppress(ImportError):
        importlib.import_module(other)
    assert keys() == before, other
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_linked_objects_are_read_in_no_time_and_still_told_apart():
    def ring(last):
        nodes = [{"number": number} for number in [*range(29), last]]
        for number, node in enumerate(nodes):
            node["next"] = [nodes[(number + step) % 30] for step in (-2, -1, 1, 2)]
        return fingerprint(nodes).key

    assert ring(1) == ring(1) != ring(2)


@pytest.mark.parametrize(
    "wrap", [str, lambda path: path, lambda path: {"a": [("b", str(path))]}, lambda p: {str(p)}]
)
def test_a_file_under_any_parameter_is_not_keyed(tmp_path, wrap):
    step = FunctionTransformer(np.log1p, kw_args={"x": wrap(tmp_path / "table")})
    assert not names_file(vars(step))
    (tmp_path / "table").touch()
    assert names_file(vars(step))
    assert fingerprint(step).user_code


def less_common_columns(last):
    pa = pytest.importorskip("pyarrow")
    nested = [[[None, 2**62 + last]], [{"a": last}], [decimal.Decimal(last)]]
    columns = [*map(pa.array, nested), pa.array([None, last], pa.timestamp("ns"))]
    return [
        *(pd.DataFrame({"a": pd.arrays.ArrowExtensionArray(column)}) for column in columns),
        *(pa.table({"a": column}) for column in columns),
        *(pl.DataFrame({"a": column}) for column in columns),
        pl.DataFrame({"a": pl.Series([2**100 + last], dtype=pl.Int128)}),
        pd.DataFrame({"a": [uuid.UUID(int=last)]}),
    ]


def test_less_common_columns_are_keyed_by_their_exact_values():
    for first, same, other in zip(*map(less_common_columns, (1, 1, 2)), strict=True):
        assert fingerprint(first) == fingerprint(same)
        assert fingerprint(first).key != fingerprint(other).key
        assert fingerprint(first).user_code is None
