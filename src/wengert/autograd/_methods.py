"""Tensor's methods for reverse mode."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from wengert._core.hooks import RemovableHandle, add_hook
from wengert._core.node import AccumulateGrad, output_number
from wengert._core.recorder import followed
from wengert._core.state import thread
from wengert._core.tensor import Tensor, leaf_hooks
from wengert._ops.support.registry import attach, method
from wengert.autograd import _engine


@method
@followed
def backward(
    self: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensor | Sequence[Tensor] | None = None,
    **unknown: Any,
) -> None:
    """Add this tensor's gradient, weighted by the seed `gradient`, to each leaf's `.grad`.

    A scalar needs no seed. The sweep frees the values that the graph saved unless `retain_graph`.
    With `create_graph`, the gradients have a history too. `inputs` limits who receives one.
    """
    _engine.refuse_unknown("backward", unknown)
    _engine.backward(self, gradient, retain_graph, create_graph, inputs=inputs)


@method
def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    """Set `requires_grad`, and return this tensor."""
    self.requires_grad = requires_grad
    return self


def _about_to_hook(tensor: Tensor, refusal: str) -> None:
    if not tensor.requires_grad:
        raise RuntimeError(f"{refusal}; no gradient will reach it")
    for observer in thread.observers:
        observer.will_hook(tensor)


@method
def retain_grad(self: Tensor) -> None:
    """Have `backward` fill this tensor's `.grad`, although it is not a leaf."""
    if self.requires_grad and self._node is None:
        return
    _about_to_hook(self, "can't retain_grad on Tensor that has requires_grad=False")
    assert self._node is not None
    self._node.hooked().retainer = weakref.ref(self)


def hooks_of(tensor: Tensor) -> dict[int, Any]:
    """The table to which a hook on the tensor's gradient is added."""
    _about_to_hook(tensor, "cannot register a hook on a tensor that doesn't require gradient")
    return leaf_hooks(tensor) if tensor._node is None else tensor._node.hooked().hooks


@method
def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    """Call `hook` with this tensor's gradient in each sweep. It may return a replacement."""
    return add_hook(hooks_of(self), hook)


@method
def register_post_accumulate_grad_hook(
    self: Tensor, hook: Callable[[Tensor], None]
) -> RemovableHandle:
    """Call `hook` with this leaf each time that `backward` has added to its `.grad`."""
    if not self.is_leaf:
        raise RuntimeError("post accumulate grad hooks cannot be registered on non-leaf tensors")
    return register_hook(self, _engine.AfterAccumulation(hook))


def _hook_accumulator(node: AccumulateGrad, hook: Any, before: bool) -> RemovableHandle:
    entry = _engine.AfterAccumulation(hook, "prehook" if before else "hook")
    return register_hook(node.variable, entry)


def output_nr(self: Tensor) -> int:
    """Which output of its `grad_fn` this tensor is."""
    self._sync()
    return output_number(self._node)


AccumulateGrad._add_hook = _hook_accumulator
attach("output_nr", property(output_nr))
