"""An evaluation on some of its rows, as if the others were not there."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.data import tables
from pytest_modelcheck.evaluations.cross_validated import CrossValidated
from pytest_modelcheck.evaluations.held_out import HeldOut
from pytest_modelcheck.fitting.recipe import Recipe
from pytest_modelcheck.fitting.responses import Part, Response, Responses, Want
from pytest_modelcheck.folds.folds import Fold, Folds
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import Methods
from pytest_modelcheck.tasks.dataset import Dataset


def data_of(source: CrossValidated, rows: Array) -> Dataset:
    """As the user would have passed those rows, so that their stored fits are found again."""
    source.data.check_unchanged()
    data = source.data.subset(rows)
    X, y = data.X, data.given_y
    if source.recipe.pairwise:
        X = X.iloc[:, rows] if isinstance(X, pd.DataFrame) else X[:, rows]
    return replace(
        data,
        X=_renumbered(X, source.data.X),
        given_y=_renumbered(y, source.data.given_y),
        given_groups=_renumbered(data.given_groups, source.data.given_groups),
        taken=_renumbered(data.taken, source.data.taken),
    )


def _renumbered(part: Any, whole: Any) -> Any:
    index = getattr(whole, "index", None)
    if isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1):
        return part.set_axis(index[: len(part)])
    return part


def refitted(source: CrossValidated, data: Dataset, folds: Folds) -> CrossValidated:
    return CrossValidated(Recipe(source.model, data, source.recipe.scope), data, folds, source.seed)


class Narrowed(HeldOut):
    """The stored responses of a model that is not refitted. `rows` must be ascending."""

    def __init__(self, source: HeldOut, rows: Array) -> None:
        super().__init__(source.data.subset(rows), source.train)
        self._source, self._rows = source, rows
        self.model, self.folds = source.model, source.folds.among(rows)
        self.each_run = tuple(
            Narrowed(run, rows) for run in source.each_run if isinstance(run, HeldOut)
        )
        self._known: list[Responses] = [{} for _ in self.folds.folds]

    def fetch(self, *wants: Want) -> list[Responses]:
        every = self._source.fetch(*wants)
        for fold, known in zip(self.folds.folds, self._known, strict=True):
            for key in every[fold.number].keys() - known.keys():
                known[key] = self._narrow(fold, key[0], every[fold.number][key])
        return self._known

    def _narrow(self, fold: Fold, part: Part, response: Response) -> Response:
        if part == "train" or response.values is None:
            return response
        places = np.searchsorted(self._source.folds.folds[fold.number].test, self._rows[fold.test])
        return replace(response, values=tables.take(response.values, places))

    def map_models[T](self, use: Callable[[Fold, Any], T]) -> list[T]:
        return self._source.map_models(lambda _, model: use(self.folds.folds[0], model))

    def _extent(self) -> str:
        return f"{len(self.data):,} of {self._source._extent()}"

    def lacks(self, methods: Methods, purpose: str) -> str:
        return self._source.lacks(methods, purpose)
