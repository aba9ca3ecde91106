"""Running a step eagerly while noting all that a replay must check and do."""

from __future__ import annotations

import gc
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from wengert._compiler import kinds
from wengert._compiler.guards import Guards
from wengert._compiler.refusal import Refusal, Unsafe
from wengert._compiler.source import Source
from wengert._compiler.trace import Block, Trace
from wengert._compiler.tracer import Tracer
from wengert._core import dtypes
from wengert._core.generator import Generator, default_generator
from wengert._core.node import Node
from wengert._core.op import Op
from wengert._core.sites import Site
from wengert._core.sizes import Array
from wengert._core.state import NO_GRAD, process, thread, tick, watching
from wengert._core.tensor import Tensor, Version, wrap


@dataclass
class Outside:
    """A tensor that was there before the call, as the step found it."""

    tensor: Tensor
    variable: str
    path: str
    block: Block
    node: Node | None
    requires_grad: bool
    version: Version
    writes: int
    grad_known: bool = False  # guarded, or replaced before anything read it
    grad_replaced: bool = False


class Recorder:
    """One recording. After `run`, either `refusal` is set or the rest describes the step."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.source = Source()
        self.trace = Trace()
        self.guards = Guards(self.source, self._reached, _site)
        self.tracer = Tracer(self.guards, self.safely)
        self.outside: dict[int, Outside] = {}
        self.generators: dict[int, Generator] = {}
        self.draws: list[tuple[str, Callable[[], Array]]] = []
        self.refusal: Refusal | None = None
        self.started = tick()
        self._extends_history = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        # The parts refer to each other, and hold the user's objects and every array of the step.
        for part in (self.guards.attributes, self.guards, self):
            vars(part).clear()
        # A generator that outlives the step still has its line tracer, which must now do nothing.
        self.refusal = Refusal("the recording is over", "", _site())

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        modes = _modes()
        self.safely(self._guard_entry, args, kwargs)
        outer_trace, was_collecting = sys.gettrace(), gc.isenabled()
        on_call = self.tracer.on_call
        gc.disable()  # it could run anybody's code in the middle of the step
        try:
            with watching():
                if self.refusal is None:
                    thread.recorder = self
                    sys.settrace(on_call)
                try:
                    result = self.function(*args, **kwargs)
                finally:
                    followed = sys.gettrace() is on_call
                    sys.settrace(outer_trace)
                    thread.recorder = None
        finally:
            if was_collecting:
                gc.enable()
        if not followed:
            self.refuse("a debugger or tracer took over", "Run it without one")
        if modes != _modes():
            self.refuse("it leaves the grad mode or the default dtype changed", "Set that outside")
        return result

    def _guard_entry(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        source, constant = self.source, self.source.constant
        source.miss_if(f"{constant(thread)}.grad_depth != {thread.grad_depth}", "grad mode")
        default = constant(dtypes.get_default_dtype())
        source.miss_if(f"{constant(dtypes)}._default is not {default}", "the default dtype")
        code = getattr(inspect.unwrap(self.function), "__code__", None)
        names = () if code is None else code.co_varnames[: code.co_argcount]
        self.guards.reach_arguments(args, kwargs, names[inspect.ismethod(self.function) :])
        name = getattr(self.function, "__name__", type(self.function).__name__)
        self.guards.reach(constant(self.function), self.function, name)

    def safely(self, action: Callable[..., Any], *args: Any) -> Any:
        """Nothing that the recorder finds may disturb the step, which runs on eagerly."""
        if self.refusal is None:
            try:
                return action(*args)
            except Unsafe as unsafe:
                self.refuse(unsafe.reason, unsafe.cure, unsafe.site)
        return None

    def refuse(self, reason: str, cure: str, site: Site | None = None) -> None:
        if self.refusal is None:
            self.refusal = Refusal(reason, cure, site or _site())
            if thread.recorder is self:
                thread.recorder = None
                sys.settrace(None)

    def _reached(self, tensor: Tensor, variable: str, path: str) -> None:
        if tensor._level is not None:
            self.source.miss_if(f"{variable}._level is None", path)
            raise Unsafe(f"`{path}` has been part of a transform", "Pass a clone() of it")
        tensor._sync()
        if self.trace.knows(tensor._memory()):  # each input is told by an array of its own
            tensor._data = tensor._data.view()
        block = self.trace.add_input(tensor._data, self.source.variable())
        version, node, tracked = tensor._versioned(), tensor._node, tensor._requires_grad
        self.outside[id(tensor)] = Outside(
            tensor, variable, path, block, node, tracked, version, version.count
        )
        self.source.step(f"if {variable}._view is not None: {variable}._sync()", path)
        self.source.miss_if(
            f"{variable}._requires_grad is not {tracked} or {variable}._level is not None "
            f"or {variable}._node is {'not None' if node is None else 'None'}",
            f"{path}.requires_grad",
        )
        if tracked and node is None:
            self.guards.later(f"{variable}._hooks", tensor._hooks, f"the hooks of {path}")

    # What the engine reports

    def computed(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
        if op.differentiable and thread.grad_depth != NO_GRAD:
            self._note_history(args)
        self.safely(self.trace.computed, op, args, params, out)

    def will_write(self, tensor: Tensor) -> None:
        pass

    def wrote(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...]) -> None:
        if thread.grad_depth != NO_GRAD:
            self._note_history(args)
        self.safely(self.trace.wrote, op, args, params)

    def applied(self, name: str, args: tuple[Any, ...], outputs: list[Tensor]) -> None:
        if thread.grad_depth != NO_GRAD:
            self._note_history(args)

    def _note_history(self, args: tuple[Any, ...]) -> None:
        for arg in args:
            if id(arg) in self.outside and arg._node is not None:
                self._extends_history = True

    def created(self, tensor: Tensor, borrowed: bool) -> None:
        self.safely(self.trace.add_constant, tensor._memory(), borrowed)

    def drew(self, tensor: Tensor, generator: Generator, draw: Callable[[], Array]) -> None:
        if generator is not default_generator and not self.is_outside(generator):
            self.refuse("it makes a random generator", "Make the generator outside")
            return
        self.generators[id(generator)] = generator
        self.draws.append((self.source.variable(), draw))
        self.trace.add_input(tensor._memory(), self.draws[-1][0])

    def branched(self, condition: Tensor, outcome: bool) -> None:
        self.safely(self.trace.require, condition, outcome)

    def reads_grad(self, tensor: Tensor) -> None:
        found = self.outside.get(id(tensor))
        if found is not None and not found.grad_known:
            found.grad_known = True
            expression, path = f"{found.variable}._grad", f"{found.path}.grad"
            self.safely(self.guards.reach, expression, tensor._grad, path)

    def sets_grad(self, tensor: Tensor) -> None:
        found = self.outside.get(id(tensor))
        if found is not None:
            found.grad_known = found.grad_replaced = True

    def observes(self, tensor: Tensor) -> None:
        if id(tensor) in self.outside:
            self.refuse("it puts a hook or retain_grad() on an outside tensor", "Do that outside")

    def sweeps(self, nodes: list[Node]) -> None:
        if self._extends_history or (nodes and nodes[-1].time < self.started):
            self.refuse(
                "it differentiates through a tensor whose history began outside it",
                "Compute that tensor inside the compiled function, or detach() it",
            )

    def depends_on(self, owner: object, name: str, live_keys: frozenset[str] | None) -> None:
        self.safely(self.guards.declare, owner, name, live_keys)

    def calls_methods(self, cls: type, names: tuple[str, ...]) -> None:
        self.safely(self.guards.attributes.reach, names)

    def is_outside(self, owner: object) -> bool:
        return self.guards.variable_of(owner) is not None

    def always_alias(self, a: Tensor, b: Tensor) -> bool:
        first, second = (self.safely(self.trace.place_of, each) for each in (a, b))
        return self.refusal is not None or first.block is second.block

    def live_option(self, table: dict[str, Any], key: str) -> Any:
        variable = self.guards.variable_of(table)
        if variable is None or not kinds.can_be_live(key, table[key]):
            return table[key]
        array, constant = np.array(table[key], np.float64), self.source.constant
        expression = f"{constant(np.array)}({variable}[{constant(key)}], {constant(array.dtype)})"
        self.trace.add_input(array, self.source.assign(expression))
        return wrap(array).unbind() if array.ndim else wrap(array)


def _modes() -> tuple[object, ...]:
    return thread.grad_depth, dtypes.get_default_dtype(), process.dual_level


def _site() -> Site:
    """The innermost line that is the user's own."""
    frame = sys._getframe(1)
    while frame.f_back is not None and kinds.is_infrastructure(frame):
        frame = frame.f_back
    return frame.f_code, max(frame.f_lasti, 0)
