"""A loop under `vmap`: one loop of the batched body."""

from __future__ import annotations

from collections.abc import Sequence

from wengert._control_flow import loop as loops
from wengert._control_flow.program import Flow, bits_of
from wengert._core.levels import BatchLevel, current
from wengert._core.tensor import Tensor
from wengert._prims.indexing.gather_scatter import gather


def batched(loop: loops.Loop, args: Sequence[Tensor], level: BatchLevel) -> list[Tensor]:
    inputs, results = loop.reached(Flow.VALUES, [arg._level is level for arg in args])
    below = [
        level.stacked(x) if is_batched else x for x, is_batched in zip(args, inputs, strict=True)
    ]
    init, sequences, invariants = loop.split(below)
    has_rows = loop.length is not None
    flags = loop.split(inputs)[1]
    sequences = [
        x.transpose(0, 1) if f and has_rows else x for x, f in zip(sequences, flags, strict=True)
    ]

    builder = loops.LoopBuilder()
    with builder.entered():
        carries = list(map(builder.carry, init))
        values = [*carries, *[builder.row(x, loop.length) for x in sequences], *invariants]
        if loop.condition is None or not inputs[loop.condition]:
            outputs = _run_batched(loop, values, inputs, results, level.size)
        else:
            outputs = _run_masked(loop, values, inputs, results, level.size)
        builder.finish(outputs[: loop.carries], outputs[loop.carries :])
    found = builder.run(init, loop)
    return [
        level.wrap(y.transpose(0, 1) if has_rows and place >= loop.carries else y) if flag else y
        for place, (y, flag) in enumerate(zip(found, results, strict=True))
    ]


def _run_batched(
    loop: loops.Loop, values: list[Tensor], inputs: list[bool], results: list[bool], size: int
) -> list[Tensor]:
    level, reach, bits = (
        BatchLevel(size, "error"),
        loop.body.dependencies(Flow.VALUES),
        bits_of(inputs),
    )

    def with_batch(variable: Tensor, value: Tensor) -> Tensor:
        """A buffer needs the batch axis before samples are written into it."""
        return level.wrap(level.stacked(value)) if reach[variable] & bits else value

    with level.entered():
        samples = [level.wrap(current(x)) if f else x for x, f in zip(values, inputs, strict=True)]
        outputs = loop.body.run(samples, before_layout=with_batch)
        return [level.stacked(y) if flag else y for y, flag in zip(outputs, results, strict=True)]


def _run_masked(
    loop: loops.Loop, values: list[Tensor], inputs: list[bool], results: list[bool], size: int
) -> list[Tensor]:
    """For a loop that some samples have left. They keep their carries, and give rows of zeros.

    Meanwhile they run on the values of a sample that is still in the loop. Their own might raise,
    or give an infinite slope, which would turn their gradient of zero into NaN.
    """
    assert loop.condition is not None
    is_running = values[loop.condition].unsqueeze(1).flatten(1).any(1)
    running = is_running.int().argmax()

    def select(value: Tensor, otherwise: Tensor) -> Tensor:
        return value.where(is_running.reshape(size, *[1] * (value.ndim - 1)), otherwise)

    safe = [
        select(x, gather(x.detach(), running)) if flag else x
        for x, flag in zip(values, inputs, strict=True)
    ]
    outputs = _run_batched(loop, safe, inputs, results, size)
    return [
        select(y, values[place] if place < loop.carries else y.new_zeros(())) if flag else y
        for place, (y, flag) in enumerate(zip(outputs, results, strict=True))
    ]
