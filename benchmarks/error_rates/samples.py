"""Seeded samples of a table, drawn without replacement."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.model_selection import TimeSeriesSplit
from sklearn.preprocessing import scale
from tables import Table

from pytest_modelcheck import TimeFolds


@dataclass(frozen=True)
class Sample:
    table: Table
    X: pd.DataFrame
    matrix: np.ndarray  # X as numbers, made once so that a fit is only the estimator's
    about: pd.DataFrame

    @classmethod
    def whole(cls, table):
        X, about = table.load()
        numbers = pd.get_dummies(X, drop_first=True)
        numbers = numbers if table.season else numbers.rank()
        return cls(table, X, scale(SimpleImputer().fit_transform(numbers)), about)

    def __len__(self):
        return len(self.X)

    def __getitem__(self, rows):
        X, about = (frame.iloc[rows].reset_index(drop=True) for frame in (self.X, self.about))
        return replace(self, X=X, matrix=self.matrix[rows], about=about)

    @property
    def y(self):
        return self.about.y.to_numpy()

    @property
    def options(self):
        """The keywords that tell a gate about groups, exposure and time."""
        columns = {"groups": "groups", "sample_weight": "weight"}
        found = {key: self.about[c].to_numpy() for key, c in columns.items() if c in self.about}
        if self.table.season:
            return found | {"time": self.about.time.to_numpy(), "cv": TimeFolds(10)}
        return found | ({"cv": TimeSeriesSplit(10)} if self.table.time else {})

    def threshold(self, trial):
        """For two classes, the trials take turns: none, the event's share, and twice its odds."""
        share = self.y.mean()
        chosen = (None, share, 2 * share / (1 + share))[trial % 3]
        return {"decision_threshold": chosen} if self.table.task == "binary" else {}

    @property
    def has_copies(self):
        """Whether over 1% of the rows repeat another in every column and in y."""
        return self.X.assign(y=self.y).duplicated(keep=False).mean() > 0.01

    def rng(self, *keys):
        return np.random.default_rng(zlib.crc32(repr((self.table.source, *keys)).encode()))

    def draw(self, rows, trial, *, grown=False, fresh=False):
        """Random rows, as whole groups and in time order where the table has those.

        `grown` appends 5% more to the same rows, and `fresh` shares no row with them. Either is
        None if the table is too small for it.
        """
        spare = rows * 21 // 20
        if len(self) < (2 * spare if fresh else spare if grown else rows):
            return None
        units = self.about.get("groups", self.about.index).to_numpy()
        order = np.argsort(self.rng(rows, trial).permutation(units.max() + 1)[units], kind="stable")
        order = (order[::-1] if fresh else order)[:spare]
        if self.table.time:
            order = order[np.argsort(self.about.time.to_numpy()[order], kind="stable")]
        return self[order if grown else order[:rows]]
