"""A small process that outlives the test's process, however that ends, and clears up after it.

It is run as a script, with a folder as its argument. Each line of its input is the id of a worker
that has started, or, the second time, of one that is gone. Its input ends when its parent does.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress


def stop(worker: int) -> None:
    """End a worker and the processes that its model has started."""
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(worker, signal.SIGTERM)
        else:
            # Not SIGKILL for all: joblib's helper has its own copies of the data to remove.
            os.killpg(worker, signal.SIGTERM)
            os.kill(worker, signal.SIGKILL)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    workers: set[int] = set()
    for line in sys.stdin:
        workers ^= {int(line)}
    for pid in workers:
        stop(pid)
    shutil.rmtree(sys.argv[1], ignore_errors=True)
