"""The default checks, each on a healthy sample and on the faults that it exists for.

Each is a generator of one trial's verdicts. To add a check, write one and list it in `CHECKS`.
A verdict's `question` holds what other tools need to judge the same trial.
"""

import faults
import models
import truth
from verdicts import judge

import pytest_modelcheck as mc


def _cases(world, sample, planted):
    for name, plant in ({"healthy": faults.healthy} | planted).items():
        if (case := plant(sample, sample.rng(name, world.rows, world.trial))) is not None:
            facts = {"change": name, "harmless": plant is faults.healthy}
            yield facts | {"has_copies": case.has_copies}, case


def _healthy(gate, world, model, *, thresholds=False):
    sample = world.draw()
    threshold = sample.threshold(world.trial) if thresholds else {}
    found = judge(gate, model(sample.table), sample.matrix, sample.y, **sample.options | threshold)
    facts = {"change": "healthy", "harmless": True, "model": model.__name__}
    yield found | facts | threshold | {"has_copies": sample.has_copies}


def _without_gap(gate, world):
    """The gap of trees is real, and so is that between past and future."""
    if not world.whole.table.time:
        yield from _healthy(gate, world, models.linear)


def drift(world):
    """Both sides are shuffled rows of one table, whatever its groups and times."""
    whole, rows = world.whole, world.rows
    if len(whole) >= 2 * rows:
        both = whole[whole.rng(rows, world.trial).choice(len(whole), 2 * rows, replace=False)]
        reference = both[:rows].X
        for facts, case in _cases(world, both[rows:], faults.DRIFT):
            question = reference, case.X
            yield judge(mc.assert_no_drift, reference, case.X) | facts | {"question": question}


def leakage(world):
    for facts, case in _cases(world, world.draw(), faults.LEAKAGE):
        model = models.boosting(case.table)
        found = judge(mc.assert_no_leakage, model, case.X, case.y, **case.options)
        frame = case.X.assign(target=case.y)
        train = frame.sample(frac=0.8, random_state=0)
        target = "multiclass" if case.table.classifies else "regression"
        question = train, frame.drop(train.index), target
        yield found | facts | {"question": question}


def slices(world):
    """Boosting, since a linear model really is weak wherever the truth bends."""
    for facts, case in _cases(world, world.draw(), faults.SLICES):
        model = models.boosting(case.table)
        threshold = case.threshold(world.trial)
        found = judge(mc.assert_slices, model, case.X, case.y, **case.options | threshold)
        yield found | facts | threshold


def calibration(world):
    """Tables in time order are left out, since their frequencies really do move."""
    sample, table = world.draw(), world.whole.table
    if not table.classifies or table.time:
        return
    if sample.about.y.value_counts().min() < 5:  # too few for the calibrator's own folds
        return
    model = models.calibrated(table, world.rows)
    evaluation = mc.evaluate(model, sample.matrix, sample.y, **sample.options)
    found = judge(mc.assert_calibrated, evaluation)
    yield found | {"change": "healthy", "harmless": True}
    if table.kind in ("rare", "thinned") and found["verdict"] != "refused":
        rows = evaluation.predictions()
        for name, factor in faults.CALIBRATION.items():
            wrong = mc.evaluate_predictions(rows.truth, y_score=(rows.score_1 * factor).clip(0, 1))
            yield judge(mc.assert_calibrated, wrong) | {"change": name, "harmless": False}


def overfit_gap(world):
    return _without_gap(mc.assert_no_overfit_gap, world)


def learning_curve(world):
    return _without_gap(mc.assert_learning_curve, world)


def beats_dummy(world):
    if truth.useful(world):
        yield from _healthy(mc.assert_beats_dummy, world, models.for_trial(world.trial))


def healthy(world):
    """Boosting, as for slices, but a linear model of a panel's lags. A warning is a pass."""
    table = world.whole.table
    model = models.linear if table.season else models.boosting
    if not truth.useful(world, model(table)):
        return
    yield from _healthy(mc.assert_healthy, world, model, thresholds=True)
    if table.classifies and not table.time and world.trial < 3:
        sample = world.draw()
        rows = mc.evaluate(model(table), sample.matrix, sample.y, **sample.options).predictions()
        said = {"y_pred": (rows.prediction + 1) % rows.truth.nunique(), "folds": rows.fold}
        shifted = mc.evaluate_predictions(rows.truth, y_score=rows.filter(like="score_"), **said)
        facts = {"change": "sound scores with every label shifted", "harmless": False}
        yield judge(mc.assert_healthy, shifted) | facts


def seed_stability(world):
    return _healthy(mc.assert_seed_stable, world, models.boosting)


# Each check, and its trials for each of --trials: the cheap ones can afford more.
CHECKS = {
    "drift": (drift, 6),
    "leakage": (leakage, 4),
    "slices": (slices, 2),
    "calibration": (calibration, 4),
    "overfit_gap": (overfit_gap, 4),
    "beats_dummy": (beats_dummy, 2),
    "healthy": (healthy, 3),
    "seed_stability": (seed_stability, 1),
    "learning_curve": (learning_curve, 1),
}
