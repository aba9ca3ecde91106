"""Averaged stochastic gradient descent (Polyak and Juditsky, 1992)."""

from __future__ import annotations

from wengert._core.op import Value
from wengert._core.tensor import Tensor
from wengert._prims.pointwise.arithmetic import maximum, where
from wengert.optim._first_order import FirstOrder, Options, State, advance, as_float
from wengert.optim.optimizer import Parameters

__all__ = ["ASGD"]


class ASGD(FirstOrder):
    """SGD at the falling rate `lr / (1 + lambd * lr * step) ** alpha`, with decay by `lambd`.

    The entry "ax" of each parameter's state is its mean over the steps after the first `t0`.
    """

    _single_numbers = ("step", "eta", "mu")

    def __init__(
        self,
        params: Parameters,
        lr: float | Tensor = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(
            params,
            {
                "lr": lr,
                "lambd": lambd,
                "alpha": alpha,
                "t0": t0,
                "weight_decay": weight_decay,
                "foreach": foreach,
                "maximize": maximize,
                "differentiable": differentiable,
                "capturable": capturable,
            },
        )

    def _move(self, value: Value, gradient: Value, state: State, options: Options) -> None:
        lr, lambd, count = options["lr"], options["lambd"], advance(state("step"))
        rate, weight, mean = state("eta", lr), state("mu", 1), state("ax")
        gradient = -gradient if options["maximize"] else gradient
        if decay := options["weight_decay"]:
            gradient = gradient + decay * value
        value *= 1 - lambd * as_float(rate)
        value -= as_float(rate) * gradient
        mean[...] = where(weight == 1, value, mean + (value - mean) * as_float(weight))
        rate[...] = lr / (1 + lambd * lr * count) ** options["alpha"]
        weight[...] = 1 / maximum(count - options["t0"], 1)
