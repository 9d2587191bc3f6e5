"""How numbers and users' text are written in messages."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

_DIRECTION_MARKS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")
_CI_COMMAND = re.compile(r"^\s*(?=::)|##\w*(?=\[)", re.MULTILINE)


def number(value: float, extra: int = 0) -> str:
    """Three decimals for a score, fewer for large values, and `extra` more on request."""
    size = abs(value)
    if isinstance(value, int):
        return f"{value:,}"
    if not math.isfinite(value):
        return str(value)
    value += 0.0  # no "-0.000"
    if size and not 1e-3 <= size < 1e9:
        return f"{value:.{2 + extra}e}" if not 1e-4 <= size < 1 else f"{value:.{4 + extra}f}"
    decimals = 3 if size < 10 else 2 if size < 100 else 1 if size < 1000 else 0
    return f"{value:,.{decimals + extra}f}"


def apart(value: float, limit: float) -> tuple[str, str]:
    """Both numbers, with enough digits to tell them apart."""
    for extra in range(15):
        texts = number(value, extra), number(limit, extra)
        if value == limit or len({float(text.replace(",", "")) for text in texts}) == 2:
            return texts
    return repr(value), repr(limit)


def count(n: int, noun: str, plural: str | None = None) -> str:
    """`1 fold`, `1,200 rows`."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def listing(items: Iterable[str], most: int = 8) -> str:
    """The first few items, and how many more there are."""
    texts = list(items)
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def printable(text: str) -> str:
    """One line in which control characters are spelled out, so no terminal acts on them."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1]
        if unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") or char in _DIRECTION_MARKS
        else char
        for char in text
    )


def inert(text: str) -> str:
    """Text for a log, with a backslash in whatever a CI service would take for a command.

    GitHub acts on a line that starts with `::`. It, Azure and TeamCity act on `##[`, `##vso[`
    and `##teamcity[` anywhere in a line.
    """
    return _CI_COMMAND.sub(r"\g<0>\\", text)


def width(text: str) -> int:
    """The terminal cells that the text takes."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
    )


def pad(text: str, cells: int, *, right: bool = False) -> str:
    """The text, filled with spaces to a width."""
    fill = " " * (cells - width(text))
    return fill + text if right else text + fill


def table(rows: Sequence[Sequence[str]], *, left: int = 1) -> list[str]:
    """Aligned lines: the first `left` columns to the left, the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(pad(cell, widths[i], right=i >= left) for i, cell in enumerate(row)).rstrip()
        for row in cells
    ]
