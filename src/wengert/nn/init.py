"""Fill tensors in place with starting values, outside the graph."""

import math
import warnings
from collections.abc import Callable
from typing import Any

from wengert._core.grad_mode import no_grad
from wengert._core.rng import Generator
from wengert._core.source_location import depth_of_user
from wengert._core.tensor import Tensor
from wengert._ops import empty_like, randperm, where
from wengert._ops.support.registry import checked
from wengert.linalg import qr
from wengert.special import ndtri

__all__ = [
    "calculate_gain",
    "constant",
    "constant_",
    "dirac",
    "dirac_",
    "eye",
    "eye_",
    "kaiming_normal",
    "kaiming_normal_",
    "kaiming_uniform",
    "kaiming_uniform_",
    "normal",
    "normal_",
    "ones_",
    "orthogonal",
    "orthogonal_",
    "sparse",
    "sparse_",
    "trunc_normal_",
    "uniform",
    "uniform_",
    "xavier_normal",
    "xavier_normal_",
    "xavier_uniform",
    "xavier_uniform_",
    "zeros_",
]

# Where no more of a normal distribution is within the bounds, drawing again would take too long.
_RARELY_INSIDE = 0.3

_GAINS = {
    "linear": 1,
    **{f"conv{kind}{rank}d": 1 for kind in ("", "_transpose") for rank in (1, 2, 3)},
    "sigmoid": 1,
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
}


@checked
def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill `tensor` with samples spread evenly over [a, b)."""
    with no_grad():
        return tensor.uniform_(a, b, generator=generator)


@checked
def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill `tensor` with samples of a normal distribution."""
    with no_grad():
        return tensor.normal_(mean, std, generator=generator)


@checked
def constant_(tensor: Tensor, val: float) -> Tensor:
    """Set every element of `tensor` to `val`."""
    with no_grad():
        return tensor.fill_(val)


@checked
def zeros_(tensor: Tensor) -> Tensor:
    """Set every element of `tensor` to 0."""
    return constant_(tensor, 0)


@checked
def ones_(tensor: Tensor) -> Tensor:
    """Set every element of `tensor` to 1."""
    return constant_(tensor, 1)


@checked
def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Fill `tensor` with samples of a normal distribution that is cut off outside of [a, b]."""
    side = -1 if a > mean else 1  # the lower tail is the one whose probabilities are accurate
    low, high = sorted(math.erfc(side * (mean - end) / std / math.sqrt(2)) / 2 for end in (a, b))
    with no_grad():
        if high - low <= _RARELY_INSIDE:
            quantiles = ndtri(empty_like(tensor).double().uniform_(low, high, generator=generator))
            return tensor.copy_((mean + side * std * quantiles).clamp(a, b))
        tensor.normal_(mean, std, generator=generator)
        while (outside := (tensor < a) | (tensor > b)).any():
            again = empty_like(tensor).normal_(mean, std, generator=generator)
            tensor.copy_(where(outside, again, tensor))
        return tensor


def _require_rank(tensor: Tensor, *ranks: int) -> None:
    if tensor.ndim not in ranks:
        raise ValueError(f"Only tensors with {list(ranks)} dimensions are supported")


@checked
def eye_(tensor: Tensor) -> Tensor:
    """Make the matrix `tensor` an identity."""
    _require_rank(tensor, 2)
    constant_(zeros_(tensor).detach().diagonal(), 1)
    return tensor


@checked
def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Fill a convolution's weight so that it passes each channel through unchanged."""
    _require_rank(tensor, 3, 4, 5)
    if len(tensor) % groups:
        raise ValueError("dim 0 must be divisible by groups")
    centres = zeros_(tensor).detach()[(..., *[size // 2 for size in tensor.shape[2:]])]
    for group in centres.chunk(groups):
        eye_(group)
    return tensor


@checked
def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Fill `tensor`, as a matrix of `len(tensor)` rows, with orthonormal rows or columns."""
    if tensor.ndim < 2:
        raise ValueError("Only tensors with 2 or more dimensions are supported")
    with no_grad():
        noise = tensor.new_empty(tensor.flatten(1).shape).normal_(generator=generator)
        is_wide = noise.size(0) < noise.size(1)
        q, r = qr(noise.T if is_wide else noise)
        q = q * (r.diagonal().sign() * gain)  # without the signs, some bases would be favoured
        return tensor.copy_((q.T if is_wide else q).reshape(tensor.shape))


@checked
def sparse_(
    tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None
) -> Tensor:
    """Fill the matrix `tensor` normally, and zero the share `sparsity` of each column."""
    _require_rank(tensor, 2)
    for column in normal_(tensor, 0, std, generator).detach().T:
        column[randperm(len(column), generator=generator)[: math.ceil(sparsity * len(column))]] = 0
    return tensor


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the factor on a weight's spread that makes up for the activation after it.

    `param` is the negative slope of "leaky_relu" (0.01 if None); no other gain depends on it.
    """
    if nonlinearity in _GAINS:
        return _GAINS[nonlinearity]
    if nonlinearity != "leaky_relu":
        known = ", ".join([*_GAINS, "leaky_relu"])
        raise ValueError(f"Unsupported nonlinearity {nonlinearity}. Choose one of: {known}")
    if isinstance(param, bool) or not isinstance(param, int | float | None):
        raise ValueError(f"negative_slope {param} not a valid number")
    return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))


@checked
def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill `tensor` uniformly, with variance gain² * 2 / (fan_in + fan_out) (Glorot)."""
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


@checked
def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Fill `tensor` normally, with variance gain² * 2 / (fan_in + fan_out) (Glorot)."""
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


@checked
def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Fill `tensor` uniformly, with variance `calculate_gain(nonlinearity, a)`² / fan (He)."""
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity), generator)


@checked
def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Fill `tensor` normally, with variance `calculate_gain(nonlinearity, a)`² / fan (He)."""
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def _uniform_with_std(tensor: Tensor, std: float, generator: Generator | None) -> Tensor:
    half_width = math.sqrt(3) * std
    return uniform_(tensor, -half_width, half_width, generator)


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_fans(tensor).values()), 1))


def _kaiming_std(tensor: Tensor, slope: float, mode: str, nonlinearity: str) -> float:
    if tensor.numel() == 0:
        warnings.warn("Initializing zero-element tensors is a no-op", stacklevel=depth_of_user())
        return 0.0
    return calculate_gain(nonlinearity, slope) / math.sqrt(_calculate_correct_fan(tensor, mode))


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    fans = _fans(tensor)
    if mode.lower() not in fans:
        raise ValueError(f"Mode {mode} not supported, please use one of {list(fans)}")
    return fans[mode.lower()]


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, ...]:
    """Private in PyTorch too, but many custom layers call it."""
    return tuple(_fans(tensor).values())


def _fans(weight: Tensor) -> dict[str, int]:
    """How many inputs feed one output, and the reverse, for a shape (outputs, inputs, *window)."""
    if weight.ndim < 2:
        raise ValueError(
            "Fan in and fan out can not be computed for tensor with fewer than 2 dimensions"
        )
    outputs, inputs, *window = weight.shape
    return {"fan_in": inputs * math.prod(window), "fan_out": outputs * math.prod(window)}


def _old_name_of(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    name = function.__name__.removesuffix("_")

    def deprecated(*args: Any, **kwargs: Any) -> Tensor:
        warnings.warn(
            f"`nn.init.{name}` is now deprecated in favor of `nn.init.{name}_`.",
            FutureWarning,
            stacklevel=2,
        )
        return function(*args, **kwargs)

    deprecated.__name__ = deprecated.__qualname__ = name
    deprecated.__doc__ = f"The old name of `{name}_`."
    return deprecated


constant = _old_name_of(constant_)
dirac = _old_name_of(dirac_)
eye = _old_name_of(eye_)
kaiming_normal = _old_name_of(kaiming_normal_)
kaiming_uniform = _old_name_of(kaiming_uniform_)
normal = _old_name_of(normal_)
orthogonal = _old_name_of(orthogonal_)
sparse = _old_name_of(sparse_)
uniform = _old_name_of(uniform_)
xavier_normal = _old_name_of(xavier_normal_)
xavier_uniform = _old_name_of(xavier_uniform_)

# Private in PyTorch, but custom layers call them.
_no_grad_uniform_, _no_grad_normal_, _no_grad_trunc_normal_ = uniform_, normal_, trunc_normal_
_no_grad_fill_, _no_grad_zero_ = constant_, zeros_
