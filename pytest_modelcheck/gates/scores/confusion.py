"""The gate on the held-out confusion matrix."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import number
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.responses.source import pooled, read_as_labels
from pytest_modelcheck.gates.scores.matrix import MOST_CLASSES, HeldOutMatrix, has_matrix
from pytest_modelcheck.kit.limits import allowance, share
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics import confusion
from pytest_modelcheck.tasks.base import PREDICT, Task
from pytest_modelcheck.tasks.classes import census, class_name, require_positive

__tracebackhide__ = True

_MISTAKES = {"recall": "false negatives", "precision": "false positives"}
_MOST_LISTS = 6


@gate
def assert_confusion(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    max_false_positives: float | Mapping[Any, float] | None = None,
    max_false_negatives: float | Mapping[Any, float] | None = None,
    min_class_recall: float | Mapping[Any, float] | None = None,
    min_class_precision: float | Mapping[Any, float] | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert on the confusion matrix of all held-out predictions, `details["matrix"]`.

    Each limit is one number, or a dict by class. One count applies to the positive class, or
    with several classes and no `pos_label`, to each. One rate applies to every class.

    Example:
        assert_confusion(model, X, y, max_false_negatives=5, min_class_precision=0.9)
    """
    evaluation = prepare(model, X, y, options, "accuracy")
    task = evaluation.task
    if not has_matrix(task):
        needs = (
            f"It needs one label a row and at most {MOST_CLASSES:,} classes. Use assert_metrics."
        )
        raise task.refuse("A confusion matrix", needs)
    counted = {"false positives": max_false_positives, "false negatives": max_false_negatives}
    rated = {"recall": min_class_recall, "precision": min_class_precision}
    limits = {what: _by_class(what, limit, task, True) for what, limit in counted.items()}
    limits |= {what: _by_class(what, limit, task, False) for what, limit in rated.items()}
    if not any(limits.values()):
        raise GateUsageError(
            "No limit is given. Pass max_false_positives, max_false_negatives, "
            "min_class_recall or min_class_precision."
        )
    read_as_labels(evaluation, [pooled(evaluation, PREDICT, "A confusion matrix")])
    matrix = HeldOutMatrix(evaluation)
    counts = confusion.Counts.of_matrix(matrix.cells)
    found = {
        "false positives": counts.predicted - counts.hits,
        "false negatives": counts.actual - counts.hits,
        "recall": confusion.recall(counts),
        "precision": confusion.precision(counts),
    }
    possible = {
        "false positives": counts.actual.sum() - counts.actual,
        "false negatives": counts.actual,
    }
    missed: dict[tuple[str, int], None] = {}
    misses: list[tuple[int, Check]] = []
    checks, amount = [], "count" if evaluation.data.weights is None else "weight"
    for what, by_class in limits.items():
        if (
            what in possible
            and by_class
            and all(v >= possible[what][i] for i, v in by_class.items())
        ):
            most = number(possible[what][list(by_class)].max().item())
            raise GateUsageError(
                f"Nothing could break the limit on {what}: {most} is the most possible."
            )
        for index, limit in by_class.items():
            value, label = found[what][index].item(), class_name(task, index)
            if what in possible:
                checks.append(Check(f"{amount} of {what} for {label}", value, "<=", limit))
            elif what == "recall" and not counts.actual[index]:
                raise GateUsageError(f"Class {label} has no held-out rows, so it has no recall.")
            else:
                checks.append(Check(f"{what} of class {label}", value, ">=", limit))
            if not checks[-1].holds:
                missed[_MISTAKES.get(what, what), index] = None
                misses.append((index, checks[-1]))
    misses.sort(key=lambda miss: miss[1].margin)
    return verdict(
        sorted(checks, key=lambda check: check.margin),
        metric="confusion",
        details={"matrix": matrix.cells.tolist(), "classes": task.classes.tolist()},
        lines=[evaluation.describe()],
        sketch=matrix.lines(misses) if missed else (),
        advice=lambda: [
            *_mistakes(evaluation, list(missed)[:_MOST_LISTS]),
            "To trade one kind of error for another, move the threshold or weight classes.",
        ],
        notes=evaluation.notes,
        charts=lambda: [matrix.chart(misses)],
    )


def _mistakes(evaluation: Evaluation, wanted: Iterable[tuple[str, int]]) -> Iterator[str]:
    """The rows behind each kind of mistake and class."""
    sample = pooled(evaluation, PREDICT).counted()
    wrong = sample.truth != sample.response
    for what, index in wanted:
        said = sample.replies == sample.task.classes[index]
        side = sample.truth == index if what == "false negatives" else said
        if len(rows := np.unique(sample.rows[wrong & side])):
            names = evaluation.data.row_names(rows)
            yield f"{what.capitalize()} for {class_name(evaluation.task, index)}: {names}"


def _by_class(what: str, limit: Any, task: Task, is_count: bool) -> dict[int, float]:
    name = f"{'max' if is_count else 'min_class'}_{what.replace(' ', '_')}"
    labels = task.classes.tolist()
    if limit is None:
        return {}
    if isinstance(limit, Mapping):
        if strays := [label for label in limit if label not in labels]:
            raise GateUsageError(f"{name} names {strays[0]!r}, but the labels are {census(task)}.")
        by_class = {labels.index(label): value for label, value in limit.items()}
    elif is_count and (len(labels) == 2 or task.positive is not None):
        by_class = {require_positive(task, name): limit}
    else:
        by_class = dict.fromkeys(np.flatnonzero(task.counts).tolist(), limit)
    for value in by_class.values():
        if is_count and 0 < allowance(name, value) < 1:
            raise GateUsageError(
                f"{name} counts rows, but it is {value!r}. For a rate, use assert_metrics with "
                f"at_most={{'{what[:-1].replace(' ', '_')}_rate': {value!r}}}."
            )
        if not is_count:
            share(name, value)
    return by_class
