"""The gate against a baseline in git."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.analysis.comparison import Comparison
from pytest_modelcheck.baselines import changes
from pytest_modelcheck.baselines.claim import ACCEPT, Claim, baselines_found, claim
from pytest_modelcheck.baselines.comparable import incomparable
from pytest_modelcheck.baselines.entry import Entry, Scores
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.session import current
from pytest_modelcheck.core.text import apart, listing, number
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import Paired, paired_scores
from pytest_modelcheck.evaluations.refits import luck_between, may_repeat, refit_spread, repeated
from pytest_modelcheck.fitting import parameters
from pytest_modelcheck.gates.comparisons import drops, snapshot
from pytest_modelcheck.gates.comparisons.blame import causes, traces
from pytest_modelcheck.gates.comparisons.rare_class import second_metric
from pytest_modelcheck.gates.comparisons.recorded_folds import (
    as_read_today,
    as_recorded,
    refuse_other_task,
)
from pytest_modelcheck.kit import explain
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.scoring import Scoring

__tracebackhide__ = True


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
    rule = drops.Rule.read(metric, alpha, max_drop, tolerance)
    held = claim(str(name or metric.name), Entry)
    if scoring is None:
        refuse_other_task(evaluation, held)
    result = _guard(model, options, evaluation, metric, rule, held, by, min_rows)
    if not (result.passed and scoring is None and tolerance is None):
        return result
    if (second := second_metric(evaluation)) is None:
        return result
    held = claim(f"{second} beside {name or metric.name}", Entry)
    if held.old is None and not current().settings.update:
        note = f"One class is rare. Run --modelcheck-update to guard {second} beside accuracy."
        return replace(result, notes=(*result.notes, note))
    metric = evaluation.metric(second)
    rule = drops.Rule.read(metric, alpha, None, None)
    beside = _guard(model, options, evaluation, metric, rule, held, None, min_rows)
    return result if beside.passed else beside


def _guard(
    model: Any,
    options: Options,
    evaluation: Evaluation,
    metric: Metric,
    rule: drops.Rule,
    held: Claim[Entry],
    by: Any,
    min_rows: int,
) -> GateResult:
    if old := held.old:
        old = as_read_today(old)
        evaluation = as_recorded(evaluation, model, old)
    repeats = may_repeat(model, options.get("cv"), evaluation) and (not old or old.repeats > 1)
    scored = repeated(evaluation) if repeats else evaluation
    paired = paired_scores(scored, metric)
    whole = snapshot.entry(evaluation, metric, paired, old)

    def present(known: dict[str, Scores]) -> Entry:
        slices = {} if by is None else snapshot.slices(evaluation, metric, by, min_rows, known)
        return replace(whole, slices=slices, session_fixture=held.place.session_fixture)

    now = present(old.slices if old else {})
    judge = _Judge(
        evaluation, scored, metric, paired, now, rule, held, traces.Tracer(evaluation, metric)
    )
    if old is None:
        result = judge.without_baseline(f"there is no baseline for {metric.name} yet")
    elif reason := incomparable(old, now, held.neighbours):
        result = judge.without_baseline(f"a new baseline is needed: {reason}")
    else:
        result = judge.against(old if old.repeats == now.repeats else old.first_repeat(), by)
    if not current().settings.update:
        return result
    held.record(judge.to_record(old if result.passed else None, present({}) if old else now))
    return result if result.passed else judge.accepted(result)


@dataclass(frozen=True)
class _Judge:
    evaluation: Evaluation
    scored: Evaluation
    """The same, on any further repeats of its folds too."""
    metric: Metric
    paired: Paired
    now: Entry
    rule: drops.Rule
    held: Claim[Entry]
    tracer: traces.Tracer

    def _verdict(
        self, checks: Sequence[Check], lines: Sequence[str], notes: Sequence[str], **more: Any
    ) -> GateResult:
        return verdict(
            checks,
            metric=self.metric.name,
            value=self.paired.score,
            scores=self.paired.scores,
            lines=lines,
            notes=[*self.evaluation.notes, *notes],
            **more,
        )

    def without_baseline(self, headline: str) -> GateResult:
        lines = self.held.how_to_record(self.metric.name, self.paired.score)
        lines.insert(0, self.scored.describe(self.metric))
        details = {"baseline": None}
        return self._verdict([baselines_found(0)], lines, (), headline=headline, details=details)

    def accepted(self, miss: GateResult) -> GateResult:
        headline = (
            f"{self.metric.name} is {number(self.paired.score)}, accepted as the new baseline"
        )
        return self._verdict(
            [baselines_found(1)],
            [self.scored.describe(self.metric)],
            miss.notes,
            headline=headline,
            details=miss.details,
            charts=lambda: miss.charts,
        )

    def against(self, old: Entry, by: Any) -> GateResult:
        metric, now, rule, unit = self.metric, self.now, self.rule, self.paired.unit
        comparison = self._comparison(old, old, now, self.paired.rows)
        comparison = replace(comparison, repeats=now.repeats, harder=self._harder(old))
        drop = metric.sign * (old.score - now.score)
        # Format 1 does not say whether its model was a constant too, but a drop shows that.
        went_flat = now.constant and (not old.constant if old.exam else drop > comparison.margin)
        checks = rule.checks(comparison, unit, drop, self.scored, went_flat)
        checks += self._segment_checks(old)
        passed = all(check.holds for check in checks)
        notes = list(rule.power_notes(comparison)) if passed else []
        if new := sorted(now.slices.keys() - old.slices.keys()):
            notes.append(f"New segments, guarded from the next update on: {listing(new)}.")
        if comparison.improved:
            before, after = apart(old.score, now.score)
            improved = f"{metric.name} improved from {before} to {after}."
            notes.append(f"{improved} Lock that in: {self.held.command}")
        lines = drops.lines(comparison, self.scored, unit, "baseline", old.score, now.score)
        why = causes.Causes([*changes.of_data(old, now), *changes.besides_data(old, now)])
        if not passed:
            why = causes.since_baseline(self.tracer, old, now, by)
            lines = [*why.lines, *explain.labelled("Scores", lines), ACCEPT]
        series = {"current": comparison.new, "baseline": comparison.before}
        return self._verdict(
            checks,
            lines,
            notes,
            headline=rule.headline(comparison, unit, checks, old.score, now.score),
            details={"baseline": old.score, "changes": why.changes}
            | {"data_changed": changes.data_change(old, now)}
            | rule.details(comparison)
            | why.details,
            sketch=[rule.power_line(comparison)] if passed else (),
            command="" if passed else self.held.command,
            charts=lambda: [explain.fold_chart(metric.name, series, unit=unit)],
        )

    def _comparison(self, old: Entry, before: Scores, after: Scores, rows: int) -> Comparison:
        metric, now = self.metric, self.now
        # Folds show the luck of each fit by themselves, unless they share a seed and that changed.
        reseeded = parameters.seeds(old.parameters) != parameters.seeds(now.parameters)
        unseen = reseeded or now.folds["count"] == 1 or old.runs > 1
        rarity = self.paired.rows / rows
        luck = luck_between(old.refit_sd, old.runs, now.runs) * rarity**0.5 if unseen else 0.0
        other_rows = any(old.digests.get(name) != now.digests[name] for name in ("y", "folds"))
        scores = np.array(before.scores, float), np.array(after.scores, float)
        overlap, alpha = self.paired.overlap, self.rule.alpha
        comparison = Comparison(*scores, metric, rows, overlap, alpha, luck, other_rows)
        return replace(comparison, grain=self.paired.grain * rarity)

    def _harder(self, old: Entry) -> float:
        """A model errs more where the rarer classes are commoner, as in some samples they are."""
        metric, exams = self.metric, (old.exam, self.now.exam)
        shares = [1 - max(exam.classes.values()) for exam in exams if exam and exam.classes]
        if len(shares) < 2 or not shares[0] or metric.by_class or metric.uses_positive:
            return 0.0
        by_chance = 3 * ((1 - shares[0]) / shares[0] / old.rows) ** 0.5
        error = abs(metric.perfect - old.score) if np.isfinite(metric.perfect) else 0.0
        return error * min(max(shares[1] / shares[0] - 1, 0.0), float(by_chance))

    def _segment_checks(self, old: Entry) -> Iterator[Check]:
        for name, before in old.slices.items() if self.now.slices else ():
            after = self.now.slices[name]
            drop = self.metric.sign * (before.score - after.score)
            comparison = self._comparison(old, before, after, after.rows)
            comparison = replace(comparison, alpha=self.rule.alpha / len(old.slices))
            yield from self.rule.segment_checks(comparison, drop, name)

    def _slipped(self, old: Scores, new: Scores) -> bool:
        alike = old.stand_in == new.stand_in
        return alike and self.metric.sign * (new.score - old.score) <= 0

    def to_record(self, old: Entry | None, now: Entry) -> Entry:
        """A score that slipped within noise stays, so that small losses add up."""
        if old and self._slipped(old, now) and old.runs == now.runs:
            entry = old if old.exam else replace(old, exam=now.exam, constant=now.constant)
            entry = replace(entry, session_fixture=now.session_fixture)
        else:
            spread = self.paired.luck or refit_spread(self.evaluation, self.metric)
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
        current = (entry.scores, entry.digests) == (now.scores, now.digests)
        return replace(entry, trace=self.tracer.record(traces.room(entry)) if current else None)
