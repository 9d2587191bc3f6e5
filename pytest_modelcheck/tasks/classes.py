"""A task's classes as messages show them, and the demand for a positive one."""

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.tasks.base import Task


def class_name(task: Task, index: int) -> str:
    return repr(task.classes[index : index + 1].tolist()[0])


def census(task: Task) -> str:
    return listing(f"{class_name(task, i)} ({n:,} rows)" for i, n in enumerate(task.counts))


def require_positive(task: Task, purpose: str) -> int:
    if task.positive is None:
        raise GateUsageError(
            f"{purpose} depends on which class is positive, and the labels are "
            f"{census(task)}. Pass pos_label= with the class that you want to detect."
        )
    return task.positive
