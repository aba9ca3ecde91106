"""Muon (Jordan et al., 2024)."""

from __future__ import annotations

import math
from typing import Any

from wengert._core.grad_mode import no_grad
from wengert._core.tensor import Tensor
from wengert._ops import zeros_like
from wengert.optim._first_order import FirstOrder, Options
from wengert.optim.optimizer import Parameters


def _newton_schulz(matrix: Tensor, options: Options) -> Tensor:
    """Push every singular value towards 1, by an odd polynomial. PyTorch does it in bfloat16."""
    a, b, c = options["ns_coefficients"]
    is_tall = matrix.size(0) > matrix.size(1)
    wide = (matrix.T if is_tall else matrix).float()
    wide = wide / wide.norm().clamp(min=options["eps"])
    for _ in range(options["ns_steps"]):
        gram = wide @ wide.T
        wide = a * wide + (b * gram + c * gram @ gram) @ wide
    return wide.T if is_tall else wide


class Muon(FirstOrder):
    """SGD with momentum for matrices, whose steps are made nearly orthogonal.

    `adjust_lr_fn` scales the rate by a matrix's shape: "original" (the default) by the root of its
    rows per column if that is over 1, and "match_rms_adamw" so that AdamW's rates suit.
    """

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        if adjust_lr_fn not in (None, "original", "match_rms_adamw"):
            raise ValueError(f"Adjust learning rate function {adjust_lr_fn} is not supported")
        super().__init__(
            params,
            {
                "lr": lr,
                "weight_decay": weight_decay,
                "momentum": momentum,
                "nesterov": nesterov,
                "ns_coefficients": ns_coefficients,
                "eps": eps,
                "ns_steps": ns_steps,
                "adjust_lr_fn": adjust_lr_fn,
            },
        )

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Optimize `param_group["params"]` too, which must be real matrices."""
        super().add_param_group(param_group)
        for parameter in param_group["params"]:
            if parameter.ndim != 2 or parameter.is_complex():
                self.param_groups.pop()
                raise ValueError(
                    f"Muon only supports 2D parameters that are real, but one is a "
                    f"{parameter.dtype} of size {list(parameter.shape)}"
                )

    @no_grad()
    def _update(self, parameter: Tensor, given: Tensor, options: Options, written: object) -> None:
        state, (rows, columns) = self.state[parameter], given.shape
        momentum = options["momentum"] or 0
        if "momentum_buffer" not in state:
            state["momentum_buffer"] = zeros_like(given)
        velocity = state["momentum_buffer"].lerp_(given, 1 - momentum)
        direction = given.lerp(velocity, momentum) if options["nesterov"] else velocity
        if options["adjust_lr_fn"] == "match_rms_adamw":
            scale = 0.2 * math.sqrt(max(rows, columns))
        else:
            scale = math.sqrt(max(1, rows / columns))
        if decay := options["weight_decay"]:
            parameter.mul_(1 - options["lr"] * decay)
        parameter.sub_(options["lr"] * scale * _newton_schulz(direction, options).to(given.dtype))
