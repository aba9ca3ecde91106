"""What each primitive is called in a formula. One that has no plain name has no formula."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wengert._core.op import Op
from wengert._core.shapes import Array, Shape
from wengert._explain.formulas import algebra, tensors
from wengert._explain.formulas.algebra import ONE, ZERO, Expr, add, call, multiply, number
from wengert._explain.text.symbols import index_text, key_text, view_key
from wengert._prims.linalg import determinants, matmul, solves
from wengert._prims.nn import normalization
from wengert._prims.pointwise import activations, arithmetic, complex as complexes, math as maths
from wengert._prims.reduce import cumulative, reductions
from wengert._prims.shape import copies, views
from wengert._prims.shape.as_strided import as_strided
from wengert._prims.special import gamma_erf, normal_cdf

_TWO = number(2)
OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_COMPARISONS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}


def _exp(x: Expr) -> Expr:
    if x.head == "log_softmax":
        dims = (dict(x.detail).get("dim", len(x.shape) - 1),)
        return _softmax(activations.softmax, x.args[0], dims)
    return ONE if x == ZERO else call("exp", np.exp, x)


def _softmax(op: Op, x: Expr, dims: Shape) -> Expr:
    keywords = {} if dims == (len(x.shape) - 1,) else {"dim": dims[0] if len(dims) == 1 else dims}
    return call(op.name, lambda values: op.kernel(values, dims), x, **keywords)


def compared(sign: str, a: Expr, b: Expr) -> Expr:
    if sign == "!=" and a.head == "relu" and b == ZERO:
        return compared(">", a.args[0], b)
    return call(sign, _COMPARISONS[sign], a, b)


def negation(x: Expr) -> Expr:
    if x.head in OPPOSITES:
        return compared(OPPOSITES[x.head], *x.args)
    return algebra.subtract(ONE, x)


def _either(a: Expr, b: Expr) -> Expr:
    if ZERO in (a, b) or ONE in (a, b):
        return ONE if ONE in (a, b) else add(a, b)
    return call("|", np.logical_or, a, b)


# Each takes the operands, and then the params as numbers.
_ELEMENTWISE: dict[Op, Callable[..., Expr]] = {
    arithmetic.add: add,
    arithmetic.sub: algebra.subtract,
    arithmetic.mul: tensors.elementwise_product,
    arithmetic.div: algebra.divide,
    arithmetic.neg: algebra.negative,
    arithmetic.part_of_span: lambda a, b, weight: multiply(algebra.subtract(b, a), weight),
    arithmetic.floor_divide: lambda a, b: call("floor", np.floor, algebra.divide(a, b)),
    arithmetic.trunc_divide: lambda a, b: call("trunc", np.trunc, algebra.divide(a, b)),
    arithmetic.bitwise_not: negation,
    arithmetic.bitwise_and: multiply,
    arithmetic.bitwise_or: _either,
    arithmetic.keep: multiply,
    arithmetic.where: lambda mask, a, b: add(multiply(a, mask), multiply(b, negation(mask))),
    maths.pow_tensor: algebra.power,
    maths.power: algebra.power,
    maths.sqrt: algebra.square_root,
    maths.rsqrt: lambda x: algebra.power(x, number(-0.5)),
    maths.reciprocal: lambda x: algebra.divide(ONE, x),
    maths.one_minus_square: lambda x: algebra.subtract(ONE, algebra.power(x, _TWO)),
    maths.hypot: lambda a, b: algebra.square_root(add(*[algebra.power(x, _TWO) for x in (a, b)])),
    maths.exp: _exp,
    maths.exp2: lambda x: algebra.power(_TWO, x),
    maths.expm1: lambda x: algebra.subtract(_exp(x), ONE),
    maths.log: algebra.logarithm,
    maths.log1p: lambda x: algebra.logarithm(add(ONE, x)),
    maths.sine_ratio: lambda x: algebra.divide(call("sin", np.sin, x), x),
    complexes.conjugate: lambda x: x.args[0] if x.head == "conj" else call("conj", np.conj, x),
}
for _op in (
    arithmetic.lt,
    arithmetic.le,
    arithmetic.gt,
    arithmetic.ge,
    arithmetic.eq,
    arithmetic.ne,
):
    _ELEMENTWISE[_op] = functools.partial(compared, _op.symbol or "")

# These read as calls, by the name of the public function.
_FUNCTIONS: dict[Op, str] = {
    op: op.name
    for op in (
        *(maths.sin, maths.cos, maths.tan, maths.sinh, maths.cosh, maths.tanh),
        *(maths.asin, maths.acos, maths.atan, maths.asinh, maths.acosh, maths.atanh, maths.atan2),
        *(maths.log2, maths.log10, maths.sigmoid, maths.logistic, activations.relu),
        *(arithmetic.sign, arithmetic.absolute, arithmetic.floor, arithmetic.ceil),
        *(arithmetic.rint, arithmetic.trunc, arithmetic.maximum, arithmetic.minimum),
        *(gamma_erf.erf, gamma_erf.erfc, gamma_erf.erfinv, gamma_erf.erfcx),
        *(gamma_erf.ndtr, gamma_erf.ndtri, gamma_erf.lgamma, gamma_erf.digamma),
    )
} | {
    arithmetic.clamp_min: "maximum",
    arithmetic.clamp_max: "minimum",
    complexes.modulus: "abs",
    normal_cdf.normal_cdf: "ndtr",
}
_REDUCTIONS: dict[Op, tuple[str, Callable[..., Any]]] = {
    reductions.mean: ("mean", np.mean),
    reductions.amax: ("amax", np.max),
    reductions.largest: ("amax", np.max),
    reductions.amin: ("amin", np.min),
    reductions.smallest: ("amin", np.min),
}
_SOFTMAXES = (activations.softmax, activations.log_softmax, reductions.shares)
_PRODUCTS = (matmul.matmul, matmul.matrix_vector, matmul.dot)


def applied(
    op: Op, operands: Sequence[Expr], params: tuple[Any, ...], shapes: Sequence[Shape], out: Array
) -> Expr | None:
    """`shapes` are those of the operands as tensors, and `out` is the result."""
    op, x = op.primitive, operands[0]
    if op.is_identity:
        return x if op is not copies.integer_cast and _is_real(x, out) else None
    if op in _ELEMENTWISE:
        if not all(isinstance(param, (int, float)) for param in params):
            return None
        return _ELEMENTWISE[op](*map(tensors.trimmed, operands), *map(algebra.constant, params))
    if op in _FUNCTIONS:
        return _folded(call(_FUNCTIONS[op], op.kernel, *map(tensors.trimmed, operands)))
    if op is gamma_erf.polygamma:
        return call("polygamma", lambda _, v: op.kernel(v, *params), number(params[0]), x)
    if op is reductions.sum_over:
        return tensors.total(tensors.trimmed(x), shapes[0], *params)
    if op.moves_elements and len(operands) == 1 and not tensors.trimmed(x).shape:
        return tensors.trimmed(x)
    whole = [tensors.reshape(each, shape) for each, shape in zip(operands, shapes, strict=True)]
    return _structured(op, whole, params, out)


def _is_real(x: Expr, out: Array) -> bool:
    """Whether a cast keeps the value, which that of a complex number to a real one does not."""
    return out.dtype.kind == "c" or x.value.dtype.kind != "c"


def _folded(x: Expr) -> Expr:
    """sign(-3) is -1, but sin(3) says more than 0.14112 does."""
    if not (all(arg.is_number for arg in x.args) and math.isfinite(x.value)):
        return x
    plain = algebra.constant(float(x.value))
    return plain if plain.is_number and len(str(plain.detail)) < 6 else x


def _structured(op: Op, operands: list[Expr], params: tuple[Any, ...], out: Array) -> Expr | None:
    x = operands[0]
    if op in _PRODUCTS:
        return tensors.matmul(*operands)
    if op is matmul.linear:
        return add(tensors.matmul(operands[1], tensors.permute(operands[2], (1, 0))), x)
    if op is views.permute:
        return tensors.permute(x, *params)
    if op.moves_elements and _keeps_order(op, x, out):
        return tensors.reshape(x, out.shape)
    if op in (views.subscript, as_strided):
        return _indexed(op, x, params)
    if op in _REDUCTIONS:
        return tensors.reduction(*_REDUCTIONS[op], x, *params)
    if op is normalization.centre:
        return tensors.centred(x, *params)
    if op in _SOFTMAXES:
        return _softmax(op, x, *params)
    if op in (copies.flip, cumulative.cumsum):
        keywords = dict(zip(op.param_names, params, strict=True))
        return tensors.linear(
            lambda y: call(op.name, lambda v: op.kernel(v, *params), y, **keywords), x
        )
    if op is determinants.cofactors:
        inverse = call("inverse", _inverse, x)
        order = (*range(out.ndim - 2), out.ndim - 1, out.ndim - 2)
        return multiply(call("det", np.linalg.det, x), tensors.permute(inverse, order))
    return call("inverse", _inverse, x) if op is solves.inverse else None


def _inverse(matrix: Array) -> Any:
    """It never raises. Where there is no inverse, the formula just fails its check."""
    return np.linalg.pinv(np.where(np.isfinite(matrix), matrix, 0))


def _keeps_order(op: Op, x: Expr, out: Array) -> bool:
    return op is views.reshape or (op is views.subscript and out.size == math.prod(x.shape))


def _indexed(op: Op, x: Expr, params: tuple[Any, ...]) -> Expr | None:
    key = view_key(*params) if op is as_strided else key_text([*map(index_text, params[0])])
    if key is None:
        return None

    def select(values: Array) -> Any:
        laid_out = values if op is views.subscript else copies.clone(values, params[0].base_strides)
        return op.kernel(laid_out, *params)

    return tensors.linear(lambda y: call("getitem", select, y, key=key), x)


def selection(whole: Expr, part: Array) -> Expr | None:
    """`whole[i]` or `whole[:, i]`, if that is the part. The elements of `whole` must differ."""
    places = np.argwhere(whole.value == part.flat[0]).tolist() if part.size else []
    for dim, index in enumerate(places[0] if places else ()):
        key: Any = (*[slice(None)] * dim, index, ...)
        if np.array_equal(whole.value[key], part):
            return _indexed(views.subscript, whole, (key,))
    return None


def onehot(labels: Expr, out: Array) -> Expr:
    """`labels` have a last dim of 1, or are one number."""
    labels = tensors.trimmed(labels)
    if labels.shape:
        labels = tensors.reshape(labels, out.shape[:-1])
    return call("onehot", lambda v: v[..., None] == np.arange(out.shape[-1]), labels)


def has_name(op: Op) -> bool:
    return op in _FUNCTIONS or op in _REDUCTIONS or op in (*_SOFTMAXES, normalization.centre)
