"""Classification: y is one label a row."""

import re
import reprlib
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.data import labels
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks import outputs
from pytest_modelcheck.tasks.base import PREDICT, RANKING, Hints, Methods, Rival, Target, Task
from pytest_modelcheck.tasks.classes import census, class_name, require_positive
from pytest_modelcheck.tasks.multilabel import Multilabel

__tracebackhide__ = True

_IF_NUMBERS = 'For a regression, pass task="regression".'
_MOST_CONSTANTS = 30


class Classification(Task):
    """Labels are stored as indices into `classes`. Predictions of which some are no label, such as
    generated text, are stored as the model gave them, in an array of objects."""

    name = "classification"
    tags: ClassVar[tuple[str, ...]] = ("classifier",)
    in_place_of_labels: ClassVar[str | None] = "predict_proba"
    kinds: ClassVar[tuple[str, ...]] = ("binary", "multiclass", *Multilabel.kinds)
    default_metric = segment_metric = "accuracy"
    methods: ClassVar[Methods] = (*PREDICT, *RANKING)
    single_label = True

    @classmethod
    def read(cls, y: Any, hints: Hints) -> Target:
        name, values = hints.name, labels.as_array(y, hints.name)
        if values.ndim == 2:
            return Multilabel.read(y, hints)
        codes, seen = labels.labels(values, name)
        if not labels.whole_numbers(seen):
            raise GateUsageError(
                f"{name} holds continuous values such as {seen[len(seen) // 2]}, not classes. "
                f"Bin the values, or use a regressor. {_IF_NUMBERS}"
            )
        classes = seen if hints.classes is None else _union(seen, hints.classes, name)
        if len(classes) == 1 and hints.held_out:
            classes = _union(classes, [_second_class(classes[0].item(), hints)], name)
        if len(classes) > len(seen):
            codes = labels.compact(np.searchsorted(classes, seen), len(classes))[codes]
        counts = np.bincount(codes, minlength=len(classes))
        task = cls(classes, counts, _positive(classes.tolist(), hints.pos_label))
        if len(classes) < 2:
            raise GateUsageError(
                f"{name} has only one class, {census(task)}: any model scores alike."
            )
        if hints.pos_label is not None and task.positive is None:
            raise GateUsageError(
                f"pos_label={hints.pos_label!r} is not among the labels: {census(task)}."
            )
        return Target(task, codes)

    @property
    def binary(self) -> bool:
        return len(self.classes) == 2

    @property
    def kind(self) -> str:
        return self.kinds[not self.binary]

    @property
    def suits(self) -> tuple[str, ...]:
        return (self.kind, "regression") if self._numeric else (self.kind,)

    @property
    def judged(self) -> list[int]:
        return [1 if self.positive is None else self.positive] if self.binary else super().judged

    def standardise(
        self, raw: Any, method: str, shape: tuple[int, ...], classes: Any, name: str
    ) -> Array:
        if method in PREDICT:
            return self._codes(outputs.shaped(raw, shape, name), name)
        values = labels.as_numpy(raw)
        if values.shape[:1] != shape or values.ndim > 2:
            raise outputs.wrong_shape(values, shape, name)
        values, proba = outputs.finite(values, name), method == "predict_proba"
        if classes is None:
            classes = named_classes(raw, self.classes)
        known = np.asarray(self.classes if classes is None else classes)
        if values.ndim == 1 or (values.shape[1] == 1 and len(known) == 2):
            values = np.column_stack([1 - values if proba else -values, values])
        if values.shape[1] != len(known):
            raise GateUsageError(
                f"{name} must have one column for each of the {len(known)} classes, "
                f"but it has {values.shape[1]}."
            )
        columns = self._codes(known, "classes_")
        if columns.dtype == object:
            self.refuse_misread(columns, "classes_")
            odd = next(label for label in columns if label not in self._index)
            raise GateUsageError(
                f"The model has the class {odd!r}, which is not among the labels {census(self)}."
            )
        # A class that training never saw is as unlikely as can be.
        absent = 0 if proba else np.finfo(values.dtype).min
        aligned = np.full((len(values), len(self.classes)), absent, values.dtype)
        aligned[:, columns] = values
        return aligned

    def are_labels(self, predicted: set[float]) -> bool:
        # Zeros and ones may be probabilities, which many models make so on their training rows.
        classes = set(self.classes.tolist())
        return not self.binary or (classes != {0, 1} and predicted <= classes)

    def _codes(self, values: Array, name: str) -> Array:
        size = len(self.classes)
        if values.dtype.kind == self.classes.dtype.kind:
            codes = np.searchsorted(self.classes, values).clip(max=size - 1)
            if (self.classes[codes] == values).all():
                return labels.compact(codes, size)
        codes, distinct = pd.factorize(values)
        outputs.refuse_gaps(codes < 0, name)
        replies = [r.item() if isinstance(r, np.generic) else r for r in distinct.tolist()]
        if all(reply in self._index for reply in replies):
            found: Array = labels.compact(np.array([self._index[r] for r in replies]), size)[codes]
            return found
        if odd := [reply for reply in replies if isinstance(reply, float) and reply % 1]:
            raise GateUsageError(
                f"{name} holds {odd[0]!r}, which is not among the labels {census(self)}. "
                f"Probabilities are no labels. {_IF_NUMBERS}"
            )
        return np.asarray(np.fromiter(replies, object)[codes])

    @cached_property
    def _index(self) -> dict[Any, int]:
        return {label: index for index, label in enumerate(self.classes.tolist())}

    @property
    def _numeric(self) -> bool:
        return self.classes.dtype.kind in "iuf"

    def refuse_misread(self, replies: Array, name: str) -> None:
        """A reply that is no label is a wrong answer, unless it shows that we misread them all."""
        distinct = pd.unique(replies).tolist()
        unknown = [reply for reply in distinct if reply not in self._index]
        spellings = {_spelling(label): label for label in self._index}
        for reply in unknown:
            remedy = ""
            if (meant := spellings.get(_spelling(reply))) is not None:
                remedy = f"If it means {meant!r}, spell both the same way."
            elif unknown == distinct and isinstance(reply, str) != (
                self.classes.dtype.kind in "US"
            ):
                remedy = "Encode both the same way."
            if remedy:
                raise GateUsageError(
                    f"{name} holds {reply!r}, which is not among the labels {census(self)}. "
                    + remedy
                )

    def answers(self, truth: Array, replies: Array) -> tuple[Array, int]:
        """With two classes, a reply that is no label counts as the one wrong answer there is."""
        codes = np.array([self._index.get(reply, -1) for reply in replies])
        wrong = 1 - truth if self.binary else len(self.classes)
        return np.where(codes < 0, wrong, codes), int((codes < 0).sum())

    def decide(self, probabilities: Array, threshold: float | None) -> Array:
        if not self.binary and threshold is not None:
            return super().decide(probabilities, threshold)
        if not self.binary:
            return labels.compact(probabilities.argmax(axis=1), len(self.classes))
        positive = require_positive(self, "decision_threshold") if threshold else self.judged[0]
        # In the probabilities' own precision, so that a single-precision 0.7 reaches 0.7.
        reached: Array = probabilities[:, positive] >= probabilities.dtype.type(threshold or 0.5)
        return np.where(reached, positive, 1 - positive).astype(np.int8)

    def decode(self, values: Array, method: str = "predict") -> Array:
        if method not in PREDICT:
            return values[:, 1] if self.binary and method == "decision_function" else values
        if values.dtype != object:
            return self.classes.take(values)
        numbers = all(isinstance(reply, int | float) for reply in values)
        return np.array(values.tolist()) if numbers else values

    def strata(self, truth: Array) -> Array:
        return labels.factorize(truth, "y")[0]

    def support(self, truth: Array, weights: Array | None) -> Array:
        return np.bincount(truth, weights, len(self.classes))

    def rising(self) -> tuple[Methods, int | None]:
        return RANKING[::-1], require_positive(self, "The direction")

    def show(self, prediction: Array) -> str:
        return reprlib.repr(np.asarray(prediction).item())

    def constants(self) -> Iterator[Rival]:
        yield "the class shares", DummyClassifier
        # In a fold, the commonest class in training tends to be the rarer one in the test rows.
        # One fixed class has no such handicap.
        yield from self._fixed_classes(slice(2))

    def other_constants(self, truth: Array, score_of: Callable[[Rival], float]) -> Iterator[Rival]:
        return self._fixed_classes(slice(2, _MOST_CONSTANTS))

    def _fixed_classes(self, ranks: slice) -> Iterator[Rival]:
        for index in np.argsort(-self.counts, kind="stable")[ranks].tolist():
            label = self.classes[index : index + 1]
            yield (
                class_name(self, index),
                partial(DummyClassifier, strategy="constant", constant=label),
            )

    def fit_constant(self, dummy: Any, truth: Array, weights: Array | None) -> Any:
        # One weighted row a class says all that a dummy learns.
        shares = self.support(truth, weights)
        return dummy.fit(np.zeros((len(shares), 1)), self.classes, sample_weight=shares)


def named_classes(scores: Any, present: Array) -> list[Any] | None:
    """The class of each column, if they are named for the labels: `1`, `"1"` or `"proba_1"`."""
    names = labels.column_names(scores)
    common = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    stem = re.sub(r"[^\W_]*$", "", "".join(letters[0] for letters in common))
    known = {_spelling(label): label for label in present.tolist()}
    for found in (names, [name.removeprefix(stem) for name in names]):
        keys = [_spelling(name) for name in found]
        if len(set(keys)) == len(keys) > 1 and len(present) == len(known.keys() & keys):
            text = present.dtype.kind in "US"
            if text or all(isinstance(key, float) for key in keys):
                return [
                    known.get(key, name if text else int(key))
                    for key, name in zip(keys, found, strict=True)
                ]
    return None


def _spelling(label: Any) -> str | float:
    """The same for `"Spam"` and `"spam."`, and for `1`, `"1.0"` and `"True"`."""
    text = str(label).strip().casefold()
    text = {"true": "1", "false": "0"}.get(text, text)
    if re.fullmatch(r"[-+]?\d+(\.\d*)?", text):
        return float(text)
    return re.sub(r"[\s_.,;:!'\"`-]+", "", text) or text


def _union(classes: Array, others: Any, name: str) -> Array:
    known = labels.plain(others, "classes")
    if (classes.dtype.kind in "US") != (known.dtype.kind in "US"):
        raise GateUsageError(
            f"{name} holds {listing(map(repr, classes.tolist()), 4)}, but the model's classes are "
            f"{listing(map(repr, pd.unique(known).tolist()), 4)}. Encode both the same way."
        )
    union = np.union1d(classes, known)
    return union if len(union) > len(classes) else classes


def _second_class(only: Any, hints: Hints) -> Any:
    """The other class of a set of examples that all have the same one."""
    predicted = [] if hints.predicted is None else pd.Series(hints.predicted).value_counts().index
    usual = not only if isinstance(only, bool) else 0 if only == 1 else 1
    text = isinstance(only, str)
    return next(
        label
        for label in (hints.pos_label, *predicted, f"not {only}" if text else usual)
        if label is not None
        and isinstance(label, str) == text
        and _spelling(label) != _spelling(only)
    )


def _positive(classes: list[Any], pos_label: Any) -> int | None:
    if pos_label is None:
        return 1 if classes in ([0, 1], [-1, 1]) else None
    return classes.index(pos_label) if pos_label in classes else None
