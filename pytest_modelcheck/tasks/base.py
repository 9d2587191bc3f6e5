"""What every task knows: how to read y, which responses exist, and what a constant predicts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks import outputs

type Methods = tuple[str, ...]
"""Response methods in order of preference."""

PREDICT: Methods = ("predict",)
PROBA: Methods = ("predict_proba",)
RANKING: Methods = ("decision_function", "predict_proba")

type Rival = tuple[str, Callable[[], Any]]
"""What a trivial model predicts, in words, and what makes one."""


@dataclass(frozen=True)
class Hints:
    """What is known about y besides its values."""

    name: str = "y"
    pos_label: Any = None
    classes: Any = None
    """Those that the model knows, which y may lack."""
    predicted: Array | None = None
    held_out: bool = False
    """Nothing will be fitted on y."""
    rows: int = 0
    """How many there are, for a task without y."""


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """A kind of problem, with the label set that was read from all of y."""

    name: ClassVar[str]
    """What `task=` calls it."""
    tags: ClassVar[tuple[str, ...]]
    """What a model says that it is, if it is meant for this task."""
    kinds: ClassVar[tuple[str, ...]]
    """Every value that `kind` can take. Metrics say which kinds they suit."""
    default_metric: ClassVar[str]
    segment_metric: ClassVar[str]
    """The default for comparing segments with each other."""
    methods: ClassVar[Methods]
    """The responses that its models can have."""
    single_label: ClassVar[bool] = False
    """Each row has one class, so folds can be stratified and confusions counted."""
    continuous: ClassVar[bool] = False
    """Predictions are measurements, which can be a little off."""
    supervised: ClassVar[bool] = True
    """`fit` is given y."""
    needs_groups: ClassVar[bool] = False
    """Scores are computed within groups, so no split may part one."""
    pools: ClassVar[bool] = True
    """Predictions of different fits can be scored together."""
    in_place_of_labels: ClassVar[str | None] = None
    """The response that a training function's model may give from `predict`."""

    classes: Array = field(default_factory=lambda: np.empty(0))
    """Sorted labels, where there are any."""
    counts: Array = field(default_factory=lambda: np.empty(0, int))
    """Rows of y in each class."""
    positive: int | None = None
    """The index of the positive class, where it is known."""
    outputs: tuple[str, ...] = ()
    """The names of y's columns, where it has several."""
    guessed: bool = False
    """Only the values said that it is this task."""
    original: Task | None = None
    """y with its own labels, where this task has recoded them."""

    @classmethod
    @abstractmethod
    def read(cls, y: Any, hints: Hints) -> Target: ...

    def standardise(
        self, raw: Any, method: str, shape: tuple[int, ...], classes: Any, name: str
    ) -> Array:
        """A model's output, checked, in the one form that is stored and that metrics read.

        `shape` is the truth's, `classes` labels columns of scores, and `name` is for messages.
        """
        return outputs.finite(outputs.shaped(raw, shape, name, self.outputs), name)

    @abstractmethod
    def constants(self) -> Iterator[Rival]:
        """The trivial models that are best under the usual metrics."""

    def offers(self, model: Any, method: str, estimator_type: str | None) -> bool:
        """Whether a fitted model has this response. `estimator_type` is what its tags call it."""
        return method in self.methods and hasattr(model, method)

    def ask(self, model: Any, X: Any, method: str, estimator_type: str | None) -> Any:
        return getattr(model, method)(X)

    def recoded(self, predicted: Any, name: str) -> Any:
        """Predictions in y's own labels, changed as `read` changed y."""
        return predicted

    def are_labels(self, predicted: set[float]) -> bool:
        """Whether a `predict` that gives these whole floats gives labels, and not scores."""
        return True

    def completed(self, model: Any) -> Any:
        """Our copy of a model, with whatever it lacks to answer for rows that it has not seen."""
        return model

    def decide(self, probabilities: Array, threshold: float | None) -> Array:
        """The predictions that follow from probabilities."""
        raise self.refuse("decision_threshold", "It needs two classes.")

    def other_constants(self, truth: Array, score_of: Callable[[Rival], float]) -> Iterator[Rival]:
        """Those that may be best under a metric that does not say which is."""
        return iter(())

    def fit_constant(self, dummy: Any, truth: Array, weights: Array | None) -> Any:
        return dummy.fit(np.zeros((len(truth), 1)), self.decode(truth), sample_weight=weights)

    @property
    def kind(self) -> str:
        """For messages and for looking up metrics. Code asks the task, and never tests this."""
        return self.kinds[0]

    @property
    def suits(self) -> tuple[str, ...]:
        """The kinds whose metrics apply."""
        return (self.kind,)

    @property
    def uneven(self) -> bool:
        """Whether some class is so much rarer than another that accuracy says little of it."""
        return bool(self.counts.max() > 1.5 * self.counts[self.counts > 0].min())

    @property
    def judged(self) -> list[int]:
        """The classes whose scores are judged, each against the rest."""
        return [int(index) for index in np.flatnonzero(self.counts)]

    def decode(self, values: Array, method: str = "predict") -> Array:
        """The truth or a standard response, as the user's labels or as the model gave it."""
        return values

    def answers(self, truth: Array, replies: Array) -> tuple[Array, int]:
        """Replies that are stored as objects, as they are scored, and how many are no label."""
        raise NotImplementedError

    def refuse_misread(self, replies: Array, name: str) -> None:
        """Refuse replies that our own metrics would count as wrong for their spelling alone."""
        return

    def strata(self, truth: Array) -> Array:
        """What folds should hold in equal shares: a number for each row, by first appearance."""
        return np.zeros(len(truth), np.intp)

    def support(self, truth: Array, weights: Array | None) -> Array:
        """The weight of each class among these rows."""
        return np.empty(0)

    def events(self, truth: Array, index: int) -> Array:
        """Whether each row has this class."""
        found: Array = truth == index
        return found

    def rising(self) -> tuple[Methods, int | None]:
        """The response, and its column, that grows when a prediction moves up."""
        return PREDICT, None

    def show(self, prediction: Array) -> str:
        """One row's prediction in the user's labels, for a message."""
        return ", ".join(f"{value:.6g}" for value in np.ravel(prediction))

    def refuse(self, purpose: str, remedy: str = "") -> GateUsageError:
        """The error for a gate or a metric that has no meaning here."""
        doubt = " If the task is another, pass task=." if self.guessed else ""
        article = "an" if self.kind[0] in "aeiou" else "a"
        text = f"{purpose} does not suit {article} {self.kind} task. {remedy}".rstrip()
        return GateUsageError(text + doubt)


@dataclass(frozen=True, eq=False)
class Target:
    """y as the task has read it."""

    task: Task
    truth: Array
    """Class indices, a 0/1 matrix, or numbers. Without a y, it has rows but no columns."""

    @cached_property
    def key(self) -> str:
        return fingerprint([self.task.kind, self.task.classes, self.truth]).key

    def values(self, rows: Array | slice = slice(None)) -> Array:
        """The user's own labels or numbers."""
        return self.task.decode(self.truth[rows])
