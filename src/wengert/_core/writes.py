"""In-place writes: check, change the memory, and give the base a new history and tangent."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from wengert._core.copy_on_write import copy_spared
from wengert._core.dispatch import edges_at
from wengert._core.engine_ops import engine_ops
from wengert._core.forward_mode import (
    is_in_buffer,
    on_tangents,
    output_tangent,
    release_buffer,
    set_tangent,
    tangents_at,
)
from wengert._core.grad_mode import enable_grad
from wengert._core.levels import Level, batch_levels, current, deepest_level, push_down
from wengert._core.node import Edge, Node, edge_of, new_node, select_saved, set_history
from wengert._core.raw_memory import owner_of
from wengert._core.recorder import kernel_failed
from wengert._core.shapes import Array, is_dense, same_strides
from wengert._core.source_location import user_site
from wengert._core.state import NO_GRAD, process, quiet, thread, tick
from wengert._core.tensor import Tensor, Version, alias, wrap
from wengert._core.views import geometry_of, ops_and_geometry

if TYPE_CHECKING:
    from wengert._core.op import Op

_LINES_KEPT = 6


def note_write(tensor: Tensor) -> None:
    note_writes((tensor,))


def note_writes(tensors: Iterable[Tensor]) -> None:
    site, now = user_site(2), tick()
    for tensor in tensors:
        version = tensor._writes or tensor._versioned()
        last_site = version.site
        if site != last_site:
            if last_site is not None:
                version.earlier = (*version.earlier[-_LINES_KEPT:], (version.written_at, last_site))
            version.site = site
        version.count += 1
        version.written_at = process.last_write = now


def stand_for_output(target: Tensor, node: Node) -> None:
    """What `x.exp_()` saved is x: the write just made spares it, and the next one spoils it."""
    if node.saved and node.saved[-1] is not None and target._level is None:
        output = node.saved[-1]
        # It has no version if a hook has taken charge of it.
        if output._writes is not None and "out" not in node.op.spares:
            output._writes = target._versioned()
            output._writes.written_at = node.time + 1


def base_of(tensor: Tensor) -> Tensor:
    base = tensor._base
    return tensor if base is None else base


def snapshot(tensor: Tensor) -> Tensor:
    """A copy that stands in the graph for `tensor` as it is now, before it is overwritten."""
    tensor = current(tensor)
    if tensor._level is not None:
        copy = tensor._level.wrap(snapshot(tensor._data))
    elif tensor._requires_grad and tensor._node is None:
        return engine_ops.copy(tensor)  # type: ignore[no-any-return]
    else:
        copy = engine_ops.copy(wrap(tensor._memory()))
    copy._node, copy._requires_grad = tensor._node, tensor._requires_grad
    set_tangent(copy, tensor._tangent)
    return copy


def replace_memory(tensor: Tensor, source: Tensor) -> None:
    """Point `tensor` at `source`'s memory. Its views stay on the old memory, and are let go."""
    tensor._sync()
    release_buffer(tensor)
    old, new = tensor._versioned(), Version()
    new.count, new.written_at = old.count, old.written_at
    tensor._data, tensor._writes, tensor._view = source._memory(), new, None


def tensor_classes() -> list[type[Tensor]]:
    classes = [Tensor]
    for kind in classes:  # grows as it goes
        classes += kind.__subclasses__()
    return classes


def move_memory(tensor: Tensor, moved: Callable[[Array], Array]) -> None:
    """Give the tensor and its aliases the arrays that `moved` makes of theirs, values unchanged."""
    owner = owner_of(tensor._memory())
    # Nothing lists a tensor's aliases, since that would slow each view. The collector can find all
    # tensors, as each refers to its class.
    holders = gc.get_referrers(*tensor_classes())
    for each in {tensor, *[each for each in holders if issubclass(type(each), Tensor)]}:
        try:
            data = vars(Tensor)["_data"].__get__(each)  # some subclasses hide the slot
        except AttributeError:  # a hook has packed it
            continue
        if type(data) is np.ndarray and owner_of(data) is owner:
            each._data = moved(data)


def become_view(tensor: Tensor, view_of: Callable[[Tensor], Tensor]) -> None:
    """Make `tensor` a view of its former self."""
    if process.modes and thread.stage is not None:
        thread.stage.check_target(tensor)
    copy_spared(tensor)
    release_buffer(tensor)
    if tensor._requires_grad and tensor._node is None:
        if thread.grad_depth != NO_GRAD or tensor._level is not None:
            check_recordable(tensor, tensor)
        replace_memory(tensor, view_of(alias(tensor)))
    else:
        former = alias(tensor)
        former._node, former._requires_grad = tensor._node, tensor._requires_grad
        former._view = tensor._view
        set_tangent(former, tensor._tangent)
        with enable_grad():  # the history has to keep up with the shape
            view = view_of(former)
        tensor._data, tensor._view = view._data, view._view
        set_history(tensor, view._node)
        set_tangent(tensor, view._tangent)
    note_write(tensor)


def write(op: Op, args: tuple[Any, ...], params: tuple[Any, ...] = (), adopt: bool = False) -> None:
    """Make `args[0]` hold the result of `op`, which has an in-place kernel.

    With `adopt`, the op is a copy from a temporary `args[1]`, whose history the target takes over.
    """
    args = tuple([current(arg) if isinstance(arg, Tensor) else arg for arg in args])
    level, stage = deepest_level(args), thread.stage if process.modes else None
    if stage is not None:
        stage.check_target(args[0])
        if stage.covers(level):
            level, args = stage, stage.lifted(args)
    if level is not None:
        _check_batches(args)
        if args[0]._level is not level:
            _join(args[0], level)
    target = args[0]
    if level is not None and level.batch_axes:
        _write_batched(op, args, params, level, adopt)
        return

    base = base_of(target)
    records = thread.grad_depth <= (0 if level is None else level.depth)
    edges, needed = edges_at(args, level) if records else ((), 0)
    records = records and (needed > 0 or base._requires_grad) and target.dtype._differentiable
    if records:
        check_recordable(target, base)
    tangents = tangents_at(level, args) if target.dtype._differentiable else None
    tangent = tangent_args = None
    is_partial = base is not target or not op.overwrites  # else a new tangent costs no more
    if tangents is not None:
        if is_partial:
            tangent_args = on_tangents(level, _args_on_buffer, args, tangents[1], base)
        if tangent_args is None:
            tangent = output_tangent(op, tangents, args, params, target)

    history: Edge | None = None
    if records and op.overwrites and (adopt or base is not target):
        history = edges[1]
    if records and history is None and (base is target or not op.overwrites):
        saved = select_saved(op, needed & op.saving_mask, args, target)
        history = new_node(op, edges, saved, params, target._shape)

    if level is None:
        _write_memory(op, args, params)
    elif level is stage:
        copy_spared(target)
        stage.write(op, args, params, adopt)
        note_write(target)
    else:
        write(op, tuple([level.unwrap(arg) for arg in args]), params, adopt)

    rewrite_history(target, base, records, history, tangent)
    if tangent_args is not None:  # a write is linear, so it is its own forward rule
        on_tangents(level, write, op, tangent_args, params)
    elif tangent is not None and is_partial and base._tangent is not None:
        base._tangent._versioned().is_tangent_buffer = True
    if level is None and process.modes:
        for observer in thread.observers:
            observer.finished(op, args, params, target)


def _args_on_buffer(
    args: tuple[Any, ...], source: Tensor | None, base: Tensor
) -> tuple[Tensor, ...] | None:
    """The arguments of the same write on the base's tangent, if that can be changed in place."""
    target, buffer = args[0], base._tangent
    if buffer is None or not is_in_buffer(buffer) or buffer._view is not None:
        return None
    if target.dtype is not base.dtype or buffer.is_inference() != thread.inferring:
        return None
    for layer in _layers(buffer):  # an unrecorded write would leave it a history that is false
        if layer._requires_grad and thread.grad_depth > (layer._level.depth if layer._level else 0):
            return None
    if source is None:  # the written values have no tangent
        source = engine_ops.zeros(buffer, args[1]._shape)
    indices = args[2:] if target._level is None else map(target._level.unwrap, args[2:])
    operands = (source, *indices)
    if not has_levels_of(buffer, *operands):
        return None
    if target is base:
        return buffer, *operands
    if not same_strides(base._shape, base._strides, buffer._strides):
        return None
    return engine_ops.views.read(buffer, geometry_of(target, base)), *operands


def _layers(tensor: Tensor) -> Iterator[Tensor]:
    """The tensor, and each that it wraps."""
    while isinstance(tensor, Tensor):
        yield tensor
        tensor = tensor._data


def has_levels_of(buffer: Tensor, *values: Tensor) -> bool:
    """Whether `buffer` has the values' batch axes and other levels, and can take them in place."""
    own = [layer._level for layer in _layers(buffer)]
    for value in values:
        while (level := value._level) is not None:
            if level.alive and level not in own:
                return False
            value = value._data
    return True


def _write_memory(op: Op, args: tuple[Any, ...], params: tuple[Any, ...]) -> None:
    target = args[0]
    memory = target._memory()
    if not memory.flags.writeable:
        raise RuntimeError(
            "this tensor shares memory with a read-only NumPy array. Write to a clone() of it."
        )
    copy_spared(target)
    if process.modes:
        for observer in thread.observers:
            observer.will_write(target)
    others = [arg._data if isinstance(arg, Tensor) else arg for arg in args[1:]]
    try:
        quiet().run(op.write, memory, *others, *params)
    except Exception:
        kernel_failed()
        raise
    if process.modes:
        for observer in thread.observers:
            observer.wrote(op, args, params)

    note_write(target)
    # As in PyTorch, the refusal comes after the write. No history can hold such a tensor.
    if target._writes.inference and not thread.inferring:
        raise RuntimeError(
            "Inplace update to inference tensor outside InferenceMode is not allowed, though this "
            "one has changed its values. Write to a clone() of it."
        )


def _write_batched(
    op: Op, args: tuple[Any, ...], params: tuple[Any, ...], level: Level, adopt: bool
) -> None:
    def call(*values: Any) -> None:
        count = len(values) - len(params)
        write(op, values[:count], values[count:], adopt)

    below = [level.unwrap(arg) for arg in args]
    batched = [inner is not outer for inner, outer in zip(below, args, strict=True)]
    assert op.batch is not None
    op.batch(call, batched, *below, *params)


def rewrite_history(
    target: Tensor, base: Tensor, records: bool, history: Edge | None, tangent: Tensor | None
) -> None:
    """`target`, which is `base` or a view of it, holds new values with this history and tangent."""
    if base is target:
        if isinstance(history, Node):
            set_history(target, history)
        if tangent is None:
            return
        # Views read a tangent that lies as the base does. Each would copy any other for itself.
        shape, strides = base._shape, base._strides
        if same_strides(shape, strides, tangent._strides) or not is_dense(shape, strides):
            set_tangent(target, tangent)
            return
    elif not records and tangent is None:
        return
    ops, geometry = ops_and_geometry(target, base)
    if records and base is not target:
        edges = (edge_of(base), history)
        set_history(base, new_node(ops.write_op, edges, (), (geometry,), base._shape))
    if tangent is not None:

        def updated() -> Any:
            whole = base._tangent
            if whole is None:
                whole = engine_ops.zeros(tangent, geometry.base_shape, base.dtype._numpy)
            return ops.replaced(whole, geometry, tangent)

        set_tangent(base, on_tangents(base._level, updated))


def _join(target: Tensor, level: Level) -> None:
    base = base_of(target)
    if not thread.grad_depth and base._level is None and base._requires_grad:
        check_recordable(target, base)
    release_buffer(base)
    below = push_down(base, level)
    set_tangent(below, below._tangent)
    if target._view is not None:
        target._view.follow_down(target, base)


def _check_batches(args: tuple[Any, ...]) -> None:
    own = batch_levels(args[0])
    for arg in args[1:]:
        if isinstance(arg, Tensor) and any(level not in own for level in batch_levels(arg)):
            raise RuntimeError(
                "vmap: inplace arithmetic is not possible, because a value that differs between "
                "samples is written to a tensor that all samples share. Make the target with "
                "zeros_like(sample) or sample.new_zeros(shape), or use an out-of-place operation."
            )


def check_recordable(target: Tensor, base: Tensor) -> None:
    if target._view is not None and target._view.restriction is not None:
        raise target._view.refusal("it is being modified")
    if base._requires_grad and base._node is None:
        what = "a leaf Variable" if base is target else "a view of a leaf Variable"
        raise RuntimeError(
            f"{what} that requires grad is being used in an in-place operation. To update a "
            "parameter, do it under `with wengert.no_grad():`; otherwise write to a clone()."
        )
