"""Padding layers. `padding` is one width, or a pair for each dimension from the last one back."""

from collections.abc import Iterable

from wengert._core.tensor import Tensor
from wengert.nn import functional as F
from wengert.nn.functional._geometry import Sizes
from wengert.nn.modules.module import Module

__all__ = [
    "CircularPad1d",
    "CircularPad2d",
    "CircularPad3d",
    "ConstantPad1d",
    "ConstantPad2d",
    "ConstantPad3d",
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
    "ZeroPad1d",
    "ZeroPad2d",
    "ZeroPad3d",
]


class _Pad(Module):
    _rank: int
    _mode: str
    value: float | None = None

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        self.padding = (
            tuple(padding) if isinstance(padding, Iterable) else (padding,) * 2 * self._rank
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode, self.value)

    def extra_repr(self) -> str:
        return str(self.padding)


class _ConstantPad(_Pad):
    _mode = "constant"

    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = value

    def extra_repr(self) -> str:
        return f"padding={self.padding}, value={self.value}"


class ConstantPad1d(_ConstantPad):
    """Pad sequences with `value`."""

    _rank = 1


class ConstantPad2d(_ConstantPad):
    """Pad images with `value`."""

    _rank = 2


class ConstantPad3d(_ConstantPad):
    """Pad volumes with `value`."""

    _rank = 3


class ZeroPad1d(_Pad):
    """Pad sequences with zeros."""

    _rank, _mode = 1, "constant"


class ZeroPad2d(_Pad):
    """Pad images with zeros."""

    _rank, _mode = 2, "constant"


class ZeroPad3d(_Pad):
    """Pad volumes with zeros."""

    _rank, _mode = 3, "constant"


class ReflectionPad1d(_Pad):
    """Pad sequences with their mirror image."""

    _rank, _mode = 1, "reflect"


class ReflectionPad2d(_Pad):
    """Pad images with their mirror image."""

    _rank, _mode = 2, "reflect"


class ReflectionPad3d(_Pad):
    """Pad volumes with their mirror image."""

    _rank, _mode = 3, "reflect"


class ReplicationPad1d(_Pad):
    """Pad sequences with copies of their edge."""

    _rank, _mode = 1, "replicate"


class ReplicationPad2d(_Pad):
    """Pad images with copies of their edge."""

    _rank, _mode = 2, "replicate"


class ReplicationPad3d(_Pad):
    """Pad volumes with copies of their edge."""

    _rank, _mode = 3, "replicate"


class CircularPad1d(_Pad):
    """Pad sequences with their other end."""

    _rank, _mode = 1, "circular"


class CircularPad2d(_Pad):
    """Pad images with their other end."""

    _rank, _mode = 2, "circular"


class CircularPad3d(_Pad):
    """Pad volumes with their other end."""

    _rank, _mode = 3, "circular"
