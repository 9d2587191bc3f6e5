"""Which code counts as library code, and which is the user's own."""

import os
import sys
import sysconfig
from collections.abc import Iterable
from types import FunctionType
from typing import Any

LIBRARIES = frozenset({"sklearn", "imblearn", "xgboost", "lightgbm", "catboost", "numpy", "scipy"})
FOUNDATION = frozenset({"sklearn", "numpy", "scipy"})
"""Every library step runs on these, whatever its own class."""

_PACKAGE_FOLDERS = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_THIS_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def is_installed(path: str) -> bool:
    """Whether a version number covers this file, which is then not the user's own."""
    in_packages = any(folder in path for folder in _PACKAGE_FOLDERS)
    return in_packages or path.startswith((_STANDARD_LIBRARY, _THIS_PACKAGE))


def module_of(code: Any) -> str:
    # `functools.wraps` copies `__module__`; a function's globals cannot be borrowed that way.
    if type(code) is FunctionType:
        return str(code.__globals__.get("__name__"))
    return str(getattr(code, "__module__", None) or type(code).__module__)


def package(code: Any) -> str:
    """The top-level package in which a class or function was really written."""
    return module_of(code).partition(".")[0]


def namespace(value: Any) -> dict[str, Any]:
    """An object's or a module's own attributes, read without waking one that loads lazily."""
    try:
        found = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return found if type(found) is dict else {}


def source_file(code: Any) -> str | None:
    """Where a class or function was written, if in a file."""
    if type(code) is FunctionType:
        return code.__globals__.get("__file__")
    return namespace(sys.modules.get(module_of(code))).get("__file__")


def is_own(code: Any) -> bool:
    """Whether the user wrote this class or function, in a file or not."""
    if package(code) in LIBRARIES:
        return False
    if path := source_file(code):
        return not is_installed(path)
    return package(code) not in sys.stdlib_module_names


def versions(libraries: Iterable[str]) -> dict[str, str]:
    """The versions of Python and of these packages, which must be imported already."""
    found = {name: str(sys.modules[name].__version__) for name in sorted(libraries)}
    return {"python": "{}.{}".format(*sys.version_info), **found}
