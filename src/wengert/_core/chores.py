"""The few operations that the engine itself needs. The layers above fill the table."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from wengert._core.sizes import Shape

if TYPE_CHECKING:
    from wengert._core.hooks import RemovableHandle
    from wengert._core.node import Node
    from wengert._core.op import Op
    from wengert._core.views import Window


class Piece(NamedTuple):
    """A gradient that is zero but for `value`, which `add(buffer, value)` puts in its place.

    Indexing rules return these, so that a loop over n elements is swept in O(n) and not O(n²).
    `add` may change the buffer, and returns the sum.
    """

    value: Any
    add: Callable[[Any, Any], Any]


class Chores:
    """The functions take bare NumPy values or Tensors alike."""

    copy: Callable[[Any], Any]
    zeros: Callable[[Any, Shape], Any]  # of the dtype and batch of the first argument
    expand: Callable[[Any, Shape], Any]
    sum_to_shape: Callable[[Any, Shape], Any]
    read_window: Callable[[Any, Window], Any]
    with_window: Callable[[Any, Window, Any], Any]  # a copy of the base, with the window replaced
    conj: Callable[[Any], Any]
    hook_node: Callable[[Node, Callable[..., Any], bool], RemovableHandle]
    alias_op: Op  # the history of a tensor that stands for a leaf
    window_op: Op  # the history of a view that was rebuilt from its base's
    write_window_op: Op  # the history of a base that was written through a view


chores = Chores()
