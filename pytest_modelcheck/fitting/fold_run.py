"""One model on one fold: looks up what is known, and asks for jobs to make the rest."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from pytest_modelcheck.cache.fingerprint import combine, fingerprint
from pytest_modelcheck.fitting.functions import model_name
from pytest_modelcheck.fitting.isolation import Caught, error_filters
from pytest_modelcheck.fitting.job import Job, Keep, Result, filters_for
from pytest_modelcheck.fitting.recipe import Recipe, Step
from pytest_modelcheck.fitting.responses import Part, Response, Responses, Want, find_response
from pytest_modelcheck.fitting.runtime import Runtime
from pytest_modelcheck.folds.folds import Fold
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True

Plan: TypeAlias = Generator[Job | None, Result, None]
"""Yields a job and is sent its result. Yields None to wait while another process has the fit."""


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
        self.spare: Literal["cheap", "all"] | None = None
        """For user code that may be reused: the responses to make besides those asked for."""
        self.evidence: dict[str, str] = {}
        """Digests of what its user code gave: the features, or else the responses."""
        self.seconds = self.user_seconds = 0.0
        """How long its fit took, and the part of that up to the end of the user code."""
        self.filters = error_filters()
        self._counted = False

    @property
    def name(self) -> str:
        return f"fold {self.fold.number + 1}" + (f" of {self.folds}" if self.folds > 1 else "")

    def lacks(self, request: Request) -> bool:
        known = all(find_response(want, self.responses) for want in request.wants)
        return bool(request.use_model) or not known

    def plan(self, request: Request, runtime: Runtime) -> Plan:
        try:
            yield from self._work(request, runtime)
        except Exception as error:
            error.add_note(f"Raised on {self.name}, with {self.fold.train_size:,} training rows.")
            if not request.tolerant or isinstance(error, Warning):
                raise
            self.error = error

    @property
    def _source(self) -> str:
        found = self.data.X_fingerprint
        return combine(found.key, self.recipe.scope.nonce if found.user_code else None)

    @property
    def key(self) -> str:
        """Of the whole fitted model. It lasts beyond the scope only if there is no user code."""
        return self._keys(self._source, self.recipe.steps)[-1]

    def _timed(self, job: Job) -> Generator[Job, Result, Result]:
        began = time.perf_counter()
        result = yield job
        seconds = self.recipe.scope.seconds.setdefault(job.keys[-1], time.perf_counter() - began)
        if job.inputs is None:
            self.user_seconds = seconds
        self.seconds = seconds + (0 if job.inputs is None else self.user_seconds)
        return result

    def _keys(self, source: str, steps: Sequence[Step]) -> tuple[str, ...]:
        keys = [combine(source, self.data.target.key, self.fold.train_key, self.seed)]
        for step in steps:
            keys.append(combine(keys[-1], step.key, filters_for(step, self.filters)))
        return tuple(keys[1:])

    def _keep(self, request: Request, runtime: Runtime) -> Keep:
        lasting = self.recipe.scope.lasting
        # Whoever asks next may not have this process's fitted models to hand.
        elsewhere = runtime.shares_disk or (lasting and runtime.sends_user_code and self.recipe.cut)
        return Keep(
            model_bytes=runtime.stores.chains.budget / self.folds,
            responses="none" if request.many else "cheap" if elsewhere else "cheap if no model",
            features_for_fold=request.many,
        )

    def _work(self, request: Request, runtime: Runtime) -> Plan:
        recipe, data, fold, scope = self.recipe, self.data, self.fold, self.recipe.scope
        source, steps = self._source, recipe.steps[: recipe.cut or None]
        job = Job(
            data,
            fold,
            steps,
            self._keys(source, steps),
            {"test": combine(source, fold.test_key), "train": combine(source, fold.train_key)},
            self.seed,
            scope.config,
            recipe.pairwise,
            self.filters,
            self._keep(request, runtime),
            wants=tuple(want for want in request.wants if not find_response(want, self.responses)),
            wants_model=request.use_model is not None,
        )
        first = next((i for i, step in enumerate(steps) if step.user_code), len(steps))
        scope.keys.update(job.keys[first:])
        if recipe.cut:
            yield from self._in_two_parts(job, request, runtime)
        else:
            user_code = data.X_fingerprint.user_code or steps[-1].user_code
            yield from self._respond(job, request, runtime, user_code, None)

    def _in_two_parts(self, job: Job, request: Request, runtime: Runtime) -> Plan:
        """Run the steps up to the last user code, and look up the rest by what those made."""
        scope, rest = self.recipe.scope, self.recipe.steps[self.recipe.cut :]
        parts = {part for part, _ in job.wants}
        if len(self.fold.test):
            parts |= {"test", "train"} if job.keep.responses == "cheap" else {"test"}
        shown = (*parts, "train") if self.spare == "all" else tuple(parts)
        keep = replace(job.keep, user_features=scope.lasting)
        # The user code's output on the training rows is needed only if the rest must be fitted.
        for outputs in (shown, (*shown, "fit")):
            head = yield from self._timed(replace(job, outputs=outputs, keep=keep))
            self.evidence |= {part: made.key for part, made in head.prints.items()}
            user_code = next(filter(None, (made.user_code for made in head.prints.values())), None)
            source = combine(head.prints["fit"].key, scope.nonce if user_code else None)
            tail = replace(
                job,
                steps=rest,
                keys=self._keys(source, rest),
                inputs=head.features,
                part_keys={p: head.prints[p].key for p in job.part_keys if p in parts},
            )
            if (yield from self._respond(tail, request, runtime, user_code, head)):
                return

    def _respond(
        self,
        job: Job,
        request: Request,
        runtime: Runtime,
        user_code: str | None,
        head: Result | None,
    ) -> Generator[Job | None, Result, bool]:
        """Get the final estimator's responses. False if that needs features which `head` lacks."""
        key, before = job.keys[-1], head.caught if head else ()
        from_disk = False
        if self.spare:
            job = replace(job, keep=replace(job.keep, responses="cheap" if head else self.spare))
        elif user_code and job.keep.responses != "none":  # only this evaluation could use them
            more: Any = "cheap if no model" if self.recipe.scope.lasting else "none"
            job = replace(job, keep=replace(job.keep, responses=more))

        def adopt(response: Response) -> Response:
            return replace(response, caught=before + response.caught) if before else response

        def look_up(part: Part, method: str) -> Response | None:
            nonlocal from_disk
            found, on_disk = runtime.recall(combine(key, job.part_keys[part], method))
            from_disk |= on_disk
            return found and adopt(found)

        def missing() -> tuple[Want, ...]:
            find = None if user_code else look_up
            return tuple(
                want for want in job.wants if not find_response(want, self.responses, find)
            )

        release = None
        try:
            while (wants := missing()) or job.wants_model:
                if runtime.stores.chains.get(key) is None:
                    if job.inputs is not None and "fit" not in job.inputs:
                        return False
                    if runtime.disk and runtime.shares_disk and not (user_code or release):
                        if not (release := runtime.disk.claim(key)):
                            yield None
                        continue  # the last holder may have stored what we want
                result = yield from self._timed(replace(job, wants=wants))
                self._store(job, result, runtime, user_code)
                for name, response in result.responses.items():
                    self.responses.setdefault(name, adopt(response))
                    if self.spare and not head:
                        self.evidence[" ".join(name)] = fingerprint(response.values).key
                self.count(runtime, result.fitted, from_disk=False)
                if request.use_model and result.chain:
                    self._lend(request.use_model, head, result)
                return True
        finally:
            if release:
                release()
        self.count(runtime, False, from_disk)
        return True

    def _store(self, job: Job, result: Result, runtime: Runtime, user_code: str | None) -> None:
        if result.chain and result.chain.size <= job.keep.model_bytes:
            runtime.stores.chains.put(job.keys[-1], result.chain, result.chain.size)
        if user_code:
            if job.steps[-1].user_code is None:  # so the data is to blame
                name = model_name(job.steps[-1].estimator)
                runtime.session.remarks.add(f"{name} is fitted for each evaluation: {user_code}.")
            return
        for (part, method), response in result.responses.items():
            runtime.remember(combine(job.keys[-1], job.part_keys[part], method), response)

    def count(self, runtime: Runtime, fitted: bool, from_disk: bool) -> None:
        fits = runtime.session.fits
        if fitted:
            fits["run"] += 1
        elif not self._counted:
            fits["reused"] += 1
            fits["disk"] += from_disk
        self._counted = True

    def on_other_rows(self, rows: Array) -> FoldRun:
        """The same fit, with these rows held out."""
        twin = FoldRun(self.recipe, self.data, replace(self.fold, test=rows), self.folds, 0)
        twin.seed, twin.filters, twin.spare, twin._counted = self.seed, self.filters, "cheap", True
        return twin

    def _lend(self, use: Callable[[Fold, Any], None], head: Result | None, tail: Result) -> None:
        chains = [result.chain for result in (head, tail) if result and result.chain]
        steps = [step for chain in chains for step in chain.steps]
        self.fit_caught = [warning for chain in chains for warning in chain.caught]
        # User code is shared with no other evaluation, and may not survive being copied.
        private = [
            fitted if step.user_code else copy.deepcopy(fitted)
            for step, fitted in zip(self.recipe.steps, steps, strict=True)
        ]
        use(self.fold, self.recipe.assemble(private))
