"""Splitting a tensor into views."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from wengert._core import dtypes
from wengert._core.dispatch import apply_to
from wengert._core.levels import batch_levels
from wengert._core.node import link_siblings
from wengert._core.shapes import as_ints, wrap_dim
from wengert._core.tensor import Tensor
from wengert._core.views import ONE_OF_SEVERAL
from wengert._ops.shape.strides import existing_dim
from wengert._ops.support.registry import attach, checked, function_and_method, method
from wengert._prims.shape import views

__all__ = [
    "chunk",
    "dsplit",
    "hsplit",
    "split",
    "split_with_sizes",
    "tensor_split",
    "unbind",
    "vsplit",
]


def _views(tensor: Tensor, dim: int, places: Iterable[Any], node_name: str) -> tuple[Tensor, ...]:
    op, before = views.subscript.shown_as(node_name), (slice(None),) * dim
    return tuple([apply_to(op, tensor, ((*before, place, ...),)) for place in places])


def _pieces(tensor: Tensor, dim: int, places: Sequence[Any], node_name: str) -> tuple[Tensor, ...]:
    """Views that PyTorch makes in one op, and so does not let autograd record writes to."""
    pieces = _views(tensor, dim, places, node_name)
    for piece in pieces:
        if piece._view is not None and piece._view.restriction is None:
            piece._view.restriction = ONE_OF_SEVERAL
    link_siblings(pieces)
    return pieces


@function_and_method
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """A view for each place along `dim`, without that dimension."""
    dim = existing_dim(dim, input)
    return _pieces(input, dim, range(input._shape[dim]), "UnbindBackward0")


@method
def __iter__(self: Tensor) -> Iterator[Tensor]:
    if not self._shape:
        raise TypeError("iteration over a 0-d tensor")
    return iter(unbind(self))


def _slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(*pair) for pair in itertools.pairwise(itertools.accumulate(sizes, initial=0))]


@functools.lru_cache(64)
def _even_slices(length: int, size: int) -> Sequence[slice]:
    return _slices([size] * (-(-length // size) if length else 1))


@checked
def split(
    tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Views along `dim`: of one size (the last may be smaller), or of the sizes listed."""
    if not tensor._shape:
        raise RuntimeError("split expects at least a 1-dimensional tensor")
    dim = wrap_dim(dim, tensor.ndim)
    length = tensor._shape[dim]
    if isinstance(split_size_or_sections, Sequence):
        sizes = as_ints([split_size_or_sections])
        if sum(sizes) != length or min(sizes, default=0) < 0:
            raise RuntimeError(
                f"split expects sizes that sum exactly to {length}, but got {list(sizes)}"
            )
        return _pieces(tensor, dim, _slices(sizes), "SplitWithSizesBackward0")
    size = operator.index(split_size_or_sections)
    if size < 0 or (length and not size):
        raise RuntimeError(f"split expects a positive size, but got {size}")
    return _pieces(tensor, dim, _even_slices(length, size), "SplitBackward0")


def _split_method(
    self: Tensor, split_size: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Views along `dim`: of one size (the last may be smaller), or of the sizes listed."""
    return split(self, split_size, dim)


attach("split", _split_method)


@function_and_method
def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Views along `dim` of the sizes listed."""
    return split(input, list(split_sizes), dim)


@function_and_method
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """At most `chunks` views along `dim`, of one size but for the last."""
    shape = input._shape
    if chunks <= 0 or not shape:
        raise RuntimeError("chunk expects at least a 1-dimensional tensor, and chunks > 0")
    dim = wrap_dim(dim, len(shape))
    if not shape[dim]:
        return split(input, [0] * chunks, dim)
    size = operator.index(-(-shape[dim] // chunks))
    return _pieces(input, dim, _even_slices(shape[dim], size), "SplitBackward0")


def sizes_in(tensor: Tensor) -> Any:
    """The ints in a tensor that decides shapes. A compiled step is replayed while they stay."""
    if batch_levels(tensor):
        raise RuntimeError("vmap: the shape of a result cannot differ between samples")
    numbers = tensor._memory().tolist()
    bool((tensor == tensor.new_tensor(numbers)).all())  # a recording notes this as a branch
    return numbers


@function_and_method
def tensor_split(
    input: Tensor,
    indices_or_sections: int | Sequence[int] | Tensor | None = None,
    dim: int = 0,
    *,
    sections: int | None = None,
    indices: Sequence[int] | None = None,
) -> tuple[Tensor, ...]:
    """Views along `dim`: so many, with sizes that differ by one at most, or cut at these places."""
    given: list[Any] = [
        each for each in (indices_or_sections, sections, indices) if each is not None
    ]
    if len(given) != 1:
        raise TypeError("tensor_split() takes either a number of sections or the places to cut at")
    if not input._shape:
        raise RuntimeError("tensor_split expected at least a 1-dimensional tensor")
    (cuts,), dim = given, wrap_dim(dim, input.ndim)
    if isinstance(cuts, Tensor):
        if cuts.ndim > 1 or cuts.dtype is not dtypes.int64:
            raise RuntimeError(
                "tensor_split expected a zero-dimensional or one-dimensional tensor of int64, but "
                f"got shape {list(cuts._shape)} and {cuts.dtype}"
            )
        cuts = sizes_in(cuts)
    if isinstance(cuts, Iterable):
        places = itertools.starmap(slice, itertools.pairwise((0, *as_ints([list(cuts)]), None)))
        return _views(input, dim, places, "SliceBackward0")
    if operator.index(cuts) <= 0:
        raise RuntimeError(f"number of sections must be larger than 0, got {cuts}")
    size, longer = divmod(input._shape[dim], cuts)
    sizes = [size + (number < longer) for number in range(cuts)]
    return _views(input, dim, _slices(sizes), "SliceBackward0")


def _split_evenly(x: Tensor, cuts: int | Sequence[int], dim: int, name: str) -> tuple[Tensor, ...]:
    if x.ndim <= dim:
        raise RuntimeError(
            f"{name} requires a tensor with at least {dim + 1} dimension, but got shape "
            f"{list(x._shape)}"
        )
    if not isinstance(cuts, Iterable) and (not cuts or x._shape[dim] % cuts):
        raise RuntimeError(
            f"{name} attempted to split along dimension {dim}, but the size of the dimension "
            f"{x._shape[dim]} is not divisible by the split_size {cuts}"
        )
    return tensor_split(x, cuts, dim)


@function_and_method
def vsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """`tensor_split` along the first of two or more dimensions. Sections must be equal."""
    if input.ndim < 2:
        raise RuntimeError(
            "vsplit requires a tensor with at least 2 dimension, but got shape "
            f"{list(input._shape)}"
        )
    return _split_evenly(input, indices_or_sections, 0, "vsplit")


@function_and_method
def hsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """`tensor_split` along the second dimension, or along a vector. Sections must be equal."""
    return _split_evenly(input, indices_or_sections, int(input.ndim > 1), "hsplit")


@function_and_method
def dsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """`tensor_split` along the third dimension. Sections must be equal."""
    return _split_evenly(input, indices_or_sections, 2, "dsplit")
