"""The names that any checkpoint may use, and what they stand for here."""

from __future__ import annotations

import builtins
from collections import Counter, OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np

from wengert._core import dtypes
from wengert._core.devices import device
from wengert._core.shapes import Size
from wengert._core.tensor import Tensor
from wengert.nn.parameter import Buffer
from wengert.serialization import _numpy, _sparse, _storage
from wengert.serialization._allowed import is_allowed
from wengert.serialization._checks import checked_key, expect
from wengert.serialization._errors import Unreadable


def _items(items: Any) -> Any:
    return items if is_allowed(type(items)) else expect(items, (list, tuple, dict, set, frozenset))


def _keys(items: Any) -> list[Any]:
    return list(map(checked_key, _items(items)))


def _pairs(items: Any) -> list[tuple[Any, Any]]:
    pairs = items.items() if isinstance(items, dict) else _items(items)
    return [(checked_key(key), value) for key, value in pairs]


def _latin1(text: Any, encoding: object) -> bytes:
    return str.encode(text, "latin1")


def _bytearray(content: Any = b"", encoding: object = None) -> bytearray:
    return bytearray(_latin1(content, encoding) if encoding else expect(content, bytes))


def new(kind: Any, arguments: Any, keywords: Any, base: Any = None) -> Any:
    """An instance of an allowed class, from its own `__new__` or from that of a `base`."""
    base = kind if base is None else base
    if not (isinstance(kind, type) and is_allowed(kind) and base in kind.__mro__):
        raise Unreadable("it makes an object of a class that is not allowed")
    return base.__new__(kind, *expect(arguments, tuple), **expect(keywords, dict))


def _reconstruct(kind: Any, base: Any, value: Any) -> Any:
    if base is object:
        return new(kind, (), {}, base)
    made = new(kind, (value,), {}, base)
    if base.__init__ is not object.__init__:
        base.__init__(made, value)
    return made


# A file that calls one of these classes gets this function, which checks its arguments.
_CONSTRUCTORS: dict[type, Callable[..., Any]] = {
    OrderedDict: lambda items=(): OrderedDict(_pairs(items)),
    Counter: lambda counts=(): Counter(dict(_pairs(counts))),
    dict: lambda items=(): dict(_pairs(items)),
    list: lambda items=(): list(_items(items)),
    tuple: lambda items=(): tuple(_items(items)),
    set: lambda items=(): set(_keys(items)),
    frozenset: lambda items=(): frozenset(_keys(items)),
    complex: lambda real, imaginary: complex(float(real), float(imaginary)),
    bytes: lambda content=b"": expect(content, bytes),
    bytearray: _bytearray,
    slice: slice,
    Size: lambda sizes: Size(_items(sizes)),
    device: device,
    np.dtype: _numpy.start_dtype,
}
_NUMPY_FUNCTIONS = {
    "multiarray.scalar": _numpy.scalar,
    "multiarray._reconstruct": _numpy.start_array,
    "numeric._frombuffer": _numpy.array_from_buffer,
    "_internal._convert_to_stringdtype_kwargs": _numpy.string_dtype,
}
# These stand in for the functions that pickles call.
_FUNCTIONS: dict[str, Any] = {
    "_codecs.encode": _latin1,
    "copyreg._reconstructor": _reconstruct,
    "copyreg.__newobj__": lambda kind, *arguments: new(kind, arguments, {}),
    "copyreg.__newobj_ex__": lambda kind, arguments, keywords: new(kind, arguments, keywords),
    "torch.torch_version.TorchVersion": lambda text: expect(text, str),
    "torch._utils._rebuild_tensor": _storage.rebuild_tensor,
    "torch._utils._rebuild_tensor_v2": _storage.rebuild_tensor,
    "torch._utils._rebuild_tensor_v3": _storage.rebuild_untyped,
    "torch._utils._rebuild_parameter": _storage.rebuild_parameter,
    "torch._utils._rebuild_parameter_with_state": _storage.rebuild_parameter,
    "torch._utils._rebuild_sparse_tensor": _sparse.rebuild_sparse,
    "torch.serialization._get_layout": _sparse.layout_named,
    "torch._tensor._rebuild_from_type_v2": _storage.rebuild_with_attributes,
    **{f"numpy.{c}.{name}": it for c in ("core", "_core") for name, it in _NUMPY_FUNCTIONS.items()},
}
_BUILTINS = """
    bool bytearray bytes complex dict float frozenset int list object set slice str tuple
    Ellipsis NotImplemented
"""
NAMES: dict[str, Any] = {
    **_FUNCTIONS,
    **{f"builtins.{name}": getattr(builtins, name) for name in _BUILTINS.split()},
    "collections.Counter": Counter,
    "collections.OrderedDict": OrderedDict,
    **{f"numpy.{it.__name__}": it for it in (*np.sctypeDict.values(), np.record)},
    "numpy.bool_": np.bool,
    "numpy.dtype": np.dtype,
    "numpy.ndarray": np.ndarray,
    **{f"torch.{each._name}": each for each in (*dtypes.BY_NUMPY.values(), dtypes.bfloat16)},
    **{f"torch.{name}": dtype for dtype, name in _storage.STORAGE_NAMES.items()},
    "torch.storage.UntypedStorage": dtypes.uint8,
    "torch.Size": Size,
    "torch.device": device,
    "torch.Tensor": Tensor,
    "torch.nn.parameter.Buffer": Buffer,
}
# By `id`, since what a file calls need not be hashable.
MAKERS: dict[int, Callable[..., Any]] = {
    **{id(kind): maker for kind, maker in _CONSTRUCTORS.items()},
    **{id(function): function for function in _FUNCTIONS.values()},
}
