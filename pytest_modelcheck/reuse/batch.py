"""Completes a batch of folds in plain steps: look up, fit what is missing, store."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from typing import Any

from pytest_modelcheck.cache.fingerprint import combine
from pytest_modelcheck.fitting import tree_counts
from pytest_modelcheck.fitting.fold_run import FoldRun, Request
from pytest_modelcheck.fitting.functions import model_name
from pytest_modelcheck.fitting.job import Extras, Job, Result
from pytest_modelcheck.fitting.responses import Part, Response, Responses, find_response
from pytest_modelcheck.parallel.scheduler import Outcome, Scheduler
from pytest_modelcheck.parallel.transport import WorkerDied
from pytest_modelcheck.reuse.runtime import Runtime, runtime

__tracebackhide__ = True


@dataclass(eq=False)
class _Fit:
    """What one run lacks."""

    run: FoldRun
    whole: Job
    job: Job
    """The part of `whole` that is to run next: all of it, its head, or the steps after that."""
    head: Result | None = None
    followers: list[_Fit] = field(default_factory=list)
    """Fits that its job serves too: of the same head, or of the same ensemble with fewer trees."""

    @property
    def reusable(self) -> bool:
        """Whether the keys of `job` hold beyond the scope."""
        return not (self.head or self.run.recipe).user_code


def complete(runs: Sequence[FoldRun], request: Request) -> None:
    """Give each run what the request asks for. All must be on one data set."""
    left = [run for run in runs if run.lacks(request)]
    with runtime().working():
        runtime().progress.total += len(left)
        while left:
            with closing(_Round(request, runtime())) as this:
                left = this.complete(left)
            this.wait_for_other_processes()


class _Round:
    """One pass over the runs. A second is for fits that something else was expected to serve."""

    def __init__(self, request: Request, runtime: Runtime) -> None:
        self._request, self._runtime = request, runtime
        self._finished: set[FoldRun] = set()
        self._claims: dict[FoldRun, Callable[[], None]] = {}
        self._claimed_elsewhere: list[str] = []
        self._tree_counts = cache(lambda recipe: tree_counts.read(recipe.steps[-1]))

    def complete(self, runs: Sequence[FoldRun]) -> list[FoldRun]:
        """Returns the runs that are left."""
        jobs = (run.job(self._request, self._extras(run)) for run in runs)
        fits = [_Fit(run, job, job) for run, job in zip(runs, jobs, strict=True)]
        if missing := [fit for fit in fits if not self._look_up(fit)]:
            runtime = self._runtime
            scheduler = Scheduler(runtime.workers, runtime.stores, runs[0].data, len(missing))
            with closing(scheduler):
                for fit, outcome in self._fit(missing, scheduler):
                    self._store(fit, outcome)
        return [run for run in runs if run not in self._finished]

    def close(self) -> None:
        for release in self._claims.values():
            release()

    def wait_for_other_processes(self) -> None:
        disk = self._runtime.disk
        for key in self._claimed_elsewhere:
            if disk and (release := disk.claim(key, wait=True)):
                release()

    def _extras(self, run: FoldRun) -> Extras:
        runtime, recipe, many = self._runtime, run.recipe, self._request.many
        storable = recipe.head or not recipe.user_code
        # Whoever asks next may not have this process's fitted models to hand.
        sent_away = recipe.head and recipe.scope.shared and runtime.workers.asked_for
        elsewhere = sent_away or (runtime.shares_disk and storable)
        later: Any = "if slow" if storable else "never"
        return Extras(
            model_bytes=runtime.stores.chains.budget / run.folds,
            responses="none" if many else "cheap" if elsewhere else "cheap if no model",
            for_later_runs=later if recipe.library or recipe.user_code else "always",
            features_for_fold=many,
            user_features=recipe.scope.shared or not recipe.head,
        )

    # Looking up.

    def _look_up(self, fit: _Fit) -> bool:
        """Take what is stored under the job's keys, and say whether that finishes the run."""
        run, job, from_disk = fit.run, fit.job, False

        def find(part: Part, method: str) -> Response | None:
            nonlocal from_disk
            found, on_disk = self._runtime.recall(_key(job, part, method))
            from_disk |= on_disk
            if found and fit.head:
                self._adopt(fit, {(part, method): found})
            return found and run.responses.get((part, method), found)

        for want in job.wants if fit.reusable else ():
            find_response(want, run.responses, find)
        if run.lacks(self._request):
            fit.job = replace(job, wants=run.missing(job.wants))
            return False
        self._finish(fit, fitted=False, from_disk=from_disk)
        return True

    def _claim(self, fit: _Fit) -> bool:
        """Whether the fit is still ours to make. Under xdist, another worker may be making it."""
        disk, key = self._runtime.disk, fit.job.keys[-1]
        if not (disk and self._runtime.shares_disk and fit.reusable) or fit.run in self._claims:
            return True
        if not (release := disk.claim(key)):
            self._claimed_elsewhere.append(key)
            return False
        self._claims[fit.run] = release
        return not self._look_up(fit)  # the last holder may have stored what we want

    # Fitting.

    def _fit(self, fits: list[_Fit], scheduler: Scheduler) -> Iterator[tuple[_Fit, Outcome]]:
        # The largest fold first: it is the one on which a worker is checked.
        if self._runtime.workers.asked_for:
            fits.sort(key=lambda fit: -fit.run.fold.train_size - len(fit.run.fold.test))
        else:
            fits.sort(key=lambda fit: fit.run.fold.number)
        kinds = _grouped(fits, self._kind)
        if kinds["held"]:
            yield from scheduler.predict(kinds["held"])
        # Fold by fold, so that candidates find their common first steps still in memory.
        folds = _grouped(kinds["whole"], lambda fit: fit.run.fold.train_key).values()
        groups = chain(folds, self._after_heads(kinds["split"], scheduler))
        size = scheduler.parcel_size
        yield from scheduler.map(each for group in groups for each in self._parcels(group, size))

    def _kind(self, fit: _Fit) -> str:
        recipe, job = fit.run.recipe, fit.job
        if recipe.head:
            return "split"
        only_predicts = recipe.library and not (recipe.user_code or job.wants_model)
        return "held" if only_predicts and self._is_held(job) else "whole"

    def _is_held(self, job: Job) -> bool:
        return self._runtime.stores.chains.get(job.keys[-1]) is not None

    def _after_heads(self, fits: list[_Fit], scheduler: Scheduler) -> Iterator[list[_Fit]]:
        """Run each head once, and look up the steps after it by the features that it made."""
        for leader, head in scheduler.map(self._heads(fits)):
            group, leader.followers = [leader, *leader.followers], []
            head_job, missing = leader.job, self._tails(group, head)
            # Features of the training rows are made only if the steps after them must be fitted.
            if any(not ("fit" in (f.job.inputs or ()) or self._is_held(f.job)) for f in missing):
                again = replace(head_job, outputs=(*(head_job.outputs or ()), "fit"))
                missing = self._tails(missing, scheduler.run_here(again))
            yield missing

    def _heads(self, fits: list[_Fit]) -> Iterator[list[_Fit]]:
        def head_of(fit: _Fit) -> Hashable:
            return fit.whole.keys[len(fit.run.recipe.head) - 1], fit.run.fold.test_key

        for fold in _grouped(fits, lambda fit: fit.run.fold.train_key).values():
            for group in _grouped(fold, head_of).values():
                if ours := list(filter(self._claim, group)):
                    leader, job = ours[0], ours[0].job
                    parts = {part for fit in ours for part, _ in fit.job.wants}
                    if len(job.fold.test):
                        parts |= {"test", "train"} if job.extras.responses == "cheap" else {"test"}
                    leader.job, leader.followers = leader.run.head_job(job, sorted(parts)), ours[1:]
                    yield [leader]

    def _tails(self, fits: list[_Fit], head: Outcome) -> list[_Fit]:
        """Those that are still missing, each with a job for the steps after this head."""
        for fit in fits:
            if isinstance(head, Exception):
                self._fail(fit, head)
            else:
                fit.head, fit.job = head, fit.run.tail_job(fit.whole, head)
        return [fit for fit in fits if fit.run not in self._finished and not self._look_up(fit)]

    def _parcels(self, fits: list[_Fit], size: int) -> Iterator[list[_Fit]]:
        """One fold's fits, with those together that share their first step."""
        for related in _grouped(self._largest(fits), lambda fit: fit.job.keys[0]).values():
            for start in range(0, len(related), size):
                if ours := list(filter(self._claim, related[start : start + size])):
                    yield ours

    def _largest(self, fits: list[_Fit]) -> Iterator[_Fit]:
        """Of ensembles that differ only in their tree count, the largest answers for all."""
        if not self._request.many or self._request.use_model:
            yield from fits
            return

        def family_of(fit: _Fit) -> Hashable:
            run, ensemble = fit.run, self._tree_counts(fit.run.recipe)
            return (
                (fit.job.model[:-1], ensemble[0], run.fold.test_key, run.seed) if ensemble else fit
            )

        for family in _grouped(fits, family_of).values():
            *smaller, largest = sorted(family, key=self._trees)
            if smaller:
                counts = tuple(sorted(set(map(self._trees, smaller))))
                wants = tuple(w for w in self._request.wants if w[0] in largest.job.part_keys)
                largest.job = replace(largest.job, wants=wants, fewer_trees=counts)
                largest.followers = smaller
            yield largest

    def _trees(self, fit: _Fit) -> int:
        ensemble = self._tree_counts(fit.run.recipe)
        return int(ensemble[1]) if ensemble else 0

    # Storing.

    def _store(self, fit: _Fit, result: Outcome) -> None:
        if isinstance(result, Exception):
            return self._fail(fit, result)
        run, job = fit.run, fit.job
        if result.chain and result.chain.size <= job.extras.model_bytes:
            self._runtime.stores.chains.put(job.keys[-1], result.chain, result.chain.size)
        for (part, method), response in result.responses.items() if fit.reusable else ():
            self._runtime.remember(_key(job, part, method), response)
        self._adopt(fit, result.responses)
        for smaller in fit.followers if result.fewer_trees else ():
            self._store(smaller, Result(None, responses=result.fewer_trees[self._trees(smaller)]))
        self._finish(fit, fitted=result.fitted)
        if use := self._request.use_model:
            try:
                use(run.fold, run.assemble([r.chain for r in (fit.head, result) if r and r.chain]))
            except Exception as error:
                self._fail(fit, error)
        return None

    def _adopt(self, fit: _Fit, responses: Responses) -> None:
        """After a head, a response gains its warnings, and is also stored under the user's word."""
        for (part, method), response in responses.items():
            if fit.head:
                response = replace(response, caught=fit.head.caught + response.caught)
                if not fit.run.recipe.user_code:
                    self._runtime.remember(_key(fit.whole, part, method), response)
            fit.run.responses.setdefault((part, method), response)

    def _finish(self, fit: _Fit, *, fitted: bool, from_disk: bool = False) -> None:
        run = fit.run
        self._runtime.count(run, fitted=fitted, from_disk=from_disk, ran=fitted or bool(fit.head))
        self._release(run)

    def _release(self, run: FoldRun) -> None:
        self._runtime.progress.done += run not in self._finished
        self._finished.add(run)
        if release := self._claims.pop(run, None):
            release()

    def _fail(self, fit: _Fit, error: Exception) -> None:
        run = fit.run
        if isinstance(error, WorkerDied):
            raise WorkerDied(
                f"A worker died while fitting {model_name(run.recipe.model)} on {run.name} "
                f"({error}). The fit crashed, exited or ran out of memory. To debug it in pytest's "
                "own process, pass --modelcheck-jobs=1 and no cluster."
            )
        note = f"Raised on {run.name}, with {run.fold.train_size:,} training rows."
        if note not in getattr(error, "__notes__", ()):
            error.add_note(note)
        if not self._request.tolerant or isinstance(error, Warning):
            raise error
        run.error = error
        self._release(run)


def _key(job: Job, part: Part, method: str) -> str:
    return combine(job.keys[-1], job.part_keys[part], method)


def _grouped[T](items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
