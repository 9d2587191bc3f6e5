"""Grid and random searches run on our engine, where candidates share their first steps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import (
    GridSearchCV,
    ParameterGrid,
    ParameterSampler,
    RandomizedSearchCV,
)

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.session import current
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.evaluations.cross_validated import CrossValidated, measure_all
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.fitting import estimators, parameters
from pytest_modelcheck.folds.checks import refuse_training_on_the_future
from pytest_modelcheck.folds.folds import Fold, Folds
from pytest_modelcheck.folds.making import folds_within
from pytest_modelcheck.metrics import scorers
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.safeguards.sizes import refuse_many_fits
from pytest_modelcheck.stats.arrays import Array

__tracebackhide__ = True


@dataclass(frozen=True, eq=False)
class Tuning:
    """The results of one search."""

    candidates: Sequence[dict[str, Any]]
    means: Array
    """NaN for a candidate that failed."""
    best: int
    scores: Array | None = None
    """Candidates by folds, where every candidate was scored on the same folds."""
    failures: Sequence[str] = ()

    @property
    def best_params(self) -> dict[str, Any]:
        return dict(self.candidates[self.best])

    @property
    def best_score(self) -> float:
        return float(self.means[self.best])


def show(params: dict[str, Any]) -> str:
    """Parameters without the names of their steps, where that loses nothing."""
    short = [name.rpartition("__")[2] for name in params]
    names = short if len(set(short)) == len(short) else list(params)
    texts = (
        f"{v:.4g}" if isinstance(v, float) else " ".join(str(v).split())
        for v in parameters.shown(params).values()
    )
    return (
        ", ".join(f"{name}={text}" for name, text in zip(names, texts, strict=True)) or "defaults"
    )


def require_search(search: Any) -> None:
    if isinstance(getattr(search, "cv", None), Iterator):
        raise GateUsageError(
            "The search's cv is a generator, spent after one use. Pass the splitter."
        )
    if not estimators.is_search(search.model if isinstance(search, Evaluation) else search):
        raise GateUsageError(
            f"This gate takes a search such as GridSearchCV, not a {type(search).__name__}. Put a "
            "pipeline inside the search; for a plain model, use assert_cv_score."
        )


def runs_here(search: Any) -> bool:
    """Other searches choose candidates as they go, so they are fitted whole."""
    return type(search) in (GridSearchCV, RandomizedSearchCV) and not callable(search.refit)


def search_metric(evaluation: Evaluation) -> Metric:
    """What the search optimises."""
    search = evaluation.model
    scoring = search.scoring
    if isinstance(scoring, dict | list | tuple | set):
        if not isinstance(search.refit, str) or search.refit not in scoring:
            raise GateUsageError(
                "The search has several metrics. Set refit= to the one that decides."
            )
        scoring = scoring[search.refit] if isinstance(scoring, dict) else search.refit
    elif isinstance(search.refit, str) and callable(scoring) and scorers.recipe(scoring) is None:
        return Metric(search.refit, None, of_model=_one_of(scoring, search.refit))
    own = getattr(type(estimators.final_step(search.estimator)), "score", None)
    if scoring is None and own not in (ClassifierMixin.score, RegressorMixin.score, None):
        return Metric("score", None, of_model=_own_score)
    metric, task = evaluation.metric(scoring), evaluation.task
    metric.require_direction("A search")
    if not runs_here(search) and isinstance(scoring, str):
        other_side = metric.uses_positive and task.classes.tolist()[task.positive or 0] != 1
        if other_side or scoring not in get_scorer_names():
            raise GateUsageError(
                f"{type(search).__name__} scores its own candidates, so it knows neither pos_label "
                f"nor our names for metrics. Give it make_scorer(...) in place of {scoring!r}."
            )
    return metric


def _one_of(scoring: Callable[..., Any], name: str) -> Callable[..., Any]:
    """For a callable that returns several scores in a dict."""

    @wraps(scoring)
    def score(*arguments: Any, **weights: Any) -> Any:
        found = scoring(*arguments, **weights)
        return found.get(name, found) if isinstance(found, dict) else found

    return score


def _own_score(model: Any, X: Any, y: Any, **weights: Any) -> Any:
    return model.score(X, y, **weights)


def inner_folds(base: CrossValidated, rows: Array) -> Folds:
    """The search's own folds over these rows, as positions in the whole data."""
    made = folds_within(base.model.cv, base.data, rows, base.seed)
    folds = [Fold.of(f.number, rows[f.train], rows[f.test], len(base.data)) for f in made.folds]
    found = Folds(tuple(folds), made.scheme, made.seed)
    refuse_training_on_the_future(found, base.data)
    return found


def candidates(base: CrossValidated) -> list[tuple[dict[str, Any], CrossValidated]]:
    search = base.model
    try:
        if type(search) is GridSearchCV:
            space = ParameterGrid(search.param_grid)
        else:
            state = (
                base.seed if search.random_state is None else clone(search.random_state, safe=False)
            )
            space = ParameterSampler(search.param_distributions, search.n_iter, random_state=state)
        if not (tried := list(space)):
            raise ValueError("it has 0 candidates")
        models = [estimators.with_params(search.estimator, params) for params in tried]
    except (TypeError, ValueError) as error:
        raise GateUsageError(f"The search's parameters are not valid: {error}") from None
    return [
        (params, base.variant(model=model)) for params, model in zip(tried, models, strict=True)
    ]


def tune(
    search: Any,
    options: Sequence[tuple[dict[str, Any], CrossValidated]],
    splits: Sequence[Folds],
    metric: Metric,
) -> list[Tuning]:
    """Run the search on each set of folds, all as one batch."""
    refuse_many_fits(len(options) * sum(map(len, splits)))
    tolerant = getattr(search, "error_score", None) != "raise"
    trials = [[option.variant(folds=folds) for _, option in options] for folds in splits]
    results = iter(measure_all([t for group in trials for t in group], metric, tolerant=tolerant))
    tried = [params for params, _ in options]
    return [_choose(tried, group, [next(results) for _ in group], metric) for group in trials]


def _choose(
    tried: list[dict[str, Any]],
    trials: list[CrossValidated],
    results: list[Array | Exception],
    metric: Metric,
) -> Tuning:
    errors = [(p, r) for p, r in zip(tried, results, strict=True) if isinstance(r, Exception)]
    if len(errors) == len(tried):
        errors[0][1].add_note(f"Every candidate of the search failed; this is {show(tried[0])}.")
        raise errors[0][1]
    gap = np.full(len(trials[0].folds), np.nan)
    scores = np.array([gap if isinstance(result, Exception) else result for result in results])
    means = scores.mean(axis=1)
    merit = np.nan_to_num(metric.sign * means, nan=-np.inf)
    tied = np.flatnonzero(np.isclose(merit, merit.max(), rtol=1e-13, atol=0))
    if len(tied) > 1:
        merit[tied] = _as_scikit_learn_rounds(metric, [trials[i] for i in tied], merit[tied])
    failures = [
        f"{show(p)} ({type(e).__name__}: {str(e).partition(chr(10))[0][:80]})" for p, e in errors
    ]
    return Tuning(tried, means, int(tied[merit[tied].argmax()]), scores, failures)


def _as_scikit_learn_rounds(metric: Metric, tied: list[CrossValidated], merit: Array) -> Array:
    """Its last digit breaks ties, so near-equal candidates are scored again by its own scorer."""
    exact = ("accuracy", "r2", "precision", "recall", "f1")
    if (
        metric.name in exact
        or metric.name not in get_scorer_names()
        or metric.name in current().metrics()
    ):
        return merit
    try:
        return np.array([trial.scores(get_scorer(metric.name)).mean() for trial in tied])
    except ValueError, Warning:  # its scorer cannot do what ours can, such as use pos_label
        return merit


def read_fitted(search: Any) -> Tuning:
    """The results that a search reports after fitting itself."""
    results = getattr(search, "cv_results_", {})
    best_params = dict(search.best_params_)
    tried = list(results.get("params", ()))
    key = (
        f"mean_test_{search.refit}" if f"mean_test_{search.refit}" in results else "mean_test_score"
    )
    if key not in results and not hasattr(search, "best_score_"):
        raise GateUsageError("The search has several metrics. Set refit= to the one that decides.")
    if not tried or key not in results:
        tried, means = [best_params], np.array([search.best_score_], float)
        best = 0
    else:
        means, best = np.array(results[key], float), int(search.best_index_)
    if not np.isfinite(means[best]):
        raise GateUsageError(f"The search's winner, {show(best_params)}, has no finite score.")
    failures = [show(params) for params, mean in zip(tried, means, strict=True) if np.isnan(mean)]
    return Tuning(tried, means, best, None, failures)


def failure_notes(tunings: Sequence[Tuning]) -> list[str]:
    failures = list(dict.fromkeys(failure for tuning in tunings for failure in tuning.failures))
    if not failures:
        return []
    return [f"{len(failures):,} of the candidates failed: {listing(failures, 4)}."]
