"""NumPy's dtypes, arrays and scalars, from what their pickles hold.

NumPy's own `__setstate__` methods trust their input. A dtype's would let a file say that raw bytes
are pointers to objects, so dtypes are made anew by the public constructor, which checks.
"""

from __future__ import annotations

import datetime
import math
import re
from typing import Any

import numpy as np

from wengert._core.shapes import Array
from wengert.serialization._allowed import is_allowed
from wengert.serialization._checks import expect
from wengert.serialization._errors import Unreadable

_ALIGNED_STRUCT = 0x80  # a bit of `dtype.flags`
_MAX_RECORD_BYTES = 1 << 16
_MAX_NESTING = 64
# The shape by which an array is known to be waiting for its content. A matrix needs two dims.
_UNFILLED = (0, 987_654_321)
_SCALARS = (int, float, complex, str, bytes, type(None), datetime.date, datetime.timedelta)


def _bytes(content: Any) -> bytes:
    if isinstance(content, str):  # from Python 2, and read as Latin-1
        return content.encode("latin1")
    return expect(content, bytes)


def _text(code: Any) -> Any:
    return code.decode() if isinstance(code, bytes) else expect(code, str)


def _shape(sizes: Any) -> tuple[int, ...]:
    return tuple([expect(size, int) for size in expect(sizes, tuple)])


def checked_dtype(dtype: Any) -> np.dtype[Any]:
    """Records that hold objects are stored by field, so the file does not bound their size."""
    checked: np.dtype[Any] = expect(dtype, np.dtype)
    if checked.hasobject and checked.itemsize > _MAX_RECORD_BYTES:
        raise Unreadable(f"a NumPy record with objects has more than {_MAX_RECORD_BYTES:,} bytes")
    return checked


def _field(dtype: Any) -> np.dtype[Any]:
    if checked_dtype(dtype).kind == "T":  # NumPy cannot keep track of the strings' memory there
        raise Unreadable("a NumPy record has a field of StringDType")
    return checked_dtype(dtype)


def start_dtype(code: Any, *options: object) -> np.dtype[Any]:
    if not isinstance(code, type) and not re.fullmatch(r"[biufcmMOSUV]\d+", code := _text(code)):
        raise Unreadable(f"it has the unknown NumPy dtype {code!r:.50}")
    return np.dtype("O" if code in ("O4", "O8") else code, copy=True)


def finish_dtype(dtype: np.dtype[Any], state: Any) -> np.dtype[Any]:
    _, order, subarray, names, fields, size, _, flags, *rest = expect(state, tuple)
    metadata = rest[0] if rest else None
    ordered = dtype.newbyteorder(_text(order))
    description: Any = dtype if ordered.isnative else ordered  # so that it prints as `float32`
    if dtype.kind in "mM":
        metadata, (unit, count, *_) = expect(metadata, tuple)
        description = f"{description.str[:3]}[{max(expect(count, int), 1)}{_text(unit)}]"
    elif subarray is not None:
        base, shape = expect(subarray, tuple)
        description = _field(base), _shape(shape)
    elif names is not None:
        entries = [expect(expect(fields, dict)[_text(it)], tuple) for it in expect(names, tuple)]
        layout = {
            "names": names,
            "formats": [_field(entry[0]) for entry in entries],
            "offsets": [expect(entry[1], int) for entry in entries],
            "titles": [_text(entry[2]) if entry[2:] else None for entry in entries],
            "itemsize": max(expect(size, int), dtype.itemsize),
            "aligned": bool(expect(flags, int) & _ALIGNED_STRUCT),
        }
        base = dtype.type if dtype.kind == "V" else description
        description = layout if base is np.void else (base, layout)
    options: Any = {"metadata": expect(metadata, dict)} if metadata else {}
    return checked_dtype(np.dtype(description, **options))


def string_dtype(coerce: Any, *missing: Any) -> np.dtype[Any]:
    options = {"na_object": _scalar(missing[0])} if missing else {}
    return np.dtypes.StringDType(coerce=bool(coerce), **options)


def _scalar(item: Any) -> Any:
    return item if is_allowed(item) else expect(item, (*_SCALARS, np.number, np.bool))


def _check_item(item: Any, dtype: np.dtype[Any]) -> None:
    """NumPy converts what is not of a field's type, by protocols that a file must not reach."""
    if dtype.subdtype is not None:
        expect(item, np.ndarray)
        if (item.dtype, item.shape) != dtype.subdtype:
            raise Unreadable("a NumPy record does not match its dtype")
    elif dtype.names is not None:
        for part, name in zip(expect(item, tuple), dtype.names, strict=True):
            _check_item(part, dtype[name])
    elif dtype.kind != "O":
        _scalar(item)


def _held_by(holder: Any) -> list[Any]:
    if type(holder) is slice:
        return [holder.start, holder.stop, holder.step]
    array = np.asarray(holder)
    if not array.dtype.hasobject:
        return []
    return [array[name] for name in array.dtype.names or ()] or list(array.flat)


def check_nesting(array: Array) -> None:
    """NumPy frees arrays within arrays by recursion, so a long chain of them crashes Python."""
    level: dict[int, Any] = {id(array): array}
    for _ in range(_MAX_NESTING):
        items = [item for holder in level.values() for item in _held_by(holder)]
        level = {id(it): it for it in items if isinstance(it, (np.ndarray, np.void, slice))}
        if not level:
            return
        if any(getattr(it, "shape", None) == _UNFILLED for it in level.values()):
            break  # it encloses this array, so there is a cycle
    raise Unreadable(f"NumPy arrays lie within one another more than {_MAX_NESTING} deep")


def start_array(kind: Any, *ignored: object) -> Array:
    if kind is not np.ndarray and not is_allowed(kind):
        raise Unreadable("a NumPy array is of a class that is not allowed")
    return np.ndarray.__new__(kind, _UNFILLED, np.int8)


def fill_array(array: Array, state: Any) -> None:
    _, shape, dtype, is_fortran, content = expect(state, tuple)
    count, dtype = math.prod(_shape(shape)), checked_dtype(dtype)
    # Filling an array again would free memory that others may point into.
    if array.shape != _UNFILLED or dtype.subdtype:
        raise Unreadable("a NumPy array is malformed")
    content = list(expect(content, list)) if dtype.hasobject else _bytes(content)
    if len(content) != count * (1 if dtype.hasobject else dtype.itemsize):
        raise Unreadable("a NumPy array's size does not match its content")
    if dtype.hasobject and dtype.kind != "O":
        for item in content:
            _check_item(item, dtype)
    checked: Any = 1, shape, dtype, bool(is_fortran), content
    np.ndarray.__setstate__(array, checked)
    if dtype.hasobject:
        check_nesting(array)


def array_from_buffer(content: Any, dtype: Any, shape: Any, order: Any, axes: Any = None) -> Array:
    memory = bytearray(expect(content, (bytes, bytearray)))
    if checked_dtype(dtype).hasobject:
        raise Unreadable("a NumPy array of objects is given as raw bytes")
    flat = np.frombuffer(memory, dtype)
    if axes is not None:
        return flat.reshape(_shape(shape)).transpose(_shape(axes))
    return flat.reshape(_shape(shape), order=order)


def scalar(dtype: Any, content: Any) -> Any:
    if checked_dtype(dtype).hasobject:  # a record, which is stored as an array of no dims
        return np.ndarray.copy(expect(content, np.ndarray)).reshape(())[()]
    content = _bytes(content)
    if len(content) != dtype.itemsize:
        raise Unreadable("a NumPy scalar's size does not match its content")
    if dtype.kind == "U":  # an array would drop zeros at the end
        codec = "utf-32-be" if dtype.str[0] == ">" else "utf-32-le"
        return np.str_(content.decode(codec, "surrogatepass"))
    if dtype.kind == "S":
        return np.bytes_(content)
    return np.ndarray((), dtype, bytearray(content))[()]
