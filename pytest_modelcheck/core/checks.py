"""The comparison that verdicts, tables and pictures are all made from."""

import math
from dataclasses import dataclass
from typing import Literal

from pytest_modelcheck.core.text import apart


@dataclass(frozen=True)
class Check:
    """One number against one limit: the only comparison that decides a gate."""

    label: str
    value: float
    op: Literal[">=", "<=", ">", "<"]
    limit: float
    measured: bool = True
    """False where the check stands for what could not be judged, which `warn=True` leaves red."""

    @property
    def margin(self) -> float:
        """Room to spare; negative for a miss."""
        return self.limit - self.value if "<" in self.op else self.value - self.limit

    @property
    def holds(self) -> bool:
        return math.isfinite(self.margin) and (
            self.margin >= 0 if "=" in self.op else self.margin > 0
        )

    @property
    def sentence(self) -> str:
        value, limit = apart(self.value, self.limit)
        if not math.isfinite(self.value):
            return f"{self.label} is {value}, not a finite number"
        good, bad = {
            ">=": ("at or above the required", "below the required"),
            "<=": ("within the allowed", "above the allowed"),
            "<": ("below the allowed", "not below the allowed"),
            ">": ("above the required", "not above the required"),
        }[self.op]
        return f"{self.label} is {value}, {good if self.holds else bad} {limit}"
