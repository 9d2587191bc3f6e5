"""The gate on class counts."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import count, listing
from pytest_modelcheck.data.labels import labels, whole_numbers
from pytest_modelcheck.kit.limits import allowance, finite, share
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.tasks.base import Hints
from pytest_modelcheck.tasks.multilabel import Multilabel

__tracebackhide__ = True

_MOST_DRAWN = 20

type _Judged = list[tuple[Any, Check]]
"""Checks, each after the class that it is about."""


@gate
def assert_balanced_classes(
    y: Any,
    *,
    min_ratio: float | None = None,
    min_share: float | None = None,
    min_count: int | None = None,
    classes: Iterable[Any] | None = None,
    expected: Mapping[Any, float] | None = None,
    tolerance: float | None = None,
    name: str | None = None,
) -> GateResult:
    """Assert that no class is too rare. With no limit given, `min_ratio` is 0.5.

    Args:
        min_ratio: The least that the rarest class's count over the commonest's may be.
        min_share: The least share of the rows that each class must have.
        min_count: The fewest rows that each class must have.
        classes: Exactly the classes that must occur.
        expected: Each class's share, to be met within `tolerance` (0.05 by default).

    Example:
        assert_balanced_classes(y, expected={"ok": 0.9, "fraud": 0.1}, tolerance=0.02)
    """
    if tolerance is not None and expected is None:
        raise GateUsageError("tolerance applies to expected=, which is not given.")
    counts, rows = _count(y)
    declared = None if classes is None else [_plain(label) for label in classes]
    shares = {_plain(label): part for label, part in ({} if expected is None else expected).items()}
    strays = _undeclared(counts, declared)
    for label in [*(declared or ()), *shares]:
        counts.setdefault(label, 0)
    rarest, commonest = min(counts, key=counts.__getitem__), max(counts.values())
    present = sum(size > 0 for size in counts.values())
    ratio = counts[rarest] / commonest if present > 1 else 0.0

    if min_ratio is None and min_share is None and min_count is None and expected is None:
        min_ratio = 0.5
    checks = _floors(rarest, counts[rarest], rows, ratio, min_ratio, min_share, min_count)
    if expected is not None:
        checks += _expectations(shares, counts, rows, tolerance)
    if present < 2:
        checks.insert(0, (rarest, Check("number of classes", present, ">=", 2)))
    elif declared is not None and not counts[rarest]:
        checks.insert(0, (rarest, Check(f"count of class {rarest!r}", 0, ">=", 1)))
    return _verdict(checks + strays, counts, rows, ratio, shares)


def _undeclared(counts: dict[Any, int], declared: list[Any] | None) -> _Judged:
    strays = [label for label in counts if declared is not None and label not in declared]
    return [(s, Check(f"count of undeclared class {s!r}", counts[s], "<=", 0)) for s in strays]


def _floors(
    rarest: Any,
    size: int,
    rows: int,
    ratio: float,
    min_ratio: float | None,
    min_share: float | None,
    min_count: int | None,
) -> _Judged:
    """The limits on the rarest class, which has `size` of the rows."""
    checks = []
    if min_ratio is not None:
        checks.append(Check("class ratio", ratio, ">=", share("min_ratio", min_ratio)))
    if min_share is not None:
        floor = share("min_share", min_share)
        checks.append(Check(f"share of class {rarest!r}", size / rows, ">=", floor))
    if min_count is not None:
        if finite("min_count", min_count) < 1:
            raise GateUsageError(f"min_count must be at least 1, but it is {min_count!r}.")
        checks.append(Check(f"count of class {rarest!r}", size, ">=", min_count))
    return [(rarest, check) for check in checks]


def _verdict(
    judged: _Judged, counts: dict[Any, int], rows: int, ratio: float, expected: dict[Any, float]
) -> GateResult:
    ranked = sorted(counts.items(), key=lambda item: item[1])
    census = (f"{label!r} {size:,} ({size / rows:.1%})" for label, size in ranked)
    return verdict(
        [check for _, check in judged],
        metric="class balance",
        value=ratio,
        details={"counts": counts, "shares": {label: n / rows for label, n in counts.items()}},
        lines=[f"{count(rows, 'row')}, rarest first: {listing(census)}"],
        advice=lambda: [
            "Check how the data was drawn. If the imbalance is real, state it with expected=, "
            "and gate on balanced_accuracy or average_precision."
        ],
        charts=lambda: [_chart(judged, {label: n / rows for label, n in ranked}, expected)],
    )


def _chart(judged: _Judged, shares: dict[Any, float], expected: dict[Any, float]) -> Chart:
    """The classes that missed, and then the rarest."""
    missed = (label for label, check in judged if not check.holds)
    drawn = list(dict.fromkeys([*missed, *shares]))[:_MOST_DRAWN]
    series = [Series("found", [shares[label] for label in drawn])]
    if expected:
        series.append(Series("expected", [expected.get(label, np.nan) for label in drawn]))
    title = "Class shares" + f", {len(drawn)} of {len(shares):,}" * (len(drawn) < len(shares))
    chart = Chart("bars", title, series, "", "share of rows", [str(label) for label in drawn])
    kept = [(drawn.index(label), check) for label, check in judged if label in drawn]
    return chart.showing([check for _, check in kept], [at for at, _ in kept])


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def _count(y: Any) -> tuple[dict[Any, int], int]:
    shape = getattr(y, "shape", None) or np.shape(np.asarray(y, dtype=object))
    if len(shape) == 2 and shape[1] > 1:
        task = Multilabel.read(y, Hints()).task
        if not task.counts.any():
            raise GateUsageError("y has no labels at all: every value is 0.")
        names = list(getattr(y, "columns", task.classes.tolist()))
        return dict(zip(names, task.counts.tolist(), strict=True)), shape[0]
    codes, classes = labels(y, "y")
    if not whole_numbers(classes):
        raise GateUsageError("y holds continuous values, not classes. Bin them first.")
    return dict(zip(classes.tolist(), np.bincount(codes).tolist(), strict=True)), len(codes)


def _expectations(
    shares: dict[Any, float], counts: dict[Any, int], rows: int, tolerance: float | None
) -> _Judged:
    limit = 0.05 if tolerance is None else allowance("tolerance", tolerance, 1)
    total = sum(share(f"expected[{label!r}]", part) for label, part in shares.items())
    if not shares or (total > 1.02 and sum(counts.values()) == rows):
        raise GateUsageError(f"The shares in expected must add up to at most 1, not {total:g}.")
    if total > 0.98:  # it accounts for every row, so any other class should have none
        shares = dict.fromkeys(counts, 0.0) | shares
    # Rounded, so that 0.55 is within 0.05 of 0.5.
    off = {label: round(abs(counts[label] / rows - part), 12) for label, part in shares.items()}
    absent = [label for label, part in shares.items() if part and not counts[label]]
    return [(label, Check(f"count of class {label!r}", 0, ">=", 1)) for label in absent] + [
        (label, Check(f"class {label!r} off its share", off[label], "<=", limit)) for label in off
    ]
