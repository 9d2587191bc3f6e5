"""A store in memory that forgets what was used least recently."""

import pickle
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable
from types import FunctionType
from typing import Any

_ENTRY_BYTES = 500
_UNKNOWN_BYTES = 10**7


class MemoryStore[V]:
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.used = 0
        self._entries: OrderedDict[Hashable, tuple[V, int]] = OrderedDict()
        self._lock = threading.RLock()  # a finaliser may discard in the middle of a put

    def get(self, key: Hashable) -> V | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: V, size: int) -> bool:
        """Hold the value unless it alone is over the budget, and say whether it is held."""
        size += _ENTRY_BYTES
        if size > self.budget:
            return False
        with self._lock:
            self.used += size - self._entries.pop(key, (None, 0))[1]
            self._entries[key] = value, size
            while self.used > self.budget:
                self.used -= self._entries.popitem(last=False)[1][1]
        return True

    def discard(self, keys: Iterable[Hashable]) -> None:
        with self._lock:
            for key in keys:
                self.used -= self._entries.pop(key, (None, 0))[1]


class _Tally:
    size = 0

    def write(self, data: Any) -> None:
        self.size += memoryview(data).nbytes


class _Weigher(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        # Code takes no room per fit, and local classes and lambdas would not pickle.
        if isinstance(obj, type | FunctionType) and "<" in obj.__qualname__:
            return _Tally, ()
        return NotImplemented


def weigh(value: Any) -> int:
    """About how many bytes a fitted model holds: the size of its pickle, which is never built."""
    tally = _Tally()
    try:
        _Weigher(tally, protocol=5, buffer_callback=tally.write).dump(value)
    except Exception:
        return tally.size + _UNKNOWN_BYTES
    return tally.size
