"""Lets every gate in a block have its say before the test fails."""

from types import TracebackType
from unittest import SkipTest

from pytest_modelcheck.core.errors import GateFailure
from pytest_modelcheck.core.session import MISSES, current
from pytest_modelcheck.kit.verdicts import fail, together

__tracebackhide__ = True


class all_gates:
    """Run every gate in the block, and then fail once with all that missed.

    Any other exception comes through at once, with the earlier misses as a note.

    Example:
        with all_gates():
            assert_cv_score(run, at_least=0.9)
            assert_calibrated(run)
    """

    def __enter__(self) -> None:
        current().deferred.append([])

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        session = current()
        if not (misses := session.deferred.pop()):
            return
        failure = misses[0]
        if len(misses) > 1:
            failure = GateFailure(together([miss.result for miss in misses]))
            vars(failure)[MISSES] = misses
        # Without the block, the test would have failed before it could skip itself.
        if error is None:
            fail(failure)
        elif isinstance(error, (SkipTest, *session.skips)):
            raise failure from None
        else:
            error.add_note(f"Before this, in all_gates(): {failure}")
            vars(error).setdefault(MISSES, []).append(failure)
