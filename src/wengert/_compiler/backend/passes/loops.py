"""Takes out of loops what they need not do: dead work, invariant work, and dense sums."""

from __future__ import annotations

import copy
import math
from collections import Counter, defaultdict

from wengert._compiler import ir
from wengert._compiler.backend.passes.accumulations import add, added_in_place, stencils
from wengert._compiler.backend.passes.common_values import duplicates
from wengert._compiler.backend.passes.regions import (
    OpenLoop,
    argument,
    substituted,
    with_replacements,
)
from wengert._compiler.backend.passes.roll import roll_loops
from wengert._compiler.ir import Opcode, Value

# These may fail or never end, so they must not run for a loop that has no iterations.
_STAYING = frozenset({Opcode.LOOP, Opcode.RESULT, Opcode.CALL, Opcode.CUSTOM_CALL, *ir.INDEXED})
# From this many elements, a sum of products is computed as one product after the loop.
SMALLEST_SUNK_PRODUCT = 256
SMALLEST_KEPT_BUFFER = 256


def optimize_loops(graph: ir.Graph) -> ir.Graph:
    values = graph.live_values()
    rolled = _rolled(graph, values)
    if rolled is graph and not any(value.op is Opcode.LOOP for value in values):
        return graph
    return _pruned(_improved(_pruned(rolled)))


def _rolled(graph: ir.Graph, values: list[Value]) -> ir.Graph:
    """The bodies of staged loops may hold Python loops too."""
    graph, replacements = roll_loops(graph, values), {}
    for value in values:
        if isinstance(loop := value.params, ir.Loop):
            body = _rolled(loop.body, loop.body.live_values())
            if body is not loop.body:
                replacements[value.params] = body
    if not replacements:
        return graph
    return with_replacements(
        graph,
        {
            value: ir.loop(value.params._replace(body=replacements[value.params]), value.inputs)
            for value in graph.live_values()
            if isinstance(value.params, ir.Loop) and value.params in replacements
        },
    )


def _pruned(graph: ir.Graph) -> ir.Graph:
    """Without the carries, stacks and inputs of loops that nothing needs."""
    values = graph.live_values()
    if not any(value.op is Opcode.LOOP for value in values):
        return graph
    live, replacements = set(graph.roots()), dict[Value, Value]()
    results: dict[Value, list[Value]] = defaultdict(list)
    for value in reversed(values):
        if value not in live:
            continue
        if value.op is Opcode.RESULT:
            results[value.inputs[0]].append(value)
        elif value.op is Opcode.LOOP:
            replacements |= _prune_loop(value, results[value])
            value = replacements[value]
        live.update(value.inputs)
    return with_replacements(graph, replacements)


def _prune_loop(value: Value, results: list[Value]) -> dict[Value, Value]:
    loop = value.params_as(ir.Loop)
    kept = {each.params_as(ir.Result).number for each in results} | (
        {0} if loop.is_while else set()
    )
    while True:
        body = copy.copy(loop.body)
        body.outputs = [loop.body.outputs[number] for number in sorted(kept)]
        body = _pruned(body)
        read = {x.params.position for x in body.live_values() if isinstance(x.params, ir.Input)}
        carries = {position for position in read if position < loop.carries}
        if carries <= kept:
            break
        kept |= carries
    outputs = dict(zip(sorted(kept), body.outputs, strict=True))
    unused = ir.filled(0, (), ir.BOOL)
    body.outputs = [outputs.get(number, unused) for number in range(len(loop.body.outputs))]
    opened = OpenLoop.of(value, body)
    parts = [*opened.init, *opened.stacked]
    opened.init = {x: init for n, (x, init) in enumerate(opened.init.items()) if n in kept}
    opened.next = {x: opened.next[x] for x in opened.init}
    opened.stacked = [parts[number] for number in sorted(kept) if number >= loop.carries]
    closed = opened.close()
    replacements = {value: closed.loop}
    for each in results:
        number = each.params_as(ir.Result).number
        replacements[each] = (closed.finals if number < loop.carries else closed.stacks)[
            parts[number]
        ]
    return replacements


def _improved(graph: ir.Graph) -> ir.Graph:
    replacements: dict[Value, Value] = {}
    results: dict[Value, list[Value]] = {}
    for value in graph.live_values():
        if value.op is Opcode.LOOP:
            replacements[value], results[value] = _improve_loop(value)
        elif value.op is Opcode.RESULT:
            replacements[value] = results[value.inputs[0]][value.params_as(ir.Result).number]
    return with_replacements(graph, replacements) if replacements else graph


def _improve_loop(value: Value) -> tuple[Value, list[Value]]:
    """A new loop, and what takes the place of each result."""
    loop = OpenLoop.of(value, _improved(value.params_as(ir.Loop).body))
    carries, first, count = list(loop.init), dict(loop.init), len(loop.stacked)
    _take_in_constants(loop)
    loop.replace(duplicates(loop.values()))
    loop.replace(
        {
            after: added
            for carry, after in loop.next.items()
            if (term := _added_to(carry, after)) and (added := added_in_place(carry, term))
        }
    )
    products = _stack_factors(loop)
    loop.replace(stencils(loop.values()))
    if not loop.runs_once:
        _hoist_invariants(loop)
        _keep_borders(loop)

    rows, stacks_of = loop.stacked, dict(loop.sequences)
    if loop.length is not None:
        stacks_of |= {
            x: ir.filled(0, (loop.length, *x.shape), x.dtype) for x in rows if 0 in x.shape
        }
    loop.stacked = [row for row in rows if row not in stacks_of]
    closed = loop.close()
    stacks = list(map((stacks_of | closed.stacks).__getitem__, rows))
    finals = first | closed.finals
    for (carry, layout), a, b in zip(
        products.items(), stacks[count::2], stacks[count + 1 :: 2], strict=True
    ):
        total = _product_of_stacks(a, b)
        total = total if layout is None else ir.view(total, carry.shape, *layout)
        finals[carry] = add(first[carry], total)
    return closed.loop, [finals[carry] for carry in carries] + stacks[:count]


def _is_constant(value: Value) -> bool:
    array = ir.constant_behind(value)
    return array is not None and array.size <= 64


def _take_in_constants(loop: OpenLoop) -> None:
    """Small constants can then be folded, and empty arrays need no memory."""
    replacements = {x: outer for x, outer in loop.invariants.items() if _is_constant(outer)}
    for each in (*loop.init, *loop.sequences, *loop.invariants):
        if 0 in each.shape:
            replacements[each] = ir.filled(0, each.shape, each.dtype)
            loop.init.pop(each, None)
            loop.next.pop(each, None)
    loop.replace(replacements)


def _hoist_invariants(loop: OpenLoop) -> None:
    values, invariant, hoisted = loop.values(), set(loop.invariants), dict[Value, None]()
    fixed = {value for value in values if value.op is Opcode.CONSTANT}  # the body folds these
    for value in values:
        if (
            value.inputs
            and value.op not in _STAYING
            and all(x in invariant or x in fixed for x in value.inputs)
        ):
            (fixed if fixed.issuperset(value.inputs) else invariant).add(value)

    def hoist(value: Value, reader: Opcode | None) -> None:
        # A view costs nothing, but a product would pack a transposed one in every iteration.
        while value.op is Opcode.VIEW and not (reader is Opcode.MATMUL and _is_permutation(value)):
            value = value.inputs[0]
        if value.op is not Opcode.INPUT:
            hoisted[value] = None

    for value in values:
        for source in () if value in invariant else value.inputs:
            if source in invariant:
                hoist(source, value.op)
    for root in loop.roots():
        if root in invariant:
            hoist(root, None)
    outside = substituted(hoisted, loop.invariants)
    loop.replace({value: loop.invariant(outside[value]) for value in hoisted})


def _is_permutation(view: Value) -> bool:
    strides = view.params_as(ir.Strided).strides
    return math.prod(view.shape) == math.prod(view.inputs[0].shape) > 64 and 0 not in strides


def _added_to(carry: Value, after: Value) -> Value | None:
    if after.op is not Opcode.ADD or carry not in after.inputs:
        return None
    return after.inputs[after.inputs[0] is carry]


def _keep_borders(loop: OpenLoop) -> None:
    """Padding writes the same part of a constant in each iteration, and need not fill it again."""
    values, replacements = loop.values(), {}
    changed = {each.inputs[0] for each in values if each.op in (Opcode.UPDATE, Opcode.SCATTER)}
    for value in values:
        if value.op is not Opcode.UPDATE or value in changed:
            continue
        base, part = value.inputs
        if ir.constant_behind(base) is not None and math.prod(base.shape) >= SMALLEST_KEPT_BUFFER:
            carry = argument(base.shape, base.dtype)
            loop.init[carry], loop.next[carry] = base, value
            replacements[value] = Value(
                value.op, (carry, part), value.params, base.shape, base.dtype
            )
    loop.replace(replacements)


def _stack_factors(loop: OpenLoop) -> dict[Value, ir.Strided | None]:
    """Drop the carries that only add up products, and stack the two factors of each instead.

    That is how a weight's gradient comes about. It gives those carries, each with its view of
    the product.
    """
    values = loop.values()
    if loop.length is None or any(each.op is Opcode.BARRIER for each in values):
        return {}  # a barrier is there to save memory
    uses = Counter(source for value in values for source in value.inputs)
    uses.update(loop.roots())
    found: dict[Value, ir.Strided | None] = {}
    for carry, after in list(loop.next.items()):
        term = _added_to(carry, after)
        if term is None or uses[carry] > 1 or uses[after] > 1:
            continue
        product = term.inputs[0] if term.op is Opcode.VIEW else term
        if product.op is not Opcode.MATMUL or len(product.shape) != 2:
            continue
        (a, b), (m, n) = product.inputs, product.shape
        k = b.shape[0]
        if m * n >= SMALLEST_SUNK_PRODUCT and k * (m + n) <= 2 * m * n:  # the stacks stay small
            found[carry] = term.params_as(ir.Strided) if term.op is Opcode.VIEW else None
            loop.stacked += _transposed(a), b
            del loop.init[carry], loop.next[carry]
    return found


def _transposed(x: Value) -> Value:
    rows, columns = x.shape
    if x.op is Opcode.VIEW and x.inputs[0].shape == (columns, rows) and x.params == ((1, rows), 0):
        return x.inputs[0]
    return ir.view(x, (columns, rows), (1, columns))


def _product_of_stacks(a: Value, b: Value) -> Value:
    (length, k, m), n = a.shape, b.shape[-1]
    factors = ir.view(a, (m, length * k), (1, m)), ir.reshaped(b, (length * k, n))
    return Value(Opcode.MATMUL, factors, None, (m, n), a.dtype)
