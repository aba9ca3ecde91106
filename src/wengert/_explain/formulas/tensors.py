"""Expressions of tensors: reshapes, sums and matrix products, with the reshapes kept few."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from wengert._core.shapes import Shape, padded
from wengert._explain.formulas.algebra import (
    ONE,
    ZERO,
    Expr,
    call,
    factors_of,
    multiply,
    number,
    subtract,
)


def _apart(x: Expr) -> tuple[Expr, Expr]:
    """The factors that are single numbers, which a linear map passes, and the others."""
    coefficient, factors = factors_of(x)
    singles = [factor for factor in factors if not factor.shape]
    return multiply(number(coefficient), *singles), multiply(*[f for f in factors if f.shape])


def linear(function: Callable[[Expr], Expr], x: Expr) -> Expr:
    scale, rest = _apart(x)
    return function(x) if rest == ONE else multiply(scale, function(rest))


def reshape(x: Expr, shape: Shape) -> Expr:
    """`x` with exactly that shape. It must have as many elements, or broadcast to it."""
    if x.head == "reshape" and math.prod(x.shape) == math.prod(shape):
        x = x.args[0]
    if x.shape == shape:
        return x
    if x.head == "sum" and tuple(n for n in x.shape if n != 1) == shape:
        dims = np.atleast_1d(dict(x.detail).get("dim", ())).tolist()
        if len(dims) + len(shape) == len(x.shape):
            return reduction("sum", np.sum, x.args[0], tuple(dims), keep=False)
    if math.prod(x.shape) != math.prod(shape):
        return call("expand", lambda v: np.broadcast_to(v, shape), x, shape=shape)
    return linear(lambda y: call("reshape", lambda v: v.reshape(shape), y, shape=shape), x)


def trimmed(x: Expr) -> Expr:
    """`x` without what broadcasting would supply anyway."""
    if x.head == "*":
        return multiply(*map(trimmed, x.args))
    if x.head == "expand":
        return trimmed(x.args[0])
    if x.head != "reshape" or len(x.args[0].shape) > len(x.shape):
        return x
    return x.args[0] if padded(x.args[0].shape, len(x.shape)) == x.shape else x


def permute(x: Expr, order: Shape) -> Expr:
    if x.head == "permute":
        before = dict(x.detail)["order"]
        x, order = x.args[0], tuple(before[dim] for dim in order)
    long_dims = [dim for dim in order if x.shape[dim] != 1]
    if order == tuple(sorted(order)) or (x.head == "reshape" and long_dims == sorted(long_dims)):
        return reshape(x, tuple(x.shape[dim] for dim in order))
    if x.head == "outer":
        return outer(*x.args[::-1])
    if x.head == "@" and all(len(arg.shape) == 2 for arg in x.args):
        return matmul(*[permute(arg, order) for arg in x.args[::-1]])
    return linear(lambda y: call("permute", lambda v: v.transpose(order), y, order=order), x)


def _vector_in(x: Expr) -> Expr | None:
    """The vector that a row or a column was made from."""
    is_line = x.head == "reshape" and len(x.shape) <= 2 and len(x.args[0].shape) == 1
    return x.args[0] if is_line and x.args[0].shape[0] in x.shape else None


def outer(a: Expr, b: Expr) -> Expr:
    return call("outer", np.outer, a, b)


def elementwise_product(a: Expr, b: Expr) -> Expr:
    for column, row in ((a, b), (b, a)):
        vector = _vector_in(column)
        if vector is not None and column.shape[1:] == (1,) and len(row.shape) == 1:
            return outer(vector, row)
    return multiply(a, b)


def matmul(a: Expr, b: Expr) -> Expr:
    if ZERO in (trimmed(a), trimmed(b)):
        return ZERO
    shape = (*a.shape[:-1], b.shape[-1])  # if b is a matrix
    (scale_a, rest_a), (scale_b, rest_b) = _apart(a), _apart(b)
    if a.shape[-1] == 1 and len(a.shape) == len(b.shape) == 2:
        left, right = _vector_in(rest_a), _vector_in(rest_b)
        if left is not None and right is not None:
            return multiply(scale_a, scale_b, outer(left, right))
        if a.is_single or b.is_single:
            return reshape(multiply(trimmed(a), trimmed(b)), shape)
    if ONE not in (rest_a, rest_b) and (scale_a, scale_b) != (ONE, ONE):
        return multiply(scale_a, scale_b, matmul(rest_a, rest_b))
    if a.head == "reshape" and len(b.shape) == 2 and a.args[0].shape[-1:] == a.shape[-1:]:
        return reshape(matmul(a.args[0], b), shape)
    if len(a.shape) == 2 and b.shape[1:] == (1,) and (column := _vector_in(b)) is not None:
        return reshape(matmul(a, column), shape)
    return call("@", np.matmul, a, b)


def reduction(head: str, function: Callable[..., object], x: Expr, dims: Shape, keep: bool) -> Expr:
    """`function` is like `np.sum`. Leading dims are not kept, since they would broadcast."""
    keep = keep and dims != tuple(range(len(dims)))
    keywords: dict[str, object] = {}
    if len(dims) < len(x.shape):
        keywords["dim"] = dims[0] if len(dims) == 1 else dims
    if keep:
        keywords["keepdim"] = True
    return call(head, lambda v: function(v, axis=dims, keepdims=keep), x, **keywords)


def centred(x: Expr, dims: Shape) -> Expr:
    """`x` less its mean, which is nothing new if `x` is itself something less its mean."""
    mean = functools.partial(reduction, "mean", np.mean, dims=dims, keep=True)
    rank = len(x.shape)
    varying = [f for f in factors_of(x)[1] if any(padded(f.shape, rank)[d] != 1 for d in dims)]
    if len(varying) == 1 and varying[0].head == "+":
        first = varying[0].args[0]
        if first.shape == x.shape and varying[0] == subtract(first, mean(first)):
            return x
    return linear(lambda y: subtract(y, mean(y)), x)


def total(x: Expr, shape: Shape, dims: Shape, keep: bool) -> Expr:
    """The sum of `x`, once it is broadcast to `shape`."""
    scale, rest = _apart(x)
    sizes, missing = padded(rest.shape, len(shape)), len(shape) - len(rest.shape)
    copies = number(math.prod(shape[dim] for dim in dims if sizes[dim] == 1))
    own_dims = tuple(dim - missing for dim in dims if dim >= missing)
    if rest.head == "onehot" and own_dims == (len(rest.shape) - 1,):
        rest = ONE
    elif any(sizes[dim] != 1 for dim in dims):
        rest = reduction("sum", np.sum, rest, own_dims, keep)
    elif not keep:
        rest = reshape(rest, tuple(n for dim, n in enumerate(rest.shape) if dim not in own_dims))
    return multiply(copies, scale, rest)
