"""Keeps a fit apart from its process's settings, random numbers, warnings and threads."""

import os
import random
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import sklearn
from threadpoolctl import ThreadpoolController

# Generators and warning filters belong to the whole process, so one fit runs at a time.
_turn = threading.RLock()


class Caught(NamedTuple):
    """A warning in plain values, to be raised again wherever its fit is used."""

    message: str
    categories: str
    """The class and its bases, as `module:name` separated by spaces."""
    module: str
    line: int


class Config(NamedTuple):
    """The libraries' global settings, as they were when an evaluation began."""

    sklearn: dict[str, Any]
    numpy: dict[str, Any]
    pandas: dict[str, Any]

    @classmethod
    def now(cls) -> Config:
        options = {name: pd.get_option(name) for name in _pandas_options()}
        return cls(dict(sorted(sklearn.get_config().items())), dict(np.geterr()), options)

    @contextmanager
    def applied(self) -> Iterator[None]:
        with (
            sklearn.config_context(**self.sklearn),
            np.errstate(**self.numpy),
            ExitStack() as stack,
        ):
            for name, value in self.pandas.items():
                if pd.get_option(name) != value:
                    stack.enter_context(pd.option_context(name, value))
            yield


@lru_cache(maxsize=1)
def _pandas_options() -> list[str]:
    """Those that can change a computation. One that is deprecated warns when it is read."""
    found = []
    for group in ("compute", "future", "mode"):
        for name in dir(getattr(pd.options, group)):
            with suppress(Warning), warnings.catch_warnings(action="error"):
                pd.get_option(f"{group}.{name}")
                found.append(f"{group}.{name}")
    return found


type Filters = tuple[tuple[Literal["error", "always"], str, type[Warning], str, int], ...]


def error_filters() -> Filters:
    """As much of the warning filters now in force as decides which warnings are errors."""
    filters: tuple[Any, ...] = tuple(warnings.filters)
    return _error_filters(filters)


@lru_cache(maxsize=8)
def _error_filters(filters: tuple[Any, ...]) -> Filters:
    def text(pattern: Any) -> str:
        return str(getattr(pattern, "pattern", pattern or ""))

    last = max((i for i, (action, *_) in enumerate(filters) if action == "error"), default=-1)
    return tuple(
        ("error" if action == "error" else "always", text(message), category, text(module), line)
        for action, message, category, module, line in filters[: last + 1]
    )


@contextmanager
def isolated(seed: int, caught: list[Caught], filters: Filters = ()) -> Iterator[None]:
    """Seed the global generators and restore them afterwards.

    Warnings are collected in `caught`, except those which `filters` make errors.
    """
    torch = sys.modules.get("torch")
    with _turn, _collecting(caught, filters):
        before = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()
        random.seed(seed)
        np.random.seed(seed)
        if torch:
            torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])
            if torch:
                torch.set_rng_state(before[2])


@contextmanager
def _collecting(caught: list[Caught], filters: Filters = ()) -> Iterator[None]:
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        for entry in reversed(filters):
            warnings.filterwarnings(*entry)
        yield
    caught.extend(dict.fromkeys(map(_plain, raised)))


def _plain(warning: warnings.WarningMessage) -> Caught:
    bases = (base for base in warning.category.__mro__ if issubclass(base, Warning))
    categories = " ".join(f"{base.__module__}:{base.__name__}" for base in bases)
    return Caught(str(warning.message), categories, _module_at(warning.filename), warning.lineno)


@lru_cache(maxsize=256)
def _module_at(filename: str) -> str:
    for name, module in list(sys.modules.items()):
        if getattr(module, "__dict__", {}).get("__file__") == filename:
            return name
    return os.path.basename(filename)


def replay(caught: Iterable[Caught]) -> None:
    """Raise the warnings under the filters now in force, as the fit itself would have."""
    for warning in dict.fromkeys(caught):
        filename = getattr(sys.modules.get(warning.module), "__file__", None) or warning.module
        instance = _rebuild(warning)
        warnings.warn_explicit(instance, type(instance), filename, warning.line, warning.module)


def _rebuild(warning: Caught) -> Warning:
    for path in warning.categories.split():
        module, _, name = path.partition(":")
        category = getattr(sys.modules.get(module), name, None)
        if isinstance(category, type) and issubclass(category, Warning):
            with suppress(TypeError):
                return category(warning.message)
    return Warning(warning.message)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> Any:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    limit: AbstractContextManager[Any] = _thread_pools(len(sys.modules)).limit(
        limits=1, user_api="blas"
    )
    return limit


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Cap OpenMP, BLAS and `n_jobs=-1`. A lower cap that is already in force stays."""
    if threads is None:
        yield
        return
    pools = _thread_pools(len(sys.modules))
    limits = {pool["prefix"]: threads for pool in pools.info() if pool["num_threads"] > threads}
    # LightGBM and joblib size their own pools from joblib's count of the cores.
    variable = "LOKY_MAX_CPU_COUNT"
    before = os.environ.get(variable)
    os.environ[variable] = str(min(threads, int(before or threads)))
    try:
        with pools.limit(limits=limits):
            yield
    finally:
        os.environ.pop(variable, None)
        if before is not None:
            os.environ[variable] = before
