"""Batch and instance normalization, which may keep running statistics."""

import sys
from typing import Any

from wengert._core import dtypes
from wengert._core.tensor import Tensor
from wengert._ops import empty
from wengert.nn import functional as F, init
from wengert.nn.modules.module import Module
from wengert.nn.parameter import Parameter

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "InstanceNorm1d",
    "InstanceNorm2d",
    "InstanceNorm3d",
    "SyncBatchNorm",
]


class _NormBase(Module):
    _ranks: tuple[int, ...]  # of the inputs that it takes
    weight: Parameter | None
    bias: Parameter | None
    running_mean: Tensor | None
    running_var: Tensor | None
    num_batches_tracked: Tensor | None
    _optional_state = ("num_batches_tracked",)  # old checkpoints lack it
    _version = 2

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.num_features = num_features
        self.eps = eps
        self.momentum = momentum
        self.affine = affine
        self.track_running_stats = track_running_stats

        def per_channel() -> Tensor:
            return empty(num_features, device=device, dtype=dtype)

        self.register_parameter("weight", Parameter(per_channel()) if affine else None)
        self.register_parameter("bias", Parameter(per_channel()) if affine and bias else None)
        for name, buffer in (
            ("running_mean", per_channel()),
            ("running_var", per_channel()),
            ("num_batches_tracked", empty((), dtype=dtypes.int64)),
        ):
            self.register_buffer(name, buffer if track_running_stats else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Forget the batches seen so far."""
        _fill((self.running_mean, 0), (self.running_var, 1), (self.num_batches_tracked, 0))

    def reset_parameters(self) -> None:
        """Forget the batches seen so far, and set the scale to 1 and the shift to 0."""
        self.reset_running_stats()
        _fill((self.weight, 1), (self.bias, 0))

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim not in self._ranks:
            wanted = " or ".join(f"{rank}D" for rank in self._ranks)
            raise ValueError(f"expected {wanted} input (got {input.ndim}D input)")

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, "
            f"affine={self.affine}, bias={self.bias is not None}, "
            f"track_running_stats={self.track_running_stats}"
        )


class _BatchNorm(_NormBase):
    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        mean, variance, count = self.running_mean, self.running_var, self.num_batches_tracked
        if self.training and not self.track_running_stats:
            mean = variance = None
        if not (self.training and self.track_running_stats):
            count = None
        momentum: float | Tensor | None = self.momentum
        if momentum is None:
            momentum = 0.0 if count is None else 1 / (count + 1).to(input.dtype)
        from_batch = self.training or (mean is None and variance is None)
        output = F.batch_norm(
            input, mean, variance, self.weight, self.bias, from_batch, momentum, self.eps
        )
        if count is not None:
            count.add_(1)  # last, so that a refused batch is not counted
        return output


class BatchNorm1d(_BatchNorm):
    """Standardize each channel of an (N, C) or (N, C, L) input, then scale and shift it.

    In training it uses the batch's mean and variance, and moves its running estimates towards
    them by `momentum` (None weighs all batches equally). In evaluation it uses the estimates.
    """

    _ranks = 2, 3


class BatchNorm2d(_BatchNorm):
    """As `BatchNorm1d`, for an (N, C, H, W) input."""

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """As `BatchNorm1d`, for an (N, C, D, H, W) input."""

    _ranks = (5,)


class SyncBatchNorm(_BatchNorm):
    """Batch norm of an (N, C, ...) input. As in PyTorch on a CPU, it trains in one process only."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: Any = None,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )
        self.process_group = process_group

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim < 2:
            raise ValueError(f"expected at least 2D input (got {input.ndim}D input)")

    def forward(self, input: Tensor) -> Tensor:
        if self.training and _world_size(self.process_group) > 1:
            raise NotImplementedError(
                "SyncBatchNorm cannot share statistics between processes. Use BatchNorm, which "
                "takes each rank's own, or GroupNorm, which needs none."
            )
        return super().forward(input)

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: Any = None) -> Module:
        """Replace each batch norm in `module`, or `module` itself, by one of this class."""
        converted = module
        if isinstance(module, _BatchNorm):
            options = module.eps, module.momentum, module.affine, module.track_running_stats
            converted = SyncBatchNorm(module.num_features, *options, process_group)
            for name in (*converted._parameters, *converted._buffers, "training"):
                setattr(converted, name, getattr(module, name))
        for name, child in list(module.named_children()):
            converted.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return converted


def _world_size(group: Any) -> int:
    distributed = sys.modules.get("wengert.distributed")  # there is no group before its import
    if distributed is None or not distributed.is_initialized():
        return 1
    return int(distributed.get_world_size(group))


class _InstanceNorm(_NormBase):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        batched = input.ndim == self._ranks[-1]
        output = F.instance_norm(
            input if batched else input[None],
            self.running_mean,
            self.running_var,
            self.weight,
            self.bias,
            self.training or not self.track_running_stats,
            self.momentum or 0.0,
            self.eps,
        )
        return output if batched else output[0]


class InstanceNorm1d(_InstanceNorm):
    """Standardize each channel of each sequence by itself."""

    _ranks = 2, 3


class InstanceNorm2d(_InstanceNorm):
    """Standardize each channel of each image by itself."""

    _ranks = 3, 4


class InstanceNorm3d(_InstanceNorm):
    """Standardize each channel of each volume by itself."""

    _ranks = 4, 5


def _fill(*pairs: tuple[Tensor | None, int]) -> None:
    for tensor, value in pairs:
        if tensor is not None:
            init.constant_(tensor, value)
