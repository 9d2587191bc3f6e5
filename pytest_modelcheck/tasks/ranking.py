"""Ranking: y is each row's relevance, and the groups are the queries."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.dummy import DummyRegressor

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data.labels import as_numpy, plain
from pytest_modelcheck.tasks.base import PREDICT, Hints, Rival, Target, Task

__tracebackhide__ = True


class LearningToRank(Task):
    """`predict` gives a score, and a query's rows are ranked from the highest to the lowest."""

    name = "ranking"
    tags = ("ranker",)
    kinds = ("ranking",)
    default_metric = segment_metric = "ndcg"
    methods = PREDICT
    continuous = True
    needs_groups = True

    @classmethod
    def read(cls, y: Any, hints: Hints) -> Target:
        relevance = plain(y, hints.name)
        if relevance.ndim != 1 or relevance.dtype.kind not in "biuf" or relevance.min() < 0:
            raise GateUsageError(
                f"For ranking, {hints.name} must be each row's relevance: a number from 0 upwards."
            )
        return Target(cls(), relevance.astype(int) if relevance.dtype == bool else relevance.copy())

    def ask(self, model: Any, X: Any, method: str, estimator_type: str | None) -> Any:
        # A classifier's labels would all tie.
        if estimator_type != "classifier":
            return model.predict(X)
        if hasattr(model, "predict_proba"):
            return model.predict_proba(X) @ np.asarray(model.classes_, float)
        if not hasattr(model, "decision_function"):
            scores = as_numpy(model.predict(X))  # a booster's are probabilities
        elif (scores := model.decision_function(X)).ndim > 1:
            raise self.refuse(
                "A classifier of several grades with no probabilities",
                "Wrap it in CalibratedClassifierCV, or use a regressor.",
            )
        return scores @ np.arange(scores.shape[1]) if scores.ndim > 1 else scores

    def constants(self) -> Iterator[Rival]:
        yield "a random order", DummyRegressor  # tied rows score the mean over all their orders
