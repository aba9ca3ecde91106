"""Staging: running a loop's body once, on examples, to get it as a `Program`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from wengert._control_flow import draws
from wengert._control_flow.program import Instruction, Kind, Variable, variables_in
from wengert._core.levels import (
    BatchLevel,
    StagingLevel,
    batch_levels,
    current,
    is_staged,
    push_down,
)
from wengert._core.observers import Observer
from wengert._core.op import Op
from wengert._core.rng import Generator
from wengert._core.shapes import Array, Shape
from wengert._core.state import modes_changed, quiet, thread
from wengert._core.sym_number import SymNumber
from wengert._core.tensor import Tensor, as_leaf, set_version, wrap
from wengert._core.views import make_view
from wengert._core.writes import base_of
from wengert._ops.tensors.creation import arange
from wengert._prims.indexing.gather_scatter import gather, nonzero

if TYPE_CHECKING:
    from wengert._control_flow.loop import Loop

_RETURN_IT = "Return that from the body instead"


class Stage(StagingLevel, Observer):
    """`purpose` says, in a message, whose body it is and why it cannot simply be run."""

    def __init__(self, purpose: str, follows_grad_mode: bool) -> None:
        super().__init__()
        self.purpose, self.outer = purpose, thread.stage
        self.instructions: list[Instruction] = []
        self.captured: dict[Tensor, Tensor] = {}  # each tensor from outside, and its stand-in
        self.streams: dict[Generator, draws.Stream] = {}
        self.next_result: Tensor | None = None  # what the next op is known to give
        self._follows_grad_mode = follows_grad_mode
        self._variables: dict[int, Variable] = {}  # by the id of their arrays
        self._given: set[Variable] = set()
        self._copies: dict[Variable, Variable] = {}  # that stand for views, with their sources
        self._outdated: set[Variable] = set()  # those whose source has since been written to
        self._refusal: BaseException | None = None
        self._may_redraw = thread.saving_hooks is not None or thread.in_function

    @contextmanager
    def entered(self) -> Iterator[None]:
        outer = thread.levels, thread.grad_depth, thread.grad_floor, thread.saving_hooks
        thread.levels, thread.stage, thread.saving_hooks = (*thread.levels, self), self, None
        if not self._follows_grad_mode:
            thread.grad_depth = thread.grad_floor = 0
        self.start()
        try:
            yield
            if self._refusal is not None:  # the body has caught it
                raise self._refusal
        finally:
            thread.levels, thread.grad_depth, thread.grad_floor, thread.saving_hooks = outer
            thread.stage, self.alive = self.outer, False
            self.stop()

    def refuse(self, reason: str, cure: str) -> NoReturn:
        if thread.recorder is not None:
            thread.recorder.run_eagerly(f"in the body of a loop or cond, {reason}", cure)
        self._refusal = RuntimeError(f"{self.purpose}, but {reason}. {cure}.")
        raise self._refusal

    # Variables

    def argument(self, like: Tensor, is_row: bool = False) -> Tensor:
        """A new input, which stands for `like` or for each of its rows."""
        like = current(like)
        memory, shape = like._memory(), like._shape[is_row:]
        first: Any = (0,) * (len(batch_levels(like)) + is_row) + (...,)
        example = memory[first] if memory.size else np.zeros(shape, memory.dtype)
        variable = self._new_variable(np.array(example, order="C", copy=None).view())
        set_version(variable, like._versioned())
        self._given.add(variable)
        return as_leaf(self.wrap(variable), self._follows_grad_mode and like._requires_grad)

    def _new_variable(self, array: Array) -> Variable:
        variable = self._variables[id(array)] = wrap(array)
        return variable

    def unwrap(self, value: Any) -> Any:
        is_ours = isinstance(value, Tensor) and value._level is self
        return self._variables[id(value._memory())] if is_ours else value

    def lifted(self, args: Sequence[Any]) -> tuple[Any, ...]:
        return tuple([self._lifted(arg) if isinstance(arg, Tensor) else arg for arg in args])

    def _lifted(self, tensor: Tensor) -> Tensor:
        if tensor._level is self:
            if self._outdated and base_of(self.unwrap(tensor)) in self._outdated:
                self._refuse_view()
            return tensor
        # The engine copies a tensor by way of its bare memory.
        variable = self._variables.get(id(tensor._memory())) if tensor._level is None else None
        if variable is not None:
            return self.wrap(variable)
        if tensor not in self.captured:
            self.captured[tensor] = self.argument(tensor)
        return self.captured[tensor]

    def variables_of(self, values: Sequence[Any]) -> tuple[Any, ...]:
        fresh = [current(each) if isinstance(each, Tensor) else each for each in values]
        return tuple(map(self.unwrap, self.lifted(fresh)))

    # Instructions

    def _add(
        self, kind: Kind, op: Any, args: Sequence[Any], params: Sequence[Any], *results: Any
    ) -> None:
        stops_gradients = thread.grad_depth > self.depth
        self.instructions.append(
            Instruction(kind, op, (*args,), (*params,), results, stops_gradients)
        )

    def compute(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...]) -> Tensor:
        if self.next_result is not None:
            known, self.next_result = self.next_result, None
            return self.unwrap(known)  # type: ignore[no-any-return]
        if op.primitive is nonzero:
            reason = "a shape depends on a tensor's values (a bool mask as index, or nonzero)"
            self.refuse(reason, "Select with `where`, which keeps the shape")
        params = _specialized(params)
        if op.is_view or op.detaches:
            source = args[0]._memory()
            array = op.kernel(source, *params)
            result = self._new_variable(array.view())
            if op.detaches or op.shares_memory(source, array):
                make_view(result, args[0])
        else:
            result = self._new_variable(np.asarray(_on_examples(op.kernel, args, params)).view())
        self._add(Kind.APPLY, op, args, params, result)
        return result

    def check_target(self, target: Tensor) -> None:
        target = _below(self, target)
        if target._level is not self or base_of(self.unwrap(target)) in self._given:
            reason = "it changes a tensor in place that it did not make"
            self.refuse(reason, "Write to a clone(), and return that as a carry")

    def write(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...], adopt: bool) -> None:
        target, *others = variables = self.variables_of(args)
        _on_examples(lambda *rest: op.write(target._memory(), *rest), others, params)
        self._add(Kind.WRITE, op, variables, (*params, adopt))
        base = base_of(target)
        self._outdated |= {copy for copy, source in self._copies.items() if source is base}
        if base in self._copies:
            self._refuse_view()

    def in_place_of_view(self, copy: Tensor, source: Tensor) -> Tensor:
        first, second = self.variables_of([_below(self, copy), _below(self, source)])
        self._copies[base_of(first)] = self._copies.get(base_of(second), base_of(second))
        return copy

    def _refuse_view(self) -> NoReturn:
        reason = "it writes to memory that a view shares, whose position is a tensor"
        self.refuse(reason, "Assign with x[i] = y, and clone() what x[i] gives")

    def function_applied_to(self, function: Any, args: list[Any], outputs: list[Any]) -> list[Any]:
        computed = self.variables_of(outputs)
        results = [self._view_of(y) if isinstance(y, Tensor) else y for y in computed]
        given = _specialized(self.variables_of(args))
        self._add(Kind.FUNCTION, function, given, computed, *results)
        return [self.wrap(y) if isinstance(y, Tensor) else y for y in results]

    def _view_of(self, variable: Variable) -> Variable:
        view = self._new_variable(variable._memory().view())
        make_view(view, variable)
        return view

    def add_loop(self, loop: Loop, args: Sequence[Tensor]) -> list[Tensor]:
        """It is not run, since on examples it might never end."""
        results = [self._new_variable(np.zeros(*each)) for each in loop.result_types()]
        self._add(Kind.LOOP, loop, self.variables_of(args), (), *results)
        return list(map(self.wrap, results))

    # Random numbers

    def stream(self, generator: Generator) -> draws.Stream:
        if generator not in self.streams:
            if self._may_redraw:
                self.refuse("it draws random numbers under checkpoint()", "Pass them in as `xs`")
            if isinstance(self.outer, Stage):
                state, _, start = self.outer.stream(generator)
            else:
                with _outside_of_levels():
                    state, start = draws.begin(generator)
            first = self.argument(start)
            self.streams[generator] = draws.Stream(state, first, first)
        return self.streams[generator]

    def draw(
        self, generator: Generator, shape: Shape, sampler: draws.Sampler, batches: list[BatchLevel]
    ) -> Tensor:
        if thread.in_function:
            self.refuse("a Function draws random numbers", "Pass them to it as an argument")
        drawn, self.streams[generator] = self.stream(generator).draw(shape, sampler)
        for level in batches:
            if self.covers(level):  # it cannot wrap a staged tensor, so each sample picks its own
                with _outside_of_levels():
                    samples = level.wrap(arange(level.size))
                drawn = gather(drawn, samples)
            else:
                drawn = level.wrap(drawn)
        return drawn

    # What the engine reports to observers

    def created(self, tensor: Tensor, borrowed: bool) -> None:
        if thread.stage is self and not borrowed:
            values = tensor._memory()
            push_down(tensor, self)
            variable = self._new_variable(values)
            set_version(variable, tensor._versioned())
            self._add(Kind.CONSTANT, values.copy(), (), (), variable)

    def will_read_values(self, tensor: Tensor, how: str) -> None:
        if is_staged(tensor):
            cure = "Keep the value a tensor, and choose with `where` or `cond`"
            self.refuse(f"it reads a tensor's values with {how}", cure)

    def will_hook(self, tensor: Tensor) -> None:
        self.refuse("it puts a hook or retain_grad() on a tensor", _RETURN_IT)

    def will_set_grad(self, tensor: Tensor) -> None:
        self.refuse("it sets a tensor's .grad", _RETURN_IT)


def _below(stage: Stage, tensor: Tensor) -> Tensor:
    """The tensor without the levels of transforms that the body has started."""
    while not stage.covers(tensor._level):
        tensor = tensor._data
    return tensor


@contextmanager
def _outside_of_levels() -> Iterator[None]:
    outer, thread.levels, thread.stage = (thread.levels, thread.stage), (), None
    modes_changed()
    try:
        yield
    finally:
        thread.levels, thread.stage = outer
        modes_changed()


def _specialized(values: Sequence[Any]) -> tuple[Any, ...]:
    return tuple([x.specialize() if isinstance(x, SymNumber) else x for x in values])


def _on_examples(kernel: Callable[..., Any], args: Sequence[Any], params: Sequence[Any]) -> Any:
    """A branch that is not taken may fail on the examples. Only its shapes matter here."""
    arrays = [arg._memory() if isinstance(arg, Tensor) else arg for arg in args]
    try:
        return quiet().run(kernel, *arrays, *params)
    except Exception:
        if not variables_in(args):
            raise
    harmless = [_harmless(each) if isinstance(each, np.ndarray) else each for each in arrays]
    return quiet().run(kernel, *harmless, *params)


def _harmless(like: Array) -> Any:
    """Values that are in range as indices, true as conditions, and regular as matrices."""
    if like.dtype.kind in "fc" and like.ndim > 1:
        return np.zeros_like(like) + np.eye(*like.shape[-2:], dtype=like.dtype)
    return np.full_like(like, like.dtype.kind not in "iu")
