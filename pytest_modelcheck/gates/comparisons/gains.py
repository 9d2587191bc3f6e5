"""Judges a gain over a champion or a constant."""

import math
from collections.abc import Callable, Iterable

from pytest_modelcheck.analysis.comparison import Comparison
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import apart, number
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import Paired
from pytest_modelcheck.gates.comparisons.drops import spread_lines
from pytest_modelcheck.kit import explain
from pytest_modelcheck.kit.verdicts import verdict
from pytest_modelcheck.metrics.base import Metric

__tracebackhide__ = True


def judge_gain(
    ours: Evaluation,
    metric: Metric,
    new: Paired,
    old: Paired,
    alpha: float,
    by: float,
    rival: str,
    *,
    blame: Callable[[], Iterable[str]],
    sharpen: Callable[[float], Comparison] | None = None,
) -> GateResult:
    """`rival` says in words what `old` scores. `blame` names the rows, on a failure.

    `sharpen` compares with a champion, given the luck of a fit. Without it, the rival is trivial.
    """
    constant = sharpen is None
    side = "dummy" if constant else "champion"
    sd = math.hypot(old.sd_over_runs, new.sd_over_runs) / 2**0.5
    comparison = Comparison(old.scores, new.scores, metric, new.rows, new.overlap, alpha, sd)
    comparison = sharpen(sd) if sharpen else comparison
    gain = metric.sign * (new.score - old.score)
    noise = comparison.noise_of_ratio if constant else comparison.noise
    needed = by + noise
    now, before = apart(new.score, old.score)
    series = {"model": new.scores, side: old.scores}
    return verdict(
        [Check(f"{metric.name} gain", min(gain, -comparison.drop), ">", needed)],
        metric=metric.name,
        value=gain,
        scores=-comparison.drops,
        details={"score": new.score, side: old.score, "noise": noise},
        lines=[
            ours.describe(metric),
            f"{metric.name} is {now}, against {before} for {rival}",
            *spread_lines(comparison, ours, "gains", new.unit, -1),
            f"Noise alone could give a gain of {number(noise)}.",
        ],
        advice=lambda: [
            *blame(),
            "The gain may be real, but it would take more rows to show it."
            if gain > by
            else f"The model is not ahead by enough: {explain.RICHER}.",
        ],
        notes=ours.notes,
        charts=lambda: [explain.fold_chart(metric.name, series, unit=new.unit, of=ours)],
    )
