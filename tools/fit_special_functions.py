"""Write the polynomials that compiled code uses for the gamma and error functions.

Each is a Chebyshev fit, with as few terms as bring its relative error under a rounding.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from pathlib import Path

import mpmath as mp

TARGET = Path(__file__).parent.parent / "src" / "wengert" / "_prims" / "special" / "coefficients.py"
ROUNDING = {4: 2.0**-24, 8: 2.0**-53}  # by item size
GAMMA_CENTRE, GAMMA_LIMIT, ERFCX_CENTRE = 2.75, 8, 3.75


def fit(function: Callable, centre: float, low: float, high: float) -> dict[int, tuple[float, ...]]:
    """`function` from `low` to `high`, as a polynomial in `(y - centre) / (y + centre)`."""

    def mapped(t: mp.mpf) -> mp.mpf:
        return function(centre * (1 + t) / (1 - t))

    ends = [1 - 2 * centre / (mp.mpf(y) + centre) for y in (low, high)]
    points = mp.linspace(*ends, 202)[1:-1]
    wanted = [mapped(t) for t in points]

    def shortest(bound: float) -> tuple[float, ...]:
        for terms in itertools.count(6):
            found = mp.chebyfit(mapped, ends, terms)
            pairs = zip(points, wanted, strict=True)
            if max(abs(mp.polyval(found, t) / value - 1) for t, value in pairs) < bound:
                return tuple(map(float, found))

    return {size: shortest(bound) for size, bound in ROUNDING.items()}


def text() -> str:
    root = mp.findroot(mp.digamma, 1.46)
    with mp.workprec(24):
        rough_root = float(+root)
    gamma_range = GAMMA_CENTRE, 1 + mp.mpf(10) ** -20, GAMMA_LIMIT
    tables = {
        "LGAMMA": fit(lambda y: mp.loggamma(y) / ((y - 1) * (y - 2)), *gamma_range),
        "DIGAMMA": fit(lambda y: mp.digamma(y) / (y - root), *gamma_range),
        "ERFCX": fit(lambda y: (y + 0.5) * mp.erfc(y) * mp.exp(y * y), ERFCX_CENTRE, 0, 1e12),
    }
    lines = [
        '"""Written by tools/fit_special_functions.py. By item size, highest power first."""\n',
        f"GAMMA_CENTRE, GAMMA_LIMIT, ERFCX_CENTRE = {GAMMA_CENTRE}, {GAMMA_LIMIT}, {ERFCX_CENTRE}",
        f"DIGAMMA_ROOT_PARTS = {rough_root}, {float(root - rough_root)}",
        *[f"{name}: dict[int, tuple[float, ...]] = {table}" for name, table in tables.items()],
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    with mp.workdps(60):
        TARGET.write_text(text(), encoding="utf-8", newline="\n")
