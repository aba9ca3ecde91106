"""Complex numbers: their own operations, and the common ones on them."""

from support.op_table import BINARY, POSITIVE, UNARY, complex_rows, rows

AROUND_ZERO = (-1.0, 0.0, 2.0)

ROWS = [
    *rows("T.complex(x, y).real; T.complex(x, y).imag; T.polar(x, y).imag", BINARY, half=False),
    *rows("x.angle(); x.sgn(); (x * 2j).imag", UNARY, half=False, edges=AROUND_ZERO),
    *complex_rows("x.conj(); x.abs(); x.angle(); x.sgn(); x.isreal()", UNARY, edges=AROUND_ZERO),
    *complex_rows(
        "x.exp(), x.expm1(), x.sin(), x.cos(), x.tan(), x.sinh(), x.cosh(), x.tanh(), x.sigmoid();"
        "x.log(), x.log1p(), x.log2(), x.log10(), x.sqrt(), x.rsqrt(), x.reciprocal();"
        "x.asin(), x.acos(), x.atan(); -x, x ** 2, x ** 0.5, x ** 1.7, x ** 1j, 2j ** x",
        UNARY,
    ),
    *complex_rows("x + y, x - 1j * y, x * y, x / y, x == y, x * y.real", BINARY),
    *complex_rows(
        "x ** y, x.abs() ** y, x.where(x.real > 1, y), x.lerp(y, 0.3j), x.logaddexp(y)",
        BINARY,
        POSITIVE,
    ),
]
ROWS += [
    *complex_rows(
        "T.view_as_real(x), x.H, x.mH, x.cfloat().cdouble().isreal(), x.isfinite(), x.isinf();"
        "x.clone().real.mul_(y.imag)._base; x.clone().imag[1].copy_(y.real[0])._base;"
        "(lambda z: (z.imag.T, z.mul_(y))[0])(x.clone())",
        [[(2, 3), (2, 3)]],
    ),
    *rows(
        "T.view_as_real(T.view_as_complex(x.contiguous()).exp());"
        "T.view_as_complex(x.contiguous().clone())[1:].mul_(T.complex(y[0, 0], y[0, 1]))._base;"
        "(lambda p: (T.view_as_complex(p[1:]), p.mul_(y))[0].abs())(x.contiguous().clone())",
        [[(3, 2), (3, 2)]],
        half=False,
    ),
    *rows("(x * 9).long() << 2, (x * 9).int() >> 1, 3 << (x * 2).long().abs()", UNARY),
]
