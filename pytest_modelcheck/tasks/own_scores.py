"""Own scores: the user has judged each example, so there is no y and no prediction."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pytest_modelcheck.tasks.base import Hints, Rival, Target, Task


class OwnScores(Task):
    """Each column of scores is a response of its own, under the name that `method` gives it."""

    name = "own scores"
    tags = ()
    kinds = ("own scores",)
    default_metric = segment_metric = "score"
    methods = ()
    continuous = True

    @classmethod
    def read(cls, y: Any, hints: Hints) -> Target:
        return Target(cls(), np.zeros(hints.rows))

    def constants(self) -> Iterator[Rival]:
        raise self.refuse("A constant prediction")


def method(column: str) -> str:
    return f"mean of {column}"
