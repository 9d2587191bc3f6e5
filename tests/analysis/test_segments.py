from dataclasses import replace
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from pytest_modelcheck import evaluate_predictions
from pytest_modelcheck.analysis import segments

TRUTH = np.arange(600) % 2


def family(cells, dtype=None):
    by = {"x": pd.Series(cells * (600 // len(cells)), dtype=dtype)}
    (found,) = segments.named(evaluate_predictions(TRUTH, y_pred=TRUTH), by, 30)
    return found


@pytest.mark.parametrize(
    ("cells", "dtype", "key", "plain_key"),
    [
        ([1, 2], None, "x = 1", "x = 1"),
        ([1, None], None, "x = 1.0", "x = 1"),
        ([1, None], "Int64", "x = 1", "x = 1"),
        ([Decimal("1.00"), None], None, "x = 1.0", "x = 1"),
        ([0.1, 2], "float32", "x = 0.10000000149011612", "x = 0.1"),
        ([True, None], None, "x = True", "x = True"),
        ([None, "a"], None, "x is missing", "x is missing"),
        ([date(2024, 5, 1)], None, "x = 2024-05-01 00:00:00", "x = 2024-05-01"),
        (["2024-05-01"], None, "x = '2024-05-01'", "x = 2024-05-01"),
        ([[1, 2], [3]], None, "x = '[1, 2]'", "x = '[1, 2]'"),
        (list(range(20)), None, "x = 0", "x = 0"),
        (list(range(100)), None, "x is in bin 1 of 4", "x is in bin 1 of 4"),
    ],
)
def test_keys_are_those_that_stored_baselines_hold(cells, dtype, key, plain_key):
    first = next(part for part in family(cells, dtype).segments() if 0 in part.among)
    assert (first.key, first.plain_key) == (key, plain_key)


def test_a_small_segment_can_still_be_reached():
    found = family(["a"] * 29 + ["b"])
    assert [part.rows for part in found.segments()] == [580]
    assert [part.rows for part in replace(found, min_rows=1).segments()] == [580, 20]


@pytest.mark.parametrize(
    ("cells", "known"),
    [
        (np.arange(600) % 20.0, "x is in bin 2 of 4"),
        (np.arange(600) % 25, "x = 7"),
        (
            np.datetime_as_string(
                np.datetime64("2024-01-01") + (np.arange(600) % 15).astype("m8[D]")
            ),
            "x = '2024-01-02'",
        ),
    ],
)
def test_a_column_is_cut_as_a_baseline_has_it(cells, known):
    run = evaluate_predictions(TRUTH, y_pred=TRUTH)
    for given in ((), [known]):
        (found,) = segments.named(run, {"x": cells}, 30, given)
        assert (known in found.keys(100)) == bool(given)
