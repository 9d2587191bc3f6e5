"""Metrics to pass as `scoring`, and `@metric` for writing your own."""

from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.catalogue import by_name
from pytest_modelcheck.metrics.catalogue.of_cutoffs import (
    lift,
    precision_at_top,
    recall_at_fpr,
    recall_at_precision,
)
from pytest_modelcheck.metrics.catalogue.of_labels import cost
from pytest_modelcheck.metrics.catalogue.of_numbers import pinball, tweedie
from pytest_modelcheck.metrics.catalogue.of_queries import ndcg
from pytest_modelcheck.metrics.catalogue.of_series import mase
from pytest_modelcheck.metrics.custom import metric

actual_over_expected = by_name()["actual_over_expected"][0]
gini = by_name()["gini"][0]
ks = by_name()["ks"][0]
mrr = by_name()["mrr"][0]
selection_rate = by_name()["selection_rate"][0]
silhouette = by_name()["silhouette"][0]
wape = by_name()["wape"][0]

__all__ = [
    "Metric",
    "actual_over_expected",
    "cost",
    "gini",
    "ks",
    "lift",
    "mase",
    "metric",
    "mrr",
    "ndcg",
    "pinball",
    "precision_at_top",
    "recall_at_fpr",
    "recall_at_precision",
    "selection_rate",
    "silhouette",
    "tweedie",
    "wape",
]
