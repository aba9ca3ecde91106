"""Expressions as text in Python's syntax, with no more brackets than they need."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from wengert._core.op import Op
from wengert._core.shapes import Shape
from wengert._core.views import ViewGeometry
from wengert._explain.text.numbers import show_number
from wengert._prims.indexing.gather_scatter import gather
from wengert._prims.pointwise import arithmetic
from wengert._prims.pointwise.math import one_minus_square, power
from wengert._prims.reduce import reductions
from wengert._prims.shape import copies, views
from wengert._prims.shape.as_strided import as_strided

COMPARISON, OR, AND, SUM, PRODUCT, SIGN, POWER, ATOM = range(8)
_LONGEST = 200

_PRECEDENCE = {"|": OR, "&": AND, "+": SUM, "-": SUM, "**": POWER}
_PRECEDENCE |= dict.fromkeys(("*", "/", "//", "%", "@"), PRODUCT)
_IDLE_ON_ONE_ELEMENT = (
    reductions.mean,
    reductions.sum_over,
    views.permute,
    views.reshape,
    views.subscript,
)


class Symbol(NamedTuple):
    text: str
    precedence: int = ATOM

    def within(self, precedence: int) -> str:
        return self.text if self.precedence >= precedence else f"({self.text})"


ONE = Symbol("1")
UNKNOWN = Symbol("…")


def number(value: complex) -> Symbol:
    text = show_number(value)
    return Symbol(text, SIGN if text.startswith("-") else ATOM)


def _checked(text: str, precedence: int = ATOM) -> Symbol:
    return UNKNOWN if len(text) > _LONGEST else Symbol(text, precedence)


def negated(x: Symbol) -> Symbol:
    if x.precedence in (PRODUCT, SIGN) and not {"%", "//"} & set(x.text.split()):
        if x.text.startswith("-"):
            return Symbol(x.text[1:], x.precedence)
        return _checked("-" + x.text, x.precedence)
    return _checked("-" + x.within(SIGN), SIGN)


def infix(sign: str, a: Symbol, b: Symbol) -> Symbol:
    precedence = _PRECEDENCE.get(sign, COMPARISON)
    left = precedence + (precedence in (POWER, COMPARISON))
    return _checked(f"{a.within(left)} {sign} {b.within(precedence + 1)}", precedence)


def called(name: str, arguments: Sequence[str]) -> Symbol:
    return _checked(f"{name}({', '.join(arguments)})")


def key_text(items: Sequence[str]) -> str:
    kept = list(items)
    while len(kept) > 1 and kept[-1] in ("...", ":"):
        kept.pop()
    return f"[{', '.join(kept)}]"


def index_text(item: Any) -> str:
    if not isinstance(item, slice):
        return "..." if item is Ellipsis else str(item)
    bounds = (
        [item.start, item.stop] if item.step in (None, 1) else [item.start, item.stop, item.step]
    )
    return ":".join("" if bound is None else str(bound) for bound in bounds)


def view_key(geometry: ViewGeometry) -> str | None:
    """The index that takes the view from its base, if ints and slices can."""
    starts, rest = [0] * len(geometry.base_shape), geometry.offset
    for dim in sorted(range(len(starts)), key=lambda dim: -geometry.base_strides[dim]):
        if geometry.base_shape[dim] > 1 and geometry.base_strides[dim]:
            starts[dim], rest = divmod(rest, geometry.base_strides[dim])
    runs = [
        (n, stride) for n, stride in zip(geometry.shape, geometry.strides, strict=True) if n != 1
    ]
    items: list[int | slice] = []
    for size, stride, start in zip(geometry.base_shape, geometry.base_strides, starts, strict=True):
        count, step = (runs[0][0], runs[0][1] // stride) if runs and stride else (0, 0)
        last = start + (count - 1) * step
        if count and step > 0 and step * stride == runs[0][1] and last < size:
            runs.pop(0)
            items.append(slice(start or None, None if last + step >= size else last + 1, step))
        else:
            items.append(start)
    return None if runs or rest else key_text([*map(index_text, items)] or ["..."])


def applied(
    op: Op, operands: Sequence[Symbol], params: tuple[Any, ...], shapes: tuple[Shape, Shape]
) -> Symbol:
    """A primitive on its operands. `shapes` are those of the first of them and of the result."""
    op, x = op.primitive, operands[0]
    one_element = all(size == 1 for shape in shapes for size in shape)
    if op.is_identity or (one_element and op in _IDLE_ON_ONE_ELEMENT):
        return x
    if op is arithmetic.neg:
        return negated(x)
    if op.symbol is not None:
        if len(operands) == 1:
            return _checked(op.symbol + x.within(SIGN), SIGN)
        return infix(op.symbol, x, operands[1])
    if op is power:
        return infix("**", x, number(params[0]))
    if op is one_minus_square:
        return infix("-", ONE, infix("*", x, x))
    if op is copies.full:
        return number(params[1])
    if op is arithmetic.keep:
        return called("where", [operands[1].text, x.text, "0"])
    if op is views.subscript:
        return _checked(x.within(ATOM) + key_text([*map(index_text, params[0])]))
    if op is as_strided:
        key = view_key(params[0])
        return UNKNOWN if key is None else _checked(x.within(ATOM) + key)
    if op is gather:
        return _checked(x.within(ATOM) + key_text([index.text for index in operands[1:]]))
    rank = len(shapes[0])
    if op is views.permute and params[0] == (*range(rank - 2), rank - 1, rank - 2):
        return _checked(x.within(ATOM) + (".T" if rank == 2 else ".mT"))
    return called(op.name, [each.text for each in operands] + _settings(op, params, shapes[0]))


def _settings(op: Op, params: tuple[Any, ...], shape: Shape) -> list[str]:
    texts = []
    for name, value in zip(op.param_names, params, strict=False):
        if type(value) in (int, float):
            texts.append(f"{name}={show_number(value)}")
        elif type(value) is tuple and all(type(item) is int for item in value):
            is_all_dims = name == "dims" and len(value) >= len(shape)
            if not is_all_dims:
                texts.append(f"{name}={value[0] if len(value) == 1 else value}")
    return texts
