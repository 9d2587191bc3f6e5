"""Runs the jobs of one batch, here or on workers.

Each parcel of jobs has a standard `Future`, and one thread for each worker takes parcels from a
queue. Under `auto` the test's thread cancels a future to do its parcel itself, so nothing ever
waits for a worker to start. Workers start only if the batch proves long and leaves cores idle.
"""

import pickle
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import islice
from queue import SimpleQueue
from typing import Any, Protocol

from pytest_modelcheck.fitting.execution import execute, predict_together
from pytest_modelcheck.fitting.functions import model_name
from pytest_modelcheck.fitting.isolation import one_blas_thread, thread_limit
from pytest_modelcheck.fitting.job import Job, Result, Stores
from pytest_modelcheck.parallel.transport import Pool, WorkerDied, pack
from pytest_modelcheck.parallel.workers import Workers
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True

_START_SECONDS = 3.0
"""Twice what a worker takes to import the libraries, which slows the test's process meanwhile."""
_SMALLEST_JOB_SECONDS = 0.015
_SMALL_ROWS, _SMALL_COLUMNS = 2000, 100


class HasJob(Protocol):
    job: Job


Outcome = Result | Exception


@dataclass(eq=False)
class _Parcel:
    """Jobs that run in one place, since they share their first steps."""

    items: Sequence[Any]
    future: Future[bytes] | None = None
    """Of its pickled results. None if it must run here."""
    checks: dict[tuple[str, ...], Job] = field(default_factory=dict)
    """For each model with user code that it is the first to take to a worker, that job."""


class Scheduler:
    def __init__(self, workers: Workers, stores: Stores, data: Dataset, jobs: int) -> None:
        """`jobs` is about how many there will be."""
        self._workers, self._stores, self._data, self._jobs = workers, stores, data, jobs
        self._most = workers.most(jobs)
        self._queue: SimpleQueue[_Parcel | None] = SimpleQueue()
        self._over = threading.Event()
        self._started = False
        self._feeders: set[int] = set()
        self._busy: set[int] = set()
        self._threads_each = self._done_here = 0
        self._agreed: dict[tuple[str, ...], bool | None] = {}
        """Whether a worker runs a model's user code as the test does. None while being checked."""
        shape: tuple[int, ...] = getattr(data.X, "shape", ())
        small = len(shape) == 2 and shape[0] <= _SMALL_ROWS and shape[1] <= _SMALL_COLUMNS
        # On small data, waking BLAS threads takes several times as long as the arithmetic. And
        # where there are folds enough, workers make better use of the cores.
        by_folds = workers.settings.jobs is None and jobs >= workers.cores
        self._one_blas_thread = workers.cores > 1 and (small or by_folds)
        self.parcel_size = -(-jobs // (4 * self._most + 4))
        """The most jobs that should travel together."""

    def close(self) -> None:
        self._over.set()
        for _ in range(self._most):
            self._queue.put(None)
        for worker in list(self._busy):
            self._workers.pool.stop(worker)

    def map[T: HasJob](self, parcels: Iterable[Sequence[T]]) -> Iterator[tuple[T, Outcome]]:
        """Each item with what came of its job, as they finish.

        Only a few parcels are drawn ahead, since one may hold a lock or a fold's features.
        """
        source, pending = iter(parcels), list[_Parcel]()
        while True:
            pending += map(self._submit, islice(source, 2 * self._most + 1 - len(pending)))
            if not pending:
                return
            if parcel := next(filter(self._has_returned, pending), None):
                pending.remove(parcel)
                yield from self._collect(parcel)
            elif parcel := self._take(pending):
                pending.remove(parcel)
                yield from ((item, self.run_here(item.job)) for item in parcel.items)
            else:
                running = [p.future for p in pending if p.future and not p.future.done()]
                wait(running, 0.1, FIRST_COMPLETED)

    def run_here(self, job: Job) -> Outcome:
        if cause := self._workers.fatal_jobs.get(job.keys[-1]):
            return WorkerDied(cause)
        portable, began = self._is_portable(job), time.perf_counter()
        try:
            with self._threads(job):
                return execute(job, self._stores)
        except Exception as error:
            return error
        finally:
            self._done_here += job.outputs is None
            self._workers.portable_seconds += portable * (time.perf_counter() - began)

    def predict[T: HasJob](self, items: Sequence[T]) -> Iterator[tuple[T, Outcome]]:
        """Jobs of library models that are held here: sending one away takes as long as asking it.

        If the first is slow and keeps to one core, the others run in threads.
        """
        first, *others = items
        began, cpu_began = time.perf_counter(), time.process_time()
        outcome = self.run_here(first.job)
        seconds, cpu = time.perf_counter() - began, time.process_time() - cpu_began
        yield first, outcome
        workers, results = self._workers, None
        threads = min(workers.settings.jobs or workers.cores, workers.cores)
        if others and threads > 1 and _SMALLEST_JOB_SECONDS < cpu < 1.5 * seconds:
            threads = max(1, min(threads, workers.room(self._data) + 1))
            with self._threads(first.job):
                results = predict_together([item.job for item in others], self._stores, threads)
        yield from zip(others, results or (self.run_here(i.job) for i in others), strict=True)

    def _threads(self, job: Job) -> AbstractContextManager[object]:
        if self._feeders:
            return thread_limit(self._threads_each)
        return one_blas_thread() if job.library and self._one_blas_thread else nullcontext()

    def _is_portable(self, job: Job) -> bool:
        data = self._data
        if self._stores.chains.get(job.keys[-1]) or job.keys[-1] in self._workers.fatal_jobs:
            return False
        if data.X_fingerprint.user_code or (data.params and data.fit_extras.user_code):
            return False
        trusted = self._workers.asked_for and self._agreed.get(job.model) is not False
        return job.library or (trusted and not job.wants_model)

    def _submit[T: HasJob](self, items: Sequence[T]) -> _Parcel:
        parcel = _Parcel(items)
        if not (self._most and all(self._is_portable(item.job) for item in items)):
            return parcel
        for item in items:
            if not item.job.library and (model := item.job.model) not in self._agreed:
                self._agreed[model] = None
                item.job = replace(item.job, extras=replace(item.job.extras, responses="all"))
                parcel.checks[model] = item.job
        parcel.future = Future()
        self._queue.put(parcel)
        if not self._started:
            self._started = True
            if self._workers.asked_for:
                self._start(self._most, max(1, self._workers.cores // self._most))
            else:
                threading.Thread(target=self._start_if_it_pays, daemon=True).start()
        return parcel

    def _take(self, pending: list[_Parcel]) -> _Parcel | None:
        """One for the test's thread: one that must run here, or else one that no worker has."""
        if parcel := next((parcel for parcel in pending if parcel.future is None), None):
            return parcel
        if self._workers.asked_for and self._feeders:
            return None
        parcel = next((p for p in pending if p.future and p.future.cancel()), None)
        self._agreed |= dict.fromkeys(parcel.checks if parcel else (), False)
        return parcel

    def _has_returned(self, parcel: _Parcel) -> bool:
        """And does not wait for the check of one of its models."""
        unchecked = (i.job.model for i in parcel.items if self._agreed.get(i.job.model, 0) is None)
        return bool(
            parcel.future and parcel.future.done() and set(unchecked) <= parcel.checks.keys()
        )

    def _collect(self, parcel: _Parcel) -> Iterator[tuple[Any, Outcome]]:
        """What a worker could not do runs here, unless it killed the worker."""
        assert parcel.future
        results: list[Result | None] = [None] * len(parcel.items)
        if (error := parcel.future.exception()) is None:
            results = pickle.loads(parcel.future.result())
        elif isinstance(error, WorkerDied):
            self._workers.fatal_jobs |= {item.job.keys[-1]: str(error) for item in parcel.items}
        for item, there in zip(parcel.items, results, strict=True):
            job: Job = item.job
            if parcel.checks.get(job.model) is job:
                yield item, self._check(job, there)
            elif there and (job.library or self._agreed[job.model]):
                yield item, there
            else:
                yield item, self.run_here(job)

    def _check(self, job: Job, there: Result | None) -> Outcome:
        """A worker may miss a patch, a file or a database, and no look at the code rules that out.

        So one fold of each model is fitted here too, once a worker has survived it. The workers'
        other folds count only if the two agree bit for bit.
        """
        here = self.run_here(job)
        agreed = isinstance(here, Result) and there is not None and here.key() == there.key()
        self._agreed[job.model] = agreed
        if isinstance(here, Result) and not agreed:
            self._workers.session.remarks.add(
                f"{model_name(job.steps[-1].estimator)} was fitted in the test's process, since a "
                "worker did not give the same results. It is patched, is unseeded, or reads "
                "something local."
            )
        return here

    def _start_if_it_pays(self) -> None:
        workers = self._workers

        def pays(elapsed: float) -> bool:
            each = elapsed / max(self._done_here, 1)
            ahead = each * (self._jobs - self._done_here - 1)
            # Workers last the whole run, so earlier batches count towards their start.
            repaid = ahead + workers.portable_seconds > _START_SECONDS
            return repaid and each * self.parcel_size > _SMALLEST_JOB_SECONDS and ahead > 0.05

        if idle := workers.idle_cores(self._over, pays):
            count = max(0, min(idle, self._most, workers.room(self._data)))
            self._start(count, workers.cores // (count + 1))

    def _start(self, count: int, threads_each: int) -> None:
        pool, self._threads_each = self._workers.pool, threads_each
        self._feeders.update(range(count))
        for worker in range(count):
            threading.Thread(target=self._feed, args=(pool, worker), daemon=True).start()

    def _feed(self, pool: Pool, worker: int) -> None:
        """Keep one worker busy, until the batch is over or something goes wrong with it."""
        future = None
        try:
            pool.prepare(worker, self._data, lambda: not self._over.is_set())
            while (parcel := self._queue.get()) and not self._over.is_set():
                if parcel.future and parcel.future.set_running_or_notify_cancel():
                    future = parcel.future
                    self._busy.add(worker)
                    packed = pack([item.job for item in parcel.items])
                    results = pool.run(worker, self._data, packed, self._threads_each)
                    self._busy.discard(worker)
                    future.set_result(results)
                    future = None
        except Exception as error:
            self._busy.discard(worker)
            if self._over.is_set():
                return
            pool.stop(worker)
            if not (future and isinstance(error, WorkerDied)):
                cause = f"{type(error).__name__}: {error}".splitlines()[0][:160]
                remark = f"Some fits ran in the test's process instead ({cause})."
                self._workers.session.remarks.add(remark)
            if future:
                future.set_exception(error)
        finally:
            self._feeders.discard(worker)
