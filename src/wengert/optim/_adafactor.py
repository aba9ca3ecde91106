"""Adafactor (Shazeer and Stern, 2018)."""

from __future__ import annotations

import math

from wengert._core.dtypes import finfo
from wengert._core.grad_mode import no_grad
from wengert._core.tensor import Tensor
from wengert._ops import zeros_like
from wengert.optim._first_order import FirstOrder, Options, advance
from wengert.optim.optimizer import Parameters


def _rms(x: Tensor) -> Tensor:
    return x.norm() / math.sqrt(x.numel())


class Adafactor(FirstOrder):
    """Like `RMSprop`, but a matrix keeps mean squares for its rows and columns only.

    A step is relative to the parameter's size, which counts as at least `eps[1]`. Its rate is the
    lesser of `lr` and 1/sqrt(step), and `d` limits its root mean square before that.
    """

    def __init__(
        self,
        params: Parameters,
        lr: float | Tensor = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params,
            {
                "lr": lr,
                "beta2_decay": beta2_decay,
                "eps": eps,
                "d": d,
                "weight_decay": weight_decay,
                "foreach": foreach,
                "maximize": maximize,
            },
        )
        if beta2_decay > 0 or d < 1:
            raise ValueError(f"beta2_decay should be <= 0 and d >= 1, not {beta2_decay} and {d}")

    @no_grad()
    def _update(self, parameter: Tensor, given: Tensor, options: Options, written: object) -> None:
        if parameter.is_complex():
            raise RuntimeError("Adafactor does not support complex parameters")
        state, squares = self.state[parameter], given.square()
        if "step" not in state:
            state["step"] = self._fresh_state(parameter, "step", 0)
        count = advance(state["step"])
        weight = (count ** options["beta2_decay"]).to(given.dtype)
        tiny, least_size = options["eps"]
        tiny = finfo(parameter.dtype).eps if tiny is None else tiny

        def running_mean(name: str, sample: Tensor) -> Tensor:
            if name not in state:
                state[name] = zeros_like(sample)
            return state[name].lerp_(sample, weight)  # type: ignore[no-any-return]

        if given.ndim > 1:
            rows = running_mean("row_var", squares.mean(-1, keepdim=True))
            columns = running_mean("col_var", squares.mean(-2, keepdim=True))
            variance = rows * columns / rows.mean(-2, keepdim=True).clamp(min=tiny)
        else:
            variance = running_mean("variance", squares)
        direction = variance.clamp(min=tiny * tiny).rsqrt() * given
        rate = count.rsqrt().clamp(max=options["lr"]) * _rms(parameter).clamp(min=least_size)
        rate = rate / (_rms(direction) / options["d"]).clamp(min=1)
        if decay := options["weight_decay"]:
            parameter.mul_(1 - options["lr"] * decay)
        parameter.add_(direction * (rate if options["maximize"] else -rate))
