"""What a damaged model really loses, measured apart from the scores that a gate sees."""

import changes
import numpy as np
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from pytest_modelcheck import evaluate

POOL = 20_000
USEFUL = 0.1  # the least skill of a useful model


def measurable(world):
    return len(world.whole) >= 2 * world.rows


def true_scores(world, model):
    """Each metric's mean over ten fits of the trial's size, scored on a large sample of its own."""
    pool = world.whole.draw(min(len(world.whole), max(POOL, 2 * world.rows)), "truth")
    table, rng = pool.table, pool.rng("truth")
    splitter = (TimeSeriesSplit if table.time else GroupKFold if table.groups else KFold)(10)
    folds = []
    groups = None if table.time else pool.options.get("groups")
    for train, test in splitter.split(pool.matrix, groups=groups):
        size = len(train) * world.rows // len(pool)
        # The pool's groups are already shuffled, so a stretch of it keeps them whole.
        mixed = rng.permutation(train) if table.time else np.roll(train, rng.integers(len(train)))
        folds.append((np.sort(mixed[:size]), test))
    evaluation = evaluate(model, pool.matrix, pool.y, **pool.options | {"cv": folds})
    return {metric: np.mean(evaluation.scores(metric)) for metric in world.side.metrics}


def worsening(metric, before, after):
    return after - before if metric in changes.LOSSES else before - after


def drop(metric, before, after):
    """How much worse the score is; for a metric with units, as a share of what it was."""
    return worsening(metric, before, after) / (before if metric in changes.WITH_UNITS else 1)


def skill(metric, score, constant):
    """The share of the way from a constant's score to a perfect one."""
    perfect = 0 if metric in changes.LOSSES else 1
    return (score - constant) / (perfect - constant)


def useful(world, model=None):
    """Whether this model, or the trial's, truly beats a constant; at ranking, for two classes."""
    metric = {"binary": "roc_auc", "classes": "accuracy"}.get(world.whole.table.task, "r2")
    own, dummy = (side.model for side in changes.constant(world))
    sound, constant = (
        true_scores(world, m)[metric] for m in (own if model is None else model, dummy)
    )
    return skill(metric, sound, constant) >= USEFUL


def halved(metric, before, after, constant):
    """Whether nine folds of ten lost half of their lead over a constant, or more."""
    lost, lead = worsening(metric, before, after), worsening(metric, before, constant)
    return np.mean((lost > 0) & (lost >= lead / 2)) >= 0.9
