"""A model and its champion, evaluated on the same rows and folds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.analysis.comparison import Comparison
from pytest_modelcheck.analysis.row_comparison import by_row
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.evaluations.cross_validated import CrossValidated
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import Paired, first_run, order_among, paired_scores
from pytest_modelcheck.evaluations.refits import repeated
from pytest_modelcheck.evaluations.responses.source import pooled
from pytest_modelcheck.folds.folds import Fold
from pytest_modelcheck.metrics.scoring import Scoring
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.anomaly import Anomaly
from pytest_modelcheck.tasks.base import PREDICT
from pytest_modelcheck.tasks.classes import class_name
from pytest_modelcheck.tasks.classification import Classification
from pytest_modelcheck.tuning.nested import nested_if_search

__tracebackhide__ = True


@dataclass(frozen=True, eq=False)
class Pair:
    ours: Evaluation
    theirs: Evaluation
    order: Array
    """For each of our rows, its position among theirs."""

    @classmethod
    def of(
        cls, model: Any, champion: Any, X: Any, y: Any, options: Options, scoring: Scoring
    ) -> Pair:
        if (given := isinstance(model, Evaluation)) != isinstance(champion, Evaluation):
            raise GateUsageError(
                "Pass two models with X and y, or two Evaluations: not one of each."
            )
        ours, cv = prepare(model, X, y, options, scoring), options.get("cv")
        if isinstance(ours, CrossValidated) and not given and cv is not None:
            options = {**options, "cv": ours.folds}  # a generator of folds can be read only once
        theirs = prepare(champion, X, y, options, scoring)
        if (
            ours.task.name != theirs.task.name and ours.task.methods
        ):  # one side may merely have rounded its predictions
            ours, theirs = (
                a.suited_to(b.task.default_metric) for a, b in ((ours, theirs), (theirs, ours))
            )
        order = order_among(ours.data, theirs.data)
        if mismatch := _difference(ours, theirs, order):
            raise GateUsageError(
                f"The two evaluations have different {mismatch}, so their scores cannot be "
                "paired. Evaluate both on the same rows, with the same cv."
            )
        if given:
            return cls(ours, theirs, order)
        return cls(nested_if_search(ours), nested_if_search(theirs), order)

    def repeated(self) -> Pair:
        return replace(self, ours=repeated(self.ours), theirs=repeated(self.theirs))

    def scores(self, scoring: Scoring) -> tuple[Paired, Paired]:
        """The model's, and the champion's."""
        ours, theirs = self.ours, self.theirs
        by_id = ours.data.ids is not None and theirs.data.ids is not None
        new, old = (
            paired_scores(side, side.metric(scoring), by_id=by_id) for side in (ours, theirs)
        )
        if len(old.scores) != len(new.scores):
            name = ours.metric(scoring).name
            raise GateUsageError(f"{name} is undefined on some rows for only one of the models.")
        return new, old

    def comparison(self, new: Paired, old: Paired, alpha: float, refit_sd: float) -> Comparison:
        """Of the model's and the champion's scores."""
        ours, theirs = new.metric, old.metric
        if ours.higher_is_better != theirs.higher_is_better:
            raise GateUsageError("The two evaluations disagree on whether higher is better.")
        blocks = Comparison(
            old.scores,
            new.scores,
            ours,
            new.rows,
            new.overlap,
            alpha,
            refit_sd,
            one_row_effect=new.one_row_effect,
        )
        return by_row(blocks, self.ours, self.theirs, theirs, self.order)

    def flips(self) -> tuple[float, Array]:
        """The share of rows that the champion classified rightly and the model did not, and they.

        A row that was predicted several times counts by how much more often it is wrong.
        """
        data = self.ours.data
        if self.ours.task.name not in (Classification.name, Anomaly.name):
            raise self.ours.task.refuse("max_flips", "It counts wrong classes: use max_drop.")
        weights = np.bincount(self.ours.rows, minlength=len(data)).clip(max=1)
        weights = weights if data.weights is None else weights * data.weights
        flips = weights * (_wrong(self.ours) - _wrong(self.theirs)[self.order]).clip(min=0)
        return float(flips.sum() / weights.sum()), np.flatnonzero(flips)


def _wrong(side: Evaluation) -> Array:
    """For each row, the share of its held-out predictions that are wrong."""
    sample, size = pooled(side, PREDICT, "max_flips"), len(side.data)
    wrong = (sample.truth != sample.response).reshape(len(sample), -1).any(axis=1)
    times = np.bincount(side.rows, minlength=size).clip(min=1)
    shares: Array = np.bincount(side.rows, wrong, size) / times
    return shares


def _difference(a: Evaluation, b: Evaluation, order: Array) -> str | None:
    ours, theirs = a.data, b.data
    if not np.array_equal(ours.target.values(), theirs.target.values(order)):
        return "rows" if ours.ids is None or theirs.ids is None else "y for the same ids"
    frames = [data.X for data in (ours, theirs) if isinstance(data.X, pd.DataFrame | pd.Series)]
    indexes = [frame.index for frame in frames if not frame.index.equals(pd.RangeIndex(len(frame)))]
    by_position = ours.ids is None or theirs.ids is None
    if by_position and len(indexes) == 2 and not indexes[0].equals(indexes[1]):
        return "rows"
    positives = [
        e.task.positive is not None and class_name(e.task, e.task.positive) for e in (a, b)
    ]
    pairs = {
        "folds": [_fold_keys(a, order), _fold_keys(b, np.arange(len(order)))],
        "weights": [ours.weights, None if theirs.weights is None else theirs.weights[order]],
        "groups": [ours.groups, theirs.strata(order)[1]],
        "kinds of task": [a.task.name, b.task.name],
        "positive classes": positives if all(positives) else [0, 0],
    }
    return next((what for what, pair in pairs.items() if not np.array_equal(*pair)), None)  # type: ignore[misc]


def _fold_keys(evaluation: Evaluation, numbers: Array) -> list[tuple[str, str]]:
    """The keys of the folds, once the rows have these numbers."""

    def renumbered(fold: Fold) -> Fold:
        test = np.sort(numbers[fold.test])
        if fold.listed_train is None:
            return replace(fold, test=test)
        return Fold.of(fold.number, np.sort(numbers[fold.train]), test, fold.rows)

    folds = first_run(evaluation).folds
    return replace(folds, folds=tuple(map(renumbered, folds.folds))).keys
