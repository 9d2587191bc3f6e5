"""The gate on a model that must not lose to the champion."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.analysis.comparison import Comparison
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.evaluations.constant import is_constant
from pytest_modelcheck.evaluations.evaluate import Options
from pytest_modelcheck.evaluations.refits import luck_between, may_repeat, refit_spread
from pytest_modelcheck.fitting import parameters
from pytest_modelcheck.gates.comparisons import drops
from pytest_modelcheck.gates.comparisons.blame import causes
from pytest_modelcheck.gates.comparisons.gains import paired_chart
from pytest_modelcheck.gates.comparisons.pair import Pair
from pytest_modelcheck.gates.comparisons.rare_class import second_metric
from pytest_modelcheck.kit.explain import labelled
from pytest_modelcheck.kit.limits import allowance
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics.scoring import Scoring

__tracebackhide__ = True


@gate
def assert_not_worse_than(
    model: Any,
    champion: Any,
    X: Any = None,
    y: Any = None,
    *,
    scoring: Scoring = None,
    alpha: float = 0.05,
    max_drop: float | None = None,
    tolerance: float | None = None,
    max_flips: float | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the model is not really worse than the champion, by the regression rule.

    Both are models to cross-validate, fitted ones with `cv="prefit"`, or `Evaluation`s.

    Args:
        max_drop: A drop that always fails, even if it could be noise.
        tolerance: A drop that always passes, even if it is real.
        max_flips: The largest share of the rows that the champion classified rightly and the
            model does not, whatever the score does.

    Example:
        assert_not_worse_than(candidate, production, X_test, y_test, cv="prefit")
    """
    pair = Pair.of(model, champion, X, y, options, scoring)
    rule = drops.Rule.read(pair.ours.metric(scoring), alpha, max_drop, tolerance)
    max_flips = None if max_flips is None else allowance("max_flips", max_flips, 1)
    repeats = all(may_repeat(side, options.get("cv"), pair.ours) for side in (model, champion))
    scored = pair.repeated() if repeats else pair
    result = _judge(pair, scored, scoring, rule, max_flips)
    if not (result.passed and scoring is None and tolerance is None):
        return result
    if (second := second_metric(pair.ours)) is None or second_metric(pair.theirs) is None:
        return result
    rule = drops.Rule.read(pair.ours.metric(second), alpha, None, None)
    beside = _judge(pair, scored, second, rule, None)
    return result if beside.passed else beside


def _judge(
    pair: Pair, scored: Pair, scoring: Scoring, rule: drops.Rule, max_flips: float | None
) -> GateResult:
    metric = pair.ours.metric(scoring)
    ours, (new, old) = scored.ours, scored.scores(scoring)
    luck = luck_between(old.luck, old.runs, new.runs)
    if _reseeded(pair):
        luck = refit_spread(pair.theirs, pair.theirs.metric(scoring))
    comparison = Comparison(old.scores, new.scores, metric, new.rows, new.overlap, rule.alpha, luck)
    comparison = replace(
        comparison, repeats=len(ours.folds) // len(pair.ours.folds), grain=new.grain
    )
    gain = metric.sign * (new.score - old.score)
    went_flat = is_constant(pair.ours, metric) and not is_constant(pair.theirs, metric)
    notes = list(ours.notes)
    if comparison.improved:
        notes.append(f"{metric.name} is significantly better than the champion's.")
    checks = rule.checks(comparison, new.unit, -gain, ours, went_flat)
    details = {"score": new.score, "champion": old.score} | rule.details(comparison)
    lines = drops.lines(comparison, ours, new.unit, "champion", old.score, new.score)
    flipped = np.empty(0, int)
    if max_flips is not None:
        details["flips"], rows = pair.flips()
        label = "share of rows that went from right to wrong"
        checks.append(Check(label, details["flips"], "<=", max_flips))
        flipped = rows if not checks[-1].holds else flipped
    sketch = []
    if all(check.holds for check in checks):
        notes += rule.power_notes(comparison)
        sketch.append(rule.power_line(comparison))
    else:
        why = causes.against_champion(pair, metric)
        lines, details = [*why.lines, *labelled("Scores", lines)], details | why.details
        if len(flipped) not in (0, details.get("worse_count")):  # the metric counts other rows
            lines.append(f"Right for the champion and wrong now: {ours.data.row_names(flipped)}")
    return verdict(
        checks,
        metric=metric.name,
        value=gain,
        scores=-comparison.drops,
        details=details,
        headline=rule.headline(comparison, new.unit, checks, old.score, new.score),
        lines=lines,
        sketch=sketch,
        advice=lambda: ["Keep the champion, or find what the model lost."],
        notes=notes,
        charts=lambda: [paired_chart(metric, new, old, "champion")],
    )


def _reseeded(pair: Pair) -> bool:
    """Whether both are one kind of model with different seeds, whose luck no fold can show."""
    ours, theirs = (parameters.describe(side.model) for side in (pair.ours, pair.theirs))
    a, b = parameters.seeds(ours), parameters.seeds(theirs)
    return a != b and ours.get("class") == theirs.get("class")
