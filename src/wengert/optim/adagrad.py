"""Adagrad (Duchi, Hazan and Singer, 2011)."""

from __future__ import annotations

from wengert._core.op import Value
from wengert._core.tensor import Tensor
from wengert._prims.pointwise.math import sqrt
from wengert.optim._first_order import FirstOrder, Options, State, advance
from wengert.optim.optimizer import Parameters

__all__ = ["Adagrad"]


class Adagrad(FirstOrder):
    """Divides the gradient by the root of the sum of all its squares so far."""

    def __init__(
        self,
        params: Parameters,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            {
                "lr": lr,
                "lr_decay": lr_decay,
                "eps": eps,
                "weight_decay": weight_decay,
                "initial_accumulator_value": initial_accumulator_value,
                "foreach": foreach,
                "maximize": maximize,
                "differentiable": differentiable,
                "fused": fused,
            },
        )

    def _direction(self, gradient: Value, state: State, options: Options) -> Value:
        slowing = 1 + (advance(state("step")) - 1) * options["lr_decay"]
        squares = state("sum", options["initial_accumulator_value"])
        squares += gradient * gradient
        return gradient / ((sqrt(squares) + options["eps"]) * slowing)
