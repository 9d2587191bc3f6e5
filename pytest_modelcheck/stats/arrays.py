"""The array type, and a mean that is safe to compare with a limit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


def mean(scores: Array) -> float:
    """NumPy's mean, except that rounding cannot take ten folds of 0.95 below 0.95."""
    return float(min(max(scores.mean(), scores.min()), scores.max()))


def has_weight(weights: Array | None, rows: int) -> Array:
    """Whether each row counts. One of weight zero is left out of every score and every count."""
    return np.ones(rows, bool) if weights is None else weights > 0
