"""What a graph means: a NumPy interpreter of the IR, and a comparison of the backend with it."""

import platform

import numpy as np
import scipy.special
from numpy.lib.stride_tricks import as_strided

from wengert._compiler import ir
from wengert._compiler.backend import build, custom_calls
from wengert._compiler.ir import Opcode
from wengert._prims.pointwise.complex import from_parts

IS_ARM = platform.machine().lower() in ("aarch64", "arm64")
FUNCTIONS = {
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "pow": np.power,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "complex": from_parts.kernel,
    "round": np.rint,
    "erf": scipy.special.erf,
    "sign": lambda x: (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype),
}


def positions(shape, strides, offset):
    steps = (np.arange(n) * stride for n, stride in zip(shape, strides, strict=True))
    return sum(np.ix_(*steps), np.full(shape, offset, np.int64)).astype(np.int64)


def memory_of(array):
    """The value of an input: the array itself if it is row-major, else all memory that it spans."""
    if array.flags.c_contiguous:
        return array
    last = sum((n - 1) * s for n, s in zip(array.shape, array.strides, strict=True))
    return as_strided(array, (last // array.itemsize + 1,), (array.itemsize,))


def cast(x, dtype):
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    whole = np.iinfo(np.int64 if dtype.itemsize == 8 else np.int32)
    fits = np.abs(x) < -float(whole.min)
    beyond = np.select([x > 0, x < 0], [whole.max, whole.min]) if IS_ARM else whole.min
    return np.where(fits, x.astype(whole.dtype), beyond).astype(dtype)


def evaluate(value, operands):
    """One value from those of its operands. An index out of range raises IndexError."""
    op, params = value.op, value.params
    x = operands[0] if operands else None
    if op is Opcode.CONSTANT:
        return params
    if op is Opcode.BARRIER:
        return x
    if op is Opcode.LOOP:
        return run_loop(params, operands)
    if op is Opcode.RESULT:
        return x[params.number]
    if op is Opcode.VIEW:
        return x.reshape(-1)[positions(value.shape, *params)]
    if op is Opcode.UPDATE:
        result = x.flatten()
        result[positions(operands[1].shape, *params)] = operands[1]
        return result.reshape(x.shape)
    if op is Opcode.CAST:
        return cast(x, value.dtype)
    if op in (Opcode.ARGMAX, Opcode.ARGMIN):
        return getattr(np, op)(x, params.axes[0])
    if op in ir.REDUCTIONS:
        return getattr(np, op)(x, params.axes).astype(value.dtype)
    if op is Opcode.CONCATENATE:
        return np.concatenate(operands, params.axes[0])
    if op in (Opcode.CALL, Opcode.CUSTOM_CALL):
        return params.function(*operands)
    if op in ir.INDEXED:
        indices = tuple(operands[1 if op is Opcode.GATHER else 2 :])
        if any(((i < -n) | (i >= n)).any() for i, n in zip(indices, x.shape, strict=False)):
            raise IndexError
        if op is Opcode.GATHER:
            return x[indices]
        result = x.copy()
        for place in np.ndindex(indices[0].shape):
            index, part = tuple(int(i[place]) for i in indices), operands[1][place]
            result[index] = result[index] + part if params.accumulate else part
        return result
    return (FUNCTIONS.get(op) or getattr(np, op))(*operands)


def run_graph(graph, arrays):
    """The outputs of a loop's body. A false check raises AssertionError."""
    known = {}
    for value in graph.live_values():
        if value.op is Opcode.INPUT:
            known[value] = arrays[value.params.position]
        else:
            known[value] = evaluate(value, [known[x] for x in value.inputs])
            if value.op is not Opcode.LOOP:
                known[value] = np.asarray(known[value])
    assert all(known[check].all() for check in graph.checks)
    return [known[output] for output in graph.outputs]


def run_loop(loop, operands):
    end = loop.carries + loop.sequences
    carries, sequences = operands[: loop.carries], operands[loop.carries : end]
    count, rows = len(sequences[0]) if sequences else loop.length, []
    count = int(operands[-1]) if loop.is_counted else count
    while carries[0].any() if count is None else len(rows) < count:
        place = count - 1 - len(rows) if loop.reverse else len(rows)
        given = [*carries, *[x[place, ...] for x in sequences], *operands[end:]]
        outputs = run_graph(loop.body, given)
        carries = outputs[: loop.carries]
        rows.insert(0 if loop.reverse else len(rows), outputs[loop.carries :])
    if loop.is_counted:
        rows += [list(map(np.zeros_like, rows[0]))] * (loop.length - count)
    stacks = [
        np.array([row[number] for row in rows], y.dtype).reshape(len(rows), *y.shape)
        for number, y in enumerate(loop.body.outputs[loop.carries :])
    ]
    return [*carries, *stacks]


class Builder:
    """Makes a graph, and works out every value on the way."""

    def __init__(self):
        self.graph = ir.Graph()
        self.arrays = []
        self.known = {}

    def input(self, array):
        strides = tuple(stride // array.itemsize for stride in array.strides)
        self.graph.inputs.append(ir.Layout(array.shape, strides, array.dtype))
        memory = memory_of(array)
        value = ir.Value(Opcode.INPUT, (), ir.Input(len(self.arrays)), memory.shape, array.dtype)
        self.arrays.append(array)
        self.known[value] = memory.copy()
        return value

    def op(self, op, *inputs, params=None, shape=None, dtype=None):
        """`op` is an opcode or its name. Give the shape and dtype where operands do not."""
        value = ir.Value(Opcode(op), inputs, params, shape, np.dtype(dtype or (inputs[-1].dtype)))
        with np.errstate(all="ignore"):
            result = np.asarray(evaluate(value, [self.known[x] for x in inputs]))
        value.shape, value.dtype = result.shape, result.dtype
        self.known[value] = result
        return value

    def constant(self, array):
        array = np.array(array, order="C")
        return self.op("constant", params=array, dtype=array.dtype)

    def view(self, x, shape, strides, offset=0):
        return self.op("view", x, params=ir.Strided(tuple(strides), offset), shape=tuple(shape))

    def full(self, shape, number, dtype):
        return self.view(self.constant(np.array(number, dtype)), shape, [0] * len(shape))

    def like(self, x, change):
        """The view that `change` makes of a NumPy array of x's shape."""
        base = np.empty(x.shape, np.int8)
        changed = change(base)
        offset = changed.ctypes.data - base.ctypes.data if changed.size else 0
        return self.view(x, changed.shape, changed.strides, offset)

    def broadcast(self, x, shape):
        return self.like(x, lambda a: np.broadcast_to(a, shape))

    def update(self, x, region, part):
        """`region` is a view of x."""
        return self.op("update", x, part, params=region.params)

    def reduce(self, op, x, *axes):
        return self.op(op, x, params=ir.Axes(axes))

    def concatenate(self, *parts, axis=0):
        return self.op("concatenate", *parts, params=ir.Axes((axis,)))

    def call(self, function, *inputs, dtype=None):
        return self.op("call", *inputs, params=ir.Call("call", function), dtype=dtype)

    def custom_call(self, primitive, x, *params):
        """A primitive whose result has x's shape and dtype. None where its generator declines."""
        call = ir.call(primitive.kernel, [x, *params], x.shape, x.dtype, primitive.name)
        value = custom_calls.LOWERINGS[primitive](call, *params)
        return value and self.op(value.op, *value.inputs, params=value.params)

    def loop(self, body, inputs, *counts):
        """`counts` are the other fields of `ir.Loop`. It gives the results."""
        value = ir.loop(ir.Loop(body, *counts), inputs)
        with np.errstate(all="ignore"):
            arrays = evaluate(value, [self.known[x] for x in inputs])
        results = ir.results_of(value)
        self.known.update(zip(results, arrays, strict=True))
        return results

    def run(self, executable=None, arrays=None):
        executable = executable or build(self.graph)
        outputs = [np.empty(x.shape, x.dtype) for x in self.graph.outputs]
        return executable.run((*(arrays or self.arrays), *outputs)), outputs

    def check(self, *outputs, target=None, compare=None):
        """Compile and run the graph, and compare its outputs and inputs with the known values."""
        self.graph.outputs += outputs
        compare = compare or assert_same
        executable = build(self.graph, target)
        wanted = [memory_of(array).copy() for array in self.arrays]
        for position, value in self.graph.writes.items():
            wanted[position] = self.known[value]
        status, results = self.run(executable)
        assert status == ir.Status.DONE
        for result, value in zip(results, self.graph.outputs, strict=True):
            compare(result, self.known[value])
        for array, memory in zip(self.arrays, wanted, strict=True):
            compare(memory_of(array), memory.reshape(memory_of(array).shape))
        return executable


def assert_same(found, wanted):
    np.testing.assert_array_equal(found, wanted, strict=True)


def assert_close(found, wanted):
    tolerance = 2e-5 if found.dtype == np.float32 else 1e-12
    np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance, strict=True)
