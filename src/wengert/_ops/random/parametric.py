"""Random tensors whose distribution has tensors for parameters."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.op import Op
from wengert._core.rng import Generator
from wengert._core.shapes import as_shape, broadcast, wrap_dim
from wengert._core.tensor import Tensor
from wengert._ops.random import draws
from wengert._ops.reduce.searching import searchsorted
from wengert._ops.support.promotion import converted, number, refuse_complex, require_floating
from wengert._ops.support.registry import checked, function_and_method, shown_as
from wengert._ops.tensors.creation import DType, finished
from wengert._prims import random as random_prims
from wengert._prims.indexing.gather_scatter import demand
from wengert._prims.pointwise import arithmetic

__all__ = [
    "_sample_dirichlet",
    "_standard_gamma",
    "bernoulli",
    "binomial",
    "multinomial",
    "normal",
    "poisson",
]


def _with_zero_slope(drawn: Tensor, params: Sequence[object], node_name: str) -> Tensor:
    """As in PyTorch, a sample joins the graph of its parameters, and gives them zero."""
    for param in params:
        if isinstance(param, Tensor) and param.requires_grad:
            nowhere = param.new_zeros((), dtype=dtypes.bool)
            drawn = drawn + converted(arithmetic.keep(param, nowhere), drawn.dtype)
    return shown_as(drawn, node_name)


def coin_tosses(
    model: Tensor, p: float | Tensor, draw: Callable[[draws.Sampler], Tensor]
) -> Tensor:
    """0 or 1 in the model's dtype. `draw` gives numbers in the model's shape."""
    refuse_complex("bernoulli", model)
    if not isinstance(p, Tensor):
        if not 0 <= (chance := number(p)) <= 1:
            raise RuntimeError(f"bernoulli_ expects p to be in [0, 1], but got p={p}")
        return draw(draws.by_inversion(lambda u: u < chance, model.dtype))
    chances = require_floating(p, "bernoulli").detach().expand_as(model)
    demand((chances >= 0) & (chances <= 1), "Expected p_in >= 0 && p_in <= 1 for each probability")
    uniform = draw(draws.uniform(dtypes.promote_types(p.dtype, dtypes.float32)))
    return (uniform < chances).to(model.dtype).contiguous()


@function_and_method
def bernoulli(
    input: Tensor, p: float | None = None, *, generator: Generator | None = None
) -> Tensor:
    """1 with the probabilities in `input`, or with the one probability `p`; and otherwise 0."""
    result = coin_tosses(
        input, input if p is None else p, lambda how: draws.draw(generator, input._shape, how)
    )
    return _with_zero_slope(result, [input], "BernoulliBackward0")


@checked
def normal(
    mean: float | Tensor = 0.0,
    std: float | Tensor = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """Normal numbers. Give `size` if `mean` and `std` are both numbers.

    No gradient flows to them; for that, write `mean + std * randn_like(mean)`.
    """
    tensors = [each for each in (mean, std) if isinstance(each, Tensor)]
    if bool(tensors) == (size is not None):
        raise TypeError("normal() takes a size if, and only if, mean and std are both numbers")
    if size is not None:
        sampler = draws.normal(dtype, float(mean), float(std))
        return finished(draws.draw(generator, as_shape([size]), sampler), device, requires_grad)
    shape = broadcast(*[each._shape for each in tensors])
    chosen = dtypes.as_dtype(dtype, tensors[0].dtype)
    if isinstance(std, Tensor):
        demand(std >= 0, "normal expects all elements of std >= 0.0")
        noise = draws.draw(generator, shape, draws.normal(chosen)) * std.detach()
    else:
        noise = draws.draw(generator, shape, draws.normal(chosen, 0.0, float(std)))
    drawn = converted(noise + (mean.detach() if isinstance(mean, Tensor) else mean), chosen)
    return finished(_with_zero_slope(drawn, tensors, "NormalBackward1"), device, requires_grad)


@function_and_method
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Indices into each row of `input`, drawn with chances in proportion to its values."""
    weights, count = require_floating(input, "multinomial").detach(), operator.index(num_samples)
    if weights.ndim not in (1, 2):
        raise RuntimeError(f"prob_dist must be 1 or 2 dim, but has shape {list(weights._shape)}")
    if count <= 0:
        raise RuntimeError("cannot sample n_sample <= 0 samples")
    if not replacement and count > weights._shape[-1]:
        raise RuntimeError(
            "cannot sample n_sample > prob_dist.size(-1) samples without replacement"
        )
    demand(
        weights.isfinite() & (weights >= 0),
        "probability tensor contains either `inf`, `nan` or element < 0",
    )
    demand((weights > 0).any(-1), "invalid multinomial distribution (sum of probabilities <= 0)")

    if replacement and count > 1:
        totals = weights.cumsum(-1, dtype=dtypes.float64)
        shape = (*weights._shape[:-1], count)
        places = draws.draw(generator, shape, draws.uniform(dtypes.float64))
        return searchsorted(totals / totals[..., -1:], places, right=True)
    # Each index arrives after an exponential time at its own rate, and the first ones win.
    times = draws.exponential(dtypes.promote_types(weights.dtype, dtypes.float32))
    speeds = weights / draws.draw(generator, weights._shape, times)
    return speeds.argmax(-1, keepdim=True) if count == 1 else speeds.topk(count).indices


def _seed(generator: Generator | None) -> Tensor:
    return draws.draw(generator, (), draws.integers(dtypes.int64, 0, 2**63))


def _from_seed(op: Op, generator: Generator | None, *params: Tensor) -> Tensor:
    shape = broadcast(*[require_floating(param, op.name)._shape for param in params])
    spread = [param if param._shape == shape else param.expand(shape) for param in params]
    return apply(op, (_seed(generator), *spread))


@checked
def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Poisson counts with the means in `input`."""
    return _from_seed(random_prims.poisson, generator, input)


@checked
def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """The number of successes in `count` trials, each of probability `prob`."""
    if count.dtype is not prob.dtype:
        raise RuntimeError(f"binomial() needs one dtype, but got {count.dtype} and {prob.dtype}")
    return _from_seed(random_prims.binomial, generator, count, prob)


@checked
def _standard_gamma(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Gamma numbers of scale 1 and the shapes in `input`, to which a gradient flows."""
    return _from_seed(random_prims.gamma, generator, input)


@checked
def _sample_dirichlet(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Dirichlet vectors along the last dimension. A gradient flows to the concentrations."""
    last = wrap_dim(-1, require_floating(input, "dirichlet").ndim)
    shares = apply(
        random_prims.dirichlet, (_seed(generator), input if input.ndim else input[None]), (last,)
    )
    return shares if input.ndim else shares[0]


def log_standard_gamma(concentration: Tensor) -> Tensor:
    """The logarithms of gamma numbers, in float64. Unlike the numbers, they do not underflow."""
    wide = require_floating(concentration, "standard_gamma").double()
    return _from_seed(random_prims.log_gamma, None, wide)
