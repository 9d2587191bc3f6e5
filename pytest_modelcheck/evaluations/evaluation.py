"""Predictions on held-out rows, and the scores that follow from them."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.session import current
from pytest_modelcheck.core.text import count, listing
from pytest_modelcheck.evaluations.responses.scores import measure
from pytest_modelcheck.evaluations.responses.source import (
    Source,
    fold_samples,
    has_response,
    pooled,
)
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import pool
from pytest_modelcheck.metrics.scoring import Scoring, implied_task, resolve
from pytest_modelcheck.safeguards.copies import TOLERATED_SHARE
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT, RANKING, Task
from pytest_modelcheck.tasks.classes import class_name

__tracebackhide__ = True


_USUAL_CLASSES = 20


class Evaluation(Source):
    """What `evaluate` and its siblings return. A gate takes it in place of `model, X, y`.

    `scores`, `predictions`, `metric`, `describe` and `notes` are public.
    """

    handed_in: Evaluation | None = None
    """Where copies of a fitted model are judged: that model itself, on all the rows."""
    reread: Callable[[type[Task]], Evaluation] | None = None
    """Where the task was only guessed: the same evaluation as one of another task."""
    each_run: tuple[Evaluation, ...] = ()
    """Where several training runs predicted the same rows: one for each. The evaluation itself
    then has every run's folds, like repeated ones."""

    def scores(self, scoring: Scoring = None, *, train: bool = False) -> Array:
        """One score for each fold: on its held-out rows, or with `train` on its training rows."""
        suited = self.suited_to(scoring)
        return measure(suited, suited.metric(scoring), train=train)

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
        if has_response(self, PREDICT):
            found["prediction"] = pool(fold_samples(self, PREDICT)).replies
        if has_response(self, RANKING[::-1]):
            found["score"] = pooled(self, RANKING[::-1]).response
        for name, values in found.items():
            if values.ndim == 1:
                columns[name] = values
                continue
            labels = task.classes.tolist() or range(values.shape[1])
            columns |= {f"{name}_{label}": values[:, i] for i, label in enumerate(labels)}
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        return f"<Evaluation: {self.describe()}>"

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
        if self.strays:
            notes.append(
                f"{self.strays:,} of {len(self.rows):,} predictions are none of the labels, and "
                "count as wrong answers."
            )
        if self.decided and len(task.classes) == 2:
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
            parts.append(f"positive class {class_name(self.task, self.task.positive)}")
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
