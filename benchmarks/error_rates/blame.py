"""Whether a failure of `assert_no_regression` blames the right column and segment.

One of the model's two best columns is broken in one segment of another column, or else in as many
rows drawn at random, where no segment is to blame. The model is refitted on the broken table.
In a last pair of cases no column changes, and the same rows' predictions are shuffled instead.
"""

from itertools import product

import models
import numpy as np
import pandas as pd
from sklearn.feature_selection import f_classif, f_regression

from pytest_modelcheck import GateFailure, assert_no_regression, evaluate, evaluate_predictions

METRICS = {
    "binary": ("accuracy", "f1", "roc_auc"),
    "classes": ("accuracy", "log_loss"),
    "amount": ("r2", "mae"),
    "count": ("r2", "mae"),
}
OPERATORS = {"=": np.equal, "<": np.less, ">=": np.greater_equal}
BREAKS = {
    "shuffled": lambda values, rng: rng.permutation(values),
    "filled with one value": lambda values, rng: np.full(len(values), np.median(values)),
    "turned round": lambda values, rng: -values,
}
CODE = "predictions shuffled"
CASES = list(product([*BREAKS, CODE], (False, True)))


def trials(project, worlds):
    """Record the baselines in one pytest run, and then break the tables in another."""

    def record():
        for world in worlds:
            yield from _ask(world, _table(world), CASES, np.zeros(world.rows, bool))

    def compare():
        for world, (name, even) in product(worlds, CASES):
            if not (case := _broken(world, name, even)):
                continue
            X, column, inside, rows = case
            for result in _ask(world, X, [(name, even)], rows):
                if not result.passed:
                    facts = {"change": name, "harmless": even, "column": column}
                    facts |= {"rows": world.rows, "model": models.for_trial(world.trial).__name__}
                    yield facts | _blamed(result, X, column, inside)

    project.run(record(), "--modelcheck-update")
    return project.run(compare())


def _table(world):
    sample = world.side.sample
    names = pd.get_dummies(world.whole.X, drop_first=True).columns
    return pd.DataFrame(sample.matrix, columns=names.str.replace(r"\W", "_", regex=True))


def _ask(world, X, cases, rows):
    sample = world.side.sample
    run = evaluate(world.model(), X, sample.y, **sample.options)
    for metric, case in product(METRICS[sample.table.task], cases):
        try:
            yield assert_no_regression(
                _spoilt(world, run, X, rows) if case[0] == CODE else run,
                scoring=metric,
                name=f"{world.rows} {world.trial} {metric} {case}",
            )
        except GateFailure as failure:
            yield failure.result


def _spoilt(world, run, X, rows):
    """The same predictions, but these rows have those of others."""
    found, sample = run.predictions(), world.side.sample
    donors = np.arange(len(found))
    donors = np.where(rows[found.row], sample.rng("donors").permutation(donors), donors)
    said = found.iloc[donors].reset_index(drop=True)
    given = {key: values[found.row] for key, values in sample.options.items() if key != "cv"}
    given |= (
        {"y_score": said.filter(like="score_")}
        if sample.table.classifies
        else {"task": "regression"}
    )
    X = X.iloc[found.row].reset_index(drop=True)
    return evaluate_predictions(found.truth, y_pred=said.prediction, X=X, folds=found.fold, **given)


def _segments(X):
    """A value of a column with few, or a quarter at either end of one with many."""
    for _, column in X.items():
        if column.nunique() <= 12:
            found = [column == value for value in column.unique()]
        else:
            low, high = column.quantile([0.25, 0.75], interpolation="higher")
            found = [column < low, column >= high]
        yield from (rows.to_numpy() for rows in found if 0.15 <= rows.mean() <= 0.5)


def _broken(world, name, even):
    """The broken table, its broken column, a segment, and the rows to break: those, or as many."""
    X, whole = _table(world), world.whole
    strength = (f_classif if whole.table.classifies else f_regression)(whole.matrix, whole.y)[0]
    second = name == list(BREAKS)[world.trial % 3]
    column = X.columns[np.argsort(-np.nan_to_num(strength))[int(second)]]
    if not (choices := list(_segments(X.drop(columns=column)))):
        return None
    rng = whole.rng("blame", world.rows, world.trial, name)
    inside = choices[rng.integers(len(choices))]
    rows = rng.permutation(inside) if even else inside
    if name == CODE:
        return X, None, inside, rows
    spoilt = np.where(rows, BREAKS[name](X[column].to_numpy(), rng), X[column])
    return X.assign(**{column: spoilt}), column, inside, rows


def _blamed(result, X, column, inside):
    segment = result.details.get("segment")
    return {
        "verdict": "failed",
        "metric": result.metric,
        "segment": segment,
        "right_column": (result.details.get("changed_columns") or [None]) == [column],
        "right_segment": bool(segment) and _names(segment, X, inside),
    }


def _names(segment, X, inside):
    """Whether a name, such as `age >= 0.67`, selects just these rows."""
    if len(words := segment.split()) != 3 or words[1] not in OPERATORS:
        return False
    column = X[words[0]].to_numpy()
    edge = column[abs(column - float(words[2])).argmin()]  # the name has it rounded
    return (OPERATORS[words[1]](column, edge) != inside).sum() <= 0.02 * inside.sum()
