"""One model on one fold: the responses that it has so far, and the jobs that would make more."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pytest_modelcheck.cache.fingerprint import combine
from pytest_modelcheck.fitting.isolation import Caught, error_filters
from pytest_modelcheck.fitting.job import Chain, Extras, Job, Result, filters_for
from pytest_modelcheck.fitting.recipe import Recipe, Step
from pytest_modelcheck.fitting.responses import Part, Responses, Want, find_response
from pytest_modelcheck.folds.folds import Fold
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True


@dataclass(frozen=True)
class Request:
    wants: Sequence[Want]
    use_model: Callable[[Fold, Any], None] | None = None
    """Called with a private copy of each fitted model."""
    many: bool = False
    """The batch holds several candidates, as a search or a curve does."""
    tolerant: bool = False
    """A failed fit is recorded on the run, not raised."""


class FoldRun:
    def __init__(self, recipe: Recipe, data: Dataset, fold: Fold, folds: int, seed: int) -> None:
        self.recipe, self.data, self.fold, self.folds = recipe, data, fold, folds
        self.seed = (seed + fold.number) % 2**31
        self.filters = error_filters()
        self.responses: Responses = {}
        self.error: Exception | None = None
        self.fit_caught: list[Caught] = []
        self.counted = False
        """The summary has it as run or as reused."""

    @property
    def name(self) -> str:
        return f"fold {self.fold.number + 1}" + (f" of {self.folds}" if self.folds > 1 else "")

    def missing(self, wants: Sequence[Want]) -> tuple[Want, ...]:
        return tuple(want for want in wants if not find_response(want, self.responses))

    def lacks(self, request: Request) -> bool:
        return bool(request.use_model or self.missing(request.wants))

    @property
    def key(self) -> str:
        """Of the whole fitted model. It holds beyond the scope unless the recipe has user code."""
        return self._keys(self._source, self.recipe.steps)[-1]

    def job(self, request: Request, extras: Extras) -> Job:
        """For the whole model."""
        recipe, fold, source = self.recipe, self.fold, self._source
        keys = self._keys(source, recipe.steps)
        own = [recipe.X.user_code or step.user_code for step in recipe.steps]
        recipe.scope.keys.update(key for number, key in enumerate(keys, 1) if any(own[:number]))
        return Job(
            self.data,
            fold,
            recipe.steps,
            keys,
            {"test": combine(source, fold.test_key), "train": combine(source, fold.train_key)},
            self.seed,
            recipe.scope.config,
            recipe.pairwise,
            self.filters,
            extras,
            wants=self.missing(request.wants),
            wants_model=request.use_model is not None,
        )

    def head_job(self, whole: Job, parts: Sequence[str]) -> Job:
        """For the recipe's head alone, which gives features for these parts."""
        steps = self.recipe.head
        return replace(whole, steps=steps, keys=whole.keys[: len(steps)], outputs=tuple(parts))

    def tail_job(self, whole: Job, head: Result) -> Job:
        """For the library steps after the head, keyed by the features that it made."""
        made, steps = head.fingerprints, self.recipe.steps[len(self.recipe.head) :]
        source = combine(made["fit"].key, head.user_code and self.recipe.scope.nonce)
        parts: dict[Part, str] = {part: made[part].key for part in whole.part_keys if part in made}
        keys = self._keys(source, steps)
        return replace(whole, steps=steps, keys=keys, part_keys=parts, inputs=head.features)

    def assemble(self, chains: Sequence[Chain]) -> Any:
        """The fitted model, as a copy wherever another evaluation may share its steps."""
        self.fit_caught = [warning for chain in chains for warning in chain.caught]
        recipe, fitted = self.recipe, [step for chain in chains for step in chain.steps]
        steps = []
        for step, estimator in zip(recipe.steps, fitted, strict=True):
            # User code may not survive being copied, and only the hook lets two scopes share it.
            shared = step.library or not (step.user_code or recipe.scope.dependencies)
            steps.append(copy.deepcopy(estimator) if shared else estimator)
        return recipe.assemble(steps)

    @property
    def _source(self) -> str:
        X = self.recipe.X
        return combine(X.key, X.user_code and self.recipe.scope.nonce)

    def _keys(self, source: str, steps: Sequence[Step]) -> tuple[str, ...]:
        keys = [combine(source, self.data.target.key, self.fold.train_key, self.seed)]
        for step in steps:
            keys.append(combine(keys[-1], step.key, filters_for(step, self.filters)))
        return tuple(keys[1:])
