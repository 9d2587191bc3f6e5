"""Metrics of probabilities and decision values."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pytest_modelcheck.metrics import ranking
from pytest_modelcheck.metrics.base import FastForms, Losses, Metric, Origin, explained, loss, rate
from pytest_modelcheck.metrics.catalogue.of_labels import BINARY, MULTILABEL, SINGLE
from pytest_modelcheck.metrics.catalogue.of_numbers import over_expected
from pytest_modelcheck.metrics.library import from_sklearn
from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.tasks.base import PROBA, RANKING

MULTICLASS = ("multiclass",)


def _log_loss(sample: Sample) -> float:
    if sample.response.dtype != np.float64:  # scikit-learn then rounds in ways of its own
        return from_sklearn("log_loss")(sample)
    return _log_losses(sample).mean()


def _log_losses(sample: Sample) -> Losses:
    proba = sample.response
    if proba.min() < 0 or proba.max() > 1:
        raise Undefined("has probabilities outside 0 to 1")
    if proba.shape[1] == 2:
        given = np.where(sample.truth, proba[:, 1], 1 - proba[:, 1])
    else:
        given = proba[np.arange(len(proba)), sample.truth]
    tiny = np.finfo(proba.dtype).eps
    return Losses(-np.log(given.clip(tiny, 1 - tiny), dtype=float), sample.weights)


def _brier_losses(sample: Sample) -> Losses:
    errors = sample.response.astype(float)
    errors[np.arange(len(sample)), sample.truth] -= 1
    return Losses((errors[:, errors.shape[1] == 2 :] ** 2).sum(axis=1), sample.weights)


def _one_against_one(average: str, sample: Sample) -> float:
    sample.require(range(len(sample.task.classes)))
    sums = sample.response.sum(axis=1, keepdims=True)
    if not np.allclose(sums, 1):  # rounded in a file, which scikit-learn refuses
        sample = replace(sample, response=sample.response / sums)
    if sample.response.dtype == np.float32 or sample.weights is not None:
        return from_sklearn("roc_auc_score", multi_class="ovo", average=average)(sample)
    # One sort for each class answers for all of its pairs.
    rankings, sizes = ranking.one_against_rest(sample).values(), sample.support()
    wins = np.array([np.bincount(sample.truth, ranked.positives_above()) for ranked in rankings])
    weights = (1 - np.eye(len(sizes))) * (
        np.add.outer(sizes, sizes) if average == "weighted" else 1
    )
    return float(np.average(wins / np.outer(sizes, sizes), weights=weights))


def _events_over_expected(sample: Sample) -> float:
    (positive,) = sample.task.judged
    events, chances = sample.task.events(sample.truth, positive), sample.response[:, positive]
    return over_expected(events, chances.astype(float), sample.weights)


def _area(kinds: tuple[str, ...], *, roc: bool, average: str) -> Metric:
    name = "roc_auc" if roc else "average_precision"
    of_levels = ranking.auc if roc else ranking.average_precision
    return rate(
        name,
        partial(ranking.area, roc=roc, average=average),
        kinds,
        # As scikit-learn's scorers choose, but a model with no probabilities can still be ranked.
        needs=RANKING[::-1] if roc and kinds == MULTICLASS else RANKING,
        require=Sample.require,
        fast=FastForms(of_levels=of_levels if kinds == BINARY else None),
        uses_positive=kinds == BINARY and not roc,
        by_class=True,
        usual_constant=True,
        origin=Origin((f"{name}_score",)),
    )


def areas(*, roc: bool, average: str = "macro") -> list[Metric]:
    """ROC AUC or average precision of each class against the rest, for each kind of task."""
    return [_area(kinds, roc=roc, average=average) for kinds in (BINARY, MULTILABEL, MULTICLASS)]


def metrics() -> Iterator[Metric]:
    yield from areas(roc=False)
    # With several classes, scikit-learn's names say how they are paired.
    yield from (metric for metric in areas(roc=True) if metric.kinds != MULTICLASS)
    for suffix, average in (("", "macro"), ("_weighted", "weighted")):
        for kinds in (BINARY, MULTICLASS):
            rest = replace(_area(kinds, roc=True, average=average), needs=RANKING[::-1])
            pairs = replace(rest, compute=partial(_one_against_one, average), needs=PROBA)
            yield replace(rest, name=f"roc_auc_ovr{suffix}")
            yield replace(rest if kinds == BINARY else pairs, name=f"roc_auc_ovo{suffix}")

    proper: dict[str, Any] = {"needs": PROBA, "usual_constant": True}
    log_loss = partial(loss, "log_loss", origin=Origin(("log_loss",)), **proper)
    yield log_loss(_log_loss, SINGLE, fast=FastForms(losses=_log_losses))
    yield log_loss(from_sklearn("log_loss"), MULTILABEL)
    origin = Origin(("brier_score_loss",))
    for kinds, high in ((BINARY, 1.0), (MULTICLASS, 2.0)):
        brier = loss("brier_score", from_sklearn("brier_score_loss"), kinds, high=high, **proper)
        yield replace(brier, scale="rate", fast=FastForms(losses=_brier_losses), origin=origin)
    for name in ("d2_log_loss_score", "d2_brier_score"):
        yield explained(name, from_sklearn(name), SINGLE, origin=Origin((name,)), **proper)
    odds = Metric("actual_over_expected", _events_over_expected, BINARY, PROBA, directed=False)
    yield replace(odds, low=0.0, uses_positive=True)
    # With two classes, the best two guesses are always right.
    yield rate("top_k_accuracy", lambda sample: 1.0, BINARY, RANKING, low=1.0)
    top_k = "top_k_accuracy_score"
    yield rate("top_k_accuracy", from_sklearn(top_k), MULTICLASS, RANKING, origin=Origin((top_k,)))
