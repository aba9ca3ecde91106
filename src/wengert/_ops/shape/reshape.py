"""The operations that rearrange a tensor. Most give views."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.levels import batch_levels
from wengert._core.op import Op
from wengert._core.recorder import cannot_replay
from wengert._core.shapes import (
    Shape,
    Size,
    Sizes,
    as_ints,
    as_shape,
    broadcast,
    padded,
    wrap_dim,
    wrap_dims,
)
from wengert._core.state import thread
from wengert._core.tensor import Tensor, set_version, wrap
from wengert._ops.shape.strides import existing_dim
from wengert._ops.support.inplace import in_place_view
from wengert._ops.support.registry import (
    also_named,
    attach,
    checked,
    function_and_method,
    method,
    require_tensor,
)
from wengert._prims.shape import copies, views

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_shapes",
    "broadcast_tensors",
    "broadcast_to",
    "flatten",
    "moveaxis",
    "movedim",
    "narrow",
    "permute",
    "ravel",
    "reshape",
    "select",
    "squeeze",
    "swapaxes",
    "swapdims",
    "t",
    "transpose",
    "unflatten",
    "unsqueeze",
]


SELECT = views.subscript.shown_as("SelectBackward0")
_UNSQUEEZE = views.reshape.shown_as("UnsqueezeBackward0")
_TRANSPOSE = views.permute.shown_as("TransposeBackward0")
_T = views.permute.shown_as("TBackward0")


def _resolved(shape: Shape, count: int) -> Shape:
    """`shape` with its -1 worked out, for a tensor of `count` elements."""
    if not shape or min(shape) >= 0:
        known = math.prod(shape)
        if known == count:
            return shape
    elif min(shape) < -1:
        raise RuntimeError(f"invalid shape dimension {min(shape)}")
    elif shape.count(-1) > 1:
        raise RuntimeError("only one dimension can be inferred")
    elif (known := -math.prod(shape)) and not count % known:
        return tuple([count // known if size == -1 else size for size in shape])
    raise RuntimeError(f"shape '{list(shape)}' is invalid for input of size {count}")


@function_and_method
def reshape(input: Tensor, *sizes: Sizes, shape: Sequence[int] | None = None) -> Tensor:
    """The same elements in another shape: a view where the strides allow one, else a copy.

    One size may be -1, and is then worked out from the others.
    """
    wanted = as_ints(sizes if shape is None else [shape])
    return apply(views.reshape, (input,), (_resolved(wanted, input._numel),))


@method
def view(
    self: Tensor,
    *shape: Sizes | dtypes.dtype,
    size: Sequence[int] | None = None,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """As `reshape`, but refusing to copy. Given a dtype, the same bytes read as that."""
    if dtype is not None:
        return _reinterpreted(self, *shape, dtype=dtype)  # type: ignore[misc, arg-type]
    if shape and type(shape[0]) is dtypes.dtype:
        return _reinterpreted(self, *shape)  # type: ignore[arg-type]
    wanted = as_ints(shape if size is None else [size])
    result = apply(views.reshape, (self,), (_resolved(wanted, self._numel),))
    if result._view is None:
        raise RuntimeError(
            f"view size is not compatible with input tensor's size and stride: {list(self._shape)} "
            f"with strides {self._strides} as {list(result._shape)}. Use .reshape(...) instead."
        )
    return result


def _reinterpreted(x: Tensor, dtype: dtypes.dtype) -> Tensor:
    if dtype is x.dtype:
        return x.detach()
    if thread.stage is not None:
        thread.stage.refuse("it views memory as another dtype", "Do that outside the loop")
    if batch_levels(x):
        raise NotImplementedError("vmap: view(dtype) cannot be batched")
    cannot_replay("it views memory as another dtype")
    try:
        result = wrap(x._memory().view(dtype._numpy))
    except ValueError:
        raise RuntimeError(
            f"a tensor of {x.dtype} with shape {list(x._shape)} and strides {x._strides} cannot "
            f"be viewed as {dtype}: its last dimension must be contiguous and divide evenly"
        ) from None
    set_version(result, x._versioned())
    return result


@method
def view_as(self: Tensor, other: Tensor) -> Tensor:
    """`view` in the shape of `other`."""
    return view(self, other._shape)


@method
def reshape_as(self: Tensor, other: Tensor) -> Tensor:
    """`reshape` to the shape of `other`."""
    return reshape(self, other._shape)


@function_and_method
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the dimensions from `start_dim` to `end_dim` into one."""
    shape = input._shape
    start, end = wrap_dim(start_dim, len(shape)), wrap_dim(end_dim, len(shape))
    if start > end:
        raise RuntimeError("flatten() has invalid args: start_dim cannot come after end_dim")
    if start == end and shape:
        return input
    merged = (*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :])
    return apply(views.reshape, (input,), (merged,))


@function_and_method
def ravel(input: Tensor) -> Tensor:
    """All elements as a contiguous vector: a view if they already lie so, else a copy."""
    return apply(views.reshape, (input.contiguous(),), ((input._numel,),))


@function_and_method
def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split one dimension into several. One size may be -1."""
    dim, shape = existing_dim(dim, input), input._shape
    if not sizes:
        raise RuntimeError("unflatten: sizes must be non-empty")
    split = (*shape[:dim], *_resolved(as_ints([sizes]), shape[dim]), *shape[dim + 1 :])
    return apply(views.reshape, (input,), (split,))


@function_and_method
def squeeze(input: Tensor, dim: Sizes | None = None, *more: int) -> Tensor:
    """Drop the dimensions of size 1: all of them, or those among `dim` and `more`."""
    shape = input._shape
    if more:
        dim = as_ints([dim, *more])
    dims = range(len(shape)) if dim is None else wrap_dims(dim, len(shape))
    kept = tuple([size for d, size in enumerate(shape) if size != 1 or d not in dims])
    op = views.reshape.shown_as("SqueezeBackward0" if dim is None else "SqueezeBackward1")
    return apply(op, (input,), (kept,))


@function_and_method
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert a dimension of size 1."""
    shape = input._shape
    dim = wrap_dim(dim, len(shape) + 1)
    return apply(_UNSQUEEZE, (input,), ((*shape[:dim], 1, *shape[dim:]),))


def tensors_of(given: Sequence[Any], name: str) -> Sequence[Tensor]:
    """The tensors of `f(a, b)` or of `f([a, b])`."""
    tensors = given[0] if len(given) == 1 and isinstance(given[0], (tuple, list)) else given
    for position, tensor in enumerate(tensors):
        if not isinstance(tensor, Tensor):
            require_tensor(tensor, name, f"tensors[{position}]")
    return tensors


def _at_least(rank: int, given: Sequence[Any], grow: Callable[[Shape], Shape]) -> Any:
    tensors = tensors_of(given, f"atleast_{rank}d")
    grown = tuple(x if x.ndim >= rank else reshape(x, grow(x._shape)) for x in tensors)
    return grown[0] if len(given) == 1 and tensors is given else grown


@checked
def atleast_1d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """Each tensor, with a 0-d one viewed as a vector. Several give a tuple."""
    return _at_least(1, tensors, lambda shape: (1,))


@checked
def atleast_2d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """Each tensor, with one of fewer dimensions viewed as a row. Several give a tuple."""
    return _at_least(2, tensors, lambda shape: padded(shape, 2))


@checked
def atleast_3d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """As `atleast_2d`, and then with a third dimension of size 1 where there is none."""
    return _at_least(3, tensors, lambda shape: (*padded(shape, 2), 1))


@function_and_method
def permute(input: Tensor, *order: Sizes, dims: Sequence[int] | None = None) -> Tensor:
    """A view whose dimension i is the input's dimension `order[i]`."""
    given = as_ints(order if dims is None else [dims])
    if len(given) != input.ndim:
        raise RuntimeError(
            f"permute(): the order {list(given)} does not name each dimension of a tensor of "
            f"shape {list(input._shape)}"
        )
    return apply(views.permute, (input,), (wrap_dims(given, input.ndim),))


@function_and_method
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """A view with two dimensions swapped."""
    order = list(range(input.ndim))
    first, second = wrap_dim(dim0, len(order)), wrap_dim(dim1, len(order))
    if order:
        order[first], order[second] = second, first
    return apply(_TRANSPOSE, (input,), (tuple(order),))


@function_and_method
def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """`transpose`, under NumPy's name."""
    return transpose(input, axis0, axis1)


def _reversed_dims(tensor: Tensor, op: Op = views.permute) -> Tensor:
    return apply(op, (tensor,), (tuple(range(tensor.ndim))[::-1],))


@function_and_method
def t(input: Tensor) -> Tensor:
    """The transpose of a matrix, as a view."""
    if input.ndim > 2:
        raise RuntimeError(f"t() expects a tensor with <= 2 dimensions, but self is {input.ndim}D")
    return _reversed_dims(input, _T)


def _get_T(self: Tensor) -> Tensor:
    """A view with the dimensions in reverse order."""
    return _reversed_dims(self)


def _get_mT(self: Tensor) -> Tensor:
    """A view with the last two dimensions swapped."""
    if self.ndim == 1:
        raise RuntimeError("tensor.mT is only supported on matrices or batches of matrices")
    return transpose(self, -1, -2 if self.ndim else -1)


@function_and_method
def movedim(input: Tensor, source: Sizes, destination: Sizes) -> Tensor:
    """A view with the dimensions `source` at `destination`, and the others in their old order."""
    sources, targets = wrap_dims(source, input.ndim), wrap_dims(destination, input.ndim)
    if len(sources) != len(targets):
        raise RuntimeError("movedim: source and destination must name as many dims as each other")
    order = [dim for dim in range(input.ndim) if dim not in sources]
    for target, dim in sorted(zip(targets, sources, strict=True)):
        order.insert(target, dim)
    return apply(views.permute, (input,), (tuple(order[: input.ndim]),))


@method
def expand(self: Tensor, *sizes: Sizes, size: Sequence[int] | None = None) -> Tensor:
    """A view that repeats the dimensions of size 1 without copying. -1 keeps a size."""
    wanted, shape = as_ints(sizes if size is None else [size]), self._shape
    added = len(wanted) - len(shape)
    if added >= 0 and all(new >= 0 for new in wanted[:added]):
        pairs = list(zip(padded(shape, len(wanted)), wanted, strict=True))
        if all(new in (old, -1) or (old == 1 and new >= 0) for old, new in pairs):
            target = tuple([old if new == -1 else new for old, new in pairs])
            return apply(views.expand, (self,), (target,))
    raise RuntimeError(
        f"The expanded size of the tensor must match the existing size at non-singleton "
        f"dimensions. Target sizes: {list(wanted)}. Tensor sizes: {list(shape)}"
    )


@method
def expand_as(self: Tensor, other: Tensor) -> Tensor:
    """`expand` to the shape of `other`."""
    return expand(self, other._shape)


@checked
def broadcast_to(input: Tensor, size: Sequence[int]) -> Tensor:
    """The same as `input.expand(size)`."""
    return expand(input, size)


def _broadcast_to_method(input: Tensor, size: Sizes, *more: int) -> Tensor:
    """The same as `input.expand(size, *more)`."""
    return expand(input, size, *more)


attach("broadcast_to", _broadcast_to_method)


def broadcast_shapes(*shapes: Sizes) -> Size:
    """The shape that tensors of these shapes broadcast to."""
    return Size(broadcast(*[as_shape([shape]) for shape in shapes]))


@checked
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Views of the tensors, expanded to one shape."""
    shape = broadcast(*[tensor._shape for tensor in tensors_of([tensors], "broadcast_tensors")])
    return tuple(tensor if tensor._shape == shape else expand(tensor, shape) for tensor in tensors)


@function_and_method
def select(input: Tensor, dim: int, index: int) -> Tensor:
    """The view at `index` along `dim`, without that dimension."""
    dim, index = existing_dim(dim, input), operator.index(index)
    size = input._shape[dim]
    if not -size <= index < size:
        raise IndexError(f"index {index} is out of bounds for dimension {dim} with size {size}")
    return apply(SELECT, (input,), ((*[slice(None)] * dim, index, ...),))


@function_and_method
def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """The view of `length` places along `dim`, from `start`."""
    dim, start = existing_dim(dim, input), operator.index(start)
    size = input._shape[dim]
    if not -size <= start <= size:
        raise IndexError(f"start {start} is out of range for a dimension of size {size}")
    start += size if start < 0 else 0
    if length < 0 or start + length > size:
        raise RuntimeError(f"start ({start}) + length ({length}) exceeds dimension size ({size}).")
    return apply(views.subscript, (input,), ((*copies.along(dim, start, start + length), ...),))


def sliced(x: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    if step <= 0:
        raise RuntimeError(f"slice step must be positive, but is {step}")
    return x[(*[slice(None)] * existing_dim(dim, x), slice(start, end, step))]


attach("T", property(_get_T))
attach("mT", property(_get_mT))
for _function in (squeeze, unsqueeze, transpose, swapaxes, t):
    attach(_function.__name__ + "_", in_place_view(_function))
moveaxis = also_named(movedim, "moveaxis")
swapdims = also_named(transpose, "swapdims")
