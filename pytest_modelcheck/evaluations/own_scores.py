"""Brings in one number for each example, which the user worked out."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import count, listing
from pytest_modelcheck.data import columns, keys, tables, values
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.held_out import Given
from pytest_modelcheck.evaluations.predictions import rows_of, rows_of_each_run
from pytest_modelcheck.metrics.base import FastForms, Losses, Metric
from pytest_modelcheck.metrics.sample import Sample
from pytest_modelcheck.metrics.scoring import Scoring
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import Hints
from pytest_modelcheck.tasks.dataset import Dataset, read_dataset
from pytest_modelcheck.tasks.own_scores import OwnScores, method

__tracebackhide__ = True

GATES = (
    "assert_cv_score",
    "assert_metrics",
    "assert_slices",
    "assert_no_regression",
    "assert_not_worse_than",
    "assert_better_than",
)
"""Those of ours that need neither a model nor its predictions."""


def evaluate_scores(
    scores: Any,
    *,
    better: str | Mapping[str, str],
    X: Any = None,
    ids: Any = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    runs: Any = None,
) -> Evaluation:
    """An evaluation of one number for each example, such as a token F1. The metric is their mean.

    Each argument with one value a row may instead name a column of X.

    Args:
        scores: One column, or a table or dict of several, which `scoring` then names.
        better: "higher" or "lower", or for several columns a dict of those.
        X: What is known of each example, for gates that slice by column.
        groups: Examples that belong together, such as the questions on one document.
        runs: Each row's run, where outputs vary and each example was scored several times.

    Example:
        evaluate_scores([token_f1(e) for e in examples], better="higher", ids=example_ids)
    """
    scores = _as_table(scores)
    by_row = {
        "ids": ids,
        "groups": groups,
        "time": time,
        "sample_weight": sample_weight,
        "runs": runs,
    }
    features, taken, named = keys.take_named(X, {"scores": scores, **by_row})
    frame = columns.to_pandas(tables.sliceable(named["scores"], "scores"))
    if frame is None:
        raise GateUsageError("scores must be one number for each example, or a table of those.")
    tables.check_aligned(**named, X=X)
    found = _read(frame, named["ids"])
    metrics = {
        name: _metric(name, found[name], up) for name, up in _directions(better, found).items()
    }
    each = rows_of_each_run(named | {"y_true": None})
    first = rows_of(named | {"X": features, "taken": taken}, each[0], [*by_row, "X", "taken"])
    size = len(frame if each[0] is None else each[0])
    data = read_dataset(first["X"], None, OwnScores.read(None, Hints(rows=size)), first)
    responses = [
        {method(n): v if rows is None else v[rows] for n, v in found.items()} for rows in each
    ]
    return Scored(data.snapshot(), responses, metrics)


class Scored(Given):
    def __init__(
        self, data: Dataset, runs: list[dict[str, Array]], metrics: dict[str, Metric]
    ) -> None:
        super().__init__(data, [(run, None) for run in runs], ())
        self._metrics, self._runs = metrics, runs

    def metric(self, scoring: Scoring) -> Metric:
        if scoring is None and len(self._metrics) == 1:
            return next(iter(self._metrics.values()))
        if isinstance(scoring, str) and scoring in self._metrics:
            return self._metrics[scoring]
        raise GateUsageError(
            "The metric of evaluate_scores is the mean of a column, so scoring must be one of "
            f"{listing(map(repr, self._metrics))}, not {scoring!r}."
        )

    def predictions(self) -> pd.DataFrame:
        ids = {} if self.data.ids is None else {"id": self.data.ids[self.rows]}
        found = {n: np.concatenate([run[method(n)] for run in self._runs]) for n in self._metrics}
        return pd.DataFrame({"row": self.rows, **ids, **found})

    def _extent(self) -> str:
        runs = f", {len(self.each_run):,} runs" if self.each_run else ""
        return count(len(self.data), "example") + runs


def refuse_gate(gate: str) -> GateUsageError:
    return GateUsageError(
        f"{gate} needs a model or its predictions, and evaluate_scores has only scores. It serves "
        f"{listing(GATES)}."
    )


def _as_table(scores: Any) -> Any:
    if not (isinstance(scores, Mapping) and scores):
        return scores
    tables.check_aligned(
        **{str(name): tables.sliceable(v, f"scores[{name!r}]") for name, v in scores.items()}
    )
    return pd.DataFrame({name: keys.one_column(v, "scores").array for name, v in scores.items()})


def _read(frame: pd.DataFrame, ids: Any) -> dict[str, Array]:
    found = {}
    for label, source in frame.items():
        name = (
            "score"
            if frame.shape[1] == 1 and not (isinstance(label, str) and label)
            else str(label)
        )
        column = values.read(source)
        if name in found:
            raise GateUsageError(f"scores has several columns named {name!r}.")
        if column.kind != "number":
            example = next((v for v in source if isinstance(v, str)), source.iloc[0])
            raise GateUsageError(
                f"{name} must be numbers, but holds text or times, such as {example!r:.60}."
            )
        if len(rows := np.flatnonzero(~np.isfinite(column.values))):
            where = (
                f"rows {listing(map(str, rows), 5)}"
                if ids is None
                else f"ids {listing(keys.read_ids(ids)[rows], 5)}"
            )
            raise GateUsageError(
                f"{name} is missing or infinite for {count(len(rows), 'example')}: {where}. To "
                "leave them out would flatter the mean, so give each the score that it deserves."
            )
        found[name] = column.values.copy()
    return found


def _directions(better: Any, found: dict[str, Array]) -> dict[str, bool]:
    """For each column, whether higher is better."""
    if not isinstance(better, Mapping):
        if len(found) > 1:
            raise GateUsageError(
                f"better must be a dict that covers each column: {listing(map(repr, found))}."
            )
        better = dict.fromkeys(found, better)
    given = {str(name): way for name, way in better.items()}
    if given.keys() != found.keys():
        raise GateUsageError(
            f"better must cover each column of scores, {listing(map(repr, found))}, but it has "
            f"{listing(map(repr, given)) or 'none'}."
        )
    if odd := [way for way in given.values() if way not in ("higher", "lower")]:
        raise GateUsageError(f'better must be "higher" or "lower", not {odd[0]!r}.')
    return {name: given[name] == "higher" for name in found}


def _losses(start: int, sign: int, sample: Sample) -> Losses:
    return Losses(start - sign * sample.response, sample.weights)


def _metric(name: str, scores: Array, higher_is_better: bool) -> Metric:
    """Scores from 0 to 1 are a rate. So are losses, if each is 0 or 1."""
    within = scores.min() >= 0 and scores.max() <= 1
    is_rate = within and (higher_is_better or not (scores % 1).any())
    start, sign = int(is_rate and higher_is_better), 1 if higher_is_better else -1
    bounds: dict[str, Any] = {"low": 0.0, "high": 1.0, "scale": "rate"} if is_rate else {}
    return Metric(
        name,
        lambda sample: float(np.average(sample.response, weights=sample.weights)),
        needs=(method(name),),
        higher_is_better=higher_is_better,
        fast=FastForms(
            losses=partial(_losses, start, sign), of_mean_loss=lambda loss: sign * (start - loss)
        ),
        **bounds,
    )
