"""The gate against a baseline in git."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.analysis.comparison import Comparison
from pytest_modelcheck.baselines import file
from pytest_modelcheck.baselines.changes import changes, data_change
from pytest_modelcheck.baselines.comparable import incomparable
from pytest_modelcheck.baselines.entry import Entry, Scores
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.secrets import without_passwords
from pytest_modelcheck.core.session import BaselineUse, Place, current
from pytest_modelcheck.core.text import apart, listing, number
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import Paired, paired_scores
from pytest_modelcheck.evaluations.refits import refit_spread
from pytest_modelcheck.fitting import parameters
from pytest_modelcheck.gates.comparisons import drops, snapshot
from pytest_modelcheck.gates.comparisons.recorded_folds import as_recorded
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
        by: Also guard each segment of at least `min_rows` rows, as `assert_slices` defines them.
        name: The baseline's key within the test. By default, the metric.

    Example:
        assert_no_regression(model, X, y, scoring="f1")
    """
    session = current()
    if (place := session.place) is None:
        raise GateUsageError("assert_no_regression keeps its baseline beside a test: use pytest.")
    evaluation = prepare(model, X, y, options, scoring)
    metric = evaluation.metric(scoring)
    alpha, max_drop = drops.read_options(metric, alpha, max_drop)
    use, old, neighbours = _look_up(place, str(name or metric.name))
    evaluation = as_recorded(evaluation, model, old) if old else evaluation
    paired = paired_scores(evaluation, metric)
    whole = snapshot.entry(evaluation, metric, paired, old)

    def present(known: dict[str, Scores]) -> Entry:
        slices = {} if by is None else snapshot.slices(evaluation, metric, by, min_rows, known)
        return replace(whole, slices=slices, session_fixture=place.session_fixture)

    now = present(old.slices if old else {})
    judge = _Judge(evaluation, metric, paired, now, alpha, max_drop, place)
    if old is None:
        result = judge.without_baseline(f"there is no baseline for {metric.name} yet")
    elif reason := incomparable(old, now, neighbours):
        result = judge.without_baseline(f"a new baseline is needed: {reason}")
    else:
        result = judge.against(old)
    if not session.settings.update:
        return result
    entry = judge.to_record(old if result.passed else None, present({}) if old else now)
    if entry != old or use["found_under"] != place.name:
        use["update"] = entry.to_json()
    return result if result.passed else judge.accepted(result)


def _look_up(place: Place, name: str) -> tuple[BaselineUse, Entry | None, list[Entry] | None]:
    """Claim an entry. Returns it too, and its neighbours if the test's id is only a position."""
    key, path = without_passwords(name), file.path_for(place.file)
    if key in place.keys:
        raise GateUsageError(
            f"Two gates in {place.name} would share the baseline {key!r}. Give each its own name=."
        )
    place.keys.add(key)
    use = BaselineUse(
        path=str(path),
        test=place.name,
        key=key,
        found_under=place.name,
        shared=place.shared,
        update=None,
    )
    current().baselines.append(use)
    entries = {test: found[key] for test, found in file.read(path).items() if key in found}
    if place.former_name in entries and not entries[place.former_name].exam:
        use["found_under"] = place.former_name
    if old := entries.pop(use["found_under"], None):
        old = replace(old, parameters=parameters.scrubbed(old.parameters))
    # Format 1 knew a fixture's parameter by its position, whatever its id.
    if not place.positional and use["found_under"] == place.name:
        return use, old, None
    function = place.name.partition("[")[0]
    return use, old, [e for test, e in entries.items() if test.partition("[")[0] == function]


@dataclass(frozen=True)
class _Judge:
    evaluation: Evaluation
    metric: Metric
    paired: Paired
    now: Entry
    alpha: float
    max_drop: float | None
    place: Place

    @cached_property
    def _command(self) -> str:
        return f"pytest {shlex.quote(self.place.selector)} --modelcheck-update"

    def _verdict(
        self, checks: Sequence[Check], lines: Sequence[str], notes: Sequence[str], **more: Any
    ) -> GateResult:
        return verdict(
            checks,
            metric=self.metric.name,
            value=self.paired.score,
            scores=self.paired.scores,
            lines=[self.evaluation.describe(self.metric), *lines],
            notes=[*self.evaluation.notes, *notes],
            **more,
        )

    def without_baseline(self, headline: str) -> GateResult:
        record = (
            f"{self.metric.name} is {number(self.paired.score)} now. Record it, and commit "
            f"{file.FOLDER}/{self.place.file.stem}.json:"
        )
        lines, details = [record, self._command], {"baseline": None}
        return self._verdict([_baselines(0)], lines, (), headline=headline, details=details)

    def accepted(self, miss: GateResult) -> GateResult:
        headline = (
            f"{self.metric.name} is {number(self.paired.score)}, accepted as the new baseline"
        )
        return self._verdict(
            [_baselines(1)],
            (),
            miss.notes,
            headline=headline,
            details=miss.details,
            charts=lambda: miss.charts,
        )

    def against(self, old: Entry) -> GateResult:
        metric, now, max_drop, unit = self.metric, self.now, self.max_drop, self.paired.unit
        comparison = self._comparison(old, metric, old.scores, now.scores, self.paired.rows)
        checks = drops.checks(comparison, unit, metric.sign * (old.score - now.score), max_drop)
        checks += self._segment_checks(old)
        notes = list(drops.power_notes(comparison, max_drop))
        if new := sorted(now.slices.keys() - old.slices.keys()):
            notes.append(f"New segments, guarded from the next update on: {listing(new)}.")
        if comparison.improved:
            before, after = apart(old.score, now.score)
            improved = f"{metric.name} improved from {before} to {after}."
            notes.append(f"{improved} Lock that in: {self._command}")
        changed, power = list(changes(old, now)), drops.power_line(comparison, max_drop)

        def advice() -> Iterator[str]:
            for change in changed:
                yield f"Changed since the baseline: {change}."
            if not changed:
                yield "The data, parameters and library versions are the same, so the code changed."
            yield power
            yield f"To accept this: {self._command}"

        series = {"current": comparison.new, "baseline": comparison.old}
        return self._verdict(
            checks,
            drops.lines(comparison, unit, "baseline", old.score, now.score),
            notes,
            details={"baseline": old.score, "changes": changed}
            | {"data_changed": data_change(old, now)}
            | drops.details(comparison, max_drop),
            sketch=[power] if all(check.holds for check in checks) else (),
            advice=advice,
            charts=lambda: [explain.fold_chart(metric.name, series, unit=unit)],
        )

    def _comparison(
        self, old: Entry, metric: Metric, before: list[float], after: list[float], rows: int
    ) -> Comparison:
        # Folds show the luck of each fit by themselves, unless they share a seed and that changed.
        reseeded = parameters.seeds(old.parameters) != parameters.seeds(self.now.parameters)
        unseen = metric is self.metric and (reseeded or len(self.evaluation.folds) == 1)
        luck = old.refit_sd * (self.paired.rows / rows) ** 0.5 if unseen else 0.0
        other_rows = old.digests.get("y") != self.now.digests["y"]
        scores = np.array(before, float), np.array(after, float)
        return Comparison(*scores, metric, rows, self.paired.overlap, self.alpha, luck, other_rows)

    def _segment_checks(self, old: Entry) -> Iterator[Check]:
        for name, before in old.slices.items() if self.now.slices else ():
            after, metric = self.now.slices[name], self._metric_of(before)
            pairs = len(before.scores) == len(after.scores)
            blocks = after.scores if pairs else before.scores
            comparison = self._comparison(old, metric, before.scores, blocks, after.rows)
            comparison = replace(comparison, alpha=self.alpha / len(old.slices))
            if pairs:
                yield from drops.checks(comparison, "block", 0.0, None, f" where {name}")
            else:  # so the whole score is held to the noise that the baseline's blocks show
                drop = metric.sign * (before.score - after.score)
                yield Check(f"{metric.name} drop where {name}", drop, "<=", comparison.sure_catch)

    def _metric_of(self, part: Scores) -> Metric:
        own = part.metric in (None, self.metric.name)
        return self.metric if own else self.evaluation.metric(part.metric)

    def _slipped(self, old: Scores, new: Scores) -> bool:
        alike = old.metric == new.metric
        return alike and self._metric_of(new).sign * (new.score - old.score) <= 0

    def to_record(self, old: Entry | None, now: Entry) -> Entry:
        """A score that slipped within noise stays, so that small losses add up."""
        if old and self._slipped(old, now):
            entry = replace(old, exam=old.exam or now.exam, session_fixture=now.session_fixture)
        else:
            spread = refit_spread(self.evaluation, self.metric)
            entry = replace(now, refit_sd=snapshot.rounded(spread, 3))
        kept = {
            name: part
            for name, part in (old.slices if old and now.slices else {}).items()
            if name not in now.slices or self._slipped(part, now.slices[name])
        }
        return replace(entry, slices=now.slices | kept).with_checksum()


def _baselines(found: int) -> Check:
    return Check("number of comparable baselines", found, ">=", 1)
