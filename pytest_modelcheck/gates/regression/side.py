"""The model as it is now: judged against an entry of the same exam, and made into an entry."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pytest_modelcheck.analysis.comparison import Comparison
from pytest_modelcheck.baselines import changes
from pytest_modelcheck.baselines.entry import Entry, Scores
from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.core.text import apart, listing, number
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import Paired, paired_scores
from pytest_modelcheck.evaluations.refits import refit_sd_between, refit_spread, repeated
from pytest_modelcheck.fitting import parameters
from pytest_modelcheck.gates.comparisons.blame import causes, traces
from pytest_modelcheck.gates.comparisons.drops import Drop, DropLimits
from pytest_modelcheck.gates.comparisons.pair import Pair
from pytest_modelcheck.gates.regression import examples, snapshot
from pytest_modelcheck.metrics.base import Metric


@dataclass(frozen=True)
class Question:
    """What one gate asks of one metric."""

    metric: Metric
    limits: DropLimits
    by: Any
    min_rows: int
    keep_ids: bool
    may_repeat: Callable[[Evaluation], bool]


@dataclass(frozen=True, eq=False)
class Side:
    question: Question
    evaluation: Evaluation
    old: Entry | None
    """The entry whose folds, classes and segments it follows."""

    @cached_property
    def scored(self) -> Evaluation:
        """The evaluation, on any further repeats of its folds too."""
        repeats = self.question.may_repeat(self.evaluation) and (
            not self.old or self.old.repeats > 1
        )
        return repeated(self.evaluation) if repeats else self.evaluation

    @cached_property
    def paired(self) -> Paired:
        return paired_scores(self.scored, self.question.metric)

    @cached_property
    def now(self) -> Entry:
        whole = snapshot.entry(self.evaluation, self.question.metric, self.paired, self.old)
        return replace(whole, slices=self._slices(self.old.slices if self.old else {}))

    def _slices(self, known: dict[str, Scores]) -> dict[str, Scores]:
        asked = self.question
        if asked.by is None:
            return {}
        return snapshot.slices(self.evaluation, asked.metric, asked.by, asked.min_rows, known)

    @cached_property
    def _tracer(self) -> traces.Tracer:
        return traces.Tracer(self.evaluation, self.question.metric)

    def notes(self, old: Entry) -> Iterator[str]:
        yield from self.evaluation.notes
        if new := sorted(self.now.slices.keys() - old.slices.keys()):
            yield f"New segments, guarded from the next update on: {listing(new)}."

    def against(
        self,
        old: Entry,
        whose: str,
        *,
        same_exam: bool,
        then: Evaluation | None = None,
        wider: Evaluation | None = None,
    ) -> GateResult:
        """`then` is what the old model said of these very rows, where the entry kept that.

        `wider` also has the entry's rows that were left out.
        """
        now, metric, limits = self.now, self.question.metric, self.question.limits
        old = old if old.repeats == now.repeats else old.first_repeat()
        comparison = self._comparison(old, old, now, self.paired.rows, limits.alpha, same_exam)
        comparison = replace(comparison, repeats=now.repeats, class_shift=self._class_shift(old))
        pair, score = None, old.score
        if then is not None:
            pair = Pair(self.evaluation, then, np.arange(len(then.data)))
            before = paired_scores(then, metric)
            score = snapshot.rounded(before.score)
            comparison = pair.comparison(self.paired, before, limits.alpha, comparison.refit_sd)
        drop = Drop(score, now.score, comparison, self.paired.unit, limits, self.scored)
        # Format 1 does not say whether its model was a constant too, but a drop shows that.
        varied_before = not old.constant if old.exam else drop.size > comparison.margin
        checks = drop.checks(became_constant=now.constant and varied_before)
        segments = dict(self._segment_drops(old, same_exam))
        checks += [check for name, part in segments.items() for check in part.segment_checks(name)]

        def why() -> causes.Causes:
            change = causes.row_changes(pair, metric) if pair else None
            table = traces.Tracer(wider, metric) if wider else None
            return causes.since_baseline(self._tracer, old, now, self.question.by, change, table)

        passed = all(check.holds for check in checks)
        suspicious = same_exam and comparison.improved and _is_large(metric, score, now.score)
        return drop.verdict(
            checks,
            None if passed else why(),
            old_name=whose,
            new_name="current",
            value=self.paired.score,
            scores=self.paired.scores,
            details=drop.details | {"compared": [score, now.score]},
            segments=segments,
            notes=drop.power_notes() if passed else (),
            warnings=[_large_gain(drop, why())] if suspicious else (),
        )

    def _comparison(
        self, old: Entry, before: Scores, after: Scores, rows: int, alpha: float, same_exam: bool
    ) -> Comparison:
        """Of the whole, or of one segment with so many rows."""
        now, paired = self.now, self.paired
        # Folds show the luck of each fit by themselves, unless they share a seed and that changed.
        reseeded = parameters.seeds(old.parameters) != parameters.seeds(now.parameters)
        luck_is_hidden = reseeded or now.folds["count"] == 1 or old.runs > 1
        rarity = paired.rows / rows
        refit_sd = refit_sd_between(old.refit_sd, old.runs, now.runs) if luck_is_hidden else 0.0
        return Comparison(
            np.array(before.scores, float),
            np.array(after.scores, float),
            self.question.metric,
            rows,
            paired.overlap,
            alpha,
            refit_sd * rarity**0.5,
            other_rows=not same_exam,
            one_row_effect=paired.one_row_effect * rarity,
        )

    def _class_shift(self, old: Entry) -> float:
        """A model errs more where the rarer classes are commoner, as in some samples they are."""
        metric, exams = self.question.metric, (old.exam, self.now.exam)
        shares = [1 - max(exam.classes.values()) for exam in exams if exam and exam.classes]
        if len(shares) < 2 or not shares[0] or metric.by_class or metric.uses_positive:
            return 0.0
        by_chance = 3 * ((1 - shares[0]) / shares[0] / old.rows) ** 0.5
        error = abs(metric.perfect - old.score) if np.isfinite(metric.perfect) else 0.0
        return error * min(max(shares[1] / shares[0] - 1, 0.0), float(by_chance))

    def _segment_drops(self, old: Entry, same_exam: bool) -> Iterator[tuple[str, Drop]]:
        limits = self.question.limits
        for name in (name for name in old.slices if name in self.now.slices):
            before, after = old.slices[name], self.now.slices[name]
            alpha = limits.alpha / len(old.slices)
            comparison = self._comparison(old, before, after, after.rows, alpha, same_exam)
            yield name, Drop(before.score, after.score, comparison, "block", limits, self.scored)

    def _slipped(self, old: Scores, new: Scores) -> bool:
        return (
            old.stand_in == new.stand_in and self.question.metric.sign * (new.score - old.score) < 0
        )

    def to_record(self, old: Entry | None, *, with_ids: bool) -> Entry:
        """A score that slipped on the same exam stays, so that small losses add up."""
        now, metric = replace(self.now, slices=self._slices({})), self.question.metric
        if old and not (changes.same_exam(old, now) and old.runs == now.runs):
            old = None
        if old and self._slipped(old, now) and bool(old.examples) >= with_ids:
            entry = replace(old, exam=now.exam, periods=now.periods)
            entry = entry if old.exam else replace(entry, constant=now.constant)
            entry = entry if with_ids else replace(entry, examples={}, methods=[])
        else:
            entry = replace(now, refit_sd=self._refit_sd(old))
            entry = examples.keep(entry, self.evaluation, metric) if with_ids else entry
        kept = {
            name: part
            for name, part in (old.slices if old and now.slices else {}).items()
            if name not in now.slices or self._slipped(part, now.slices[name])
        }
        entry = replace(entry, slices=now.slices | kept).with_checksum()
        if entry.trace and traces.fits(entry):
            return entry
        # A trace must be of the predictions that the recorded score is of.
        is_current = (entry.scores, entry.digests) == (now.scores, now.digests)
        return replace(
            entry, trace=self._tracer.record(traces.bytes_left(entry)) if is_current else None
        )

    def _refit_sd(self, old: Entry | None) -> float:
        """Measuring it takes fits, which an unchanged model is spared."""
        if old and (old.scores, old.parameters) == (self.now.scores, self.now.parameters):
            return old.refit_sd
        spread = self.paired.sd_over_runs or refit_spread(self.evaluation, self.question.metric)
        return snapshot.rounded(spread, 3)


def _is_large(metric: Metric, old: float, new: float) -> bool:
    return abs(metric.perfect - new) < abs(metric.perfect - old) / 2


def _large_gain(drop: Drop, why: causes.Causes) -> str:
    metric, (before, after) = drop.comparison.metric, apart(drop.old, drop.new)
    changed = "; ".join(why.details["changes"]) or "the code, or something that it reads"
    return (
        f"{metric.name} went from {before} to {after} on the same rows, over half of the way to "
        f"{number(int(metric.perfect))}. So large a gain is often a leak: test the features with "
        f"assert_no_lookahead. What changed: {changed}."
    )
