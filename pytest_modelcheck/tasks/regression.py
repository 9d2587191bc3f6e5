"""Regression: y is one number a row, or several."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize
from sklearn.dummy import DummyRegressor

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import number
from pytest_modelcheck.data.labels import column_names, plain
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT, Hints, Rival, Target, Task

__tracebackhide__ = True

_LEVELS = np.linspace(0, 1, 11)


class Regression(Task):
    name = "regression"
    tags = ("regressor",)
    kinds = ("regression",)
    default_metric = "r2"
    segment_metric = "mae"  # R² within a segment falls with the segment's own range
    methods = PREDICT
    continuous = True

    @classmethod
    def read(cls, y: Any, hints: Hints) -> Target:
        values = plain(y, hints.name)
        if values.dtype.kind not in "biuf":
            raise GateUsageError(
                f"A regressor needs numbers, but {hints.name} holds text: "
                f'{values.flat[0].item()!r}. For labels, use a classifier or task="classification".'
            )
        return Target(cls(outputs=column_names(y)), values.copy())

    def constants(self) -> Iterator[Rival]:
        yield "the mean", DummyRegressor
        yield "the median", partial(DummyRegressor, strategy="median")

    def other_constants(self, truth: Array, score_of: Callable[[Rival], float]) -> Iterator[Rival]:
        """The best of y's quantiles: the 0.9 one for that pinball loss, a low one for MAPE."""

        def rival(level: float) -> Rival:
            value = np.quantile(truth.astype(float), level, axis=0)
            title = ", ".join(map(number, np.ravel(value).tolist()))
            return title, partial(DummyRegressor, strategy="constant", constant=value)

        best = max(_LEVELS, key=lambda level: score_of(rival(level)))
        yield rival(best)
        with np.errstate(invalid="ignore"):  # a constant on which the metric has no value
            closer = optimize.minimize_scalar(
                lambda level: -score_of(rival(level)),
                bounds=(max(best - 0.1, 0), min(best + 0.1, 1)),
                options={"xatol": 1e-3},
            )
        yield rival(closer.x)
