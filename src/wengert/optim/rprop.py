"""Rprop (Riedmiller and Braun, 1993)."""

from __future__ import annotations

from wengert._core.op import Value
from wengert._core.tensor import Tensor
from wengert._prims.pointwise.arithmetic import maximum, minimum, sign, where
from wengert.optim._first_order import FirstOrder, Options, State, advance
from wengert.optim.optimizer import Parameters

__all__ = ["Rprop"]


class Rprop(FirstOrder):
    """Moves each element against its gradient's sign, by a step of its own that starts at `lr`.

    That shrinks by the first of `etas` when the sign flips, and else grows by the second. It stays
    within `step_sizes`.
    """

    def __init__(
        self,
        params: Parameters,
        lr: float | Tensor = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(
            params,
            {
                "lr": lr,
                "etas": etas,
                "step_sizes": step_sizes,
                "foreach": foreach,
                "maximize": maximize,
                "differentiable": differentiable,
                "capturable": capturable,
            },
        )
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"Invalid eta values: {etas}; give one below 1 and one above")

    def _move(self, value: Value, gradient: Value, state: State, options: Options) -> None:
        advance(state("step"))
        gradient = -gradient if options["maximize"] else gradient
        previous, size = state("prev"), state("step_size", options["lr"])
        (shrink, grow), (least, most) = options["etas"], options["step_sizes"]
        agreement = gradient * previous
        scaled = where(agreement > 0, size * grow, where(agreement < 0, size * shrink, size))
        size[...] = minimum(maximum(scaled, least), most)
        previous[...] = where(agreement < 0, 0, gradient)  # after a flip it rests for a step
        value -= sign(previous) * size
