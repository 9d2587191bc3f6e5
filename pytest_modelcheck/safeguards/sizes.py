"""Refuses a search that is too large before anything is built for it."""

from contextlib import suppress
from numbers import Integral
from typing import Any

from sklearn.model_selection import ParameterGrid

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.fitting import estimators

MOST_CANDIDATES = 100_000
MOST_FITS = 1_000_000


def refuse_large_search(model: Any, repeats: int) -> None:
    """`repeats` is how many times the whole model will be fitted."""
    for search in filter(estimators.is_search, estimators.members(model)):
        candidates = _candidates(search)
        if candidates > MOST_CANDIDATES:
            raise GateUsageError(
                f"The search has {candidates:,} candidates; the limit is {MOST_CANDIDATES:,}."
            )
        refuse_many_fits(candidates * _folds(search.cv) * repeats)


def refuse_many_fits(fits: int) -> None:
    if fits > MOST_FITS:
        raise GateUsageError(
            f"This needs {fits:,} fits, and the limit is {MOST_FITS:,} fits. Try fewer candidates, "
            "as a random search does, or fewer folds."
        )


def _candidates(search: Any) -> int:
    drawn = (getattr(search, name, None) for name in ("n_iter", "n_trials", "n_candidates"))
    found = [int(number) for number in drawn if isinstance(number, Integral)]
    with suppress(TypeError, ValueError):  # a distribution has no size; the search names a fault
        found.append(ParameterGrid(estimators.search_space(search)).__len__())
    return min(found, default=1)


def _folds(cv: Any) -> int:
    if isinstance(cv, Integral | None):
        return int(cv or 5)
    with suppress(AttributeError, TypeError, ValueError):  # it may depend on the data
        return len(cv) if isinstance(cv, list | tuple) else int(cv.get_n_splits())
    return 1
