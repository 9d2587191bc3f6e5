"""The baseline entry that describes an evaluation as it is now."""

from __future__ import annotations

from typing import Any

from pytest_modelcheck.baselines.file import Entry
from pytest_modelcheck.cache import libraries
from pytest_modelcheck.cache.fingerprint import combine, fingerprint
from pytest_modelcheck.core.secrets import digest
from pytest_modelcheck.evaluations.cross_validated import CrossValidated
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import Paired
from pytest_modelcheck.fitting import estimators, parameters
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.stats.arrays import Array

__tracebackhide__ = True


def rounded(value: float) -> float:
    """Enough digits for any verdict, and few enough to be the same on most machines."""
    return float(f"{value:.8g}")


def stored_scores(score: float, scores: Array) -> dict[str, Any]:
    return {"score": rounded(score), "scores": [rounded(value) for value in scores]}


def entry(evaluation: Evaluation, metric: Metric, paired: Paired) -> Entry:
    data, folds, task = evaluation.data, evaluation.folds, evaluation.task
    digests = {
        "X": None if data.X is None or data.X_print.user_code else data.X_print.key,
        "y": data.target.key,
        "folds": combine(folds.keys),
        "weights": None if data.weights is None else fingerprint(data.weights).key,
    }
    used = {libraries.package(type(member)) for member in estimators.members(evaluation.model)}
    found: Entry = {
        "metric": metric.name,
        "higher_is_better": metric.higher_is_better,
        **stored_scores(paired.score, paired.scores),
        "folds": {"scheme": folds.scheme, "count": len(folds), "seed": folds.seed},
        "rows": len(data),
        "digests": {name: key[:16] for name, key in digests.items() if key},
        "parameters": parameters.describe(evaluation.model),
        "versions": libraries.versions(
            used & libraries.LIBRARIES | libraries.FOUNDATION | {"pandas"}
        ),
    }
    if isinstance(evaluation, CrossValidated):
        found["folds"]["model_seed"] = evaluation.seed
    if metric.options:
        found["scorer"] = digest(metric.options)
    if metric.uses_positive and task.positive is not None:
        found["positive_class"] = task.label(task.positive)
    return found
