"""Data-parallel training: every rank has the whole model, and a part of each batch."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Iterable, Iterator
from typing import Any

from wengert._core.grad_mode import is_grad_enabled, no_grad
from wengert._core.tensor import Tensor
from wengert._ops import cat, zeros_like
from wengert.autograd._engine import AfterBackward
from wengert.nn.modules.module import Module

__all__ = ["DistributedDataParallel"]


def _distributed() -> Any:
    """Importing it ties a rank to its job, which merely importing `nn` must not."""
    return importlib.import_module("wengert.distributed")


def _by_dtype(tensors: Iterable[Tensor]) -> Iterable[list[Tensor]]:
    groups: dict[object, list[Tensor]] = {}
    for each in tensors:
        groups.setdefault(each.dtype, []).append(each)
    return groups.values()


def _parts(flat: Tensor, models: list[Tensor]) -> list[Tensor]:
    pieces = flat.split([each.numel() for each in models])
    return [piece.view(model.shape) for piece, model in zip(pieces, models, strict=True)]


def _take_from_first_rank(tensors: Iterable[Tensor]) -> None:
    for group in _by_dtype(tensors):
        flat = cat([each.detach().reshape(-1) for each in group])
        _distributed().broadcast(flat, 0)
        for target, values in zip(group, _parts(flat, group), strict=True):
            target.data.copy_(values)  # a graph that holds a constant buffer stays valid


class DistributedDataParallel(Module):
    """Wraps `module` so that `backward()` leaves each `.grad` averaged over the ranks.

    All ranks start from rank 0's parameters and, with `broadcast_buffers`, take its buffers before
    each pass in training. A rank may leave parameters unused, whatever `find_unused_parameters`
    says. The options about devices, buckets and static graphs have nothing to tune here.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Any = None,
        output_device: Any = None,
        dim: int = 0,
        broadcast_buffers: bool = True,
        init_sync: bool = True,
        process_group: object = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
    ) -> None:
        super().__init__()
        shapes: list[Any] = [None] * _distributed().get_world_size(process_group)
        if not any(parameter.requires_grad for parameter in module.parameters()):
            raise RuntimeError(
                "DistributedDataParallel is not needed when a module doesn't have any parameter "
                "that requires a gradient."
            )
        _distributed().all_gather_object(
            shapes, [tuple(each.shape) for each in module.parameters()]
        )
        if any(each != shapes[0] for each in shapes):
            raise RuntimeError("DDP expects same model across all ranks, but their shapes differ")
        self.module = module
        self.broadcast_buffers = broadcast_buffers
        self.require_backward_grad_sync = True
        self._averages_next = self._buffers_may_differ = False
        self._listener = AfterBackward(self._average_gradients)
        if init_sync:
            _take_from_first_rank(
                [*module.parameters(), *(module.buffers() if broadcast_buffers else ())]
            )

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Let gradients add up locally. The first pass after the block averages their sum."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        # Evaluation makes no collective call, so that one rank can do it by itself.
        if is_grad_enabled():
            self._averages_next = self.require_backward_grad_sync
            if self.broadcast_buffers and self._buffers_may_differ:
                _take_from_first_rank(self.module.buffers())
                self._buffers_may_differ = False
            for parameter in self._trained():
                if self._listener not in (parameter._hooks or {}).values():
                    parameter.register_hook(self._listener)
        return self.module(*inputs, **kwargs)

    def _trained(self) -> list[Tensor]:
        return [parameter for parameter in self.module.parameters() if parameter.requires_grad]

    def _average_gradients(self) -> None:
        if not self._averages_next:
            return
        self._averages_next, self._buffers_may_differ = False, True
        with no_grad():
            for group in _by_dtype(self._trained()):
                gradients = [zeros_like(p) if p.grad is None else p.grad for p in group]
                used = group[0].new_tensor([p.grad is not None for p in group])
                flat = cat([*[each.reshape(-1) for each in gradients], used])
                _distributed().all_reduce(flat, _distributed().ReduceOp.AVG)
                *means, used = _parts(flat, [*group, used])
                for parameter, own, mean, share in zip(
                    group, gradients, means, used.tolist(), strict=True
                ):
                    if share:
                        parameter.grad = own.copy_(mean)
