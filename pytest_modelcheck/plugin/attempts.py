"""What the controller knows of one test."""

from dataclasses import dataclass, field
from typing import Any

from pytest_modelcheck.core.session import BaselineUse


@dataclass
class Attempt:
    """The latest attempt at one test."""

    gates: list[dict[str, Any]] = field(default_factory=list)
    baselines: list[BaselineUse] = field(default_factory=list)
    order: int = -1
    where: tuple[str, str] = ("", "")
    """Its file, and its name in the file."""
    run_id: str = ""
    phases: set[str] = field(default_factory=set)
    spoiled: bool = False
    """Some part of it failed, was skipped, or was expected to fail."""
    failed_as: str = ""
    """Its id for the reports, if some part of it failed."""
    error: str = ""
    """The first error that was no gate's."""
    skipped: tuple[str, str] | None = None
    """Its id for the reports, and the reason."""
    retried: bool = False

    @property
    def passed(self) -> bool:
        return not self.spoiled and self.phases >= {"call", "teardown"}

    def next(self) -> Attempt:
        """Wider fixtures are not set up again, so their records stand unless they are replaced.

        An entry that only this attempt used is still in use, but nothing is recorded from it.
        """
        return Attempt(
            [gate for gate in self.gates if gate["shared"]],
            [use if use["shared"] else {**use, "update": None} for use in self.baselines],
            self.order,
        )
