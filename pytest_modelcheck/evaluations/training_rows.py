"""The rows that a fitted model was trained on, read as the scored rows were."""

from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import count
from pytest_modelcheck.data import keys, tables
from pytest_modelcheck.data.labels import as_array
from pytest_modelcheck.evaluations.inputs import Options
from pytest_modelcheck.tasks import known
from pytest_modelcheck.tasks.base import Hints, Target
from pytest_modelcheck.tasks.dataset import BY_ROW, Dataset, read_dataset

__tracebackhide__ = True


def read_training_rows(
    data: Dataset, options: Options, X: Any, y: Any, weights: Any = None
) -> Dataset:
    """What a fitted model was trained on, with the classes of the rows that it is scored on."""
    given: dict[str, Any] = dict(options)
    known_names = list(getattr(X, "columns", ()))
    names = {key: given[key] for key in BY_ROW if isinstance(given.get(key), str)}
    names = {key: name for key, name in names.items() if name in known_names}
    own = {"y": y} if weights is None else {"y": y, "sample_weight": weights}
    seen = {key: _counterpart(given.get(key), data.X, X) for key in ("time", "groups")}
    X, _, named = keys.take_named(X, seen | names | own)
    y = named.pop("y")
    named.pop("ids", None)  # training rows may be resampled, and are never named
    return read_dataset(X, y, training_target(data, y, tables.length(X) or 0), named)


def _counterpart(column: Any, scored: Any, trained: Any) -> Any:
    """The training table's own column or index, where `column` is one of the scored table."""
    index = getattr(trained, "index", None)
    if isinstance(column, pd.DatetimeIndex) and isinstance(index, pd.DatetimeIndex):
        return index if column.equals(getattr(scored, "index", None)) else None
    name = getattr(column, "name", None)
    if not isinstance(name, str) or name not in list(getattr(trained, "columns", ())):
        return None
    same = name in list(getattr(scored, "columns", ())) and np.array_equal(scored[name], column)
    return trained[name] if same else None


def check_split(data: Dataset, trained: Dataset) -> tuple[str, ...]:
    """Refuse what folds are refused for. Returns notes on what the training rows do not show."""
    if data.times is not None:
        if trained.times is None:
            return (
                "The training rows have no time, so they are not known to be earlier, and give no "
                "last value to beat. Name a time column that both tables have.",
            )
        if trained.times.max() > data.times.min():
            raise GateUsageError(
                "The model was trained on rows later than those that it is scored on, so it has "
                "learned from the future. Train it on earlier rows only."
            )
    elif data.groups is not None and trained.groups is not None:
        scored, seen = (
            set(as_array(side.given_groups, "groups").tolist()) for side in (data, trained)
        )
        if shared := len(scored & seen):
            raise GateUsageError(
                f"The training rows and the scored rows share {count(shared, 'group')}, which "
                "inflates the score. Split by group, as holdout_split(X, y, groups=...) does, or "
                "if the scored rows are the later ones, pass time=."
            )
    return ()


def training_target(data: Dataset, y: Any, rows: int) -> Target:
    task = data.target.task
    own = task.original or task
    positive = None if own.positive is None else own.classes.tolist()[own.positive]
    hints = Hints("y_train", positive, task.classes, held_out=True, rows=rows)
    target = known.read_target(y, type(task), hints)
    if len(target.task.classes) != len(task.classes):
        raise GateUsageError("y_train has classes that the model does not. Is it the right y?")
    return target
