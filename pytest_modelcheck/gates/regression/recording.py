"""What every regression gate does with its entries: judge, accept, record or save them."""

import math
import os
import shlex
from dataclasses import replace
from typing import Any, Protocol

from pytest_modelcheck.baselines import file, saved_runs
from pytest_modelcheck.baselines.claim import Claim
from pytest_modelcheck.baselines.entry import Entry, Value, digest
from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.core.session import current
from pytest_modelcheck.core.text import apart, number

BASELINE, SAVED = "baseline", "saved run"
LOCK_IN = "Lock that in"
_NOT_SAVED = "The saved run has no entry for this gate, so only its baseline judges it."
_ACCEPT_DATA = "If the data is as it should be, run this and commit the baseline:"
_ACCEPT = "To accept the change, run this and commit the baseline:"


class Subject[R: (Entry, Value)](Protocol):
    """What a gate guards, as it is now."""

    def judge(self, old: R | None, whose: str) -> GateResult:
        """With no entry, or one that cannot be compared, the result is that of `unjudged`."""

    def to_record(self, old: R | None) -> R:
        """`old` is an entry that may stay, if the score only slipped."""


def unjudged(metric: str, value: float, reason: str | None, **more: Any) -> GateResult:
    """`reason` says why the entry cannot be used, if there is one."""
    missing = f"there is no baseline for {metric} yet"
    headline = f"a new baseline is needed: {reason}" if reason else missing
    more.setdefault("details", {"baseline": None})
    return GateResult("failed", headline, value, metric, **more)


def with_advice(result: GateResult, baseline: Claim[Any], command: str) -> GateResult:
    if result.passed or result.value is None:
        return result
    accept = _ACCEPT_DATA if result.details.get("blamed") == "data" else _ACCEPT
    path = f"{file.FOLDER}/{baseline.place.file.stem}.json"
    record = f"{result.metric} is {number(result.value)} now. Record it, and commit {path}:"
    return replace(
        result, lines=(*result.lines, accept if result.checks else record), command=command
    )


def settle[R: (Entry, Value)](baseline: Claim[R], subject: Subject[R]) -> GateResult:
    settings, old, saved = current().settings, baseline.old, baseline.saved

    def entry(kept: R | None) -> R:
        return replace(subject.to_record(kept), session_fixture=baseline.place.session_fixture)

    if settings.save:
        baseline.save(entry(None))
        return _settled(subject.judge(None, BASELINE), f"saved{_of(settings.commit)}")
    own: GateResult = subject.judge(old, BASELINE)
    target = subject.judge(saved, SAVED) if saved else None
    if settings.update:
        dropped = saved.score if saved and target and not target.passed else None
        new = entry(old if own.passed and dropped is None else None)
        if dropped is None and old and old.score == new.score:
            dropped = old.accepted_from
        baseline.record(replace(new, accepted_from=dropped))
        if shared := own.details.get("shared_exam"):
            scores = " → ".join(apart(shared["before"], shared["now"]))
            baseline.use["remark"] = f" (on the baseline's own {shared['by']}, {scores})"
        return own if own.passed else _settled(own, "accepted as the new baseline")
    own = _with_gain(with_advice(own, baseline, baseline.command), baseline.command)
    if settings.against and target is None:
        if not (settings.against / saved_runs.FILE).exists():
            current().alerts.add(
                f"modelcheck found no saved run in {settings.against}, so nothing was compared "
                "with it."
            )
        return replace(own, notes=(*own.notes, _NOT_SAVED))
    return own if target is None else _with_saved_run(baseline, own, target)


def _of(commit: str) -> str:
    return f" for commit {commit}" if commit not in ("", "unknown") else ""


def _settled(result: GateResult, what: str) -> GateResult:
    """The pass of a gate that records and does not judge."""
    assert result.value is not None
    headline = f"{result.metric} is {number(result.value)}, {what}"
    return replace(result, outcome="passed", headline=headline, checks=(), lines=(), charts=())


def _with_gain(result: GateResult, command: str) -> GateResult:
    if not (result.passed and result.details.get("improved")) or result.warnings:
        return result
    before, after = apart(*result.details["compared"])
    note = f"{result.metric} improved from {before} to {after}. {LOCK_IN}: {command}"
    return replace(result, notes=(*result.notes, note))


def _with_saved_run[R: (Entry, Value)](
    baseline: Claim[R], own: GateResult, target: GateResult
) -> GateResult:
    old, saved, now = baseline.old, baseline.saved, own.value
    if saved is None or saved.saved is None or now is None:
        return own
    name = f"the saved run{_of(saved.saved.commit).replace('for', 'of')}"
    facts = {
        "baseline": old and old.score,
        "saved_run": {"commit": saved.saved.commit, "score": saved.score},
    }
    checks = tuple(replace(c, label=f"{c.label} against the saved run") for c in target.checks)
    target = replace(
        target,
        headline=f"against {name}, {target.headline}",
        checks=checks,
        details={**target.details, **facts},
    )
    own = replace(own, details={**own.details, **facts})
    if target.passed:
        warnings = target.warnings or own.warnings
        return (
            target if old is None else replace(own, checks=own.checks + checks, warnings=warnings)
        )
    # A tenth of the drop allows for another machine's rounding.
    holds_it = old and math.isclose(
        old.score, now, rel_tol=1e-6, abs_tol=abs(saved.score - now) / 10
    )
    if holds_it and own.passed and digest(old) != saved.saved.baseline:
        before, after = apart(saved.score, now)
        doubt = (
            ""
            if target.checks
            else f" They cannot be compared: {target.headline.partition(': ')[2]}."
        )
        warning = f"This change records its own baseline: {own.metric} is {after}, against "
        warning += f"{before} in {name}.{doubt}"
        headline = f"{own.metric} is {after}, accepted in place of {before}"
        details = {**own.details, "changes": target.details.get("changes", [])}
        return replace(
            own,
            headline=headline,
            checks=(),
            sketch=(),
            details=details,
            warnings=(*own.warnings, warning),
        )
    folder = shlex.quote(os.path.relpath(current().settings.against or "."))
    # An update keeps a baseline that still holds, unless it is shown the drop.
    return with_advice(
        target, baseline, baseline.command + f" --modelcheck-against={folder}" * own.passed
    )
