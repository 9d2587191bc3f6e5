"""The gate against a baseline in git."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.analysis import segments
from pytest_modelcheck.analysis.comparison import Comparison
from pytest_modelcheck.baselines import file
from pytest_modelcheck.baselines.changes import changes, incomparable
from pytest_modelcheck.baselines.file import Entry
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.session import Place, current
from pytest_modelcheck.core.text import apart, listing, number
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import Paired, by_block, paired_scores
from pytest_modelcheck.evaluations.refits import refit_spread
from pytest_modelcheck.fitting import parameters
from pytest_modelcheck.gates.comparisons import drops, snapshot
from pytest_modelcheck.kit import explain
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import Undefined
from pytest_modelcheck.metrics.scoring import Scoring

__tracebackhide__ = True

_MOST_SLICES = 200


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
    evaluation = prepare(model, X, y, options)
    metric = evaluation.metric(scoring)
    alpha, max_drop = drops.read_options(metric, alpha, max_drop)
    key, path = str(name or metric.name), file.path_for(place.file)
    if key in place.keys:
        raise GateUsageError(
            f"Two gates in {place.name} would share the baseline {key!r}. Give each its own name=."
        )
    place.keys.add(key)
    use: dict[str, Any] = {"path": str(path), "test": place.name, "key": key}
    use |= {"shared": place.shared, "update": None}
    session.baselines.append(use)
    old = file.read(path).get(place.name, {}).get(key)

    paired = paired_scores(evaluation, metric)
    now = snapshot.entry(evaluation, metric, paired)
    if by is not None:
        now["slices"] = _slice_scores(evaluation, metric, by, min_rows)
    result = _judge(evaluation, metric, paired, old, now, alpha, max_drop, place)
    if not session.settings.update:
        return result
    regressed = not all(check.holds for check in result.checks)
    kept = None if old is None or regressed or incomparable(old, now) else old
    if _improves(kept, now, metric) and (spread := refit_spread(evaluation, metric)):
        now["refit_sd"] = float(f"{spread:.3g}")
    entry = _merged(kept, now, metric)
    use["update"] = None if entry == old else entry
    if result.passed:
        return result
    headline = f"{metric.name} is {number(paired.score)}, accepted as the new baseline"
    return replace(result, outcome="passed", headline=headline, checks=(), lines=result.lines[:1])


def _improves(old: Entry | None, new: Entry, metric: Metric) -> bool:
    return old is None or bool(metric.sign * (new["score"] - old["score"]) > 0)


def _merged(old: Entry | None, now: Entry, metric: Metric) -> Entry:
    """What to record. A score that slipped within noise stays, so that small losses add up."""
    if old is None:
        return now
    entry = dict(now if _improves(old, now, metric) else old)
    entry.pop("slices", None)
    known = old.get("slices", {})
    for name, part in now.get("slices", {}).items():
        slipped = _pairs(known.get(name), part) and not _improves(known[name], part, metric)
        entry.setdefault("slices", {})[name] = known[name] if slipped else part
    return entry


def _pairs(old: Entry | None, new: Entry) -> bool:
    return old is not None and len(old["scores"]) == len(new["scores"])


def _slice_scores(evaluation: Evaluation, metric: Metric, by: Any, min_rows: int) -> Entry:
    if isinstance(by, str) and by == "auto":
        raise GateUsageError('A baseline needs named segments, so by="auto" does not apply here.')
    families = segments.named(evaluation, by, segments.read_min_rows(min_rows))
    judged = [part for family in families for part in family.segments()]
    if len(judged) > _MOST_SLICES:
        raise GateUsageError(
            f"by= makes {len(judged):,} segments, and a baseline holds at most {_MOST_SLICES}. "
            "Use coarser ones, or raise min_rows."
        )

    def measure(score: Any) -> Entry:
        found = {}
        for part in judged:
            with suppress(Undefined):
                blocks = by_block(evaluation, part.among, score)
                found[part.key] = snapshot.stored_scores(score(part.among), blocks)
                found[part.key]["rows"] = part.rows
        return found

    if not (found := evaluation.with_subsets(metric, measure)):
        raise GateUsageError(f"No segment has {min_rows} rows and a defined {metric.name}.")
    return found


def _judge(
    evaluation: Evaluation,
    metric: Metric,
    paired: Paired,
    old: Entry | None,
    now: Entry,
    alpha: float,
    max_drop: float | None,
    place: Place,
) -> GateResult:
    command = f"pytest {shlex.quote(place.selector)} --modelcheck-update"
    described = evaluation.describe(metric)

    def unjudged(headline: str) -> GateResult:
        return GateResult(
            "failed",
            headline,
            paired.score,
            metric.name,
            tuple(paired.scores.tolist()),
            {"baseline": None},
            lines=(
                described,
                f"{metric.name} is {number(paired.score)} now. Record it, and commit "
                f"{file.FOLDER}/{place.file.stem}.json:",
                command,
            ),
            notes=evaluation.notes,
        )

    if old is None:
        return unjudged(f"there is no baseline for {metric.name} yet")
    if reason := incomparable(old, now):
        return unjudged(f"a new baseline is needed: {reason}")

    # Folds show the luck of each fit by themselves, unless they share one seed and that changed.
    reseeded = parameters.seeds(old["parameters"]) != parameters.seeds(now["parameters"])
    luck = old.get("refit_sd", 0.0) if reseeded or paired.unit == "block" else 0.0
    other_rows = old["digests"].get("y") != now["digests"]["y"]

    def compare(before: Entry, after: Entry, rows: int, level: float, overlap: float) -> Comparison:
        scores = np.array(before["scores"], float), np.array(after["scores"], float)
        refit_sd = luck * (paired.rows / rows) ** 0.5
        return Comparison(*scores, metric, rows, overlap, level, refit_sd, other_rows)

    comparison = compare(old, now, paired.rows, alpha, paired.overlap)
    drop = metric.sign * (old["score"] - now["score"])
    checks: list[Check] = drops.checks(comparison, paired.unit, drop, max_drop)
    notes = [*evaluation.notes, *drops.power_notes(comparison, max_drop)]
    slices, known = now.get("slices", {}), old.get("slices", {})
    common = [name for name, part in slices.items() if _pairs(known.get(name), part)]
    if slices and not common and all(check.holds for check in checks):
        return unjudged("the baseline has none of these segments yet")
    for name in common:
        part = compare(
            known[name], slices[name], slices[name]["rows"], alpha / len(common), paired.overlap
        )
        checks += drops.checks(part, "block", 0.0, None, f" where {name}")
    if slices and (odd := sorted({*slices, *known} - {*common})):
        notes.append(f"Not compared, being new, gone or too small: {listing(odd)}.")
    if comparison.improved:
        before, after = apart(old["score"], now["score"])
        notes.append(f"{metric.name} improved from {before} to {after}. Lock that in: {command}")
    changed, power = list(changes(old, now)), drops.power_line(comparison, max_drop)

    def advice() -> Iterator[str]:
        for change in changed:
            yield f"Changed since the baseline: {change}."
        if not changed:
            yield "The data, parameters and library versions are the same, so the code changed."
        yield power
        yield f"To accept this: {command}"

    return verdict(
        checks,
        metric=metric.name,
        value=paired.score,
        scores=paired.scores,
        details={"baseline": old["score"], "changes": changed}
        | drops.details(comparison, max_drop),
        lines=[
            described,
            *drops.lines(comparison, paired.unit, "baseline", old["score"], now["score"]),
        ],
        sketch=[power] if all(check.holds for check in checks) else (),
        advice=advice,
        notes=notes,
        charts=lambda: [
            explain.fold_chart(
                metric.name,
                {"current": comparison.new, "baseline": comparison.old},
                unit=paired.unit,
            )
        ],
    )
