"""Each row's label and response by its id: kept in an entry, and read back as an evaluation."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.baselines.entry import Entry
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.held_out import Given
from pytest_modelcheck.evaluations.paired import first_run
from pytest_modelcheck.evaluations.responses.source import pooled
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import WithPredictions
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True

_MOST_ROWS = 20_000


def refuse_unkeepable(evaluation: Evaluation, metric: Metric) -> None:
    if evaluation.data.ids is None:
        raise GateUsageError("keep_ids needs each row's id. Pass ids=.")
    if len(evaluation.data) > _MOST_ROWS:
        raise GateUsageError(
            f"keep_ids is for up to {_MOST_ROWS:,} rows, and there are {len(evaluation.data):,}. "
            "Compare with a saved run instead, with --modelcheck-save and --modelcheck-against."
        )
    if metric.compute is None:
        raise GateUsageError(
            f"keep_ids keeps predictions, and {metric.name} needs the model itself. Write it with "
            "@metric or make_scorer."
        )


def keep(entry: Entry, evaluation: Evaluation, metric: Metric) -> Entry:
    """The entry with its examples, if rows have ids and the metric goes by their responses."""
    data = evaluation.data
    if data.ids is None or metric.compute is None:
        return entry
    columns, methods = [_labels(data)], []
    for run in evaluation.each_run or [evaluation]:
        sample = pooled(run, metric.needs)
        found = {sample.method: sample.replies if sample.method in PREDICT else sample.response}
        if isinstance(metric.needs, WithPredictions):
            found[PREDICT[0]] = sample.replies
        methods, place = list(found), np.full(len(data), -1)
        place[sample.rows[::-1]] = np.arange(len(sample))[::-1]
        for values in (_plain(v, exact=run.task.continuous) for v in found.values()):
            columns.append([values[i] if i >= 0 else None for i in place.tolist()])
    rows = map(list, zip(*columns, strict=True))
    return replace(entry, examples=dict(zip(data.ids, rows, strict=True)), methods=methods)


def _labels(data: Dataset) -> list[Any]:
    return [None] * len(data) if data.given_y is None else _plain(data.target.values())


def _plain(values: Array, *, exact: bool = True) -> list[Any]:
    """Values that JSON holds. A measurement must be exact, since its error may be far smaller."""
    if values.dtype.kind == "f" and not exact:
        rounded = [float(f"{value:.8g}") for value in values.ravel().tolist()]
        values = np.reshape(rounded, values.shape)
    plain: list[Any] = values.tolist()
    if values.dtype.kind in "biufU":
        return plain
    return [v if v is None or isinstance(v, int | list) else str(v) for v in plain]


def matched(old: Entry, data: Dataset) -> tuple[Array, Array]:
    """Whether the entry has each row, and whether it has it with today's label."""
    known = pd.Index(data.ids).isin(list(old.examples))
    rows, same = np.flatnonzero(known), np.zeros(len(data), bool)
    if data.ids is None or data.given_y is None or not len(rows):
        return known, known
    before = np.array([old.examples[key][0] for key in data.ids[rows]])
    now = data.target.values(rows)
    if before.shape == now.shape:
        numbers = data.target.task.continuous and before.dtype.kind in "iuf"
        equal = (
            np.isclose(before, now, 1e-15, 1e-6 * float(now.std()))
            if numbers
            else before.astype(object) == np.array(_plain(now), object)
        )
        same[rows] = equal.reshape(len(rows), -1).all(axis=1)
    return known, same


def as_evaluation(old: Entry, today: Evaluation) -> Evaluation | None:
    """What the old model said of today's rows, all of which the entry has.

    None if its scores were for other classes.
    """
    data, task, width = replace(today.data, decision_threshold=None), today.task, len(old.methods)
    assert data.ids is not None
    columns = list(zip(*(old.examples[key] for key in data.ids), strict=True))[1:]
    responses = []
    for method, column in zip(old.methods * (len(columns) // width), columns, strict=True):
        if method in PREDICT:
            said = np.array(column, object if len({type(v) for v in column}) > 1 else None)
            responses.append(
                task.standardise(said, method, data.target.truth.shape, None, "A kept prediction")
            )
            continue
        responses.append(np.array(column, float))
        if len(task.classes) and responses[-1].shape[1:] != task.classes.shape:
            return None
    dealt = np.empty(len(data), int)
    for number, fold in enumerate(first_run(today).folds.folds):
        dealt[fold.test] = number
    runs = (responses[start : start + width] for start in range(0, len(responses), width))
    return Given(data, [(dict(zip(old.methods, run, strict=True)), dealt) for run in runs], ())
