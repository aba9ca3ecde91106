"""What an op has become in the graph, kept so that a loop's next iteration need only copy it."""

from __future__ import annotations

from collections.abc import Sequence

from wengert._compiler import ir
from wengert._compiler.ir import Value


class Template:
    def __init__(
        self, operands: Sequence[Value], result: Value, fallible: Sequence[Value], ops: int
    ) -> None:
        """The result and the `fallible` values come from the operands and from constants. `ops`
        counts the simpler ops that the op was decomposed into."""
        self.ops = ops
        graph = ir.Graph()
        graph.outputs, graph.fallible = [result], [*fallible]
        places = {operand: place for place, operand in enumerate(operands)}
        values = [each for each in graph.live_values() if each not in places]
        varying = set(operands)
        for value in values:
            if not varying.isdisjoint(value.inputs):
                varying.add(value)
        self._fixed = [each for each in values if each not in varying]
        copied = [each for each in values if each in varying]
        places |= {x: place for place, x in enumerate(self._fixed + copied, len(operands))}
        self._steps = [
            (x.op, [places[source] for source in x.inputs], x.params, x.shape, x.dtype)
            for x in copied
        ]
        self._result, self._fallible = places[result], [places[each] for each in fallible]

    def applied(self, operands: list[Value], graph: ir.Graph) -> Value:
        values = operands + self._fixed
        get = values.__getitem__
        for op, sources, params, shape, dtype in self._steps:
            values.append(Value(op, tuple(map(get, sources)), params, shape, dtype))
        if self._fallible:
            graph.fallible += map(get, self._fallible)
        return values[self._result]
