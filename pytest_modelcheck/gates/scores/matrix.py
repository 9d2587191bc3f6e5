"""The confusion matrix of all held-out rows, as text and as a chart."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.text import number, table
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.metrics import confusion
from pytest_modelcheck.metrics.sample import PREDICT

__tracebackhide__ = True

MOST_CLASSES = 2000


_MOST_SHOWN = 10


class HeldOutMatrix:
    """Rows are the truth and columns the prediction, with each held-out row counted once."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.task = evaluation.task
        self.cells = np.zeros((0, 0))
        if len(self.task.classes) > MOST_CLASSES:
            return
        sample = evaluation.pooled(PREDICT, "A confusion matrix")
        if evaluation.tested < len(evaluation.rows):  # repeated folds: the mean over repeats
            times = np.bincount(evaluation.rows)[evaluation.rows]
            weights = 1 if sample.weights is None else sample.weights
            sample = replace(sample, weights=weights / times)
        self.cells = confusion.matrix(sample).round(9)

    def _shown(self) -> tuple[list[int], list[str]]:
        """All classes, or those most often confused."""
        errors = self.cells.sum(axis=0) + self.cells.sum(axis=1) - 2 * self.cells.diagonal()
        shown = sorted(np.argsort(-errors, kind="stable")[:_MOST_SHOWN].tolist())
        return shown, [str(label) for label in self.task.classes[shown].tolist()]

    def lines(self) -> list[str]:
        shown, names = self._shown()
        if not shown:
            return []
        cells = self.cells[np.ix_(shown, shown)].tolist()
        rows = [[name, *map(number, row)] for name, row in zip(names, cells, strict=True)]
        if sum(map(len, names)) > 60:  # too wide to head the columns
            rows = [[f"({i + 1}) {name}", *row] for i, (name, *row) in enumerate(rows)]
            names = [f"({i + 1})" for i in range(len(names))]
        more = len(self.cells) - len(shown)
        lines = table([["true \\ predicted", *names], *rows])
        return lines + ([f"({more:,} classes with fewer errors are left out)"] if more else [])

    def chart(self) -> Chart:
        shown, names = self._shown()
        cells = self.cells[np.ix_(shown, shown)].tolist()
        series = [Series(name, row) for name, row in zip(names, cells, strict=True)]
        cut = ", most confused classes" if len(shown) < len(self.cells) else ""
        return Chart("matrix", f"Confusion matrix{cut}", series, "predicted", "true", names)
