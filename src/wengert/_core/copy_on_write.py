"""Saved values that a program may overwrite: the node gets a copy, but only if a write comes.

PyTorch's rule for an op may read less than ours. Its max pooling keeps indices where ours keeps the
maxima, so programs follow it with `relu_`. An op names such values in its trait `spares`.
"""

from __future__ import annotations

import weakref
from functools import partial

from wengert._core.engine_ops import engine_ops
from wengert._core.forward_mode import set_tangent
from wengert._core.state import thread
from wengert._core.tensor import Tensor, Version, alias, wrap

# For each piece of memory, the live aliases that move to a copy when it is written to.
_spared: dict[Version, set[weakref.ref[Tensor]]] = {}


def spared(tensor: Tensor, is_output: bool) -> Tensor:
    """What a node saves in place of `tensor`, so that later writes to that do no harm."""
    base = tensor if tensor._view is None else tensor._view.base
    if base._requires_grad and base._node is None:
        return tensor  # to update a parameter before its backward pass stays an error
    # A hook keeps the memory where no write finds it, and so does a replay that returns before its
    # backward pass. The caller of that can reach its own tensors, and perhaps the output.
    recorder = thread.recorder
    if thread.saving_hooks is not None or (
        recorder is not None and (is_output or any(map(recorder.is_outside, (tensor, base))))
    ):
        return _copied(tensor)
    if is_output:  # an alias already, which only the node holds
        return _copied_on_write(tensor)
    return _with_history_of(tensor, _copied_on_write(alias(tensor)))


def lazy_copy(tensor: Tensor) -> Tensor:
    """The values without their history, on the same memory until that is written to."""
    return _copied_on_write(alias(tensor))


def _copied_on_write(saved: Tensor) -> Tensor:
    version = saved._versioned()
    _spared.setdefault(version, set()).add(weakref.ref(saved, partial(_forget, version)))
    return saved


def _forget(version: Version, reference: weakref.ref[Tensor]) -> None:
    if (references := _spared.get(version)) is not None:
        references.discard(reference)
        if not references:
            _spared.pop(version, None)


def copy_spared(target: Tensor) -> None:
    """`target` may now be written to, so the spared values on its memory move to their own."""
    if target._writes in _spared:
        for reference in list(_spared.pop(target._writes, ())):
            if (saved := reference()) is not None:
                copy = _copied(saved)
                saved._data, saved._writes = copy._data, copy._writes


def _copied(tensor: Tensor) -> Tensor:
    if tensor._level is not None:
        return _with_history_of(tensor, tensor._level.wrap(_copied(tensor._data)))
    return _with_history_of(tensor, engine_ops.copy(wrap(tensor._memory())))


def _with_history_of(source: Tensor, tensor: Tensor) -> Tensor:
    tensor._node, tensor._requires_grad = source._node, source._requires_grad
    if source._tangent is not None:
        set_tangent(tensor, source._tangent)
    return tensor
