"""Arrays on disk, one file each. Any fault in a file or the disk is a miss, never an error.

A file is a 16-byte checksum of its key and contents, one line of JSON, and the array's bytes.
"""

import json
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from pytest_modelcheck.core.cache_folder import ENTRY, LOCK, PARTIAL, trim


class DiskStore:
    def __init__(self, folder: Path, budget: int) -> None:
        self.folder = folder
        self.budget = budget
        self._written = 0

    def _path(self, key: str, suffix: str = ENTRY) -> str:
        return f"{self.folder}{os.sep}{key}{suffix}"

    def get(self, key: str) -> tuple[NDArray[Any] | None, Any] | None:
        """The array and the JSON value that were stored with it."""
        path = self._path(key)
        try:
            with open(path, "rb", buffering=0) as file:
                content = file.read()
        except OSError:
            return None
        if _checksum(key, memoryview(content)[16:]) != content[:16]:
            return None
        with suppress(OSError):
            os.utime(path)
        end = content.index(b"\n", 16)
        dtype, shape, extra = json.loads(content[16:end])
        if dtype is None:
            return None, extra
        if dtype == "|O":
            return np.array(json.loads(content[end + 1 :]), object), extra
        return np.frombuffer(content[end + 1 :], dtype).reshape(shape), extra

    def put(self, key: str, array: NDArray[Any] | None, extra: Any = None) -> None:
        layout = (None, None) if array is None else (array.dtype.str, array.shape)
        body = json.dumps([*layout, extra]).encode() + b"\n"
        if array is not None and array.dtype.hasobject:  # its bytes are addresses
            if not all(type(item) in (str, int, float, bool) for item in array.flat):
                return
            body += json.dumps(array.tolist()).encode()
        elif array is not None:
            body += array.tobytes()
        if len(body) > self.budget:
            return
        partial = self._path(uuid.uuid4().hex, PARTIAL)
        try:
            with open(partial, "wb") as file:
                file.write(_checksum(key, body))
                file.write(body)
            os.replace(partial, self._path(key))
        except OSError:
            with suppress(OSError):
                os.unlink(partial)
            return
        self._written += len(body)
        if self._written > self.budget // 10:
            self.trim()

    def trim(self) -> None:
        """Evict old entries if anything was written since the last time."""
        if self._written:
            self._written = 0
            trim(self.folder, self.budget)

    def claim(self, key: str, *, wait: bool = False) -> Callable[[], None] | None:
        """Claim the work on a key. Returns what releases it, or None if another process has it.

        The operating system drops the lock when its holder dies.
        """
        from filelock import FileLock, Timeout

        path = self._path(key, LOCK)
        lock = FileLock(path, timeout=-1 if wait else 0)
        try:
            lock.acquire()
        except Timeout:
            return None
        except OSError, NotImplementedError:
            return lambda: None

        def release() -> None:
            lock.release()
            # At worst, a race with this removal makes one fit twice.
            with suppress(OSError):
                os.unlink(path)

        return release


def _checksum(key: str, body: bytes | memoryview) -> bytes:
    return xxhash.xxh3_128_digest(body, seed=xxhash.xxh3_64_intdigest(key.encode()))
