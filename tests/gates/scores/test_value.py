import numpy as np

from pytest_modelcheck import (
    assert_value,
)

from support import failure, refused


def test_a_value_of_ones_own():
    assert assert_value("cost", np.float32(2), at_least=2, at_most=2).name == "cost"
    close = failure(assert_value, "score", 0.94996, at_least=0.95)
    assert close.headline == "score is 0.94996, below the required 0.95000"
    failure(assert_value, "cost", 3, at_most=2)
    for value in (np.nan, np.inf, np.ma.masked):
        failure(assert_value, "score", value, at_least=0)
    with refused("No limit"):
        assert_value("cost", 1)
    with refused("one number"):
        assert_value("cost", [1, 2], at_most=5)
