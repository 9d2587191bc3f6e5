"""The gate on how well the model ranks."""

from dataclasses import replace
from typing import Any, Literal, Unpack

from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.core.session import current
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.responses.source import pooled
from pytest_modelcheck.gates.scores.judging import judge_score
from pytest_modelcheck.kit.limits import read_limits
from pytest_modelcheck.kit.verdicts import gate
from pytest_modelcheck.metrics import ranking
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.catalogue import suited
from pytest_modelcheck.metrics.catalogue.of_scores import areas
from pytest_modelcheck.tasks.classes import class_name, require_positive

__tracebackhide__ = True

_MOST_CURVES = 6


@gate
def assert_auc_at_least(
    model: Any,
    X: Any = None,
    y: Any = None,
    threshold: float | None = None,
    *,
    curve: Literal["roc", "pr"] = "roc",
    average: Literal["macro", "weighted", "micro"] = "macro",
    confidence: float | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the area under the ROC or precision-recall curve reaches a threshold.

    Args:
        curve: "pr" for average precision, which suits a rare positive class.
        average: How the one-against-rest areas of several classes are combined.
        confidence: Judge the lower confidence bound, such as 0.95, in place of the mean.

    Example:
        assert_auc_at_least(model, X, y, 0.98)
    """
    if curve not in ("roc", "pr"):
        raise GateUsageError(f"curve must be 'roc' or 'pr', not {curve!r}.")
    if average not in ("macro", "weighted", "micro"):
        raise GateUsageError(f"average must be 'macro', 'weighted' or 'micro', not {average!r}.")
    evaluation = prepare(model, X, y, options, "roc_auc")
    task, roc = evaluation.task, curve == "roc"
    if not (found := suited(areas(roc=roc, average=average), task)):
        raise task.refuse("AUC", "It needs a classifier. For a regressor, use assert_cv_score.")
    metric = found[0]
    if metric.uses_positive:
        require_positive(task, metric.name)
    limits = read_limits(metric, threshold, None, names=("threshold", "at_most"))
    result = judge_score(evaluation, metric, limits, confidence)
    if current().settings.charts:
        return replace(result, charts=(*result.charts, _curves(evaluation, metric, roc)))
    return result


def _curves(evaluation: Evaluation, metric: Metric, roc: bool) -> Chart:
    rankings = ranking.one_against_rest(pooled(evaluation, metric.needs))
    area = ranking.auc if roc else ranking.average_precision
    poorest = sorted(rankings.items(), key=lambda item: area(item[1].hits, item[1].alarms))
    series = []
    for index, ranked in poorest[:_MOST_CURVES]:
        x, y = ranked.curve(roc=roc)
        series.append(Series(f"class {class_name(evaluation.task, index)}", y.tolist(), x.tolist()))
    scope = "all held-out rows"
    if len(series) < len(rankings):
        scope += f": the poorest {len(series)} of {len(rankings):,} classes"
    if roc:
        axes = "false positive rate", "true positive rate"
        return Chart("lines", f"ROC curve, {scope}", series, *axes, diagonal=True)
    return Chart("lines", f"Precision-recall curve, {scope}", series, "recall", "precision")
