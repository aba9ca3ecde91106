"""Families of primitives. A family derives forward mode and batching from the reverse rules."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from wengert._core.eager_kernels import LARGE
from wengert._core.engine_ops import engine_ops
from wengert._core.op import BoundRule, Op, Rule, Value
from wengert._core.shapes import Shape, broadcast, padded
from wengert._core.tensor import Tensor


class Elementwise(Op):
    """The Jacobian is diagonal, so each input's rule scales a tangent just as it does a cotangent.

    Inputs broadcast, and any but one may be a Python number.
    """

    takes_complex = False

    def vjp_on_large(self, v: Value, values: Sequence[Any], position: int, shape: Shape) -> Value:
        if 2 * v.size <= LARGE:  # no operand is larger than v, so a lookup would be in vain
            return self.vjps[position](v, values, position, shape)
        return super().vjp_on_large(v, values, position, shape)

    def family_jvp(
        self, tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
    ) -> Value:
        values = (*args, out, *params)
        return total(
            [
                rule(tangent, values, position, tangent.shape)
                for position, (rule, tangent) in enumerate(zip(self.rules, tangents, strict=True))
                if rule is not None and tangent is not None
            ]
        )

    def family_batch(self) -> Rule:
        def batch(call: Rule, batched: Sequence[bool], *values: Any) -> Value:
            count = len(batched)
            return call(*aligned(values[:count], batched), *values[count:])

        return batch


class Holomorphic(Elementwise):
    """An elementwise op whose rules hold for complex numbers as they stand.

    A sweep holds its cotangents conjugated, so no such rule needs a conjugate.
    """

    takes_complex = True


class Linear(Op):
    """Linear in the inputs that have a rule, which is the transpose. Forward mode is the op."""

    def family_jvp(
        self, tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
    ) -> Value:
        inputs = []
        for arg, tangent in zip(args, tangents, strict=True):
            if tangent is None and arg.dtype._differentiable:
                tangent = engine_ops.zeros(arg, arg.shape)
            inputs.append(arg if tangent is None else tangent)
        return self(*inputs, *params)


class ViewOp(Linear):
    is_view = True


class Bilinear(Op):
    """Linear in each of two inputs while the other stays fixed. Indices may follow the two."""

    def family_jvp(
        self, tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
    ) -> Value:
        pairs = (tangents[0], args[1]), (args[0], tangents[1])
        rest = *args[2:], *params
        return total([self(a, b, *rest) for a, b in pairs if a is not None and b is not None])


class Reduction(Op):
    """Reduces x over the params `dims` and `keepdim`, which further `params` may follow.

    The rule scales `v` by each element's partial derivative, and sees `out` with its dims kept.
    Reverse mode spreads `v` over x first; forward mode sums afterwards.
    """

    def __init__(
        self, name: str, kernel: Rule, x: Rule | None, params: tuple[str, ...] = (), **options: Any
    ) -> None:
        super().__init__(name, kernel, params=("dims", "keepdim", *params), x=x, **options)

    def family_vjp(self, rule: BoundRule) -> BoundRule:
        count = len(self.param_names)

        def vjp(v: Value, values: Sequence[Any], position: int, shape: Shape) -> Value:
            dims, keepdim = values[-count], values[1 - count]
            if not keepdim and len(dims) < len(shape):
                kept = kept_shape(shape, dims)
                v = v.reshape(kept)
                if len(values) > count and values[1] is not None:
                    values = (values[0], values[1].reshape(kept), *values[2:])
            part = rule(v, values, position, shape)
            return part if part.shape == shape else engine_ops.expand(part, shape)

        return vjp

    def family_jvp(
        self, tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
    ) -> Value:
        (x,), (rule,) = args, self.rules
        assert rule is not None
        kept = kept_shape(x.shape, params[0])
        scaled = rule(tangents[0], (x, out.reshape(kept), *params), 0, x.shape)
        return engine_ops.sum_to_shape(scaled, kept).reshape(out.shape)

    def family_batch(self) -> Rule:
        return with_params(lambda size, dims, *others: (shifted(dims), *others))


def with_params(adapt: Callable[..., tuple[Any, ...]]) -> Rule:
    """A batch rule for an op of one input, which only needs other params: `adapt(size, *old)`."""
    return lambda call, batched, x, *params: call(x, *adapt(x.shape[0], *params))


def shifted(dims: Shape) -> Shape:
    return tuple(dim + 1 for dim in dims)


@functools.lru_cache(1024)
def kept_shape(shape: Shape, dims: Shape) -> Shape:
    return tuple([1 if dim in dims else size for dim, size in enumerate(shape)])


def total(terms: Iterable[Value]) -> Value:
    return functools.reduce(operator.add, terms)


def aligned(args: Sequence[Any], batched: Sequence[bool], core: int = 0) -> list[Any]:
    """Pad the batched args behind their batch axis, so that all broadcast as their samples do.

    The last `core` dims do not broadcast.
    """
    shapes = [
        arg._shape[int(is_batched) :] if isinstance(arg, Tensor) else ()
        for arg, is_batched in zip(args, batched, strict=True)
    ]
    rank = core + len(broadcast(*[shape[: len(shape) - core] for shape in shapes]))
    return [
        arg.reshape(arg._shape[:1] + padded(shape, rank))
        if is_batched and len(shape) < rank
        else arg
        for arg, is_batched, shape in zip(args, batched, shapes, strict=True)
    ]


def all_batched(args: Sequence[Tensor], batched: Sequence[bool]) -> list[Tensor]:
    """Give the args that lack the batch axis one."""
    size = args[list(batched).index(True)]._shape[0]
    return [
        arg if is_batched else engine_ops.expand(arg, (size, *arg._shape))
        for arg, is_batched in zip(args, batched, strict=True)
    ]
