"""A model's parameters as plain values that are safe to commit and to report."""

import math
import re
from collections.abc import Mapping
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np

from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.cache.libraries import LIBRARIES, package
from pytest_modelcheck.core.secrets import DIGEST, HIDDEN, digest, is_secret_name, without_passwords
from pytest_modelcheck.core.signatures import signature
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.functions import model_name

_LONGEST_LIST = 12
_LONGEST_TEXT = 80
_LONGEST_OPTION = 40
# Such as `rbf`, `l2`, `float32`, `k-means++`, `reg:squarederror` or `Quantile:alpha=0.9`.
_PART = (
    r"(?:[a-z]{0,5}\d{1,2}|[a-z]{1,20}|[A-Z]{1,8}\d?|[A-Z]{0,4}(?:[A-Z][a-z]{1,15}){1,5}[A-Z]{0,3})"
)
_OPTION = re.compile(rf"{_PART}(?:[-_:=.*]{_PART}){{0,5}}\+*|<lambda>")
_FROM_DATA = frozenset(
    {"categories", "vocabulary", "stop_words", "classes", "kw_args", "inv_kw_args"}
    | {"fill_value", "missing_values", "unknown_value", "constant"}
)
"""Parameters that people fill with values from their table."""
_COLUMNS = " columns"
_DETAILS = ("best_params", "param_range", "best_value")
"""The keys of a result's `details` that hold values of parameters."""


def shown(value: Any, name: str = "") -> Any:
    """A parameter's value, or a dict of parameters, in a form that is safe for reports.

    Numbers, option words and the names of estimators stay. Other text becomes a digest. Pass the
    parameter's `name`, or a dict, where you can: it tells a password from an option word.
    """
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping) and not name:
        return {key: shown(item, str(key)) for key, item in value.items()}
    if hasattr(value, "fit") and not isinstance(value, type):
        given = describe(value)
        return f"{given.pop('class')}({', '.join(f'{k}={v}' for k, v in given.items())})"
    plain = _value(value, library=True)
    if (safe := _safe(name, plain)) != plain:
        return safe
    return value if _is_numbers(value) else plain


def reported(details: Mapping[str, Any]) -> dict[str, Any]:
    """A result's `details`, with the values of parameters as reports may show them."""
    name = str(details.get("param_name", ""))

    def each(key: str, value: Any) -> Any:
        several = key != "best_value" and isinstance(value, list)
        return [shown(item, name) for item in value] if several else shown(value, name)

    return {key: each(key, value) if key in _DETAILS else value for key, value in details.items()}


def describe(model: Any) -> dict[str, Any]:
    """Each step's class, and each parameter that is not at its default, by `set_params` name.

    Numbers, booleans, column names and library steps' option words are kept. All else is a digest.
    """
    found: dict[str, Any] = {}
    if model is not None:
        _estimator(model, "", found)
    return scrubbed(found)


def scrubbed(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Plain values without credentials or values from the data, which format 1 baselines hold."""
    return {name: _safe(name, value) for name, value in parameters.items()}


def _safe(name: str, value: Any) -> Any:
    last = name.rpartition("__")[2]
    if value is None or isinstance(value, bool) or name == "class" or last.endswith(_COLUMNS):
        return value
    if is_secret_name(last):
        return HIDDEN
    if isinstance(value, str):
        option = len(value) <= _LONGEST_OPTION and bool(_OPTION.fullmatch(value))
        public = option and last not in _FROM_DATA and value == without_passwords(value)
        kept = public or value.startswith(DIGEST)
    elif isinstance(value, list | dict):
        kept = last not in _FROM_DATA and _is_numbers(value)
    else:
        kept = True
    return value if kept else digest(str(value))


def _is_numbers(value: Any) -> bool:
    """A number, or a flat collection such as layer sizes or the weights of numbered classes."""
    if isinstance(value, dict):
        numbered = all(str(key).lstrip("-").isdigit() for key in value)
        return numbered and _is_numbers(list(value.values()))
    items = value if isinstance(value, list | tuple) else [value]
    return len(items) <= _LONGEST_LIST and all(isinstance(i, int | float | None) for i in items)


def _estimator(estimator: Any, path: str, found: dict[str, Any]) -> None:
    found[path or "class"] = model_name(estimator)
    if not hasattr(estimator, "get_params"):
        return
    defaults = signature(type(estimator).__init__).parameters
    params = estimator.get_params(deep=False)
    plain = {name: value for name, value in params.items() if not list(estimators.members(value))}
    library = package(type(estimator)) in LIBRARIES and not fingerprint(plain).user_code
    for name, value in params.items():
        here = f"{path}__{name}" if path else name
        if hasattr(value, "fit") and not isinstance(value, type):
            _estimator(value, here, found)
        elif _named_steps(value):
            for label, step, *columns in value:
                inner = f"{path}__{label}" if path else label
                if hasattr(step, "fit"):
                    _estimator(step, inner, found)
                else:
                    found[inner] = _value(step, library)
                if columns:
                    found[inner + _COLUMNS] = _value(columns[0], library)
        elif name != "memory":
            default = defaults[name].default if name in defaults else None
            if (given := _value(value, library)) != _value(default, library):
                found[here] = given


def _named_steps(value: Any) -> bool:
    return (
        isinstance(value, list)
        and all(isinstance(i, tuple) and len(i) > 1 and isinstance(i[0], str) for i in value)
        and any(hasattr(item[1], "fit") for item in value)
    )


def _value(value: Any, library: bool) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or type(value) in (bool, int, float):
        return value
    if isinstance(value, str):
        path = PurePosixPath(value).is_absolute() or PureWindowsPath(value).is_absolute()
        public = library and len(value) <= _LONGEST_TEXT and not path and "://" not in value
        return value if public else digest(without_passwords(value))
    if isinstance(value, list | tuple) and len(value) <= _LONGEST_LIST:
        return [_value(item, library) for item in value]
    if isinstance(value, dict) and len(value) <= _LONGEST_LIST:
        return {str(_value(key, library)): _value(item, library) for key, item in value.items()}
    if isinstance(name := getattr(value, "__name__", None), str):
        return name  # of a class or function, and so in the repository already
    found = fingerprint(value)
    return digest(type(value).__name__ if found.user_code else found.key)


def seeds(parameters: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in parameters.items()
        if name.rpartition("__")[2] in estimators.SEED_NAMES
    }
