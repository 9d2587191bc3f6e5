"""Shows whether workers run the user code that the test sees.

A worker may miss a patch, a file or a database, and no look at the code can rule that out. So one
fold of each model, its witness, is fitted again in the test's process. The workers' other folds
count only if the two agree bit for bit.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from pytest_modelcheck.fitting.job import Job, Result
from pytest_modelcheck.parallel.job_queue import Pending


def model_of(job: Job) -> tuple[str, ...]:
    return tuple(step.key for step in job.steps)


class Witnesses:
    """Those of one batch. The next batch may run under other patches."""

    def __init__(self) -> None:
        self._chosen: dict[tuple[str, ...], Pending] = {}
        self._agreed: dict[tuple[str, ...], bool] = {}
        self._held: dict[tuple[str, ...], list[Pending]] = defaultdict(list)

    def consider(self, pending: Pending) -> None:
        """The first job of a model to leave for a worker is its witness."""
        job = pending.job
        if not job.library and self._chosen.setdefault(model_of(job), pending) is pending:
            pending.job = replace(job, keep=replace(job.keep, responses="all"))

    def is_witness(self, pending: Pending) -> bool:
        return self._chosen.get(model_of(pending.job)) is pending

    def agreed(self, job: Job) -> bool | None:
        """Whether a worker's result for this job counts. None until the witness has run here."""
        return job.library or self._agreed.get(model_of(job))

    def hold(self, pending: Pending) -> None:
        self._held[model_of(pending.job)].append(pending)

    def compare(self, witness: Pending, here: Result | Exception) -> list[Pending]:
        """Decide on the witness's model, and return the jobs that were held for that."""
        there, model = witness.answer, model_of(witness.job)
        self._agreed[model] = (
            isinstance(here, Result) and isinstance(there, Result) and here.key() == there.key()
        )
        return self._held.pop(model, [])
