"""Quality gates for machine-learning models, as pytest assertions.

The names in `api.py` load on first use, so that a run with no gate imports no numerical library.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import TYPE_CHECKING, Any

from pytest_modelcheck.core import version as _version

__version__ = _version.VERSION


class _Unrewritten:
    """Finds our modules before pytest does, which would compile each again for its asserts."""

    @staticmethod
    def find_spec(name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith(f"{__name__}.") else None


sys.meta_path.insert(0, _Unrewritten)

if TYPE_CHECKING:
    from pytest_modelcheck.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            api = vars(importlib.import_module(f"{__name__}.api"))
            public = {key: value for key, value in api.items() if key[0].isalpha()}
            globals().update(public, __all__=sorted(public))
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "__version__"]
