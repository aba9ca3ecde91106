"""Stochastic gradient descent."""

from __future__ import annotations

from wengert._core.op import Value
from wengert._core.tensor import Tensor
from wengert.optim._first_order import FirstOrder, Options, State
from wengert.optim._options import check_options
from wengert.optim.optimizer import Parameters

__all__ = ["SGD"]


class SGD(FirstOrder):
    """Steps against the gradient, or against a decaying sum of gradients if `momentum` is set."""

    def __init__(
        self,
        params: Parameters,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        check_options({"momentum": momentum, "dampening": dampening, "nesterov": nesterov})
        if nesterov and (momentum is None or momentum <= 0 or dampening != 0):
            raise ValueError("Nesterov momentum requires a momentum and zero dampening")
        super().__init__(
            params,
            {
                "lr": lr,
                "momentum": momentum,
                "dampening": dampening,
                "weight_decay": weight_decay,
                "nesterov": nesterov,
                "maximize": maximize,
                "foreach": foreach,
                "differentiable": differentiable,
                "fused": fused,
            },
        )

    def _direction(self, gradient: Value, state: State, options: Options) -> Value:
        momentum, dampening = options["momentum"], options["dampening"]
        if not isinstance(momentum, Tensor) and not momentum:
            return gradient
        velocity = state("momentum_buffer")
        velocity *= momentum
        velocity += (1 - dampening) * gradient if dampening else gradient
        return gradient + momentum * velocity if options["nesterov"] else velocity
