"""The gate on a model that must beat the champion."""

from functools import partial
from typing import Any, Unpack

from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.evaluations.evaluate import Options
from pytest_modelcheck.gates.comparisons.blame.causes import against_champion
from pytest_modelcheck.gates.comparisons.drops import DropLimits
from pytest_modelcheck.gates.comparisons.gains import judge_gain
from pytest_modelcheck.gates.comparisons.not_worse_than import also_by_default
from pytest_modelcheck.gates.comparisons.pair import Pair
from pytest_modelcheck.kit.limits import difference, probability
from pytest_modelcheck.kit.verdicts import gate
from pytest_modelcheck.metrics.scoring import Scoring

__tracebackhide__ = True


@gate
def assert_better_than(
    model: Any,
    champion: Any,
    X: Any = None,
    y: Any = None,
    *,
    scoring: Scoring = None,
    alpha: float = 0.05,
    by: float = 0,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the model is significantly better than the champion, by more than `by`.

    A search on either side is judged by nested cross-validation.

    Example:
        assert_better_than(forest, linear, X, y, scoring="roc_auc", by=0.01)
    """
    pair = Pair.of(model, champion, X, y, options, scoring)
    metric = pair.ours.metric(scoring)
    metric.require_direction("A comparison")
    alpha, by = probability("alpha", alpha, 0, 0.5), difference("by", by, metric)
    new, old = pair.scores(scoring)
    result = judge_gain(
        pair.ours,
        metric,
        new,
        old,
        alpha,
        by,
        "the champion",
        blame=lambda: against_champion(pair, scoring).lines,
        sharpen=partial(pair.comparison, new, old, alpha),
    )
    if not result.passed or scoring is not None:
        return result
    return also_by_default(result, pair, pair, DropLimits.read(metric, alpha))
