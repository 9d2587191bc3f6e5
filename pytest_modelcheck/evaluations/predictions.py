"""Brings in predictions from any framework."""

from collections.abc import Iterable
from copy import deepcopy
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.data import keys, tables
from pytest_modelcheck.data.labels import as_numpy, is_tensor, plain, ranks, whole_numbers
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.held_out import Given
from pytest_modelcheck.folds import checks
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks import known
from pytest_modelcheck.tasks.base import PROBA, RANKING, Hints, Task
from pytest_modelcheck.tasks.classes import census, class_name
from pytest_modelcheck.tasks.classification import Classification, named_classes
from pytest_modelcheck.tasks.dataset import BY_ROW, Dataset, read_dataset

__tracebackhide__ = True

_IF_RANKING = 'For scores that rank the rows of each query, pass task="ranking" and groups=.'
_COLUMNS = ("y_true", "y_pred", "y_score", "folds", "runs", *BY_ROW)


def evaluate_predictions(
    y_true: Any,
    *,
    y_pred: Any = None,
    y_score: Any = None,
    classes: Any = None,
    X: Any = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    groups: Any = None,
    task: str | None = None,
    time: Any = None,
    ids: Any = None,
    decision_threshold: float | None = None,
    folds: Any = None,
    runs: Any = None,
) -> Evaluation:
    """An evaluation of held-out predictions that were made elsewhere.

    Each argument with one value a row may instead name a column of X.

    Args:
        y_pred: Predicted labels or numbers.
        y_score: Probabilities or decision values: one column for each class, or for two
            classes a single one for the positive class.
        classes: The label of each column of `y_score`. By default, a frame's column names if
            they name the labels, or else the sorted labels.
        X: The features, for gates that slice by column.
        groups: Rows that are not independent, such as one patient's; for ranking, the queries.
        task: As in `evaluate`. Without it, whole numbers are classes unless a gate's metric is
            one of regression or, with `groups`, of ranking.
        decision_threshold: Makes labels of `y_score`, in place of `y_pred`.
        folds: Each row's fold in your own cross-validation. With `time`, folds are periods.
        runs: Each row's training run, where several seeds predicted the same rows.
    """
    given = {k: as_numpy(v) if k != "X" and is_tensor(v) else v for k, v in locals().items()}
    if isinstance(y_score, list) and y_score and getattr(y_score[0], "shape", ())[1:] == (2,):
        given["y_score"] = np.column_stack([of_label[:, 1] for of_label in y_score])
    if y_pred is None and y_score is None:
        raise GateUsageError("Pass y_pred, y_score or both.")
    if y_pred is not None and decision_threshold is not None:
        raise GateUsageError("decision_threshold makes the labels from y_score, so drop y_pred.")
    features, taken, named = keys.take_named(X, {name: given[name] for name in _COLUMNS})
    tables.check_aligned(**named, X=X)
    every = given | named | {"X": features, "taken": taken}
    evaluation = _evaluation(
        [rows_of(every, rows, (*_COLUMNS, "X", "taken")) for rows in rows_of_each_run(named)]
    )
    _allow_rereading(evaluation, given)
    return evaluation


def _allow_rereading(evaluation: Evaluation, given: dict[str, Any]) -> None:
    """Where no one said what the task is, a gate's metric still may."""
    guessed = evaluation.task.guessed and given["y_score"] is None
    if guessed or (given["task"] is None and given["groups"] is not None):
        kept: Any = deepcopy({name: given[name] for name in given if name != "X"})
        kept["X"] = evaluation.data.table if given["runs"] is None else given["X"]

        def reread(other: type[Task]) -> Evaluation:
            if guessed or other.needs_groups:
                return evaluate_predictions(**kept | {"task": other.name})
            return evaluation

        evaluation.reread = cache(reread)


def rows_of_each_run(named: dict[str, Any]) -> list[Array | None]:
    """Where each run has the first run's rows: by id, or else in the same order."""
    if named["runs"] is None:
        return [None]
    numbers, names = ranks(named["runs"], "runs")
    found = [np.flatnonzero(numbers == number) for number in range(len(names))]
    ids = None if named["ids"] is None else keys.read_ids(named["ids"])
    for number, rows in enumerate(found):
        start = f"Runs {names[0]!r} and {names[number]!r} must predict the same rows"
        if ids is not None:
            keys.refuse_repeated(ids[rows])
            if odd := sorted(set(ids[rows]) ^ set(ids[found[0]])):
                raise GateUsageError(f"{start}, but only one has the ids {listing(odd, 5)}.")
            found[number] = rows[pd.Index(ids[rows]).get_indexer(ids[found[0]])]
        elif len(rows) != len(found[0]):
            raise GateUsageError(f"{start}, but have {len(found[0]):,} and {len(rows):,}.")
        if named["y_true"] is not None:
            truth = plain(named["y_true"], "y_true")
            if not np.array_equal(truth[found[number]], truth[found[0]]):
                raise GateUsageError(
                    f"{start}, but their y_true differs. If only the order does, pass ids=."
                )
    return list(found)


def rows_of(every: dict[str, Any], rows: Array | None, names: Iterable[str]) -> dict[str, Any]:
    if rows is None:
        return every
    by_row = [name for name in names if every[name] is not None]
    return every | {name: tables.take(tables.sliceable(every[name]), rows) for name in by_row}


def _evaluation(runs: list[dict[str, Any]]) -> Given:
    """Each run is the arguments of `evaluate_predictions`, with that run's rows alone."""
    data, classes = _dataset(runs)
    task, shape = data.target.task, data.target.truth.shape
    responses, notes = zip(*(_responses(run, task, shape, classes) for run in runs), strict=True)
    folds = [_fold_numbers(run["folds"]) for run in runs]
    if len({0 if numbers is None else int(numbers.max()) for numbers in folds}) > 1:
        raise GateUsageError("Every run must have the same number of folds.")
    evaluation = Given(data.snapshot(), list(zip(responses, folds, strict=True)), notes[0])
    for run, numbers in zip(runs, folds, strict=True):
        if data.times is not None and numbers is not None:
            _refuse_overlap(numbers, ranks(run["folds"], "folds")[1], data)
    # The periods of a panel share its series.
    panel = data.times is not None and not task.needs_groups
    if data.groups is not None and folds[0] is not None and not panel:
        checks.refuse_shared_groups(evaluation.folds, data.groups)
    return evaluation


def _dataset(runs: list[dict[str, Any]]) -> tuple[Dataset, Any]:
    """The rows that the runs share, and the class of each column of scores."""
    first = runs[0]
    y_true, y_score, classes = first["y_true"], first["y_score"], first["classes"]
    truth = None if y_true is None else plain(y_true, "y_true")
    said = [plain(run["y_pred"], "y_pred") for run in runs if run["y_pred"] is not None]
    guess = np.concatenate(said) if said else None
    task = known.named(first["task"])
    if task is None and any(given is not None for given in (y_score, classes, first["pos_label"])):
        task = Classification
    if truth is not None:
        _refuse_fractions(first, task, truth, guess)
        if classes is None and y_score is not None and truth.ndim == 1:
            classes = _score_classes(y_score, truth, guess)
    rows = tables.length(y_score if guess is None else first["y_pred"]) or 0
    hints = Hints("y_true", first["pos_label"], classes, guess, held_out=True, rows=rows)
    return read_dataset(first["X"], y_true, known.read_target(y_true, task, hints), first), classes


def _refuse_fractions(
    run: dict[str, Any], task: type[Task] | None, truth: Array, guess: Array | None
) -> None:
    """Fractions on one side cannot go with classes on the other."""
    if guess is not None and not whole_numbers(guess):
        two_valued = task is None and whole_numbers(truth) and len(pd.unique(truth.ravel())) <= 2
        if two_valued or task is Classification:
            raise GateUsageError(
                "y_true holds classes, but y_pred holds fractions. Pass probabilities as y_score, "
                f'or for a regression, task="regression". {_IF_RANKING}'
            )
    if run["task"] is None and run["y_score"] is not None and not whole_numbers(truth):
        raise GateUsageError(
            "y_true holds fractions, which are no classes that y_score could be the scores of. "
            f"For a regression, pass the predictions as y_pred. {_IF_RANKING}"
        )


def _refuse_overlap(folds: Array, names: list[Any], data: Dataset) -> None:
    """Folds that are no separate periods were predicted by models that knew later rows."""

    def overlap(times: pd.Series) -> list[Any]:
        spans = times.groupby(folds).agg(["min", "max"]).sort_values("min")
        early = np.flatnonzero(spans["min"].to_numpy()[1:] <= spans["max"].to_numpy()[:-1])
        return list(spans.index[early[0] : early[0] + 2].tolist()) if len(early) else []

    times = pd.Series(data.times)
    readings = [times]
    if data.target.task.needs_groups:  # a query stays whole, and goes by its first or last row
        readings = [times.groupby(data.groups).transform(end) for end in ("min", "max")]
    if all(found := [overlap(reading) for reading in readings]) and not _is_backtest(folds, data):
        first, second = (names[number] for number in found[0])
        raise GateUsageError(
            f"Folds {first!r} and {second!r} overlap in time, so one was predicted by a model that "
            "had seen its future, which inflates the score. Make each fold a period or a window of "
            "a backtest. If the order of the rows is of no account, drop time=."
        )


def _is_backtest(folds: Array, data: Dataset) -> bool:
    """Whether the folds are unbroken windows, from several origins, that forecast rows again."""
    rows = pd.DataFrame({"fold": folds, "series": 0 if data.groups is None else data.groups})
    rows["place"] = np.unique(np.asarray(data.times), return_inverse=True)[1]
    spans = rows.groupby("fold")["place"].agg(["min", "max", "nunique"])
    unbroken = (spans["max"] - spans["min"] + 1 == spans["nunique"]).all()
    rows["y"] = data.target.truth.reshape(len(data), -1).sum(axis=1)
    shared = rows[rows.groupby("place")["fold"].transform("nunique") > 1].drop_duplicates()
    again = shared.duplicated(["series", "place", "y"], keep=False).mean() > 0.5
    return bool(unbroken and spans["min"].is_unique and again)


def _fold_numbers(folds: Any) -> Array | None:
    if folds is None:
        return None
    numbers, names = ranks(folds, "folds")
    checks.refuse_too_many(len(names))
    return numbers


def _responses(
    run: dict[str, Any], task: Task, shape: tuple[int, ...], classes: Any
) -> tuple[dict[str, Array], tuple[str, ...]]:
    """One run's standard responses, and notes on how they were read."""
    y_pred, y_score, found = run["y_pred"], run["y_score"], {}
    notes: tuple[str, ...] = ()
    if y_pred is not None:
        said = y_pred if (values := plain(y_pred, "y_pred")).ndim == 2 else values
        found["predict"] = task.standardise(
            task.recoded(said, "y_pred"), "predict", shape, None, "y_pred"
        )
    if y_score is None:
        return found, notes
    scores = plain(y_score, "y_score")
    if not set(RANKING) & set(task.methods):
        if y_pred is not None or not task.needs_groups:
            raise task.refuse("y_score", "Pass the predictions as y_pred.")
        return {"predict": task.standardise(scores, "predict", shape, None, "y_score")}, notes
    if scores.ndim == 1:
        classes, notes = _one_column(task, classes)
    proba = PROBA[0] in task.methods and _probabilities(scores, summing=scores.ndim > len(shape))
    method = PROBA[0] if proba else RANKING[0]
    values = task.standardise(
        y_score if len(shape) == 2 else scores, method, shape, classes, "y_score"
    )
    return found | {method: values.clip(0, 1) if proba else values}, notes


def _score_classes(y_score: Any, truth: Array, guess: Array | None) -> Any:
    """The model's classes, where its columns of scores show that it has more than the truth."""
    present = np.unique(truth)
    if (named := named_classes(y_score, present)) is not None:
        return named
    alike = guess is not None and (guess.dtype.kind in "US") == (truth.dtype.kind in "US")
    said = np.union1d(present, np.asarray(guess)) if alike else present
    return said if np.shape(y_score)[1:] == said.shape and len(said) > len(present) else None


def _one_column(task: Task, classes: Any) -> tuple[Any, tuple[str, ...]]:
    """The two classes, with the one that a single column of scores speaks for last."""
    if len(task.classes) != 2:
        raise GateUsageError(
            f"y_score needs one column for each class: {census(task)}. {_IF_RANKING}"
        )
    if classes is not None and task.positive is None:
        return classes, ()
    if task.positive is None:
        note = (
            f"y_score is read as the score of class {class_name(task, 1)}. If not, pass pos_label=."
        )
        return task.classes, (note,)
    return task.classes[[1 - task.positive, task.positive]], ()


def _probabilities(scores: Array, *, summing: bool) -> bool:
    """From 0 to 1 with rows that sum to 1, give or take what single precision or rounding does."""
    if scores.dtype.kind not in "biuf" or scores.min() < -1e-6 or scores.max() > 1 + 1e-6:
        return False
    if not summing:
        return True
    head = scores[:1000].astype(float)
    step = next((10.0**-d for d in (2, 3, 4) if np.allclose(head, head.round(d), 0, 1e-6)), 0)
    return bool(
        np.allclose(scores.sum(axis=1), 1, atol=0.01 + min(scores.shape[1] * step / 2, 0.2))
    )
