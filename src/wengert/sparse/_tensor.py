"""A sparse tensor: its parts, and how a call finds the function that serves it."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NoReturn, TypeVar

from wengert._core import dtypes, memory_formats
from wengert._core.memory_formats import sparse_coo, sparse_csr
from wengert._core.methods import TensorMethods
from wengert._core.override_wrappers import note_class
from wengert._core.shapes import Size
from wengert._core.source_location import depth_of_user
from wengert._core.tensor import Tensor, has_derivative

Function = TypeVar("Function", bound=Callable[..., Any])

# What a sparse tensor has in common with its values.
_OF_VALUES = """
    device dtype grad_fn is_cpu is_cuda is_leaf is_meta is_mkldnn is_mps is_nested is_quantized
    is_xla is_xpu itemsize retains_grad _sync _version _versioned _writes
"""


def refuse(what: str) -> NoReturn:
    raise NotImplementedError(
        f"{what} is not supported for sparse tensors. Call to_dense() first, or work on values()."
    )


def _refuse_public_call(case: str = "") -> NoReturn:
    """For code that has taken a sparse tensor for a dense one, and reaches for its memory."""
    called = sys._getframe(depth_of_user() - 2).f_code.co_qualname
    refuse(f"{called.partition('.<locals>')[0]}(){case}")


class _NoMemory:
    """Stands for the array of all elements, so that no kernel can compute with a wrong one."""

    def __getattr__(self, name: str) -> NoReturn:
        _refuse_public_call()


class SparseTensor:
    """It holds plain tensors, so that every mode and the compiler see plain ops on them.

    `isinstance` takes it for a Tensor, but it inherits no method that could misread it. In every
    layout, `_coordinates` has a row for each sparse dim, and a column for each of the `_entries`.
    """

    __slots__ = (
        *("__dict__", "__weakref__"),
        *("_coalesced", "_coordinates", "_entries", "_index_dtype", "_layout", "_shape"),
        "_unstored",
    )
    _HANDLERS: ClassVar[dict[str, Callable[..., Any]]] = {}
    __array_priority__ = Tensor.__array_priority__
    _data, _view = _NoMemory(), None
    _holds_tensors = True  # for the compiler

    def __init__(
        self,
        coordinates: Tensor,
        entries: Tensor,
        shape: Sequence[int],
        coalesced: bool,
        layout: memory_formats.layout = sparse_coo,
        index_dtype: dtypes.dtype = dtypes.int64,
    ) -> None:
        note_class(SparseTensor)
        self._coordinates, self._entries, self._shape = coordinates, entries, tuple(shape)
        self._coalesced = True if entries._shape[0] < 2 else coalesced
        self._layout, self._index_dtype = layout, index_dtype
        self._unstored: Tensor | None = None

    def _with_values(self, entries: Tensor, shares_indices: bool = False) -> SparseTensor:
        coordinates = self._coordinates if shares_indices else self._coordinates.clone()
        options = self._coalesced, self._layout, self._index_dtype
        return SparseTensor(coordinates, entries, self._shape, *options)

    def _become(self, other: SparseTensor) -> SparseTensor:
        self._coordinates, self._entries = other._coordinates, other._entries
        self._shape, self._coalesced = other._shape, other._coalesced
        self._layout, self._index_dtype = other._layout, other._index_dtype
        self._unstored = other._unstored
        return self

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name, options = func.__name__, dict(kwargs or {})
        if options.pop("out", None) is not None:
            refuse(f"{name}(out=)")
        if name not in cls._HANDLERS:
            refuse(f"{name}()")
        return cls._HANDLERS[name](*args, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(Tensor, name):
            raise AttributeError(f"'Tensor' object has no attribute '{name}'")
        if name.startswith("_"):
            _refuse_public_call()
        return _refusal(name) if callable(getattr(Tensor, name)) else refuse(f"`{name}`")

    @property
    def __class__(self) -> type:
        return Tensor

    @__class__.setter
    def __class__(self, cls: type) -> None:
        # `Parameter` and `load` assign these.
        if cls not in (SparseTensor, Tensor) and "_is_param" not in vars(self):
            refuse(f"The subclass {cls.__name__}")

    @property
    def layout(self) -> memory_formats.layout:
        return self._layout

    @property
    def is_sparse(self) -> bool:
        return self._layout is sparse_coo

    @property
    def is_sparse_csr(self) -> bool:
        return self._layout is sparse_csr

    @property
    def shape(self) -> Size:
        return Size(self._shape)

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def _requires_grad(self) -> bool:
        """A Function asks this of its arguments, and would lose a derivative of the values."""
        if has_derivative(self._entries):
            _refuse_public_call(" of an argument that has a derivative")
        return False

    @property
    def _grad(self) -> Any:
        return self.grad

    @property
    def _numel(self) -> int:
        return math.prod(self._shape)


def is_sparse(value: object) -> bool:
    """In any layout."""
    return type(value) is SparseTensor


def implements(*aliases: str, is_method: bool = True) -> Callable[[Function], Function]:
    """Serve the functions and methods of this one's name, and of the `aliases`."""

    def register(function: Function) -> Function:
        for name in (function.__name__, *aliases):
            SparseTensor._HANDLERS[name] = function
            if is_method:
                setattr(SparseTensor, name, function)
        return function

    return register


def _refusal(name: str) -> Callable[..., NoReturn]:
    return lambda *args, **kwargs: refuse(f"{name}()")


def _of_values(name: str) -> property:
    return property(lambda self: getattr(self._entries, name))


def _always_none() -> property:
    """For the engine's fields of history, level and tangent, which only the values have."""
    return property(lambda self: None, lambda self, value: _refuse_public_call())


for _name, _member in vars(TensorMethods).items():
    is_operator = _name.startswith("__") and callable(_member)
    if is_operator and _name not in ("__new__", "__format__", *vars(SparseTensor)):
        setattr(SparseTensor, _name, _refusal(_name))
for _name in _OF_VALUES.split():
    setattr(SparseTensor, _name, _of_values(_name))
for _name in ("_level", "_node", "_tangent"):
    setattr(SparseTensor, _name, _always_none())
