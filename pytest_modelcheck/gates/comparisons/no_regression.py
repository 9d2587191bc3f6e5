"""The gate against a baseline in git."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.analysis.comparison import Comparison
from pytest_modelcheck.baselines import changes
from pytest_modelcheck.baselines.claim import Claim, claim
from pytest_modelcheck.baselines.comparable import incomparable
from pytest_modelcheck.baselines.entry import Entry, Scores
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.session import current
from pytest_modelcheck.core.text import apart, listing
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import Paired, paired_scores
from pytest_modelcheck.evaluations.refits import (
    may_repeat,
    refit_sd_between,
    refit_spread,
    repeated,
)
from pytest_modelcheck.fitting import parameters
from pytest_modelcheck.gates.comparisons import snapshot
from pytest_modelcheck.gates.comparisons.blame import causes, traces
from pytest_modelcheck.gates.comparisons.default_metrics import BESIDE, beside_default
from pytest_modelcheck.gates.comparisons.drops import Drop, DropLimits
from pytest_modelcheck.gates.comparisons.recorded_folds import (
    as_read_today,
    as_recorded,
    refuse_other_task,
)
from pytest_modelcheck.gates.comparisons.recording import ACCEPT, accepted, without_baseline
from pytest_modelcheck.kit.verdicts import gate
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.scoring import Scoring

__tracebackhide__ = True

_LOST = "the baseline guards {} too, which this model or these rows no longer give"


@gate
def assert_no_regression(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    scoring: Scoring = None,
    alpha: float = 0.05,
    max_drop: float | None = None,
    tolerance: float | None = None,
    by: Any = None,
    min_rows: int = 30,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the score is not really worse than the baseline beside the test file.

    Record the baseline with `pytest --modelcheck-update`, and commit it.

    Args:
        alpha: The level of the one-sided test. Lower means fewer false alarms and more misses.
        max_drop: A drop that always fails, even if it could be noise.
        tolerance: A drop that always passes, even if it is real.
        by: Also guard each segment of at least `min_rows` rows, as `assert_slices` defines them.
        name: The baseline's key within the test. By default, the metric.

    Example:
        assert_no_regression(model, X, y, scoring="f1")
    """
    evaluation = prepare(model, X, y, options, scoring)
    metric = evaluation.metric(scoring)
    limits = DropLimits.read(metric, alpha, max_drop, tolerance)
    baseline = claim(str(name or metric.name), Entry)
    if scoring is None:
        refuse_other_task(evaluation, baseline)
    result = _guard(model, options, evaluation, metric, limits, baseline, by, min_rows)
    if not result.passed or scoring is not None:
        return result
    wanted, notes = beside_default(evaluation), list(result.notes)
    for other in BESIDE:
        key = f"{other} beside {name or metric.name}"
        if other not in wanted and key not in baseline.test_keys:
            continue
        beside = claim(key, Entry)
        if other not in wanted and not _can_score(evaluation, other):
            if not current().settings.update:
                return without_baseline(beside, metric.name, result.value or 0, _LOST.format(other))
            beside.remove()
        elif beside.old is None and not current().settings.update:
            notes.append(f"Run --modelcheck-update to guard {other} beside {metric.name}.")
        else:
            own = DropLimits.read(second := evaluation.metric(other), alpha, None, tolerance)
            found = _guard(model, options, evaluation, second, own, beside, None, min_rows)
            if not found.passed:
                return found
    return replace(result, notes=tuple(notes))


def _can_score(evaluation: Evaluation, scoring: str) -> bool:
    try:
        paired_scores(evaluation, evaluation.metric(scoring))
    except GateUsageError:
        return False
    return True


def _guard(
    model: Any,
    options: Options,
    evaluation: Evaluation,
    metric: Metric,
    limits: DropLimits,
    baseline: Claim[Entry],
    by: Any,
    min_rows: int,
) -> GateResult:
    """Judge one metric against its entry, and under `--modelcheck-update` record it."""
    if old := baseline.old:
        old = as_read_today(old)
        evaluation = as_recorded(evaluation, model, old)
    repeats = may_repeat(model, options.get("cv"), evaluation) and (not old or old.repeats > 1)
    scored = repeated(evaluation) if repeats else evaluation
    paired = paired_scores(scored, metric)
    whole = snapshot.entry(evaluation, metric, paired, old)

    def with_segments(known: dict[str, Scores]) -> Entry:
        slices = {} if by is None else snapshot.slices(evaluation, metric, by, min_rows, known)
        return replace(whole, slices=slices, session_fixture=baseline.place.session_fixture)

    now = with_segments(old.slices if old else {})
    new = _NewSide(evaluation, scored, metric, paired, now, traces.Tracer(evaluation, metric))
    reason = incomparable(old, now, baseline.other_cases) if old else None
    if old and not reason:
        result = new.against(old, limits, by, baseline.command)
    else:
        result = without_baseline(
            baseline,
            metric.name,
            paired.score,
            reason,
            scores=paired.scores,
            details={"baseline": None},
            lines=[scored.describe(metric)],
            notes=evaluation.notes,
        )
    if not current().settings.update:
        return result
    now = with_segments({}) if old else now
    baseline.record(new.to_record(old if result.passed else None, now))
    if result.passed:
        return result
    return accepted(result, [scored.describe(metric)], evaluation.notes)


@dataclass(frozen=True)
class _NewSide:
    """The model as it is now, which can be judged against any comparable entry."""

    evaluation: Evaluation
    scored: Evaluation
    """The same, on any further repeats of its folds too."""
    metric: Metric
    paired: Paired
    now: Entry
    tracer: traces.Tracer

    def against(self, old: Entry, limits: DropLimits, by: Any, command: str) -> GateResult:
        """`command` is what records the new side in place of `old`."""
        now, unit = self.now, self.paired.unit
        old = old if old.repeats == now.repeats else old.first_repeat()
        comparison = self._comparison(old, old, now, self.paired.rows, limits.alpha)
        comparison = replace(comparison, repeats=now.repeats, class_shift=self._class_shift(old))
        drop = Drop(old.score, now.score, comparison, unit, limits, self.scored)
        # Format 1 does not say whether its model was a constant too, but a drop shows that.
        varied_before = not old.constant if old.exam else drop.size > comparison.margin
        checks = drop.checks(became_constant=now.constant and varied_before)
        checks += self._segment_checks(old, limits)
        passed = all(check.holds for check in checks)
        why = None if passed else causes.since_baseline(self.tracer, old, now, by)
        notes = [*self.evaluation.notes, *(drop.power_notes() if passed else ())]
        if new := sorted(now.slices.keys() - old.slices.keys()):
            notes.append(f"New segments, guarded from the next update on: {listing(new)}.")
        if comparison.improved:
            before, after = apart(old.score, now.score)
            improved = f"{self.metric.name} improved from {before} to {after}."
            notes.append(f"{improved} Lock that in: {command}")
        details = {
            "baseline": old.score,
            "changes": [*changes.of_data(old, now), *changes.besides_data(old, now)],
            "data_changed": changes.data_change(old, now),
        }
        return drop.verdict(
            checks,
            why,
            old_name="baseline",
            new_name="current",
            value=self.paired.score,
            scores=self.paired.scores,
            details=details | drop.details,
            advice=lambda: [ACCEPT],
            command="" if passed else command,
            notes=notes,
        )

    def _comparison(
        self, old: Entry, before: Scores, after: Scores, rows: int, alpha: float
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
            self.metric,
            rows,
            paired.overlap,
            alpha,
            refit_sd * rarity**0.5,
            other_rows=any(old.digests.get(name) != now.digests[name] for name in ("y", "folds")),
            one_row_effect=paired.one_row_effect * rarity,
        )

    def _class_shift(self, old: Entry) -> float:
        """A model errs more where the rarer classes are commoner, as in some samples they are."""
        metric, exams = self.metric, (old.exam, self.now.exam)
        shares = [1 - max(exam.classes.values()) for exam in exams if exam and exam.classes]
        if len(shares) < 2 or not shares[0] or metric.by_class or metric.uses_positive:
            return 0.0
        by_chance = 3 * ((1 - shares[0]) / shares[0] / old.rows) ** 0.5
        error = abs(metric.perfect - old.score) if np.isfinite(metric.perfect) else 0.0
        return error * min(max(shares[1] / shares[0] - 1, 0.0), float(by_chance))

    def _segment_checks(self, old: Entry, limits: DropLimits) -> Iterator[Check]:
        for name, before in old.slices.items() if self.now.slices else ():
            after, alpha = self.now.slices[name], limits.alpha / len(old.slices)
            comparison = self._comparison(old, before, after, after.rows, alpha)
            drop = Drop(before.score, after.score, comparison, "block", limits, self.scored)
            yield from drop.segment_checks(name)

    def _slipped(self, old: Scores, new: Scores) -> bool:
        alike = old.stand_in == new.stand_in
        return alike and self.metric.sign * (new.score - old.score) <= 0

    def to_record(self, old: Entry | None, now: Entry) -> Entry:
        """A score that slipped within noise stays, so that small losses add up."""
        if old and self._slipped(old, now) and old.runs == now.runs:
            entry = old if old.exam else replace(old, exam=now.exam, constant=now.constant)
            entry = replace(entry, session_fixture=now.session_fixture)
        else:
            spread = self.paired.sd_over_runs or refit_spread(self.evaluation, self.metric)
            entry = replace(now, refit_sd=snapshot.rounded(spread, 3))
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
            entry, trace=self.tracer.record(traces.bytes_left(entry)) if is_current else None
        )
