"""Which files in the cache folder are ours, and their eviction. Other files are never touched."""

import os
import time
from contextlib import suppress
from pathlib import Path

ENTRY = ".modelcheck"
PARTIAL = ".modelcheck-partial"
LOCK = ".modelcheck-lock"

_BLOCK = 4096
_ABANDONED_SECONDS = 24 * 3600


def trim(folder: Path, budget: int) -> None:
    """Delete the least recently used entries over the budget, and what killed writers left."""
    entries = []
    with suppress(OSError), os.scandir(folder) as listing:
        for file in listing:
            with suppress(OSError):
                if file.name.endswith(ENTRY):
                    status = file.stat()
                    entries.append((status.st_mtime_ns, max(status.st_size, _BLOCK), file.path))
                elif file.name.endswith((PARTIAL, LOCK)) and (
                    not budget or time.time() - file.stat().st_mtime > _ABANDONED_SECONDS
                ):
                    os.unlink(file.path)
    for _, size, path in sorted(entries, reverse=True):
        budget -= size
        if budget < 0:
            with suppress(OSError):
                os.unlink(path)
