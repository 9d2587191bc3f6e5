import numpy as np
import pytest

from pytest_modelcheck import (
    assert_balanced_classes,
)

from support import cancer, failure, refused

X, y = cancer()


def test_balance_by_default():
    assert assert_balanced_classes([0, 1] * 50).value == 1
    assert assert_balanced_classes(list("aab")).value == 0.5
    assert "1 1 (1.0%)" in failure(assert_balanced_classes, [0] * 99 + [1]).message
    assert failure(assert_balanced_classes, [7] * 50, min_count=1).value == 0
    with refused("missing or not finite in 90 of 100"):
        assert_balanced_classes([0, 1] * 5 + [None] * 90)
    with refused("continuous"):
        assert_balanced_classes(X[:, 0])


@pytest.mark.parametrize(
    ("holds", "fails"),
    [
        ({"min_ratio": 0.25}, {"min_ratio": 0.26}),
        ({"min_share": 0.2}, {"min_share": 0.21}),
        ({"min_count": 20}, {"min_count": 21}),
        ({"min_count": 1, "classes": "ab"}, {"min_count": 1, "classes": "abc"}),
        ({"expected": {"a": 0.8}, "classes": "ab"}, {"expected": {"a": 0.8}, "classes": "abc"}),
        ({"min_count": 1, "classes": "ba"}, {"min_count": 1, "classes": "a"}),
        ({"expected": {"a": 0.75, "b": 0.25}}, {"expected": {"a": 0.7, "b": 0.3}}),
        (
            {"expected": {"b": 0.21}, "tolerance": 0.01},
            {"expected": {"a": 0.79, "b": 0.2, "c": 0.01}},
        ),
    ],
)
def test_balance_limits(holds, fails):
    labels = ["a"] * 80 + ["b"] * 20
    assert assert_balanced_classes(labels, **holds).details["counts"] == {"a": 80, "b": 20}
    failure(assert_balanced_classes, labels, **fails)


def test_balance_of_several_labels():
    assert assert_balanced_classes([[1, 0], [1, 1], [0, 1]]).value == 1
    failure(assert_balanced_classes, np.array([[1, 0], [1, 0], [1, 1]]))
