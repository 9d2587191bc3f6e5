"""Predictions on held-out rows, and the scores that follow from them."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, TypeVar

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.session import current
from pytest_modelcheck.core.text import count, listing
from pytest_modelcheck.data import tables
from pytest_modelcheck.data.labels import whole_numbers
from pytest_modelcheck.fitting.functions import TrainingFunction, model_name
from pytest_modelcheck.fitting.isolation import Caught, replay
from pytest_modelcheck.fitting.responses import Part, Responses, Want, respond
from pytest_modelcheck.folds.folds import Fold, Folds
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import Sample, Undefined, WithPredictions, pool
from pytest_modelcheck.metrics.scoring import Scoring, implied_task, resolve
from pytest_modelcheck.reuse.answers import StandIn
from pytest_modelcheck.safeguards.copies import TOLERATED_SHARE
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT, PROBA, RANKING, Methods, Task
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True

T = TypeVar("T")

_USUAL_CLASSES = 20


class Evaluation(ABC):
    """What `evaluate` and `evaluate_predictions` return. Any gate takes it for `model, X, y`.

    `scores` and `predictions` are public; the rest is for gates.
    """

    data: Dataset
    folds: Folds
    model: Any = None
    handed_in: Evaluation | None = None
    """Where copies of a fitted model are judged: that model itself, on all the rows."""
    reread: Callable[[type[Task]], Evaluation] | None = None
    """Where the task was only guessed: the same evaluation as one of another task."""
    each_run: tuple[Evaluation, ...] = ()
    """Where several training runs predicted the same rows: one for each. The evaluation itself
    then has every run's folds, like repeated ones."""
    _strays = 0
    _decided = False
    """Labels were asked of a training function's model that has probabilities."""

    def scores(self, scoring: Scoring = None, *, train: bool = False) -> Array:
        """One score for each fold: on its held-out rows, or with `train` on its training rows."""
        suited = self.suited_to(scoring)
        return suited.measure(suited.metric(scoring), train=train)

    def predictions(self) -> pd.DataFrame:
        """The held-out predictions: `row` (a position), `fold` (from 0), `truth`, `prediction`.

        A classifier adds `score_LABEL` for each class: its probability, or else its decision value.
        With several outputs, `truth` and `prediction` become `truth_0`, `prediction_0` and so on.
        """
        task, folds = self.task, self.folds.folds
        columns: dict[str, Array] = {
            "row": self.rows,
            "fold": np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds]),
        }
        if self.data.ids is not None:
            columns["id"] = self.data.ids[self.rows]
        found = {"truth": self.data.target.values(self.rows)}
        if self.has(PREDICT):
            said = np.concatenate([values for _, values, _ in self._responses(PREDICT, "test")])
            found["prediction"] = task.decode(said)
        if self.has(RANKING[::-1]):
            found["score"] = self.pooled(RANKING[::-1]).response
        for name, values in found.items():
            if values.ndim == 1:
                columns[name] = values
                continue
            labels = task.classes.tolist() or range(values.shape[1])
            columns |= {f"{name}_{label}": values[:, i] for i, label in enumerate(labels)}
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        return f"<Evaluation: {self.describe()}>"

    @abstractmethod
    def fetch(self, *wants: Want) -> list[Responses]:
        """Each fold's responses, with at least these settled."""

    @abstractmethod
    def map_models(self, use: Callable[[Fold, Any], T]) -> list[T]:
        """Call `use` with each fold and its fitted model."""

    def probe_models(self, use: Callable[[Fold, Any], T]) -> list[T]:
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

    def wants(self, part: Part, methods: Methods) -> list[Want]:
        """The stored responses that answer a question. The first is the one that is read."""
        if methods == PREDICT and self.decision_threshold:
            return [(part, PROBA)]
        if methods == PREDICT and isinstance(self.model, TrainingFunction):
            return [(part, PREDICT), (part, PROBA)]
        return [(part, methods)]

    def ask(self, fitted: Any, X: Any, methods: Methods) -> Array | None:
        """A fitted model's standard response to other rows; None if it has no such method."""
        if isinstance(fitted, StandIn):
            question = X, tuple(methods), self.decision_threshold, self.task.positive
            # The model may write into its rows, which a stored answer would not.
            return fitted.answer(question, lambda m: self.ask(m, tables.duplicate(X), methods))
        shape = (tables.length(X) or 0, *self.data.target.truth.shape[1:])
        for method in self.wants("test", methods)[0][1]:
            if (values := respond(fitted, X, method, self.task, shape)) is not None:
                return (
                    values
                    if method in methods
                    else self.task.decide(values, self.decision_threshold)
                )
        return None

    @cached_property
    def rows(self) -> Array:
        """The held-out rows, fold after fold. Repeated folds list a row once for each repeat."""
        return np.concatenate([fold.test for fold in self.folds.folds])

    @cached_property
    def tested(self) -> int:
        """How many different rows are held out."""
        return int(np.count_nonzero(np.bincount(self.rows)))

    @property
    def notes(self) -> tuple[str, ...]:
        """Things to know, whatever a gate's verdict."""
        notes, task = [*self.folds.notes], self.task
        if self._copied > max(TOLERATED_SHARE * self.tested, 2):
            notes.append(
                f"{self._copied:,} of {self.tested:,} held-out rows have an exact copy among the "
                "training rows, which inflates the score. Drop the copies, pass groups=, or "
                "resample inside an imbalanced-learn pipeline."
            )
        if self._strays:
            notes.append(
                f"{self._strays:,} of {len(self.rows):,} predictions are none of the labels, and "
                "count as wrong answers."
            )
        if self._decided and len(task.classes) == 2:
            notes.append("Labels follow from probabilities at 0.5. decision_threshold= moves that.")
        if task.guessed and len(task.classes) > _USUAL_CLASSES:
            notes.append(
                f"y and the predictions are whole numbers, so they are read as "
                f'{len(task.classes):,} classes. If they are quantities, pass task="regression".'
            )
        return tuple(notes)

    @cached_property
    def _copied(self) -> int:
        return 0 if (copies := self.copies()) is None else len(copies)

    def describe(self, metric: Metric | None = None) -> str:
        parts = [self._extent()]
        if self.data.weights is not None:
            parts.append("weighted")
        if self.decision_threshold:
            parts.append(f"threshold {self.decision_threshold:g}")
        if metric and metric.uses_positive and self.task.positive is not None:
            parts.append(f"positive class {self.task.label(self.task.positive)}")
        if self.data.taken is None:
            return ", ".join(parts)
        taken = nw.from_native(self.data.taken).columns
        return f"{', '.join(parts)}; taken out of X: {listing(map(str, taken))}"

    def _extent(self) -> str:
        return f"{self.folds.describe()}, {count(len(self.data), 'row')}"

    def suited_to(self, *scorings: Any) -> Evaluation:
        """This evaluation; or if its task was a guess and the metrics are another's, as that."""
        task = implied_task(scorings, current().metrics())
        return self.reread(task) if self.reread and task and task.name != self.task.name else self

    def metric(self, scoring: Scoring) -> Metric:
        metric = resolve(scoring, self.task, current().metrics())
        if metric.of_model and self.decision_threshold:
            raise GateUsageError(
                f"{metric.name} calls the model itself, so it would ignore decision_threshold. "
                "Write it with @metric or make_scorer, which get the thresholded labels."
            )
        return metric

    def has(self, methods: Methods) -> bool:
        methods = tuple(m for m in self.wants("test", methods)[0][1] if m in self.task.methods)
        return all(_first(known, "test", methods) for known in self.fetch(("test", methods)))

    def samples(
        self, methods: Methods, purpose: str = "This", *, train: bool = False
    ) -> list[Sample]:
        """One for each fold. `purpose` is what an error says needs the response."""
        part: Part = "train" if train else "test"
        samples, strays = [], 0
        for fold, values, method in self._responses(methods, part, purpose):
            sample = Sample.of(*self.side(fold, part), values, method)
            if method in PREDICT:
                answers, no_answers = sample.task.answers(sample.truth, values)
                if no_answers:
                    sample = replace(sample, response=answers, predictions=values)
                strays += no_answers
            samples.append(sample)
        if strays and not train:
            self._strays = strays
        if isinstance(methods, WithPredictions):
            pairs = zip(samples, self.samples(PREDICT, purpose, train=train), strict=True)
            return [replace(scored, predictions=said.replies) for scored, said in pairs]
        return samples

    def _responses(
        self, methods: Methods, part: Part, purpose: str = "This"
    ) -> list[tuple[Fold, Array, str]]:
        found: list[tuple[Fold, Array, str]] = []
        caught: list[Caught] = []
        soft = False
        (_, stored), *besides = wants = self.wants(part, methods)
        for fold, known in zip(self.folds.folds, self.fetch(*wants), strict=True):
            if (method := _first(known, part, stored)) is None:
                purpose = purpose if stored == methods else "decision_threshold"
                raise GateUsageError(self._lacks(stored, purpose))
            response = known[part, method]
            values = response.values
            assert values is not None
            if stored != methods:
                soft = soft or not whole_numbers(values)
                values, method = self.task.decide(values, self.decision_threshold), methods[0]
            if besides and (scored := _first(known, *besides[0])):
                self._decided |= not whole_numbers(np.asarray(known[part, scored].values))
            found.append((fold, values, method))
            caught += response.caught
        if (
            stored != methods
            and part == "test"
            and not soft
            and isinstance(self.model, TrainingFunction)
        ):
            raise GateUsageError(
                f"decision_threshold would have no effect, since the model from {self.model.name} "
                "predicts only 0 and 1. Return probabilities, or drop decision_threshold."
            )
        replay(caught)
        return found

    def pooled(self, methods: Methods, purpose: str = "This") -> Sample:
        """All held-out predictions, in the order of `rows`."""
        if len(self.folds) > 1 and not self.task.pools:
            raise self.task.refuse(
                "Pooling several folds",
                "Each fit numbers its clusters anew: pass cv=0.3 for one fit.",
            )
        return pool(self.samples(methods, purpose))

    def _lacks(self, methods: Methods, purpose: str) -> str:
        advice = " Hard labels cannot stand in for scores." if methods != PREDICT else ""
        return (
            f"{purpose} needs {' or '.join(methods)}, which {model_name(self.model)} "
            f"does not have.{advice}"
        )

    def prefetch(self, metrics: Sequence[Metric], *, train: bool = False) -> None:
        """Ask for several responses at once, so that each fold is visited once."""
        parts: list[Part] = ["test", "train"] if train else ["test"]
        needs = (self.wants(part, m.needs) for m in metrics if m.compute for part in parts)
        self.fetch(*chain.from_iterable(needs))

    def measure(self, metric: Metric, *, train: bool = False) -> Array:
        if metric.compute is None:
            part: Part = "train" if train else "test"
            scores = self.map_models(partial(self._call, metric, part=part))
        else:
            samples = self.samples(metric.needs, metric.name, train=train)
            scores = [
                self._score(metric, *pair) for pair in zip(self.folds.folds, samples, strict=True)
            ]
        for fold, score in zip(self.folds.folds, scores, strict=True):
            if not np.isfinite(score):
                raise GateUsageError(f"{metric.name} is {score} on {self.where(fold)}.")
        return np.array(scores)

    def with_subsets(self, metric: Metric, use: Callable[[Callable[[Array], float]], T]) -> T:
        """Call `use` with a function that scores any positions in `rows`, or raises `Undefined`."""
        if metric.compute:
            sample = self.pooled(metric.needs, metric.name)
            return use(lambda among: metric.checked(sample.take(among)))
        if len(self.folds) > 1:
            raise GateUsageError(
                f"Segments pool the predictions of all folds, and {metric.name} needs one model. "
                "Name a metric, or use make_scorer."
            )
        (result,) = self.map_models(
            lambda fold, model: use(lambda among: self._call(metric, fold, model, "test", among))
        )
        return result

    def where(self, fold: Fold) -> str:
        return f"fold {fold.number + 1}"

    def _score(self, metric: Metric, fold: Fold, sample: Sample) -> float:
        try:
            return metric.checked(sample)
        except Undefined as reason:
            advice = "Use fewer folds, stratified ones, or another metric."
            if reason.remedy and len(sample) > 1:
                advice = reason.remedy
            elif len(sample) == 1:
                advice = "Single rows are too few for it, and folds are never pooled: use k-fold."
            elif len(self.folds) == 1:
                advice = "Check y, or use another metric."
            raise GateUsageError(
                f"{metric.name} is undefined: {self.where(fold)} {reason}. {advice}"
            ) from None
        except ValueError as error:
            error.add_note(f"Raised while computing {metric.name} on {self.where(fold)}.")
            raise

    def _call(
        self, metric: Metric, fold: Fold, model: Any, part: Part, among: Array | None = None
    ) -> float:
        assert metric.of_model is not None
        (data, rows), X = self.side(fold, part), self.features(fold, part)
        if among is not None:
            rows, X = rows[among], tables.take(X, among)
        weights = {}
        if data.weights is not None:
            taken = inspect.signature(metric.of_model).parameters
            if "sample_weight" not in taken and all(
                p.kind != p.VAR_KEYWORD for p in taken.values()
            ):
                raise GateUsageError(
                    f"{metric.name} cannot weight rows. Give it a sample_weight argument."
                )
            weights = {"sample_weight": data.weights[rows]}
        score = metric.of_model(model, X, data.y(rows), **weights)
        if np.ndim(score) or not np.issubdtype(np.asarray(score).dtype, np.number):
            raise GateUsageError(f"{metric.name} must return one number, not {score!r}.")
        return float(score)


def _first(known: Responses, part: Part, methods: Methods) -> str | None:
    return next((m for m in methods if known[part, m].values is not None), None)
