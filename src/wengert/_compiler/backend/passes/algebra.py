"""Makes nodes, and avoids making them: shared subexpressions, constants and exact identities."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wengert._compiler.backend.passes import access_patterns
from wengert._compiler.backend.passes.access_patterns import AccessPattern
from wengert._compiler.backend.passes.nodes import (
    FLOAT32,
    FLOAT64,
    REDUCTIONS,
    Access,
    DType,
    Node,
)

FOLDED_SIZE = 4096
# A float32 sum of more terms than this keeps its running total in float64.
LONG_SUM = 256
# How many updates a read looks through for the one that wrote its elements.
UPDATES_SEARCHED = 8

_UFUNC_NAMES = {"sub": "subtract", "mul": "multiply", "div": "divide", "neg": "negative"}
_UFUNC_NAMES |= {"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal"}
_UFUNC_NAMES |= {"gt": "greater", "ge": "greater_equal", "pow": "power", "round": "rint"}
_NOT_FOLDED = frozenset({"erf", "sign", "copy"})  # NumPy has none, or another at NaN


def literal(access: Access) -> Any:
    """The one number that the access reads throughout, or None."""
    node = access[0]
    return node.detail.item() if node.op == "constant" and node.size == 1 else None


class Algebra:
    """Builds nodes from accesses. Every rewrite here gives the same bits, NaN and -0.0 included."""

    def __init__(self, vector_bytes: int) -> None:
        self.vector_bytes = vector_bytes
        self._known: dict[Hashable, Access] = {}

    def node(
        self, op: str, operands: tuple[Access, ...], size: int, dtype: DType, detail: Any = None
    ) -> Access:
        key = (op, operands, dtype, detail)
        access = self._known.get(key)
        if access is None:
            access = self._known[key] = Node(op, operands, size, dtype, detail).read()
        return access

    def placed(
        self,
        op: str,
        operands: tuple[Access, ...],
        size: int,
        dtype: DType,
        place: tuple[AccessPattern, int],
        detail: Any = None,
    ) -> Access:
        """A node whose steps put their results along the pattern and offset in `place`."""
        access = self.node(op, operands, size, dtype, (place, detail))
        node = access.node
        node.pattern, node.offset = place
        node.count, node.detail = access_patterns.length(node.pattern), detail
        return access

    def constant(self, array: NDArray[Any]) -> Access:
        flat = array.reshape(-1)
        if flat.size > FOLDED_SIZE:
            return Node("constant", (), flat.size, flat.dtype, flat).read()
        content = flat.tobytes()
        if flat.size > 1 and content == content[: flat.itemsize] * flat.size:
            return Access(self.constant(flat[:1]).node, access_patterns.repeated(flat.size), 0)
        key = (content, flat.dtype)
        if key not in self._known:
            self._known[key] = Node("constant", (), flat.size, flat.dtype, flat).read()
        return self._known[key]

    def full(self, count: int, number: float, dtype: DType) -> Access:
        return Access(
            self.constant(np.array(number, dtype)).node, access_patterns.repeated(count), 0
        )

    def copy(self, x: Access) -> Access:
        """The same elements, one after the other in memory."""
        return (
            x
            if x.is_whole
            else self.node("copy", (x,), access_patterns.length(x.pattern), x[0].dtype)
        )

    def shaped(self, x: Access, shape: tuple[int, ...]) -> Access:
        """The same elements, with one stride for each axis of the shape."""
        return x if access_patterns.strides_along(x.pattern, shape) is not None else self.copy(x)

    def view(self, x: Access, pattern: AccessPattern, offset: int) -> Access:
        composed = access_patterns.compose(x.pattern, pattern, offset)
        if composed is None or _rereads_strided(x.pattern, pattern):
            return Access(self.copy(x).node, pattern, offset)
        access = Access(x.node, composed[0], x.offset + composed[1])
        if x.node.op == "update":
            return self._written_part(access)
        if x.node.op == "constant" and x.node.size > 1 and not access.pattern:
            return self.constant(x.node.detail[access.offset : access.offset + 1])
        return access

    def _written_part(self, access: Access) -> Access:
        node, pattern, offset = access
        for _ in range(UPDATES_SEARCHED):
            base, part = node.operands
            if (node.pattern, node.offset) == (pattern, offset):
                return part
            if not access_patterns.disjoint(node.pattern, node.offset, pattern, offset):
                break
            if literal(base) is not None:
                return Access(
                    base.node, access_patterns.repeated(access_patterns.length(pattern)), 0
                )
            if base.node.op != "update" or not base.is_whole:
                break
            node = base.node
        return access

    def in_one_nest(
        self, operands: tuple[Access, ...], fixed: AccessPattern = ()
    ) -> tuple[Access, ...]:
        """The operands, with a copy for each that cannot be read in the same loops as the others."""
        cuts, result = access_patterns.cuts_of(fixed), []
        for access in operands:
            joint = cuts | access_patterns.cuts_of(access.pattern)
            if access_patterns.nestable(joint):
                cuts = joint
            else:
                access = self.copy(access)
            result.append(access)
        return tuple(result)

    def pointwise(self, op: str, operands: tuple[Access, ...], dtype: DType) -> Access:
        if not operands[0][1]:
            return self._simplest(op, operands, 1, dtype)
        operands = self.in_one_nest(operands)
        patterns, restoring = _without_shared_repeats(tuple(access.pattern for access in operands))
        operands = tuple(Access(a[0], p, a[2]) for a, p in zip(operands, patterns, strict=True))
        result = self._simplest(op, operands, access_patterns.length(patterns[0]), dtype)
        return result if restoring is None else self.view(result, restoring, 0)

    def _simplest(self, op: str, operands: tuple[Access, ...], size: int, dtype: DType) -> Access:
        constants = [access[0].op == "constant" for access in operands]
        if True in constants:
            if all(constants) and size <= FOLDED_SIZE and op not in _NOT_FOLDED:
                return self.constant(_evaluate(op, [_elements(a) for a in operands], dtype))
            simpler = self._with_literal(op, operands, size, dtype)
            if simpler is not None:
                return simpler
        elif len(operands) == 1:
            (x,) = operands
            if op == "cast" and x.node.dtype == dtype:
                return x
            if op == "neg" == x.node.op and x.is_whole:
                return x.node.operands[0]
        if op in ("add", "mul"):
            swapped = self._known.get((op, operands[::-1], dtype, None))
            if swapped is not None:
                return swapped
        return self.node(op, operands, size, dtype)

    def _with_literal(
        self, op: str, operands: tuple[Access, ...], size: int, dtype: DType
    ) -> Access | None:
        x, first, last = operands[0], literal(operands[0]), literal(operands[-1])
        if op == "where":
            return None if first is None else operands[1 if first else 2]
        if op == "mul" and first == 1:
            return operands[1]
        if last is None:
            return None
        if last == 1 and op in ("mul", "div", "pow"):
            return x
        if last == 0 and op in ("add", "sub"):
            keeps_zeros = dtype.kind != "f" or (math.copysign(1, last) < 0) == (op == "add")
            return x if keeps_zeros else None
        if op == "pow" and last == 2:
            return self.pointwise("mul", (x, x), dtype)
        if op == "pow" and last == -1:
            return self.pointwise("div", (self.full(size, 1, dtype), x), dtype)
        if op == "div" and 2**-100 < abs(last) < 2**100 and abs(math.frexp(last)[0]) == 0.5:
            return self.pointwise("mul", (x, self.full(size, 1 / last, dtype)), dtype)
        return None

    def reduce(self, op: str, x: Access, shape: tuple[int, ...], axes: tuple[int, ...]) -> Access:
        kept = [axis not in axes for axis in range(len(shape))]
        size = math.prod(extent for extent, keep in zip(shape, kept, strict=True) if keep)
        terms, dtype = math.prod(shape) // size, x.node.dtype
        if terms == 1:
            return x
        if x.node.op == "constant" and size * terms <= FOLDED_SIZE and dtype.kind != "f":
            combine = getattr(np, _UFUNC_NAMES.get(REDUCTIONS[op], REDUCTIONS[op]))
            return self.constant(
                np.asarray(combine.reduce(_elements(x).reshape(shape), axes, dtype))
            )
        place = access_patterns.packed(shape, kept)
        total = FLOAT64 if op == "sum" and dtype == FLOAT32 and terms > LONG_SUM else dtype
        result = self.placed(op, self.in_one_nest((x,), place), size, total, (place, 0))
        return self.pointwise("cast", (result,), dtype)

    def update(self, base: Access, part: Access, pattern: AccessPattern, offset: int) -> Access:
        size = access_patterns.length(base.pattern)
        if pattern == access_patterns.dense(size):
            return part
        operands = (base, *self.in_one_nest((part,), pattern))
        return self.placed("update", operands, size, base.node.dtype, (pattern, offset))


def _rereads_strided(base: AccessPattern, view: AccessPattern) -> bool:
    """Whether the view reads strided memory twice or more, as patches of a transpose do."""
    if len(base) < 2 or len(view) < 2 or base[-1][1] in (0, 1) or view[-1][1] != 1:
        return False
    return math.prod(extent for extent, stride in view if stride) >= 2 * access_patterns.length(
        base
    )


@lru_cache(maxsize=4096)
def _without_shared_repeats(
    patterns: tuple[AccessPattern, ...],
) -> tuple[tuple[AccessPattern, ...], AccessPattern | None]:
    """The patterns without the axes along which all repeat, and the view that brings those back."""
    cuts = frozenset[int]().union(*map(access_patterns.cuts_of, patterns))
    extents = access_patterns.extents_of(cuts, access_patterns.length(patterns[0]))
    strides = [access_patterns.strides_of(pattern, extents) for pattern in patterns]
    kept = [any(along_axis) for along_axis in zip(*strides, strict=True)]
    if all(kept):
        return patterns, None
    shorter = tuple(
        access_patterns.merged(
            (n, s) for n, s, keep in zip(extents, each, kept, strict=True) if keep
        )
        for each in strides
    )
    return shorter, access_patterns.packed(extents, kept)


def _elements(constant: Access) -> NDArray[Any]:
    places = np.array([constant.offset])
    for extent, stride in constant.pattern:
        places = np.add.outer(places, np.arange(extent) * stride).reshape(-1)
    return np.take(constant.node.detail, places)


def _evaluate(op: str, arrays: list[NDArray[Any]], dtype: DType) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        result = arrays[0] if op == "cast" else getattr(np, _UFUNC_NAMES.get(op, op))(*arrays)
        return result.astype(dtype)
