import numpy as np
import pandas as pd
import pytest

from pytest_modelcheck.data import tables

from support import refused


@pytest.mark.parametrize("copy", [tables.duplicate, lambda X: tables.take(X, np.array([0, 1]))])
@pytest.mark.parametrize("form", [lambda X: X, lambda X: X["tags"], pd.DataFrame.to_numpy])
def test_a_copy_has_its_own_lists_and_dicts(copy, form):
    X = pd.DataFrame({"n": [1, 2, 3], "tags": [None, {"seen": ["a"]}, ["b"]]}, index=[5, 5, 2])
    cell = np.asarray(copy(form(X))).reshape(-1)[1 if form(X).ndim == 1 else 3]
    assert cell == {"seen": ["a"]}
    cell["seen"].append("edited")
    assert X["tags"].iloc[1] == {"seen": ["a"]}


def test_indexes_with_several_levels():
    index = pd.MultiIndex.from_product([["a", "b"], range(3)], names=["shop", "day"])
    y = pd.Series(range(6), index)
    tables.check_aligned(X=pd.DataFrame({"x": range(6)}), y=y, groups=y.swaplevel())
    for other in (y[::-1], y[::-1].swaplevel()):
        with refused("different order"):
            tables.check_aligned(X=y.reset_index(), y=y, groups=other)
