import os
import subprocess
import sys

import numpy as np

from pytest_modelcheck.cache.disk import DiskStore
from pytest_modelcheck.cache.memory import MemoryStore, weigh


def test_memory_forgets_the_least_recently_used():
    store = MemoryStore(25_000)
    for key in "ab":
        store.put(key, key, 10_000)
    store.get("a")
    store.put("c", "c", 10_000)
    assert not store.put("d", "d", 30_000)
    assert [store.get(key) for key in "abcd"] == ["a", None, "c", None]


def test_weighing_counts_arrays_and_survives_local_code():
    assert 800_000 < weigh({"weights": np.zeros(100_000), "code": lambda: 0}) < 801_000


def test_the_disk_returns_what_was_stored(tmp_path):
    store, array = DiskStore(tmp_path, 10**6), np.arange(6, dtype="f4").reshape(2, 3).T
    store.put("a", array, ["line\nbreak"])
    store.put("b", None)
    found, extra = store.get("a")
    np.testing.assert_array_equal(found, array, strict=True)
    assert (extra, store.get("b"), store.get("c")) == (["line\nbreak"], (None, None), None)


def test_a_damaged_or_misplaced_entry_is_a_miss(tmp_path):
    store = DiskStore(tmp_path, 10**6)
    store.put("a", np.arange(5))
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    path.with_stem("b").write_bytes(whole)
    assert store.get("b") is None
    for end in range(len(whole)):
        path.write_bytes(whole[:end])
        assert store.get("a") is None
        path.write_bytes(whole[:end] + bytes([whole[end] ^ 1]) + whole[end + 1 :])
        assert store.get("a") is None


def test_eviction_keeps_recent_entries_and_other_files(tmp_path):
    (tmp_path / "notes.txt").write_bytes(b"x" * 100_000)
    store = DiskStore(tmp_path, 35_000)
    for age, key in enumerate("abc"):
        store.put(key, np.zeros(10_000, "i1"))
        os.utime(tmp_path / f"{key}.modelcheck", (age, age))
    store.get("a")
    store.put("d", np.zeros(10_000, "i1"))
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["a", "c", "d", "notes"]


def test_a_killed_holder_leaves_no_lock(tmp_path):
    store = DiskStore(tmp_path, 10**6)
    code = "import filelock, sys; (lock := filelock.FileLock(sys.argv[1])).acquire(); input('!')"
    command = [sys.executable, "-c", code, tmp_path / "a.modelcheck-lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.read(1) == b"!"
        assert store.claim("a") is None
        holder.kill()
    store.claim("a")()
    assert list(tmp_path.iterdir()) == []
