"""Which values of parameters may be shown."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

from pytest_modelcheck.fitting.parameters import describe, scrubbed, shown

OPTIONS = [
    "rbf",
    "l2",
    "log2",
    "k-means++",
    "reg:squarederror",
    "RMSE",
    "SymmetricTree",
    "1.5*mean",
]


@pytest.mark.parametrize("value", [*OPTIONS, 3, 0.1, None, True, (64, 32), {0: 1, 1: 5}])
def test_options_and_numbers_stay(value):
    assert shown({"step__p": value}) == {"step__p": value}


@pytest.mark.parametrize(
    "value",
    [
        "db://me:opensesame@db.invalid",
        "host=a password=opensesame",
        "/home/opensesame/x",
        Path("opensesame/x"),
        "opensesame7",
        "opensesame@mail.invalid",
        b"opensesame",
        [["opensesame"]],
        np.array(["opensesame"]),
        {"api_key": "opensesame"},
        {"headers": {"opensesame": "opensesame"}},
        OneHotEncoder(categories=[["opensesame"]]),
        SimpleImputer(strategy="constant", fill_value="opensesame"),
    ],
)
def test_other_text_does_not(value):
    assert "opensesame" not in str(shown(value))


def test_an_estimator_is_shown_by_name():
    assert shown(SVC(C=np.float64(3), kernel="poly")) == "SVC(C=3.0, kernel=poly)"


def test_a_change_in_hidden_values_still_shows():
    one, other = (describe(OneHotEncoder(categories=[[10115, n]])) for n in (20095, 80331))
    assert (one != other, "10115" in str(one), scrubbed(one)) == (True, False, one)
