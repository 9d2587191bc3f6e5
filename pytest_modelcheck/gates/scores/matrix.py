"""The confusion matrix of all held-out rows, as text and as a chart."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.result import Check
from pytest_modelcheck.core.text import number, table
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.responses.source import pooled
from pytest_modelcheck.metrics import confusion
from pytest_modelcheck.tasks.base import PREDICT, Task

__tracebackhide__ = True

MOST_CLASSES = 2000


_MOST_SHOWN = 10

type Misses = Sequence[tuple[int, Check]]
"""Each with its class."""


def has_matrix(task: Task) -> bool:
    return task.single_label and len(task.classes) <= MOST_CLASSES


class HeldOutMatrix:
    """Rows are the truth and columns the prediction, with each held-out row counted once."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.task = evaluation.task
        self.cells = np.zeros((0, 0))
        if not has_matrix(self.task):
            return
        sample = pooled(evaluation, PREDICT, "A confusion matrix")
        if evaluation.tested < len(evaluation.rows):  # repeated folds: the mean over repeats
            times = np.bincount(evaluation.rows)[evaluation.rows]
            weights = 1 if sample.weights is None else sample.weights
            sample = replace(sample, weights=weights / times)
        self.cells = confusion.matrix(sample).round(9)

    def _shown(self, misses: Misses) -> list[int]:
        """The classes that missed a limit, and then the most confused."""
        counts = confusion.Counts.of_matrix(self.cells)
        errors = counts.predicted + counts.actual - 2 * counts.hits
        ranked = [*(index for index, _ in misses), *np.argsort(-errors, kind="stable").tolist()]
        return sorted(list(dict.fromkeys(ranked))[:_MOST_SHOWN])

    def _part(self, shown: list[int]) -> tuple[list[str], list[str], list[list[float]]]:
        """The names of the rows and columns, and the cells."""
        names = [str(label) for label in self.task.classes[shown].tolist()]
        strays = list(range(*self.cells.shape))
        cells = self.cells[np.ix_(shown, shown + strays)].tolist()
        return names, names + ["no label"] * len(strays), cells

    def lines(self, misses: Misses = ()) -> list[str]:
        if not self.cells.size:
            return []
        names, heads, cells = self._part(self._shown(misses))
        rows = [[name, *map(number, row)] for name, row in zip(names, cells, strict=True)]
        if sum(map(len, names)) > 60:  # too wide to head the columns
            rows = [[f"({i + 1}) {name}", *row] for i, (name, *row) in enumerate(rows)]
            heads[: len(names)] = [f"({i + 1})" for i in range(len(names))]
        more = len(self.cells) - len(names)
        lines = table([["true \\ predicted", *heads], *rows])
        return lines + ([f"({more:,} other classes are left out)"] if more else [])

    def chart(self, misses: Misses) -> Chart:
        names, heads, cells = self._part(shown := self._shown(misses))
        series = [Series(name, row) for name, row in zip(names, cells, strict=True)]
        scope = f", {len(names)} of {len(self.cells):,} classes" * (len(names) < len(self.cells))
        chart = Chart("matrix", f"Confusion matrix{scope}", series, "predicted", "true", heads)
        kept = [(shown.index(index), check) for index, check in misses if index in shown]
        return chart.showing([check for _, check in kept], [at for at, _ in kept])
