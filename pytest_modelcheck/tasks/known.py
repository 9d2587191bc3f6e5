"""The list of tasks, and the choice among them."""

from dataclasses import replace
from typing import Any

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.data.labels import as_array, plain, whole_numbers
from pytest_modelcheck.tasks.anomaly import Anomaly
from pytest_modelcheck.tasks.base import Hints, Target, Task
from pytest_modelcheck.tasks.classification import Classification
from pytest_modelcheck.tasks.clustering import Clustering
from pytest_modelcheck.tasks.ranking import LearningToRank
from pytest_modelcheck.tasks.regression import Regression

TASKS: tuple[type[Task], ...] = (Classification, Regression, LearningToRank, Anomaly, Clustering)


def named(name: Any) -> type[Task] | None:
    """The task that `task=` names."""
    found = next((task for task in TASKS if task.name == name), None)
    if found is None and name is not None:
        names = listing(repr(task.name) for task in TASKS)
        raise GateUsageError(f"task={name!r} is not known. Pass one of {names}.")
    return found


def tagged(estimator_type: str | None) -> type[Task] | None:
    """The task of a model that scikit-learn's tags call this."""
    found = next((task for task in TASKS if estimator_type in task.tags), None)
    if found is None and estimator_type not in (None, "transformer"):
        raise GateUsageError(
            f"The model says that it is a {str(estimator_type).replace('_', ' ')}, which may serve "
            f"several tasks. Pass task= as one of {listing(repr(task.name) for task in TASKS)}."
        )
    return found


def read_target(y: Any, task: type[Task] | None, hints: Hints) -> Target:
    """Where nothing has said what the task is, fractions mean regression and all else classes."""
    if y is None and not (task and issubclass(task, Clustering)):
        raise GateUsageError(f"{hints.name} is missing. Only clustering can be judged without it.")
    if y is not None and (shape := as_array(y, hints.name).shape)[2:]:
        raise GateUsageError(f"{hints.name} must have one or two axes, but its shape is {shape}.")
    if task is not None:
        return task.read(y, hints)
    values = [plain(y, hints.name), *([] if hints.predicted is None else [hints.predicted])]
    if not all(map(whole_numbers, values)):
        return Regression.read(y, hints)
    target = Classification.read(y, hints)
    return replace(target, task=replace(target.task, guessed=values[0].dtype.kind in "iuf"))


def read_any(y: Any) -> Target:
    """For a fit whose task is not known yet: numbers as numbers, and text as labels."""
    numeric = plain(y, "y").dtype.kind in "biuf"
    return read_target(y, Regression if numeric else Classification, Hints())
