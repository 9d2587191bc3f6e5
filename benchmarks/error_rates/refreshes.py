"""Whether a gate stays sharp, and blames the right side, while the data moves.

Tables with time grow by a period, or roll on by one. The others get more rows, a fresh sample, or
serve as a fixed evaluation set that is edited. The model's fault is a column that is partly
shuffled, and is tried on unchanged data too.
"""

from dataclasses import dataclass

import models
import numpy as np
import pandas as pd
from sklearn.feature_selection import f_classif, f_regression
from verdicts import judge

import pytest_modelcheck as mc

FAULTS = [(0, 1.0), (0, 0.3), (1, 1.0)]
"""Which column, counted from the best, and the share of its values that is shuffled."""
SOUND, UNCHANGED = "no fault", "unchanged data"
SAVED = ("a rolled window, against a saved run", "a fresh sample, against a saved run")
_PERIODS = 21


@dataclass(frozen=True)
class Story:
    """One table and model, with the rows that each kind of move leaves it with."""

    whole: object
    trial: int
    moves: dict
    step: int = 0
    """The distinct times of a period, in a table that has time."""
    fixed: object = None
    """For an evaluation set, the rows that its model was fitted on."""

    @property
    def X(self):
        return pd.DataFrame(self.whole.matrix).add_prefix("x")

    def column(self, rank):
        test = f_classif if self.whole.table.classifies else f_regression
        return f"x{np.argsort(-np.nan_to_num(test(self.whole.matrix, self.whole.y)[0]))[rank]}"

    def broken(self, fault):
        X, rng = self.X, self.whole.rng("fault", self.trial, fault)
        if fault is not None:
            rows = np.flatnonzero(rng.random(len(X)) < fault[1])
            X.loc[rows, self.column(fault[0])] = rng.permutation(X[self.column(fault[0])][rows])
        return X

    def evaluate(self, rows, X, y=None):
        table, about = self.whole.table, self.whole.about.iloc[rows]
        model, y = models.for_trial(self.trial)(table), self.whole.y if y is None else y
        columns = {"groups": "groups", "sample_weight": "weight", "time": "time"}
        options = {key: about[c].to_numpy() for key, c in columns.items() if c in about}
        if self.step and self.trial % 2:
            options["cv"] = mc.TimeFolds(6, test_size=2 * self.step)
        if self.fixed is not None:
            model.set_params(**{"random_state": 0} if "random_state" in model.get_params() else {})
            model.fit(self.X.iloc[self.fixed], self.whole.y[self.fixed])
            options |= {"cv": "prefit", "ids": rows}
        return mc.evaluate(model, X.iloc[rows].reset_index(drop=True), y[rows], **options)

    def ask(self, label, rows, X, y=None):
        name, metric = f"{self.trial} {self.fixed is None} {label}", self.metric
        run, ids = self.evaluate(rows, X, y), self.fixed is not None
        return judge(mc.assert_no_regression, run, scoring=metric, name=name, keep_ids=ids)

    @property
    def metric(self):
        choices = {"binary": ("roc_auc", "log_loss"), "classes": ("accuracy", "log_loss")}
        return choices.get(self.whole.table.task, ("mae", "r2"))[self.trial // 2 % 2]


def stories(whole, trials):
    for trial in range(4 * trials if whole.table.time else trials):
        if whole.table.time:
            yield from _in_time(whole, trial)
        elif len(whole) >= 1600:
            rng = whole.rng("refresh", trial)
            units = whole.about.get("groups", whole.about.index).to_numpy()
            order = np.argsort(rng.permutation(units.max() + 1)[units], kind="stable")
            size = min(len(whole) // 2, 2000)
            moves = {UNCHANGED: order[:size], "appended rows": order[: size * 21 // 20]}
            yield Story(whole, trial, moves | {SAVED[1]: order[-size:]})
            edited = np.concatenate([rng.choice(order[:600], 590, replace=False), order[600:630]])
            moves = {UNCHANGED: order[:600], "edited: rows added, relabelled and dropped": edited}
            moves["edited: rows added and relabelled"] = order[:630]
            yield Story(whole, trial, moves, fixed=order[700:3000])


def _in_time(whole, trial):
    time = whole.about.time.to_numpy()
    time = time - time.min()
    times = time.max() + 1
    step = max(1, round(min(150, len(whole) / 30) * times / len(whole)))
    history = min(_PERIODS, times // step - 5) * step
    ends = np.arange(history, times - step + 1, step)
    if trial < len(ends):
        end = whole.rng("ends").permutation(ends)[trial]

        def between(first, last):
            rows = np.flatnonzero((first <= time) & (time < last))
            return rows[np.argsort(time[rows], kind="stable")]

        moves = {UNCHANGED: between(end - history, end)}
        moves["appended rows"] = between(end - history, end + step)
        yield Story(
            whole, trial, moves | {SAVED[0]: between(end - history + step, end + step)}, step
        )


def trials(project, whole, count):
    every, folder = list(stories(whole, count)), project.folder / "saved"

    def cases(saved):
        for story in every:
            for move, rows in story.moves.items():
                if (move in SAVED) == saved:
                    yield from ((story, move, rows, fault) for fault in (None, *FAULTS))

    def record(saved):
        for story, move, rows, fault in cases(saved):
            yield story.ask((move, fault), rows if saved else story.moves[UNCHANGED], story.X)
        for story in (story for story in every if story.step and not saved):
            for name in NEWEST:
                yield story.ask(name, story.moves[UNCHANGED], story.X)

    def compare(saved):
        for story, move, rows, fault in cases(saved):
            y = _relabelled(story, rows) if "edited" in move else None
            found = story.ask((move, fault), rows, story.broken(fault), y)
            named = bool(fault) and story.column(fault[0]) in (found.get("columns") or ())
            facts = {"change": move, "fault": str(fault or SOUND), "harmless": not fault}
            kind = "time" if story.step else "fixed set" if story.fixed is not None else "folds"
            yield found | facts | {"named": named, "trial": story.trial, "story": kind}
        for story in (story for story in every if story.step and not saved):
            yield from _newest_period(story)

    project.run(record(False), "--modelcheck-update")
    found = project.run(compare(False))
    project.run(record(True), f"--modelcheck-save={folder}")
    return found + project.run(compare(True), f"--modelcheck-against={folder}")


def _relabelled(story, rows):
    """Three rows get the labels of others."""
    y, rng = story.whole.y.copy(), story.whole.rng("labels", story.trial)
    for row in rows[:3]:
        y[row] = rng.choice(y[y != y[row]])
    return y


NEWEST = (
    SOUND,
    "wrong units",
    "blanks",
    "halved targets",
    "half of the rows lost",
    "half of the series lost",
)


def _newest_period(story):
    """Each fault is made in the raw table for the drift gate, and in X for the model."""
    whole, rows = story.whole, story.moves["appended rows"]
    newest, rng = rows[len(story.moves[UNCHANGED]) :], whole.rng("newest", story.trial)
    numbers = whole.X.select_dtypes("number").drop(columns=whole.table.calendar.split())
    for name in NEWEST:
        raw, X, y, kept = (
            whole.X.astype(dict.fromkeys(numbers, float)),
            story.X,
            whole.y.copy(),
            rows,
        )
        if name in ("wrong units", "blanks"):
            if numbers.empty:
                continue
            column = numbers.columns[story.trial % numbers.shape[1]]
            raw.loc[newest, column] *= (
                1000 if name == "wrong units" else rng.choice([1, np.nan], len(newest))
            )
        elif name == "halved targets":
            if whole.table.classifies:
                continue
            y[newest] /= 2
        elif name != SOUND:
            if "series" in name and not whole.table.season:
                continue
            units = whole.about.groups.to_numpy()[newest] if "series" in name else newest
            lost = rng.permutation(np.unique(units))[: -(-len(np.unique(units)) // 2)]
            kept = rows[~np.isin(rows, newest[np.isin(units, lost)])]
        about = whole.about.drop(columns=["y", "weight"], errors="ignore")
        table = pd.concat([raw.assign(y=y), about], axis=1).iloc[kept]
        table["time"] = pd.to_datetime(table.time, unit="D")
        options = {"groups": "groups"} if whole.table.season else {}
        drift = judge(
            mc.assert_no_drift,
            table,
            time="time",
            period=f"{story.step}D",
            ignore=whole.table.calendar.split(),
            **options,
        )
        found = story.ask(name, kept, X, y)
        either = "passed" if {drift["verdict"], found["verdict"]} == {"passed"} else "failed"
        facts = {"change": "the newest period", "fault": name, "harmless": name == SOUND}
        yield (
            found
            | facts
            | {
                "either": either,
                "drift": drift["verdict"],
                "drift_headline": drift["headline"],
                "trial": story.trial,
            }
        )
