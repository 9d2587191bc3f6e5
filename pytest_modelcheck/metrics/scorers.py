"""Makes a metric of what `make_scorer` returns, so that stored predictions can answer it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data import tables
from pytest_modelcheck.metrics.base import Metric, Origin, explained, loss, rate
from pytest_modelcheck.metrics.catalogue import METRICS, suited
from pytest_modelcheck.metrics.sample import Sample
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT, RANKING, Methods, Task
from pytest_modelcheck.tasks.classes import census

_Scorer = type(get_scorer("accuracy"))
# Functions of scikit-learn for which there is no named metric.
_UNNAMED = (
    loss("", None, ("regression",), origin=Origin(("mean_pinball_loss", "mean_tweedie_deviance"))),
    explained("", None, ("regression",), origin=Origin(("d2_pinball_score", "d2_tweedie_score"))),
    loss("", None, ("binary", "multiclass"), origin=Origin(("hinge_loss", "coverage_error"))),
    rate("", None, ("multilabel",), higher_is_better=False, origin=Origin(("label_ranking_loss",))),
)


@dataclass(frozen=True)
class ScorerArguments:
    """The arguments that `make_scorer` was given."""

    function: str
    options: dict[str, Any]
    methods: Methods
    negated: bool


def recipe(scorer: Any) -> ScorerArguments | None:
    """Read from the state that a scorer is pickled with, in which each part has its own type."""
    if type(scorer) is not _Scorer:
        return None
    state = list(scorer.__getstate__().values())
    function = next(filter(callable, state))
    options = next(part for part in state if isinstance(part, dict))
    methods = next(part for part in state if isinstance(part, str | list | tuple))
    name = getattr(function, "__name__", type(function).__name__)
    if isinstance(function, partial):
        options = function.keywords | options
        name = getattr(function.func, "__qualname__", name)
    methods = (methods,) if isinstance(methods, str) else tuple(methods)
    negated = any(part == -1 for part in state if isinstance(part, int))
    return ScorerArguments(name, options, PREDICT if methods == ("default",) else methods, negated)


def computed_by(function: str) -> list[Metric]:
    """The metrics that this function of scikit-learn computes."""
    return [metric for metric in (*METRICS, *_UNNAMED) if function in metric.origin.functions]


def as_metric(scorer: Any, made: ScorerArguments, task: Task) -> Metric:
    name, known = made.function, computed_by(made.function)
    known = suited(known, task) or known
    # As with scikit-learn's scorers, a name such as `f1_macro` ends in its `average`.
    known = [m for m in known if m.name.endswith(f"_{made.options.get('average')}")] or known
    facts = known[0] if known else Metric(name, None, higher_is_better=not made.negated)
    _refuse_misuse(made, facts, task)
    made_with = {"function": name, "response_method": list(made.methods), **made.options}
    metric = Metric(
        name,
        partial(_replay, scorer, bool(known)),
        needs=made.methods,
        any_reply=not known,
        # The scorer has a positive class of its own.
        require=Sample.require if facts.uses_positive else facts.require,
        low=-1.0 if made.options.get("adjusted") else facts.low,
        high=facts.high,
        scale=facts.scale,
        by_class=facts.by_class,
        usual_constant=facts.usual_constant and not made.options,
        origin=Origin(made_with=made_with, scorer=scorer),
    )
    if not made.negated:
        return metric
    return replace(metric, name=f"neg_{name}", negated=True, low=-facts.high, high=0.0 - facts.low)


def _refuse_misuse(made: ScorerArguments, facts: Metric, task: Task) -> None:
    name = made.function
    if not facts.higher_is_better and not made.negated:
        raise GateUsageError(
            f"make_scorer({name}) ranks the worst model highest. Add greater_is_better=False, "
            "or name the loss as a string, such as scoring='mse'."
        )
    if facts.higher_is_better and made.negated:
        raise GateUsageError(
            f"greater_is_better=False makes {name} rank the worst model highest. Remove it."
        )
    if set(facts.needs) == set(RANKING) and made.methods == PREDICT:
        raise GateUsageError(
            f"make_scorer({name}) would rank hard labels. "
            "Add response_method=('decision_function', 'predict_proba')."
        )
    asks = facts.uses_positive and suited([facts], task) and made.options.get("pos_label") is None
    if asks and (task.positive is None or task.classes.tolist()[task.positive] != 1):
        raise GateUsageError(
            f"make_scorer({name}) takes 1 as the positive class, and the labels are "
            f"{census(task)}. Pass pos_label= to make_scorer."
        )


class _Replay(BaseEstimator):  # type: ignore[misc]
    """Stands in for a fitted model, answering with its stored response."""

    def __init__(self, sample: Sample, said: Array) -> None:
        self.sample = sample
        self.classes_ = sample.task.classes
        if len(self.classes_) and sample.truth.ndim == 2:  # each of several labels is 0 or 1
            self.classes_ = np.tile([0, 1], (len(self.classes_), 1))

        def respond(X: Any) -> Array:
            return said.copy()

        respond.__name__ = sample.method  # scorers go by this name
        setattr(self, sample.method, respond)

    def __sklearn_tags__(self) -> Any:
        task = self.sample.task
        # Scorers must take an anomaly detector for a classifier, and a ranker for a regressor.
        kind = (
            "classifier" if len(task.classes) else "regressor" if task.continuous else "clusterer"
        )
        return replace(super().__sklearn_tags__(), estimator_type=kind)


def _replay(scorer: Any, library: bool, sample: Sample) -> float:
    """The user's own function gets y as the user gave it, index and all."""
    weights = {} if sample.weights is None else {"sample_weight": sample.weights.copy()}
    sample = sample if library else sample.as_given()
    # The library's functions for two classes cannot take a third label.
    if sample.method in PREDICT and not (library and len(sample.task.classes) == 2):
        said = sample.replies
    else:
        said = sample.task.decode(sample.response, sample.method)
    truth = tables.flat(sample.data.y(sample.rows, as_given=not library))
    return float(scorer(_Replay(sample, said), np.empty((len(sample), 0)), truth, **weights))
