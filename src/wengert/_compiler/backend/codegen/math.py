"""Elementary functions on vectors: a reduction of the argument, a polynomial, and special values.

Each is within 4 ulp of the true value, with or without fused multiply-add.
"""

from __future__ import annotations

import decimal
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from wengert._compiler.backend.codegen.builder import Term, Variable
from wengert._compiler.backend.codegen.coefficients import LN2_PARTS, PI_PARTS, POLYNOMIALS
from wengert._compiler.ir import Opcode


class Format(NamedTuple):
    integer: str
    fraction_bits: int
    bias: int
    exp_range: tuple[float, float]  # beyond it, exp rounds to 0 or overflows
    tanh_limit: float  # beyond it, tanh rounds to 1, and so does -expm1(-2x)
    erf_limit: float


FORMATS = {
    "float": Format("i32", 23, 127, (-104.0, 89.0), 10.0, 4.0),
    "double": Format("i64", 52, 1023, (-746.0, 710.0), 20.0, 6.0),
}
# Up to here, a multiple of each of the leading PI_PARTS is exact.
LARGEST_REDUCED_ANGLE = 2.0**20
# A float64 power multiplies the error of a logarithm by its exponent.
LARGEST_INLINE_EXPONENT = 16


def _bits(x: Term) -> Term:
    return x.convert("bitcast", FORMATS[x.element].integer)


def _polynomial(name: str, x: Term) -> Term:
    return _evaluated(POLYNOMIALS[name, x.element], x)


def _evaluated(coefficients: Sequence[float], x: Term) -> Term:
    if len(coefficients) < 8:
        return _horner(coefficients, x)
    # Two chains of half the length keep more of the CPU busy.
    square = x * x
    return _horner(coefficients[1::2], square).multiply_add(x, _horner(coefficients[::2], square))


def _horner(coefficients: Sequence[float], x: Term) -> Term:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.multiply_add(x, coefficient)
    return total


def _reduced_expm1(x: Term, added: int) -> tuple[Term, Term]:
    """For x = n ln 2 + r: expm1(r), and an integer whose low bits are n + added."""
    # Adding this pushes the fraction out of the number, which rounds it.
    shifter = 1.5 * 2.0 ** FORMATS[x.element].fraction_bits + added
    shifted = x.multiply_add(1 / math.log(2), shifter)
    n = shifted - shifter
    for part in LN2_PARTS[x.element]:
        x = n.multiply_add(-part, x)
    return (x * x).multiply_add(_polynomial("exp", x), x), _bits(shifted)


def _power_of_two(biased_exponent: Term, like: Term) -> Term:
    return (biased_exponent << FORMATS[like.element].fraction_bits).convert("bitcast", like.element)


def exp(x: Term) -> Term:
    form = FORMATS[x.element]
    bounded = x.at_least(form.exp_range[0]).at_most(form.exp_range[1])
    fraction, exponent = _reduced_expm1(bounded, 2 * form.bias)
    # Scaling in two steps reaches the subnormals and infinity.
    half = exponent.binary("lshr", 1)
    scale = _power_of_two(half, x)
    return fraction.multiply_add(scale, scale) * _power_of_two(exponent - half, x)


def expm1(x: Term) -> Term:
    form = FORMATS[x.element]
    bounded = x.at_least(-2 * form.tanh_limit).at_most(form.exp_range[1])
    fraction, exponent = _reduced_expm1(bounded, form.bias - 1)
    half_scale = _power_of_two(exponent, x)  # the whole one may overflow where the result does not
    result = fraction.multiply_add(half_scale, half_scale - 0.5) * 2
    return (x.intrinsic("fabs") < 2.0**-60).select(x, result)


def tanh(x: Term) -> Term:
    form = FORMATS[x.element]
    size = x.intrinsic("fabs").at_most(form.tanh_limit)
    fraction, exponent = _reduced_expm1(size + size, form.bias)
    scale = _power_of_two(exponent, x)
    grown = fraction.multiply_add(scale, scale - 1)
    return (grown / (grown + 2)).intrinsic("copysign", x)


def _split_for_log(x: Term, exponent_excess: Term | float) -> tuple[Term, Term]:
    """The n and f of x = 2^n (1 + f), with 1 + f within a factor of sqrt 2 of 1."""
    form = FORMATS[x.element]
    unit = 1 << form.fraction_bits
    lowest = round(math.sqrt(2) * unit) - unit  # the fraction bits at which n steps up
    moved = _bits(x) + (unit - lowest)
    f = ((moved & unit - 1) + ((form.bias - 1) * unit + lowest)).convert("bitcast", x.element) - 1
    # The biased exponent becomes the low bits of a float whose last place is 1.
    exponent = moved.binary("lshr", form.fraction_bits) | (form.bias + form.fraction_bits) * unit
    return exponent.convert("bitcast", x.element) - exponent_excess, f


def _log_of_normal(x: Term, exponent_excess: Term | float, correction: Term | None = None) -> Term:
    n, f = _split_for_log(x, exponent_excess)
    # log(1 + f) = 2 atanh(s), and 2 s = f - s f.
    s = f / (f + 2)
    square = s * s
    high, low = LN2_PARTS[x.element]
    small = n * low if correction is None else n.multiply_add(low, correction)
    small = s.multiply_add(square.multiply_add(_polynomial("log", square), -f), small)
    return n.multiply_add(high, f + small)


def _with_log_limits(x: Term, result: Term) -> Term:
    outside = x.compare("oeq", 0).select(x.like(-math.inf), math.nan)
    return (x > 0).select((x < math.inf).select(result, x), outside)


def _normalized(x: Term) -> tuple[Term, Term]:
    """The arguments of `_split_for_log` for an x that may be subnormal."""
    form = FORMATS[x.element]
    excess = 2.0**form.fraction_bits + form.bias
    subnormal = x < 2.0 ** (1 - form.bias)
    normal = subnormal.select(x * 2.0**form.fraction_bits, x)
    return normal, subnormal.select(x.like(excess + form.fraction_bits), excess)


def log(x: Term) -> Term:
    return _with_log_limits(x, _log_of_normal(*_normalized(x)))


def _log_to_base(x: Term, base: int) -> Term:
    """The exponent's share is kept apart, so that whole powers of the base come out exactly."""
    n, f = _split_for_log(*_normalized(x))
    s = f / (f + 2)
    square = s * s
    natural = s.multiply_add(square.multiply_add(_polynomial("log", square), -f), f)
    with decimal.localcontext(prec=40):
        inverse = 1 / decimal.Decimal(base).ln()
        high = round(math.log(2, base) * 2**12) / 2**12  # its product with n is exact
        low = float(decimal.Decimal(2).ln() * inverse - decimal.Decimal(high)) if base != 2 else 0
    return _with_log_limits(x, n.multiply_add(high, natural.multiply_add(float(inverse), n * low)))


def log1p(x: Term) -> Term:
    form = FORMATS[x.element]
    rounded = x + 1
    lost = (x - (rounded - 1)) / rounded
    result = _log_of_normal(rounded, 2.0**form.fraction_bits + form.bias, lost)
    return rounded.compare("oeq", 1).select(x, _with_log_limits(rounded, result))


def _sine(x: Term, name: str) -> Term:
    """sin(x) = ±sin(x - n pi), and cos(x) = ±sin(x - (n - 1/2) pi). The reduction is in double."""
    size = x.intrinsic("fabs")
    angle, shifter = size.convert("fpext", "double"), 1.5 * 2.0**52
    if name == "sin":
        shifted = angle.multiply_add(1 / math.pi, shifter)
        turns = shifted - shifter
    else:
        shifted = angle.multiply_add(1 / math.pi, 0.5) + shifter
        turns = shifted - shifter - 0.5
    for part in PI_PARTS[x.element]:
        angle = turns.multiply_add(-part, angle)
    r = angle.convert("fptrunc", x.element)
    square = r * r
    value = _bits((r * square).multiply_add(_polynomial("sin", square), r))
    sign_bit = int(value.element[1:]) - 1
    value ^= _bits(shifted).convert("trunc", value.element) << sign_bit
    if name == "sin":
        value ^= _bits(x) ^ _bits(size)
    return _mended(value.convert("bitcast", x.element), size > LARGEST_REDUCED_ANGLE, name, x)


def c_name(function: str, x: Term) -> str:
    """The name of the C library's function for x's type."""
    return f"{function}f" if x.element == "float" else function


def any_lane(condition: Term) -> Term:
    lanes = condition.lanes
    return condition.code.let(f"i{lanes}", 1, f"bitcast {condition} to i{lanes}").compare("ne", 0)


def _mended(value: Term, unusual: Term, function: str, *arguments: Term) -> Term:
    """The value, with what the C library's function gives in the unusual lanes."""
    code, lanes, result = value.code, value.lanes, Variable(value)
    with code.only_if(any_lane(unusual), [result]), code.loop(lanes, [result]) as lane:
        first, *others = (argument.lane(lane) for argument in arguments)
        mended = result.value.with_lane(lane, first.call(c_name(function, first), *others))
        result.value = unusual.select(mended, result.value)
    return result.value


def _leading(x: Term) -> Term:
    """The first 26 bits of a double. A product of two such numbers is exact."""
    return (_bits(x) & -(1 << 27)).convert("bitcast", x.element)


def _log_in_two(x: Term) -> tuple[Term, Term]:
    """The logarithm of a normal double, as 26 bits and the rest."""
    n, f = _split_for_log(x, 2.0**52 + FORMATS["double"].bias)
    inverse, divisor = x.like(1) / (f + 2), _leading(f + 2)
    s_high = _leading(f * inverse)
    s_low = (f - s_high * divisor - s_high * (f - (divisor - 2))) * inverse
    s = s_high + s_low
    square = s * s
    whole, ln2_rest = n * LN2_PARTS["double"][0], n * LN2_PARTS["double"][1]
    small = (s * square).multiply_add(_polynomial("log", square), s_low.multiply_add(2, ln2_rest))
    high = _leading(whole + s_high * 2 + small)
    return high, small - (high - whole - s_high * 2)


def _double_power(x: Term, y: Term) -> tuple[Term, Term]:
    """The power for x >= 0, and the lanes where it is valid. Only the last sum loses digits."""
    form, (high, low), y_high = FORMATS["double"], _log_in_two(x), _leading(y)
    exact, rest = y_high * high, (y - y_high).multiply_add(high, y * low)
    shifter = 1.5 * 2.0**form.fraction_bits + form.bias
    shifted = (exact + rest).multiply_add(1 / math.log(2), shifter)
    n = shifted - shifter
    r_high = n.multiply_add(-LN2_PARTS["double"][0], exact)
    r_low = n.multiply_add(-LN2_PARTS["double"][1], rest)
    r = r_high + r_low
    lost, first = r_low - (r - r_high), r + 1
    small = (r * r).multiply_add(_polynomial("exp", r), lost.multiply_add(first, r - (first - 1)))
    value = (first + small) * _power_of_two(_bits(shifted), x)
    is_normal = (x > 2.0 ** (1 - form.bias)) & (x < math.inf) & (exact.intrinsic("fabs") < 700)
    is_zero = x.compare("oeq", 0) & (y > 0)
    holds = (is_normal & (y.intrinsic("fabs") < LARGEST_INLINE_EXPONENT)) | is_zero
    return is_zero.select(x, value), holds


def power(x: Term, y: Term) -> Term:
    """A power that the dtype can hold comes out exactly. float32 goes by way of float64."""
    size = x.intrinsic("fabs")
    if x.element == "double":
        value, holds = _double_power(size, y)
    else:
        logarithm = log(size.convert("fpext", "double"))
        value = exp(logarithm * y.convert("fpext", "double")).convert("fptrunc", "float")
        holds = value.compare("ord", value)
    is_whole = y.intrinsic("trunc").compare("oeq", y)
    is_odd = is_whole & ((y * 0.5).intrinsic("trunc") * 2).compare("one", y)
    value = is_odd.select(value.intrinsic("copysign", x), value)
    value = y.compare("oeq", 0).select(value.like(1), value)
    unusual = ~holds | ((x < 0) & ~is_whole)
    return _mended(value, unusual, "pow", x, y)


def erf(x: Term) -> Term:
    form = FORMATS[x.element]
    size = x.intrinsic("fabs").at_most(form.erf_limit)
    near = size.multiply_add(_polynomial("erf", size * size), size)
    fraction, exponent = _reduced_expm1(_polynomial("log_erfc", size - 1), form.bias)
    scale = _power_of_two(exponent, x)
    far = (-fraction).multiply_add(scale, x.like(1) - scale)
    return (size > 1).select(far, near).intrinsic("copysign", x)


def arctan2(y: Term, x: Term) -> Term:
    """By symmetries, the angle becomes one of at most pi / 8, for which Taylor's series serves."""
    rise, run = y.intrinsic("fabs"), x.intrinsic("fabs")
    is_steep = rise > run
    slope = is_steep.select(run, rise) / is_steep.select(rise, run)
    slope = rise.compare("oeq", run).select((rise > 0).select(x.like(1), 0), slope)
    is_turned = slope > math.tan(math.pi / 8)
    r = is_turned.select((slope - 1) / (slope + 1), slope)
    terms = [(-1) ** k / (2 * k + 1) for k in range(1, 10 if x.element == "float" else 21)]
    angle = (r * r * r).multiply_add(_evaluated(terms, r * r), r)
    angle = is_turned.select(angle + math.pi / 4, angle)
    angle = is_steep.select(x.like(math.pi / 2) - angle, angle)
    return (_bits(x) < 0).select(x.like(math.pi) - angle, angle).intrinsic("copysign", y)


def nextafter(x: Term, target: Term) -> Term:
    grows = (x < target) ^ (x < 0)
    moved = grows.select(_bits(x) + 1, _bits(x) - 1).convert("bitcast", x.element)
    least = _bits(x).like(1).convert("bitcast", x.element).intrinsic("copysign", target)
    moved = x.compare("oeq", target).select(target, x.compare("oeq", 0).select(least, moved))
    return x.compare("uno", target).select(x + target, moved)


FUNCTIONS: dict[Opcode, Callable[..., Term]] = {
    Opcode.ARCTAN2: arctan2,
    Opcode.LOG2: lambda x: _log_to_base(x, 2),
    Opcode.LOG10: lambda x: _log_to_base(x, 10),
    Opcode.EXP: exp,
    Opcode.EXPM1: expm1,
    Opcode.TANH: tanh,
    Opcode.LOG: log,
    Opcode.LOG1P: log1p,
    Opcode.SIN: lambda x: _sine(x, "sin"),
    Opcode.COS: lambda x: _sine(x, "cos"),
    Opcode.ERF: erf,
}
