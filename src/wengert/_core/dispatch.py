"""Applying a primitive to tensors: run it, then note what each active mode needs."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from wengert._core.levels import Level, current, deepest_level
from wengert._core.node import Edge, new_node, select_saved
from wengert._core.recording import LiveNumber, kernel_failed
from wengert._core.state import process, quiet, thread
from wengert._core.tangents import push_forward, set_tangent, tangents_at
from wengert._core.tensor import Tensor, wrap
from wengert._core.views import make_view

if TYPE_CHECKING:
    from wengert._core.op import Op

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_LAST_BIT = 1 << 8


def apply(op: Op, args: tuple[Any, ...], params: tuple[Any, ...] = ()) -> Tensor:
    """The general path. `args` are tensors, or Python numbers where the op takes them."""
    arrays, tracked = [], False
    for arg in args:
        if isinstance(arg, Tensor):
            if arg._view is not None:
                arg._view.sync(arg, not op.detaches)
            if arg._level is not None:
                return _apply_in_transform(op, args, params)
            tracked = tracked or arg._requires_grad
            arg = arg._data
        elif isinstance(arg, LiveNumber):
            return apply(op, _with_operands(args), params)
        arrays.append(arg)

    if op.is_view or op.detaches:
        source = args[0]
        memory = source._memory()
        out = wrap(op.kernel(memory, *params))
        if op.detaches:
            out._writes = source._versioned()
        elif op.shares_memory(memory, out._data):
            make_view(out, source)
    else:
        arrays += [p.as_param() if isinstance(p, LiveNumber) else p for p in params]
        try:
            out = wrap(quiet().run(op.kernel, *arrays))
        except Exception:
            kernel_failed()
            raise

    if process.watchers and thread.recorder is not None:
        thread.recorder.computed(op, args, params, out)
    if op.differentiable:
        if tracked and not thread.grad_depth:
            _record(op, args, params, out)
        if process.watchers:
            _carry_tangent(op, args, params, out)
    if process.watchers:
        if thread.witness is not None:
            thread.witness.computed(op, args, out)
        if thread.inferring and out._writes is None:
            out._versioned().inference = True
    return out


def _with_operands(args: tuple[Any, ...]) -> tuple[Any, ...]:
    dtype = next(arg.dtype for arg in reversed(args) if isinstance(arg, Tensor))._numpy
    return tuple([arg.as_operand(dtype) if isinstance(arg, LiveNumber) else arg for arg in args])


def _apply_in_transform(op: Op, args: tuple[Any, ...], params: tuple[Any, ...]) -> Tensor:
    args = tuple([current(a, not op.detaches) if isinstance(a, Tensor) else a for a in args])
    level = deepest_level(args)
    if level is None:
        return apply(op, args, params)
    if any(isinstance(arg, LiveNumber) for arg in args):
        args = _with_operands(args)
    below = tuple([level.unwrap(arg) for arg in args])
    if not level.batch_axes:
        result = apply(op, below, params)
    elif op.batch is not None:
        batched = [inner is not outer for inner, outer in zip(below, args, strict=True)]
        result = op.batch(op, batched, *below, *params)
    elif op.lower is not None:
        return op.lower(*args, *params)  # type: ignore[no-any-return]
    else:
        raise RuntimeError(
            f"vmap: {op.name} cannot be batched, because the shape of its result depends on the "
            "values of each sample. Use `where` to select without changing the shape."
        )

    out = level.wrap(result)
    if op.is_view and out._writes is args[0]._writes:
        make_view(out, args[0])
    if op.differentiable:
        if level.records_graph and thread.grad_depth <= level.depth:
            _record(op, args, params, out)
        _carry_tangent(op, args, params, out)
    return out


def edges_at(args: tuple[Any, ...], level: Level | None) -> tuple[tuple[Edge | None, ...], int]:
    """Each input's edge, and a bit set of the inputs that have one. Later inputs share a bit."""
    edges: list[Edge | None] = []
    needed, bit = 0, 1
    for arg in args:
        if isinstance(arg, Tensor) and arg._requires_grad and arg._level is level:
            edges.append(arg._node or arg)
            needed |= bit
        else:
            edges.append(None)
        if bit < _LAST_BIT:
            bit += bit
    return tuple(edges), needed


def _record(op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
    edges, needed = edges_at(args, out._level)
    if needed:
        saved = select_saved(op, needed & op.saving_mask, args, out) if op.saves else ()
        out._node = new_node(op, edges, saved, params, out._data.shape)
        out._requires_grad = True


def _carry_tangent(op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
    tangents = tangents_at(out._level, args)
    if tangents is not None:
        tangent = push_forward(op, tangents, args, params, out)
        set_tangent(out, tangent)
        if out._node is not None and out._node.saved and out._node.saved[-1] is not None:
            set_tangent(out._node.saved[-1], tangent)  # a sweep may be differentiated forward


def unary_entry(op: Op, general: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """`general`, with a shortcut to the kernel for a plain float32 or float64 tensor."""
    kernel, differentiable = op.kernel, op.differentiable

    def entry(a: Tensor) -> Tensor:
        if a._view is not None:
            a._view.sync(a)
        x = a._data
        dtype = x.dtype  # of a wrapper, this is no NumPy dtype
        if process.watchers or not (dtype is _FLOAT32 or dtype is _FLOAT64):
            return general(a)
        result = quiet().run(kernel, x)
        out = wrap(result)
        if a._requires_grad and differentiable and not thread.grad_depth:
            saved = select_saved(op, 1, (a,), out)
            out._node = new_node(op, (a._node or a,), saved, (), result.shape)
            out._requires_grad = True
        return out

    return entry


def binary_entry(op: Op, general: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """As `unary_entry`, for two tensors of one dtype, or a tensor and a Python number."""
    kernel, differentiable, saves = op.kernel, op.differentiable, op.saves

    def entry(a: Any, b: Any) -> Any:
        if process.watchers:
            return general(a, b)
        x, y = a, b
        dtype = edge_a = edge_b = None
        needed = 0
        if isinstance(a, Tensor):
            if a._view is not None:
                a._view.sync(a)
            x = a._data
            dtype = x.dtype
            if a._requires_grad:
                edge_a, needed = a._node or a, 1
        elif type(a) is not float and type(a) is not int:
            return general(a, b)
        if isinstance(b, Tensor):
            if b._view is not None:
                b._view.sync(b)
            y = b._data
            if dtype is None:
                dtype = y.dtype
            elif y.dtype is not dtype:
                return general(a, b)
            if b._requires_grad:
                edge_b = b._node or b
                needed += 2
        elif type(b) is not float and type(b) is not int:
            return general(a, b)
        if not (dtype is _FLOAT32 or dtype is _FLOAT64):
            return general(a, b)
        try:
            result = quiet().run(kernel, x, y)
        except ValueError:
            result = None
        if result is None:
            return general(a, b)  # which says what is wrong with the shapes
        out = wrap(result)
        if needed and differentiable and not thread.grad_depth:
            saved = select_saved(op, needed, (a, b), out) if saves else ()
            out._node = new_node(op, (edge_a, edge_b), saved, (), result.shape)
            out._requires_grad = True
        return out

    return entry
