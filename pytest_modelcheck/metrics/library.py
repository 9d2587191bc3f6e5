"""Computes a metric with one of scikit-learn's functions, where ours would be no better."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from sklearn import config_context, metrics

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.signatures import signature
from pytest_modelcheck.metrics.sample import Sample


@cache
def _arguments(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(signature(function).parameters)


def from_sklearn(function: str, **options: Any) -> Callable[[Sample], float]:
    def compute(sample: Sample) -> float:
        call, more = getattr(metrics, function), dict[str, Any]()
        if sample.weights is not None:
            if "sample_weight" not in _arguments(call):
                raise GateUsageError(f"{function} cannot weight rows. Drop sample_weight.")
            more["sample_weight"] = sample.weights
        response = sample.response
        if response.ndim > sample.truth.ndim and response.shape[1] == 2:
            response = response[:, 1]
        elif response.ndim > sample.truth.ndim:
            more["labels"] = np.arange(response.shape[1])
        with (
            config_context(assume_finite=True, skip_parameter_validation=True),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", ".* do not sum to one")  # rounded in a file
            return float(call(sample.truth, response, **more, **options))

    return compute
