"""The products of a function's Jacobian with vectors, three ways, for `gradcheck` to compare.

Vectors are flat and real. A complex tensor counts as its real and imaginary parts, in turn.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wengert._core.recorder import cannot_replay
from wengert._core.shapes import Array
from wengert._core.tensor import Tensor, from_python
from wengert.autograd import forward_ad
from wengert.autograd._engine import grad


def width(tensor: Tensor) -> int:
    """How many real numbers it holds."""
    return tensor._numel * (1 + tensor.dtype.is_complex)


def flat(tensor: Tensor) -> Array:
    wide = np.complex128 if tensor.dtype.is_complex else np.float64
    return np.array(tensor._memory(), wide, order="C").reshape(-1).view(np.float64)


def shaped_like(model: Tensor, vector: Array) -> Tensor:
    numbers = vector.view(np.complex128) if model.dtype.is_complex else vector
    return from_python(numbers.reshape(model._shape).astype(model.dtype._numpy))


def element_name(tensor: Tensor, name: str, number: int) -> str:
    index, part = divmod(number, 1 + tensor.dtype.is_complex)
    place = [int(each) for each in np.unravel_index(index, tensor._shape)]
    suffix = (".real", ".imag")[part] if tensor.dtype.is_complex else ""
    return f"{name}{place or ''}{suffix}"


def as_tuple(given: Any) -> tuple[Any, ...]:
    return tuple(given) if isinstance(given, (tuple, list)) else (given,)


class Probe:
    """A function at a point. `inputs` and `outputs` hold what has derivatives, by position."""

    def __init__(self, func: Callable[..., Any], args: tuple[Any, ...], eps: float) -> None:
        cannot_replay("it calls gradcheck")
        self.func, self.args, self.eps = func, args, eps
        self.inputs = {
            position: arg
            for position, arg in enumerate(args)
            if isinstance(arg, Tensor) and arg.requires_grad
        }
        self.outputs: dict[int, Tensor] = {}

    def evaluate(self) -> None:
        inexact = {
            position: y
            for position, y in enumerate(as_tuple(self.func(*self.args)))
            if isinstance(y, Tensor) and y.dtype._differentiable
        }
        # Beside outputs that have a history, one without is taken to be constant on purpose.
        self.outputs = {position: y for position, y in inexact.items() if y.requires_grad}
        self.outputs = self.outputs or inexact

    def differences(self, x: Tensor, direction: Array) -> dict[int, Array]:
        """Central differences of each output. `x` moves in place, since `func` may hold it."""
        memory = x._memory()
        original, step = memory.copy(), shaped_like(x, self.eps * direction)._memory()
        sides = []
        try:
            for moved in (original + step, original - step):
                memory[...] = moved
                results = as_tuple(self.func(*self.args))
                sides.append({position: flat(results[position]) for position in self.outputs})
        finally:
            memory[...] = original
        with np.errstate(all="ignore"):
            return {at: (sides[0][at] - sides[1][at]) / (2 * self.eps) for at in self.outputs}

    def jvp(self, x: Tensor, direction: Array) -> dict[int, Array]:
        """Each output's tangent, by forward mode."""
        with forward_ad.dual_level():
            dual = forward_ad.make_dual(x, shaped_like(x, direction))
            results = as_tuple(self.func(*[dual if arg is x else arg for arg in self.args]))
            tangents = {at: forward_ad.unpack_dual(results[at]).tangent for at in self.outputs}
        return {at: _flat_or_zeros(tangents[at], y) for at, y in self.outputs.items()}

    def gradients(self, y: Tensor, seed: Tensor) -> Sequence[Tensor | None]:
        if not y.requires_grad:
            return [None] * len(self.inputs)
        return grad(y, list(self.inputs.values()), seed, retain_graph=True, allow_unused=True)

    def vjp(self, y: Tensor, seed: Array) -> dict[int, Array]:
        """Each input's gradient, by reverse mode."""
        found = zip(self.inputs.items(), self.gradients(y, shaped_like(y, seed)), strict=True)
        return {position: _flat_or_zeros(gradient, x) for (position, x), gradient in found}


def _flat_or_zeros(derivative: Tensor | None, model: Tensor) -> Array:
    return np.zeros(width(model)) if derivative is None else flat(derivative)
