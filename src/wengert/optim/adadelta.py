"""Adadelta (Zeiler, 2012)."""

from __future__ import annotations

from wengert._core.op import Value
from wengert._core.tensor import Tensor
from wengert._prims.pointwise.math import sqrt
from wengert.optim._first_order import FirstOrder, Options, State, advance, approach_square
from wengert.optim._options import require_numbers
from wengert.optim.optimizer import Parameters

__all__ = ["Adadelta"]


class Adadelta(FirstOrder):
    """Scales the gradient by the ratio of the running sizes of steps and of gradients."""

    def __init__(
        self,
        params: Parameters,
        lr: float | Tensor = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        require_numbers(rho=rho)
        if rho > 1:
            raise ValueError(f"Invalid rho value: {rho}")
        super().__init__(
            params,
            {
                "lr": lr,
                "rho": rho,
                "eps": eps,
                "weight_decay": weight_decay,
                "maximize": maximize,
                "capturable": capturable,
                "foreach": foreach,
                "differentiable": differentiable,
            },
        )

    def _direction(self, gradient: Value, state: State, options: Options) -> Value:
        advance(state("step"))
        gradients, steps, eps = state("square_avg"), state("acc_delta"), options["eps"]
        approach_square(gradients, gradient, options["rho"])
        direction = sqrt(steps + eps) / sqrt(gradients + eps) * gradient
        approach_square(steps, direction, options["rho"])
        return direction
