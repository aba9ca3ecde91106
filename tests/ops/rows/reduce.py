"""Reductions, scans, statistics, sorting and searching."""

import math

from support.op_table import (
    CUBE,
    EDGES,
    FINITE,
    MATRIX,
    POSITIVE,
    REDUCIBLE,
    UNIT,
    complex_rows,
    rows,
)

SIX, VECTOR, SCANNED = [[(2, 3)]], [[(5,)]], [[()], [(0,)], [(1,)], [(7,)], [(4, 2)]]
STEPS = "x.detach().round()"
REPEATS = "x[[0, 1, 1, 2, 4, 1, 3]]"

ROWS = [
    *rows("x.sum(); x.mean(); x.prod(); x.max(); x.min(); x.argmax(); x.norm()", REDUCIBLE),
    *rows("x.sum(0); x.amax(-1); x.max(0); x.cumsum(0); x.softmax(0); x.sort(0)", REDUCIBLE),
    *rows(
        "x.sum(0); x.mean(1); x.prod(0); x.logsumexp(1); x.softmax(1); (x > 0).all(0)", [[(0, 3)]]
    ),
    *rows(
        "x.amax(0); x.amin(0); x.max(); x.argmax(); x.argmin(); x.sort(stable=True)",
        [[(4,)]],
        edges=EDGES,
    ),
    *rows("T.stack([x, y, y]).prod(0); T.stack([x, y]).amax(0)", [[(2,), (2,)]], edges=FINITE),
    *rows(
        "T.stack([x, y]).logsumexp(0); T.stack([x, y]).norm(dim=0)", [[(2,), (2,)]], edges=FINITE
    ),
    *rows(
        "x.sum((0, 2)); x.sum(1, keepdim=True); x.mean((-1, 0)); x.mean(1, True); x.prod(1);"
        "x.prod(2, True); x.amax((0, 1)); x.amin(1, True); x.max(1); x.min(-1, True);"
        "x.argmin(1); x.argmax(0, True); x.logsumexp((0, 2)); x.logsumexp(1, True); x.cumsum(1);"
        "x.softmax(1); x.log_softmax(0); x.log_softmax(-1); x.var(); x.var(1, False, True);"
        "x.std((0, 2), correction=2); x.norm(1, 1); x.norm(3, (0, 1)); x.norm(inf, 2);"
        "x.norm(0); (x > 0).any(1); (x > -1).all(); x.sort(1, True); x.argsort(0)",
        CUBE,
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
    # Searching and counting
    *rows(
        "T.searchsorted(x.sort().values, y), T.bucketize(y, x[0].sort().values, right=True);"
        "T.isin(x.round(), y.round())",
        [[(2, 5), (2, 3)]],
    ),
    *rows(f"x.histc(4), *{STEPS}.histogram(3, density=True)", MATRIX),
    # Complex numbers
    *complex_rows(
        "x.sum(0), x.mean(), x.prod(1), x.cumsum(1), x.cumprod(1), x.logsumexp(0);"
        "x.var(1), *T.std_mean(x), x.cov(), x.corrcoef(), x.diff(), T.trapezoid(x);"
        "x.norm(), x.norm(1, 0), x.norm(3, 1), x.norm(inf), x.renorm(2, 0, 2.0)",
        SIX,
    ),
    *complex_rows("x.logcumsumexp(1)", SIX, UNIT),
]
