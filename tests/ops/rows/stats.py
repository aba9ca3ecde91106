"""The less common elementwise functions, scans, statistics, norms and sorting."""

import math

from support.op_table import BINARY, CUBE, EDGES, FINITE, MATRIX, POSITIVE, UNIT, complex_rows, rows

SIX, VECTOR, SCANNED = [[(2, 3)]], [[(5,)]], [[()], [(0,)], [(1,)], [(7,)], [(4, 2)]]
PAIR = [[(2, 1), (3,)]]
STEPS = "x.detach().round()"
REPEATS = "x[[0, 1, 1, 2, 4, 1, 3]]"


def special(names):
    return ", ".join(f"T.special.{name}(x)" for name in names.split())


ROWS = [
    # Elementwise
    *rows("x.asinh(); x.exp2(); x.deg2rad(), x.rad2deg(); x.frac(); x.erfc()", SIX, edges=EDGES),
    *rows("x.atanh(); x.erfinv()", SIX, UNIT, edges=EDGES),
    *rows("x.acosh()", SIX, (1.2, 3.0), edges=(-2.0, 0.5, 1.0, 1e10, math.inf)),
    *rows("x.sinc(); x.frexp(); x.ldexp(T.tensor([3]))", SIX, edges=FINITE),
    *rows("x.logit(), x.logit(0.3); T.special.ndtri(x)", SIX, (0.1, 0.9), edges=EDGES),
    *rows("x.nan_to_num(1, 2, 3), x.signbit(), x.isposinf(), x.isneginf()", SIX, edges=EDGES),
    *rows("x.fmax(y), x.fmin(y)", PAIR, edges=EDGES),
    *rows("x.hypot(y); x.copysign(y); x.logaddexp2(y); x.nextafter(y)", BINARY, edges=FINITE),
    *rows("x.xlogy(y); T.special.xlog1py(x, y)", PAIR, POSITIVE, edges=(-2.0, 0.5, 1.0, math.nan)),
    *rows("x.float_power(y).to(x.dtype), x.ldexp(y), T.rsub(x, y, alpha=2)", PAIR, POSITIVE),
    *rows("(x * 9).long().gcd((y * 9).long()), (x * 9).long().lcm((y * 9).long())", PAIR),
    *rows("x.detach().heaviside(y.detach())", PAIR, edges=EDGES),
    # Special functions. PyTorch's trigamma is good to about 1e-10 only.
    *rows("x.lgamma(); x.mvlgamma(2)", SIX, (0.6, 12.0)),
    *rows("(x + 6).digamma(), T.polygamma(1, x + 6), x.polygamma(3)", SIX, POSITIVE),
    *rows("T.special.entr(x)", SIX, POSITIVE, edges=EDGES),
    *rows(f"{special('ndtr log_ndtr erfcx')}; {special('i0 i0e i1 i1e')}", SIX),
    *rows("T.special.log_ndtr(x), T.special.erfcx(-x)", SIX, (-12.0, -4.0)),
    *rows(
        "T.special.zeta(2.5, x), x.new_full((), 1.5).igamma(x), x.new_ones(3).igammac(x)",
        SIX,
        POSITIVE,
    ),
    # PyTorch gives these no gradient; test_special.py holds theirs to differences.
    *rows(
        f"T.special.airy_ai({STEPS}), T.special.legendre_polynomial_p({STEPS}, 3)",
        SIX,
        half=False,
    ),
    # Scans
    *rows("x.cumprod(0); x.logcumsumexp(0); *x.cummax(0), *x.cummin(-1)", SCANNED),
    *rows("x.cumprod(1), x.logcumsumexp(1), x.clone().cumsum_(2), x.cummax(1).values", CUBE),
    *rows("T.stack([x, y, x, y]).cumprod(0)", [[(2,), (2,)]], edges=(-1.0, 0.0, 2.0)),
    *rows("T.stack([x, y, x]).cummax(0)", [[(2,), (2,)]], edges=EDGES),
    # Statistics
    *rows("T.stack([x, y, x * 0 + 1]).nansum(0)", [[(2,), (2,)]], edges=(0.0, 1.0, math.nan)),
    *rows(
        "x.nanmean((0, 2)), x.count_nonzero(1), *x.aminmax(dim=1);"
        "*T.var_mean(x, 1), *T.std_mean(x, (0, 2), False, True);"
        "x.median(), *x.median(2), *x.nanmedian(1, True), x.nanmedian();"
        "*x.kthvalue(2, 1), *x.topk(2), *x.topk(1, 0, False), x.msort()",
        CUBE,
    ),
    *rows(f"{REPEATS}.mode().values, {REPEATS}.median(), *{REPEATS}.median(0)", VECTOR),
    *rows(
        "x.quantile(0.3), x.quantile(y, 1, True), x.quantile(y, interpolation='nearest');"
        "x.where(x > 0.2, T.nan).nanquantile(y, 1), x.quantile(y[0], 0, interpolation='midpoint')",
        [[(3, 6), (2,)]],
        (0.1, 0.9),
        half=False,
    ),
    *rows(
        "x.cov(), x.corrcoef(), x.cov(correction=2, fweights=T.tensor([1, 2, 3, 1]), aweights=y);"
        "x.diff(), x.diff(2, 0, y[None], x), T.trapezoid(x, y), T.cumulative_trapezoid(x, dx=2);"
        "*T.gradient(x, edge_order=2), *T.gradient(x, spacing=[y.cumsum(0)], dim=1, edge_order=2)",
        [[(3, 4), (4,)]],
        POSITIVE,
    ),
    # Norms
    *rows("x.norm(0.5, 1), x.norm(-1, 0), x.norm(-inf), x.renorm(2, 0, 2.0), T.pdist(x)", MATRIX),
    *rows("T.stack([x, y]).norm(0.5, 0), T.stack([x, y]).norm(3, 0)", [[(2,), (2,)]], edges=FINITE),
    *rows("x.dist(y[:3], 3), T.cdist(x, y), T.cdist(x, y, 1.5)", [[(2, 3, 2), (4, 2)]]),
    *rows("T.cdist(x, y)", [[(2, 8, 130), (9, 130)]]),
    # Searching and counting
    *rows(
        "T.searchsorted(x.sort().values, y), T.bucketize(y, x[0].sort().values, right=True);"
        "T.isin(x.round(), y.round())",
        [[(2, 5), (2, 3)]],
    ),
    *rows(f"x.histc(4), *{STEPS}.histogram(3, density=True)", MATRIX),
    # Complex
    *complex_rows("x.acosh(), x.asinh(), x.atanh(), x.exp2(), x.sinc()", SIX),
    *complex_rows(
        "x.sum(0), x.mean(), x.prod(1), x.cumsum(1), x.cumprod(1), x.logsumexp(0);"
        "x.var(1), *T.std_mean(x), x.cov(), x.corrcoef(), x.diff(), T.trapezoid(x);"
        "x.norm(), x.norm(1, 0), x.norm(3, 1), x.norm(inf), x.renorm(2, 0, 2.0)",
        SIX,
    ),
    *complex_rows("x.logcumsumexp(1)", SIX, UNIT),
]
