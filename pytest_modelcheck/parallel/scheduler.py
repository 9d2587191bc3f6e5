"""Runs a batch of folds, here or on workers.

Each fold has a plan, which yields the jobs that it needs. They go into a queue, and each result is
sent back to its plan. Plans only ever run in the test's thread.

Under `auto` the test's own process starts on the jobs at once. Workers start in the background
only if the batch proves long and leaves cores idle, and take jobs once they are ready. So
nothing ever waits for a worker to start.

Predictions from models that are already in this process are made in threads, since sending a
fitted model away takes about as long as asking it.
"""

from __future__ import annotations

import os
import pickle
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import cast
from weakref import WeakKeyDictionary

from pytest_modelcheck.data import tables
from pytest_modelcheck.fitting.fold_run import FoldRun, Plan, Request
from pytest_modelcheck.fitting.functions import model_name
from pytest_modelcheck.fitting.isolation import one_blas_thread, thread_limit
from pytest_modelcheck.fitting.job import Job, Result, execute, predict_together
from pytest_modelcheck.fitting.runtime import Runtime
from pytest_modelcheck.parallel.cluster import DaskPool
from pytest_modelcheck.parallel.job_queue import JobQueue, Pending
from pytest_modelcheck.parallel.largest_first import LargestFirst
from pytest_modelcheck.parallel.processes import LocalPool
from pytest_modelcheck.parallel.witness import Witnesses
from pytest_modelcheck.parallel.workers import Pool, WorkerDied, pack

__tracebackhide__ = True

_START_SECONDS = 3.0
"""Twice what a worker takes to import the libraries, which slows the test's process meanwhile."""
_SMALLEST_JOB_SECONDS = 0.015
_SMALL_ROWS, _SMALL_COLUMNS = 2000, 100
_WORKER_BYTES = 300 * 10**6

_pools: WeakKeyDictionary[Runtime, Pool] = WeakKeyDictionary()


def run(runs: Sequence[FoldRun], request: Request, runtime: Runtime) -> None:
    """All the runs must be on one data set."""
    with runtime.working():
        _Batch(runs, request, runtime).run()


def _pool(runtime: Runtime) -> Pool:
    """Workers last the whole run."""
    if runtime not in _pools:
        address, memory = runtime.settings.dask, runtime.settings.memory // 4
        _pools[runtime] = LocalPool(memory) if address is None else DaskPool(address, memory)
        runtime.session.cleanup.callback(_pools[runtime].close)
    return _pools[runtime]


def _death(run: FoldRun, cause: WorkerDied) -> str:
    return (
        f"A worker died while fitting {model_name(run.recipe.model)} on {run.name} ({cause}). "
        "The fit crashed, exited or ran out of memory. To debug it in pytest's own process, "
        "pass --modelcheck-jobs=1 and no cluster."
    )


class _Batch:
    def __init__(self, runs: Sequence[FoldRun], request: Request, runtime: Runtime) -> None:
        self.runtime, self.data = runtime, runs[0].data
        if runtime.sends_user_code:  # the first fold is the witness, and should see the most rows
            runs = sorted(runs, key=lambda run: -run.fold.train_size - len(run.fold.test))
        self.plans = {run: run.plan(request, runtime) for run in runs}
        self.ensembles = LargestFirst(runs, request)
        self.waiting = deque(
            (run, plan) for run, plan in self.plans.items() if self.ensembles.may_begin(run)
        )
        """Plans that have not begun, or that wait for a fit which another process is making."""
        self.unfinished = len(self.waiting)
        """Ensembles that one fit may serve count as one."""
        self.fitted_here = 0
        self.queue = JobQueue(workers_only=runtime.sends_user_code)
        self.witnesses = Witnesses()
        self.threads_each = 1
        self.may_use_threads = runtime.settings.jobs != 1 and runtime.cores > 1 and not request.many
        # Candidates travel several at a time, and their fitted models do not come back.
        self.smallest_job = _SMALLEST_JOB_SECONDS / (5 if request.many else 1)
        shape: tuple[int, ...] = getattr(self.data.X, "shape", ())
        small = len(shape) == 2 and shape[0] <= _SMALL_ROWS and shape[1] <= _SMALL_COLUMNS
        # On small data, waking BLAS threads takes several times as long as the arithmetic. And
        # where there are folds enough, workers make better use of the cores.
        by_folds = runtime.settings.jobs is None and len(runs) >= runtime.cores
        self.one_blas_thread = runtime.cores > 1 and (small or by_folds)
        # A plan under way may hold a lock or a fold's features, and then only a few begin at once.
        self.holding = runtime.shares_disk or any(run.recipe.cut for run in runs)
        self.most_under_way = 1 if self.holding else len(runs)

    def run(self) -> None:
        self.runtime.progress.total += len(self.plans)
        planned_workers = False
        try:
            while self.unfinished:
                self._collect()
                self._begin()
                if not planned_workers and self.unfinished > len(self.waiting):
                    planned_workers = True
                    self._plan_workers()
                elif self.unfinished and (pending := self.queue.take()):
                    self._execute(pending)
        finally:
            for worker in self.queue.close():
                _pool(self.runtime).stop(worker)
            with suppress(Exception):  # after Ctrl-C or an error, keep what did finish
                self._collect()
            for plan in self.plans.values():
                plan.close()

    def _begin(self) -> None:
        """Give each waiting plan one turn, while there is room."""
        tried: set[FoldRun] = set()
        while self.waiting and self.unfinished - len(self.waiting) < self.most_under_way:
            if (run := self.waiting[0][0]) in tried:
                break
            tried.add(run)
            self._resume(*self.waiting.popleft(), None)

    def _resume(self, run: FoldRun, plan: Plan, result: Result | Exception | None) -> None:
        """Run the plan up to its next job."""
        try:
            if isinstance(result, Exception):
                job = plan.throw(result)
            elif result:
                self.ensembles.note(run, result)
                job = plan.send(result)
            else:
                job = next(plan)
        except StopIteration:
            self.runtime.progress.done += 1
            if smaller := self.ensembles.finish(run):
                self.waiting.appendleft((smaller, self.plans[smaller]))
            else:
                self.unfinished -= 1
            return
        if job is None:
            self.waiting.append((run, plan))
        elif message := self.runtime.fatal_jobs.get(job.keys[-1]):
            raise WorkerDied(message)
        elif answer := self.ensembles.answer(run, job):
            self._resume(run, plan, answer)
        else:
            job = self.ensembles.widened(run, job)
            self.queue.put(Pending(run, plan, job), portable=self._portable(job))

    def _portable(self, job: Job) -> bool:
        if self.runtime.stores.chains.get(job.keys[-1]) or self.data.X_fingerprint.user_code:
            return False
        if self.data.params and self.data.fit_extras.user_code:
            return False
        trusted = self.runtime.sends_user_code and self.witnesses.agreed(job) is not False
        return job.library or (trusted and not job.wants_model)

    def _execute(self, pending: Pending) -> None:
        job = pending.job
        portable, later = self._portable(job), self._only_predicts(job)
        began, cpu_began = time.perf_counter(), time.process_time()
        result: Result | Exception
        try:
            with self._threads(job):
                result = execute(job, self.runtime.stores)
        except Exception as error:
            result = error
        self.fitted_here += job.outputs is None
        seconds, cpu = time.perf_counter() - began, time.process_time() - cpu_began
        self.runtime.portable_seconds += portable * seconds
        if self.witnesses.is_witness(pending):
            self._compare(pending, result)
        self._resume(pending.run, pending.plan, result)
        if later and isinstance(result, Result) and self.may_use_threads:
            quiet = not any(response.caught for response in result.responses.values())
            if quiet and _SMALLEST_JOB_SECONDS < cpu < 1.5 * seconds:  # slow, and on one core
                self._predict_in_threads()

    def _only_predicts(self, job: Job) -> bool:
        """Whether library steps that are fitted already, and held here, can do the job."""
        held = self.runtime.stores.chains.get(job.keys[-1]) is not None
        plain = job.library and not self.data.X_fingerprint.user_code
        return held and plain and job.outputs is None and not job.wants_model

    def _predict_in_threads(self) -> None:
        threads = self.runtime.settings.jobs or self.runtime.cores
        threads = min(threads, self._room_for_workers() + 1)
        if threads < 2 or not (taken := self.queue.take_all(self._only_predicts)):
            return
        with self._threads(taken[0].job):
            results = predict_together([p.job for p in taken], self.runtime.stores, threads)
        self.may_use_threads = results is not None
        for number, pending in enumerate(taken):
            if results:
                self._resume(pending.run, pending.plan, results[number])
            else:
                self.queue.put(pending, portable=False)

    def _threads(self, job: Job) -> AbstractContextManager[object]:
        if self.queue.workers:
            return thread_limit(self.threads_each)
        return one_blas_thread() if job.library and self.one_blas_thread else nullcontext()

    def _compare(self, witness: Pending, result: Result | Exception) -> None:
        self.queue.returned += self.witnesses.compare(witness, result)
        if not self.witnesses.agreed(witness.job):
            self.queue.keep_here(lambda job: self.witnesses.agreed(job) is False)
            if isinstance(result, Result):
                name = model_name(witness.job.steps[-1].estimator)
                self.runtime.session.remarks.add(
                    f"{name} was fitted in the test's process, since a worker did not give the "
                    "same results. It is patched, is unseeded, or reads something local."
                )

    def _collect(self) -> None:
        """Act on what workers have answered."""
        while self.queue.returned:
            pending = self.queue.returned.popleft()
            answer, agreed = pending.answer, self.witnesses.agreed(pending.job)
            if isinstance(answer, WorkerDied):
                raise WorkerDied(self.runtime.fatal_jobs[pending.job.keys[-1]])
            if answer is None or agreed is False or self.witnesses.is_witness(pending):
                self.queue.put(pending, portable=False)
            elif agreed:
                self._resume(pending.run, pending.plan, answer)
            else:
                self.witnesses.hold(pending)

    def _plan_workers(self) -> None:
        runtime, jobs = self.runtime, self.runtime.settings.jobs
        if runtime.settings.dask is not None:
            count = cast(DaskPool, _pool(runtime)).count_workers()
        elif self.unfinished > 1 and jobs != 1:
            count = min(jobs or runtime.cores - 1, self.unfinished)
        else:
            count = 0
        self.most_under_way = max(self.most_under_way, 2 * count + 1)
        if count and not runtime.sends_user_code:
            threading.Thread(target=self._start_workers_if_they_pay, daemon=True).start()
        elif count and (self.queue.portable or self.holding):
            self._start_workers(count, max(1, runtime.cores // count))

    def _start_workers_if_they_pay(self) -> None:
        """Watch the first jobs, and start as many workers as there are idle cores."""
        runtime = self.runtime
        began, cpu_began = time.perf_counter(), time.process_time()
        while not self.queue.closed.wait(0.05):
            elapsed = time.perf_counter() - began
            each = elapsed / max(self.fitted_here, 1)
            # Workers last the whole run, so earlier batches count towards their start.
            ahead = each * (self.unfinished - 1)
            pays = ahead + runtime.portable_seconds > _START_SECONDS
            if not (self.queue.portable and pays and each > self.smallest_job and ahead > 0.05):
                continue
            # Near 0, the model is waiting on processes of its own, or the machine is busy.
            threads = round((time.process_time() - cpu_began) / elapsed)
            idle = runtime.cores // threads - 1 if threads else 0
            if (count := min(idle, self.unfinished - 1, self._room_for_workers())) > 0:
                self._start_workers(count, runtime.cores // (count + 1))
                break

    def _room_for_workers(self) -> int:
        try:
            memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        except (AttributeError, ValueError):
            return self.unfinished
        with suppress(OSError, ValueError), open("/sys/fs/cgroup/memory.max") as limit:
            memory = min(memory, int(limit.read()))
        each = _WORKER_BYTES + 4 * tables.size(self.data.X)
        return memory // 2 // self.runtime.settings.siblings // each - 1

    def _start_workers(self, count: int, threads_each: int) -> None:
        pool, self.threads_each, self.queue.workers = _pool(self.runtime), threads_each, count
        for worker in range(count):
            threading.Thread(target=self._feed, args=(pool, worker), daemon=True).start()

    def _feed(self, pool: Pool, worker: int) -> None:
        """Keep one worker busy. What it cannot do goes back to the test's thread."""
        queue, taken = self.queue, []
        try:
            pool.prepare(worker, self.data, lambda: not queue.closed.is_set())
            while taken := queue.take_for(worker):
                for pending in taken:
                    self.witnesses.consider(pending)
                packed = pack([pending.job for pending in taken])
                answers = pickle.loads(pool.run(worker, self.data, packed, self.threads_each))
                for pending, answer in zip(taken, answers, strict=True):
                    pending.answer = answer
                queue.give_back(worker, taken)
        except Exception as error:
            if queue.closed.is_set():
                return
            if taken and isinstance(error, WorkerDied):
                for pending in taken:
                    pending.answer = error
                    self.runtime.fatal_jobs[pending.job.keys[-1]] = _death(pending.run, error)
            else:
                cause = f"{type(error).__name__}: {error}".splitlines()[0][:160]
                remark = f"Some fits ran in the test's process instead ({cause})."
                self.runtime.session.remarks.add(remark)
            pool.stop(worker)
        finally:
            queue.give_back(worker, taken, leaving=True)
