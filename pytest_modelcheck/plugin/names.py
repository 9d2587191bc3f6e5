"""The names of tests and fixtures in baselines and reports: pytest's ids, without credentials."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from enum import Enum
from typing import Any, NamedTuple

import pytest

from pytest_modelcheck.core.secrets import HIDDEN, is_secret_name, without_tokens

_ParameterSet = type(pytest.param())
_Plain = str | int | float | None


class Name(NamedTuple):
    text: str
    former: str
    """As format 1 baselines spell it."""
    positional: bool = False
    """It holds a position in a list, and so passes to another case when the list changes."""


_LABELS = pytest.StashKey[dict[tuple[int, int, str], dict[object, Name]]]()
"""Each list of parameters is named once, and not once for each of its values."""


def in_file(node: pytest.Item | pytest.Collector) -> str:
    """The node id without its file, and without what xdist appends for its groups."""
    chain = node.listchain()
    files = [index for index, link in enumerate(chain) if isinstance(link, pytest.File)]
    return "::".join(link.name for link in chain[files[-1] + 1 :]) if files else node.name


def of_test(item: pytest.Item, taken: Container[str]) -> Name:
    former = in_file(item)
    function, bracket, case = former.partition("[")
    if not (bracket and case.endswith("]")):
        return Name(former, former)
    case, positional = case.removesuffix("]"), False
    for argname, value in getattr(getattr(item, "callspec", None), "params", {}).items():
        if isinstance(value, str) and value:
            spelled = value.encode("unicode_escape").decode()  # as pytest puts it in an id
            case = case.replace(spelled, _safe(spelled, argname))
        elif not isinstance(value, _Plain):
            # pytest numbers the objects that have no id, and those whose ids would be the same.
            stems = "|".join(map(re.escape, (argname, _type_name(value))))
            positional |= bool(re.search(rf"(?:^|-)(?:{stems})_?\d+(?:-|$)", case))
    text = f"{function}[{without_tokens(case)}]"
    if text == former:
        return Name(former, former, positional)
    first, number = text, 1
    while text in taken:  # the cases differ only in a credential
        number += 1
        text, positional = f"{first[:-1]}-{number}]", True
    return Name(text, former, positional)


def of_fixture(fixture: str, parameters: Sequence[Name]) -> Name:
    if not parameters:
        return Name(fixture, fixture)
    texts, formers, positional = zip(*parameters, strict=True)
    return Name(f"{fixture}[{'-'.join(texts)}]", f"{fixture}[{'-'.join(formers)}]", any(positional))


def of_parameter(
    fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest, item: pytest.Item | None
) -> Name:
    """A fixture's parameter by the id that it was given, or else by its value or position."""
    value, index, argname = request.param, getattr(request, "param_index", 0), fixturedef.argname
    plain = isinstance(value, _Plain)
    former = str(value) if plain else f"{_type_name(value)}{index}"
    label, labels = _label(value, None, argname), request.config.stash.setdefault(_LABELS, {})
    for values, ids, column in _declarations(fixturedef, item):
        if (key := (id(values), id(ids), argname)) not in labels:
            labels[key] = _labels(_cases(values, ids, column), argname)
        if _identity(value) in labels[key]:
            return labels[key][_identity(value)]._replace(former=former)
    return Name(label or former, former, label is None)


def _identity(value: object) -> object:
    return (type(value), value) if isinstance(value, _Plain) else id(value)


def _labels(cases: Iterable[tuple[object, object]], argname: str) -> dict[object, Name]:
    """The name of each value in a list, by its identity."""
    found: dict[object, tuple[str | None, int, object]] = {}
    for position, (value, given) in enumerate(cases):
        # pytest sets a fixture up once for a value that comes again, so no one id is that value's.
        earlier = found.get(_identity(value))
        label = _label(value, None if earlier else given, argname)
        found[_identity(value)] = label, earlier[1] if earlier else position, value
    times = Counter(label for label, _, _ in found.values())
    return {
        identity: Name(label, "")
        if label and times[label] == 1
        else Name(f"{label or _type_name(value)}{position}", "", True)
        for identity, (label, position, value) in found.items()
    }


def _declarations(
    fixturedef: pytest.FixtureDef[Any], item: pytest.Item | None
) -> Iterator[tuple[Any, Any, int | None]]:
    """Each list of values for the fixture, its ids and its column. A test's marks come first."""
    for mark in item.iter_markers("parametrize") if item else ():
        given = dict(zip(("argnames", "argvalues", "indirect", "ids"), mark.args, strict=False))
        given |= mark.kwargs
        argnames = given["argnames"]
        if text := isinstance(argnames, str):
            argnames = argnames.replace(",", " ").split()
        if fixturedef.argname in argnames:
            bare = text and "," not in given["argnames"]
            column = None if bare else argnames.index(fixturedef.argname)
            yield given["argvalues"], given.get("ids"), column
    yield fixturedef.params or (), fixturedef.ids, None


def _cases(values: Any, ids: Any, column: int | None) -> Iterator[tuple[object, object]]:
    for position, case in enumerate(values):
        if isinstance(case, _ParameterSet):
            value, given = case.values[column or 0], case.id
        else:
            value, given = case if column is None else list(case)[column], None
        if given is None and callable(ids):
            given = ids(value)
        elif given is None and isinstance(ids, Sequence) and position < len(ids):
            given = ids[position]
        yield value, given


def _label(value: object, given: object, argname: str) -> str | None:
    if given is not None and isinstance(given, _Plain) and given is not value:
        return without_tokens(str(given))
    if isinstance(value, _Plain | Enum):
        return _safe(str(value), argname)
    return name if isinstance(name := getattr(value, "__name__", None), str) else None


def _safe(text: str, argname: str) -> str:
    return HIDDEN if is_secret_name(argname) else without_tokens(text)


def _type_name(value: object) -> str:
    return str(getattr(value, "__name__", type(value).__name__))
