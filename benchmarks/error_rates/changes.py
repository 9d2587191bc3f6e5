"""Changes to a model, its data or its predictions, for the gates that compare before and after.

Each takes a `World`, and returns the `Side` before and the one after, or None where it does not
apply. Damage is done by a model, not to an `Evaluation`, so that a gate chooses its own folds.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import models
import numpy as np
import pandas as pd
from samples import Sample
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.feature_selection import f_classif, f_regression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from pytest_modelcheck import evaluate, evaluate_predictions

METRICS = {
    "binary": ("accuracy", "f1", "roc_auc", "average_precision", "log_loss", "brier_score", None),
    "classes": ("accuracy", "log_loss", None),
    "amount": ("r2", "mae", "rmse"),
    "count": ("r2", "mae", "rmse"),
}
LOSSES = ("log_loss", "brier_score", "mae", "rmse", "false_positive_rate")
WITH_UNITS = ("log_loss", "mae", "rmse")


@dataclass(frozen=True)
class Side:
    model: object  # or an Evaluation of given predictions, with no sample
    sample: Sample | None
    metrics: tuple
    baseline: str = "model"  # sides before a change that have the same name share their baselines


@dataclass
class World:
    whole: Sample
    rows: int
    trial: int
    options: dict = field(default_factory=dict)

    def draw(self, **how):
        return self.whole.draw(self.rows, self.trial, **how)

    def model(self, **parameters):
        return models.for_trial(self.trial)(self.whole.table).set_params(**parameters)

    @cached_property
    def side(self):
        return Side(self.model(), self.draw(), METRICS[self.whole.table.task])

    def after(self, **changed):
        if all(value is not None for value in changed.values()):
            return self.side, replace(self.side, **changed)
        return None

    def evaluate(self, model):
        sample = self.side.sample
        return evaluate(model, sample.matrix, sample.y, **sample.options | self.options)


def unchanged(world):
    return world.after()


def explicit_seed(world):
    if models.for_trial(world.trial) is models.linear:
        return None
    seeded = (world.model(random_state=2 * world.trial + step) for step in (0, 1))
    return tuple(replace(world.side, model=model, baseline="seeded") for model in seeded)


def retraining(world):
    """The predictions of three training runs, and then of three with other seeds."""
    if models.for_trial(world.trial) is models.linear:
        return None

    def side(seeds):
        runs = (world.evaluate(world.model(random_state=seed)).predictions() for seed in seeds)
        found = pd.concat(runs, keys=seeds, names=["run"]).reset_index()
        sample, scores = world.side.sample, found.filter(like="score_")
        given = {key: values[found.row] for key, values in sample.options.items() if key != "cv"}
        given |= {"y_score": scores} if sample.table.classifies else {"task": "regression"}
        evaluation = evaluate_predictions(
            found.truth, y_pred=found.prediction, folds=found.fold, runs=found.run, **given
        )
        return Side(evaluation, None, world.side.metrics, "runs")

    return side([0, 1, 2]), side([3, 4, 5])


def negligible_parameter(world):
    trees = world.model().get_params().get("n_estimators")
    return world.after(model=world.model(**{"n_estimators": trees + 1} if trees else {"tol": 2e-4}))


def more_rows(world):
    return world.after(sample=world.draw(grown=True))


def reordered_rows(world):
    order = world.whole.rng("order", world.trial).permutation(world.rows)
    return None if world.whole.table.time else world.after(sample=world.side.sample[order])


def fresh_sample(world):
    return world.after(sample=world.draw(fresh=True))


def lost_columns(world, share):
    """The model no longer gets its best columns: this share of them, and at least one."""
    whole = world.whole
    strength = (f_classif if whole.table.classifies else f_regression)(whole.matrix, whole.y)[0]
    kept = np.argsort(-np.nan_to_num(strength))[1 + int(share * (len(strength) - 1)) :]
    select = FunctionTransformer(np.take, kw_args={"indices": sorted(kept.tolist()), "axis": 1})
    return world.after(model=make_pipeline(select, world.model()))


def constant(world):
    classifies = world.whole.table.classifies
    return world.after(model=DummyClassifier() if classifies else DummyRegressor())


def _given(truth, metric, keyword, before, after):
    return tuple(
        Side(evaluate_predictions(truth, **{keyword: values}), None, (metric,), "given")
        for values in (before, after)
    )


def _predictions(world):
    return world.evaluate(world.side.model).predictions()


def more_false_positives(world):
    """One negative in 1,000 is flagged, and at least five; then five times as many."""
    if world.whole.table.task != "binary":
        return None
    found = _predictions(world)
    negatives = found[found.truth == 0].score_1.sort_values(ascending=False, kind="stable")
    count = max(5, len(negatives) // 1000)
    hits = (found.truth == 1) & (found.score_1 >= negatives.iloc[count])
    flagged = (
        (hits | found.index.isin(negatives.index[:n])).astype(int) for n in (count, 5 * count)
    )
    return _given(found.truth, "false_positive_rate", "y_pred", *flagged)


def nobody_flagged(world):
    """The threshold, which was the event's share, is mistyped. The gate has no `scoring`."""
    if world.whole.table.task != "binary":
        return None
    found = _predictions(world)
    given = partial(evaluate_predictions, found.truth, y_score=found.score_1, folds=found.fold)
    return tuple(
        Side(given(decision_threshold=threshold), None, (None,), "threshold")
        for threshold in (found.truth.mean(), 0.999)
    )


def doubled_rmse(world):
    """Every error doubles, and each side has one wild row, which holds most of its error."""
    if world.whole.table.classifies:
        return None
    found = _predictions(world)
    errors = np.tile(found.prediction - found.truth, (2, 1))
    wild = world.whole.rng("wild", world.trial).choice(len(found), 2, replace=False)
    errors[[0, 1], wild] = 3 * np.linalg.norm(errors[0])
    return _given(
        found.truth, "rmse", "y_pred", found.truth + errors[0], found.truth + 2 * errors[1]
    )


HARMLESS = {
    "rerun": unchanged,
    "new seed": unchanged,
    "changed explicit seed": explicit_seed,
    "retraining, three runs a side": retraining,
    "negligible parameter": negligible_parameter,
    "5% more rows": more_rows,
    "reordered rows": reordered_rows,
    "fresh sample": fresh_sample,
}
FLAGS = {"new seed": ["--modelcheck-seed=1"]}
# What these cost depends on the table, so it is measured apart from the gate.
DAMAGE = {
    "best column lost": partial(lost_columns, share=0),
    "best third of the columns lost": partial(lost_columns, share=1 / 3),
    "best two thirds of the columns lost": partial(lost_columns, share=2 / 3),
    "constant": constant,
}
PLANTED = {
    "five times the false positives": more_false_positives,
    "a threshold that flags nobody": nobody_flagged,
    "doubled RMSE with one wild fold": doubled_rmse,
}
