"""The rows that a fitted model was trained on, read as the scored rows were."""

from __future__ import annotations

from typing import Any

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data import keys, tables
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
    names = {key: given[key] for key in BY_ROW if isinstance(given.get(key), str)}
    names = {key: name for key, name in names.items() if name in list(getattr(X, "columns", ()))}
    own = {"y": y} if weights is None else {"y": y, "sample_weight": weights}
    X, _, named = keys.take_named(X, names | own)
    y = named.pop("y")
    named.pop("ids", None)  # training rows may be resampled, and are never named
    trained = read_dataset(X, y, training_target(data, options, y, tables.length(X) or 0), named)
    if (
        data.times is not None
        and trained.times is not None
        and trained.times.max() > data.times.min()
    ):
        raise GateUsageError(
            "The model was trained on rows later than those that it is scored on, so it has "
            "learned from the future. Train it on earlier rows only."
        )
    return trained


def training_target(data: Dataset, options: Options, y: Any, rows: int) -> Target:
    task = data.target.task
    positive = None if task.positive is None else task.classes[task.positive]
    positive = options.get("pos_label") if task.recodes_y else positive
    hints = Hints("y_train", positive, task.classes, held_out=True, rows=rows)
    target = known.read_target(y, type(task), hints)
    if len(target.task.classes) != len(task.classes):
        raise GateUsageError("y_train has classes that the model does not. Is it the right y?")
    return target
