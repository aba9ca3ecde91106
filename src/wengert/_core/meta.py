"""Tensors on the "meta" device, which have a shape and a dtype but no values.

The class of such a tensor refuses its memory to the engine, so no op can compute with it.
"""

from __future__ import annotations

import functools
from typing import Any, NoReturn, Self, cast

import numpy as np

from wengert._core import devices, dtypes
from wengert._core.shapes import Shape, as_shape, row_major_strides
from wengert._core.tensor import Tensor, as_leaf, wrap
from wengert._core.torch_function import NO_OVERRIDE

META = devices.device("meta")
_MEMORY = vars(Tensor)["_data"]


class Meta:
    """Stands before a class of tensors among the bases of its meta class."""

    __slots__ = ()
    __torch_function__ = NO_OVERRIDE
    device, is_meta, is_cpu = META, True, False
    _outline: tuple[Shape, dtypes.dtype]
    requires_grad: bool

    @property
    def _data(self) -> NoReturn:
        raise NotImplementedError(
            "Cannot copy out of meta tensor; no data! It cannot be computed with either. Call its "
            "module through func.functional_call(), or give that values with to_empty() or "
            "load_state_dict(assign=True)."
        )

    @property
    def _shape(self) -> Shape:
        return self._outline[0]

    @property
    def _strides(self) -> Shape:
        return row_major_strides(self._shape)

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def dtype(self) -> dtypes.dtype:
        return self._outline[1]

    def detach(self) -> Tensor:
        return meta_tensor(*self._outline)

    clone = detach

    def new_empty(self, *sizes: Any) -> Tensor:
        return meta_tensor(as_shape(sizes), self.dtype)

    def _without_effect(self, *args: Any, **kwargs: Any) -> Self:
        return self

    # So that a layer can be initialized.
    fill_ = normal_ = uniform_ = zero_ = _without_effect

    def __deepcopy__(self, memo: dict[Any, Any]) -> Tensor:
        twin = as_leaf(self.detach(), self.requires_grad)
        twin.__class__ = cast(Any, type(self))
        return twin

    def __repr__(self) -> str:
        parts = ["...", "device='meta'", f"size={self._shape}"]
        if self.dtype is not dtypes.get_default_dtype():
            parts.append(f"dtype={self.dtype}")
        if self.requires_grad:
            parts.append("requires_grad=True")
        title = "Parameter containing:\n" if type(self).__name__ == "Parameter" else ""
        return f"{title}tensor({', '.join(parts)})"


@functools.cache
def meta_class(cls: type) -> Any:
    return type(cls.__name__, (Meta, cls), {"__slots__": ()})


def is_meta_device(device: object) -> bool:
    return isinstance(device, (str, devices.device)) and str(device) == "meta"


def meta_tensor(shape: Shape, dtype: dtypes.dtype) -> Tensor:
    tensor = wrap(None)
    drop_values(tensor, shape, dtype)
    return tensor


def drop_values(tensor: Tensor, shape: Shape, dtype: dtypes.dtype) -> None:
    """Move the tensor itself to the meta device."""
    _MEMORY.__set__(tensor, None)
    tensor._view = tensor._writes = None
    vars(tensor)["_outline"] = shape, dtype
    if not isinstance(tensor, Meta):
        tensor.__class__ = meta_class(cast(Any, type(tensor)))


def allocate(tensor: Tensor) -> None:
    """Move a meta tensor itself back to the CPU, with zeros."""
    shape, dtype = vars(tensor).pop("_outline")
    tensor.__class__ = type(tensor).__bases__[1]
    tensor._data = np.zeros(shape, dtype._numpy)
