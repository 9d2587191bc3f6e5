"""A metric: one object with all that is known of it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.metrics.confusion import Formula
from pytest_modelcheck.metrics.ranking import OfLevels
from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT, Methods

__tracebackhide__ = True


class Losses(NamedTuple):
    """One for each row of a sample. Higher is worse."""

    values: Array
    weights: Array | None

    def mean(self) -> float:
        return float(np.average(self.values, weights=self.weights))


@dataclass(frozen=True)
class FastForms:
    """Ways to score many resamples or segments without calling `compute` for each."""

    formula: Formula | None = None
    """The metric as a function of confusion counts, where it is one."""
    of_levels: OfLevels | None = None
    """The metric as a function of the weight of two classes at each score, where it is one."""
    losses: Callable[[Sample], Losses] | None = None
    """The loss of each row of `sample.counted()`, where the metric follows from their mean."""
    of_mean_loss: Callable[[float], float] = float
    """How it follows."""
    mistakes: Callable[[Sample], Losses] | None = None
    """The same for a mean over rows that are right or wrong, which has quicker forms too."""


@dataclass(frozen=True)
class Origin:
    """Where a metric came from."""

    functions: tuple[str, ...] = ()
    """scikit-learn's functions for it, whose scorers share its facts."""
    made_with: Mapping[str, Any] = field(default_factory=dict)
    """The arguments that made it. With the name, they tell it from every other metric."""
    scorer: Any = None


@dataclass(frozen=True, eq=False, repr=False)
class Metric:
    name: str
    compute: Callable[[Sample], float] | None
    """None for a `callable(model, X, y)`, which stored predictions cannot answer."""
    kinds: tuple[str, ...] = ()
    """The kinds of task that it suits."""
    needs: Methods = PREDICT
    require: Callable[[Sample], None] = lambda sample: None
    """Raises `Undefined` for rows on which `compute` would give a misleading stand-in."""
    higher_is_better: bool = True
    directed: bool = True
    """False if neither direction is better: it takes limits, but cannot rank two models."""
    negated: bool = False
    """It is a loss with its sign turned."""
    low: float = -math.inf
    high: float = math.inf
    scale: Literal["rate", "explained", "units"] = "units"
    """A rate over rows, a share of variation explained, or a number with units of its own."""
    uses_positive: bool = False
    by_class: bool = False
    """Each class counts alike, so the score hangs on the rows of the rarest."""
    usual_constant: bool = False
    """One of the task's usual constants scores best. If not, the best is searched for."""
    rewards_luck: bool = False
    """It may take the best of many cut-offs, so that random scores beat every constant."""
    any_reply: bool = False
    """It is the user's own, and judges a reply that is no label for itself."""
    fast: FastForms = field(default_factory=FastForms)
    origin: Origin = field(default_factory=Origin)
    of_model: Callable[..., Any] | None = None

    def __repr__(self) -> str:
        return self.name

    @property
    def __name__(self) -> str:
        """pytest makes a parametrized test's id of this, and baselines are stored by that id."""
        return self.name

    @property
    def sign(self) -> int:
        """Multiply by this, and higher is better."""
        return 1 if self.higher_is_better else -1

    @property
    def unit_free(self) -> bool:
        return self.scale != "units"

    @property
    def perfect(self) -> float:
        return self.high if self.higher_is_better else self.low

    def require_direction(self, purpose: str) -> None:
        """For a gate that must know which of two scores is the better."""
        if not self.directed:
            raise GateUsageError(
                f"{purpose} must know which score is better, and neither a higher nor a lower "
                f"{self.name} is. Use another metric, or give {self.name} at_least= and at_most= "
                "in assert_cv_score or assert_slices."
            )

    def negligible(self, rows: int, level: float) -> float:
        """A change from this level that is too small to act on, however surely it is measured."""
        if self.scale == "rate":
            return max(0.005, 3 / rows)
        return 0.005 if self.scale == "explained" else 0.01 * abs(level)

    def __call__(self, sample: Sample, *others: Any, **named: Any) -> float:
        if others or named:
            raise GateUsageError(
                f"{self.name} is for a gate's scoring=, and is neither a function of arrays nor a "
                "scorer. Give scikit-learn's own searches make_scorer(...)."
            )
        assert self.compute is not None
        return float(self.compute(sample))

    def checked(self, sample: Sample) -> float:
        """The score, or `Undefined` where there is no finite one."""
        if not len(sample) or (sample.weights is not None and not sample.weights.any()):
            raise Undefined("has no rows with any weight")
        self.require(sample)
        if not math.isfinite(score := self(sample)):
            raise Undefined(f"scores {score}")
        return score


rate = partial(Metric, low=0.0, high=1.0, scale="rate")
loss = partial(Metric, higher_is_better=False, low=0.0)
explained = partial(Metric, high=1.0, scale="explained", require=Sample.require_variety)


def averaged(losses: Callable[[Sample], Losses], **facts: Any) -> Metric:
    """A score of at most 1, from how far each row falls short of that."""
    return Metric(
        compute=lambda sample: 1 - losses(sample.counted()).mean(),
        high=1.0,
        fast=FastForms(losses=losses, of_mean_loss=lambda mean: 1 - mean),
        **facts,
    )
