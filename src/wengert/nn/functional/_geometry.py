"""Reading the sizes, strides and paddings of layers that slide a window."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.shapes import Shape
from wengert._core.tensor import Tensor
from wengert._prims.nn.patches import Sliding

# One number for every dimension, or one for each.
Sizes = int | Sequence[int]


def per_dim(given: Sizes, rank: int, name: str, least: int = 1) -> Shape:
    plain: Any = given.tolist() if isinstance(given, np.ndarray) else given
    items = [*plain] if isinstance(plain, Sequence) else [plain]
    try:
        sizes = tuple(map(operator.index, items * rank if len(items) == 1 else items))
    except TypeError:
        raise TypeError(f"{name} must be an int or a tuple of ints, not {given!r}") from None
    if len(sizes) != rank:
        raise RuntimeError(f"expected {name} to be one int or {rank} of them, but got {given!r}")
    if min(sizes) < least:
        raise RuntimeError(f"{name} must be at least {least}, but got {given!r}")
    return sizes


def has_batch(x: Tensor, rank: int, name: str) -> bool:
    """Whether x has a batch dimension before its channels and `rank` more."""
    if x.ndim - rank not in (1, 2):
        raise RuntimeError(
            f"Expected {rank + 1}D (unbatched) or {rank + 2}D (batched) input to {name}, but got "
            f"input of size: {list(x._shape)}"
        )
    return x.ndim - rank == 2


def spans(kernel: Shape, dilation: Shape) -> Shape:
    return tuple([(size - 1) * gap + 1 for size, gap in zip(kernel, dilation, strict=True)])


def sliding_over(
    size: Shape,
    kernel: Shape,
    stride: Shape,
    dilation: Shape,
    padding: Shape,
    ceil_mode: bool = False,
) -> Sliding:
    """With `ceil_mode`, a last window may run over the end, if it starts inside the input."""
    places = []
    for length, span, step, pad in zip(size, spans(kernel, dilation), stride, padding, strict=True):
        count = (length + 2 * pad - span + (step - 1) * bool(ceil_mode)) // step + 1
        places.append(count - 1 if ceil_mode and (count - 1) * step >= length + pad else count)
    if min(places) < 1:
        raise RuntimeError(
            f"Kernel size can't be greater than actual input size: the kernel spans "
            f"{list(spans(kernel, dilation))}, and the input is {list(size)} with a padding of "
            f"{list(padding)}. Output size is too small."
        )
    return Sliding(size, kernel, stride, dilation, padding, tuple(places))
