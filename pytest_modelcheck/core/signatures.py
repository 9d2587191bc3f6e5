"""The arguments of a user's function."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any


def signature(function: Callable[..., Any]) -> inspect.Signature:
    """Its annotations stay unevaluated where they name what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def takes(function: Callable[..., Any], keyword: str) -> bool:
    """Whether it names the keyword, or takes any."""
    found = signature(function).parameters
    return keyword in found or any(p.kind is p.VAR_KEYWORD for p in found.values())
