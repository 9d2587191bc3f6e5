"""What the two search gates share: the search on its outer folds."""

from typing import Any, cast

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from pytest_modelcheck.evaluations.cross_validated import CrossValidated, refitting
from pytest_modelcheck.evaluations.evaluate import Options, folds_for, prepare
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.inputs import SearchOptions
from pytest_modelcheck.folds.making import ALL_ROWS
from pytest_modelcheck.folds.time_folds import TimeFolds
from pytest_modelcheck.safeguards.sizes import refuse_large_search
from pytest_modelcheck.tuning import search as searching

__tracebackhide__ = True

_OUTER_FOLDS = 5


def search_evaluation(
    search: Any, X: Any, y: Any, data: SearchOptions, cv: Any, purpose: str
) -> CrossValidated:
    """The search on the outer folds that were given, if any."""
    searching.require_search(search)
    options = cast("Options", {**data, "cv": cv})
    if cv is None and not isinstance(search, Evaluation):
        options["cv"] = ALL_ROWS
    scoring = getattr(search, "scoring", None)
    scorings = [scoring] if isinstance(scoring, str) or callable(scoring) else []
    return refitting(prepare(search, X, y, options, *scorings, refit=True), purpose)


def with_outer_folds(base: CrossValidated) -> CrossValidated:
    in_time = searching.inner_folds(base, np.arange(len(base.data))).time_ordered
    cv = TimeSeriesSplit(_OUTER_FOLDS) if in_time else _OUTER_FOLDS
    if base.data.times is not None:
        cv = TimeFolds(_OUTER_FOLDS)
    refuse_large_search(base.model, _OUTER_FOLDS)
    return base.variant(folds=folds_for(cv, base.data))
