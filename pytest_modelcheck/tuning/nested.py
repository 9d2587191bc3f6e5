"""Nested cross-validation: a search in each outer fold, and its winner scored on the rest."""

from pytest_modelcheck.evaluations.cross_validated import CrossValidated
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.fold_run import FoldRun
from pytest_modelcheck.tuning import search
from pytest_modelcheck.tuning.search import Tuning

__tracebackhide__ = True


def nest(base: CrossValidated) -> tuple[CrossValidated, list[Tuning]]:
    """`base` evaluates a search. Returns the winners' evaluation, and each fold's results."""
    metric = search.search_metric(base)
    # Weights among `params` reach the search's own scorer, but not that of the outer folds.
    if not search.runs_here(base.model) or "sample_weight" in base.data.params:
        base = refitted(base)
        wants = [("test", metric.needs)] if metric.compute else []
        return base, base.map_models(lambda fold, fitted: search.read_fitted(fitted), wants)  # type: ignore[arg-type]
    options, folds = search.candidates(base), base.folds.folds
    tunings = search.tune(
        base.model, options, [search.inner_folds(base, fold.train) for fold in folds], metric
    )
    winners = base.variant()
    winners.runs = [
        FoldRun(options[tuning.best][1].recipe, base.data, fold, len(folds), base.seed)
        for fold, tuning in zip(folds, tunings, strict=True)
    ]
    return winners, tunings


def refitted(base: CrossValidated) -> CrossValidated:
    """A search can only predict if it refits its winner."""
    if base.model.refit is not False:
        return base
    return base.variant(model=estimators.private_copy(base.model).set_params(refit=True))


def nested_if_search(evaluation: Evaluation) -> Evaluation:
    if not (isinstance(evaluation, CrossValidated) and estimators.is_search(evaluation.model)):
        return evaluation
    return nest(evaluation)[0] if search.runs_here(evaluation.model) else refitted(evaluation)
