"""Places values along an axis, and picks round numbers to label it with."""

import math
from collections.abc import Iterable

from pytest_modelcheck.core.text import number
from pytest_modelcheck.reports.cells import finite

_SLACK = 1e-4
"""Of a step: 0.3 counts as a multiple of 0.1, whatever binary fractions make of it."""


class Scale:
    """From the least of the values to the greatest; with `rounded`, out to round numbers."""

    def __init__(self, values: Iterable[float | None], *, rounded: bool = False) -> None:
        known = [value for value in values if finite(value)]
        self.low, self.high = min(known, default=0), max(known, default=0)
        self._step = 0.0
        # Values that differ by no more than rounding are drawn level, not magnified.
        if self._half <= max(1e-10 * abs(self.high), 1e-300):
            return
        rough = self._half / 2.5001
        power = 10.0 ** math.floor(math.log10(rough))
        step = self._step = next(power * n for n in (1, 2, 5, 10) if power * n >= rough)
        low = math.floor(self.low / step + _SLACK) * step
        high = math.ceil(self.high / step - _SLACK) * step
        if rounded and finite(low) and finite(high):
            self.low, self.high = low, high

    @property
    def _half(self) -> float:
        # The whole span of two huge values can overflow.
        return self.high / 2 - self.low / 2

    def place(self, value: float, start: float, end: float) -> int:
        share = (value / 2 - self.low / 2) / self._half if self._step else 0.5
        return round(start + share * (end - start))

    def ticks(self) -> list[tuple[float, str]]:
        """Round values on the axis, each with its label."""
        if not (step := self._step):
            return [(self.low, number(self.low))]
        first, last = math.ceil(self.low / step - _SLACK), math.floor(self.high / step + _SLACK)
        size, exponent = max(abs(self.low), abs(self.high)), math.floor(math.log10(step))
        if size < 1e9 and exponent > -6:
            form = f",.{max(-exponent, 0)}f"
        else:
            form = f".{max(math.floor(math.log10(size)) - exponent, 0) + 1}g"
        return [(i * step, format(i * step, form)) for i in range(first, last + 1)]
