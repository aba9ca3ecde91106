"""Rectified Adam (Liu et al., 2020)."""

from __future__ import annotations

from wengert._core.op import Value
from wengert._core.tensor import Tensor
from wengert._prims.pointwise.math import sqrt
from wengert.optim._first_order import FirstOrder, Options, State, advance
from wengert.optim.adam import moments
from wengert.optim.optimizer import Parameters

__all__ = ["RAdam"]

_SHORT_MEMORY = 5


class RAdam(FirstOrder):
    """`Adam` that trusts its mean square only as far as that has seen enough gradients."""

    def __init__(
        self,
        params: Parameters,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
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
                "maximize": maximize,
                "foreach": foreach,
                "capturable": capturable,
                "decoupled_weight_decay": decoupled_weight_decay,
                "differentiable": differentiable,
            },
        )

    def _direction(self, gradient: Value, state: State, options: Options) -> Value:
        (beta1, beta2), count = options["betas"], advance(state("step"))
        mean, mean_square = moments(gradient, state, options)
        weight, longest = 1 - beta2**count, 2 / (1 - beta2) - 1
        memory = longest - 2 * count * beta2**count / weight
        plain = mean / (1 - beta1**count)
        if not isinstance(memory, Tensor) and memory <= _SHORT_MEMORY:
            return plain
        trust = (memory - 4) * (memory - 2) * longest / ((longest - 4) * (longest - 2) * memory)
        scaled = plain * (trust * weight) ** 0.5 / (sqrt(mean_square) + options["eps"])
        return scaled.where(memory > _SHORT_MEMORY, plain) if isinstance(memory, Tensor) else scaled
