"""The derivative of the zeros that `to_sparse()` leaves out.

A product or a sum depends on them, though it never reads them. So a sparse tensor that comes from
a dense one with a derivative keeps them in `_unstored`, a dense tensor of zeros with their history.
Linear functions pass it on, and those that work on the stored values alone drop it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from wengert._core.tensor import Tensor, has_derivative
from wengert.sparse._tensor import SparseTensor, is_sparse


def unstored(tensor: Any) -> Tensor | None:
    return tensor._unstored if is_sparse(tensor) else None


def stored(tensor: Any) -> Any:
    """The same tensor, with a derivative for its stored values alone."""
    if unstored(tensor) is None:
        return tensor
    return tensor._with_values(tensor._entries, shares_indices=True)


def passed_on(
    result: SparseTensor,
    input: SparseTensor,
    function: Callable[[Tensor], Tensor] = lambda zeros: zeros,
) -> SparseTensor:
    """`result` stores the places that `input` does, and the linear `function` maps the others."""
    if input._unstored is not None:
        zeros = function(input._unstored).nan_to_num()
        result._unstored = zeros if has_derivative(zeros) else None
    return result


def plus_zeros(tensor: Any, zeros: Tensor | None) -> Any:
    """A dense or a coalesced tensor, with the derivative of `zeros` added to its own."""
    if zeros is None:
        return tensor
    zeros = zeros.nan_to_num().to(tensor.dtype)  # an infinity must not meet what is not stored
    if not is_sparse(tensor):
        return tensor + zeros
    places = tensor._coordinates.unbind()
    result = tensor._with_values(tensor._entries + zeros[places])
    others = zeros.index_put(places, zeros.new_zeros(()))
    result._unstored = others if tensor._unstored is None else others + tensor._unstored
    return result
