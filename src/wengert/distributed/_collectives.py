"""Calls that all ranks make together. They change tensors in place, outside the graph.

With `async_op`, a call still finishes before it returns, and gives an object to `wait()` on.
"""

from __future__ import annotations

import enum
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.grad_mode import no_grad
from wengert._core.recorder import cannot_replay
from wengert._core.shapes import Array
from wengert._core.tensor import Tensor, from_python
from wengert._ops.support.registry import require_tensor
from wengert.distributed._group import joined
from wengert.distributed._world import World

__all__ = [
    "ReduceOp",
    "all_gather",
    "all_gather_object",
    "all_reduce",
    "barrier",
    "broadcast",
    "broadcast_object_list",
    "reduce",
]


class ReduceOp(enum.Enum):
    """How the ranks' values are combined."""

    SUM = "SUM"
    AVG = "AVG"
    PRODUCT = "PROD"
    MIN = "MIN"
    MAX = "MAX"
    BAND = "BAND"
    BOR = "BOR"
    BXOR = "BXOR"


class Work:
    """A call that has finished."""

    def wait(self) -> bool:
        return True

    def is_completed(self) -> bool:
        return True


def _meet(group: object, call: str, tensor: Tensor | None = None, root: int = 0) -> World:
    cannot_replay("it communicates with other processes", "Compile the parts without that")
    world = joined(group)
    if not 0 <= root < world.size:
        raise ValueError(f"{call}: there is no rank {root} among {world.size}")
    if tensor is not None:
        require_tensor(tensor, call, "tensor")
        shape = str(list(tensor.shape))
        shape = shape if len(shape) < 30 else f"shape #{zlib.crc32(shape.encode())}"
        call += f" with {tensor.dtype._name} {shape}"
    world.agree(call)
    return world


def _values(tensor: Tensor) -> Array:
    return np.array(tensor.numpy(force=True), order="C").reshape(-1)


def _store(tensor: Tensor, values: Array) -> None:
    with no_grad():
        tensor.copy_(from_python(values).view(tensor.shape))


def _combined(world: World, tensor: Tensor, op: ReduceOp) -> Array:
    if op is ReduceOp.AVG and not tensor.dtype._differentiable:
        raise RuntimeError(f"ReduceOp.AVG needs a floating-point tensor, not {tensor.dtype}")
    if op in (ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR) and tensor.dtype._differentiable:
        raise RuntimeError(f"ReduceOp.{op.name} needs integers or bools, not {tensor.dtype}")
    values = _values(tensor)
    wide = {"e": "f", "?": "q"}.get(values.dtype.char)  # MPI has no arithmetic on these
    values = values.astype(wide) if wide else values
    how = getattr(world.mpi, "SUM" if op is ReduceOp.AVG else op.value)
    world.comm.Allreduce(world.mpi.IN_PLACE, values, how)
    return values / world.size if op is ReduceOp.AVG else values


def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: object = None, async_op: bool = False
) -> Work | None:
    """Give every rank the combination of all ranks' values."""
    _store(tensor, _combined(_meet(group, f"all_reduce {op.name}", tensor), tensor, op))
    return Work() if async_op else None


def reduce(
    tensor: Tensor,
    dst: int,
    op: ReduceOp = ReduceOp.SUM,
    group: object = None,
    async_op: bool = False,
) -> Work | None:
    """Give rank `dst` the combination of all ranks' values."""
    world = _meet(group, f"reduce {op.name} to {dst}", tensor, dst)
    values = _combined(world, tensor, op)
    if world.rank == dst:
        _store(tensor, values)
    return Work() if async_op else None


def broadcast(
    tensor: Tensor, src: int, group: object = None, async_op: bool = False
) -> Work | None:
    """Give every rank the values of rank `src`."""
    world, values = _meet(group, f"broadcast from {src}", tensor, src), _values(tensor)
    world.comm.Bcast(values.view(np.uint8), src)
    if world.rank != src:
        _store(tensor, values)
    return Work() if async_op else None


def all_gather(
    tensor_list: Sequence[Tensor], tensor: Tensor, group: object = None, async_op: bool = False
) -> Work | None:
    """Copy each rank's `tensor` into its place in every rank's `tensor_list`."""
    size = joined(group).size
    if [(each.shape, each.dtype) for each in tensor_list] != [(tensor.shape, tensor.dtype)] * size:
        raise ValueError(f"all_gather needs a list of {size} tensors like the one that is sent")
    world, values = _meet(group, "all_gather", tensor), _values(tensor)
    gathered = np.empty((size, values.size), values.dtype)
    world.comm.Allgather(values.view(np.uint8), gathered.reshape(-1).view(np.uint8))
    for target, row in zip(tensor_list, gathered, strict=True):
        _store(target, row)
    return Work() if async_op else None


def all_gather_object(object_list: list[Any], obj: object, group: object = None) -> None:
    """`all_gather` for anything that can be pickled."""
    object_list[:] = _meet(group, "all_gather_object").comm.allgather(obj)


def broadcast_object_list(object_list: list[Any], src: int = 0, group: object = None) -> None:
    """`broadcast` for anything that can be pickled."""
    world = _meet(group, f"broadcast_object_list from {src}", root=src)
    object_list[:] = world.comm.bcast(object_list, src)


def barrier(group: object = None, async_op: bool = False) -> Work | None:
    """Wait until every rank has come here."""
    _meet(group, "barrier")
    return Work() if async_op else None
