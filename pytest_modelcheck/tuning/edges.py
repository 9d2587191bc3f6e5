"""Finds the parameters for which a search's winner lies on the edge of what was tried."""

import math
import re
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

from pytest_modelcheck.fitting.estimators import search_space

_OUTER_SHARE = 0.05
_STARTS_AT_ONE = re.compile(r"(depth|leaf|neighbors|components|degree|features|(^|_)k)$")
_ENDS_AT_ONE = re.compile(r"ratio|subsample|colsample|max_features|max_samples|fraction|max_df")


def edges(search: Any, winner: Mapping[str, Any]) -> Iterator[str]:
    """Such as `C=100 is the highest tried`. An end that cannot be passed is no edge."""
    spaces = search_space(search)
    spaces = [spaces] if isinstance(spaces, Mapping) else list(spaces)
    own = [s for s in spaces if all(name in winner and _has(s[name], winner[name]) for name in s)]
    for name, value in winner.items():
        if not _is_number(value):
            continue
        ends = {_end(space[name], value) for space in own if name in space}
        short = name.rpartition("__")[2]
        if ends == {"lowest"} and value != 0 and not _floor(short, value):
            yield f"{short}={value:.4g} is the lowest tried"
        if ends == {"highest"} and not (value == 1 and _ENDS_AT_ONE.search(short)):
            yield f"{short}={value:.4g} is the highest tried"


def _floor(name: str, value: float) -> bool:
    """Whether no lower value is allowed."""
    if name.endswith(("split", "leaves", "nodes")):
        return value == 2
    return value == 1 and bool(_STARTS_AT_ONE.search(name))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _listed(values: Any) -> list[Any] | None:
    values = getattr(values, "choices", values)
    return list(values) if hasattr(values, "__len__") else None


def _has(values: Any, value: Any) -> bool:
    listed = _listed(values)
    return listed is None or any(
        repr(item) == repr(value) or (_is_number(item) and _is_number(value) and item == value)
        for item in listed
    )


def _end(values: Any, value: float) -> str | None:
    if (listed := _listed(values)) is not None:
        numbers = {item for item in listed if _is_number(item)}
        if len(numbers) < 2:
            return None
        unbounded = any(
            item is None or (isinstance(item, float) and item == math.inf) for item in listed
        )
        low, high = value == min(numbers), value == max(numbers) and not unbounded
    elif hasattr(values, "cdf"):
        low, high = value <= values.ppf(_OUTER_SHARE), value >= values.ppf(1 - _OUTER_SHARE)
    elif hasattr(values, "low") and hasattr(values, "high") and values.low < values.high:
        scale = math.log if getattr(values, "log", False) else float
        place = (scale(value) - scale(values.low)) / (scale(values.high) - scale(values.low))
        low, high = place <= _OUTER_SHARE, place >= 1 - _OUTER_SHARE
    else:
        return None
    return "lowest" if low else "highest" if high else None
