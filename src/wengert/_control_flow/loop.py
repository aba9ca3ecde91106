"""The loop primitive, which `scan`, `while_loop` and `cond` all become when they are staged.

Its arguments are the first *carries*, the *sequences* and the *invariants*. The body gets the
carries, a row of each sequence and the invariants, and gives the next carries and rows to stack.
The results are the last carries and the stacks. There are three kinds of loop:

- One with a `length` takes and gives ordinary tensors, with a row for each iteration.
- One with no length and no sequence goes on while any element of its first carry is true.
- One with no length that has sequences is a derivative of the second kind, and runs once for each
  row. The first sequence holds that loop's conditions, which tell `vmap` the samples that ran.

Without a length, the number of rows is known only when the loop runs. A stack is then a tensor with
the shape of one row, which stands for all of them, and only loops make and use it.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from wengert._control_flow import batching, draws, forward_mode, reverse_mode
from wengert._control_flow.program import Flow, Program, bits_of, union
from wengert._control_flow.staging import Stage
from wengert._core.dispatch import apply
from wengert._core.forward_mode import on_tangents, set_tangent, tangents_at
from wengert._core.levels import BatchLevel, Level, current, deepest_level
from wengert._core.node import edge_of
from wengert._core.shapes import Array, Shape
from wengert._core.state import NO_GRAD, modes_changed, thread
from wengert._core.tensor import Tensor, wrap


@dataclasses.dataclass(frozen=True, eq=False)
class Loop:
    name: str  # of the function that made it
    body: Program
    carries: int
    sequences: int
    length: int | None
    reverse: bool = False
    runs_once: bool = False  # at most, as a branch of `cond` does
    positions: frozenset[int] = frozenset()  # the carries that are places in random streams

    @property
    def is_while(self) -> bool:
        return self.length is None and not self.sequences

    @property
    def condition(self) -> int | None:
        """The place among the arguments of what says whether an iteration runs."""
        return None if self.length is not None else self.carries if self.sequences else 0

    def split(self, args: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
        end = self.carries + self.sequences
        return [*args[: self.carries]], [*args[self.carries : end]], [*args[end:]]

    def result_types(self) -> list[tuple[Shape, np.dtype[Any]]]:
        rows = () if self.length is None else (self.length,)
        return [
            (y._shape if place < self.carries else rows + y._shape, y.dtype._numpy)
            for place, y in enumerate(self.body.outputs)
        ]

    @functools.cached_property
    def _known_dependencies(self) -> dict[Flow, list[int]]:
        return {}

    def dependencies(self, flow: Flow) -> list[int]:
        """For each result, the arguments that may reach it, as a set of bits."""
        if flow not in self._known_dependencies:
            self._known_dependencies[flow] = self._find_dependencies(flow)
        return self._known_dependencies[flow]

    def _find_dependencies(self, flow: Flow) -> list[int]:
        within = self.body.dependencies(flow)
        direct = [within[y] for y in self.body.outputs]
        if flow is Flow.VALUES and self.condition is not None:
            for place in set(range(self.carries)) - self.positions:
                direct[place] |= 1 << self.condition
        reach, before = [1 << place for place in range(len(self.body.inputs))], None
        while reach != before:
            before = reach.copy()
            for place in range(self.carries):
                reach[place] |= union(reach, direct[place])
        return reach[: self.carries] + [union(reach, mask) for mask in direct[self.carries :]]

    def reached(self, flow: Flow, flags: Sequence[object]) -> tuple[list[bool], list[bool]]:
        """Which inputs of the body, and which results, the flagged arguments may reach."""
        results = [bool(mask & bits_of(flags)) for mask in self.dependencies(flow)]
        return [*results[: self.carries], *map(bool, flags[self.carries :])], results

    def apply(self, args: Sequence[Tensor]) -> list[Tensor]:
        """As for any primitive, the deepest level takes it, and passes a loop on to the next."""
        args = list(map(current, args))
        level, stage = deepest_level(args), thread.stage
        if stage is not None and stage.covers(level):
            level, args = stage, [*stage.lifted(args)]
        if isinstance(level, BatchLevel):
            return batching.batched(self, args, level)
        edges = [edge_of(arg) if arg._level is level else None for arg in args]
        records = thread.grad_depth <= (0 if level is None else level.depth)
        if records and any(self.reached(Flow.GRADIENTS, [e is not None for e in edges])[1]):
            return reverse_mode.with_history(self, args, edges, level)
        return self.apply_below(args, level)

    def apply_below(self, args: Sequence[Tensor], level: Level | None) -> list[Tensor]:
        """The results at `level`, with their tangents but no history."""
        if isinstance(level, Stage):
            return level.add_loop(self, args)
        below = args if level is None else list(map(level.unwrap, args))
        given = tangents_at(level, args)
        if given is not None:
            results, tangents = on_tangents(level, forward_mode.jvp, self, below, given)
        else:
            results = self._compute(args) if level is None else self.apply(below)
            tangents = [None] * len(results)
        results = results if level is None else list(map(level.wrap, results))
        for result, tangent in zip(results, tangents, strict=True):
            set_tangent(result, tangent)
        return results

    def _compute(self, args: Sequence[Tensor]) -> list[Tensor]:
        if thread.recorder is not None:
            results = thread.recorder.run_loop(self, args)
        else:
            results = list(map(wrap, self.run_in_python([arg._memory() for arg in args])))
        for result in results if thread.inferring else ():
            result._versioned().inference = True
        return results

    def run_in_python(self, arrays: Sequence[Array]) -> list[Array]:
        """A stack without a length is the last row of an array that has the true rows before it."""
        values, sequences, invariants = self.split(arrays)
        if self.length is None:
            sequences = [each.base[:-1] for each in sequences]
        carries, invariants = list(map(wrap, values)), list(map(wrap, invariants))
        count = len(sequences[0]) if sequences else self.length
        spare, done = self.length is None, 0
        stacks = [
            np.empty(((count or 0) + spare, *row._shape), row.dtype._numpy)
            for row in self.body.outputs[self.carries :]
        ]
        with without_modes():
            while carries[0]._memory().any() if count is None else done < count:
                place = count - 1 - done if self.reverse and count else done
                given = [*carries, *[wrap(each[place, ...]) for each in sequences], *invariants]
                outputs, done = self.body.run(given), done + 1
                carries = outputs[: self.carries]
                if stacks and spare and len(stacks[0]) == done:
                    stacks = [np.concatenate([each, each]) for each in stacks]
                for stack, row in zip(stacks, outputs[self.carries :], strict=True):
                    stack[place] = row._memory()
        if spare:
            stacks = [each[: done + 1].copy()[-1, ...] for each in stacks]
        return [np.array(each._memory(), order="C") for each in carries] + stacks


@contextmanager
def without_modes() -> Iterator[None]:
    """A block in which ops only compute, and nobody hears of them."""
    outer = vars(thread).copy()
    vars(thread).clear()
    thread.grad_depth, thread.tangents_muted, thread.keeps_to_numpy = NO_GRAD, True, True
    modes_changed()
    try:
        yield
    finally:
        vars(thread).clear()
        vars(thread).update(outer)
        modes_changed()


class LoopBuilder(Stage):
    """Stages a body. Call `carry`, `row` and `finish` inside `entered()`, and then `run`."""

    def __init__(self, purpose: str = "", is_users: bool = False) -> None:
        super().__init__(purpose or "the derivative of a loop stages its body", is_users)
        self._carries: list[Tensor] = []
        self._rows: list[Tensor] = []
        self._sequences: list[Tensor] = []

    def carry(self, like: Tensor) -> Tensor:
        self._carries.append(self.argument(like))
        return self._carries[-1]

    def row(self, sequence: Tensor, length: int | None) -> Tensor:
        self._sequences.append(sequence)
        self._rows.append(self.argument(sequence, is_row=length is not None))
        return self._rows[-1]

    def finish(self, carries: Sequence[Tensor], rows: Sequence[Tensor]) -> None:
        positions = [stream.position for stream in self.streams.values()]
        self.outputs = [*self.variables_of([*carries, *positions, *rows])]

    def run(self, init: Sequence[Tensor], like: Loop) -> list[Tensor]:
        """Apply the loop. All but its body and its counts are as in `like`."""
        firsts = [stream.first for stream in self.streams.values()]
        inputs = [*self._carries, *firsts, *self._rows, *self.captured.values()]
        count, end = len(init), len(init) + len(firsts)
        loop = dataclasses.replace(
            like,
            body=Program(list(map(self.unwrap, inputs)), self.instructions, self.outputs),
            carries=end,
            sequences=len(self._rows),
            positions=like.positions | set(range(count, end)),
        )
        outer = self.outer.streams if isinstance(self.outer, Stage) else None
        starts = [draws.start() if outer is None else outer[key].position for key in self.streams]
        results = loop.apply([*init, *starts, *self._sequences, *self.captured])
        for generator, position in zip(self.streams, results[count:end], strict=True):
            if outer is None:
                apply(draws.skip_to, (position,), (generator,))
            else:
                outer[generator] = outer[generator]._replace(position=position)
        return results[:count] + results[end:]
