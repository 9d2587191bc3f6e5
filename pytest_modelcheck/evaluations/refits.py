"""Measures how much a score owes to the luck of the fit, where its folds cannot show that.

It is measured once, when a baseline is recorded, so that a later, wilder model cannot inflate it.
"""

from __future__ import annotations

import numpy as np

from pytest_modelcheck.core.session import current
from pytest_modelcheck.evaluations.cross_validated import CrossValidated, new_scope
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.held_out import Prefit
from pytest_modelcheck.fitting import estimators, parameters, seeds
from pytest_modelcheck.fitting.recipe import Recipe
from pytest_modelcheck.folds.folds import Fold, Folds
from pytest_modelcheck.folds.stable_folds import shuffled
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.stats.arrays import Array, mean
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True

_OTHER_SEEDS = 4
_FEW_SEEDS = 1.16
"""t at 95% with the four degrees of freedom of five seeds, over t with the nine of ten folds."""
_REFITS = 10


def refit_spread(evaluation: Evaluation, metric: Metric) -> float:
    """A standard deviation; zero for a model that we cannot refit, or have no need to."""
    if isinstance(evaluation, CrossValidated) and len(evaluation.folds) > 1:
        return _over_seeds(evaluation, metric)
    if isinstance(evaluation, CrossValidated) and not evaluation.recipe.pairwise:
        (fold,) = evaluation.folds.folds
        scores = _refits(evaluation, evaluation.data, fold.train, fold.test).measure(metric)
    elif isinstance(evaluation, Prefit) and evaluation.ours and evaluation.train is not None:
        if estimators.is_pairwise(evaluation.model):
            return 0.0
        rows = np.arange(len(evaluation.train))
        scores = np.array(
            _refits(evaluation, evaluation.train, rows, rows[:0]).map_models(
                lambda fold, model: Prefit(model, evaluation.data, None).measure(metric)[0]
            )
        )
    else:
        return 0.0
    return float(scores.std(ddof=1))


def _over_seeds(evaluation: CrossValidated, metric: Metric) -> float:
    """All folds share an explicit `random_state`, so they cannot show its effect."""
    if not parameters.seeds(parameters.describe(evaluation.model)):
        return 0.0
    means = [mean(evaluation.measure(metric))]
    for number in range(1, _OTHER_SEEDS + 1):
        means.append(mean(evaluation.reseeded(number).measure(metric)))
        if len(means) == 3 and len(set(means)) == 1:
            return 0.0
    return _FEW_SEEDS * float(np.std(means, ddof=1))


def _refits(evaluation: Evaluation, data: Dataset, train: Array, test: Array) -> CrossValidated:
    """The model with other seeds, each time without another fifth of its training rows."""
    folds = []
    for number in range(_REFITS):
        order, cuts = shuffled(*data.strata(train), number)
        kept = order[: cuts[np.searchsorted(cuts, 0.8 * len(train))]]
        folds.append(Fold.of(number, train[np.sort(kept)], test, len(data)))
    recipe = Recipe(seeds.reseeded_copy(evaluation.model, None), data, new_scope())
    return CrossValidated(recipe, data, Folds(tuple(folds), "refit"), current().settings.seed)
