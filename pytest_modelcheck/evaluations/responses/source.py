"""Where responses come from, and how they are read into samples."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data import tables
from pytest_modelcheck.data.labels import whole_numbers
from pytest_modelcheck.data.spans import show_range
from pytest_modelcheck.fitting.functions import TrainingFunction, model_name
from pytest_modelcheck.fitting.isolation import Caught, replay
from pytest_modelcheck.fitting.responses import Part, Responses, Want, respond
from pytest_modelcheck.folds.folds import Fold, Folds
from pytest_modelcheck.metrics.sample import Sample, WithPredictions, pool
from pytest_modelcheck.reuse.answers import StandIn
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT, PROBA, Methods, Task
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True


class Source(ABC):
    """What each kind of evaluation supplies: folds, their models and their responses."""

    data: Dataset
    folds: Folds
    model: Any = None
    strays = 0
    """How many held-out predictions were counted as wrong for being none of the labels."""
    decided = False
    """Labels were asked of a training function's model that has only probabilities."""

    @abstractmethod
    def fetch(self, *wants: Want) -> list[Responses]:
        """Each fold's responses, with at least these settled."""

    @abstractmethod
    def map_models[T](self, use: Callable[[Fold, Any], T]) -> list[T]:
        """Call `use` with each fold and its fitted model."""

    def probe_models[T](self, use: Callable[[Fold, Any], T]) -> list[T]:
        """The same, where the model only goes to `ask`, so that stored answers may stand in."""
        return self.map_models(use)

    @abstractmethod
    def side(self, fold: Fold, part: Part) -> tuple[Dataset, Array]:
        """The data and the rows of one side of a fold."""

    @abstractmethod
    def features(self, fold: Fold, part: Part) -> Any:
        """A copy of X for one side of a fold."""

    @abstractmethod
    def copies(self) -> Array | None:
        """Rows of (held-out row, training row that it copies); None with no training side."""

    @property
    def task(self) -> Task:
        return self.data.target.task

    @property
    def decision_threshold(self) -> float | None:
        return self.data.decision_threshold

    def where(self, fold: Fold) -> str:
        dates = self.dates(fold)
        return f"fold {fold.number + 1}{dates and f' ({dates})'}"

    def dates(self, fold: Fold) -> str:
        """When the fold's held-out rows happened, if rows have dates."""
        times, zone = self.data.times, self.data.zone
        return show_range(times[fold.test], zone) if zone and times is not None else ""

    def lacks(self, methods: Methods, purpose: str) -> str:
        advice = " Hard labels cannot stand in for scores." if methods != PREDICT else ""
        return (
            f"{purpose} needs {' or '.join(methods)}, which {model_name(self.model)} "
            f"does not have.{advice}"
        )


def wants_for(source: Source, part: Part, methods: Methods) -> list[Want]:
    """The stored response that answers a question."""
    if methods == PREDICT and source.decision_threshold:
        return [(part, PROBA)]
    if methods == PREDICT and isinstance(source.model, TrainingFunction):
        return [(part, PREDICT + PROBA)]  # it may give probabilities in place of labels
    return [(part, methods)]


def ask_model(source: Source, fitted: Any, X: Any, methods: Methods) -> Array | None:
    """A fitted model's standard response to other rows; None if it has no such method."""
    if isinstance(fitted, StandIn):
        question = X, tuple(methods), source.decision_threshold, source.task.positive
        # The model may write into its rows, which a stored answer would not.
        return fitted.answer(question, lambda m: ask_model(source, m, tables.duplicate(X), methods))
    shape = (tables.length(X) or 0, *source.data.target.truth.shape[1:])
    for method in wants_for(source, "test", methods)[0][1]:
        if (values := respond(fitted, X, method, source.task, shape)) is not None:
            return (
                values
                if method in methods
                else source.task.decide(values, source.decision_threshold)
            )
    return None


def has_response(source: Source, methods: Methods) -> bool:
    methods = tuple(m for m in wants_for(source, "test", methods)[0][1] if m in source.task.methods)
    return all(_first(known, "test", methods) for known in source.fetch(("test", methods)))


def fold_samples(
    source: Source, methods: Methods, purpose: str = "This", *, train: bool = False
) -> list[Sample]:
    """One for each fold. `purpose` is what an error says needs the response."""
    part: Part = "train" if train else "test"
    samples = []
    for fold, values, method in fold_responses(source, methods, part, purpose):
        sample = Sample.of(*source.side(fold, part), values, method)
        if values.dtype == object:
            answers = sample.task.answers(sample.truth, values)[0]
            sample = replace(sample, response=answers, predictions=sample.task.decode(values))
        samples.append(sample)
    if isinstance(methods, WithPredictions):
        pairs = zip(samples, fold_samples(source, PREDICT, purpose, train=train), strict=True)
        return [replace(scored, predictions=said.replies) for scored, said in pairs]
    return samples


def read_as_labels(source: Source, samples: list[Sample]) -> None:
    """Before our own metrics count replies that are no label as wrong: check, and note them."""
    if any(sample.predictions is not None and sample.method in PREDICT for sample in samples):
        sample = pool(samples)
        replies = sample.replies.astype(object)
        source.task.refuse_misread(replies, "The prediction")
        source.strays = source.task.answers(sample.truth, replies)[1]


def fold_responses(
    source: Source, methods: Methods, part: Part, purpose: str = "This"
) -> list[tuple[Fold, Array, str]]:
    found: list[tuple[Fold, Array, str]] = []
    caught: list[Caught] = []
    soft = False
    ((_, stored),) = wants = wants_for(source, part, methods)
    threshold = source.decision_threshold if methods == PREDICT else None
    for fold, known in zip(source.folds.folds, source.fetch(*wants), strict=True):
        if (method := _first(known, part, stored)) is None:
            lacking = (stored, "decision_threshold") if threshold else (methods, purpose)
            raise GateUsageError(source.lacks(*lacking))
        response = known[part, method]
        values = response.values
        assert values is not None
        if method not in methods:
            soft = soft or not whole_numbers(values)
            values, method = source.task.decide(values, threshold), methods[0]
        found.append((fold, values, method))
        caught += response.caught
    source.decided |= soft and not threshold
    if threshold and part == "test" and not soft and isinstance(source.model, TrainingFunction):
        raise GateUsageError(
            f"decision_threshold would have no effect, since the model from {source.model.name} "
            "predicts only 0 and 1. Return probabilities, or drop decision_threshold."
        )
    replay(caught)
    return found


def pooled(source: Source, methods: Methods, purpose: str = "This") -> Sample:
    """All held-out predictions, in the order of `rows`."""
    if len(source.folds) > 1 and not source.task.pools:
        raise source.task.refuse(
            "Pooling several folds",
            "Each fit numbers its clusters anew: pass cv=0.3 for one fit.",
        )
    return pool(fold_samples(source, methods, purpose))


def _first(known: Responses, part: Part, methods: Methods) -> str | None:
    return next((m for m in methods if known[part, m].values is not None), None)
