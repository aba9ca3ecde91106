"""Complex numbers: their own operations, and the common ones on them."""

from op_table import BINARY, POSITIVE, UNARY, complex_rows, rows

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
        "x ** y, x.abs() ** y, x.where(x.real > 1, y), x.lerp(y, 0.3j)", BINARY, POSITIVE
    ),
]
