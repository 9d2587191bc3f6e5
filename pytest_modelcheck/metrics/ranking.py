"""ROC AUC, average precision and their curves, from one sort of the scores."""

from collections.abc import Callable

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.stats.arrays import Array

OfLevels = Callable[[Array, Array], float]
"""A function of a ranking's `hits` and `alarms`."""


class Ranking:
    """Rows from the highest score to the lowest, as the weight of each class at each level."""

    def __init__(self, positive: Array, score: Array, weights: Array | None = None) -> None:
        order = np.argsort(score)[::-1]
        ranked = score[order]
        self.rows = positive, score, weights
        self._order = order
        self._positive = positive[order]
        self._starts = np.flatnonzero(np.concatenate(([True], ranked[1:] != ranked[:-1])))
        self.hits, self.alarms = self.levels(np.ones(len(score)) if weights is None else weights)

    def levels(self, weights: Array) -> tuple[Array, Array]:
        """The positive and negative weight at each distinct score, given a weight per row."""
        ranked = weights[self._order]
        hits = ranked * self._positive
        alarms = ranked - hits
        if len(self._starts) == len(ranked):
            return hits, alarms
        return np.add.reduceat(hits, self._starts), np.add.reduceat(alarms, self._starts)

    def coarse(self, levels: int) -> Array:
        """Where merged levels start: this many, each with an equal share of the positives.

        As many again stay apart at the top, where cut-offs lie.
        """
        found = np.cumsum(self.hits)
        ends = np.searchsorted(found, np.linspace(0, found[-1], levels)[1:]) + 1
        return np.union1d(np.arange(min(levels, len(found))), ends[ends < len(found)])

    def positives_above(self) -> Array:
        """For each row, the weight of the positives above it. Those that tie count half."""
        found = np.empty(len(self._order))
        sizes = np.diff(self._starts, append=len(found))
        found[self._order] = np.repeat(np.cumsum(self.hits) - self.hits / 2, sizes)
        return found

    def auc_variance(self) -> float:
        """DeLong's variance of the AUC, for unweighted rows."""
        positives, negatives = self.hits.sum(), self.alarms.sum()
        if min(positives, negatives) < 2:
            raise Undefined("has only one row of a class")
        area = auc(self.hits, self.alarms)
        above = (np.cumsum(self.hits) - self.hits / 2) / positives
        below = 1 - (np.cumsum(self.alarms) - self.alarms / 2) / negatives
        variance = (self.hits * (below - area) ** 2).sum() / (positives * (positives - 1))
        variance += (self.alarms * (above - area) ** 2).sum() / (negatives * (negatives - 1))
        return float(variance)

    def curve(self, *, roc: bool, points: int = 60) -> tuple[Array, Array]:
        """The x and y of the ROC or precision-recall curve, at about equal steps along it."""
        hits, alarms = np.cumsum(self.hits), np.cumsum(self.alarms)
        recall = np.append(0, hits / hits[-1])
        if roc:
            x, y = np.append(0, alarms / alarms[-1]), recall
        else:
            precision = hits / np.maximum(hits + alarms, 1e-300)
            x, y = recall, np.append(precision[0], precision)
        length = np.append(0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
        kept = np.unique(np.searchsorted(length, np.linspace(0, length[-1], points)))
        return x[kept], y[kept]


def auc(hits: Array, alarms: Array) -> float:
    above = np.cumsum(hits)
    return float((alarms * (above - hits / 2)).sum() / (above[-1] * alarms.sum()))


def average_precision(hits: Array, alarms: Array) -> float:
    found = np.cumsum(hits)
    flagged = np.maximum(found + np.cumsum(alarms), 1e-300)
    return float((hits * (found / flagged)).sum() / found[-1])


def one_against_rest(sample: Sample) -> dict[int, Ranking]:
    """A ranking for each class that has rows here; for a binary task, for the positive one."""
    task, support = sample.task, sample.support()
    return {
        index: Ranking(task.events(sample.truth, index), sample.response[:, index], sample.weights)
        for index in task.judged
        if support[index]
    }


def area(sample: Sample, *, roc: bool, average: str = "macro") -> float:
    """ROC AUC or average precision, each class against the rest."""
    task, multilabel = sample.task, sample.truth.ndim == 2
    if len(task.judged) == 1 or (multilabel and roc and average != "micro"):
        sample.require(range(len(task.classes)))
    if average == "micro" and len(task.judged) > 1:
        width = len(task.classes)
        truth = np.column_stack([task.events(sample.truth, index) for index in range(width)])
        weights = None if sample.weights is None else np.repeat(sample.weights, width)
        rankings = [Ranking(truth.ravel(), sample.response.ravel(), weights)]
    else:
        if roc:
            sample.require_variety()
        rankings = list(one_against_rest(sample).values())
    if sample.response.dtype == np.float32:  # scikit-learn then rounds as it goes: give its number
        theirs = roc_auc_score if roc else average_precision_score
        areas = [float(theirs(*r.rows[:2], sample_weight=r.rows[2])) for r in rankings]
    else:
        areas = [(auc if roc else average_precision)(r.hits, r.alarms) for r in rankings]
    if multilabel and average == "macro":  # as in scikit-learn, a label without rows scores zero
        return sum(areas) / len(task.classes)
    support = [r.hits.sum() for r in rankings] if average == "weighted" else None
    return areas[0] if len(areas) == 1 else float(np.average(areas, weights=support))
