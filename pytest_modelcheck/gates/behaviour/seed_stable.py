"""The gate on luck in the seed."""

import math
import reprlib
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.analysis.intervals import fold_noise
from pytest_modelcheck.cache.libraries import LIBRARIES, package
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.evaluations.cross_validated import CrossValidated, measure_all, refitting
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.responses.source import fold_responses, has_response
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.functions import TrainingFunction
from pytest_modelcheck.fitting.seeds import explicit, has_seed
from pytest_modelcheck.folds.folds import Fold
from pytest_modelcheck.gates.behaviour.probes import has_trees
from pytest_modelcheck.kit import explain
from pytest_modelcheck.kit.limits import difference
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics.scoring import Scoring
from pytest_modelcheck.reuse.answers import answer
from pytest_modelcheck.safeguards.sizes import refuse_large_search
from pytest_modelcheck.stats.arrays import Array, mean
from pytest_modelcheck.tasks.base import PREDICT, RANKING

__tracebackhide__ = True

_MOST_SEEDS = 1000
_UNMOVED = "Every seed scored the same."


@gate
def assert_seed_stable(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    scoring: Scoring = None,
    seeds: int | Iterable[int] = 5,
    max_spread: float | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the score does not hang on a lucky seed. The folds stay the same.

    Args:
        seeds: How many to try, the model as given being the first; or the seeds themselves.
            Every seed in the model is replaced, explicit ones too.
        max_spread: The most that the best and the worst seed may differ. By default 0.02, or 5%
            of a metric with units, or what noise explains if that is more.

    Example:
        assert_seed_stable(model, X, y, max_spread=0.01)
    """
    base = refitting(prepare(model, X, y, options, scoring, refit=True), "assert_seed_stable")
    metric = base.metric(scoring)
    limit = None if max_spread is None else difference("max_spread", max_spread, metric)
    names: list[str] = []
    if isinstance(seeds, int | np.integer) and 2 <= seeds <= _MOST_SEEDS:
        variants = [base, *(base.reseeded(number) for number in range(1, seeds))]
    else:
        listed = list(islice(seeds, _MOST_SEEDS + 1)) if isinstance(seeds, Iterable) else []
        whole = all(isinstance(seed, int | np.integer) and 0 <= seed < 2**32 for seed in listed)
        if not (whole and len(set(listed)) >= 2 and len(listed) <= _MOST_SEEDS):
            raise GateUsageError(
                f"seeds must be a count from 2 to {_MOST_SEEDS:,}, or that many different "
                f"whole numbers, not {reprlib.repr(seeds)}."
            )
        variants = [base.reseeded(0, int(seed)) for seed in dict.fromkeys(listed)]
        names = list(map(str, dict.fromkeys(listed)))
    refuse_large_search(base.model, len(variants) * len(base.folds))
    by_fold = np.array(measure_all(variants, metric))
    scores = np.array([mean(folds) for folds in by_fold])
    if limit is None:
        small = min(12 / base.tested, 0.25)
        limit = max(0.02, small) if metric.unit_free else max(0.05, small) * abs(mean(scores))
        limit = max(limit, _noise(by_fold, base.folds.overlap))
    if not (spread := float(np.ptp(scores))):
        _refuse_unvaried(variants[:2])
    unit = "seed" if names else "seed no."
    return verdict(
        [Check(f"{metric.name} spread over seeds", spread, "<=", limit)],
        metric=metric.name,
        value=spread,
        scores=scores,
        lines=[
            base.describe(metric),
            *explain.fold_lines(scores, metric.sign, "seeds", unit, names=names),
        ],
        advice=lambda: [
            f"Average over more {'trees' if has_trees(base.model) else 'runs'}, train for longer, "
            "or regularise it."
        ],
        notes=[*base.notes, *([] if spread else [_UNMOVED])],
        charts=lambda: [
            explain.fold_chart(metric.name, {"mean over folds": scores}, unit=unit, names=names)
        ],
    )


def _noise(by_fold: Array, overlap: float) -> float:
    """A spread that neither shows fold after fold, nor exceeds the doubt in one seed's own score.

    The second is taken from the steadiest seed, so that a wild one cannot excuse itself.
    """
    seeds, folds = by_fold.shape
    if folds < 2:
        return 0
    means = by_fold.mean(axis=1)
    lead = by_fold[means.argmax()] - by_fold[means.argmin()]
    return min(
        fold_noise(lead.var(ddof=1), folds, overlap, 0.005 / math.comb(seeds, 2)),
        fold_noise(by_fold.var(axis=1, ddof=1).min(), folds, overlap, 0.05),
    )


def _seeds_used(fold: Fold, fitted: Any) -> set[str]:
    found = answer(fitted, "seeds", lambda model: np.array(list(map(repr, explicit(model))), str))
    return set(np.asarray(found).tolist())


def _refuse_unvaried(variants: list[CrossValidated]) -> None:
    """A library's model that no seed moves is deterministic. User code may hide a fixed seed."""
    model = variants[0].model
    own = [part for part in estimators.members(model) if package(type(part)) not in LIBRARIES]
    if not own:
        return
    first = [v.variant(folds=replace(v.folds, folds=v.folds.folds[:1])) for v in variants]
    for methods in (m for m in (PREDICT, RANKING) if has_response(first[0], m)):
        said = (fold_responses(variant, methods, "test")[0][1] for variant in first)
        if not np.array_equal(next(said), next(said)):
            return
    used = [v.probe_models(_seeds_used)[0] for v in first]
    last = estimators.final_step(model)
    if used[0] & used[1] or (last in own and not has_seed(last)):
        subject, argument = type(own[-1]).__name__, "random_state parameter"
        if isinstance(model, TrainingFunction):
            subject, argument = "the training function", "seed argument"
        raise GateUsageError(
            f"No seed changed any prediction, and {subject} has no seed that can be varied, so "
            f"nothing was tested. Give it a {argument}, and use that for all that it draws. If it "
            "draws nothing, it does not need this gate."
        )
