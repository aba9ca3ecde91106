"""RMSprop (Tieleman and Hinton, 2012)."""

from __future__ import annotations

from wengert._core.op import Value
from wengert._core.tensor import Tensor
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

__all__ = ["RMSprop"]


class RMSprop(FirstOrder):
    """Divides the gradient by its running root mean square, or if `centered` by its deviation."""

    def __init__(
        self,
        params: Parameters,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(
            params,
            {
                "lr": lr,
                "momentum": momentum,
                "alpha": alpha,
                "eps": eps,
                "centered": centered,
                "weight_decay": weight_decay,
                "capturable": capturable,
                "foreach": foreach,
                "maximize": maximize,
                "differentiable": differentiable,
            },
        )

    def _direction(self, gradient: Value, state: State, options: Options) -> Value:
        advance(state("step"))
        mean_square, momentum = state("square_avg"), options["momentum"]
        velocity = state("momentum_buffer") if isinstance(momentum, Tensor) or momentum else None
        approach_square(mean_square, gradient, options["alpha"])
        if options["centered"]:
            mean = state("grad_avg")
            approach(mean, gradient, options["alpha"])
            mean_square = mean_square - mean * mean
        direction = gradient / (sqrt(mean_square) + options["eps"])
        if velocity is None:
            return direction
        velocity *= momentum
        velocity += direction
        return velocity
