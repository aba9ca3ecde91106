"""Views: tensors that share memory and history with a base."""

from __future__ import annotations

from typing import NamedTuple

from wengert._core.engine_ops import ViewOps, engine_ops
from wengert._core.forward_mode import on_tangents, set_tangent
from wengert._core.levels import push_down
from wengert._core.node import Node, new_node, set_history
from wengert._core.shapes import Shape, address
from wengert._core.state import NO_GRAD, thread
from wengert._core.tensor import Tensor

MADE_UNDER_NO_GRAD = "was created in no_grad mode"
ONE_OF_SEVERAL = "is the output of a function that returns multiple views"


class ViewGeometry(NamedTuple):
    """Where a view lies in its base's memory, in elements. It stands for any chain of views."""

    base_shape: Shape
    base_strides: Shape
    shape: Shape
    strides: Shape
    offset: int


def geometry_of(view: Tensor, base: Tensor) -> ViewGeometry:
    inner, outer = view._memory(), base._memory()
    offset = (address(inner) - address(outer)) // inner.itemsize if inner.size else 0
    return ViewGeometry(base._shape, base._strides, view._shape, view._strides, offset)


class ComplexViewGeometry(NamedTuple):
    """A view between a complex tensor and a real one, such as `z.imag`."""

    base_shape: Shape
    shape: Shape
    inner: ViewGeometry  # with each complex number seen as a last dimension of two real ones
    base_is_complex: bool


def _as_pairs(tensor: Tensor) -> tuple[Shape, Shape]:
    if not tensor.dtype.is_complex:
        return tensor._shape, tensor._strides
    return (*tensor._shape, 2), (*[2 * stride for stride in tensor._strides], 1)


def ops_and_geometry(
    view: Tensor, base: Tensor
) -> tuple[ViewOps, ViewGeometry | ComplexViewGeometry]:
    """The view's geometry, and the operations for that kind of geometry."""
    if view.dtype is base.dtype:
        return engine_ops.views, geometry_of(view, base)
    distance = address(view._memory()) - address(base._memory()) if view._numel else 0
    offset = distance // base.dtype.to_real().itemsize
    inner = ViewGeometry(*_as_pairs(base), *_as_pairs(view), offset)
    geometry = ComplexViewGeometry(base._shape, view._shape, inner, base.dtype.is_complex)
    return engine_ops.complex_views, geometry


class View:
    """A view's link to its base. A write rewrites the base's history; views catch up on use."""

    __slots__ = ("base", "base_node", "restriction", "synced_at")

    def __init__(self, base: Tensor, restriction: str | None) -> None:
        self.base = base
        self.base_node: Node | None = base._node
        # Why the view may not take part in recorded writes, if so.
        self.restriction = restriction
        self.synced_at = (base._writes or base._versioned()).written_at

    def root(self, tensor: Tensor) -> Tensor | None:
        """The base, unless it has since been given other memory."""
        base = self.base
        while base._view is not None:  # an in-place `t_()` makes a base a view
            base = base._view.base
        if base._writes is not tensor._writes:
            tensor._view = None
            return None
        self.base = base
        return base

    def sync(self, tensor: Tensor, strict: bool = True) -> None:
        written_at = tensor._writes.written_at  # type: ignore[union-attr]
        if written_at == self.synced_at or (base := self.root(tensor)) is None:
            return
        if base._level is not tensor._level:
            self.follow_down(tensor, base)
        if base._tangent is not None:
            ops, geometry = ops_and_geometry(tensor, base)
            set_tangent(tensor, on_tangents(base._level, ops.read, base._tangent, geometry))
        if base._node is not self.base_node and base._node is not None:
            if self.restriction is not None:
                if strict and thread.grad_depth != NO_GRAD:
                    raise self.refusal("its base or another view of its base has been modified")
                return
            ops, geometry = ops_and_geometry(tensor, base)
            node = new_node(ops.read_op, (base._node,), (), (geometry,), geometry.shape)
            set_history(tensor, node)
        self.base_node, self.synced_at = base._node, written_at

    def follow_down(self, tensor: Tensor, base: Tensor) -> None:
        """The base has joined a transform, and the view must too."""
        below = push_down(tensor, base._level)
        link = below._view = View(base._data, self.restriction)
        link.base_node, link.synced_at = self.base_node, self.synced_at
        self.base_node = None

    def refusal(self, what: str) -> RuntimeError:
        return RuntimeError(
            f"This view {self.restriction}, and {what} inplace with grad mode enabled. Its "
            "history cannot follow that. Clone the view, or use an out-of-place operation."
        )


def make_view(view: Tensor, source: Tensor) -> None:
    """Link `view`, which shares `source`'s memory at the same level, to their base."""
    parent, base, restriction = source._view, None, None
    if parent is not None:
        base, restriction = parent.root(source), parent.restriction
    if thread.grad_depth == NO_GRAD:
        restriction = MADE_UNDER_NO_GRAD
    view._writes = source._writes or source._versioned()
    view._view = View(source if base is None else base, restriction)


def restrict_view(view: Tensor, base: Tensor, restriction: str) -> None:
    """Link `view` to `base` only to refuse the writes that its history could not follow."""
    view._view = View(base, restriction)


def lift_restriction(view: Tensor) -> None:
    """For a Function's output that is its input, with a gradient that is as good as the input's."""
    if view._view is not None:
        view._view.restriction = None


def forget_base(view: Tensor) -> None:
    """For a view whose base is a temporary that nothing else sees."""
    view._view = None
