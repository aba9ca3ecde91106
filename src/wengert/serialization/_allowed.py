"""The names that a checkpoint may use, and what they stand for here."""

from __future__ import annotations

import contextlib
import math
from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from wengert._core import dtypes
from wengert._core.devices import device
from wengert._core.shapes import Size
from wengert._support import old_names
from wengert.serialization import _storage
from wengert.serialization._errors import Unreadable

_MAX_KEY_PARTS = 1000
_added: dict[str, Any] = {}


def checked_key(key: Any) -> Any:
    """Hashing a tuple recurses without a limit, and visits shared parts again and again."""
    parts = [key]
    for part in parts:
        parts += part if isinstance(part, tuple) else ()
        if len(parts) > _MAX_KEY_PARTS:
            raise Unreadable(f"a key has more than {_MAX_KEY_PARTS} parts")
    return key


def _listed(items: Any) -> Any:
    if not isinstance(items, (list, tuple, dict)):  # a tensor could be endless, by a stride of 0
        raise Unreadable(f"a container is made from a {type(items).__name__}")
    return items


def _pairs(items: Any) -> list[tuple[Any, Any]]:
    pairs = items.items() if isinstance(items, dict) else _listed(items)
    return [(checked_key(key), value) for key, value in pairs]


class _NumpyType:
    """A NumPy dtype of numbers. The real one would take any state from the file."""

    def __init__(self, code: str, *options: object) -> None:
        self.dtype = np.dtype(str.__str__(code))
        if self.dtype.kind not in "biufc":
            raise Unreadable(f"it holds NumPy data of type {self.dtype}, and only numbers are read")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


def _numpy_array(content: Any, kind: _NumpyType, shape: Any, order: Any = "C") -> Any:
    return np.frombuffer(bytearray(memoryview(content)), kind.dtype).reshape(shape, order=order)


def fill_array(array: Any, state: tuple[Any, ...]) -> None:
    _, shape, kind, is_fortran, content = state
    if type(content) is not bytes or math.prod(
        map(int.__int__, shape)
    ) * kind.dtype.itemsize != len(content):
        raise Unreadable("a NumPy array's size does not match its content")
    array.__setstate__((1, shape, kind.dtype, is_fortran, content))


_NUMPY = {
    "multiarray.scalar": lambda kind, content: _numpy_array(content, kind, ())[()],
    "multiarray._reconstruct": lambda *arguments: np.empty(0),
    "numeric._frombuffer": _numpy_array,
}
_BUILTINS = {
    "set": lambda items=(): set(map(checked_key, _listed(items))),
    "frozenset": lambda items=(): frozenset(map(checked_key, _listed(items))),
    "complex": lambda real, imaginary: complex(float(real), float(imaginary)),
    "bytes": lambda: b"",
    "bytearray": lambda content=b"": bytearray(memoryview(content)),
    "slice": slice,
}
# The file can call these, but never sees or changes them.
MAKERS: dict[str, Any] = {
    "collections.OrderedDict": lambda items=(): OrderedDict(_pairs(items)),
    "collections.Counter": lambda counts=(): Counter(dict(_pairs(counts))),
    "_codecs.encode": lambda text, encoding: str.encode(text, "latin1"),
    "torch.Size": lambda sizes: Size(_listed(sizes)),
    "torch.device": device,
    "torch._utils._rebuild_tensor": _storage.rebuild_tensor,
    "torch._utils._rebuild_tensor_v2": _storage.rebuild_tensor,
    "torch._utils._rebuild_tensor_v3": _storage.rebuild_untyped,
    "torch._utils._rebuild_parameter": _storage.rebuild_parameter,
    "torch._utils._rebuild_parameter_with_state": _storage.rebuild_parameter,
    "torch._tensor._rebuild_from_type_v2": _storage.rebuild_with_attributes,
    "numpy.dtype": lambda *arguments: _NumpyType(*arguments),
    **{f"numpy.{core}.{name}": it for core in ("core", "_core") for name, it in _NUMPY.items()},
    **{f"builtins.{name}": maker for name, maker in _BUILTINS.items()},
}
VALUES: dict[str, Any] = {
    **{f"torch.{each._name}": each for each in (*dtypes.BY_NUMPY.values(), dtypes.bfloat16)},
    **{f"torch.{name}": dtype for dtype, name in _storage.STORAGE_NAMES.items()},
    "torch.storage.UntypedStorage": dtypes.uint8,
    # These are only ever passed to makers, which have no use for them.
    **dict.fromkeys(("torch.Tensor", "torch.nn.parameter.Buffer", "numpy.ndarray")),
}
TAKES_STATE = (OrderedDict, _NumpyType)


def stored_name(thing: Any) -> str:
    return f"{thing.__module__}.{thing.__qualname__}"


def look_up(module: str, qualname: str) -> Any:
    name = f"{module}.{qualname}".replace("__builtin__.", "builtins.")  # as protocol 2 spells it
    for table in (MAKERS, VALUES, _added):
        if name in table:
            return table[name]
    if (moved := old_names.find(module, qualname)) is not None and is_added(moved):
        return moved
    raise Unreadable(
        f"Unsupported global: GLOBAL {name}. Only tensors and plain containers are built, so that "
        "a file cannot run code. Save a state_dict() instead or, if you trust that name, allow it "
        "with wengert.serialization.add_safe_globals()"
    )


def is_known(name: str) -> bool:
    return name in MAKERS or name in VALUES or name in _added


def is_added(thing: object) -> bool:
    return any(thing is each for each in _added.values())


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Let `load` call these classes and functions, with arguments from the file.

    An item may be a pair, whose second part is the dotted name that the file uses.
    """
    for item in safe_globals:
        thing, name = item if isinstance(item, tuple) else (item, stored_name(item))
        _added[name] = thing


def get_safe_globals() -> list[Any]:
    """What has been allowed with `add_safe_globals`."""
    return list(_added.values())


def clear_safe_globals() -> None:
    """Undo every `add_safe_globals`."""
    _added.clear()


@contextlib.contextmanager
def safe_globals(safe_globals: Iterable[Any]) -> Iterator[None]:
    """`add_safe_globals`, for a `with` block."""
    before = dict(_added)
    try:
        add_safe_globals(safe_globals)
        yield
    finally:
        _added.clear()
        _added.update(before)
