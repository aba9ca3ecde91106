"""The few operations that the engine itself needs. The layers above fill the table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from wengert._core.shapes import Shape

if TYPE_CHECKING:
    from wengert._core.hooks import RemovableHandle
    from wengert._core.node import Node
    from wengert._core.op import Op


def pass_on(v: Any, values: Sequence[Any], position: int, shape: Shape) -> Any:
    """The VJP that changes nothing. A sweep knows it, and saves the call."""
    return v


class SparseCotangent:
    """A gradient that is zero but for `value`, which `add(buffer, value)` puts in its place.

    Indexing rules return these, so that a loop over n elements is swept in O(n) and not O(n²).
    `add` may change the buffer, and returns the sum.
    """

    __slots__ = ("add", "value")

    def __init__(self, value: Any, add: Callable[[Any, Any], Any]) -> None:
        self.value = value
        self.add = add


class ViewOps(NamedTuple):
    read: Callable[[Any, Any], Any]  # (base, geometry)
    replaced: Callable[[Any, Any, Any], Any]  # (base, geometry, part): a copy with the part in it
    read_op: Op  # the history of a view that was rebuilt from its base's
    write_op: Op  # the history of a base that was written through a view


class EngineOps:
    """The functions take bare NumPy values or Tensors alike."""

    copy: Callable[[Any], Any]
    zeros: Callable[..., Any]  # (like, shape[, dtype]), with the batch axes of `like`
    expand: Callable[[Any, Shape], Any]
    sum_to_shape: Callable[[Any, Shape], Any]
    conj: Callable[[Any], Any]
    hook_node: Callable[[Node, Callable[..., Any], bool], RemovableHandle]
    # For `eager_kernels`: (formula, values, options) gives a kernel, or None for NumPy.
    build_kernel: Callable[..., Any]
    build_layer: Callable[..., Any]
    # Random words from native code, once some has run. They are the same, so none loads LLVM.
    twister: Any = None
    alias_op: Op  # the history of a tensor that stands for a leaf
    views: ViewOps
    complex_views: ViewOps  # for a view that is complex where its base is real, or the reverse


engine_ops = EngineOps()
