"""A staged loop body: a list of instructions that can be run again, on tensors of any level.

A *variable* is a plain tensor that holds an example of its values. Variables that share memory are
views of one base, as they were when the body was staged.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from wengert._core.dispatch import apply
from wengert._core.state import NO_GRAD, thread
from wengert._core.tensor import Tensor, from_python
from wengert._core.writes import base_of, write
from wengert._ops.tensors.creation import zeros
from wengert._prims.shape.as_strided import as_strided
from wengert._prims.shape.copies import clone
from wengert.autograd._custom.apply import apply_function

Variable = Tensor


class Kind(enum.Enum):
    """Each says what an instruction's `op` and `params` hold."""

    CONSTANT = enum.auto()  # an array
    APPLY = enum.auto()  # a primitive, and its params
    WRITE = enum.auto()  # the same and then `adopt`, in place on the first argument
    FUNCTION = enum.auto()  # an `autograd.Function`, and the variables that its `forward` gave
    LOOP = enum.auto()  # a `Loop`


class Flow(enum.Enum):
    """What passes from an argument to a result."""

    VALUES = enum.auto()
    TANGENTS = enum.auto()
    GRADIENTS = enum.auto()


class Instruction(NamedTuple):
    kind: Kind
    op: Any
    args: tuple[Any, ...]
    params: tuple[Any, ...]
    results: tuple[Any, ...]
    stops_gradients: bool  # whether it ran under `no_grad`

    def reads(self) -> list[Variable]:
        return variables_in(self.args + self.params if self.kind is Kind.FUNCTION else self.args)


def variables_in(values: Iterable[Any]) -> list[Variable]:
    return [each for each in values if isinstance(each, Tensor)]


def zeros_for(tensor: Tensor) -> Tensor:
    """Unlike `zeros_like`, it does not depend on the tensor."""
    return zeros(tensor._shape, dtype=tensor.dtype)


def bits_of(flags: Iterable[object]) -> int:
    return sum(1 << place for place, flag in enumerate(flags) if flag)


def union(masks: Sequence[int], chosen: int) -> int:
    """Of the masks whose places are among the bits of `chosen`."""
    found = 0
    for place, mask in enumerate(masks):
        if chosen >> place & 1:
            found |= mask
    return found


class Program:
    def __init__(
        self, inputs: list[Variable], instructions: list[Instruction], outputs: list[Variable]
    ) -> None:
        self.inputs, self.instructions, self.outputs = inputs, instructions, outputs
        self._dependencies: dict[Flow, dict[Variable, int]] = {}

    @functools.cached_property
    def written(self) -> set[Variable]:
        """The bases that are changed in place."""
        return {base_of(each.args[0]) for each in self.instructions if each.kind is Kind.WRITE}

    @functools.cached_property
    def _with_fixed_layout(self) -> set[Variable]:
        """The layout of these decides what a write or `as_strided` reaches."""
        applied = [each for each in self.instructions if each.kind is Kind.APPLY]
        strided = [each.args[0] for each in applied if each.op.primitive is as_strided]
        return self.written | set(map(base_of, strided))

    def dependencies(self, flow: Flow) -> dict[Variable, int]:
        """For each variable, the inputs that may reach it, as a set of bits."""
        if flow not in self._dependencies:
            self._dependencies[flow] = self._find_dependencies(flow)
        return self._dependencies[flow]

    def _find_dependencies(self, flow: Flow) -> dict[Variable, int]:
        found: dict[Variable, int] = {}
        from_writes = dict.fromkeys(self.written, 0)

        def of(value: Any) -> int:
            if not isinstance(value, Tensor):
                return 0
            if flow is not Flow.VALUES and not value.dtype._differentiable:
                return 0
            return found[value] | from_writes.get(base_of(value), 0)

        found |= {variable: 1 << place for place, variable in enumerate(self.inputs)}
        for each in self.instructions:
            masks = list(map(of, each.reads() if flow is Flow.VALUES else each.args))
            if not _passes(each, flow):
                masks = []
            if each.kind is Kind.LOOP:
                chosen = each.op.dependencies(flow)
                found |= {y: union(masks, c) for y, c in zip(each.results, chosen, strict=True)}
            elif each.kind is Kind.WRITE:
                from_writes[base_of(each.args[0])] |= union(masks, -1)
            else:
                found |= dict.fromkeys(variables_in(each.results), union(masks, -1))
        return {variable: of(variable) for variable in found}

    def run(
        self,
        values: Sequence[Tensor],
        known: Mapping[Variable, Tensor] = {},
        before_layout: Callable[[Variable, Tensor], Tensor] = lambda variable, value: value,
    ) -> list[Tensor]:
        """The outputs for these inputs.

        While another body is being staged, `known` gives results that need not be computed again.
        `before_layout` may replace a value that is about to get memory of its own.
        """
        held: dict[Variable, Tensor] = {}

        def bind(variables: Sequence[Any], results: Sequence[Any]) -> None:
            for variable, value in zip(variables, results, strict=True):
                if isinstance(variable, Tensor):
                    if variable in self._with_fixed_layout:
                        value = clone(before_layout(variable, value), variable._strides)
                    held[variable] = value

        def value_of(arg: Any) -> Any:
            return held[arg] if isinstance(arg, Tensor) else arg

        bind(self.inputs, values)
        for each in self.instructions:
            if known and each.kind is Kind.APPLY and each.results[0] in known:
                thread.stage.next_result = known[each.results[0]]  # type: ignore[union-attr]
            outer = thread.grad_depth
            thread.grad_depth = NO_GRAD if each.stops_gradients else outer
            try:
                results = _execute(each, value_of)
            finally:
                thread.grad_depth = outer
            bind(each.results, results)
        return [held[variable] for variable in self.outputs]


def _passes(instruction: Instruction, flow: Flow) -> bool:
    if flow is Flow.VALUES:
        return True
    if flow is Flow.GRADIENTS and instruction.stops_gradients:
        return False
    return instruction.kind is not Kind.APPLY or instruction.op.differentiable


def _execute(instruction: Instruction, value_of: Callable[[Any], Any]) -> Sequence[Any]:
    kind, op, given, params, _, _ = instruction
    args = tuple(map(value_of, given))
    if kind is Kind.APPLY:
        return (apply(op, args, params),)
    if kind is Kind.CONSTANT:
        return (from_python(op.view()),)
    if kind is Kind.WRITE:
        write(op, args, params[:-1], params[-1])
        return ()
    if kind is Kind.LOOP:
        return op.apply(args)  # type: ignore[no-any-return]
    if not thread.levels and thread.grad_depth == NO_GRAD:  # nothing will ask for its rules
        return list(map(value_of, params))
    result = apply_function(op, args)
    return result if isinstance(result, tuple) else (result,)


def needed_for(
    instructions: Sequence[Instruction], roots: Iterable[Variable], known: Collection[Variable] = ()
) -> tuple[list[Instruction], set[Variable]]:
    """The instructions that compute the roots, short of `known` results, and all that they use."""
    kept: list[Instruction] = []
    live: set[Variable] = set()

    def use(variables: Iterable[Variable]) -> None:
        for variable in variables:
            live.update((variable, base_of(variable)))

    use(roots)
    for each in reversed(instructions):
        made = [base_of(each.args[0])] if each.kind is Kind.WRITE else variables_in(each.results)
        if any(variable in live and variable not in known for variable in made):
            kept.append(each)
            use(each.reads())
    return kept[::-1], live
