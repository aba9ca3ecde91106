"""One step of each method, on a flat state.

The coefficients are those of Hairer, Nørsett and Wanner, "Solving Ordinary Differential Equations",
volumes I (Dormand and Prince's pair) and II (the Rosenbrock method RODAS).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from wengert._core.tensor import Tensor
from wengert._ops import eye
from wengert._prims.families import total
from wengert._prims.linalg import solves
from wengert.func import jacfwd

Field = Callable[[Tensor, Tensor], Tensor]  # from the time and the state to the slope


class Step(NamedTuple):
    """At the fraction s of the step, the state has changed by
    `s * (p[0] + (1 - s) * (p[1] + s * (p[2] + (1 - s) * p[3])))`, where p is `polynomial`."""

    y: Tensor
    slope: list[Tensor]  # at its end, if the next step can use that
    polynomial: list[Tensor]
    error: Tensor


class Method(NamedTuple):
    step: Callable[[Field, Tensor, Tensor, list[Tensor], Tensor], Step]
    error_order: int  # the estimated error goes with this power of the step size
    terms: int  # of the polynomial
    keeps_slope: bool


def _combined(weights: Sequence[float], terms: Sequence[Tensor]) -> Tensor:
    return total([weight * term for weight, term in zip(weights, terms, strict=True) if weight])  # type: ignore[no-any-return]


def rk4(f: Field, t: Tensor, y: Tensor, h: Tensor) -> Tensor:
    half = h / 2
    a = f(t, y)
    b = f(t + half, y + half * a)
    c = f(t + half, y + half * b)
    return y + h / 6 * (a + 2 * (b + c) + f(t + h, y + h * c))


# For each stage after the first: its time in the step, and the weights of the slopes before it.
_DOPRI_STAGES = (
    (1 / 5, (1 / 5,)),
    (3 / 10, (3 / 40, 9 / 40)),
    (4 / 5, (44 / 45, -56 / 15, 32 / 9)),
    (8 / 9, (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729)),
    (1, (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656)),
    (1, (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84)),
)
_DOPRI_ERROR = 71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40
_DOPRI_DENSE = (
    *(-12715105075 / 11282082432, 0, 87487479700 / 32700410799, -10690763975 / 1880347072),
    *(701980252875 / 199316789632, -1453857185 / 822651844, 69997945 / 29380423),
)


def _dopri5(f: Field, t: Tensor, y: Tensor, slope: list[Tensor], h: Tensor) -> Step:
    slopes = [*slope]
    for time, weights in _DOPRI_STAGES:
        change = h * _combined(weights, slopes)
        after = y + change
        slopes.append(f(t + time * h, after))
    bend = h * slopes[0] - change
    polynomial = [change, bend, change - h * slopes[-1] - bend, h * _combined(_DOPRI_DENSE, slopes)]
    return Step(after, slopes[-1:], polynomial, h * _combined(_DOPRI_ERROR, slopes))


_GAMMA = 0.25
_LAST = 1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950
# For each stage after the first: its time, the weight of the slope's derivative in time, and the
# weights of the earlier stages in its state and in its right-hand side.
_RODAS_STAGES = (
    (0.386, -0.1043, (1.544,), (-5.6688,)),
    (
        *(0.21, 0.1035),
        (0.9466785280815826, 0.2557011698983284),
        (-2.430093356833875, -0.2063599157091915),
    ),
    (
        *(0.63, -0.0362),
        (3.314825187068521, 2.896124015972201, 0.9986419139977817),
        (-0.1073529058151375, -9.594562251023355, -20.47028614809616),
    ),
    (1, 0, _LAST, (7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160)),
    (
        *(1, 0, (*_LAST, 1)),
        (
            8.083246795921522,
            -7.981132988064893,
            -31.52159432874371,
            16.31930543123136,
            -6.058818238834054,
        ),
    ),
)
_RODAS_DENSE = (
    (
        10.12623508344586,
        -7.487995877610167,
        -34.80091861555747,
        -7.992771707568823,
        1.025137723295662,
    ),
    (
        -0.6762803392801253,
        6.087714651680015,
        16.43084320892478,
        24.76722511418386,
        -6.594389125716872,
    ),
)


def _rodas(f: Field, t: Tensor, y: Tensor, slope: list[Tensor], h: Tensor) -> Step:
    """Each stage solves a linear system with the same matrix, in place of Newton's iteration."""

    def twice(t: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        value = f(t, y)
        return value, value

    derivatives, first = jacfwd(twice, argnums=(0, 1), has_aux=True)(t, y)
    # An infinite slope, as of a root at 0, costs one step its order, and the error control sees it.
    in_time, jacobian = (each.where(each.isfinite(), 0) for each in derivatives)
    matrix = eye(y._numel, dtype=y.dtype) / (h * _GAMMA) - jacobian
    factors, drift, inverse = solves.unchecked_lu(matrix), h * in_time, 1 / h

    def solved(b: Tensor) -> Tensor:
        return solves.solve(matrix, b[:, None], factors, False)[:, 0]  # type: ignore[no-any-return]

    stages = [solved(first + _GAMMA * drift)]
    for time, weight, in_state, in_side in _RODAS_STAGES:
        change = _combined(in_state, stages)
        side = f(t + time * h, y + change) + inverse * _combined(in_side, stages)
        stages.append(solved(side + weight * drift if weight else side))
    change = change + stages[-1]
    polynomial = [change, *[_combined(weights, stages[:-1]) for weights in _RODAS_DENSE]]
    return Step(y + change, [], polynomial, stages[-1])


ADAPTIVE = {"dopri5": Method(_dopri5, 5, 4, True), "stiff": Method(_rodas, 4, 3, False)}
