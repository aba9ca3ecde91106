"""Turning the primitives that a step runs into a functional graph.

The builder works below autograd, on memory. Each block of memory has one current value. A view is a
place in a block and needs no record; reading it is a `view` of that value, and writing is an
`update` that gives the block a new one.
"""

from __future__ import annotations

import contextlib
import functools
import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend import custom_calls
from wengert._compiler.capture.complex_numbers import restated, retyped
from wengert._compiler.capture.lowering import OPCODES, native_value
from wengert._compiler.capture.templates import Template
from wengert._compiler.errors import GraphBreak, Unsupported
from wengert._compiler.guards.live import specialized
from wengert._compiler.ir import BOOL, DType, Opcode, Value, expanded, filled, reshaped, view
from wengert._core.memory_formats import order_of
from wengert._core.op import Op
from wengert._core.raw_memory import typed_view
from wengert._core.shapes import Array, Shape, address, element_strides, extent, may_overlap
from wengert._core.state import quiet, tick
from wengert._core.sym_number import SymNumber
from wengert._core.tensor import Tensor, wrap
from wengert._prims.indexing import gather_scatter
from wengert._prims.shape import copies
from wengert._support.pytree import leaves

MAX_OPS = 1_000_000
# The backend may order the ops so that all their arrays are live at once.
MAX_BYTES = 4 << 30

Kernel = Callable[..., Any]
_BYTES_PER_OP = 400
_SMALL_BYTES = 4096
_TEMPLATE_ELEMENTS = 4096
_PLAIN_PARAMS = {
    tuple,
    int,
    float,
    bool,
    str,
    type(None),
    *[type(each) for each in ir.NATIVE_DTYPES],
}
_FLOATS = ir.FLOAT64, ir.FLOAT32
_ON_FLOATS = {each: op for each, op in OPCODES.items() if op in ir.ELEMENTWISE - ir.INTEGERS_ONLY}


class Block:
    """Memory that the step was handed, or that one of its ops made."""

    # There is one for most ops, and defaults in the class cost nothing to set up.
    array: Array  # only of an input, and of memory that Python can change unseen
    whole: Value | None = None  # the array as the op gave it, until it is written
    source: str | None = None  # for an input, the expression that gives its array in a replay
    position: int | None = None
    original: bytes | None = None  # of memory that Python can change unseen
    written = False
    on_use: Callable[[], None] | None = None  # called before it is read or written
    born = 0

    def __init__(self, array: Array, value: Value | None) -> None:
        self.address, self.dtype = address(array), array.dtype
        self.value = value  # the memory from first element to last; None until an input is read
        self.reads: list[int] = []  # the ids of its arrays that have a shortcut


class Place(NamedTuple):
    block: Block
    offset: int
    is_view: bool  # or else it is the array that the block was made of


_new_tuple = tuple.__new__  # twice as quick as a NamedTuple's own constructor


@functools.lru_cache(maxsize=4096)
def _strided(byte_strides: Shape, itemsize: int, offset: int) -> ir.Strided:
    return ir.Strided(tuple([stride // itemsize for stride in byte_strides]), offset)


def _input(position: int, array: Array) -> Value:
    return ir.input_value(position, _memory_shape(array), array.dtype)


def _updated(x: Value, part: Value, strides: Shape, offset: int) -> Value:
    return Value(Opcode.UPDATE, (x, part), ir.Strided(strides, offset), x.shape, x.dtype)


def _memory_shape(array: Array) -> Shape:
    if array.flags.c_contiguous:
        return array.shape
    return (extent(array.shape, element_strides(array)),)


def retyping(block: Block, array: Array) -> Callable[[Array], Array]:
    """For a view of another dtype than its block's: how to take it from the block's memory."""
    offset = address(array) - block.address if array.size else 0
    layout = array.dtype, array.shape, element_strides(array), offset
    return lambda memory: typed_view(np.ascontiguousarray(memory), *layout)


def _written_copy(memory: Array, source: Array, take_view: Callable[[Array], Array]) -> Array:
    written = np.array(memory, order="C")
    take_view(written)[...] = source
    return written


def _means_one_thing(fallible: Value) -> bool:
    """Not so a custom call that can fail, which may yet become a NumPy call."""
    return fallible.op in ir.INDEXED or getattr(fallible.params, "meaning", None) is not None


def _same_bytes(a: Array, b: Array) -> bool:
    return a.tobytes() == b.tobytes()


class GraphBuilder:
    def __init__(self) -> None:
        self.graph = ir.Graph()
        self.inputs: list[Block] = []
        self._places: dict[int, Place] = {}
        # Shortcuts by the id of an array: what reading it gives until it is written, and the
        # results of ops that have needed no block yet.
        self._reads: dict[int, Value] = {}
        self._fresh: dict[int, tuple[Value, int]] = {}
        self._held: list[object] = []
        self._forgetters = self._places.pop, self._reads.pop, self._fresh.pop
        self._templates: dict[tuple[Any, ...], Template | None] = {}
        self._literals: dict[tuple[Any, ...], Value] = {}
        self.ops = self.bytes = self._constant_bytes = 0
        self.ops_in_loops = 0  # about how many eager mode would run
        self.loaded_code: list[object] = []  # of the loops that have run, for the step to share
        self._fallible_custom_calls: list[Value] = []
        self._custom_call_failed = False
        self.is_symbolic = self.has_run_scan = False

    # Memory

    @property
    def size(self) -> int:
        """The bytes that the graph holds, roughly."""
        return self._constant_bytes + self.ops * _BYTES_PER_OP

    def knows(self, array: Array) -> bool:
        return id(array) in self._places or id(array) in self._fresh

    def place_of(self, tensor: Tensor) -> Place:
        key = id(array := tensor._memory())
        if key in self._fresh:
            value, born = self._fresh.pop(key)
            block = self._add_block(array, value)
            block.whole, block.born = value, born
            block.reads.append(key)
        place = self._places.get(key)
        if place is None:
            raise GraphBreak(
                "it uses a tensor that it did not get from an argument, a variable or an attribute",
                "Pass that tensor as an argument",
            )
        return place

    def _add_block(self, array: Array, value: Value | None) -> Block:
        block = Block(array, value)
        self._places[id(array)] = _new_tuple(Place, (block, 0, False))
        return block

    def _hold(self, array: Array) -> None:
        """No other array may be found under its id. A large one is freed as in eager mode."""
        if array.nbytes < _SMALL_BYTES:
            self._held.append(array)
            return
        for forget in self._forgetters:
            # The callback is no Python function, which would swallow a Ctrl-C.
            self._held.append(weakref.ref(array, functools.partial(forget, id(array))))

    def add_input(self, array: Array, source: str) -> Block:
        block = self._add_block(array, None)
        block.array, block.source = array, source
        self._hold(array)
        return block

    def add_twin(self, array: Array, block: Block) -> None:
        """`array` holds what `block`, an input, held on entry."""
        self.contents(block)
        assert block.position is not None
        self._add_block(array, _input(block.position, array)).born = tick()
        self._hold(array)

    def add_view(self, array: Array, source: Tensor) -> None:
        block = self.place_of(source).block
        offset = (address(array) - block.address) // array.itemsize if array.size else 0
        if id(array) not in self._places:  # `detach` gives the same array
            self._places[id(array)] = _new_tuple(Place, (block, offset, True))
            self._hold(array)

    def add_constant(self, array: Array, borrowed: bool) -> None:
        value = ir.constant_like(array)
        self._constant_bytes += array.nbytes if value.op is Opcode.CONSTANT else 0
        if borrowed and may_overlap(array.shape, element_strides(array)):
            raise Unsupported("it makes a tensor of a broadcast NumPy array", "Use tensor(array)")
        self.bind(array, value)
        if borrowed:
            block = self.place_of(wrap(array)).block
            block.array, block.original = array, array.tobytes()
            self._forget_reads(block)

    def bind(self, array: Array, value: Value) -> None:
        """Note that the new `array`, in whatever layout, holds `value`."""
        self.bytes += array.nbytes
        if self.bytes > MAX_BYTES:
            reason = f"its operations make more than {MAX_BYTES >> 30} GiB of tensors"
            cure = "Write its loop as a scan, compile only the body, or use smaller batches"
            raise Unsupported(reason, cure)
        self._reads[id(array)] = value
        self._hold(array)
        if array.flags.c_contiguous:
            self._fresh[id(array)] = value, tick()
            return
        strides = element_strides(array)
        if extent(array.shape, strides) == array.size:
            memory = ir.permuted(value, order_of(strides))
        else:
            memory = _updated(filled(0, _memory_shape(array), array.dtype), value, strides, 0)
        block = self._add_block(array, memory)
        block.whole, block.born = value, tick()
        block.reads.append(id(array))

    def contents(self, block: Block) -> Value:
        if block.on_use is not None:
            block.on_use()
        if block.value is None:
            array, block.position = block.array, len(self.inputs)
            self.inputs.append(block)
            self.graph.inputs.append(ir.Layout(array.shape, element_strides(array), array.dtype))
            block.value = _input(block.position, array)
        if block.original is not None and block.array.tobytes() != block.original:
            raise Unsupported("NumPy changes an array that a tensor shares", "Use tensor(array)")
        return block.value

    def read(self, tensor: Tensor) -> Value:
        value = self._reads.get(id(tensor._data))
        if value is None:
            place, array = self.place_of(tensor), tensor._memory()
            value = self._read(place, array)
            if place.block.original is None:
                self._reads[id(array)] = value
                place.block.reads.append(id(array))
        return value

    def _forget_reads(self, block: Block) -> None:
        while block.reads:
            self._reads.pop(block.reads.pop(), None)

    @contextlib.contextmanager
    def behind_barriers(self, tensors: Sequence[Tensor]) -> Iterator[None]:
        """What is computed from these in the block is not merged with what was before."""
        saved = []
        for block in dict.fromkeys(self.place_of(each).block for each in tensors):
            value, whole = self.contents(block), block.whole
            block.value, block.whole = (
                Value(Opcode.BARRIER, (value,), None, value.shape, value.dtype),
                None,
            )
            saved.append((block, block.value, value, whole))
            self._forget_reads(block)
        yield
        for block, barrier, value, whole in saved:
            if block.value is barrier:
                block.value, block.whole = value, whole
                self._forget_reads(block)

    def watch(self, block: Block, on_use: Callable[[], None]) -> None:
        block.on_use = on_use
        self._forget_reads(block)

    def _read(self, place: Place, array: Array) -> Value:
        block, offset, is_view = place
        memory = self.contents(block)
        if not is_view and block.whole is not None:
            return block.whole
        if array.dtype != memory.dtype:
            value = retyped(memory, array, address(array) - block.address)
            return value or self.call(retyping(block, array), [memory], array.shape, array.dtype)
        if array.shape == memory.shape and array.flags.c_contiguous and not offset:
            return memory
        if not array.size:
            return view(memory, array.shape, element_strides(array), offset)
        layout = _strided(array.strides, array.itemsize, offset)
        return Value(Opcode.VIEW, (memory,), layout, array.shape, memory.dtype)

    def _assign(self, target: Tensor, source: Value) -> None:
        block, offset, is_view = self.place_of(target)
        array = target._memory()
        if block.original is not None:
            reason = "it writes to a tensor that shares a NumPy array"
            raise GraphBreak(reason, "Use tensor(array)")
        memory, strides = self.contents(block), element_strides(array)
        if may_overlap(array.shape, strides):
            raise GraphBreak("it writes to a view whose elements overlap", "Write to a clone()")
        if not array.size:
            return
        self._forget_reads(block)
        source = expanded(source, array.shape)
        if array.dtype != memory.dtype:
            values = [memory, source, retyping(block, array)]
            block.value = self.call(_written_copy, values, memory.shape, memory.dtype)
        elif array.flags.c_contiguous and array.size == math.prod(memory.shape):
            block.value = reshaped(source, memory.shape)
        else:
            block.value = _updated(memory, source, strides, offset)
        block.whole = None if is_view else source
        block.written = True

    # Operations

    def _count(self) -> None:
        self.ops += 1
        if self.ops > MAX_OPS:
            reason = f"it runs more than {MAX_OPS:,} operations"
            raise Unsupported(reason, "Write its loop as a scan, or compile only the body")

    def computed_simply(self, op: Op, args: Sequence[Any], out: Tensor) -> bool:
        """The fast path of `computed`, for pointwise ops on floats. Returns whether it applied."""
        opcode, array = _ON_FLOATS.get(op._declared or op), out._data
        if opcode is None or array.dtype not in _FLOATS:
            return False
        if type(array) is not np.ndarray:
            array = out._memory()
        if not array.flags.c_contiguous or self.ops >= MAX_OPS or self.bytes > MAX_BYTES:
            return False
        shape, dtype, inputs = array.shape, array.dtype, []
        for arg in args:
            if type(arg) is float or type(arg) is int:
                key = arg or repr(arg), shape, dtype  # 0.0 equals -0.0
                value = self._literals.get(key)
                if value is None:
                    value = self._literals[key] = filled(arg, shape, dtype)
            elif isinstance(arg, Tensor):
                value = self._reads.get(id(arg._data)) or self.read(arg)
            else:
                return False
            inputs.append(value if value.shape == shape else expanded(value, shape))
        value = self._reads[id(array)] = Value(opcode, tuple(inputs), None, shape, dtype)
        self._fresh[id(array)] = value, tick()
        self._hold(array)
        self.ops += 1
        self.bytes += array.nbytes
        return True

    def computed(self, op: Op, args: Sequence[Any], params: Sequence[Any], out: Tensor) -> None:
        self._count()
        array = out._memory()
        if op.detaches or out._view is not None:
            self.add_view(array, args[0])
        else:
            value = self._by_template(op, args, params, array)
            self.bind(array, value or self._translate(op, args, params, array))

    def _by_template(
        self, op: Op, args: Sequence[Any], params: Sequence[Any], out: Array
    ) -> Value | None:
        """A loop applies the same ops to small operands again and again."""
        if out.size > _TEMPLATE_ELEMENTS or not _PLAIN_PARAMS.issuperset(map(type, params)):
            return None
        operands, key = [], [op, repr(params), out.shape]
        for arg in args:
            if isinstance(arg, Tensor):
                value = self._reads.get(id(arg._data)) or self.read(arg)
                operands.append(value)
                key += value.shape, value.dtype
            elif type(arg) in _PLAIN_PARAMS:
                key.append(repr(arg))
            else:
                return None
        found = self._templates.get(frozen := tuple(key))
        if found is None and frozen not in self._templates:
            found = self._templates[frozen] = self._new_template(op, args, params, out)
        if found is None:
            return None
        self.ops += found.ops
        return found.applied(operands, self.graph)

    def _new_template(
        self, op: Op, args: Sequence[Any], params: Sequence[Any], out: Array
    ) -> Template | None:
        """None if what the op becomes depends on its values, or on the layout of large ones."""
        tensors = [arg for arg in args if isinstance(arg, Tensor)]
        is_plain = _PLAIN_PARAMS.issuperset(map(type, leaves(params)))
        if not is_plain or any(each._memory().size > _TEMPLATE_ELEMENTS for each in tensors):
            return None
        given = [
            wrap(np.array(x._memory(), order="C")) if isinstance(x, Tensor) else x for x in args
        ]
        operands = []
        for each in given:
            if isinstance(each, Tensor):
                operands.append(Value(Opcode.INPUT, (), None, each._shape, each._data.dtype))
                self.bind(each._data, operands[-1])
        outer, ops, calls = self.graph, self.ops, self._fallible_custom_calls
        self.graph, self._fallible_custom_calls = ir.Graph(), []
        try:
            result, inner = self._translate(op, given, params, out), self.graph
        finally:
            self.graph, self._fallible_custom_calls, ops, self.ops = (
                outer,
                calls,
                self.ops - ops,
                ops,
            )
        if inner.checks or not all(map(_means_one_thing, inner.fallible)):
            return None
        return Template(operands, result, inner.fallible, ops)

    def wrote(self, op: Op, args: Sequence[Any], params: Sequence[Any]) -> None:
        self._count()
        if op.primitive is copies.copy:
            self._assign(args[0], self.read(args[1]))
        else:
            self._assign(args[0], self._translate(op, args, params, args[0]._memory()))

    def require(self, condition: Tensor, outcome: bool) -> None:
        self.require_value(self.read(condition), outcome)

    def require_same(self, value: Value, array: Array) -> None:
        """A check that `value` holds `array`. It tells 0.0 from -0.0, and takes NaN for NaN."""
        recorded = ir.constant(np.array(array, order="C").reshape(value.shape))
        if value.dtype not in ir.NATIVE_DTYPES:
            self.require_value(self.call(_same_bytes, [value, recorded], (), BOOL), outcome=True)
            return

        def pointwise(op: Opcode, *inputs: Value) -> Value:
            return Value(op, inputs, None, value.shape, value.dtype if op is Opcode.DIV else BOOL)

        same = pointwise(Opcode.EQ, value, recorded)
        if value.dtype.kind == "f":
            one = filled(1, value.shape, value.dtype)
            inverses = [pointwise(Opcode.DIV, one, each) for each in (value, recorded)]
            both_nan = [pointwise(Opcode.NE, each, each) for each in (value, recorded)]
            same = pointwise(Opcode.BITWISE_AND, same, pointwise(Opcode.EQ, *inverses))
            same = pointwise(Opcode.BITWISE_OR, same, pointwise(Opcode.BITWISE_AND, *both_nan))
        self.graph.checks.append(same)

    def require_value(self, value: Value, outcome: bool) -> None:
        zero = filled(0, value.shape, value.dtype)
        if value.dtype in ir.NATIVE_DTYPES:
            op = Opcode.NE if outcome else Opcode.EQ
            holds = Value(op, (value, zero), None, value.shape, BOOL)
        else:
            test = np.not_equal if outcome else np.equal
            holds = self.call(test, [value, zero], value.shape, BOOL)
        self.graph.checks.append(holds)

    def _translate(self, op: Op, args: Sequence[Any], params: Sequence[Any], out: Array) -> Value:
        """The op as an op of the IR, a custom call, its decomposition, or else a NumPy call."""
        primitive, shape, dtype = op.primitive, out.shape, out.dtype
        if self.is_symbolic:
            args = specialized(args)
        if primitive is copies.full:
            number = params[1].as_operand(dtype) if isinstance(params[1], SymNumber) else params[1]
            if isinstance(number, Tensor):
                return expanded(self.read(number), shape)
            return filled(number, shape, dtype)
        if primitive is gather_scatter.nonzero:
            self._require_count(self.read(args[0]), shape[-1])
        if primitive is gather_scatter.require:
            self.require(args[0], outcome=True)
            return self.read(args[0])
        if primitive in (copies.clone, copies.contiguous) or op.is_view:  # a view op that copied
            return reshaped(self.read(args[0]), shape)

        operands = [self.read(arg) if isinstance(arg, Tensor) else arg for arg in args]
        if native := native_value(primitive, operands, params, shape, dtype):
            if primitive in (gather_scatter.gather, gather_scatter.scatter):
                self.graph.fallible.append(native)
            elif native.op in ir.DIVISIONS and dtype.kind != "f":
                self.require_value(native.inputs[1], outcome=True)  # else eager mode raises
            return native
        if lowering := custom_calls.LOWERINGS.get(primitive):
            params = specialized(params) if self.is_symbolic else params
            call = ir.call(op.kernel, [*operands, *params], shape, dtype, op.name)
            if custom := lowering(call, *params):
                if custom.op is Opcode.CUSTOM_CALL:
                    self._note_custom_call(custom, out)
                return custom
        dtypes = {operand.dtype for operand in operands if isinstance(operand, Value)}
        is_complex = not ir.PARTS.keys().isdisjoint({dtype, *dtypes})
        formula = functools.partial(restated, primitive) if is_complex else op.decompose
        is_known = dtypes - ir.PARTS.keys() <= ir.NATIVE_DTYPES
        if formula and is_known and (simpler := self._decomposed(formula, args, params)):
            return simpler
        params = specialized(params) if self.is_symbolic else params
        is_pure = not op.touches_generator
        self.graph.fallible.append(
            ir.call(op.kernel, [*operands, *params], shape, dtype, op.name, is_pure)
        )
        return self.graph.fallible[-1]

    def _decomposed(
        self, formula: Kernel, args: Sequence[Any], params: Sequence[Any]
    ) -> Value | None:
        plain = [wrap(arg._memory()) if isinstance(arg, Tensor) else arg for arg in args]
        result = formula(*plain, *params)
        return None if result is None else self.read(result)

    def _would_succeed(self, call: ir.CustomCall, result: Array) -> bool:
        return quiet().run(call.generator.would_succeed, result)

    def _note_custom_call(self, value: Value, result: Array) -> None:
        """If one custom call of a step would fail, all that can fail become NumPy calls.

        A replay that fails thus costs one more recording, and not one for each such call.
        """
        call = value.params_as(ir.CustomCall)
        if not call.generator.can_fail:
            return
        self.graph.fallible.append(value)
        self._fallible_custom_calls.append(value)
        if self._custom_call_failed or not self._would_succeed(call, result):
            self._custom_call_failed = True
            for each in self._fallible_custom_calls:
                name, function, _, _ = each.params_as(ir.CustomCall)
                each.op, each.params = Opcode.CALL, ir.Call(name, function)
            self._fallible_custom_calls.clear()

    def _require_count(self, x: Value, count: int) -> None:
        """A check that so many elements are not zero, for a shape depends on that."""
        if x.dtype in ir.NATIVE_DTYPES and x.shape:
            ones = ir.converted(ir.converted(x, BOOL), ir.INT64)
            found = Value(Opcode.SUM, (ones,), ir.Axes(tuple(range(len(x.shape)))), (), ir.INT64)
        else:
            found = self.call(np.count_nonzero, [x], (), ir.INT64)
        self.require_same(found, np.array(count, ir.INT64))

    def call(
        self, kernel: Kernel, args: list[Any], shape: Shape, dtype: DType, name: str = ""
    ) -> Value:
        call = ir.call(kernel, args, shape, dtype, name or kernel.__name__.strip("_<>"))
        self.graph.fallible.append(call)
        return call
