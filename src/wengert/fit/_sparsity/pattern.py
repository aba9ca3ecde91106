"""Which outputs may depend on which parameters, from the structure of the graph.

Each rule gives a superset for any values, so an op without one is taken to mix everything.
"""

from __future__ import annotations

import functools
import itertools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from wengert._core.op import Op
from wengert._core.shapes import Array, Shape
from wengert._core.snapshot import NodeSnapshot
from wengert._core.state import quiet
from wengert._prims.families import Elementwise, Linear, Reduction
from wengert._prims.indexing import gather_scatter
from wengert._prims.linalg import matmul
from wengert._prims.nn import convolution, patches
from wengert._prims.shape import as_strided, complex_views, copies
from wengert.fit._sparsity import sets, windows

# The sets of a step's inputs, with None for constants. A rule returns an array of its own.
Inputs = Sequence[Any]


class _Numbering:
    """Row-major element numbers, in constant time, so that a loop over n elements costs O(n)."""

    def __init__(self) -> None:
        self._numbers = np.arange(0)

    def __call__(self, shape: Shape) -> Array:
        size = math.prod(shape)
        if size > len(self._numbers):
            self._numbers = np.arange(size)
        return self._numbers[:size].reshape(shape)


def dense(step: NodeSnapshot, inputs: Inputs, numbers: _Numbering) -> Array:
    every = itertools.chain.from_iterable(each.flat for each in inputs if each is not None)
    return sets.filled(step.shape, sets.union(every))


def _elementwise(step: NodeSnapshot, inputs: Inputs, numbers: _Numbering) -> Array:
    present = [each for each in inputs if each is not None] or [sets.filled(())]
    return sets.spread(functools.reduce(sets.either, present), step.shape)


def _overwritten(step: NodeSnapshot, inputs: Inputs, numbers: _Numbering) -> Array:
    return _elementwise(step, inputs[1:], numbers)


def _reduction(step: NodeSnapshot, inputs: Inputs, numbers: _Numbering) -> Array:
    return sets.reduced(inputs[0], step.params[0]).reshape(step.shape)


def _along_dims(step: NodeSnapshot, inputs: Inputs, numbers: _Numbering) -> Array:
    assert step.op is not None
    assert step.op.mixes is not None
    dims = step.op.mixes(*step.params)
    if step.op.is_cumulative:
        return sets.accumulated(_elementwise(step, inputs, numbers), *dims)
    mixed = [None if each is None else sets.reduced(each, dims) for each in inputs]
    return _elementwise(step, mixed, numbers)


def _window_max(step: NodeSnapshot, inputs: Inputs, numbers: _Numbering) -> Array:
    return sets.reduced(inputs[0], [len(step.shape) - 1]).reshape(step.shape)


def _paired(step: NodeSnapshot, inputs: Inputs, numbers: _Numbering) -> Array:
    return sets.spread(inputs[0][..., None], step.shape)


def _unpaired(step: NodeSnapshot, inputs: Inputs, numbers: _Numbering) -> Array:
    return sets.reduced(inputs[0], [len(step.shape)]).reshape(step.shape)


def _moved(step: NodeSnapshot, inputs: Inputs, numbers: _Numbering) -> Array:
    """The op only moves elements, so on their numbers it tells where each came from."""
    assert step.op is not None
    indices = [each.array for each in step.saved[1:] if each is not None]
    return sets.taken(inputs[0], step.op.kernel(numbers(inputs[0].shape), *indices, *step.params))


def _concatenated(step: NodeSnapshot, inputs: Inputs, numbers: _Numbering) -> Array:
    (dim, bounds), result = step.params, sets.filled(step.shape)
    for part, span in zip(inputs, itertools.pairwise(bounds), strict=True):
        if part is not None:
            result[copies.along(dim, *span)] = part
    return result


def _strided(step: NodeSnapshot, inputs: Inputs, numbers: _Numbering) -> Array:
    return sets.taken(inputs[0], as_strided.read_view(numbers(inputs[0].shape), *step.params))


def _written(step: NodeSnapshot, inputs: Inputs, places: Array, accumulate: bool) -> Array:
    whole = sets.filled(step.shape) if inputs[0] is None else inputs[0]
    if not accumulate:
        whole.reshape(-1)[places.ravel()] = sets.filled(())
    if inputs[1] is not None:  # of several writes to one place, any may count
        sets.merge_at(whole, places, np.broadcast_to(inputs[1], places.shape))
    return whole


def _written_view(step: NodeSnapshot, inputs: Inputs, numbers: _Numbering) -> Array:
    return _written(step, inputs, as_strided.read_view(numbers(step.shape), *step.params), False)


def _scattered(step: NodeSnapshot, inputs: Inputs, numbers: _Numbering) -> Array:
    indices = [each.array for each in step.saved[2:] if each is not None]
    places = gather_scatter.gather.kernel(numbers(step.shape), *indices)
    return _written(step, inputs, places, *step.params)


def _times(a: Array, nonzero: Array | None) -> Array:
    """The sets of `a @ b` that come from `a`, given where `b` is nonzero. They may broadcast."""
    if nonzero is not None:
        batch = np.broadcast_shapes(a.shape[:-2], nonzero.shape[:-2])
        nonzero = np.broadcast_to(nonzero, batch + nonzero.shape[-2:])
    if nonzero is None or np.count_nonzero(nonzero) * a.shape[-2] > sets.MOST_TERMS:
        return sets.reduced(a, [a.ndim - 1])
    *matrices, inner, column = np.nonzero(nonzero)
    result = sets.filled((*batch, a.shape[-2], nonzero.shape[-1]))
    places = np.arange(result.size).reshape(result.shape).mT[(*matrices, column)]
    sets.merge_at(result, places, np.broadcast_to(a, batch + a.shape[-2:]).mT[(*matrices, inner)])
    return result


def _product(
    as_left: Callable[[Array], Array], as_right: Callable[[Array], Array]
) -> Callable[..., Array]:
    """The rule of a product whose factors these functions turn into those of a `matmul`."""

    def rule(step: NodeSnapshot, inputs: Inputs, numbers: _Numbering) -> Array:
        (*bias, a, b), (in_a, in_b) = inputs, step.saved[len(inputs) - 2 : len(inputs)]
        terms = []
        if a is not None:
            terms.append(_times(as_left(a), None if in_b is None else as_right(in_b.array)))
        if b is not None:
            terms.append(
                _times(as_right(b).mT, None if in_a is None else as_left(in_a.array).mT).mT
            )
        missing = max(2 - len(step.shape), 0)
        full = NodeSnapshot(step.shape + (1,) * missing)
        return _elementwise(full, [*terms, *bias], numbers).reshape(step.shape)

    return rule


def _reached(step: NodeSnapshot, position: int, marked: Array) -> Array:
    """Which results of a linear op the marked elements of an input reach: NaN cannot cancel."""
    assert step.op is not None

    def run(mark: complex) -> Any:
        args = [
            np.zeros(source.shape, type(mark)) if known is None else known.array  # type: ignore[union-attr]
            for source, known in zip(step.sources, step.saved, strict=True)
        ]
        args[position][marked] = mark
        return quiet().run(step.op.kernel, *args, *step.params)  # type: ignore[union-attr]

    with warnings.catch_warnings(action="error"):
        try:  # the graph does not say whether the input is complex, and both parts must be followed
            result = run(complex(math.nan, math.nan))
        except (TypeError, ValueError, Warning):
            result = run(math.nan)
    if result.shape != step.shape:
        raise ValueError("the op's result depends on the dtype")
    return np.isnan(result)  # type: ignore[no-any-return]


def _linear_in(step: NodeSnapshot, position: int, given: Array) -> Array:
    """Finds, bit by bit, the one index along each dim that a result reads, if just one."""
    reads = _reached(step, position, np.ones(given.shape, bool))
    indices, mixed = [], np.zeros(step.shape, np.int64)
    for dim, coordinate in enumerate(np.indices(given.shape)):
        index = np.zeros(step.shape, np.int64)
        for bit in range((given.shape[dim] - 1).bit_length()):
            has_bit = coordinate >> bit & 1 == 1
            ones, zeros = _reached(step, position, has_bit), _reached(step, position, ~has_bit)
            index, mixed = (
                index | ones.astype(int) << bit,
                mixed | (ones & zeros).astype(int) << dim,
            )
        indices.append(index)
    result = sets.filled(step.shape)
    for kind in np.unique(np.asarray(mixed)[reads]).tolist():
        chosen = reads & (mixed == kind)
        dims = [dim for dim in range(given.ndim) if kind >> dim & 1]
        key = [0 if dim in dims else np.asarray(at)[chosen] for dim, at in enumerate(indices)]
        result[chosen] = sets.reduced(given, dims)[(*key, ...)]
    return result


def _linear(step: NodeSnapshot, inputs: Inputs, numbers: _Numbering) -> Array:
    if (None, None) in zip(step.sources, step.saved, strict=True):  # a constant of unknown shape
        return dense(step, inputs, numbers)
    try:
        terms = [_linear_in(step, at, each) for at, each in enumerate(inputs) if each is not None]
    except Exception:  # the kernel does not take NaN, or this dtype
        return dense(step, inputs, numbers)
    return _elementwise(step, terms, numbers)


def _same(x: Array) -> Array:
    return x


_WRITES = {as_strided.as_strided_scatter: _written_view, gather_scatter.scatter: _scattered}
# The primitives whose family and traits do not tell their pattern.
_RULES: dict[Op, Callable[..., Array]] = {
    **_WRITES,
    copies.copy: _overwritten,
    copies.concatenate: _concatenated,
    as_strided.as_strided: _strided,
    complex_views.as_pairs: _paired,
    complex_views.as_complex: _unpaired,
    matmul.matmul: _product(_same, _same),
    matmul.linear: _product(_same, lambda weight: weight.mT),
    matmul.matrix_vector: _product(_same, lambda b: b[:, None]),
    matmul.dot: _product(lambda a: a[None], lambda b: b[:, None]),
    convolution.convolve: windows.convolution("xwy"),
    convolution.spread: windows.convolution("ywx"),
    convolution.correlate: windows.convolution("xyw"),
    patches.overlap_add: windows.overlap_add,
    patches.window_max: _window_max,
}


def rule_for(op: Op | None) -> Callable[..., Array]:
    if op is None:
        return dense
    if op.primitive in _RULES:
        return _RULES[op.primitive]
    if op.moves_elements and len(op.input_names) == 1:
        return _moved
    if isinstance(op, Elementwise) or op.is_identity:
        return _elementwise
    if isinstance(op, Reduction):
        return _reduction
    if op.mixes is not None:
        return _along_dims
    return _linear if isinstance(op, Linear) else dense


def find_pattern(graph: Sequence[NodeSnapshot]) -> Any:
    """A CSR array of the places where the last node's derivative by the first can lie."""
    x, *steps = graph
    (size,) = x.shape
    last_use = {source: step for step in steps for source in step.sources}
    alive: dict[NodeSnapshot | None, Array] = {}
    alive[x] = sets.from_items((frozenset([each]) for each in range(size)), (size,))
    numbers = _Numbering()
    for step in steps:
        inputs = [alive.get(source) for source in step.sources]
        rule, first = rule_for(step.op), inputs[0]
        if rule in _WRITES.values() and first is not None:  # these change their first input
            is_used_again = last_use[step.sources[0]] is not step
            if is_used_again or step.sources[0] in step.sources[1:]:
                inputs[0] = first.copy()
        alive[step] = rule(step, inputs, numbers)
        for source in step.sources:
            if last_use[source] is step:
                alive.pop(source, None)
    rows = alive[graph[-1]].ravel().tolist()
    indptr = np.cumsum([0, *map(len, rows)])
    indices = np.fromiter(itertools.chain.from_iterable(map(sorted, rows)), np.int64, indptr[-1])
    return sparse.csr_array((np.ones(len(indices), bool), indices, indptr), (len(rows), size))
