"""Makes nodes, and avoids making them: shared subexpressions, constants and exact identities."""

from __future__ import annotations

import math
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np

from wengert._compiler.backend.passes import access_patterns
from wengert._compiler.backend.passes.access_patterns import AccessPattern, length, merged, repeated
from wengert._compiler.backend.passes.nodes import Access, Node, Params
from wengert._compiler.backend.passes.ops import REDUCTIONS, BackendOp, NodeOp
from wengert._compiler.ir import FLOAT32, FLOAT64, DType, Opcode
from wengert._core.shapes import Array, Shape
from wengert._prims.pointwise.complex import from_parts
from wengert._support import casts

FOLDED_SIZE = 4096
# A float32 sum of more terms than this keeps its running total in float64.
LONG_SUM = 256
# How many updates a search for those that wrote some elements looks through.
UPDATES_SEARCHED = 8

# NumPy has the other ops under their own names.
_UFUNCS: dict[NodeOp, Any] = {Opcode.SUB: np.subtract, Opcode.MUL: np.multiply}
_UFUNCS |= {Opcode.DIV: np.divide, Opcode.NEG: np.negative, Opcode.POW: np.power}
_UFUNCS |= {Opcode.EQ: np.equal, Opcode.NE: np.not_equal, Opcode.LT: np.less, Opcode.GT: np.greater}
_UFUNCS |= {Opcode.LE: np.less_equal, Opcode.GE: np.greater_equal, Opcode.ROUND: np.rint}
_NOT_FOLDED = {Opcode.ERF, Opcode.SIGN, BackendOp.COPY}  # NumPy has none, or another at NaN
_UFUNCS |= {Opcode.COMPLEX: from_parts.kernel}
_COMMUTATIVE = {Opcode.ADD, Opcode.MUL}
Operands = tuple[Access, ...]


def literal(access: Access) -> Any:
    """The one number that the access reads throughout, or None."""
    node = access[0]
    return node.params.item() if node.size == 1 and isinstance(node.params, np.ndarray) else None


class Algebra:
    """Builds nodes from accesses. Every rewrite here gives the same bits, NaN and -0.0 included."""

    def __init__(self, vector_bytes: int) -> None:
        self.vector_bytes = vector_bytes
        self._known: dict[object, Access] = {}

    def node(
        self, op: NodeOp, operands: Operands, size: int, dtype: DType, params: Params = None
    ) -> Access:
        key = (op, operands, dtype, params)
        access = self._known.get(key)
        if access is None:
            access = self._known[key] = Node(op, operands, size, dtype, params).read()
        return access

    def placed(self, node: Node, pattern: AccessPattern, offset: int) -> Access:
        """The new node, or an equal one, with steps that put their results along the pattern."""
        node.pattern, node.offset, node.count = pattern, offset, length(pattern)
        key = (node.op, node.operands, node.dtype, node.params, pattern, offset)
        return self._known.setdefault(key, node.read())

    def constant(self, array: Array) -> Access:
        flat = array.reshape(-1)
        if flat.size > FOLDED_SIZE:
            return Node(Opcode.CONSTANT, (), flat.size, flat.dtype, flat).read()
        content = flat.tobytes()
        if flat.size > 1 and content == content[: flat.itemsize] * flat.size:
            return Access(self.constant(flat[:1]).node, repeated(flat.size), 0)
        key = (content, flat.dtype)
        if key not in self._known:
            self._known[key] = Node(Opcode.CONSTANT, (), flat.size, flat.dtype, flat).read()
        return self._known[key]

    def full(self, count: int, number: float, dtype: DType) -> Access:
        return Access(self.constant(np.array(number, dtype)).node, repeated(count), 0)

    def copy(self, x: Access) -> Access:
        """The same elements, one after the other in memory."""
        if x.is_whole:
            return x
        return self.node(BackendOp.COPY, (x,), length(x.pattern), x.node.dtype)

    def shaped(self, x: Access, shape: Shape) -> Access:
        """The same elements, with one stride for each axis of the shape."""
        fits = 0 in shape or access_patterns.strides_along(x.pattern, shape) is not None
        return x if fits else self.copy(x)

    def view(self, x: Access, pattern: AccessPattern, offset: int) -> Access:
        composed = access_patterns.compose(x.pattern, pattern, offset)
        if composed is None or _rereads_strided(x.pattern, pattern):
            return Access(self.copy(x).node, pattern, offset)
        access = Access(x.node, composed[0], x.offset + composed[1])
        if x.node.op is Opcode.UPDATE:
            return self._written_part(access)
        if not access.pattern and x.node.size > 1 and x.node.op is Opcode.CONSTANT:
            return self.constant(x.node.array[access.offset : access.offset + 1])
        return access

    def _written_part(self, access: Access) -> Access:
        """A read of an updated array, sent on to the part that was stored there if possible."""
        node, pattern, offset = access
        for _ in range(UPDATES_SEARCHED):
            base, part = node.operands
            if (node.pattern, node.offset) == (pattern, offset):
                return part
            if not access_patterns.disjoint(node.pattern, node.offset, pattern, offset):
                break
            if literal(base) is not None:
                return Access(base.node, repeated(length(pattern)), 0)
            if base.node.op is not Opcode.UPDATE or not base.is_whole:
                break
            node = base.node
        return access

    def in_one_nest(self, operands: Operands, fixed: AccessPattern = ()) -> Operands:
        """The operands, with a copy for each that cannot be read in the loops of the others."""
        if access_patterns.nestable(access_patterns.cuts_of(fixed, *[a.pattern for a in operands])):
            return operands
        cuts, result = access_patterns.cuts_of(fixed), []
        for access in operands:
            joint = cuts | access_patterns.cuts_of(access.pattern)
            if access_patterns.nestable(joint):
                cuts = joint
            else:
                access = self.copy(access)
            result.append(access)
        return tuple(result)

    def pointwise(self, op: NodeOp, operands: Operands, dtype: DType) -> Access:
        if operands[0][0].op is Opcode.COMPLEX and op in (Opcode.REAL, Opcode.IMAG):
            whole, pattern, offset = operands[0]
            return self.view(whole.operands[op is Opcode.IMAG], pattern, offset)
        if not operands[0][1]:
            return self._simplest(op, operands, 1, dtype)
        operands = self.in_one_nest(operands)
        patterns, restoring = _without_shared_repeats(tuple(access.pattern for access in operands))
        if restoring is None:
            return self._simplest(op, operands, length(patterns[0]), dtype)
        operands = tuple(Access(a[0], p, a[2]) for a, p in zip(operands, patterns, strict=True))
        return self.view(self._simplest(op, operands, length(patterns[0]), dtype), restoring, 0)

    def _simplest(self, op: NodeOp, operands: Operands, size: int, dtype: DType) -> Access:
        constants = [isinstance(access[0].params, np.ndarray) for access in operands]
        if any(constants):
            if all(constants) and size <= FOLDED_SIZE and op not in _NOT_FOLDED:
                return self.constant(_evaluate(op, [_elements(a) for a in operands], dtype))
            simpler = self._with_literal(op, operands, size, dtype)
            if simpler is not None:
                return simpler
        elif len(operands) == 1:
            (x,) = operands
            if x.node.dtype == dtype and op is Opcode.CAST:
                return x
            if op is x.node.op is Opcode.NEG and x.is_whole:
                return x.node.operands[0]
        if op in _COMMUTATIVE:
            swapped = self._known.get((op, operands[::-1], dtype, None))
            if swapped is not None:
                return swapped
        return self.node(op, operands, size, dtype)

    def _with_literal(
        self, op: NodeOp, operands: Operands, size: int, dtype: DType
    ) -> Access | None:
        x, first, last = operands[0], literal(operands[0]), literal(operands[-1])
        if op is Opcode.WHERE:
            return None if first is None else operands[1 if first else 2]
        if first == 1 and op is Opcode.MUL:
            return operands[1]
        if last is None:
            return None
        if last == 1 and op in (Opcode.MUL, Opcode.DIV, Opcode.POW):
            return x
        if last == 0 and op in (Opcode.ADD, Opcode.SUB):
            keeps_zeros = dtype.kind != "f" or (math.copysign(1, last) < 0) == (op is Opcode.ADD)
            return x if keeps_zeros else None
        if last == 2 and op is Opcode.POW:
            return self.pointwise(Opcode.MUL, (x, x), dtype)
        if last == -1 and op is Opcode.POW:
            return self.pointwise(Opcode.DIV, (self.full(size, 1, dtype), x), dtype)
        if op is Opcode.DIV and 2**-100 < abs(last) < 2**100 and abs(math.frexp(last)[0]) == 0.5:
            return self.pointwise(Opcode.MUL, (x, self.full(size, 1 / last, dtype)), dtype)
        return None

    def reduce(self, op: NodeOp, x: Access, shape: Shape, axes: Shape) -> Access:
        kept = [axis not in axes for axis in range(len(shape))]
        size = math.prod(extent for extent, keep in zip(shape, kept, strict=True) if keep)
        terms, dtype = math.prod(shape) // size, x.node.dtype
        if terms == 1:
            return x
        if dtype.kind != "f" and x.node.op is Opcode.CONSTANT and size * terms <= FOLDED_SIZE:
            fold = _ufunc(REDUCTIONS[op]).reduce
            return self.constant(np.asarray(fold(_elements(x).reshape(shape), axes, dtype)))
        place = access_patterns.packed(shape, kept)
        total = FLOAT64 if op is Opcode.SUM and dtype == FLOAT32 and terms > LONG_SUM else dtype
        result = self.placed(Node(op, self.in_one_nest((x,), place), size, total), place, 0)
        return self.pointwise(Opcode.CAST, (result,), dtype)

    def update(self, base: Access, part: Access, pattern: AccessPattern, offset: int) -> Access:
        size = length(base.pattern)
        if pattern == access_patterns.dense(size):
            return part
        operands = (base, *self.in_one_nest((part,), pattern))
        return self.placed(Node(Opcode.UPDATE, operands, size, base.node.dtype), pattern, offset)


def _rereads_strided(base: AccessPattern, view: AccessPattern) -> bool:
    """Whether the view reads strided memory twice or more, as patches of a transpose do."""
    if len(base) < 2 or len(view) < 2 or base[-1][1] in (0, 1) or view[-1][1] != 1:
        return False
    return math.prod(extent for extent, stride in view if stride) >= 2 * length(base)


@lru_cache(maxsize=4096)
def _without_shared_repeats(
    patterns: tuple[AccessPattern, ...],
) -> tuple[tuple[AccessPattern, ...], AccessPattern | None]:
    """The patterns without the axes along which all repeat, and the view that brings those back."""
    cuts = access_patterns.cuts_of(*patterns)
    extents = access_patterns.extents_of(cuts, length(patterns[0]))
    strides = [access_patterns.strides_of(pattern, extents) for pattern in patterns]
    kept = [any(along_axis) for along_axis in zip(*strides, strict=True)]
    if all(kept):
        return patterns, None
    shorter = tuple(merged(compress(zip(extents, each, strict=True), kept)) for each in strides)
    return shorter, access_patterns.packed(extents, kept)


def _elements(constant: Access) -> Array:
    return np.take(constant.node.array, access_patterns.visited(constant.pattern, constant.offset))


def _ufunc(op: NodeOp) -> Any:
    return _UFUNCS.get(op) or getattr(np, op)


def _evaluate(op: NodeOp, arrays: list[Array], dtype: DType) -> Array:
    with np.errstate(all="ignore"):
        result = arrays[0] if op is Opcode.CAST else _ufunc(op)(*arrays)
        return casts.astype(result, dtype)
