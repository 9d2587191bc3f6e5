"""Fits text into a width, counted in cells: a Korean syllable takes two."""

import re

from pytest_modelcheck.core.text import printable, width

# A line may end after spaces, or after the `::` of a test's id. `(sd ...)` stays in one piece.
_PIECE = re.compile(r"\(sd [^()]{1,40}\)$|[^ ]+?(?:::| +|$)| +")


def aligned(line: str) -> bool:
    """Whether runs of spaces lay the line out, so that it needs a font of fixed width."""
    return "  " in line or line.startswith(" ")


def clip(text: str, cells: int) -> str:
    """The text, printable, with its middle cut out if need be: names often differ at the end."""
    text = printable(text)
    if width(text) <= cells:
        return text
    tail = cells // 3
    return f"{_start(text, cells - tail - 1)}…{_start(text[::-1], tail)[::-1]}"


def wrap(text: str, cells: int, indent: str = "  ") -> list[str]:
    """At least one line, and none wider than `cells`. Later lines begin with `indent`."""
    lines, line = [], ""
    for piece in _PIECE.findall(text):
        if line.strip() and width(line + piece.rstrip()) > cells:
            lines.append(line)
            line = indent
        while width(line + piece.rstrip()) > cells:
            part = _start(piece, cells - width(line)) or piece[0]
            lines.append(line + part)
            line, piece = indent, piece[len(part) :]
        line += piece
    return [done.rstrip() for done in (*lines, line)]


def _start(text: str, cells: int) -> str:
    for index, char in enumerate(text):
        cells -= width(char)
        if cells < 0:
            return text[:index]
    return text
