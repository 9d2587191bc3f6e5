"""Anomaly detection: y marks the anomalies, and no fit sees it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.data.labels import plain
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks import outputs
from pytest_modelcheck.tasks.base import PREDICT, Hints, Rival, Target
from pytest_modelcheck.tasks.classification import Classification

__tracebackhide__ = True

_SCORES = ("decision_function", "score_samples", "predict_proba")
_NORMAL_IS_HIGH = ("outlier_detector", "density_estimator")


@dataclass(frozen=True, eq=False)
class Anomaly(Classification):
    """Two classes, of which 1 is an anomaly. Higher scores are more anomalous.

    scikit-learn's detectors have both the other way round, and their answers are turned.
    """

    name = "anomaly"
    tags = ("outlier_detector",)
    kinds = ("anomaly",)
    default_metric = segment_metric = "roc_auc"
    methods = (*PREDICT, "decision_function")
    in_place_of_labels = "decision_function"
    supervised = False
    recodes_y = True

    signed: bool = False
    """y marks anomalies with -1, and other rows with 1."""

    @classmethod
    def read(cls, y: Any, hints: Hints) -> Target:
        marks = plain(y, hints.name)
        seen = np.unique(marks).tolist()
        mark = hints.pos_label
        if mark is None:
            mark = -1 if seen == [-1, 1] else 1 if set(seen) <= {0, 1} else None
        if (
            marks.ndim != 1
            or mark is None
            or len(seen) > 2
            or not (len(seen) == 2 or hints.held_out)
            or (len(seen) == 2 and mark not in seen)
        ):
            raise GateUsageError(
                f"{hints.name} must mark some rows as anomalies: with 1 or True, with -1 among "
                f"ones, or with pos_label=. It holds {listing(map(repr, seen), 4)}."
            )
        truth = (marks == mark).astype(np.int8)
        return Target(
            cls(np.arange(2), np.bincount(truth, minlength=2), 1, signed=mark == -1), truth
        )

    @property
    def kind(self) -> str:
        return self.kinds[0]

    @property
    def suits(self) -> tuple[str, ...]:
        return (*self.kinds, "binary")

    def offers(self, model: Any, method: str, says: str | None) -> bool:
        if method in PREDICT:  # a mixture predicts its components
            return hasattr(model, method) and says != "density_estimator"
        return method in self.methods and any(hasattr(model, name) for name in _SCORES)

    def ask(self, model: Any, X: Any, method: str, says: str | None) -> Any:
        # PyOD's detectors share the tag, but not the convention.
        turned = says in _NORMAL_IS_HIGH and not hasattr(model, "decision_scores_")
        if method not in PREDICT:
            scores = np.asarray(next(getattr(model, n) for n in _SCORES if hasattr(model, n))(X))
            return -scores if turned else scores[:, -1] if scores.ndim == 2 else scores
        said = np.asarray(model.predict(X))
        if turned or says == "classifier":
            return said == (-1 if turned else 1)
        if said.dtype != bool and not self.signed and (said == 1).all():
            raise GateUsageError(
                "predict gave only ones, which may mean that every row is an anomaly, or none. "
                "Return booleans, or for -1 and 1, inherit from scikit-learn's OutlierMixin."
            )
        return said

    def standardise(
        self, raw: Any, method: str, shape: tuple[int, ...], classes: Any, name: str
    ) -> Array:
        values = outputs.shaped(raw, shape, name)
        if (
            method in PREDICT
            and values.dtype.kind in "if"
            and (values == -1).any() | (self.signed & values.all())
        ):
            values = np.where(np.abs(values) == 1, values == -1, 2)
        return super().standardise(values, method, shape, self.classes, name)

    def constants(self) -> Iterator[Rival]:
        yield "one score for every row", DummyClassifier
        yield from self._fixed_classes(slice(1, 2))

    def constant_response(self, truth: Array, weights: Array | None, method: str) -> Array:
        return np.zeros((), np.int8) if method in PREDICT else np.zeros(2)
