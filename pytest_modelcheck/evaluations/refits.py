"""Further fits that tell a real difference between two models from luck.

The luck of a fit is measured on the baseline or the champion, so a wilder model cannot inflate it.
"""

import math
from dataclasses import replace

import numpy as np

from pytest_modelcheck.core.session import current
from pytest_modelcheck.evaluations.cross_validated import CrossValidated, new_scope
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.held_out import Prefit
from pytest_modelcheck.evaluations.responses.scores import measure
from pytest_modelcheck.fitting import estimators, parameters, seeds
from pytest_modelcheck.fitting.recipe import Recipe
from pytest_modelcheck.folds.folds import Fold, Folds
from pytest_modelcheck.folds.making import make_folds
from pytest_modelcheck.folds.stable_folds import shuffled
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.stats.arrays import Array, mean
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True

_OTHER_SEEDS = 4
_FEW_SEEDS = 1.16
"""t at 95% with the four degrees of freedom of five seeds, over t with the nine of ten folds."""
_REFITS = 10
_REPEATS = 3
_SMALL = 1000
"""Up to this many rows, the luck of a split matters, and more fits are cheap."""


def may_repeat(model: object, cv: object, evaluation: Evaluation) -> bool:
    """Whether the gate itself chose shuffled folds, for little data. `model` is as it was given."""
    chosen = cv is None and not isinstance(model, Evaluation) and not estimators.is_search(model)
    shuffles = len(evaluation.folds) > 1 and not evaluation.folds.time_ordered
    return chosen and shuffles and len(evaluation.data) <= _SMALL


def repeated(evaluation: Evaluation) -> Evaluation:
    """The evaluation on its default folds, and then on further shuffles of them.

    That is for finding drops only. A test of a gain would pass pure noise too often on them.
    """
    assert isinstance(evaluation, CrossValidated)
    first, settings = evaluation.folds, current().settings
    folds = list(first.folds)
    for number in range(1, _REPEATS):
        other = replace(settings, seed=(settings.seed + 100_003 * number) % 2**31)
        folds += make_folds(None, evaluation.data, other).folds
    numbered = tuple(replace(fold, number=number) for number, fold in enumerate(folds))
    scheme = f"repeated {first.scheme}"
    return evaluation.variant(folds=Folds(numbered, scheme, first.seed, first.notes))


def refit_spread(evaluation: Evaluation, metric: Metric) -> float:
    """A standard deviation; zero for a model that we cannot refit, or have no need to."""
    if isinstance(evaluation, CrossValidated) and len(evaluation.folds) > 1:
        return _over_seeds(evaluation, metric)
    if isinstance(evaluation, CrossValidated) and not evaluation.recipe.pairwise:
        (fold,) = evaluation.folds.folds
        scores = measure(_refits(evaluation, evaluation.data, fold.train, fold.test), metric)
    elif isinstance(evaluation, Prefit) and evaluation.ours and evaluation.train is not None:
        if estimators.is_pairwise(evaluation.model):
            return 0.0
        rows = np.arange(len(evaluation.train))
        scores = np.array(
            _refits(evaluation, evaluation.train, rows, rows[:0]).map_models(
                lambda fold, model: measure(Prefit(model, evaluation.data, None), metric)[0]
            )
        )
    else:
        return 0.0
    return float(scores.std(ddof=1))


def _over_seeds(evaluation: CrossValidated, metric: Metric) -> float:
    """All folds share an explicit `random_state`, so they cannot show its effect."""
    if not parameters.seeds(parameters.describe(evaluation.model)):
        return 0.0
    means = [mean(measure(evaluation, metric))]
    for number in range(1, _OTHER_SEEDS + 1):
        means.append(mean(measure(evaluation.reseeded(number), metric)))
        if len(means) == 3 and len(set(means)) == 1:
            return 0.0
    return _FEW_SEEDS * float(np.std(means, ddof=1))


def _refits(evaluation: Evaluation, data: Dataset, train: Array, test: Array) -> CrossValidated:
    """The model with other seeds, each time without another fifth of its training rows."""
    folds = []
    for number in range(_REFITS):
        order, boundaries = shuffled(*data.strata(train), number)
        kept = order[: boundaries[np.searchsorted(boundaries, 0.8 * len(train))]]
        folds.append(Fold.of(number, train[np.sort(kept)], test, len(data)))
    declared = (
        evaluation.recipe.scope.dependencies if isinstance(evaluation, CrossValidated) else None
    )
    recipe = Recipe(seeds.reseeded_copy(evaluation.model, None), data, new_scope(declared))
    return CrossValidated(recipe, data, Folds(tuple(folds), "refit"), current().settings.seed)


def refit_sd_between(old_sd: float, old_runs: int, new_runs: int) -> float:
    """The old side's spread, as it bears on a new side that averages another number of runs."""
    return old_sd * math.sqrt((1 + old_runs / new_runs) / 2)
