"""Adam with Nesterov momentum (Dozat, 2016)."""

from __future__ import annotations

from wengert._core.op import Value
from wengert._core.tensor import Tensor
from wengert.optim._first_order import FirstOrder, Options, State, advance, as_float
from wengert.optim.adam import moments, spread
from wengert.optim.optimizer import Parameters

__all__ = ["NAdam"]


class NAdam(FirstOrder):
    """`Adam` that looks one step ahead, with a momentum that warms up by `momentum_decay`."""

    def __init__(
        self,
        params: Parameters,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(
            params,
            {
                "lr": lr,
                "betas": betas,
                "eps": eps,
                "weight_decay": weight_decay,
                "momentum_decay": momentum_decay,
                "decoupled_weight_decay": decoupled_weight_decay,
                "maximize": maximize,
                "foreach": foreach,
                "capturable": capturable,
                "differentiable": differentiable,
            },
        )

    def _direction(self, gradient: Value, state: State, options: Options) -> Value:
        (beta1, beta2), count = options["betas"], advance(state("step"))
        now, ahead = (
            beta1 * (1 - 0.96 ** (step * options["momentum_decay"]) / 2)
            for step in (count, count + 1)
        )
        product = state("mu_product", 1)
        product *= now.to(product.dtype) if isinstance(now, Tensor) else now  # as a number rounds
        so_far = as_float(product)
        mean, mean_square = moments(gradient, state, options)
        blend = (1 - now) / (1 - so_far) * gradient + ahead / (1 - so_far * ahead) * mean
        return blend / spread(mean_square, 1 - beta2**count, options["eps"])
