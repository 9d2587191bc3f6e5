"""A model's parameters as plain values that are safe to commit."""

from __future__ import annotations

import hashlib
import inspect
import math
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np

from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.cache.libraries import LIBRARIES, package
from pytest_modelcheck.fitting import estimators

_LONGEST_LIST = 12
_LONGEST_TEXT = 80


def describe(model: Any) -> dict[str, Any]:
    """Each step's class, and each parameter that is not at its default, by `set_params` name.

    Numbers, booleans and the values of library steps are kept. All else is a digest.
    """
    found: dict[str, Any] = {}
    if model is not None:
        _estimator(model, "", found)
    return found


def _estimator(estimator: Any, path: str, found: dict[str, Any]) -> None:
    found[path or "class"] = type(estimator).__name__
    if not hasattr(estimator, "get_params"):
        return
    defaults = inspect.signature(type(estimator).__init__).parameters
    params = estimator.get_params(deep=False)
    plain = {name: value for name, value in params.items() if not any(estimators.members(value))}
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
                    found[f"{inner} columns"] = _value(columns[0], library)
        elif name != "memory":
            default = defaults[name].default if name in defaults else None
            if (shown := _value(value, library)) != _value(default, library):
                found[here] = shown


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
        return value if public else digest(value)
    if isinstance(value, list | tuple) and len(value) <= _LONGEST_LIST:
        return [_value(item, library) for item in value]
    if isinstance(value, dict) and len(value) <= _LONGEST_LIST:
        return {str(_value(key, library)): _value(item, library) for key, item in value.items()}
    if isinstance(name := getattr(value, "__name__", None), str):
        return name  # of a class or function, and so in the repository already
    found = fingerprint(value)
    return digest(type(value).__name__ if found.user_code else found.key)


def digest(text: str) -> str:
    # Short, so that it shows a change but cannot confirm a guess at a secret.
    return "digest:" + hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:6]


def seeds(parameters: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in parameters.items()
        if name.rpartition("__")[2] in estimators.SEED_NAMES
    }
