"""Derives the constants of the elementary functions. Run it to print `codegen/coefficients.py`.

Each polynomial is a least-squares fit at Chebyshev points, weighted by how much its error moves
the function's relative error. Coefficients are rounded one at a time, lowest first, and the rest
are fitted again to make up for it.
"""

import mpmath as mp

BITS = {"float": 24, "double": 53}


def rounded(x, bits):
    with mp.workprec(bits):
        return float(+x)


def fit(function, weight, low, high, terms, bits):
    count = 3 * terms
    points = [
        low + (high - low) * (1 + mp.cospi((i + mp.mpf(0.5)) / count)) / 2 for i in range(count)
    ]
    rows = mp.matrix([[weight(x) * x**power for power in range(terms)] for x in points])
    wanted = mp.matrix([weight(x) * function(x) for x in points])
    gram, moments, found = rows.T * rows, rows.T * wanted, []
    for power in range(terms):
        found.append(rounded(mp.lu_solve(gram[power:, power:], moments[power:, 0])[0], bits))
        moments -= gram[:, power] * found[-1]
    return tuple(found)


def parts(x, *bits):
    """x as a sum of numbers of so many bits."""
    found = []
    for count in bits:
        found.append(rounded(x - mp.fsum(found), count))
    return tuple(found)


def problems():
    """For each name: the function, its weight, its interval, and the terms for float and double."""
    root, half_ln2 = mp.sqrt, mp.log(2) / 2 * mp.mpf("1.001")
    for element, column in (("float", 0), ("double", 1)):
        table = {
            # expm1(r) = r + r^2 P(r)
            "exp": (
                lambda r: mp.hyp1f1(1, 3, r) / 2,
                lambda r: abs(r) + 0.01,
                -half_ln2,
                half_ln2,
                (5, 11),
            ),
            # 2 atanh(s) = 2 s + s z P(z), z = s^2
            "log": (
                lambda z: (2 * mp.atanh(root(z)) / root(z) - 2) / z,
                lambda z: z,
                0,
                mp.mpf("0.0295"),
                (3, 7),
            ),
            # sin(r) = r + r z P(z), z = r^2
            "sin": (lambda z: (mp.sinc(root(z)) - 1) / z, lambda z: z, 0, mp.mpf("2.47"), (4, 8)),
            # erf(x) = x + x P(z), z = x^2
            "erf": (lambda z: mp.erf(root(z)) / root(z) - 1, lambda z: 1, 0, 1, (7, 12)),
            # erf(1 + t) = 1 - exp(P(t))
            "log_erfc": (
                lambda t: mp.log(mp.erfc(1 + t)),
                lambda t, floor=(1e-5, 1e-13)[column]: mp.erfc(1 + t) + floor,
                0,
                (3, 5)[column],
                (7, 18),
            ),
        }
        for name, (*problem, terms) in table.items():
            yield name, element, (*problem, terms[column], BITS[element])


def derive():
    with mp.workprec(400):
        return {
            "LN2_PARTS": {"float": parts(mp.log(2), 15, 24), "double": parts(mp.log(2), 41, 53)},
            "PI_PARTS": {"float": parts(mp.pi, 32, 53), "double": parts(mp.pi, 32, 32, 32, 53)},
            "POLYNOMIALS": {
                (name, element): fit(*problem) for name, element, problem in problems()
            },
        }


if __name__ == "__main__":
    print('"""Printed by tools/fit_elementary.py. The lowest power comes first."""\n')
    keys = {"POLYNOMIALS": "tuple[str, str]"}
    for name, table in derive().items():
        print(f"{name}: dict[{keys.get(name, 'str')}, tuple[float, ...]] = {table}")
