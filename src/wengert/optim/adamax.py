"""Adamax (Kingma and Ba, 2015)."""

from __future__ import annotations

from wengert._core.op import Value
from wengert._core.tensor import Tensor
from wengert._prims.pointwise.arithmetic import absolute, maximum
from wengert.optim._first_order import FirstOrder, Options, State, advance, approach
from wengert.optim.optimizer import Parameters

__all__ = ["Adamax"]


class Adamax(FirstOrder):
    """`Adam` with a decaying maximum of the gradient's size in place of its root mean square."""

    def __init__(
        self,
        params: Parameters,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(
            params,
            {
                "lr": lr,
                "betas": betas,
                "eps": eps,
                "weight_decay": weight_decay,
                "foreach": foreach,
                "maximize": maximize,
                "differentiable": differentiable,
                "capturable": capturable,
            },
        )

    def _direction(self, gradient: Value, state: State, options: Options) -> Value:
        (beta1, beta2), count = options["betas"], advance(state("step"))
        mean, peak = state("exp_avg"), state("exp_inf")
        approach(mean, gradient, beta1)
        peak *= beta2
        peak[...] = maximum(peak, absolute(gradient) + options["eps"])
        return mean / (peak * (1 - beta1**count))
