"""Lets the largest of several ensembles answer for those that differ only in their tree count."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from pytest_modelcheck.fitting import tree_counts
from pytest_modelcheck.fitting.fold_run import FoldRun, Request
from pytest_modelcheck.fitting.job import Job, Result
from pytest_modelcheck.fitting.responses import Part, Responses, find_response


@dataclass
class _Family:
    """Such ensembles on one fold."""

    runs: list[tuple[int, FoldRun]] = field(default_factory=list)
    """The unfinished ones by rising count. Only the last is under way."""
    read_off: dict[int, Responses] = field(default_factory=dict)
    part_keys: Mapping[Part, str] = field(default_factory=dict)
    """The features that those responses are to."""


class LargestFirst:
    """Each run begins when the next larger one has finished, and then seldom needs a fit."""

    def __init__(self, runs: Sequence[FoldRun], request: Request) -> None:
        self._wants = request.wants
        self._family: dict[FoldRun, _Family] = {}
        families: dict[object, _Family] = defaultdict(_Family)
        read = cache(lambda recipe: tree_counts.read(recipe.steps[-1]))
        for run in runs if request.many and not request.use_model else ():
            if found := read(run.recipe):
                before = tuple(step.key for step in run.recipe.steps[:-1])
                family = families[before, found[0], run.fold.train_key, run.fold.test_key, run.seed]
                family.runs.append((found[1], run))
                self._family[run] = family
        for family in families.values():
            family.runs.sort(key=lambda member: member[0])

    def may_begin(self, run: FoldRun) -> bool:
        return run not in self._family or self._family[run].runs[-1][1] is run

    def answer(self, run: FoldRun, job: Job) -> Result | None:
        """The job's result, if a larger ensemble has given all that it asks for."""
        family = self._family.get(run)
        if not family or job.outputs is not None or job.part_keys != family.part_keys:
            return None
        known = family.read_off.get(family.runs[-1][0], {})
        complete = all(find_response(want, known) for want in job.wants)
        return Result(None, responses=known) if complete else None

    def widened(self, run: FoldRun, job: Job) -> Job:
        """The job, made to answer for the smaller counts too."""
        family = self._family.get(run)
        if not family or job.outputs is not None or len(family.runs) == 1:
            return job
        family.read_off, family.part_keys = {}, job.part_keys
        return replace(
            job,
            wants=tuple(want for want in self._wants if want[0] in job.part_keys),
            fewer_trees=tuple(sorted({count for count, _ in family.runs[:-1]})),
        )

    def note(self, run: FoldRun, result: Result) -> None:
        if result.fewer_trees:
            self._family[run].read_off = result.fewer_trees

    def finish(self, run: FoldRun) -> FoldRun | None:
        """Returns the run that may now begin."""
        if not (family := self._family.pop(run, None)):
            return None
        family.runs.pop()
        return family.runs[-1][1] if family.runs else None
