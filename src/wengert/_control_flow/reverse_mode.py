"""A loop in reverse mode: a second loop, in the other direction, of the body's VJP.

The first loop stacks the *residuals*: the carries and the costly results that the rules need. The
second computes the rest of each iteration again.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from wengert._control_flow import draws, loop as loops
from wengert._control_flow.program import (
    Flow,
    Instruction,
    Kind,
    Program,
    Variable,
    bits_of,
    needed_for,
    union,
    variables_in,
    zeros_for,
)
from wengert._core.forward_mode import set_tangent
from wengert._core.levels import GraphLevel, Level, current, is_staged
from wengert._core.node import Edge, Node, edge_of, new_node, set_history
from wengert._core.op import Op, Value
from wengert._core.saved_tensors import pack_saved
from wengert._core.shapes import Shape
from wengert._core.state import process, thread
from wengert._core.sweep import Sweep, conjugated, restored, with_history as with_node
from wengert._core.tensor import Tensor, alias, as_leaf, wrap
from wengert._prims.families import Bilinear, total
from wengert.autograd._multi_output import new_output_node

# A result of up to this many elements is computed again sooner than it is stored and loaded.
_FEW_ELEMENTS = 16


class _StackCotangent:
    """The gradient of a stack without a length: stacks, whose rows only a loop can add up."""

    def __init__(self, stacks: list[Tensor]) -> None:
        self.stacks = stacks

    @property
    def shape(self) -> Shape:
        return self.stacks[0]._shape

    def __add__(self, other: _StackCotangent) -> _StackCotangent:
        return _StackCotangent(self.stacks + other.stacks)


def with_history(
    loop: loops.Loop, args: list[Tensor], edges: list[Edge | None], level: Level | None
) -> list[Tensor]:
    op, count = LoopOp(loop, [edge is not None for edge in edges]), len(loop.body.outputs)
    # A staged body seldom sweeps its own graph, and can then run the loop again.
    saves_stacks = level is None or not level.is_staged
    results = (op.stacking if saves_stacks else loop).apply_below(args, level)
    saves_all = not saves_stacks or loop.length is None
    saved = [x if saves_all or read else None for x, read in zip(args, op.reads, strict=True)]
    for stack in results[count:]:
        saved.append(twin := alias(stack))  # the result itself would close a reference cycle
        set_tangent(twin, stack._tangent)
    for each in variables_in(saved):
        each._versioned()
    kept = (*saved, None)
    packs = process.packs_saved and loop.length is not None
    node = new_node(op, tuple(edges), pack_saved(kept) if packs else kept, (), ())
    for number, result in enumerate(results[:count]):
        set_history(result, op.history(node, number, result._shape))
    for observer in thread.observers if level is None else ():
        observer.function_applied(loop.name, tuple(args), results[:count])
    return results[:count]


def node_name_of(function: str) -> str:
    return function.title().replace("_", "") + "Backward"


class LoopOp(Op):
    """The op of one loop's node. That saves the arguments, and then the stacks of residuals."""

    irregular = differentiable = True
    input_names = param_names = rules = ()
    rest = None

    def __init__(self, loop: loops.Loop, tracked: list[bool]) -> None:
        self.loop, self.name, self._variants = loop, loop.name, {}
        self.node_name = node_name_of(loop.name)
        body = loop.body
        self.residuals, used = _residuals(loop, loop.reached(Flow.GRADIENTS, tracked)[0])
        self.reads = [p >= loop.carries and x in used for p, x in enumerate(body.inputs)]
        outputs = body.outputs + self.residuals
        self.stacking = dataclasses.replace(
            loop, body=Program(body.inputs, body.instructions, outputs)
        )
        self._tracked = self.stacking.reached(Flow.GRADIENTS, tracked)[1]

    def output_count(self, node: Node) -> int:
        return len(self._tracked)

    def saved_role(self, position: int) -> str:
        return "a tensor that its body reads"

    def history(self, node: Node, number: int, shape: Shape) -> Node | None:
        return new_output_node(node, number, shape) if self._tracked[number] else None

    def _is_at_hand(self, stack: Tensor | None) -> bool:
        """The rows of a stack without a length are gone when the recording that made them ends."""
        if stack is None or self.loop.length is not None or thread.recorder is not None:
            return stack is not None
        return is_staged(stack) or stack._memory().base is not None

    def vjp_all(self, node: Node, v: Value, wanted: list[bool], on_tensors: bool) -> list[Value]:
        assert node.saved is not None
        count, first = len(node.edges), len(self.loop.body.outputs)
        args, stacks = list(map(restored, node.saved[:count])), node.saved[count:-1]
        if len(stacks) < len(self.residuals) or not all(map(self._is_at_hand, stacks)):
            stacks = tuple(self.stacking.apply(args)[first:])
        else:
            stacks = tuple(
                with_node(stack, self.history(node, number, stack._shape))
                for number, stack in enumerate(stacks, first)
            )
        seeds = {
            number: part.stacks if isinstance(part, _StackCotangent) else [_as_tensor(part)]
            for number, part in v.parts.items()
        }
        shapes = [each._shape for each in self.loop.body.inputs]
        found = _vjp(
            self.stacking, args, dict(zip(self.residuals, stacks, strict=True)), seeds, wanted
        )
        parts: list[Value] = [None] * len(shapes)
        for place, gradient in found.items():
            if self.loop.length is None and 0 <= place - self.loop.carries < self.loop.sequences:
                parts[place] = _StackCotangent([gradient])
            else:
                parts[place] = gradient if on_tensors else gradient._data
        return parts


def _as_tensor(value: Value) -> Tensor:
    return value if isinstance(value, Tensor) else wrap(np.asarray(value))


def _residuals(loop: loops.Loop, tracked: list[bool]) -> tuple[list[Variable], set[Variable]]:
    """What to stack for the rules of these inputs, and every variable that they need."""
    body, bits = loop.body, bits_of(tracked)
    gradients, values = body.dependencies(Flow.GRADIENTS), body.dependencies(Flow.VALUES)
    varying = (1 << loop.carries + loop.sequences) - 1
    roots = [] if loop.condition is None else [body.inputs[loop.condition]]
    costly = []
    for each in body.instructions:
        needed = [isinstance(x, Tensor) and gradients[x] & bits for x in each.args]
        if any(needed) and not each.stops_gradients:
            roots += _read_by_rules(each, needed)
        if each.kind is Kind.APPLY and _is_costly(each) and values[each.results[0]] & varying:
            costly += [y for y in each.results if y not in body.written]
    used = needed_for(body.instructions, roots, set(costly))[1]
    return [x for x in (*body.inputs[: loop.carries], *costly) if x in used], used


def _read_by_rules(instruction: Instruction, needed: list[Any]) -> list[Variable]:
    kind, op, args, _, results, _ = instruction
    if kind not in (Kind.APPLY, Kind.WRITE):
        return instruction.reads()
    select = op.sparing().saving[bits_of(needed) & op.saving_mask][0]
    output = results[0] if results else args[0]
    return [] if select is None else variables_in(select((*args, output, None)))


def _is_costly(instruction: Instruction) -> bool:
    """Draws, products, and functions such as `tanh`, whose rules would rather read the result."""
    op = instruction.op
    if op is draws.numbers:
        return True
    is_large = instruction.results[0]._numel > _FEW_ELEMENTS
    return is_large and (isinstance(op, Bilinear) or op.saving[-1][1])


def _vjp(
    loop: loops.Loop,
    args: Sequence[Tensor | None],
    residuals: dict[Variable, Tensor],
    seeds: dict[int, list[Tensor]],
    wanted: list[bool],
) -> dict[int, Tensor]:
    """Gradients by the place of their argument. As in a sweep, complex ones are conjugated."""
    body, count, first_invariant = loop.body, loop.carries, loop.carries + loop.sequences
    reached = union(loop.dependencies(Flow.GRADIENTS), sum(1 << number for number in seeds))
    tracked = loop.reached(Flow.GRADIENTS, wanted)[0]
    active = [place for place, flag in enumerate(tracked) if flag and reached >> place & 1]
    if not any(wanted[place] for place in active):
        return {}
    # The gradients of carries are carried back, and those of invariants are added up on the way.
    carried = [place for place in active if not count <= place < first_invariant]
    stacked = [place for place in active if count <= place < first_invariant]
    init = [
        seeds[place][0] if place < count and place in seeds else zeros_for(body.inputs[place])
        for place in carried
    ]
    sequences = (
        dict(zip(body.inputs[count:first_invariant], args[count:], strict=False)) | residuals
    )
    if loop.condition is not None:
        sequences = {body.inputs[loop.condition]: None} | sequences  # it comes first

    builder = loops.LoopBuilder()
    with builder.entered():
        totals = dict(zip(carried, map(builder.carry, init), strict=True))
        rows = {
            x: builder.row(each, loop.length) for x, each in sequences.items() if each is not None
        }
        given = {place: totals[place] for place in carried if place < count}
        for number, stacks in seeds.items():
            if number >= count:
                given[number] = total([builder.row(each, loop.length) for each in stacks])
        invariants = builder.lifted(args[first_invariant:])
        known = rows | dict(zip(body.inputs[first_invariant:], invariants, strict=True))
        # No rule needs what was not saved, so all that is computed from it is dropped.
        values = [builder.argument(x) if known.get(x) is None else known[x] for x in body.inputs]
        found, recomputed = _pull_back(body, values, rows, active, given, builder)

        def gradient(place: int) -> Tensor:
            if place >= first_invariant:
                return totals[place] + found[place] if place in found else totals[place]
            return found[place] if place in found else zeros_for(body.inputs[place])

        builder.finish(list(map(gradient, carried)), list(map(gradient, stacked)))
    rules = builder.instructions[recomputed:]
    roots = builder.outputs + [variable for each in rules for variable in each.reads()]
    builder.instructions = needed_for(builder.instructions[:recomputed], roots)[0] + rules
    like = dataclasses.replace(loop, reverse=not loop.reverse, positions=frozenset())
    results = zip(carried + stacked, builder.run(init, like), strict=True)
    return {place: result for place, result in results if wanted[place]}


def _pull_back(
    body: Program,
    values: list[Tensor],
    known: dict[Variable, Tensor],
    active: list[int],
    seeds: dict[int, Tensor],
    builder: loops.LoopBuilder,
) -> tuple[dict[int, Tensor], int]:
    """The gradients of one iteration, and how many instructions come before those of the rules."""
    level = GraphLevel()
    leaves = {place: as_leaf(level.wrap(values[place])) for place in active}
    with level.entered():
        outputs = body.run([leaves.get(place, x) for place, x in enumerate(values)], known)
        ends = [current(outputs[number]) for number in seeds]
        edges = [edge_of(y) if y._level is level else None for y in ends]
    recomputed = len(builder.instructions)
    flags = [edge is not None for edge in edges]
    sweep = Sweep([edge for edge in edges if edge is not None], set(leaves.values()))
    given = list(map(conjugated, compress(seeds.values(), flags)))
    found = sweep.run(given, create_graph=True, on_tensors=True)
    return {p: conjugated(found[leaf]) for p, leaf in leaves.items() if leaf in found}, recomputed
