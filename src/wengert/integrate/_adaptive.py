"""Choosing step sizes, and giving the state at the times asked for.

It is a `scan` over those times, around a `while_loop` that steps until it has passed the next. Step
sizes have no derivative: the solution is differentiated along the steps that were taken.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from wengert._control_flow.api import scan, while_loop
from wengert._control_flow.attempt import attempt
from wengert._core import dtypes
from wengert._core.op import Op
from wengert._core.shapes import Array
from wengert._core.tensor import Tensor
from wengert._ops import tensor, zeros_like
from wengert._prims.families import all_batched
from wengert._prims.indexing.gather_scatter import require
from wengert.integrate._methods import Field, Method

_SAFETY, _LEAST_FACTOR, _MOST_FACTOR = 0.9, 0.2, 10.0
# A step below this share of the time can hardly be told from none.
_SMALLEST_STEP = 8 * float(np.finfo(np.float64).eps)


class SolveError(RuntimeError):
    """A solve could not reach the last time."""


class _Point(NamedTuple):
    """Where the last accepted step has ended, and how it got there. Times are float64."""

    t: Tensor
    y: Tensor
    slope: list[Tensor]
    h: Tensor
    polynomial: list[Tensor]


def solve(
    method: Method, f: Field, y0: Tensor, times: Tensor, rtol: Tensor, atol: Tensor, max_steps: int
) -> Tensor:
    """The states at all times but the first."""
    real, end = y0.dtype.to_real(), times[-1].detach()
    direction = (end >= times[0]).to(dtypes.float64) * 2 - 1

    def scale_of(size: Tensor) -> Tensor:
        return atol + rtol * size.detach()

    def advance(point: _Point, h: Tensor, steps: Tensor) -> tuple[_Point, Tensor, Tensor]:
        h = direction * h.abs().minimum((end - point.t.detach()).abs())

        def step() -> tuple[Tensor, _Point, Tensor]:
            found = method.step(f, point.t.to(real), point.y, point.slope, h.to(real))
            scale = scale_of(point.y.detach().abs().maximum(found.y.detach().abs()))
            error = _mean_square(found.error, scale).where(found.y.isfinite().all(), np.inf)
            return error <= 1, _Point(point.t + h, found.y, found.slope, h, found.polynomial), error

        point, error = attempt(step, point)
        factor = (_SAFETY * error ** (-0.5 / method.error_order)).clamp(_LEAST_FACTOR, _MOST_FACTOR)
        is_last = point.t == end  # that step was cut short, which says nothing of the next
        return (
            point,
            h * factor.where(error == error, _LEAST_FACTOR).where(~is_last, np.inf),
            steps + 1,
        )

    def state_at(carry: tuple[_Point, Tensor, Tensor], time: Tensor) -> tuple[object, Tensor]:
        def goes_on(point: _Point, h: Tensor, steps: Tensor) -> Tensor:
            is_short = direction * (time - point.t) > 0
            return is_short & (steps < max_steps) & (h.abs() > _SMALLEST_STEP * point.t.abs())

        carry = while_loop(goes_on, advance, carry)
        return carry, _interpolated(carry[0], time)

    slope = f(times[0].to(real), y0)
    h = direction * _first_step(method, f, times, y0, slope, scale_of(y0.abs()), direction)
    line = [slope, *[zeros_like(y0)] * (method.terms - 1)]
    start = _Point(times[0], y0, [slope] if method.keeps_slope else [], times.new_ones(()), line)
    (last, _, steps), ys = scan(state_at, (start, h, tensor(0)), times[1:])
    has_arrived = direction * (end - last.t) <= 0
    require_arrival(
        has_arrived,
        last.t.detach(),
        steps >= max_steps,
        functools.partial(_advice, method, max_steps),
    )
    return ys  # type: ignore[no-any-return]


def _mean_square(x: Tensor, scale: Tensor) -> Tensor:
    """An element that is 0 counts as 0 even if its scale is 0 too."""
    size = x.detach().abs()
    return (size / scale).where(size != 0, 0).double().square().mean()


def _first_step(
    method: Method,
    f: Field,
    times: Tensor,
    y: Tensor,
    slope: Tensor,
    scale: Tensor,
    direction: Tensor,
) -> Tensor:
    """A size at which the first two derivatives would about meet the tolerance."""
    real, span = y.dtype.to_real(), (times[-1] - times[0]).detach().abs()
    size, speed = _mean_square(y, scale).sqrt(), _mean_square(slope, scale).sqrt()
    probe = (0.01 * size / speed).where((size > 1e-5) & (speed > 1e-5), 1e-6 * span).minimum(span)
    signed = (direction * probe).to(real)
    turn = (
        _mean_square(f(times[0].to(real) + signed, y + signed * slope) - slope, scale).sqrt()
        / probe
    )
    guess = ((0.01 / speed.maximum(turn)) ** (1 / method.error_order)).minimum(100 * probe)
    least = 100 * _SMALLEST_STEP * times[0].detach().abs()
    return guess.where(guess > 0, 1e-6 * span).maximum(least)


def _interpolated(point: _Point, time: Tensor) -> Tensor:
    """Counted back from the step's end, which it then meets exactly."""
    rest = ((point.t - time) / point.h).to(point.y.dtype.to_real())
    done, (change, *bends) = 1 - rest, point.polynomial
    bend = bends[-1]
    for place in reversed(range(len(bends) - 1)):
        bend = bends[place] + (rest if place % 2 else done) * bend
    return point.y - rest * (change - done * bend)


def _advice(method: Method, max_steps: int, is_out_of_steps: bool) -> str:
    if not is_out_of_steps:
        return (
            "the step size has shrunk to nothing. The solution may be infinite there, or f may "
            "give NaN. Check f near that time, end the solve before it, or loosen rtol and atol"
        )
    cure = (
        'If the problem is stiff, use method="stiff"; otherwise raise'
        if method.keeps_slope
        else "Raise"
    )
    return f"it has taken max_steps={max_steps} steps. {cure} max_steps, or loosen rtol and atol"


def _require_arrival(
    has_arrived: Array, t: Array, flag: Array, advice: functools.partial[str]
) -> Array:
    if not has_arrived.all():
        first = np.argmin(has_arrived)
        raise SolveError(
            f"odeint cannot go on at t = {t.flat[first]:.6g}: {advice(flag.flat[first])}."
        )
    return np.array(has_arrived)


# As `require`, but the error names the time. `advice(flag)` gives the rest of its message.
require_arrival = Op(
    "require_arrival",
    _require_arrival,
    params=("advice",),
    batch=lambda call, batched, *values: call(*all_batched(values[:3], batched), values[3]),
    decompose=lambda has_arrived, t, flag, advice: require(has_arrived, SolveError),
    has_arrived=None,
    t=None,
    flag=None,
)
