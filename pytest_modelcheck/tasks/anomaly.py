"""Anomaly detection: y marks the anomalies, and no fit sees it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.data.labels import as_numpy, plain
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks import outputs
from pytest_modelcheck.tasks.base import PREDICT, Hints, Rival, Target, Task
from pytest_modelcheck.tasks.classification import Classification

__tracebackhide__ = True

_SCORES = ("decision_function", "score_samples", "predict_proba")
_NORMAL_IS_HIGH = ("outlier_detector", "density_estimator")


@dataclass(frozen=True, eq=False)
class Anomaly(Classification):
    """Two classes, of which 1 is an anomaly. Higher scores are more anomalous.

    scikit-learn's detectors have both the other way round, and their answers are inverted.
    """

    name = "anomaly"
    tags = ("outlier_detector",)
    kinds = ("anomaly",)
    default_metric = segment_metric = "roc_auc"
    methods = (*PREDICT, "decision_function")
    in_place_of_labels = "decision_function"
    supervised = False

    original: Task = field(kw_only=True)
    """Its positive class marks an anomaly."""

    @classmethod
    def read(cls, y: Any, hints: Hints) -> Target:
        values = plain(y, hints.name)
        seen = np.unique(values).tolist()
        mark = hints.pos_label
        if mark is None:
            mark = -1 if seen == [-1, 1] else 1 if set(seen) <= {0, 1} else None
        if (
            values.ndim != 1
            or mark is None
            or len(seen) > 2
            or not (len(seen) == 2 or hints.held_out)
            or (len(seen) == 2 and mark not in seen)
        ):
            raise GateUsageError(
                f"{hints.name} must mark some rows as anomalies: with 1 or True, with -1 among "
                f"ones, or with pos_label=. It holds {listing(map(repr, seen), 4)}."
            )
        truth = (values == mark).astype(np.int8)
        # Where y has one label, predictions show the other only if they cannot be -1 and 1.
        hints = replace(hints, pos_label=mark, classes=None)
        if not isinstance(mark, str):
            hints = replace(hints, predicted=None)
        original = Classification.read(y, hints).task
        task = cls(np.arange(2), np.bincount(truth, minlength=2), 1, original=original)
        return Target(task, truth)

    @property
    def suits(self) -> tuple[str, ...]:
        return (*self.kinds, "binary")

    def offers(self, model: Any, method: str, estimator_type: str | None) -> bool:
        if method in PREDICT:  # a mixture predicts its components
            return hasattr(model, method) and estimator_type != "density_estimator"
        return method in self.methods and any(hasattr(model, name) for name in _SCORES)

    def ask(self, model: Any, X: Any, method: str, estimator_type: str | None) -> Any:
        inverted = estimator_type in _NORMAL_IS_HIGH and not _is_pyod(model)
        if method not in PREDICT:
            method = next(name for name in _SCORES if hasattr(model, name))
            scores = as_numpy(getattr(model, method)(X))
            if inverted or method == "score_samples":  # a likelihood, whatever the model's tags
                return -scores
            return scores[:, -1] if scores.ndim == 2 else scores
        predicted = as_numpy(model.predict(X))
        if inverted or isinstance(model, DummyClassifier):
            return predicted == (-1 if inverted else 1)
        return self.recoded(predicted, method)

    def recoded(self, predicted: Any, name: str) -> Any:
        """Reads y's own labels, or else booleans, -1 among ones, or 1 among zeros."""
        predicted, original = plain(predicted, name), self.original
        seen, own = set(np.unique(predicted).tolist()), original.classes.tolist()
        if predicted.dtype == bool and original.classes.dtype != bool:
            return predicted
        if seen == {1} and predicted.dtype != bool and own[1 - original.judged[0]] != 1:
            raise GateUsageError(
                f"{name} holds only ones, which may mean that every row is an anomaly, or none. "
                "Give booleans, with True for an anomaly. A model that predicts -1 and 1 may "
                "instead inherit from scikit-learn's OutlierMixin."
            )
        if not seen <= set(own) and (seen <= {0, 1} or seen <= {-1, 1}):
            return predicted == (-1 if -1 in seen else 1)
        if -1 in seen and -1 not in own:
            original = Classification(np.array([-1, 1]), self.counts[::-1], 0)
        codes = original.standardise(predicted, PREDICT[0], predicted.shape[:1], None, name)
        if codes.dtype != object:
            return codes == original.positive
        original.refuse_misread(codes, name)
        flags = {label: i == original.positive for i, label in enumerate(original.classes.tolist())}
        return np.array([flags.get(reply, f"({reply})") for reply in codes], object)

    def are_labels(self, predicted: set[float]) -> bool:
        # A distance is often zero on the training rows, and as a score, 1 among zeros ranks right.
        own = self.original.classes.tolist()
        zero_is_anomaly = own[self.original.judged[0]] == 0 and predicted != {0}
        return predicted <= {-1, 1, *own} and (0 not in predicted or zero_is_anomaly)

    def standardise(
        self, raw: Any, method: str, shape: tuple[int, ...], classes: Any, name: str
    ) -> Array:
        values = outputs.shaped(raw, shape, name)
        return super().standardise(values, method, shape, self.classes, name)

    def constants(self) -> Iterator[Rival]:
        yield "one score for every row", DummyClassifier
        yield from self._fixed_classes(slice(1, 2))


def _is_pyod(model: Any) -> bool:
    """PyOD's detectors share scikit-learn's tag, but not its convention."""
    model = getattr(model, "source_", model)  # what a training function made
    return (
        _is_pyod(model[-1]) if isinstance(model, Pipeline) else hasattr(model, "decision_scores_")
    )
