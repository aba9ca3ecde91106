"""One step's value and rules as scalar instructions, got by running the engine under a lowering."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from wengert._core.forward_mode import output_tangent
from wengert._core.shapes import Array, Shape
from wengert._core.state import quiet
from wengert._core.sweep import Sweep
from wengert._core.tensor import Tensor, wrap
from wengert._explain.analysis.rules import Operand, Recipe, as_tensor, isolated
from wengert._explain.capture.tape import Entry
from wengert._explain.model import Edge, Node
from wengert._explain.scalar.lowering import Lowering, Unsupported
from wengert._explain.scalar.program import Program
from wengert._prims.indexing.gather_scatter import scatter
from wengert._prims.shape.as_strided import as_strided

_UNKNOWN = -1  # an element that a write took from a constant, which the graph has not kept


def leaves(program: Program, shape: Shape, *kind: Any) -> Array:
    places = [program.add(*kind, element) for element in range(math.prod(shape))]
    return np.array(places, np.int64).reshape(shape)


class LoweredStep:
    """`value` is in terms of earlier nodes' values. Making one may raise `Unsupported`."""

    def __init__(
        self, node: Node, program: Program, functions: Collection[str], as_defined: bool = False
    ) -> None:
        recipe = node._recipe
        assert recipe is not None
        if recipe.is_custom:
            raise Unsupported(f"`{node.op}` has no formula on single numbers")
        self._scope, self._recipe, self._program = node._scope, recipe, program
        self._lowering = Lowering(program, functions, as_defined)
        self._found: dict[Entry, Array] = {}
        self.value = self._observed(self._compute, recipe.result)

    def _observed(self, function: Any, *args: Any) -> list[int]:
        with isolated(), self._lowering:
            return quiet().run(function, *args).ravel().tolist()  # type: ignore[no-any-return]

    def _places(self, entry: Entry) -> Array:
        if entry not in self._found:
            node = self._scope.node_of.get(entry)
            if node is not None:
                self._found[entry] = leaves(self._program, entry.shape, "value", node.index)
            elif entry.op is None:
                self._found[entry] = self._lowering.places(entry.value)
            else:
                self._found[entry] = self._compute(entry)
        return self._found[entry]

    def _compute(self, entry: Entry) -> Array:
        assert entry.op is not None
        lowering = self._lowering
        if _is_write_or_view(entry):
            given = {n: self._places(source) for n, source in enumerate(entry.sources) if source}
            places = _moved(entry, given)
            if entry.value is not None:
                constants = lowering.places(np.array(entry.value))
                places = np.where(places == _UNKNOWN, constants, places)
        else:
            origins = [a or b for a, b in zip(entry.sources, entry.detached, strict=True)]
            known = [None if origin is None else self._places(origin) for origin in origins]
            for value, each in zip(entry.saved, known, strict=False):
                if each is not None:
                    lowering.bind(value, self._checked(each))
            places = lowering.places(entry.op(*map(as_tensor, entry.saved[:-1]), *entry.params))
        if entry.value is not None:
            lowering.bind(entry.value, self._checked(places))
        return places

    @staticmethod
    def _checked(places: Array) -> Array:
        if (places == _UNKNOWN).any():
            raise Unsupported("the graph has not kept a constant that it reads")
        return places

    def _vector(self, entry: Entry, places: Array | None = None) -> Tensor:
        vector = wrap(np.zeros(entry.shape, entry.dtype))
        given = leaves(self._program, entry.shape, "vector") if places is None else places
        self._lowering.bind(vector, given)
        return vector

    def vjp(self, edge: Edge) -> list[int]:
        """The source's gradient, from the target's as the vector."""
        return self._observed(self._vjp, edge)

    def _vjp(self, edge: Edge) -> Array:
        root, inputs = self._recipe.graph
        leaf, vector = inputs[edge._number], self._vector(self._recipe.result)
        found = Sweep([root], {leaf}).run([vector], on_tensors=True)
        return self._lowering.places(found.get(leaf, np.zeros(edge.source.shape)))

    def jvp(self, edge: Edge) -> list[int]:
        """The target's tangent, from the source's as the vector."""
        return self._observed(self._jvp, edge)

    def _jvp(self, edge: Edge) -> Array:
        operand, lowering = self._recipe.operands[edge._number], self._lowering
        fed = dict.fromkeys(operand.slots, self._vector(operand.entry))
        found: dict[Entry | None, Tensor] = {}
        for entry in self._recipe.entries:
            tangents = [
                fed.get((entry, position), found.get(source))
                for position, source in enumerate(entry.sources)
            ]
            if entry.op is None or all(tangent is None for tangent in tangents):
                continue
            if _is_write_or_view(entry):
                given = {n: lowering.places(t) for n, t in enumerate(tangents) if t is not None}
                places = _moved(entry, given)
                found[entry] = self._vector(entry, np.maximum(places, self._program.zero))
            else:
                *args, out = map(as_tensor, entry.saved)
                found[entry] = output_tangent(entry.op, tangents, args, entry.params, out)
        return lowering.places(found[self._recipe.result])


def _is_write_or_view(entry: Entry) -> bool:
    """Whether an entry cannot just be run again. Only those that move elements can be followed."""
    assert entry.op is not None
    op = entry.op.primitive
    if entry.complete and op is not as_strided:
        return False
    moves = (op.moves_elements or op.is_identity) and not (op is scatter and entry.params[0])
    if not moves or entry.spent or any(entry.detached) or entry.dtype.char not in "fd":
        raise Unsupported(f"the graph has not kept all that `{op.name}` reads")
    return True


def _moved(entry: Entry, given: Mapping[int, Array]) -> Array:
    """Forward mode moves tangents as the op moves values, so it moves their places too."""
    sources = {position: entry.sources[position] for position in given}
    operands = [Operand(source, [(entry, n)]) for n, source in sources.items() if source]
    numbers = [(given[n] + 1).astype(source.dtype) for n, source in sources.items() if source]
    moved = Recipe([entry], operands).jvp(dict(enumerate(map(np.asarray, numbers))))
    return np.asarray(np.asarray(moved).astype(np.int64) - 1)


def as_matrix(edge: Edge, program: Program) -> tuple[list[int], list[int]] | None:
    """The VJP and the JVP at the recorded values alone, or None if the graph has lost them."""
    matrix = edge.jacobian()
    if matrix is None:
        return None
    lowering = Lowering(program, (), as_defined=False)

    def times_vector(columns: Array) -> list[int]:
        total = np.full(columns.shape[1], program.zero)
        for element, column in enumerate(columns):
            total = lowering.with_column(total, column, program.add("vector", element))
        return total.tolist()  # type: ignore[no-any-return]

    return times_vector(matrix), times_vector(matrix.T)
