"""Applying a primitive to tensors: run it, then note what each active mode needs."""

from __future__ import annotations

from collections.abc import Callable
from sys import _getframe
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from wengert._core.eager_kernels import LARGE
from wengert._core.forward_mode import output_tangent, set_tangent, tangents_at
from wengert._core.levels import Level, StagingLevel, current, deepest_level
from wengert._core.node import Edge, Node, new_node, select_saved
from wengert._core.recorder import kernel_failed
from wengert._core.saved_tensors import pack_operands
from wengert._core.source_location import site_from, user_files
from wengert._core.state import process, quiet, takes_slow_path, thread, tick
from wengert._core.sym_number import SymNumber
from wengert._core.tensor import Tensor, alias, wrap
from wengert._core.views import make_view

if TYPE_CHECKING:
    from wengert._core.op import Op

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_LAST_BIT = 1 << 8
_NO_OUTPUT = None, None
_allocate = object.__new__


def apply(op: Op, args: tuple[Any, ...], params: tuple[Any, ...] = ()) -> Tensor:
    """`args` are tensors, or Python numbers where the op takes them."""
    if len(args) == 1:
        return apply_to(op, args[0], params)
    if process.modes and takes_slow_path():
        return _slow_path(op, args, params)
    arrays: list[Any] = []
    edges: list[Edge | None] = []
    needed, bit, size = 0, 1, 0
    for arg in args:
        edge = None
        if isinstance(arg, Tensor):
            if arg._view is not None:
                arg._view.sync(arg)
            if arg._level is not None:
                return _slow_path(op, args, params)
            if arg._requires_grad:
                edge = arg._node or arg
                needed |= bit
            arg = arg._data
            size += arg.size
        arrays.append(arg)
        edges.append(edge)
        if bit < _LAST_BIT:
            bit += bit
    try:
        if size > LARGE:
            data = quiet().run(op.on_large, arrays, params)
        else:
            data = quiet().run(op.kernel, *arrays, *params)
    except Exception:
        kernel_failed()
        raise
    return _result(op, data, args, params, tuple(edges), needed, 3)


def apply_to(op: Op, x: Tensor, params: tuple[Any, ...]) -> Tensor:
    """`apply` for an op of one input, which views and reductions are."""
    if process.modes and takes_slow_path():
        return _slow_path(op, (x,), params)
    if not isinstance(x, Tensor) or x._level is not None or op.detaches:
        return _slow_path(op, (x,), params)
    if x._view is not None:
        x._view.sync(x)
        if x._level is not None:
            return _slow_path(op, (x,), params)
    source = x._data
    if not op.is_view:
        try:
            if source.size > LARGE:
                data = quiet().run(op.on_large, (source,), params)
            else:
                data = quiet().run(op.kernel, source, *params)
        except Exception:
            kernel_failed()
            raise
        return _result(op, data, (x,), params, (x._node or x,), x._requires_grad, 3)
    if type(source) is not ndarray:
        source = x._memory()
    data = op.kernel(source, *params)
    out = _result(op, data, (x,), params, (x._node or x,), x._requires_grad, 3)
    if op.always_view or op.shares_memory(source, data):
        make_view(out, x)
    if process.modes:
        for observer in thread.observers:
            observer.computed(op, (x,), params, out)
    return out


def _result(
    op: Op,
    data: Any,
    args: tuple[Any, ...],
    params: tuple[Any, ...],
    edges: tuple[Edge | None, ...],
    needed: int,
    depth: int,
) -> Tensor:
    """The end of each fast path: a tensor on `data`, with a node if it needs one.

    This is `wrap`, `select_saved` and `new_node` in one, as their calls cost more than their work.
    The user's line is `depth` or more frames up.
    """
    out = _allocate(Tensor)
    out._data = data
    out._view = out._writes = out._level = out._tangent = out._grad = out._node = None
    out._requires_grad = False
    if process.modes and not op.is_view:
        for observer in thread.observers:
            observer.computed(op, args, params, out)
    if not needed or not op.differentiable or thread.grad_depth:
        return out
    node = Node()
    select, reads_output = op.saving[needed & op.saving_mask]
    if select is None:
        node.saved = ()
    else:
        saved = select(args + ((alias(out), None) if reads_output else _NO_OUTPUT))
        node.saved = pack_operands(saved) if process.packs_saved else saved
    node.op = op
    node.edges = edges
    node.params = params
    node.shape = data.shape
    node.time = tick()
    node.grad_hooks = None
    caller = _getframe(depth)
    code = node.code = caller.f_code
    if code.co_filename in user_files:
        node.instruction = caller.f_lasti
    else:
        node.code, node.instruction = site_from(caller)
    out._node = node
    out._requires_grad = True
    return out


def _slow_path(op: Op, args: tuple[Any, ...], params: tuple[Any, ...]) -> Tensor:
    if thread.stage is not None:
        return _apply_in_transform(op, args, params)
    arrays, tracked, size = [], False, 0
    for arg in args:
        if isinstance(arg, Tensor):
            if arg._view is not None:
                arg._view.sync(arg, not op.detaches)
            if arg._level is not None:
                return _apply_in_transform(op, args, params)
            tracked = tracked or arg._requires_grad
            arg = arg._data
            size += arg.size
        elif isinstance(arg, SymNumber):
            return apply(op, _with_operands(args), params)
        arrays.append(arg)

    for observer in thread.observers:
        observer.will_compute(op)
    if op.is_view or op.detaches:
        source = args[0]
        memory = source._memory()
        out = wrap(op.kernel(memory, *params))
        if op.detaches:
            out._writes = source._versioned()
        elif op.shares_memory(memory, out._data):
            make_view(out, source)
    else:
        given = tuple([p.as_param() if isinstance(p, SymNumber) else p for p in params])
        try:
            if size > LARGE:
                out = wrap(quiet().run(op.on_large, arrays, given))
            else:
                out = wrap(quiet().run(op.kernel, *arrays, *given))
        except Exception:
            kernel_failed()
            raise

    for observer in thread.observers:
        observer.computed(op, args, params, out)
    if op.differentiable and tracked and not thread.grad_depth:
        _add_node(op, args, params, out)
    for observer in thread.observers:
        observer.finished(op, args, params, out)
    if op.differentiable and process.dual_level is not None:
        _carry_tangent(op, args, params, out)
    if thread.inferring and out._writes is None:
        out._versioned().inference = True
    return out


def _with_operands(args: tuple[Any, ...]) -> tuple[Any, ...]:
    dtype = next(arg.dtype for arg in reversed(args) if isinstance(arg, Tensor))._numpy
    return tuple([arg.as_operand(dtype) if isinstance(arg, SymNumber) else arg for arg in args])


def _apply_in_transform(op: Op, args: tuple[Any, ...], params: tuple[Any, ...]) -> Tensor:
    args = tuple([current(a, not op.detaches) if isinstance(a, Tensor) else a for a in args])
    if any(isinstance(arg, SymNumber) for arg in args):
        args = _with_operands(args)
    level, stage = deepest_level(args), thread.stage
    if stage is not None and stage.covers(level):
        level, args = stage, stage.lifted(args)
    if level is None:
        return apply(op, args, params)
    below = tuple([level.unwrap(arg) for arg in args])
    if isinstance(level, StagingLevel):
        result = level.compute(op, below, params)
    elif not level.batch_axes:
        result = apply(op, below, params)
    elif op.batch is not None:
        batched = [inner is not outer for inner, outer in zip(below, args, strict=True)]
        result = op.batch(op, batched, *below, *params)
    elif op.decompose is not None:
        return op.decompose(*args, *params)  # type: ignore[no-any-return]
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
            _add_node(op, args, params, out)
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


def _add_node(op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
    edges, needed = edges_at(args, out._level)
    if needed:
        saved = select_saved(op, needed & op.saving_mask, args, out) if op.saves else ()
        out._node = new_node(op, edges, saved, params, out._data.shape)
        out._requires_grad = True


def _carry_tangent(op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
    tangents = tangents_at(out._level, args)
    if tangents is not None:
        tangent = output_tangent(op, tangents, args, params, out)
        set_tangent(out, tangent)
        if out._node is not None and out._node.saved and out._node.saved[-1] is not None:
            set_tangent(out._node.saved[-1], tangent)  # a sweep may be differentiated forward


def unary_entry(op: Op, general: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """`general`, with a shortcut to the kernel for a plain float32 or float64 tensor."""
    kernel = op.kernel

    def entry(a: Tensor) -> Tensor:
        if a._view is not None and a._view.synced_at != a._writes.written_at:  # type: ignore[union-attr]
            a._view.sync(a)
        x = a._data
        dtype = x.dtype  # of a wrapper, this is no NumPy dtype
        if not (dtype is _FLOAT32 or dtype is _FLOAT64) or (process.modes and takes_slow_path()):
            return general(a)
        data = quiet().run(op.on_large, (x,), ()) if x.size > LARGE else quiet().run(kernel, x)
        return _result(op, data, (a,), (), (a._node or a,), a._requires_grad, 2)

    return entry


def binary_entry(op: Op, general: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """As `unary_entry`, for two tensors of one dtype, or a tensor and a Python number."""
    kernel = op.kernel

    def entry(a: Any, b: Any) -> Any:
        if process.modes and takes_slow_path():
            return general(a, b)
        x: Any
        y: Any
        dtype = edge_a = edge_b = None
        needed = size = 0
        if type(a) is float or type(a) is int:
            x = a
        elif isinstance(a, Tensor):
            if a._view is not None and a._view.synced_at != a._writes.written_at:  # type: ignore[union-attr]
                a._view.sync(a)
            x = a._data
            dtype = x.dtype
            if type(x) is ndarray and (size := x.size) == 1 and not x.ndim:
                x = x[()]  # a scalar is ten times as quick
            if a._requires_grad:
                edge_a, needed = a._node or a, 1
        else:
            return general(a, b)
        if type(b) is float or type(b) is int:
            y = b
        elif isinstance(b, Tensor):
            if b._view is not None and b._view.synced_at != b._writes.written_at:  # type: ignore[union-attr]
                b._view.sync(b)
            y = b._data
            if type(y) is ndarray:
                if y.ndim:
                    size += y.size
                else:
                    y = y[()]
            if dtype is None:
                dtype = y.dtype
            elif y.dtype is not dtype:
                return general(a, b)
            if b._requires_grad:
                edge_b = b._node or b
                needed += 2
        else:
            return general(a, b)
        if dtype is _FLOAT32 or dtype is _FLOAT64:
            try:
                if size > LARGE:
                    data = quiet().run(op.on_large, (x, y), ())
                else:
                    data = quiet().run(kernel, x, y)
            except ValueError:
                pass  # the slow path says what is wrong with the shapes
            else:
                return _result(op, data, (a, b), (), (edge_a, edge_b), needed, 2)
        return general(a, b)

    return entry
