"""Elementwise arithmetic, sums and softmax."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any

from wengert._core import dtypes
from wengert._core.memory_formats import sparse_coo
from wengert._core.shapes import wrap_dim
from wengert._core.tensor import Tensor
from wengert._ops import cat, tensor
from wengert.sparse._layouts import added_up, coalesce, elements_at, grouped, in_layout
from wengert.sparse._tensor import SparseTensor, implements, is_sparse, refuse
from wengert.sparse._unstored import passed_on, plus_zeros, stored, unstored

# Each gives 0 for 0.
_UNARY = "abs ceil expm1 floor isinf isnan log1p relu sign sin sqrt square tanh trunc"


def _canonical(input: SparseTensor) -> SparseTensor:
    """With one value in each place, as any function but a linear one needs."""
    return coalesce(input) if input.is_sparse else input


def _is_scalar(value: Any) -> bool:
    if isinstance(value, Tensor):
        return not is_sparse(value) and value.ndim == 0
    return isinstance(value, numbers.Number)


def _unary(name: str) -> Callable[..., SparseTensor]:
    def function(input: SparseTensor, inplace: bool = False) -> SparseTensor:
        if inplace:
            refuse(f"{name}(inplace=True)")
        input = _canonical(input)
        return input._with_values(getattr(input._entries, name)())

    function.__name__ = name
    return function


for _name in _UNARY.split():
    implements()(_unary(_name))


@implements("negative", "__neg__")
def neg(input: SparseTensor) -> SparseTensor:
    return passed_on(input._with_values(-input._entries), input, lambda zeros: -zeros)


@implements("__pow__")
def pow(input: Any, exponent: Any) -> SparseTensor:
    if not isinstance(exponent, numbers.Real) or not float(exponent) > 0:
        refuse("pow() with anything but a positive number as the exponent")
    input = _canonical(input)
    return input._with_values(input._entries**exponent)  # type: ignore[no-any-return]


@implements("multiply", "__mul__", "__rmul__")
def mul(input: Any, other: Any) -> SparseTensor:
    sparse, factor = (input, other) if is_sparse(input) else (other, input)
    at_entries = factor
    if not _is_scalar(factor):
        if is_sparse(factor) or not isinstance(factor, Tensor):
            refuse("mul() by anything but a number or a dense tensor")
        at_entries = elements_at(factor.expand(sparse._shape), sparse._coordinates)
    result = sparse._with_values(sparse._entries * at_entries)
    return passed_on(result, sparse, lambda zeros: zeros * factor)


def _scalar(value: Any, name: str) -> Any:
    return value if _is_scalar(value) else refuse(f"{name}() by anything but a number")


@implements("divide", "true_divide", "__truediv__")
def div(input: SparseTensor, other: Any, *, rounding_mode: str | None = None) -> SparseTensor:
    divisor, input = _scalar(other, "div"), _canonical(input) if rounding_mode else input
    result = input._with_values(input._entries.div(divisor, rounding_mode=rounding_mode))
    return result if rounding_mode else passed_on(result, input, lambda zeros: zeros / divisor)


@implements("__imul__")
def mul_(self: SparseTensor, other: Any) -> SparseTensor:
    factor = _scalar(other, "mul_")
    self._entries.mul_(factor)
    return passed_on(self, self, lambda zeros: zeros * factor)


@implements("__itruediv__")
def div_(self: SparseTensor, other: Any) -> SparseTensor:
    divisor = _scalar(other, "div_")
    self._entries.div_(divisor)
    return passed_on(self, self, lambda zeros: zeros / divisor)


@implements("__add__", "__radd__")
def add(input: Any, other: Any, *, alpha: Any = 1) -> Any:
    if not (isinstance(input, Tensor) and isinstance(other, Tensor)):
        refuse("add() of a number")
    a: Any = input
    b: Any = other
    if a._shape != b._shape:
        raise RuntimeError(
            f"add: a sparse tensor does not broadcast, but the sizes are {list(a._shape)} and "
            f"{list(b._shape)}"
        )
    if not (is_sparse(a) and is_sparse(b)):
        a, b = (plus_zeros(each.to_dense(), unstored(each)) for each in (a, b))
        return a.add(b, alpha=alpha)
    if (a._layout, a.sparse_dim()) != (b._layout, b.sparse_dim()):
        raise RuntimeError("add: two sparse tensors must have the same layout and sparse_dim()")
    entries = cat([a._entries, b._entries if alpha == 1 else b._entries * alpha])
    both = SparseTensor(cat([a._coordinates, b._coordinates], 1), entries, a._shape, False)
    if a._unstored is not None:
        both = plus_zeros(coalesce(both), a._unstored)
    if b._unstored is not None:
        both = plus_zeros(coalesce(both), b._unstored * alpha)
    return in_layout(coalesce(both), a._layout) if a._coalesced and b._coalesced else both


@implements("subtract", "__sub__")
def sub(input: Any, other: Any, *, alpha: Any = 1) -> Any:
    return add(input, other, alpha=-alpha)


@implements("__iadd__")
def add_(self: Any, other: Any, *, alpha: Any = 1) -> Any:
    if is_sparse(self) and not is_sparse(other):
        refuse("add_() of anything but a sparse tensor")
    return self.copy_(add(self, other, alpha=alpha))


@implements("__isub__")
def sub_(self: Any, other: Any, *, alpha: Any = 1) -> Any:
    return add_(self, other, alpha=-alpha)


@implements()
def sum(
    input: SparseTensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Any:
    given = [dim] if isinstance(dim, int) else dim or range(input.ndim)
    dims, count = [wrap_dim(each, input.ndim) for each in given], input.sparse_dim()
    if len(set(dims)) < len(dims):
        raise RuntimeError(f"a dim appears multiple times in the list of dims {list(given)}")
    if input._unstored is not None:
        zeros = input._unstored.sum(dims, keepdim)
        return plus_zeros(sum(stored(input), dims, keepdim, dtype=dtype), zeros)
    # The new dim is summed too, so that the values get a sum's dtype.
    dense_dims = [0, *[each - count + 2 for each in dims if each >= count]]
    entries = input._entries[None].sum(dense_dims, keepdim, dtype=dtype)
    entries = entries[0] if keepdim else entries
    is_kept = [each not in dims for each in range(count)]
    if not any(is_kept):
        whole = entries.sum(0, dtype=dtype)
        return whole[(None,) * count] if keepdim else whole
    if keepdim:
        coordinates = input._coordinates * tensor(is_kept)[:, None]
        shape = [1 if each in dims else size for each, size in enumerate(input._shape)]
    else:
        coordinates = input._coordinates[[each for each in range(count) if is_kept[each]]]
        shape = [size for each, size in enumerate(input._shape) if each not in dims]
    result = coalesce(SparseTensor(coordinates, entries, shape, False))
    return in_layout(result, input._layout) if keepdim else result


def softmax_of(input: SparseTensor, dim: int, dtype: dtypes.dtype | None, log: bool) -> Any:
    """Over the stored values alone."""
    dim, input = wrap_dim(dim, input.ndim), coalesce(in_layout(input, sparse_coo))
    x, count = input._entries.to(dtype or input.dtype), input.sparse_dim()
    if dim >= count:
        along = dim - count + 1
        return input._with_values(x.log_softmax(along) if log else x.softmax(along))
    if not x.dtype.is_floating_point:
        raise NotImplementedError(f"softmax is not implemented for {x.dtype}")
    others = [each for each in range(count) if each != dim]
    chosen, groups = grouped(input._coordinates[others], [input._shape[each] for each in others])
    places = groups.reshape(-1, *[1] * input.dense_dim()).expand_as(x)
    largest = x.detach()[chosen].scatter_reduce(0, places, x.detach(), "amax")
    shifted = x - largest[groups]
    powers = shifted.exp()
    totals = added_up(powers, groups, len(chosen))[groups]
    return input._with_values(shifted - totals.log() if log else powers / totals)
