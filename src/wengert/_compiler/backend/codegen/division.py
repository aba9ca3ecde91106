"""Remainders, floored quotients, common divisors and shifts, with NumPy's results to the bit."""

from __future__ import annotations

from collections.abc import Callable

from wengert._compiler.backend.codegen.builder import Term, Variable
from wengert._compiler.backend.codegen.math import any_lane
from wengert._compiler.ir import Opcode


def _is_zero(x: Term) -> Term:
    return x.compare("oeq" if x.is_float else "eq", 0)


def fmod(x: Term, y: Term, is_signed: bool) -> Term:
    if x.is_float:
        return x.binary("frem", y)
    # A CPU traps on these divisors, the second only below the least integer. 1 leaves 0 as well.
    traps = _is_zero(y) | y.compare("eq", -1) if is_signed else _is_zero(y)
    return x.binary("srem" if is_signed else "urem", traps.select(y.like(1), y))


def _has_wrong_sign(rest: Term, y: Term) -> Term:
    return ~_is_zero(rest) & ((rest < 0) ^ (y < 0))


def remainder(x: Term, y: Term, is_signed: bool) -> Term:
    rest = fmod(x, y, is_signed)
    if not is_signed:
        return rest
    result = _has_wrong_sign(rest, y).select(rest + y, rest)
    return _is_zero(rest).select(rest.intrinsic("copysign", y), result) if x.is_float else result


def floor_divide(x: Term, y: Term, is_signed: bool) -> Term:
    if x.is_float:
        return _floored_floats(x, y)
    if not is_signed:
        return _is_zero(y).select(y, x.binary("udiv", _is_zero(y).select(y.like(1), y)))
    traps = _is_zero(y) | y.compare("eq", -1)
    safe = traps.select(y.like(1), y)
    quotient = x.binary("sdiv", safe)
    is_high = _has_wrong_sign(x - quotient * safe, y)
    return traps.select(x * y, is_high.select(quotient - 1, quotient))


def _floored_floats(x: Term, y: Term) -> Term:
    """The quotient that goes with the remainder. `floor(x / y)` may have been rounded up to it."""
    rest, plain = x.binary("frem", y), x / y
    nearly = (x - rest) / y
    nearly = _has_wrong_sign(rest, y).select(nearly - 1, nearly)
    below = nearly.intrinsic("floor")
    whole = (nearly - below > 0.5).select(below + 1, below)
    return _is_zero(y).select(plain, whole.intrinsic("copysign", plain))


def gcd(x: Term, y: Term, is_signed: bool) -> Term:
    """Euclid's algorithm, until every lane is done."""
    larger, smaller = (Variable((z < 0).select(-z, z) if is_signed else z) for z in (x, y))
    with x.code.loop(lambda: any_lane(~_is_zero(smaller.value)), [larger, smaller]):
        rest = fmod(larger.value, smaller.value, is_signed=False)
        larger.value = _is_zero(smaller.value).select(larger.value, smaller.value)
        smaller.value = rest
    return larger.value


def _shifted(instruction: str, x: Term, count: Term, beyond: Term | int) -> Term:
    return count.compare("ult", int(x.element[1:])).select(x.binary(instruction, count), beyond)


def left_shift(x: Term, count: Term, is_signed: bool) -> Term:
    return _shifted("shl", x, count, 0)


def right_shift(x: Term, count: Term, is_signed: bool) -> Term:
    if is_signed:
        return _shifted("ashr", x, count, (x < 0).select(x.like(-1), 0))
    return _shifted("lshr", x, count, 0)


FUNCTIONS: dict[Opcode, Callable[[Term, Term, bool], Term]] = {
    Opcode.FMOD: fmod,
    Opcode.REMAINDER: remainder,
    Opcode.FLOOR_DIVIDE: floor_divide,
    Opcode.GCD: gcd,
    Opcode.LEFT_SHIFT: left_shift,
    Opcode.RIGHT_SHIFT: right_shift,
}
