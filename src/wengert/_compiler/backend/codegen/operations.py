"""The instructions of each pointwise op, for scalars and vectors alike."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from wengert._compiler.backend.codegen import math as elementary
from wengert._compiler.backend.codegen.builder import Term, register_type
from wengert._compiler.backend.passes.nodes import DType

_ANY_NUMBER: dict[str, Callable[..., Term]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_not": lambda x: x ^ -1,
    "where": Term.select,
    "copy": lambda x: x,
}
_ON_BOOL = {"add": "or", "maximum": "or", "mul": "and", "minimum": "and"}
_INTRINSICS = {name: name for name in ("sqrt", "floor", "ceil", "trunc", "pow")} | {"round": "rint"}
_COMPARISONS = frozenset({"eq", "ne", "lt", "le", "gt", "ge"})


def apply(op: str, operands: Sequence[Term], source: DType, result: DType) -> Term:
    """`source` is the dtype of the last operand."""
    x = operands[0]
    if source.kind == "b" and op in _ON_BOOL:
        return x.binary(_ON_BOOL[op], operands[1])
    if op in _ANY_NUMBER:
        return _ANY_NUMBER[op](*operands)
    if op in _COMPARISONS:
        return _compare(op, x, operands[1], source)
    if op == "pow" and x.lanes > 1:
        return elementary.power(x, operands[1])
    if op in _INTRINSICS:
        return x.intrinsic(_INTRINSICS[op], *operands[1:])
    if op in ("maximum", "minimum"):
        chosen = _compare("gt" if op == "maximum" else "lt", x, operands[1], source)
        extreme = chosen.select(x, operands[1])
        return x.compare("uno", x).select(x, extreme) if x.is_float else extreme
    if op == "cast":
        return _cast(x, source, result)
    if op == "abs":
        if x.is_float:
            return x.intrinsic("fabs")
        return x if source.kind == "u" else (x < 0).select(-x, x)
    if op == "sign":
        negative = _compare("lt", x, x.like(0), source).select(x.like(-1), 0)
        return _compare("gt", x, x.like(0), source).select(x.like(1), negative)
    if x.lanes == 1:
        # One call to the C library compiles faster than the inline code, and runs as fast.
        return x.call(op + "f" * (x.element == "float"))
    return elementary.FUNCTIONS[op](x)


def identity(op: str, dtype: DType) -> float:
    """The number that `op` leaves every other unchanged with."""
    if op in ("add", "mul"):
        return -0.0 if op == "add" else 1
    if dtype.kind == "b":
        return op == "minimum"
    if dtype.kind == "f":
        return math.inf if op == "minimum" else -math.inf
    return np.iinfo(dtype).max if op == "minimum" else np.iinfo(dtype).min


def _compare(op: str, x: Term, y: Term, dtype: DType) -> Term:
    if dtype.kind == "f":
        return x.compare("une" if op == "ne" else f"o{op}", y)
    signedness = "" if op in ("eq", "ne") else "s" if dtype.kind == "i" else "u"
    return x.compare(signedness + op, y)


def _cast(x: Term, source: DType, result: DType) -> Term:
    element, wider = register_type(result), result.itemsize > source.itemsize
    if result.kind == "b":
        return _compare("ne", x, x.like(0), source)
    if source.kind == result.kind == "f":
        return x.convert("fpext" if wider else "fptrunc", element)
    if result.kind == "f":
        return x.convert("sitofp" if source.kind == "i" else "uitofp", element)
    if source.kind == "f":
        # LLVM leaves NaN and overflow undefined. They get what NumPy gives them on x86.
        bits = max(32, 8 * result.itemsize)
        fits = x.intrinsic("fabs") < 2.0 ** (bits - 1)
        whole = fits.select(x.convert("fptosi", f"i{bits}"), -(2 ** (bits - 1)))
        return whole.convert("trunc", element)
    if wider or source.kind == "b":
        return x.convert("sext" if source.kind == "i" else "zext", element)
    return x.convert("trunc", element)
