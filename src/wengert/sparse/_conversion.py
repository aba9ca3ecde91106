"""Sizes, copies, other dtypes, pickles and text."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any

from wengert._core import dtypes, memory_formats
from wengert._core.grad_mode import is_grad_enabled
from wengert._core.recorder import cannot_replay
from wengert._core.tensor_repr import _close, format_tensor
from wengert._ops.shape import strides
from wengert._support import exports
from wengert.sparse._creation import (
    SparseType,
    sparse_coo_tensor,
    sparse_csc_tensor,
    sparse_csr_tensor,
)
from wengert.sparse._layouts import named_indices, to_dense
from wengert.sparse._tensor import SparseTensor, implements, is_sparse, refuse
from wengert.sparse._unstored import passed_on

_CONVERSIONS = "bool byte cdouble cfloat char cpu cuda double float half int long short to type_as"
_QUERIES = "element_size get_device is_complex is_floating_point is_inference is_pinned is_signed"
_CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    "sparse_coo": sparse_coo_tensor,
    "sparse_csr": sparse_csr_tensor,
    "sparse_csc": sparse_csc_tensor,
}


@implements()
def size(self: Any, dim: int | None = None) -> Any:
    return self.shape if dim is None else self._shape[strides.existing_dim(dim, self)]


@implements("ndimension")
def dim(self: SparseTensor) -> int:
    return self.ndim


@implements("nelement")
def numel(input: SparseTensor) -> int:
    return input._numel


@implements()
def __len__(self: SparseTensor) -> int:
    return size(self, 0)  # type: ignore[no-any-return]


@implements()
def is_contiguous(self: SparseTensor) -> bool:
    return False


def _on_values(name: str, gives_values: bool) -> Callable[..., Any]:
    def function(input: Any, *args: Any, **options: Any) -> Any:
        first, *others = [each._entries if is_sparse(each) else each for each in (input, *args)]
        result = getattr(first, name)(*others, **options)
        if not (gives_values and is_sparse(input)):
            return result
        if result is first:
            return input
        return passed_on(input._with_values(result), input, lambda zeros: zeros.to(result.dtype))

    function.__name__ = name
    return function


for _name in f"{_CONVERSIONS} {_QUERIES} clone".split():
    implements()(_on_values(_name, gives_values=_name not in _QUERIES.split()))


@implements("type")
def _type(self: SparseTensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    if dtype is None:
        return f"{exports.shown_name}.sparse.{self.dtype._legacy_name}Tensor"
    if isinstance(dtype, SparseType):
        dtype = dtype.dtype
    elif isinstance(dtype, str):
        dtype = dtype.replace(".sparse.", ".")
    return self.to(self._entries[:0].type(dtype).dtype)


@implements()
def detach(input: SparseTensor) -> SparseTensor:
    return input._with_values(input._entries.detach(), shares_indices=True)


def _get_data(self: SparseTensor) -> SparseTensor:
    return self._with_values(self._entries.data, shares_indices=True)


def _set_data(self: SparseTensor, source: SparseTensor) -> None:
    if not is_sparse(source) or self._entries._grad is not None:
        refuse("Replacing the values by dense ones, or while they have a `.grad`,")
    self._become(detach(source).requires_grad_(self.requires_grad))


SparseTensor.data = property(_get_data, _set_data)  # type: ignore[attr-defined]


@implements()
def copy_(self: Any, src: Any, non_blocking: bool = False) -> Any:
    if not is_sparse(self):
        return self.copy_(to_dense(src))
    if not is_sparse(src) or (src._layout, src._shape) != (self._layout, self._shape):
        refuse("copy_() from another layout or size")
    twin = src.to(self.dtype, copy=True)
    if not (self.requires_grad and self.is_leaf):
        return self._become(twin)
    if is_grad_enabled():
        raise RuntimeError(
            "a leaf Variable that requires grad is being used in an in-place operation"
        )
    _set_data(self, twin)
    return self


def parts_of(self: SparseTensor) -> tuple[Any, ...]:
    """What `_from_parts` takes, in the order that PyTorch's checkpoints have."""
    parts = *named_indices(self).values(), self._entries.detach(), self.shape
    return (*parts, self._coalesced) if self.is_sparse else parts


def _from_parts(layout: str, parts: Sequence[Any], requires_grad: bool = False) -> Any:
    """Stored pickles call this, as `wengert.sparse._from_parts`, so it must stay as it is."""
    if layout == memory_formats.sparse_coo.name and len(parts) == 4:
        return sparse_coo_tensor(*parts[:3], is_coalesced=parts[3], requires_grad=requires_grad)
    return _CONSTRUCTORS[layout](*parts, requires_grad=requires_grad)


@implements()
def __reduce__(self: SparseTensor) -> tuple[Any, ...]:
    return _from_parts, (self._layout.name, parts_of(self), self.requires_grad), vars(self) or None


@implements()
def __copy__(self: SparseTensor) -> SparseTensor:
    twin = detach(self).requires_grad_(self.requires_grad)
    vars(twin).update(vars(self))
    return twin  # type: ignore[no-any-return]


@implements()
def __deepcopy__(self: SparseTensor, memo: dict[int, Any]) -> SparseTensor:
    twin = memo[id(self)] = self._with_values(copy.deepcopy(self._entries, memo))
    vars(twin).update(copy.deepcopy(vars(self), memo))
    return twin


@implements()
def __repr__(self: SparseTensor) -> str:
    cannot_replay("it turns a tensor into text", "Return the tensor, and print it outside")
    suffixes = [f"size={self._shape}", f"nnz={self._nnz()}"]
    default = dtypes.get_default_dtype()
    if self.dtype not in (default, default.to_complex(), dtypes.int64, dtypes.bool):
        suffixes.append(f"dtype={self.dtype}")
    suffixes.append(f"layout={self._layout}")
    if self.grad_fn is not None:
        suffixes.append(f"grad_fn=<{self.grad_fn.name()}>")
    elif self.requires_grad:
        suffixes.append("requires_grad=True")
    margin, texts = " " * len("tensor("), []
    for name, part in (named_indices(self) | {"values": self._entries}).items():
        array, opening = part._memory(), f"{margin}{name}=tensor"
        texts.append(format_tensor(array, [] if array.size else [f"size={array.shape}"], opening))
    text = "tensor(" + ",\n".join(texts).lstrip()
    if self.is_sparse:  # its suffixes start a line, which is two columns wider than one of values
        text += ",\n  " + _close([margin[2:] + suffixes[0]], suffixes[1:], len(margin))
    else:
        text = _close(text.splitlines(), suffixes, len(margin))
    return f"Parameter containing:\n{text}" if "_is_param" in vars(self) else text
