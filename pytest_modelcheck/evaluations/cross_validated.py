"""An evaluation that fits a copy of the model on each fold."""

import weakref
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from pytest_modelcheck.cache.dependencies import Dependencies
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.responses.scores import measure
from pytest_modelcheck.evaluations.responses.source import wants_for
from pytest_modelcheck.fitting import job
from pytest_modelcheck.fitting.fold_run import FoldRun, Request
from pytest_modelcheck.fitting.isolation import isolated, replay
from pytest_modelcheck.fitting.recipe import Recipe, Scope
from pytest_modelcheck.fitting.responses import Part, Responses, Want
from pytest_modelcheck.fitting.seeds import reseeded_copy
from pytest_modelcheck.folds.folds import Fold, Folds
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.parallel.transport import WorkerDied
from pytest_modelcheck.reuse import answers, batch
from pytest_modelcheck.reuse.runtime import runtime
from pytest_modelcheck.safeguards import copies
from pytest_modelcheck.safeguards.frozen_parts import refuse_frozen_model
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True


def new_scope(dependencies: Dependencies | None = None, *, shared: bool = False) -> Scope:
    scope = Scope(dependencies, shared)
    weakref.finalize(scope, runtime().stores.chains.discard, scope.keys)
    return scope


class CrossValidated(Evaluation):
    def __init__(self, recipe: Recipe, data: Dataset, folds: Folds, seed: int) -> None:
        self.recipe, self.data, self.folds, self.seed = recipe, data, folds, seed
        self.model = recipe.model
        self.runs = [FoldRun(recipe, data, fold, len(folds), seed) for fold in folds.folds]

    def variant(
        self, *, model: Any = None, folds: Folds | None = None, seed: int | None = None
    ) -> CrossValidated:
        """The same data with another model, other folds or another seed."""
        recipe = self.recipe
        if model is not None:
            recipe = Recipe(model, self.data, recipe.scope)
            refuse_frozen_model(recipe.model)
        return CrossValidated(
            recipe, self.data, folds or self.folds, self.seed if seed is None else seed
        )

    def reseeded(self, number: int, seed: int | None = None) -> CrossValidated:
        """The model with every seed replaced: by `seed`, or by the numbered one of our own."""
        seed = (self.seed + 100_003 * number) % 2**31 if seed is None else seed
        return self.variant(model=reseeded_copy(self.model, seed), seed=seed)

    def fetch(self, *wants: Want) -> list[Responses]:
        _run([self], Request(wants))
        return [run.responses for run in self.runs]

    def map_models[T](self, use: Callable[[Fold, Any], T], wants: Sequence[Want] = ()) -> list[T]:
        return self._map(use, lambda call: _run([self], Request(wants, call)))

    def probe_models[T](self, use: Callable[[Fold, Any], T]) -> list[T]:
        self._refresh()
        if any(run.recipe.user_code for run in self.runs):
            return self.map_models(use)
        return self._map(use, lambda call: answers.probe(self.runs, call))

    def _map[T](
        self, use: Callable[[Fold, Any], T], run: Callable[[Callable[[Fold, Any], None]], None]
    ) -> list[T]:
        results: dict[Fold, T] = {}
        caught: list[Any] = []

        def call(fold: Fold, model: Any) -> None:
            with isolated((self.seed + fold.number) % 2**31, caught):
                results[fold] = use(fold, model)

        run(call)
        replay([w for each in self.runs for w in each.fit_caught] + caught)
        return [results[fold] for fold in self.folds.folds]

    def side(self, fold: Fold, part: Part) -> tuple[Dataset, Array]:
        return self.data, fold.test if part == "test" else fold.train

    def features(self, fold: Fold, part: Part) -> Any:
        return job.features(self.data, fold, self.side(fold, part)[1], self.recipe.pairwise)

    def copies(self) -> Array:
        return copies.across_folds(self.data, self.folds)

    def _refresh(self) -> None:
        """Make sure that the keys still describe what would be computed now."""
        self.data.check_unchanged()
        scope = self.recipe.scope
        if scope.shared and scope.dependencies:
            scope.dependencies.check_unchanged()
        if scope.shared and not self.recipe.is_current():
            fresh = cache(lambda old: Recipe(old.model, self.data, old.scope))
            self.recipe = fresh(self.recipe)
            for run in self.runs:
                run.recipe = fresh(run.recipe)


def _run(evaluations: Sequence[CrossValidated], request: Request) -> None:
    pending = [each for each in evaluations if any(run.lacks(request) for run in each.runs)]
    for evaluation in pending:
        evaluation._refresh()
    batch.complete([run for each in pending for run in each.runs], request)


def measure_all(
    evaluations: Sequence[CrossValidated],
    metric: Metric,
    *,
    train: bool = False,
    tolerant: bool = False,
) -> list[Array | Exception]:
    """Held-out scores of variants of one evaluation, fitted as one batch.

    With `train`, the training responses are made too. With `tolerant`, a variant that fails gives
    its exception.
    """
    if metric.compute:
        parts: list[Part] = ["test", "train"] if train else ["test"]
        wants = [want for part in parts for want in wants_for(evaluations[0], part, metric.needs)]
        _run(evaluations, Request(wants, many=len(evaluations) > 1, tolerant=tolerant))
    results: list[Array | Exception] = []
    for evaluation in evaluations:
        error = next((run.error for run in evaluation.runs if run.error), None)
        try:
            results.append(error or measure(evaluation, metric))
        except Warning, WorkerDied:
            raise
        except Exception as failure:
            if not tolerant:
                raise
            results.append(failure)
    return results


def refitting(evaluation: Evaluation, purpose: str) -> CrossValidated:
    if not isinstance(evaluation, CrossValidated):
        raise GateUsageError(
            f"{purpose} refits the model, so it cannot use a prefit model or given predictions. "
            "Pass (model, X, y) with folds as cv."
        )
    return evaluation
