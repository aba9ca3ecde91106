"""An in-place op is its plain form, followed by a write of the result."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from wengert._core import dtypes
from wengert._core.levels import current
from wengert._core.shapes import address, broadcast, element_strides, is_dense, same_strides
from wengert._core.source_location import named
from wengert._core.state import NO_GRAD, has_modes, thread
from wengert._core.tensor import Tensor
from wengert._core.writes import become_view, snapshot, stand_for_output, write
from wengert._prims.shape.copies import cast, copy


def _named_after(
    function: Callable[..., Tensor], method: Callable[..., Tensor]
) -> Callable[..., Tensor]:
    functools.update_wrapper(method, function)
    method.__name__ = method.__qualname__ = function.__name__ + "_"
    method.__doc__ = f"As `{function.__name__}`, but in place."
    named(method, method.__name__)
    return method


def in_place_form(
    function: Callable[..., Tensor], saves_input: bool = True, may_overlap: bool = False
) -> Callable[..., Tensor]:
    """The target is copied first if a rule `saves_input`. Operands `may_overlap` it in memory."""

    def method(self: Tensor, /, *args: Any, **kwargs: Any) -> Tensor:
        source = self
        may_save = saves_input and thread.grad_depth != NO_GRAD
        if may_save and _is_tracked(self, *args, *kwargs.values()):
            source = snapshot(self)
        old_node = self._node
        result = function(source, *args, **kwargs)
        _check_fits(self, result)
        check_distinct_elements(self)
        if not may_overlap:
            for operand in (*args, *kwargs.values()):
                check_apart(self, operand)
        node, fitting = result._node, cast(result, self.dtype._numpy)
        if node is not None and fitting._node is not node and fitting._node is not None:
            fitting._node.op = fitting._node.op.shown_as(node.op.node_name)
        write(copy, (self, fitting), adopt=True)
        if node is not None and node is not old_node and fitting is result:
            stand_for_output(self, node)
        return self

    return _named_after(function, method)


def _is_tracked(*values: object) -> bool:
    return has_modes() or any(isinstance(v, Tensor) and v.requires_grad for v in values)


def _check_fits(target: Tensor, result: Tensor) -> None:
    if result._shape != target._shape:
        raise RuntimeError(
            f"output with shape {list(target._shape)} doesn't match the broadcast shape "
            f"{list(result._shape)}. Use the out-of-place form."
        )
    check_castable(result.dtype, target.dtype)


def check_castable(result: dtypes.dtype, target: dtypes.dtype) -> None:
    if not dtypes.can_cast(result, target):
        raise RuntimeError(
            f"result type {result._legacy_name} can't be cast to the desired output type "
            f"{target._legacy_name}. Use the out-of-place form."
        )


def check_distinct_elements(target: Tensor) -> None:
    memory = target._memory()
    if 0 in memory.strides and memory.size > 1:
        for size, stride in zip(memory.shape, memory.strides, strict=True):
            if size > 1 and not stride:
                raise RuntimeError(
                    "unsupported operation: more than one element of the written-to tensor refers "
                    "to a single memory location. Write to a clone() of it."
                )


def check_apart(target: Tensor, source: object) -> None:
    """Refuse, as PyTorch does, a dense source that covers a part of a dense target."""
    if not isinstance(source, Tensor) or source._writes is None:
        return
    if source._writes is not target._writes or source is target:
        return
    a, b = target._memory(), source._memory()
    start, other_start = address(a), address(b)
    if start + a.nbytes <= other_start or other_start + b.nbytes <= start:
        return
    coincide = (start, a.nbytes) == (other_start, b.nbytes)
    if coincide and (a.shape != b.shape or same_strides(a.shape, a.strides, b.strides)):
        return
    if all(each.size and is_dense(each.shape, element_strides(each)) for each in (a, b)):
        raise RuntimeError(
            "unsupported operation: some elements of the input tensor and the written-to tensor "
            "refer to a single memory location. Pass a clone() of the input."
        )


def overwrite(target: Tensor, source: Tensor, node_name: str = "CopyBackwards") -> None:
    """Copy `source`, broadcast and converted, into `target`."""
    shape = target._shape
    if source._shape != shape and broadcast(shape, source._shape) != shape:
        raise RuntimeError(
            f"output with shape {list(shape)} doesn't match the broadcast shape: "
            f"a tensor of shape {list(source._shape)} cannot be copied into it"
        )
    check_apart(target, source)
    write(copy.shown_as(node_name), (target, cast(source, target.dtype._numpy)))


def in_place_view(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The in-place form of a view op."""

    def method(self: Tensor, /, *args: Any, **kwargs: Any) -> Tensor:
        become_view(current(self), lambda former: function(former, *args, **kwargs))
        return self

    return _named_after(function, method)
