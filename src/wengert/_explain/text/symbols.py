"""Expressions as text in Python's syntax, with no more brackets than they need."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from wengert._core.op import Op
from wengert._core.shapes import Shape
from wengert._core.views import ViewGeometry
from wengert._explain.text.numbers import show_number

COMPARISON, OR, AND, SUM, PRODUCT, SIGN, POWER, ATOM = range(8)
_LONGEST = 200

OPERATORS = {
    "add": ("+", SUM),
    "sub": ("-", SUM),
    "mul": ("*", PRODUCT),
    "div": ("/", PRODUCT),
    "floor_divide": ("//", PRODUCT),
    "remainder": ("%", PRODUCT),
    "matmul": ("@", PRODUCT),
    "matrix_vector": ("@", PRODUCT),
    "dot": ("@", PRODUCT),
    "pow": ("**", POWER),
    "bitwise_and": ("&", AND),
    "bitwise_or": ("|", OR),
    "eq": ("==", COMPARISON),
    "ne": ("!=", COMPARISON),
    "lt": ("<", COMPARISON),
    "le": ("<=", COMPARISON),
    "gt": (">", COMPARISON),
    "ge": (">=", COMPARISON),
}
# They change no number, and a formula reads better without them.
PLUMBING = frozenset({"alias", "cast", "clone", "contiguous", "expand", "output"})
_IDLE_ON_ONE_ELEMENT = frozenset({"mean", "permute", "reshape", "subscript", "sum"})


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


def infix(name: str, a: Symbol, b: Symbol) -> Symbol:
    sign, precedence = OPERATORS[name]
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
    bounds = item.start, item.stop, *[item.step] * (item.step not in (None, 1))
    return ":".join("" if bound is None else str(bound) for bound in bounds)


def view_key(geometry: ViewGeometry) -> str | None:
    """The index that takes the window from its base, if ints and slices can."""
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
    name, x = op.name, operands[0]
    one_element = all(size == 1 for shape in shapes for size in shape)
    if name in PLUMBING or (one_element and name in _IDLE_ON_ONE_ELEMENT):
        return x
    if name in OPERATORS and len(operands) == 2:
        return infix(name, x, operands[1])
    if name == "neg":
        return negated(x)
    if name == "bitwise_not":
        return _checked("~" + x.within(SIGN), SIGN)
    if name == "power":
        return infix("pow", x, number(params[0]))
    if name == "full":
        return number(params[1])
    if name == "keep":
        return called("where", [operands[1].text, x.text, "0"])
    if name == "subscript":
        return _checked(x.within(ATOM) + key_text([*map(index_text, params[0])]))
    if name == "strided":
        key = view_key(params[0])
        return UNKNOWN if key is None else _checked(x.within(ATOM) + key)
    if name == "gather":
        return _checked(x.within(ATOM) + key_text([index.text for index in operands[1:]]))
    rank = len(shapes[0])
    if name == "permute" and params[0] == (*range(rank - 2), rank - 1, rank - 2):
        return _checked(x.within(ATOM) + (".T" if rank == 2 else ".mT"))
    return called(name, [operand.text for operand in operands] + _settings(op, params, shapes[0]))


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


def simplified(name: str, operands: Sequence[Symbol], params: tuple[Any, ...]) -> Symbol | None:
    """What is left of a primitive if one of its operands is 1 or -1."""
    if name == "mul":
        for unit, other in (operands, operands[::-1]):
            if unit.text in ("1", "-1"):
                return other if unit.text == "1" else negated(other)
    if name in ("div", "pow") and operands[1].text == "1":
        return operands[0]
    return operands[0] if name == "power" and params[0] == 1 else None
