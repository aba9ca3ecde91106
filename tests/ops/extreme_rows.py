"""What `test_extreme_inputs.py` sweeps: expressions in x, y and z, each with its formula."""

from functools import cache, partial
from itertools import accumulate
from typing import NamedTuple

import mpmath as mp

import wengert

from support import exact

points = cache(exact.points)

ANY, POSITIVE, UNIT, SIGNED_UNIT = {}, {"low": 0}, {"low": 0, "high": 1}, {"low": -1, "high": 1}
# The second slopes pass through a higher power of the input than they are themselves.
MODERATE = {"reach": 0.2}
# In the first and last few binades, a step such as `x - y` or `pi * x` leaves the range.
INNER = {"reach": 0.9}
# It is read off an output that is rounded to 1, such as the largest of a softmax.
SATURATED = {"beside": 1}
PAIR, VECTOR = {"width": 2}, {"width": 3}


class Row(NamedTuple):
    expression: str
    formula: object
    domains: tuple
    order: int
    beside: object
    dtypes: tuple
    reach: float


FLOATS = (wengert.float16, wengert.float32, wengert.float64)
WIDE = FLOATS[1:]


def row(expression, formula, *domains, order=2, beside=0, dtypes=FLOATS, reach=1):
    """Inputs have sizes from `tiny ** reach` to `max ** reach`, and a domain for each."""
    return Row(expression, formula, domains or (ANY,), order, beside, dtypes, reach)


def rows(expression, formula, *domains, curved, **options):
    """For an expression whose second slopes hold only with the options `curved`."""
    first = row(expression, formula, *domains, order=1, **options)
    return first, row(expression, formula, *domains, **options | curved)


def between(low, high):
    return {"low": low, "high": high}


def by_rows(function, *inputs):
    """For functions that reduce all of their input."""
    return wengert.stack([function(*each) for each in zip(*inputs, strict=True)])


def on_complex(function, *pairs):
    result = function(*[wengert.complex(pair[:, 0], pair[:, 1]) for pair in pairs])
    return wengert.view_as_real(result) if result.is_complex() else result


NAMES = {
    "t": wengert,
    "F": wengert.nn.functional,
    "S": wengert.special,
    "by_rows": by_rows,
    "on_complex": on_complex,
}


def exp(x):
    """mpmath is slow where its exponents get long."""
    return mp.exp(min(x, 1e5)) if x > -1e5 else mp.mpf(0)


def softplus(x):
    return max(x, 0) + mp.log1p(exp(-abs(x)))


def sigmoid(x):
    return 1 / (1 + exp(-x))


def tanh(x):
    return mp.tanh(x) if abs(x) < 1e4 else mp.sign(x)


def erfc(x):
    return mp.erfc(x) if abs(x) < 40 else 1 - mp.sign(x)


def erfcx(x):
    return mp.exp(x * x) * mp.erfc(x) if x < 20 else mp.hyperu(0.5, 0.5, x * x) / mp.sqrt(mp.pi)


def ndtr(x):
    return erfc(-x / mp.sqrt(2)) / 2


def log_ndtr(x):
    return mp.log1p(-ndtr(-x)) if x > 0 else mp.log(erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2


def mean(x):
    return mp.fsum(x) / len(x)


def minus(x, y):
    return [a - b for a, b in zip(x, y, strict=True)]


def centred(x):
    return minus(x, [mean(x)] * len(x))


def var(x):
    return mp.fdot(centred(x), centred(x)) / (len(x) - 1)


def over(x, divisor):
    return [each / divisor for each in x]


def norm(x, p=2):
    return mp.fsum(abs(each) ** p for each in x) ** (mp.mpf(1) / p)


def unit_rms(x, eps):
    return over(x, mp.sqrt(mp.fdot(x, x) / len(x) + eps))


def standardized(x):
    return unit_rms(centred(x), 1e-5)


def cosine(x, y, eps=0):
    return mp.fdot(x, y) / mp.sqrt((mp.fdot(x, x) + eps) * (mp.fdot(y, y) + eps))


def logsumexp(x):
    *others, top = sorted(x)
    return top + mp.log1p(mp.fsum(exp(each - top) for each in others))


def log_softmax(x):
    below = minus(x, [max(x)] * len(x))
    return minus(below, [logsumexp(below)] * len(x))


def scaled_bessel(order, x):
    return mp.besseli(order, x) * mp.exp(-abs(x))


def short_of_series(x):
    """Up to where their series serves, these functions' slopes are differences of such terms."""
    return 1 < abs(x) < 25 and scaled_bessel(0, x)


def near_zero(x):
    return norm(x) < 1


def per_length(*vectors):
    """The size of the terms that cancel in a second slope of a length, or of a direction."""
    return max(norm(x) ** -power for x in vectors for power in (1, 2))


def huber(error, delta):
    return error**2 / 2 if abs(error) < delta else delta * (abs(error) - delta / 2)


def in_parts(formula):
    def parts(*pairs):
        result = formula(*[mp.mpc(*pair) for pair in pairs])
        return [result.real, result.imag] if isinstance(result, mp.mpc) else result

    return parts


def complex_row(expression, formula, *domains, **options):
    names = ", ".join("xy"[: len(domains) or 1])
    expression = f"on_complex(lambda {names}: {expression}, {names})"
    domains = [PAIR | domain for domain in domains or (ANY,)]
    return row(expression, in_parts(formula), *domains, dtypes=WIDE, **options)


POINTWISE = [
    row("x * y", lambda x, y: x * y, ANY, ANY),
    row("x / y", lambda x, y: x / y, ANY, ANY),
    row("3 / x", lambda x: 3 / x),
    row("x.reciprocal()", lambda x: 1 / x),
    row("x.sqrt()", mp.sqrt, POSITIVE),
    row("x.rsqrt()", lambda x: x**-0.5, POSITIVE),
    *[row(f"x ** {n}", lambda x, n=n: x**n) for n in (2, 3, 4, 5, -1, -2, -3, -4)],
    *[row(f"x ** {p}", lambda x, p=p: x**p, POSITIVE, **INNER) for p in (0.5, -0.5, 1.5, -1.5)],
    row("x ** y", lambda x, y: x**y, POSITIVE, between(-8, 8), **MODERATE),
    row("2 ** x", lambda x: exp(x * mp.ln2)),
    row("x.exp()", exp),
    row("x.exp2()", lambda x: exp(x * mp.ln2)),
    row("x.expm1()", lambda x: exp(x) - 1, beside=lambda x: x < -1),
    row("x.log()", mp.log, POSITIVE),
    row("x.log2()", lambda x: mp.log(x, 2), POSITIVE),
    row("x.log10()", mp.log10, POSITIVE),
    row("x.log1p()", mp.log1p, {"low": -1}),
    row("x.sin()", mp.sin, between(-1e30, 1e30)),
    row("x.cos()", mp.cos, between(-1e30, 1e30)),
    row("x.tan()", mp.tan, between(-1e4, 1e4)),
    row("x.asin()", mp.asin, SIGNED_UNIT),
    row("x.acos()", mp.acos, SIGNED_UNIT),
    *rows("x.atan()", mp.atan, curved=MODERATE),
    row("x.sinh()", lambda x: (exp(x) - exp(-x)) / 2),
    row("x.cosh()", lambda x: (exp(x) + exp(-x)) / 2),
    row("x.tanh()", tanh, beside=lambda x: abs(x) > 1),
    row("x.sigmoid()", sigmoid, beside=lambda x: x > -1),
    row("x.asinh()", mp.asinh),
    row("x.acosh()", mp.acosh, {"low": 1}),
    row("x.atanh()", mp.atanh, SIGNED_UNIT),
    row("t.atan2(x[:, 0], x[:, 1])", lambda x: mp.atan2(*x), PAIR),
    row("t.atan2(x, y)", mp.atan2, ANY, ANY),
    *rows("t.hypot(x[:, 0], x[:, 1])", norm, PAIR, curved={"beside": per_length}),
    row("t.logaddexp(x[:, 0], x[:, 1])", logsumexp, PAIR),
    row("t.logaddexp(x, y)", lambda *x: logsumexp(x), ANY, ANY),
    row("t.logaddexp2(x, y)", lambda *x: logsumexp(over(x, 1 / mp.ln2)) / mp.ln2, ANY, ANY),
    row("x.sinc()", mp.sincpi, between(-1e5, 1e5)),
    row("x.logit()", lambda x: mp.log(x / (1 - x)), UNIT),
    row("t.xlogy(x, y)", lambda x, y: x * mp.log(y), ANY, POSITIVE),
    row("x.deg2rad()", mp.radians),
    row("x.round(decimals=3)", lambda x: mp.nint(x * 1000) / 1000, order=0),
    row("t.lerp(x[:, 0], x[:, 1], 0.25)", lambda x: 0.75 * x[0] + 0.25 * x[1], PAIR),
    row("t.lerp(x[:, 0], x[:, 1], y)", lambda x, y: (1 - y) * x[0] + y * x[1], PAIR, UNIT),
    row("t.addcmul(x, y, z, value=1 / 64)", lambda x, y, z: x + y * z / 64, ANY, ANY, ANY),
    row("t.addcdiv(x, y, z, value=1 / 64)", lambda x, y, z: x + y / z / 64, ANY, ANY, ANY),
    row("x * 1e-6", lambda x: x * 1e-6),
    row("x / 1e6", lambda x: x / 1e6),
]

INVERSES = "asin", "acos", "atan", "asinh", "acosh", "atanh"
COMPLEX = [
    complex_row("x.abs()", abs, order=1),
    complex_row("x.abs()", abs, beside=lambda x: 1 / norm(x)),
    complex_row("x.angle()", mp.arg),
    complex_row("x.sgn()", mp.sign, **INNER),
    complex_row("x / y", lambda x, y: x / y, ANY, ANY, **INNER),
    complex_row("x * y", lambda x, y: x * y, ANY, ANY),
    complex_row("x.reciprocal()", lambda x: 1 / x),
    complex_row("x.sqrt()", mp.sqrt),
    complex_row("x.rsqrt()", lambda x: 1 / mp.sqrt(x)),
    complex_row("x.log()", mp.log),
    complex_row("x.log1p()", mp.log1p),
    complex_row("x.exp()", mp.exp, between(-800, 800)),
    complex_row("x.expm1()", mp.expm1, between(-1, 800)),
    *[complex_row(f"x.{name}()", getattr(mp, name), order=1) for name in INVERSES],
    *[complex_row(f"x.{name}()", getattr(mp, name), beside=near_zero) for name in INVERSES],
    complex_row("t.stack([x, y], 1).norm(dim=1)", lambda *x: norm(x), ANY, ANY, order=1),
    complex_row(
        "t.stack([x, y], 1).std(1)",
        lambda x, y: abs(x - y) / mp.sqrt(2),
        ANY,
        ANY,
        order=1,
        **INNER,
    ),
]

SPECIAL = [
    row("x.erf()", lambda x: mp.erf(x) if abs(x) < 40 else mp.sign(x)),
    row("x.erfc()", erfc),
    row("x.erfinv()", mp.erfinv, SIGNED_UNIT, dtypes=FLOATS[:2]),
    row("S.erfcx(x)", erfcx, {"low": -30}, beside=lambda x: 0 < x < 6, **INNER),
    row("S.ndtr(x)", ndtr),
    row("S.log_ndtr(x)", log_ndtr),
    row("S.entr(x)", lambda x: -x * mp.log(x), POSITIVE),
    row("S.xlog1py(x, y)", lambda x, y: x * mp.log1p(y), ANY, {"low": -1}),
    row("S.spherical_bessel_j0(x)", mp.sinc, between(-1e5, 1e5)),
    row("x.lgamma()", mp.loggamma, POSITIVE),
    row("x.digamma()", mp.digamma, POSITIVE),
    *[row(f"S.i{n}(x)", partial(mp.besseli, n), between(-700, 700)) for n in (0, 1)],
    *[
        row(f"S.i{n}e(x)", partial(scaled_bessel, n), between(-1e30, 1e30), beside=short_of_series)
        for n in (0, 1)
    ],
]

REDUCTIONS = [
    row("x.sum(1)", mp.fsum, VECTOR),
    row("x.mean(1)", mean, VECTOR),
    row("x.nanmean(1)", mean, VECTOR),
    row("x.prod(1)", mp.fprod, VECTOR),
    row("x.cumsum(1)", lambda x: [*accumulate(x)], VECTOR),
    row("x.cumprod(1)", lambda x: [*accumulate(x, mp.fmul)], VECTOR),
    row("x.logcumsumexp(1)", lambda x: [logsumexp(x[:n]) for n in (1, 2, 3)], VECTOR, **SATURATED),
    *rows("x.logsumexp(1)", logsumexp, VECTOR, curved=SATURATED),
    row("x.softmax(1)", lambda x: [*map(exp, log_softmax(x))], VECTOR, **SATURATED),
    row("x.log_softmax(1)", log_softmax, VECTOR, **SATURATED),
    row("x.var(1)", var, VECTOR),
    row("x.std(1)", lambda x: mp.sqrt(var(x)), VECTOR, order=1, **INNER),
    row("x.std(1)", lambda x: mp.sqrt(var(x)), VECTOR, order=0),
    row("x.std(1)", lambda x: mp.sqrt(var(x)), VECTOR, beside=per_length, **INNER),
    row("t.std_mean(x, 1)[1]", mean, VECTOR),
    *[row(f"x.norm({p}, 1)", partial(norm, p=p), VECTOR, order=1) for p in (1, 2, 3, 0.5, 8, -2)],
    *[row(f"x.norm({p}, 1)", partial(norm, p=p), VECTOR, beside=per_length) for p in (2, 3)],
    row("by_rows(t.dist, x, y)", lambda x, y: norm(minus(x, y)), VECTOR, VECTOR),
    row("t.cdist(x[:, None], y[:, None])[:, 0, 0]", lambda x, y: norm(minus(x, y)), VECTOR, VECTOR),
    row(
        "x.renorm(2, 0, 1)",
        lambda x: over(x, norm(x) + 1e-7) if norm(x) > 1 else x,
        VECTOR,
        **INNER,
    ),
    row("by_rows(t.cov, x)", var, VECTOR),
    row(
        "by_rows(t.corrcoef, t.stack([x, y], 1))[:, 0, 1]",
        lambda x, y: cosine(centred(x), centred(y)),
        VECTOR,
        VECTOR,
        order=1,
        **INNER,
    ),
    row("x.quantile(0.25, 1)", lambda x: mean(sorted(x)[:2]), VECTOR, dtypes=WIDE),
    row("t.trapezoid(x, dx=0.25)", lambda x: (x[0] + 2 * x[1] + x[2]) / 8, VECTOR),
    row("t.gradient(x, dim=1, spacing=4)[0][:, 1]", lambda x: (x[2] - x[0]) / 8, VECTOR),
]

NORMALIZATIONS = [
    row("F.layer_norm(x, (3,))", standardized, VECTOR, **INNER),
    row("F.batch_norm(x.t(), None, None, training=True).t()", standardized, VECTOR, **INNER),
    row("F.group_norm(x, 1)", standardized, VECTOR, **INNER),
    row("F.rms_norm(x, (3,), eps=1e-5)", lambda x: unit_rms(x, 1e-5), VECTOR),
    row("F.rms_norm(x, (3,), eps=0)", lambda x: unit_rms(x, 0), VECTOR),
    row("F.normalize(x)", lambda x: over(x, max(norm(x), 1e-12)), VECTOR, **INNER),
    row("F.cosine_similarity(x, y, eps=0)", cosine, VECTOR, VECTOR, order=1, **INNER),
    row(
        "F.local_response_norm(x[:, None, None], 1)[:, 0, 0]",
        lambda x: x / (1 + 1e-4 * x * x) ** 0.75,
        dtypes=FLOATS[:1],
    ),
]

GATED = INNER | {"beside": lambda x: max(x, 0)}  # x times a gate that saturates
ACTIVATIONS = [
    row("F.elu(x)", lambda x: x if x > 0 else exp(x) - 1),
    row(
        "F.selu(x)",
        lambda x: 1.0507009873554805 * (x if x > 0 else 1.6732632423543772 * (exp(x) - 1)),
    ),
    row("F.celu(x, 0.5)", lambda x: x if x > 0 else (exp(2 * x) - 1) / 2),
    *rows("F.silu(x)", lambda x: x * sigmoid(x), curved=GATED),
    *rows("F.mish(x)", lambda x: x * tanh(softplus(x)), curved=GATED),
    row("F.gelu(x)", lambda x: x * ndtr(x), beside=lambda x: -10 < x < 0 and -x),
    *rows(
        "F.gelu(x, approximate='tanh')",
        lambda x: x * sigmoid(mp.sqrt(8 / mp.pi) * (x + 0.044715 * x**3)),
        curved=GATED,
    ),
    row("F.softplus(x)", lambda x: x if x > 20 else softplus(x)),
    row("F.softplus(x, 4, 1000)", lambda x: x if 4 * x > 1000 else softplus(4 * x) / 4),
    row("F.logsigmoid(x)", lambda x: -softplus(-x)),
    row("F.softsign(x)", lambda x: x / (1 + abs(x))),
    row("F.tanhshrink(x)", lambda x: x - tanh(x), **SATURATED),
    row("F.hardswish(x)", lambda x: x * (min(max(x, -3), 3) + 3) / 6),
    row("F.glu(x)[:, 0]", lambda x: x[0] * sigmoid(x[1]), PAIR, beside=lambda x: 1 + abs(x[0])),
]

LOSSES = [
    row("by_rows(F.mse_loss, x, y)", lambda x, y: norm(minus(x, y)) ** 2 / 3, VECTOR, VECTOR),
    row("by_rows(F.l1_loss, x, y)", lambda x, y: norm(minus(x, y), 1) / 3, VECTOR, VECTOR),
    row("F.huber_loss(x, y, 'none', 512)", lambda x, y: huber(x - y, 512), ANY, ANY),
    row(
        "F.smooth_l1_loss(x, y, reduction='none', beta=512)",
        lambda x, y: huber(x - y, 512) / 512,
        ANY,
        ANY,
    ),
    row("F.poisson_nll_loss(x, y, reduction='none')", lambda x, y: exp(x) - x * y, ANY, POSITIVE),
    row(
        "F.poisson_nll_loss(x, y, False, reduction='none')",
        lambda x, y: x - y * mp.log(x + 1e-8),
        POSITIVE,
        POSITIVE,
    ),
    row(
        "F.gaussian_nll_loss(x, y, z, eps=0, reduction='none')",
        lambda x, y, z: (mp.log(z) + (x - y) ** 2 / z) / 2,
        ANY,
        ANY,
        POSITIVE,
    ),
    row(
        "F.binary_cross_entropy(x, y, reduction='none')",
        lambda x, y: -y * mp.log(x) - (1 - y) * mp.log1p(-x),
        between(1e-11, 1 - 1e-11),  # beyond, PyTorch's floors set in
        UNIT,
        order=1,
    ),
    row(
        "F.binary_cross_entropy_with_logits(x, y, reduction='none')",
        lambda x, y: y * softplus(-x) + (1 - y) * softplus(x),
        ANY,
        UNIT,
    ),
    row("F.binary_cross_entropy_with_logits(x, x * 0, reduction='none')", softplus),
    row("F.kl_div(x, y, reduction='none')", lambda x, y: y * (mp.log(y) - x), {"high": 0}, UNIT),
    row(
        "F.kl_div(x, y, reduction='none', log_target=True)",
        lambda x, y: exp(y) * (y - x),
        {"high": 0},
        between(-80, 0),
    ),
    row(
        "by_rows(lambda x: F.cross_entropy(x, t.tensor(0)), x)",
        lambda x: -log_softmax(x)[0],
        VECTOR,
        **SATURATED,
    ),
    row(
        "by_rows(lambda x: F.nll_loss(x[:, None], t.tensor([0, 0, 0])), x)",
        lambda x: -mean(x),
        VECTOR,
    ),
    row("F.soft_margin_loss(x, t.ones_like(x), reduction='none')", lambda x: softplus(-x)),
    row(
        "F.cosine_embedding_loss(x, y, t.ones(len(x)), reduction='none')",
        lambda x, y: 1 - cosine(x, y, 1e-12),
        VECTOR,
        VECTOR,
        order=1,
        beside=1,
        **INNER,
    ),
    row("F.pairwise_distance(x, y, eps=0)", lambda x, y: norm(minus(x, y)), VECTOR, VECTOR),
]


def function_of(row):
    names = ", ".join("xyz"[: len(row.domains)])
    return eval(f"lambda {names}: {row.expression}", NAMES)


def inputs_of(row, dtype, count, seed=0):
    """float16 is computed in float32, and so has all of its range whatever the row's `reach`."""
    reach = 1 if dtype is wengert.float16 else row.reach
    inputs = [points(dtype, count, seed=seed + i, **each) for i, each in enumerate(row.domains)]
    return [x.sign() * x.abs() ** reach for x in inputs]


ROWS = POINTWISE + COMPLEX + SPECIAL + REDUCTIONS + NORMALIZATIONS + ACTIVATIONS + LOSSES
