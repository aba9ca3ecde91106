"""Observes ops on tensors, and writes down what they do to each element."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from wengert._core.observers import Observer
from wengert._core.op import Op, Value
from wengert._core.shapes import Array, Shape, address
from wengert._core.tensor import Tensor
from wengert._explain.definitions import DEFINITIONS
from wengert._explain.scalar.program import Program
from wengert._explain.text.numbers import as_array
from wengert._prims.families import Elementwise, Linear
from wengert._prims.indexing import gather_scatter
from wengert._prims.linalg import matmul
from wengert._prims.pointwise import arithmetic, float_bits, math as maths
from wengert._prims.reduce import reductions
from wengert._prims.shape import copies
from wengert._prims.special import gamma_erf

_MOST_PROBED = 256  # elements of the input of a linear op whose matrix is found column by column
# The elementwise primitives that a reader may have, with the names that it knows them by.
_FUNCTIONS: dict[Op, str] = {
    op: op.name
    for module in (arithmetic, maths, float_bits, gamma_erf)
    for op in vars(module).values()
    if isinstance(op, Elementwise)
}
_FOLDS = {
    reductions.sum_over: "add",
    reductions.prod: "mul",
    reductions.amax: "maximum",
    reductions.largest: "maximum",
    reductions.amin: "minimum",
    reductions.smallest: "minimum",
}
_CHECKS = (gather_scatter.require, gather_scatter.require_within)
_BITWISE = (arithmetic.bitwise_and, arithmetic.bitwise_or, arithmetic.bitwise_not)


class Unsupported(Exception):
    """A step that cannot be written as expressions on single numbers."""


def _addresses(memory: Array) -> list[int]:
    offsets = np.zeros((), np.int64)
    for size, stride in zip(memory.shape, memory.strides, strict=True):
        offsets = offsets[..., None] + np.arange(size) * stride
    return (offsets.ravel() + address(memory)).tolist()


class Lowering(Observer):
    """Knows the instruction behind each element in memory, so views and writes need no rules.

    `functions` are the names of the elementwise ops that the program's reader has. Other ops are
    decomposed or, with `as_defined`, written as a textbook defines them.
    """

    def __init__(self, program: Program, functions: Collection[str], as_defined: bool) -> None:
        self._program = program
        self._functions = functions
        self._definitions: Mapping[Op, Callable[..., Value]] = (
            DEFINITIONS if as_defined else {reductions.mean: DEFINITIONS[reductions.mean]}
        )
        self._at: dict[int, int] = {}
        self._kept: list[Array] = []  # so that no address is used again

    def bind(self, value: Any, places: Array) -> None:
        memory = as_array(value)
        self._kept.append(memory)
        spread = np.broadcast_to(places, memory.shape).ravel().tolist()
        self._at.update(zip(_addresses(memory), spread, strict=True))

    def places(self, value: Any) -> Array:
        """The instruction of each element. What was never bound is a constant."""
        memory = as_array(value)
        if memory.dtype.kind == "c" or memory.dtype == np.float16:
            raise Unsupported(f"it computes in {memory.dtype}")
        found = [
            self._at[at] if at in self._at else self._program.constant(number)
            for at, number in zip(_addresses(memory), memory.ravel().tolist(), strict=True)
        ]
        return np.array(found, np.int64).reshape(memory.shape)

    def computed(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
        is_view = op.is_view and op.shares_memory(args[0]._memory(), out._memory())
        if not (is_view or op.detaches):
            self.bind(out, self._result(op.primitive, args, params, out))

    def will_write(self, tensor: Tensor) -> None:
        self.bind(tensor, self.places(tensor))

    def wrote(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...]) -> None:
        if op.overwrites:
            self.bind(args[0], self.places(args[1]))
        else:
            self.bind(args[0], self._structured(op.primitive, args, params))

    def _varies(self, places: Array) -> bool:
        return not all(map(self._program.is_constant, places.ravel().tolist()))

    def _result(self, op: Op, args: Sequence[Any], params: Sequence[Any], out: Tensor) -> Array:
        operands = [*map(self.places, args)]
        if op is copies.full or op in _CHECKS or not any(map(self._varies, operands)):
            return self.places(out)
        kind = out._memory().dtype.kind
        if op.is_identity:
            return self._cast(operands[0], as_array(args[0]).dtype.kind, kind)
        if (name := _FUNCTIONS.get(op)) is not None and name in self._functions:
            if op in _BITWISE and kind != "b":
                raise Unsupported("it computes with the bits of integers")
            return self._each(name, *operands, *map(self.places, params))
        if op in _FOLDS:
            return self._fold(_FOLDS[op], operands[0], params[0]).reshape(out._shape)
        if op is matmul.matmul:
            products = self._each("mul", operands[0][..., None], operands[1][..., None, :, :])
            return self._fold("add", products, (products.ndim - 2,))
        simpler = self._definitions.get(op) or op.decompose
        if simpler is not None and (restated := simpler(*args, *params)) is not None:
            return self.places(restated)
        return self._structured(op, args, params)

    def _cast(self, places: Array, source: str, target: str) -> Array:
        zero, one = np.array(self._program.zero), np.array(self._program.one)
        if source == "b" != target:
            return self._each("where", places, one, zero)
        if target == "b" != source:
            return self._each("ne", places, zero)
        return self._each("trunc", places) if source == "f" != target else places

    def _each(self, name: str, *operands: Array) -> Array:
        spread = np.broadcast_arrays(*operands)
        rows = zip(*[each.ravel().tolist() for each in spread], strict=True)
        found = [self._program.apply(name, *row) for row in rows]
        return np.array(found, np.int64).reshape(spread[0].shape)

    def _fold(self, name: str, places: Array, dims: Shape) -> Array:
        moved = np.moveaxis(places, dims, range(len(dims)))
        rows = moved.reshape(math.prod(moved.shape[: len(dims)]), *moved.shape[len(dims) :])
        if not len(rows):
            return np.full(
                rows.shape[1:], self._program.one if name == "mul" else self._program.zero
            )
        return functools.reduce(functools.partial(self._each, name), map(np.asarray, rows))

    def _structured(self, op: Op, args: Sequence[Any], params: Sequence[Any]) -> Array:
        """A linear op's kernel tells where the elements go, as long as its indices are fixed."""
        arrays, operands = [*map(as_array, args)], [*map(self.places, args)]
        is_index = [place > 0 and array.dtype.kind == "i" for place, array in enumerate(arrays)]
        if not isinstance(op, Linear):
            raise Unsupported(f"`{op.name}` has no formula on single numbers")
        if any(
            self._varies(places) for places, index in zip(operands, is_index, strict=True) if index
        ):
            raise Unsupported("it picks elements by indices that depend on the inputs")

        def kernel(values: Sequence[Array]) -> Array:
            chosen = zip(arrays, values, is_index, strict=True)
            return np.asarray(op.kernel(*[a if index else v for a, v, index in chosen], *params))

        accumulates = op is gather_scatter.scatter and params[0]
        if op.moves_elements and not accumulates:
            return kernel([places.astype(np.float64) for places in operands]).astype(np.int64)
        if sum(places.size for places in operands) > _MOST_PROBED:
            raise Unsupported(f"`{op.name}` has too many elements")
        probes = [np.zeros(places.shape) for places in operands]
        total = np.full(kernel(probes).shape, self._program.zero)
        for probe, places, index in zip(probes, operands, is_index, strict=True):
            for element in () if index else np.ndindex(probe.shape):
                probe[element] = 1
                total = self.with_column(total, kernel(probes), int(places[element]))
                probe[element] = 0
        return total

    def with_column(self, total: Array, column: Array, place: int) -> Array:
        """`total` plus a column of numbers times one instruction."""
        if column.dtype.kind == "c":
            raise Unsupported(f"it computes in {column.dtype}")
        program, result = self._program, total.ravel().tolist()
        for row in np.flatnonzero(column).tolist():
            term = program.apply("mul", program.constant(column.flat[row]), place)
            result[row] = program.apply("add", result[row], term)
        return np.array(result, np.int64).reshape(total.shape)
