"""Turning the primitives that a step runs into a functional graph.

The trace works below autograd, on memory. Each block of memory has one current value. A view is a
place in a block and needs no record; reading it is a `view` of that value, and writing is an
`update` that gives the block a new one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wengert._compiler import ir
from wengert._compiler.capture.linalg_lowering import Factorings, native_solve
from wengert._compiler.capture.lowering import (
    constant,
    expanded,
    filled,
    native_value,
    reshaped,
    view,
)
from wengert._compiler.errors import Unsupported
from wengert._compiler.ir import Value
from wengert._core.op import Op
from wengert._core.raw_memory import typed_view
from wengert._core.shapes import (
    Array,
    Shape,
    address,
    element_strides,
    extent,
    may_overlap,
    row_major_strides,
)
from wengert._core.state import quiet, tick
from wengert._core.sym_number import SymNumber
from wengert._core.tensor import Tensor, wrap
from wengert._support.pytree import tree_map

MAX_OPS = 1_000_000
# A recording holds on to every array that the step makes, where an eager call would free most.
MAX_BYTES = 4 << 30

_BYTES_PER_OP = 400
_BOOL = np.dtype(np.bool_)
_FLOATS = np.dtype(np.float64), np.dtype(np.float32)
_ON_FLOATS = ir.ELEMENTWISE - ir.INTEGERS_ONLY
_SAME_VALUE = frozenset({"clone", "contiguous"})


class Block:
    """Memory that the step was handed, or that one of its ops made."""

    __slots__ = ("array", "born", "original", "position", "source", "value", "whole", "written")

    def __init__(self, array: Array, value: Value | None, source: str | None = None) -> None:
        self.array = array  # holding it keeps its id and address from being used again
        self.value = value  # the memory from first element to last; None until an input is read
        self.whole: Value | None = None  # `array` as the op gave it, until it is written
        self.source = source  # for an input, the expression that gives its array in a replay
        self.position: int | None = None
        self.original: bytes | None = None  # of memory that Python can change unseen
        self.written = False
        self.born = 0 if source else tick()


class Place(NamedTuple):
    block: Block
    offset: int
    array: Array


def _memory_shape(array: Array) -> Shape:
    if array.flags.c_contiguous:
        return array.shape
    return (extent(array.shape, element_strides(array)),)


def retyping(block: Block, array: Array) -> Callable[[Array], Array]:
    """For a view of another dtype than its block's: how to take it from the block's memory."""
    offset = address(array) - address(block.array) if array.size else 0
    layout = array.dtype, array.shape, element_strides(array), offset
    return lambda memory: typed_view(np.ascontiguousarray(memory), *layout)


def _written_copy(memory: Array, source: Array, retyped: Callable[[Array], Array]) -> Array:
    written = np.array(memory, order="C")
    retyped(written)[...] = source
    return written


def _same_bytes(a: Array, b: Array) -> bool:
    return a.tobytes() == b.tobytes()


def specialized(tree: Any) -> Any:
    return tree_map(lambda leaf: leaf.specialize() if isinstance(leaf, SymNumber) else leaf, tree)


class GraphBuilder:
    def __init__(self) -> None:
        self.graph = ir.Graph()
        self.inputs: list[Block] = []
        self._places: dict[int, Place] = {}
        # Shortcuts by the id of an array: what reading it gives until the next write, and the
        # results of pointwise ops that have needed no block yet.
        self._reads: dict[int, Value] = {}
        self._fresh: dict[int, tuple[Array, Value, int]] = {}
        self._literals: dict[tuple[Any, ...], Value] = {}
        self._ops = self._bytes = self._constant_bytes = 0
        self._factorings = Factorings()
        self.is_symbolic = False

    # Memory

    @property
    def size(self) -> int:
        """The bytes that the graph holds, roughly."""
        return self._constant_bytes + self._ops * _BYTES_PER_OP

    def forget(self) -> None:
        """Let go of the step's arrays, for the rest of it runs unrecorded."""
        self._places, self._reads, self._fresh, self.graph = {}, {}, {}, ir.Graph()

    def knows(self, array: Array) -> bool:
        return id(array) in self._places or id(array) in self._fresh

    def place_of(self, tensor: Tensor) -> Place:
        key = id(tensor._memory())
        if key in self._fresh:
            array, value, born = self._fresh.pop(key)
            block = self._add_block(array, value)
            block.whole, block.born = value, born
        place = self._places.get(key)
        if place is None:
            raise Unsupported(
                "it uses a tensor that it did not get from an argument, a variable or an attribute",
                "Pass that tensor as an argument",
            )
        return place

    def _add_block(self, array: Array, value: Value | None, source: str | None = None) -> Block:
        block = Block(array, value, source)
        self._places[id(array)] = Place(block, 0, array)
        return block

    def add_input(self, array: Array, source: str) -> Block:
        return self._add_block(array, None, source)

    def add_twin(self, array: Array, block: Block) -> None:
        """`array` holds what `block`, an input, held on entry."""
        self.contents(block)
        entry = Value("input", (), (block.position,), _memory_shape(array), array.dtype)
        self._add_block(array, entry)

    def add_constant(self, array: Array, borrowed: bool) -> None:
        raw = array.tobytes()
        if array.size > 1 and raw == raw[: array.itemsize] * array.size:
            value = filled(array.flat[0], array.shape, array.dtype)
        else:
            value = constant(np.array(array, order="C"))
            self._constant_bytes += array.nbytes
        if borrowed and may_overlap(array.shape, element_strides(array)):
            raise Unsupported("it makes a tensor of a broadcast NumPy array", "Use tensor(array)")
        block = self.bind(array, value)
        if borrowed:
            block.original = raw
            del self._reads[id(array)]

    def bind(self, array: Array, value: Value) -> Block:
        """Note that the new `array`, in whatever layout, holds `value`."""
        self._bytes += array.nbytes
        if self._bytes > MAX_BYTES:
            reason = f"its operations make more than {MAX_BYTES >> 30} GiB of tensors"
            raise Unsupported(
                reason, "Compile the body of its loop instead, or use smaller batches"
            )
        memory = value
        if not array.flags.c_contiguous:
            strides = element_strides(array)
            if extent(array.shape, strides) == array.size:
                order = sorted(range(array.ndim), key=lambda dim: -strides[dim])
                steps = row_major_strides(array.shape)
                shape = tuple(array.shape[dim] for dim in order)
                memory = view(value, shape, tuple(steps[dim] for dim in order))
            else:
                gaps = filled(0, _memory_shape(array), array.dtype)
                memory = Value("update", (gaps, value), (strides, 0), gaps.shape, gaps.dtype)
        block = self._add_block(array, memory)
        block.whole = self._reads[id(array)] = value
        return block

    def contents(self, block: Block) -> Value:
        if block.value is None:
            array, block.position = block.array, len(self.inputs)
            self.inputs.append(block)
            self.graph.inputs.append(ir.Layout(array.shape, element_strides(array), array.dtype))
            block.value = Value("input", (), (block.position,), _memory_shape(array), array.dtype)
        if block.original is not None and block.array.tobytes() != block.original:
            raise Unsupported("NumPy changes an array that a tensor shares", "Use tensor(array)")
        return block.value

    def read(self, tensor: Tensor) -> Value:
        value = self._reads.get(id(tensor._data))
        if value is None:
            place = self.place_of(tensor)
            value = self._read(*place)
            if place.block.original is None:
                self._reads[id(place.array)] = value
        return value

    def _read(self, block: Block, offset: int, array: Array) -> Value:
        memory = self.contents(block)
        if array is block.array and block.whole is not None:
            return block.whole
        if array.dtype != memory.dtype:
            return self.call(retyping(block, array), [memory], array.shape, array.dtype)
        if array.shape == memory.shape and array.flags.c_contiguous and not offset:
            return memory
        return view(memory, array.shape, element_strides(array), offset)

    def _assign(self, target: Tensor, source: Value) -> None:
        block, offset, array = self.place_of(target)
        if block.original is not None:
            raise Unsupported(
                "it writes to a tensor that shares a NumPy array", "Use tensor(array)"
            )
        memory, strides = self.contents(block), element_strides(array)
        if may_overlap(array.shape, strides):
            raise Unsupported("it writes to a view whose elements overlap", "Write to a clone()")
        if not array.size:
            return
        self._reads.clear()
        source = expanded(source, array.shape)
        if array.dtype != memory.dtype:
            values = [memory, source, retyping(block, array)]
            block.value = self.call(_written_copy, values, memory.shape, memory.dtype)
        elif array.flags.c_contiguous and array.size == math.prod(memory.shape):
            block.value = reshaped(source, memory.shape)
        else:
            params = (strides, offset)
            block.value = Value("update", (memory, source), params, memory.shape, memory.dtype)
        block.whole, block.written = source if array is block.array else None, True

    # Operations

    def _count(self) -> None:
        self._ops += 1
        if self._ops > MAX_OPS:
            raise Unsupported(
                f"it runs more than {MAX_OPS:,} operations", "Compile the body of its loop instead"
            )

    def computed_simply(self, op: Op, args: Sequence[Any], out: Tensor) -> bool:
        """`computed` for the usual pointwise op on floats. False where it does nothing."""
        name, array = op.name, out._data
        if name not in _ON_FLOATS or array.dtype not in _FLOATS:
            return False
        if type(array) is not np.ndarray:
            array = out._memory()
        if not array.flags.c_contiguous or self._ops >= MAX_OPS or self._bytes > MAX_BYTES:
            return False
        shape, dtype, inputs = array.shape, array.dtype, []
        for arg in args:
            if type(arg) is float or type(arg) is int:
                key = arg or repr(arg), shape, dtype  # 0.0 equals -0.0
                value = self._literals.get(key)
                if value is None:
                    value = self._literals[key] = filled(arg, shape, dtype)
            elif not isinstance(arg, Tensor) or (value := self._reads.get(id(arg._data))) is None:
                return False
            inputs.append(value if value.shape == shape else expanded(value, shape))
        value = self._reads[id(array)] = Value(name, tuple(inputs), (), shape, dtype)
        self._fresh[id(array)] = array, value, tick()
        self._ops += 1
        self._bytes += array.nbytes
        return True

    def computed(self, op: Op, args: Sequence[Any], params: Sequence[Any], out: Tensor) -> None:
        self._count()
        array = out._memory()
        if op.detaches or out._view is not None:
            block = self.place_of(args[0]).block
            offset = (address(array) - address(block.array)) // array.itemsize if array.size else 0
            self._places[id(array)] = Place(block, offset, array)
        else:
            value = self._translate(op, args, params, array.shape, array.dtype)
            if op.name in ir.FACTORINGS:
                self._factorings.consider(value, op, params, array)
            self.bind(array, value)

    def wrote(self, op: Op, args: Sequence[Any], params: Sequence[Any]) -> None:
        self._count()
        target = args[0]._memory()
        if op.name == "copy":
            self._assign(args[0], self.read(args[1]))
        else:
            self._assign(args[0], self._translate(op, args, params, target.shape, target.dtype))

    def require(self, condition: Tensor, outcome: bool) -> None:
        self.require_value(self.read(condition), outcome)

    def require_same(self, value: Value, array: Array) -> None:
        """A check that `value` holds `array`. It tells 0.0 from -0.0, and takes NaN for NaN."""
        recorded = constant(np.array(array, order="C").reshape(value.shape))
        if value.dtype not in ir.NATIVE_DTYPES:
            return self.require_value(self.call(_same_bytes, [value, recorded], (), _BOOL), True)

        def pointwise(op: str, *inputs: Value) -> Value:
            return Value(op, inputs, (), value.shape, value.dtype if op == "div" else _BOOL)

        same = pointwise("eq", value, recorded)
        if value.dtype.kind == "f":
            one = filled(1, value.shape, value.dtype)
            inverses = pointwise("div", one, value), pointwise("div", one, recorded)
            both_nan = [pointwise("ne", each, each) for each in (value, recorded)]
            same = pointwise("bitwise_and", same, pointwise("eq", *inverses))
            same = pointwise("bitwise_or", same, pointwise("bitwise_and", *both_nan))
        self.graph.checks.append(same)

    def require_value(self, value: Value, outcome: bool) -> None:
        zero = filled(0, value.shape, value.dtype)
        if ir.is_native("ne", value.dtype):
            holds = Value("ne" if outcome else "eq", (value, zero), (), value.shape, _BOOL)
        else:
            test = np.not_equal if outcome else np.equal
            holds = self.call(test, [value, zero], value.shape, _BOOL)
        self.graph.checks.append(holds)

    def _translate(
        self, op: Op, args: Sequence[Any], params: Sequence[Any], shape: Shape, dtype: np.dtype[Any]
    ) -> Value:
        name = op.name
        if self.is_symbolic:
            args = specialized(args)
        if name == "full":
            number = params[1].as_operand(dtype) if isinstance(params[1], SymNumber) else params[1]
            if isinstance(number, Tensor):
                return expanded(self.read(number), shape)
            return filled(number, shape, dtype)
        if name == "nonzero":
            self._require_count(self.read(args[0]), shape[-1])
        if name == "require":
            self.require(args[0], True)
            return self.read(args[0])
        if name in _SAME_VALUE or op.is_view:  # a view op that had to copy
            return reshaped(self.read(args[0]), shape)

        operands = [self.read(arg) if isinstance(arg, Tensor) else arg for arg in args]
        native = native_value(name, operands, params, shape, dtype)
        native = native or native_solve(name, operands, params, shape, dtype)
        if native is not None:
            if name in ("gather", "scatter"):
                self.graph.fallible.append(native)
            return native
        dtypes = {operand.dtype for operand in operands if isinstance(operand, Value)}
        if op.decompose is not None and dtypes <= ir.NATIVE_DTYPES:
            plain = [wrap(arg._memory()) if isinstance(arg, Tensor) else arg for arg in args]
            return self.read(op.decompose(*plain, *params))
        if self.is_symbolic:
            params = specialized(params)
        return self.call(op.kernel, [*operands, *params], shape, dtype, name)

    def _require_count(self, x: Value, count: int) -> None:
        """A check that so many elements are not zero, for a shape depends on that."""
        total = np.dtype(np.int64)
        if x.dtype in ir.NATIVE_DTYPES and x.shape:
            ones = Value("cast", (Value("cast", (x,), (), x.shape, _BOOL),), (), x.shape, total)
            found = Value("sum", (ones,), (tuple(range(len(x.shape))),), (), total)
        else:
            found = self.call(np.count_nonzero, [x], (), total)
        self.require_same(found, np.array(count, total))

    def call(
        self,
        kernel: Callable[..., Any],
        values: list[Any],
        shape: Shape,
        dtype: np.dtype[Any],
        name: str = "",
    ) -> Value:
        inputs = tuple(value for value in values if isinstance(value, Value))
        gaps = [position for position, value in enumerate(values) if isinstance(value, Value)]
        template = [None if isinstance(value, Value) else value for value in values]

        def function(*arrays: Array) -> Array:
            given = template.copy()
            for position, array in zip(gaps, arrays, strict=True):
                given[position] = array
            return np.asarray(quiet().run(kernel, *given))

        function.__name__ = name or kernel.__name__.strip("_<>")  # for the report
        call = Value("call", inputs, (function,), shape, dtype)
        self.graph.fallible.append(call)
        return call
