"""One model on one fold: looks up what is known, and asks for jobs to make the rest."""

from __future__ import annotations

import copy
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from pytest_modelcheck.cache.fingerprint import combine
from pytest_modelcheck.fitting.isolation import Caught
from pytest_modelcheck.fitting.job import Job, Outcome, Spare
from pytest_modelcheck.fitting.recipe import Recipe, Step
from pytest_modelcheck.fitting.responses import Part, Response, Responses, Want, settle
from pytest_modelcheck.fitting.runtime import Runtime
from pytest_modelcheck.folds.folds import Fold
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True

Task: TypeAlias = Generator[Job | None, Outcome, None]
"""Yields a job and is sent its outcome. Yields None to wait while another process has the fit."""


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
        self.responses: Responses = {}
        self.error: Exception | None = None
        self.fit_caught: list[Caught] = []
        self._counted = False

    def task(self, request: Request, runtime: Runtime) -> Task:
        try:
            yield from self._work(request, runtime)
        except Exception as error:
            where = f"fold {self.fold.number + 1}" + (f" of {self.folds}" if self.folds > 1 else "")
            error.add_note(f"Raised on {where}, with {self.fold.train_size:,} training rows.")
            if not request.tolerant:
                raise
            self.error = error

    def _keys(self, source: str, steps: Sequence[Step]) -> tuple[str, ...]:
        keys = [combine(source, self.data.y_key, self.fold.train_key, self.seed)]
        for step in steps:
            keys.append(combine(keys[-1], step.key))
        return tuple(keys[1:])

    def _work(self, request: Request, runtime: Runtime) -> Task:
        recipe, data, fold, scope = self.recipe, self.data, self.fold, self.recipe.scope
        wants = [want for want in request.wants if not settle(want, self.responses)]
        source = combine(data.X_print.key, scope.nonce if data.X_print.user_code else None)
        steps = recipe.steps[: recipe.cut or None]
        # Whoever asks next may not have this process's fitted models to hand.
        thorough = not request.many and (
            runtime.shares_disk or (scope.lasting and runtime.sends_user_code and bool(recipe.cut))
        )
        job = Job(
            data,
            fold,
            steps,
            self._keys(source, steps),
            self.seed,
            scope.config,
            recipe.pairwise,
            {"test": combine(source, fold.test_key), "train": combine(source, fold.train_key)},
            shared=request.many,
            folds=self.folds,
            room=runtime.stores.chains.budget,
            keep=request.use_model is not None,
        )
        first = next((i for i, step in enumerate(steps) if step.user_code), len(steps))
        scope.keys.update(job.keys[first:])
        if not recipe.cut:
            reason = data.X_print.user_code or steps[-1].user_code
            yield from self._finish(job, wants, request, runtime, reason, thorough, None)
            return

        parts = {part for part, _ in wants}
        if len(fold.test):
            parts |= {"test", "train"} if thorough else {"test"}
        # The user code's output on the training rows is needed only if the rest must be fitted.
        for outputs in (tuple(parts), (*parts, "fit")):
            head = yield replace(job, outputs=outputs, fleeting=not scope.lasting)
            steps = recipe.steps[recipe.cut :]
            reason = next(filter(None, (found.user_code for found in head.prints.values())), None)
            nonce = scope.nonce if reason else None
            tail = replace(
                job,
                steps=steps,
                keys=self._keys(combine(head.prints["fit"].key, nonce), steps),
                inputs=head.features,
                part_keys={p: head.prints[p].key for p in job.part_keys if p in head.prints},
            )
            if (yield from self._finish(tail, wants, request, runtime, reason, thorough, head)):
                return

    def _finish(
        self,
        job: Job,
        wants: list[Want],
        request: Request,
        runtime: Runtime,
        user_code: str | None,
        thorough: bool,
        head: Outcome | None,
    ) -> Generator[Job | None, Outcome, bool]:
        """Get the final estimator's responses. False if that needs features which `head` lacks."""
        key, before = job.keys[-1], head.caught if head else ()
        from_disk = False

        def adopt(response: Response) -> Response:
            return replace(response, caught=before + response.caught) if before else response

        def look_up(part: Part, method: str) -> Response | None:
            nonlocal from_disk
            found, on_disk = runtime.recall(combine(key, job.part_keys[part], method))
            from_disk |= on_disk
            return found and adopt(found)

        def missing() -> tuple[Want, ...]:
            find = None if user_code else look_up
            return tuple(want for want in wants if not settle(want, self.responses, find))

        release = None
        try:
            while (todo := missing()) or job.keep:
                if runtime.stores.chains.get(key) is None:
                    if job.inputs is not None and "fit" not in job.inputs:
                        return False
                    if runtime.shares_disk and not (user_code or release):
                        if not (release := runtime.claim(key)):
                            yield None
                        continue  # the last holder may have stored what we want
                spare: Spare = "always" if thorough and not user_code else "unless held"
                if request.many or (user_code and not self.recipe.scope.lasting):
                    spare = "never"
                outcome = yield replace(job, wants=todo, spare=spare)
                self._store(job, outcome, runtime, user_code)
                for name, response in outcome.responses.items():
                    self.responses.setdefault(name, adopt(response))
                self._count(runtime, outcome.fitted, from_disk=False)
                if request.use_model and outcome.chain:
                    self._lend(request.use_model, head, outcome)
                return True
        finally:
            if release:
                release()
        self._count(runtime, False, from_disk)
        return True

    def _store(self, job: Job, outcome: Outcome, runtime: Runtime, user_code: str | None) -> None:
        if outcome.chain and outcome.held:
            runtime.stores.chains.put(job.keys[-1], outcome.chain, outcome.chain.size)
        if user_code:
            name = type(job.steps[-1].estimator).__name__
            runtime.session.remarks.add(f"{name} is fitted for each evaluation: {user_code}.")
            return
        for (part, method), response in outcome.responses.items():
            runtime.remember(combine(job.keys[-1], job.part_keys[part], method), response)

    def _count(self, runtime: Runtime, fitted: bool, from_disk: bool) -> None:
        fits = runtime.session.fits
        if fitted:
            fits["run"] += 1
        elif not self._counted:
            fits["reused"] += 1
            fits["disk"] += from_disk
        self._counted = True

    def _lend(self, use: Callable[[Fold, Any], None], head: Outcome | None, tail: Outcome) -> None:
        chains = [outcome.chain for outcome in (head, tail) if outcome and outcome.chain]
        steps = [step for chain in chains for step in chain.steps]
        self.fit_caught = [warning for chain in chains for warning in chain.caught]
        # User code is shared with no other evaluation, and may not survive being copied.
        private = [
            fitted if step.user_code else copy.deepcopy(fitted)
            for step, fitted in zip(self.recipe.steps, steps, strict=True)
        ]
        use(self.fold, self.recipe.assemble(private))
