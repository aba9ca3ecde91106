"""Activation functions."""

from __future__ import annotations

from collections.abc import Callable

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.op import Op
from wengert._core.sym_number import as_float
from wengert._core.tensor import Tensor
from wengert._ops import empty_like, where, zeros_like
from wengert._ops.support.half import half_as_float
from wengert._ops.support.inplace import in_place_form
from wengert._ops.support.promotion import require_floating
from wengert._ops.support.registry import checked, shown_as
from wengert._prims.pointwise import activations
from wengert._prims.special.normal_cdf import normal_cdf

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@half_as_float
def _activate(x: Tensor, op: Op, *params: float) -> Tensor:
    return apply(op, (require_floating(x, op.name),), tuple(map(as_float, params)))


@half_as_float
def _through(x: Tensor, name: str, formula: Callable[[Tensor], Tensor]) -> Tensor:
    return shown_as(formula(require_floating(x, name)), f"{name.title()}Backward0")


_activate_in_place, _through_in_place = in_place_form(_activate), in_place_form(_through)


def _composite(name: str, x: Tensor, inplace: bool, formula: Callable[[Tensor], Tensor]) -> Tensor:
    return (_through_in_place if inplace else _through)(x, name, formula)


def _clamped(x: Tensor, low: float, high: float) -> Tensor:
    """Unlike `clamp`, it has the slope 0 at the bounds themselves."""
    return where(x <= low, low, where(x >= high, high, x))


@checked
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """`max(input, 0)`. Its slope at 0 counts as 0."""
    return input.relu_() if inplace else input.relu()


@checked
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """`input` where it is positive, else `negative_slope * input`."""
    activate = _activate_in_place if inplace else _activate
    return activate(input, activations.leaky_relu, negative_slope)


@checked
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` where it is positive, else `alpha * (exp(input) - 1)`."""
    activate = _activate_in_place if inplace else _activate
    return activate(input, activations.elu, alpha)


@checked
def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * sigmoid(input)`."""
    return _composite("silu", input, inplace, lambda x: x * x.sigmoid())


@checked
def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * tanh(softplus(input))`."""
    return _composite("mish", input, inplace, lambda x: x * softplus(x).tanh())


@checked
def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """`elu`, scaled so that a standard normal input keeps its mean and variance."""
    return _composite("elu", input, inplace, lambda x: SELU_SCALE * elu(x, SELU_ALPHA))


@checked
def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` where it is positive, else `alpha * (exp(input / alpha) - 1)`."""
    if not alpha:
        raise RuntimeError("ZeroDivisionError: alpha cannot be 0 for CELU")
    activate = _activate_in_place if inplace else _activate
    return activate(input, activations.celu, alpha)


@checked
def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """`input`, clamped. Its slope at the bounds counts as 0."""
    if min_val > max_val:
        raise ValueError("min_val cannot be greater than max_val")
    if not input.is_floating_point():
        return (input.clamp_ if inplace else input.clamp)(int(min_val), int(max_val))
    return _composite("hardtanh", input, inplace, lambda x: _clamped(x, min_val, max_val))


@checked
def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """`input`, clamped between 0 and 6."""
    return hardtanh(input, 0, 6, inplace)


@checked
def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """A ramp from 0 at -3 to 1 at 3."""
    return _composite("hardsigmoid", input, inplace, lambda x: (_clamped(x, -3, 3) + 3) / 6)


@checked
def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * hardsigmoid(input)`."""
    return _composite("hardswish", input, inplace, lambda x: x * hardsigmoid(x))


@checked
def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """`value` where `input` is at most `threshold`, and `input` elsewhere."""
    fill = input.masked_fill_ if inplace else input.masked_fill
    return fill(input <= threshold, value)


@checked
def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """0 within `lambd` of it, and `input` elsewhere."""
    return _through(input, "hardshrink", lambda x: where(x.abs() <= lambd, 0, x))


@checked
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """`input`, moved towards 0 by `lambd` but not past it."""
    if lambd < 0:
        raise RuntimeError(f"lambda must be greater or equal to 0, but found to be {lambd}.")
    return _through(input, "softshrink", lambda x: where(x.abs() <= lambd, 0, x - lambd * x.sign()))


@checked
def softsign(input: Tensor) -> Tensor:
    """`input / (1 + abs(input))`."""
    if input.is_floating_point():
        return _activate(input, activations.softsign)
    return input / (1 + input.abs())


@checked
@half_as_float
def tanhshrink(input: Tensor) -> Tensor:
    """`input - tanh(input)`."""
    return input - input.tanh()


@checked
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with the slopes in `weight`: one in all, or one for each channel."""
    channels = input.size(1) if input.ndim > 1 else 1
    if weight.ndim > 1 or weight.numel() not in (1, channels) or weight.dtype is not input.dtype:
        raise RuntimeError(
            "Mismatch of parameter numbers and input channel size, or of dtypes: weight is "
            f"{list(weight._shape)} of {weight.dtype}, input {list(input._shape)} of {input.dtype}"
        )
    slopes = weight.reshape([weight.numel(), *[1] * (input.ndim - 2)] if input.ndim else [])
    return where(input > 0, input, input * slopes)


@checked
def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    """`leaky_relu` with slopes drawn between the bounds in training, and else their mean."""
    if lower > upper:
        raise RuntimeError("Lower bound should be less than or equal to the upper bound")
    if not training:
        return leaky_relu(input, (lower + upper) / 2, inplace)
    slopes = where(input > 0, 1, empty_like(input).uniform_(lower, upper))
    return input.mul_(slopes) if inplace else input * slopes


@checked
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half along `dim`, times the sigmoid of the second."""
    if not input.ndim or input.size(dim) % 2:
        raise RuntimeError(f"Halving dimension must be even, but the shape is {list(input._shape)}")
    half = input.size(dim) // 2
    return _through(
        input, "glu", lambda x: x.narrow(dim, 0, half) * x.narrow(dim, half, half).sigmoid()
    )


@checked
@half_as_float
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """`input` times the normal distribution function of it, exactly or by the "tanh" formula."""
    x = require_floating(input, "gelu")
    if approximate == "none":
        return shown_as(x * apply(normal_cdf, (x,)), "GeluBackward0")
    if approximate != "tanh":
        raise RuntimeError(f"approximate argument must be either none or tanh, not {approximate!r}")
    return shown_as(x * apply(activations.gelu_gate, (x,)), "GeluBackward0")


@checked
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """`log(1 + exp(beta * input)) / beta`, taken as `input` once `beta * input > threshold`."""
    return _activate(input, activations.softplus, beta, threshold)


@checked
def logsigmoid(input: Tensor) -> Tensor:
    """`log(sigmoid(input))`, without overflow."""
    return _activate(input, activations.log_sigmoid)


def _class_dim(x: Tensor, dim: int | None) -> int:
    """Without a dim, PyTorch takes the first as a batch unless there are 0, 1 or 3."""
    return int(x.ndim not in (0, 1, 3)) if dim is None else dim


@checked
def softmax(input: Tensor, dim: int | None = None, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """`exp(input)`, scaled to sum to 1 along `dim`."""
    return input.softmax(_class_dim(input, dim), dtype)


@checked
def log_softmax(
    input: Tensor, dim: int | None = None, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    return input.log_softmax(_class_dim(input, dim), dtype)


@checked
def softmin(input: Tensor, dim: int | None = None, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """`softmax(-input)`."""
    return softmax(-input, dim, dtype=dtype)


@checked
def gumbel_softmax(logits: Tensor, tau: float = 1, hard: bool = False, *, dim: int = -1) -> Tensor:
    """A differentiable stand-in for a one-hot sample, which comes closer as `tau` falls to 0.

    With `hard`, the values are one-hot and the gradient is that of the soft sample.
    """
    noise = logits.new_empty(logits.shape).exponential_().log()
    soft = ((logits - noise) / tau).softmax(dim)
    if not hard:
        return soft
    return zeros_like(soft).scatter(dim, soft.argmax(dim, keepdim=True), 1.0) - soft.detach() + soft


def _in_place(activation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def call(*args: object, **kwargs: object) -> Tensor:
        return activation(*args, **kwargs, inplace=True)

    call.__name__ = call.__qualname__ = f"{activation.__name__}_"
    call.__doc__ = f"As `{activation.__name__}`, but in place."
    return call


celu_ = _in_place(celu)
elu_ = _in_place(elu)
hardtanh_ = _in_place(hardtanh)
leaky_relu_ = _in_place(leaky_relu)
relu_ = _in_place(relu)
rrelu_ = _in_place(rrelu)
selu_ = _in_place(selu)
threshold_ = _in_place(threshold)
