"""A loop in forward mode: one loop that carries the tangents beside the values."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

from wengert._control_flow import loop as loops
from wengert._control_flow.program import Flow, zeros_for
from wengert._core.forward_mode import set_tangent
from wengert._core.levels import TangentLevel, current
from wengert._core.tensor import Tensor


def jvp(
    loop: loops.Loop, args: Sequence[Tensor], tangents: Sequence[Tensor | None]
) -> tuple[list[Tensor], list[Tensor | None]]:
    inputs, results = loop.reached(Flow.TANGENTS, [each is not None for each in tangents])
    init, sequences, invariants = loop.split(args)
    directions = [
        zeros_for(x) if flag and tangent is None else tangent
        for x, tangent, flag in zip(args, tangents, inputs, strict=True)
    ]
    of_init, of_sequences, of_invariants = loop.split(directions)
    count = loop.carries

    builder = loops.LoopBuilder()
    with builder.entered():
        values = [*map(builder.carry, init), *[builder.row(x, loop.length) for x in sequences]]
        given = [None if x is None else builder.carry(x) for x in of_init]
        given += [None if x is None else builder.row(x, loop.length) for x in of_sequences]
        level = TangentLevel()
        with level.entered():
            pairs = zip(builder.lifted(values + invariants), given + of_invariants, strict=True)
            duals = [_dual(level, x, tangent) for x, tangent in pairs]
            outputs = list(map(current, loop.body.run(duals)))
        moved = [
            y._tangent if y._level is level and y._tangent is not None else zeros_for(y)
            for y in compress(outputs, results)
        ]
        carried = sum(results[:count])
        builder.finish(outputs[:count] + moved[:carried], outputs[count:] + moved[carried:])

    found = builder.run([*init, *compress(of_init, inputs)], loop)
    end = carried + len(outputs)
    remaining = iter(found[count : count + carried] + found[end:])
    primals = found[:count] + found[count + carried : end]
    return primals, [next(remaining) if flag else None for flag in results]


def _dual(level: TangentLevel, value: Tensor, tangent: Tensor | None) -> Tensor:
    if tangent is not None:
        value = level.wrap(value)
        set_tangent(value, tangent)
    return value
