"""Editing graphs that have loops: a loop taken apart, and graphs with some values replaced."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from wengert._compiler import ir
from wengert._compiler.backend.passes.nodes import dependencies_first
from wengert._compiler.ir import Opcode, Value
from wengert._core.shapes import Shape, row_major_strides


def substituted(roots: Iterable[Value], replacements: Mapping[Value, Value]) -> dict[Value, Value]:
    """What each value behind the roots becomes. Replacements may use other replaced values."""

    def needs(value: Value) -> Sequence[Value]:
        return (replacements[value],) if value in replacements else value.inputs

    new: dict[Value, Value] = {}
    for value in dependencies_first(roots, needs):
        if value in replacements:
            new[value] = new[replacements[value]]
            continue
        inputs = tuple([new[each] for each in value.inputs])
        is_same = inputs == value.inputs
        new[value] = (
            value if is_same else Value(value.op, inputs, value.params, value.shape, value.dtype)
        )
    return new


def with_replacements(graph: ir.Graph, replacements: Mapping[Value, Value]) -> ir.Graph:
    new, result = substituted(graph.roots(), replacements), ir.Graph()
    result.inputs = graph.inputs
    result.outputs = [new[each] for each in graph.outputs]
    result.writes = {position: new[each] for position, each in graph.writes.items()}
    result.checks = [new[each] for each in graph.checks]
    result.fallible = list(dict.fromkeys(new[each] for each in graph.fallible))
    return result


def argument(shape: Shape, dtype: ir.DType) -> Value:
    """An input of a body that has no position yet."""
    return Value(Opcode.INPUT, (), None, shape, dtype)


class Closed(NamedTuple):
    loop: Value
    finals: dict[Value, Value]  # the last value of each carry, by its argument
    stacks: dict[Value, Value]  # by the value in the body that is stacked


class OpenLoop:
    """A loop whose parts can be changed. The keys of its dicts are the arguments of the body."""

    def __init__(self, length: int | None, reverse: bool = False, runs_once: bool = False) -> None:
        self.length, self.reverse, self.runs_once = length, reverse, runs_once
        self.count: Value | None = None  # of the rows that run, unless all do
        self.init: dict[Value, Value] = {}
        self.next: dict[Value, Value] = {}
        self.sequences: dict[Value, Value] = {}
        self.invariants: dict[Value, Value] = {}
        self.stacked: list[Value] = []
        self.checks: list[Value] = []
        self.fallible: list[Value] = []

    @classmethod
    def of(cls, value: Value, body: ir.Graph) -> OpenLoop:
        """The LOOP value, with `body` in place of its own."""
        loop = value.params_as(ir.Loop)
        self = cls(loop.length, loop.reverse, loop.runs_once)
        arguments = [argument(shape, dtype) for shape, _, dtype in body.inputs]
        inputs = [each for each in body.live_values() if each.op is Opcode.INPUT]
        body = with_replacements(
            body, {x: arguments[x.params_as(ir.Input).position] for x in inputs}
        )
        pairs, end = list(zip(arguments, value.inputs, strict=True)), loop.carries + loop.sequences
        self.count = pairs.pop()[1] if loop.is_counted else None
        self.init = dict(pairs[: loop.carries])
        self.sequences, self.invariants = dict(pairs[loop.carries : end]), dict(pairs[end:])
        self.next = dict(zip(self.init, body.outputs, strict=False))
        self.stacked = body.outputs[loop.carries :]
        self.checks, self.fallible = body.checks, body.fallible
        return self

    def roots(self) -> list[Value]:
        return [*self.fallible, *self.checks, *self.next.values(), *self.stacked]

    def values(self) -> list[Value]:
        return dependencies_first(self.roots(), lambda value: value.inputs)

    def invariant(self, outer: Value) -> Value:
        """The argument that stands for a value from outside."""
        for inner, known in self.invariants.items():
            if known is outer:
                return inner
        self.invariants[inner := argument(outer.shape, outer.dtype)] = outer
        return inner

    def replace(self, replacements: Mapping[Value, Value]) -> None:
        new = substituted(self.roots(), replacements)
        self.next = {carry: new[each] for carry, each in self.next.items()}
        self.stacked = [new[each] for each in self.stacked]
        self.checks = [new[each] for each in self.checks]
        self.fallible = [new[each] for each in self.fallible]

    def close(self) -> Closed:
        """The loop as a value, without the sequences and invariants that it does not read."""
        used = set(self.values())
        sequences = [each for each in self.sequences if each in used]
        if self.length is None and not sequences:  # the count of iterations comes from one
            sequences = list(self.sequences)[:1]
        arguments = [*self.init, *sequences, *[each for each in self.invariants if each in used]]
        stacked = list(dict.fromkeys(self.stacked))
        body = ir.Graph()
        body.inputs = [ir.Layout(x.shape, row_major_strides(x.shape), x.dtype) for x in arguments]
        body.outputs = [*map(self.next.__getitem__, self.init), *stacked]
        body.checks, body.fallible = self.checks, self.fallible
        numbered = {x: ir.input_value(n, x.shape, x.dtype) for n, x in enumerate(arguments)}
        counts = len(self.init), len(sequences), self.length, self.reverse, self.runs_once
        outer = self.init | self.sequences | self.invariants
        loop = ir.Loop(with_replacements(body, numbered), *counts)
        inputs = [outer[x] for x in arguments]
        if self.count is not None and self.length is not None:
            loop, inputs = loop.with_count(self.length), [*inputs, self.count]
        value = ir.loop(loop, inputs)
        results = ir.results_of(value)
        finals = dict(zip(self.init, results, strict=False))
        return Closed(value, finals, dict(zip(stacked, results[len(finals) :], strict=True)))
