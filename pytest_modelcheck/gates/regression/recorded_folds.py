"""Finds the folds and the task that a baseline from an earlier release was recorded on.

Release 0.2.0 moved no rows to spread rare labels. Release 0.1.0 gave splitters the groups' numbers
in place of their labels, stratified for any estimator with whole-number labels, and read few whole
numbers as classes whatever the metric.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from pytest_modelcheck.baselines.claim import Claim
from pytest_modelcheck.baselines.entry import Entry
from pytest_modelcheck.cache.fingerprint import combine, fingerprint
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.secrets import without_passwords
from pytest_modelcheck.evaluations.cross_validated import CrossValidated
from pytest_modelcheck.evaluations.evaluate import folds_for
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.fitting import parameters
from pytest_modelcheck.tasks.base import Hints
from pytest_modelcheck.tasks.classification import Classification
from pytest_modelcheck.tasks.regression import Regression


def as_read_today(old: Entry) -> Entry:
    """Without the credentials, and the weights of one, that format 1 recorded."""
    if old.checksum:
        return old
    ones = "weights" in old.digests and fingerprint(np.ones(old.rows)).key[:16]
    return replace(
        old,
        parameters=parameters.scrubbed(old.parameters),
        slices={without_passwords(key): part for key, part in old.slices.items()},
        digests={name: key for name, key in old.digests.items() if key != ones},
    )


def refuse_other_task(evaluation: Evaluation, baseline: Claim[Entry]) -> None:
    """Many whole numbers were read as a regression. Which they are, only the user knows."""
    recorded = [baseline.old.metric] if baseline.old else baseline.test_keys
    if evaluation.task.guessed and Regression.default_metric in recorded:
        raise GateUsageError(
            "The baseline holds r2, but y and the predictions are whole numbers, which are read as "
            'classes. Pass task="regression" to keep the baseline, or task="classification".'
        )


def as_recorded(evaluation: Evaluation, given: object, old: Entry) -> Evaluation:
    """The evaluation on the baseline's own folds, if the rows are the same and those differ.

    `given` is the gate's first argument.
    """
    if isinstance(given, Evaluation) and _same_y(given, old):
        evaluation = given
    if not isinstance(evaluation, CrossValidated) or len(evaluation.data) != old.rows:
        return evaluation
    if _same_folds(evaluation, old) or not evaluation.folds.remakable:
        return evaluation
    if (dealt := evaluation.folds.as_dealt) and _same_folds(
        then := evaluation.variant(folds=dealt), old
    ):
        return then
    data = replace(evaluation.data, given_groups=evaluation.data.groups, stratified=True)
    with suppress(GateUsageError):
        if not _same_y(evaluation, old):
            data = replace(data, target=Classification.read(data.given_y, Hints()))
        folds = folds_for(evaluation.folds.cv, data)
        then = CrossValidated(evaluation.recipe, data, folds, evaluation.seed)
        if _same_y(then, old) and _same_folds(then, old):
            return then
    return evaluation


def _same_y(evaluation: Evaluation, old: Entry) -> bool:
    return evaluation.data.target.key[:16] == old.digests.get("y")


def _same_folds(evaluation: Evaluation, old: Entry) -> bool:
    return combine(evaluation.folds.keys)[:16] == old.digests.get("folds")
