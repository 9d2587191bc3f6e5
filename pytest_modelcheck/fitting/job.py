"""One unit of work, the same in every process, and what it gives and leaves behind."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import joblib

from pytest_modelcheck.cache.fingerprint import Fingerprint, fingerprint
from pytest_modelcheck.cache.memory import MemoryStore
from pytest_modelcheck.data import tables
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.isolation import Caught, Config, Filters
from pytest_modelcheck.fitting.recipe import Step
from pytest_modelcheck.fitting.responses import (
    Part,
    Responses,
    Want,
)
from pytest_modelcheck.folds.folds import Fold
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.dataset import Dataset

type Features = tuple[Any, tuple[Caught, ...]]


@dataclass(frozen=True)
class Chain:
    """Consecutive fitted steps."""

    steps: tuple[Any, ...] = ()
    caught: tuple[Caught, ...] = ()
    size: int = 0
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Names this very fit, so that features made by another are never mixed with it."""
    output: Fingerprint | None = None
    """Of what the last step made of the training rows, where that step is user code."""
    warned: bool = False
    """The last step raised a warning of its own."""


class Stores:
    """Fitted steps, and the features that they produced."""

    def __init__(self, budget: int) -> None:
        self.chains: MemoryStore[Chain] = MemoryStore(budget * 2 // 3)
        self.features: MemoryStore[Features] = MemoryStore(budget // 3)
        self.temporary: list[tuple[str, str]] = []
        """Features that are held only while a batch's candidates work on one fold."""
        self._fold = ""

    def turn_to(self, fold: Fold) -> None:
        if fold.train_key != self._fold:
            self.features.discard(self.temporary)
            self._fold, self.temporary = fold.train_key, []


@dataclass(frozen=True)
class Extras:
    """What a job makes or keeps to save later fits. No value that it computes depends on this."""

    model_bytes: float = 0
    """The fitted model, if it is no larger."""
    responses: Literal["none", "cheap if no model", "cheap", "all"] = "none"
    """Responses that nobody has asked for yet, but that would cost a refit later."""
    for_later_runs: Literal["never", "if slow", "always"] = "never"
    """When to make all held-out responses even though the model is kept."""
    features_for_fold: bool = False
    """All features, until the next fold begins: other candidates start with the same steps."""
    user_features: bool = True
    """Features that user code made. Only a later gate on the same evaluation could use them."""


@dataclass(frozen=True)
class Job:
    data: Dataset
    fold: Fold
    steps: tuple[Step, ...]
    keys: tuple[str, ...]
    """The key of the chain that ends with each step."""
    part_keys: Mapping[Part, str]
    seed: int
    config: Config
    pairwise: bool
    filters: Filters
    """The test's warning filters, for steps that may fit in processes of their own."""
    extras: Extras
    inputs: Mapping[str, Any] | None = None
    """Features for `fit` and for each part, where user code has made them already."""
    wants: tuple[Want, ...] = ()
    wants_model: bool = False
    outputs: tuple[str, ...] | None = None
    """For steps that only transform: the parts to return, and `fit` if it must be among them."""
    fewer_trees: tuple[int, ...] = ()
    """Smaller sizes of the final ensemble, in rising order, whose responses are wanted too."""

    @property
    def library(self) -> bool:
        return all(step.library for step in self.steps)

    @property
    def model(self) -> tuple[str, ...]:
        """The same for one model on any fold."""
        return tuple(step.key for step in self.steps)


@dataclass
class Result:
    """What a job gives: responses from a final estimator, or features from steps that transform."""

    chain: Chain | None
    fitted: bool = False
    """A final estimator had to be fitted."""
    responses: Responses = field(default_factory=dict)
    features: dict[str, Any] = field(default_factory=dict)
    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)
    caught: tuple[Caught, ...] = ()
    fewer_trees: dict[int, Responses] = field(default_factory=dict)
    """For the job's smaller sizes, unless they would differ from those of separate fits."""

    @property
    def user_code(self) -> str | None:
        """Why its features have no key beyond their scope, if so."""
        return next(filter(None, (made.user_code for made in self.fingerprints.values())), None)

    def key(self) -> str:
        """Equal for two runs of a job only if a gate could not tell them apart."""
        values = [(name, response.values) for name, response in self.responses.items()]
        caught = self.caught + sum((response.caught for response in self.responses.values()), ())
        features = [found.key for found in self.fingerprints.values()]
        return fingerprint([values, features, {warning.message for warning in caught}]).key


def filters_for(step: Step, filters: Filters) -> Filters:
    """Warnings in a step's own processes cannot be collected, so the filters must go to them."""
    if filters and step.library and joblib.effective_n_jobs(None) == 1:
        members = estimators.members(step.estimator)
        if all(getattr(member, "n_jobs", None) in (None, 1) for member in members):
            return ()
    return filters


def features(data: Dataset, fold: Fold, rows: Array, pairwise: bool) -> Any:
    X = tables.take(data.X, rows)
    if not pairwise:
        return X
    return X.iloc[:, fold.train] if hasattr(X, "iloc") else X[:, fold.train]
