"""Layers that take their number of inputs from the first tensor that they are called on."""

from typing import Any

from wengert._core.shapes import Shape
from wengert._core.tensor import Tensor
from wengert._ops.support.tensor_arguments import require_tensor
from wengert.nn.modules import batchnorm, conv
from wengert.nn.modules.linear import Linear
from wengert.nn.modules.module import Module
from wengert.nn.parameter import UninitializedBuffer, UninitializedParameter, is_lazy

__all__ = [
    "LazyBatchNorm1d",
    "LazyBatchNorm2d",
    "LazyBatchNorm3d",
    "LazyConv1d",
    "LazyConv2d",
    "LazyConv3d",
    "LazyConvTranspose1d",
    "LazyConvTranspose2d",
    "LazyConvTranspose3d",
    "LazyInstanceNorm1d",
    "LazyInstanceNorm2d",
    "LazyInstanceNorm3d",
    "LazyLinear",
    "LazyModuleMixin",
]


class LazyModuleMixin(Module):
    """For a module with uninitialized parameters or buffers. It comes first among the bases.

    The first call passes its arguments to `initialize_parameters`, which must `materialize` them
    all. The module then changes its class to `cls_to_become`, if that is set.
    """

    cls_to_become: type[Module] | None = None
    _has_seen_input = False

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        """Give the tensors their shapes and values, unless a state dict has done so."""
        raise NotImplementedError(
            f"initialize_parameters is not implemented for {type(self).__name__}"
        )

    def has_uninitialized_params(self) -> bool:
        """Whether any of its own parameters or buffers has no shape yet."""
        return any(map(is_lazy, [*self._parameters.values(), *self._buffers.values()]))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._has_seen_input:
            return super().__call__(*args, **kwargs)
        self.initialize_parameters(*args, **kwargs)
        if self.has_uninitialized_params():
            raise RuntimeError(f"module {self._get_name()} has not been fully initialized")
        if self.cls_to_become is None:
            self._has_seen_input = True
            return super().__call__(*args, **kwargs)
        self.__class__ = self.cls_to_become  # type: ignore[assignment]
        return self(*args, **kwargs)


class _Lazy(LazyModuleMixin):
    """Comes before a layer among a class's bases, and turns into that layer when first called."""

    _size_name: str  # of the layer's first argument

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(0, *args, **kwargs)
        for name, parameter in list(self.named_parameters(recurse=False)):
            setattr(self, name, UninitializedParameter(dtype=parameter.dtype))
        for name, buffer in list(self.named_buffers(recurse=False)):
            if buffer.ndim:
                setattr(self, name, UninitializedBuffer(dtype=buffer.dtype))

    def reset_parameters(self) -> None:
        """As the layer's own, but nothing can be drawn before the sizes are known."""
        if getattr(self, self._size_name):
            super().reset_parameters()  # type: ignore[misc]

    def _size_of(self, input: Tensor) -> int:
        raise NotImplementedError

    def _shape_of(self, name: str) -> Shape:
        raise NotImplementedError

    def initialize_parameters(self, input: Tensor, *args: Any, **kwargs: Any) -> None:
        require_tensor(input, f"{type(self).__name__}.forward", "input")
        setattr(self, self._size_name, self._size_of(input))
        if self.has_uninitialized_params():
            for name in [*self._parameters, *self._buffers]:
                if is_lazy(tensor := getattr(self, name)):
                    tensor.materialize(self._shape_of(name))
            self.reset_parameters()


class LazyLinear(_Lazy, Linear):
    """A `Linear` without the argument `in_features`."""

    cls_to_become, _size_name = Linear, "in_features"

    def _size_of(self, input: Tensor) -> int:
        return input.shape[-1]

    def _shape_of(self, name: str) -> Shape:
        return (self.out_features, self.in_features) if name == "weight" else (self.out_features,)


class _LazyConv(_Lazy):
    _rank: int
    _size_name = "in_channels"

    def _size_of(self, input: Tensor) -> int:
        return input.shape[-self._rank - 1]

    def _shape_of(self, name: str) -> Shape:
        return self._weight_shape() if name == "weight" else (self.out_channels,)


class _LazyNormBase(_Lazy):
    _size_name = "num_features"

    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        if track_running_stats:
            self.num_batches_tracked.zero_()

    def _size_of(self, input: Tensor) -> int:
        self._check_input_dim(input)
        return input.shape[1]

    def _shape_of(self, name: str) -> Shape:
        return (self.num_features,)


class _LazyInstanceNorm(_LazyNormBase):
    def _size_of(self, input: Tensor) -> int:
        self._check_input_dim(input)
        return input.shape[1 - int(self._ranks[-1])]  # it may have no batch dim


class LazyConv1d(_LazyConv, conv.Conv1d):
    """A `Conv1d` without the argument `in_channels`."""

    cls_to_become = conv.Conv1d


class LazyConv2d(_LazyConv, conv.Conv2d):
    """A `Conv2d` without the argument `in_channels`."""

    cls_to_become = conv.Conv2d


class LazyConv3d(_LazyConv, conv.Conv3d):
    """A `Conv3d` without the argument `in_channels`."""

    cls_to_become = conv.Conv3d


class LazyConvTranspose1d(_LazyConv, conv.ConvTranspose1d):
    """A `ConvTranspose1d` without the argument `in_channels`."""

    cls_to_become = conv.ConvTranspose1d


class LazyConvTranspose2d(_LazyConv, conv.ConvTranspose2d):
    """A `ConvTranspose2d` without the argument `in_channels`."""

    cls_to_become = conv.ConvTranspose2d


class LazyConvTranspose3d(_LazyConv, conv.ConvTranspose3d):
    """A `ConvTranspose3d` without the argument `in_channels`."""

    cls_to_become = conv.ConvTranspose3d


class LazyBatchNorm1d(_LazyNormBase, batchnorm.BatchNorm1d):
    """A `BatchNorm1d` without the argument `num_features`."""

    cls_to_become = batchnorm.BatchNorm1d


class LazyBatchNorm2d(_LazyNormBase, batchnorm.BatchNorm2d):
    """A `BatchNorm2d` without the argument `num_features`."""

    cls_to_become = batchnorm.BatchNorm2d


class LazyBatchNorm3d(_LazyNormBase, batchnorm.BatchNorm3d):
    """A `BatchNorm3d` without the argument `num_features`."""

    cls_to_become = batchnorm.BatchNorm3d


class LazyInstanceNorm1d(_LazyInstanceNorm, batchnorm.InstanceNorm1d):
    """An `InstanceNorm1d` without the argument `num_features`."""

    cls_to_become = batchnorm.InstanceNorm1d


class LazyInstanceNorm2d(_LazyInstanceNorm, batchnorm.InstanceNorm2d):
    """An `InstanceNorm2d` without the argument `num_features`."""

    cls_to_become = batchnorm.InstanceNorm2d


class LazyInstanceNorm3d(_LazyInstanceNorm, batchnorm.InstanceNorm3d):
    """An `InstanceNorm3d` without the argument `num_features`."""

    cls_to_become = batchnorm.InstanceNorm3d
