"""The data of one evaluation: checked, keyed, and sliced on demand."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from pytest_modelcheck.cache.fingerprint import Fingerprint, combine, fingerprint, names_file
from pytest_modelcheck.cache.libraries import package
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.data import keys, tables
from pytest_modelcheck.data.labels import as_array, factorize, plain
from pytest_modelcheck.stats.arrays import Array, has_weight
from pytest_modelcheck.tasks.base import PROBA, Target, Task

BY_ROW = ("groups", "time", "ids", "sample_weight")
"""The keywords that hold one value a row, or name a column that does."""
_OFFSETS = ("init_score", "base_margin", "baseline")
"""As LightGBM, XGBoost and CatBoost call them."""
_SNAPSHOT_BYTES = 32 * 10**6


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Any
    target: Target
    groups: Array | None = None
    """Group numbers, in order of first appearance."""
    weights: Array | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    given_y: Any = None
    given_groups: Any = None
    """Both as the user gave them, which is how the user's own code gets them."""
    stratified: bool = True
    """Whether a number of folds keeps the class shares. scikit-learn's do only for a classifier."""
    times: Array | None = None
    """Numbers that sort as the rows' times do."""
    zone: tzinfo | None = None
    """If they are microseconds since 1970, the zone of their calendar."""
    ids: Array | None = None
    """As text."""
    ids_name: str = "ids"
    taken: Any = None
    """A table of the columns that arguments named, which the model does not see."""
    decision_threshold: float | None = None
    history: Dataset | None = None
    """What a fitted model was trained on, before these rows."""
    positions: Array | None = None
    """Where these are only some rows of the user's table, their positions in it."""
    watched: bool = False
    """X is the user's own object, too large to copy, and may change after it was keyed."""

    def __len__(self) -> int:
        return len(self.target.truth)

    @cached_property
    def X_fingerprint(self) -> Fingerprint:
        return fingerprint(self.X)

    @cached_property
    def counted(self) -> Array:
        """Whether each row has any weight."""
        return has_weight(self.weights, len(self))

    @cached_property
    def row_keys(self) -> Array:
        """A number for each row: the hash of its id, or else its position."""
        if self.ids is None:
            return np.arange(len(self), dtype=np.uint64)
        return np.fromiter(map(xxhash.xxh3_64_intdigest, map(str.encode, self.ids)), np.uint64)

    @property
    def table(self) -> Any:
        """X as the user gave it, with the columns that the model does not see."""
        return keys.joined(self.X, self.taken)

    def in_table(self, rows: Array) -> Array:
        return rows if self.positions is None else self.positions[rows]

    def row_names(self, rows: Array, most: int = 5) -> str:
        """Some rows as a message names them: by id, or else by position."""
        if self.ids is not None:
            return f"{self.ids_name} {listing(self.ids[rows], most)}"
        return (
            f"{'row' if len(rows) == 1 else 'rows'} {listing(map(str, self.in_table(rows)), most)}"
        )

    def example_names(self, rows: Array) -> str:
        """The same, but by their queries where rows are scored only as a query's."""
        if not self.target.task.needs_groups:
            return self.row_names(rows)
        queries = pd.unique(as_array(self.given_groups, "groups")[rows])
        return f"{'query' if len(queries) == 1 else 'queries'} {listing(map(str, queries), 5)}"

    @cached_property
    def split_fingerprint(self) -> Fingerprint:
        """Of all that a split can depend on besides X and y."""
        return fingerprint(
            [self.given_groups, self.stratified, self.times, str(self.zone), self.ids]
        )

    @property
    def fit_arguments(self) -> list[Any]:
        """All that a fit is given besides X and y."""
        return [self.split_fingerprint.key, self.weights, dict(self.params)]

    @cached_property
    def fit_extras(self) -> Fingerprint:
        """Of those arguments."""
        found = fingerprint(self.fit_arguments)
        for name, value in self.params.items():
            if names_file(value):
                return replace(found, user_code=f"params[{name!r}] names a file")
        return found

    @cached_property
    def y_fingerprint(self) -> Fingerprint:
        return fingerprint(self.given_y)

    @cached_property
    def key(self) -> str:
        """Of everything that a fit can be given."""
        parts = self.X_fingerprint, self.target, self.fit_extras, self.y_fingerprint
        return combine(*(part.key for part in parts))

    def snapshot(self) -> Dataset:
        """The data as it is now, for an evaluation that outlives the call that made it."""
        kept: dict[str, Any] = {"params": {k: _private(v) for k, v in self.params.items()}}
        kept["taken"] = tables.duplicate(self.taken)
        if tables.size(self.X) <= _SNAPSHOT_BYTES:
            return replace(self, X=tables.duplicate(self.X), **kept)
        watched = replace(self, watched=True, **kept)
        _ = watched.X_fingerprint
        return watched

    def check_unchanged(self) -> None:
        before = self.X_fingerprint if self.watched else None
        if before and not before.user_code and fingerprint(self.X).key != before.key:
            raise GateUsageError(
                "X was changed in place after evaluate(), so new predictions would not match the "
                "earlier ones. Call evaluate() again, or change a copy of X."
            )

    def y(self, rows: Array, *, as_given: bool = True) -> Any:
        """These rows of y in the user's own container, or else as plain labels or numbers."""
        if self.given_y is None:
            return None
        return tables.take(self.given_y, rows) if as_given else self.target.values(rows)

    def strata(self, rows: Array) -> tuple[Array, Array | None]:
        """The class and the group of these rows, each numbered by first appearance among them."""
        classes = self.target.task.strata(self.target.truth[rows])
        return classes, None if self.groups is None else factorize(self.groups[rows], "groups")[0]

    def subset(self, rows: Array, *, with_X: bool = True) -> Dataset:
        """Some of the rows, as a data set of their own."""
        task, truth = self.target.task, self.target.truth[rows]

        def part(values: Any) -> Any:
            return None if values is None else tables.take(values, rows)

        return replace(
            self,
            X=part(self.X) if with_X else rows,
            target=Target(replace(task, counts=task.support(truth, None)), truth),
            groups=self.strata(rows)[1],
            weights=part(self.weights),
            params={name: self.param(name, rows) for name in self.params if with_X},
            given_y=self.y(rows),
            given_groups=part(self.given_groups),
            times=part(self.times),
            ids=part(self.ids),
            taken=part(self.taken) if with_X else None,
            positions=self.in_table(rows),
            watched=False,
        )

    def param(self, name: str, rows: Array) -> Any:
        """A fit parameter: sliced if it has one value a row, and a private copy either way."""
        value = self.params[name]
        if tables.length(value) == len(self):
            return tables.take(tables.sliceable(value, name), rows)
        return _private(value)


def read_dataset(X: Any, y: Any, target: Target, given: Mapping[str, Any]) -> Dataset:
    """`given` holds the keywords of `evaluate`, with values in place of column names."""
    X, task = None if X is None else tables.sliceable(X), target.task
    by_row = {name: given.get(name) for name in BY_ROW}
    groups, time, ids, weights = by_row.values()
    tables.check_aligned(X=X, y=target.truth if y is None else y, **by_row)
    if not isinstance(params := given.get("params"), Mapping | None):
        raise GateUsageError(f"params must be a dict of arguments for fit, not {params!r}.")
    for name, value in (params or {}).items():
        if name == "groups" and groups is None:
            raise GateUsageError("Pass groups= directly, not inside params, so folds respect them.")
        if tables.length(value) == len(target.truth):
            tables.check_aligned(X=X, **{name: value})
            if name.rpartition("__")[2] in _OFFSETS:
                raise GateUsageError(
                    f"params[{name!r}] would be fitted with, but left out of every prediction. For "
                    "an exposure, divide y by it and pass it as sample_weight. Or write a training "
                    "function whose model reads the offset from a column of X."
                )
    if groups is None and task.needs_groups:
        raise GateUsageError(f"For {task.name}, pass groups= with the query of each row.")
    data = Dataset(
        X,
        target,
        read_groups(groups),
        _weights(weights),
        params or {},
        _kept(y),
        _kept(groups),
        taken=given.get("taken"),
        decision_threshold=_threshold(given.get("decision_threshold"), task),
    )
    if time is not None:
        times, zone = keys.read_times(time)
        data = replace(data, times=times.copy(), zone=zone)
    if ids is not None:
        data = replace(
            data, ids=keys.read_ids(ids), ids_name=str(getattr(ids, "name", "") or "ids")
        )
        keys.refuse_repeated(np.asarray(data.ids))
    return data


def _private(value: Any) -> Any:
    if type(value) in (list, tuple) and value and package(type(value[0])) == "catboost":
        return type(value)(map(_private, value))
    pool = package(type(value)) == "catboost" and not hasattr(value, "fit")  # it cannot be copied
    return value if pool else copy.deepcopy(value)


def _threshold(given: Any, task: Task) -> float | None:
    if given is None:
        return None
    if not (isinstance(given, Real) and 0 < float(given) < 1):
        raise GateUsageError(f"decision_threshold must lie between 0 and 1, but it is {given!r}.")
    if PROBA[0] not in task.methods:
        raise task.refuse("decision_threshold", "It needs the probabilities of two classes.")
    task.decide(np.empty((0, len(task.classes))), float(given))
    return float(given)


def _kept(values: Any) -> Any:
    """A copy of a column whose rows can be taken."""
    if isinstance(values, list | tuple | range):
        return list(values)
    return None if values is None else tables.duplicate(tables.sliceable(values))


def read_groups(groups: Any) -> Array | None:
    if groups is None:
        return None
    codes, _ = factorize(groups, "groups")
    if codes.ndim != 1:
        raise GateUsageError("groups must be one column. Combine several into one key first.")
    return codes


def _weights(sample_weight: Any) -> Array | None:
    if sample_weight is None:
        return None
    weights = plain(sample_weight, "sample_weight")
    if (
        weights.ndim != 1
        or weights.dtype.kind not in "biuf"
        or weights.min() < 0
        or not weights.any()
    ):
        raise GateUsageError(
            "sample_weight must be one number for each row, none negative and not all zero."
        )
    return None if (weights == 1).all() else weights.astype(np.float64)
