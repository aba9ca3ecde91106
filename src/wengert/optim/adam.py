"""Adam (Kingma and Ba, 2015)."""

from __future__ import annotations

from wengert._core.op import Value
from wengert._core.tensor import Tensor
from wengert._prims.pointwise.arithmetic import maximum
from wengert._prims.pointwise.math import sqrt
from wengert.optim._first_order import (
    FirstOrder,
    Options,
    State,
    advance,
    approach,
    approach_square,
)
from wengert.optim.optimizer import Parameters

__all__ = ["Adam"]


class Adam(FirstOrder):
    """Steps by the running mean of the gradient over the root of that of its square.

    `betas` are the two means' decay rates. `amsgrad` divides by the largest mean square so far.
    Weight decay joins the gradient, or with `decoupled_weight_decay` shrinks the parameter.
    """

    def __init__(
        self,
        params: Parameters,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(
            params,
            {
                "lr": lr,
                "betas": betas,
                "eps": eps,
                "weight_decay": weight_decay,
                "amsgrad": amsgrad,
                "maximize": maximize,
                "foreach": foreach,
                "capturable": capturable,
                "differentiable": differentiable,
                "fused": fused,
                "decoupled_weight_decay": decoupled_weight_decay,
            },
        )

    def _direction(self, gradient: Value, state: State, options: Options) -> Value:
        (beta1, beta2), count = options["betas"], advance(state("step"))
        mean, mean_square = moments(gradient, state, options)
        if options["amsgrad"]:
            largest = state("max_exp_avg_sq")
            largest[...] = mean_square = maximum(largest, mean_square)
        return mean / spread(mean_square, 1 - beta2**count, options["eps"], 1 - beta1**count)


def moments(gradient: Value, state: State, options: Options) -> tuple[Value, Value]:
    mean, mean_square = state("exp_avg"), state("exp_avg_sq")
    approach(mean, gradient, options["betas"][0])
    approach_square(mean_square, gradient, options["betas"][1])
    return mean, mean_square


def spread(mean_square: Value, weight: Value, eps: float, factor: Value = 1) -> Value:
    """A running mean starts at zero, and so far has only the total `weight`."""
    root = sqrt(mean_square)
    root *= factor * weight**-0.5
    root += factor * eps
    return root
