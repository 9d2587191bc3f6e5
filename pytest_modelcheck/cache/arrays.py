"""Takes arrays and tables apart into the bytes and values that make them what they are."""

import marshal
import sys
from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import xxhash
from numpy.typing import NDArray
from scipy import sparse

from pytest_modelcheck.cache.memory import MemoryStore

SCALARS = frozenset({str, int, float, bool, bytes, type(None)})

_CHUNK_BYTES = 2**20
_LONGEST_PADDED = 100
_known_objects: MemoryStore[tuple[NDArray[Any], bytes]] = MemoryStore(10**8)


def scalars_digest(values: list[Any] | tuple[Any, ...]) -> bytes | None:
    """A digest of a sequence of plain scalars, or None if it holds anything else."""
    if not SCALARS.issuperset(map(type, values)):
        return None
    hasher = xxhash.xxh3_128()
    for start in range(0, len(values), 10_000):
        # Version 2 has no back-references, so equal values give equal bytes.
        hasher.update(marshal.dumps(values[start : start + 10_000], 2))
    return hasher.digest()


def _numbers_digest(array: NDArray[Any]) -> bytes:
    """The same for any memory layout, without a copy of the whole array."""
    hasher = xxhash.xxh3_128()
    rows = np.atleast_1d(array)
    step = max(1, _CHUNK_BYTES * len(rows) // max(rows.nbytes, 1))
    for start in range(0, len(rows), step):
        hasher.update(np.ascontiguousarray(rows[start : start + step]).reshape(-1).view("u1").data)
    return hasher.digest()


def _objects(array: NDArray[Any]) -> Any:
    # An object array's bytes are addresses. Scalars are immutable, and the copy keeps them alive,
    # so the same addresses mean the same values: a column of text is read once, not once a gate.
    addresses = xxhash.xxh3_128_digest(array.tobytes())
    if known := _known_objects.get(addresses):
        return known[1]
    values = array.ravel().tolist()
    digest = scalars_digest(values)
    if digest is None:
        return values
    # Each object counts once: a column of categories holds the same few again and again.
    sample = values[:: len(values) // 200 + 1]
    each = sum(value.__sizeof__() for value in set(sample)) // max(len(sample), 1)
    size = len(values) * (8 + each)
    if size < _known_objects.budget // 4:
        _known_objects.put(addresses, (array.copy(), digest), size)
    return digest


def _array(array: NDArray[Any]) -> list[Any]:
    if array.dtype.names and array.dtype.isalignedstruct:  # its padding holds any bytes
        content: Any = [array[name] for name in array.dtype.names]
    elif not array.dtype.hasobject:
        content = _numbers_digest(array)
    else:
        content = _objects(array) if array.dtype == object else array.tolist()
    return ["array", str(array.dtype), array.shape, content]


def _column(values: Any) -> Any:
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "category", dtype.ordered, dtype.categories, values.array.codes
    if isinstance(dtype, np.dtype) or getattr(dtype, "storage", None) == "python":
        return str(dtype), np.asarray(values.array)
    try:
        codes, distinct = pd.factorize(values)
    except NotImplementedError:  # Arrow's lists, structs and maps, among others
        return str(dtype), values.array.__arrow_array__().to_pylist()
    return str(dtype), codes, np.asarray(distinct)


def _other_column(column: Any) -> tuple[Any, ...]:
    """A column of polars or Arrow. NumPy would round or refuse whatever is listed here."""
    dtype = column.dtype
    listed = column.null_count() or dtype.is_nested() or dtype in (nw.Int128, nw.UInt128)
    if dtype in (nw.String, nw.Categorical):  # an array pads every text to the longest
        listed = listed or (column.cast(nw.String).str.len_chars().max() or 0) > _LONGEST_PADDED
    found = column.name, str(dtype), column.to_list() if listed else column.to_numpy()
    if listed and getattr(dtype, "time_unit", None) == "ns":  # Python's times end at microseconds
        ticks = column.cast(nw.Int64).drop_nulls().to_numpy()
        return (*found, ticks) if (ticks % 1000).any() else found
    return found


def _frame(frame: pd.DataFrame) -> Iterator[Any]:
    yield from (
        "frame",
        frame.columns.tolist(),
        list(frame.columns.names),
        frame.index,
        frame.attrs,
    )
    dtypes = set(frame.dtypes)
    if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype):
        yield frame.to_numpy().T
    else:
        yield from (_column(column) for _, column in frame.items())


def parts(value: Any) -> list[Any] | None:
    """Simpler values that determine an array or a table, or None if it is neither."""
    if not hasattr(type(value), "__len__") and not issubclass(type(value), np.generic):
        return None
    if type(value) in (np.ndarray, np.memmap, np.matrix) or isinstance(value, np.generic):
        return _array(np.asarray(value))
    if type(value) is pd.DataFrame:
        return list(_frame(value))
    if type(value) is pd.Series:
        return ["series", value.name, value.index, _column(value)]
    if isinstance(value, pd.RangeIndex):
        return ["range", value.name, value.start, value.stop, value.step]
    if isinstance(value, pd.MultiIndex):
        return ["levels", *map(value.get_level_values, range(value.nlevels))]
    if isinstance(value, pd.Index):
        return ["index", value.name, _column(value)]
    if sparse.issparse(value):
        rows = value if value.format in ("csr", "csc") else value.tocsr()
        return [type(value).__name__, rows.shape, rows.data, rows.indices, rows.indptr]
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        # Its pickle holds an address. NumPy lacks some of its types, so it is read as bytes.
        if value.layout != torch.strided or value.is_quantized or value.is_meta:
            return None
        content = value.detach().contiguous().reshape(-1).view(torch.uint8).numpy(force=True)
        return ["tensor", str(value.dtype), tuple(value.shape), value.requires_grad, content]
    other = nw.from_native(value, eager_only=True, allow_series=True, pass_through=True)
    if other is value or other.implementation.is_pandas():  # a subclass of pandas is user code
        return None
    columns = other.iter_columns() if isinstance(other, nw.DataFrame) else [other]
    return [type(value).__name__, *map(_other_column, columns)]
