"""The gate on a model that must not lose to the champion."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.evaluations.constant import is_constant
from pytest_modelcheck.evaluations.evaluate import Options
from pytest_modelcheck.evaluations.refits import may_repeat, refit_sd_between, refit_spread
from pytest_modelcheck.fitting import parameters
from pytest_modelcheck.gates.comparisons.blame import causes
from pytest_modelcheck.gates.comparisons.default_metrics import beside_default
from pytest_modelcheck.gates.comparisons.drops import Drop, DropLimits
from pytest_modelcheck.gates.comparisons.pair import Pair
from pytest_modelcheck.kit.limits import allowance
from pytest_modelcheck.kit.verdicts import gate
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
    limits = DropLimits.read(pair.ours.metric(scoring), alpha, max_drop, tolerance)
    max_flips = None if max_flips is None else allowance("max_flips", max_flips, 1)
    repeats = all(may_repeat(side, options.get("cv"), pair.ours) for side in (model, champion))
    scored = pair.repeated() if repeats else pair
    result = _judge(pair, scored, scoring, limits, max_flips)
    if not result.passed or scoring is not None:
        return result
    return also_by_default(result, pair, scored, limits)


def also_by_default(result: GateResult, pair: Pair, scored: Pair, limits: DropLimits) -> GateResult:
    """A pass by the default metric, unless the model is worse by one that is guarded beside it."""
    ours, notes = beside_default(pair.ours), list(result.notes)
    for other in beside_default(pair.theirs):
        if other not in ours:
            notes.append(f"The model has no {other}, so the champion's is not compared.")
        elif not (
            found := _judge(pair, scored, other, replace(limits, max_drop=None), None)
        ).passed:
            return found
    return replace(result, notes=tuple(notes))


def _judge(
    pair: Pair, scored: Pair, scoring: Scoring, limits: DropLimits, max_flips: float | None
) -> GateResult:
    """`scored` is the pair, on any further repeats of its folds too."""
    metric = pair.ours.metric(scoring)
    ours, (new, old) = scored.ours, scored.scores(scoring)
    refit_sd = refit_sd_between(old.sd_over_runs, old.runs, new.runs)
    if _reseeded(pair):
        refit_sd = refit_spread(pair.theirs, pair.theirs.metric(scoring))
    alpha, repeats = limits.alpha, len(ours.folds) // len(pair.ours.folds)
    comparison = replace(scored.comparison(new, old, alpha, refit_sd), repeats=repeats)
    drop = Drop(old.score, new.score, comparison, new.unit, limits, ours)
    became_constant = is_constant(pair.ours, metric) and not is_constant(pair.theirs, metric)
    notes, advice = list(ours.notes), ["Keep the champion, or find what the model lost."]
    if comparison.improved:
        notes.append(f"{metric.name} is significantly better than the champion's.")
    checks = drop.checks(became_constant=became_constant)
    details = {"score": new.score, "champion": old.score} | drop.details
    flipped = np.empty(0, int)
    if max_flips is not None:
        details["flips"], rows = pair.flips()
        label = "share of rows that went from right to wrong"
        checks.append(Check(label, details["flips"], "<=", max_flips))
        flipped = rows if not checks[-1].holds else flipped
    why = None if all(check.holds for check in checks) else causes.against_champion(pair, scoring)
    if why is None:
        notes += drop.power_notes()
    elif len(flipped) not in (0, why.details.get("worse_count")):  # the metric counts other rows
        advice.insert(0, f"Right for the champion and wrong now: {ours.data.row_names(flipped)}")
    return drop.verdict(
        checks,
        why,
        old_name="champion",
        new_name="model",
        value=metric.sign * (new.score - old.score),
        scores=-comparison.drops,
        details=details,
        advice=lambda: advice,
        notes=notes,
    )


def _reseeded(pair: Pair) -> bool:
    """Whether both are one kind of model with different seeds, whose luck no fold can show."""
    ours, theirs = (parameters.describe(side.model) for side in (pair.ours, pair.theirs))
    a, b = parameters.seeds(ours), parameters.seeds(theirs)
    return a != b and ours.get("class") == theirs.get("class")
