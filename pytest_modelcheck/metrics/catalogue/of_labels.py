"""Metrics of predicted labels."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.metrics import confusion
from pytest_modelcheck.metrics.arguments import checked, named_after
from pytest_modelcheck.metrics.base import FastForms, Losses, Metric, Origin, rate
from pytest_modelcheck.metrics.confusion import Counts, Formula
from pytest_modelcheck.metrics.library import from_sklearn
from pytest_modelcheck.metrics.sample import Sample
from pytest_modelcheck.stats.arrays import Array

__tracebackhide__ = True

BINARY = ("binary",)
SINGLE = ("binary", "multiclass")
MULTILABEL = ("multilabel",)


type _Shares = Callable[[Sample], Array | int]
"""How much each row counts in a mean of right and wrong answers, before its weight."""


def _mistakes(shares: _Shares, sample: Sample) -> Losses:
    wrong = (sample.truth != sample.response).reshape(len(sample), -1).any(axis=1)
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    return Losses(wrong.astype(float), weights * shares(sample))


def _forms(formula: Formula | None, shares: _Shares | None) -> FastForms:
    return FastForms(formula, mistakes=shares and partial(_mistakes, shares))


def _alike(sample: Sample) -> int:
    return 1


def _of_counts(
    name: str, formula: Formula, kinds: tuple[str, ...], shares: _Shares | None = None, **facts: Any
) -> Metric:
    """A metric that is a function of the confusion counts."""

    def compute(sample: Sample) -> float:
        return float(formula(Counts.of(sample)))

    return rate(name, compute, kinds, fast=_forms(formula, shares), usual_constant=True, **facts)


def _of_class(name: str, formula: Formula, *, positive: bool = True, **facts: Any) -> Metric:
    """A binary metric of the positive class's rows, or of the other's."""

    def index(of_positive: int) -> int:
        return of_positive if positive else 1 - of_positive

    return _of_counts(
        name,
        lambda counts: formula(counts)[..., index(counts.positive)],
        BINARY,
        (lambda sample: sample.truth == index(sample.task.judged[0]))
        if formula in (confusion.recall, confusion.miss_rate)
        else None,
        require=lambda sample: sample.require([index(sample.task.judged[0])]),
        uses_positive=True,
        by_class=True,
        **facts,
    )


def cost(*, false_positive: float, false_negative: float) -> Metric:
    """The mean cost of a row, given what each kind of mistake costs."""
    price = partial(checked, wanted="a cost of zero or more", holds=lambda value: value >= 0)
    alarm, miss = price("false_positive", false_positive), price("false_negative", false_negative)
    if not alarm and not miss:
        raise GateUsageError("With both costs zero, every model scores alike.")

    def formula(c: Counts) -> Array:
        wrong = c.actual - c.hits
        total = alarm * wrong[..., 1 - c.positive] + miss * wrong[..., c.positive]
        return confusion.ratio(total, c.actual.sum(axis=-1))

    return _of_counts(
        formula=formula,
        kinds=BINARY,
        higher_is_better=False,
        high=max(alarm, miss),
        scale="units",
        uses_positive=True,
        **named_after("cost", false_positive=alarm, false_negative=miss),
    )


def _exact_rows(sample: Sample) -> float:
    right = (sample.truth == sample.response).all(axis=1)
    return float(np.average(right, weights=sample.weights))


def _binary() -> Iterator[Metric]:
    yield _of_class("specificity", confusion.recall, positive=False)
    wrong = partial(_of_class, formula=confusion.miss_rate, higher_is_better=False)
    yield wrong("false_positive_rate", positive=False)
    yield wrong("false_negative_rate")
    selected = confusion.selection_rate
    yield _of_counts("selection_rate", selected, BINARY, directed=False, uses_positive=True)
    for name, formula, higher in (
        ("positive_likelihood_ratio", confusion.likelihood_ratio, True),
        ("negative_likelihood_ratio", confusion.negative_likelihood_ratio, False),
    ):
        odds = _of_counts(name, formula, BINARY, require=lambda sample: sample.require([0, 1]))
        facts: dict[str, Any] = {"uses_positive": True, "by_class": True, "scale": "units"}
        yield replace(odds, higher_is_better=higher, high=math.inf, **facts)


def _per_class(name: str, formula: Formula, functions: tuple[str, ...]) -> Iterator[Metric]:
    origin = Origin(functions)
    yield _of_class(name, formula, origin=origin)
    averaged = partial(_of_counts, kinds=SINGLE + MULTILABEL, origin=origin)
    yield averaged(f"{name}_macro", confusion.macro(formula), require=Sample.require, by_class=True)
    yield averaged(f"{name}_micro", confusion.micro(formula))
    yield averaged(f"{name}_weighted", confusion.weighted(formula))
    by_row = from_sklearn(functions[0], average="samples", zero_division=0)
    yield rate(f"{name}_samples", by_row, MULTILABEL, origin=origin)


def metrics() -> Iterator[Metric]:
    right: dict[str, Any] = {"origin": Origin(("accuracy_score",))}
    wrong: dict[str, Any] = {
        "origin": Origin(("zero_one_loss", "hamming_loss")),
        "higher_is_better": False,
    }
    yield _of_counts("accuracy", confusion.micro(confusion.recall), SINGLE, _alike, **right)
    yield _of_counts("error_rate", confusion.micro(confusion.miss_rate), SINGLE, _alike, **wrong)
    yield rate("accuracy", _exact_rows, MULTILABEL, fast=_forms(None, _alike), **right)
    yield rate(
        "error_rate",
        lambda sample: 1 - _exact_rows(sample),
        MULTILABEL,
        fast=_forms(None, _alike),
        **wrong,
    )
    yield _of_counts(
        "balanced_accuracy",
        confusion.balanced_accuracy,
        SINGLE,
        lambda sample: 1 / sample.support()[sample.truth],
        require=Sample.require,
        by_class=True,
        origin=Origin(("balanced_accuracy_score",)),
    )
    yield _of_counts(
        "matthews_corrcoef",
        confusion.matthews,
        SINGLE,
        require=Sample.require_variety,
        by_class=True,
        low=-1.0,
        origin=Origin(("matthews_corrcoef", "cohen_kappa_score")),
    )
    yield from _binary()
    yield from _per_class("precision", confusion.precision, ("precision_score",))
    yield from _per_class("recall", confusion.recall, ("recall_score",))
    yield from _per_class("f1", confusion.f1, ("f1_score", "fbeta_score"))
    yield from _per_class("jaccard", confusion.jaccard, ("jaccard_score",))
