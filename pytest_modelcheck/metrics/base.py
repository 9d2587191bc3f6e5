"""A metric: how to compute it, which way is better, and what values it can take."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from pytest_modelcheck.metrics.confusion import Formula
from pytest_modelcheck.metrics.sample import PREDICT, Methods, Sample, Undefined


@dataclass(frozen=True)
class Metric:
    name: str
    compute: Callable[[Sample], float] | None
    """None for a `callable(model, X, y)`, which stored predictions cannot answer."""
    needs: Methods = PREDICT
    higher_is_better: bool = True
    low: float = -math.inf
    high: float = math.inf
    scale: Literal["rate", "explained", "units"] = "units"
    """A rate over rows, a share of variation explained, or a number with units of its own."""
    formula: Formula | None = None
    """The metric as a function of confusion counts, where it is one."""
    area: Literal["roc", "pr"] | None = None
    """The curve that it is the area under, for a binary task."""
    of_model: Callable[..., Any] | None = None
    uses_positive: bool = False
    options: str = ""
    """What a scorer was made with, beyond its function."""

    @property
    def sign(self) -> int:
        """Multiply by this, and higher is better."""
        return 1 if self.higher_is_better else -1

    @property
    def unit_free(self) -> bool:
        return self.scale != "units"

    def __call__(self, sample: Sample) -> float:
        assert self.compute is not None
        return float(self.compute(sample))

    def checked(self, sample: Sample) -> float:
        """The score, or `Undefined` where there is no finite one."""
        if not len(sample) or (sample.weights is not None and not sample.weights.any()):
            raise Undefined("has no rows with any weight")
        if not math.isfinite(score := self(sample)):
            raise Undefined(f"scores {score}")
        return score

    def negated(self, name: str) -> Metric:
        formula = self.formula
        return replace(
            self,
            name=name,
            compute=lambda sample: -self(sample),
            higher_is_better=not self.higher_is_better,
            low=-self.high,
            high=0.0 - self.low,
            formula=formula and (lambda counts: -formula(counts)),
        )
