"""Running a step eagerly while noting all that a replay must check and do."""

from __future__ import annotations

import inspect
import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from wengert._compiler import flush_denormal, ir
from wengert._compiler.capture.graph_builder import Block, GraphBuilder
from wengert._compiler.capture.rollback import Rollback
from wengert._compiler.capture.sym_numbers import DTYPES, Numbers, SymScalar
from wengert._compiler.errors import FallbackReason, Unsupported
from wengert._compiler.guards import allowlist, history
from wengert._compiler.guards.builder import Guards
from wengert._compiler.guards.line_tracer import LineTracer
from wengert._compiler.python_source import PythonSource
from wengert._core import dtypes
from wengert._core.node import Node
from wengert._core.observers import Observer
from wengert._core.op import Op
from wengert._core.rng import Generator, default_generator
from wengert._core.shapes import Array
from wengert._core.source_location import Site
from wengert._core.state import NO_GRAD, process, thread, tick
from wengert._core.tensor import Tensor, Version, use_own_array, wrap
from wengert._prims.indexing.gather_scatter import nonzero
from wengert._support.pytree import tree_map

MAX_NUMBERS_READ = 256
# From 3.12 on, each change of the trace function rewrites the bytecode of all that then runs.
_CAN_PAUSE_OFTEN = sys.version_info < (3, 12)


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


class Request(NamedTuple):
    """What to record, and how."""

    function: Callable[..., Any]
    title: str
    compile_backward: Callable[[Callable[..., Any]], Callable[..., Any]]
    checks: bool  # whether replays are compared with eager calls
    changing: frozenset[int | str]  # the positions and keywords of numbers that keep changing
    may_specialize: bool  # whether the recording may hold for one value of a tensor or number only


class StepRecorder(Observer):
    """One recording. After `run`, either `fallback` is set or the rest describes the step."""

    def __init__(self, request: Request, symbolic: bool = False) -> None:
        self.request = request
        self.source = PythonSource()
        self.builder = GraphBuilder()
        self.guards = Guards(self.source, self._reached, self._uses_private_grad, _site)
        self.tracer = LineTracer(self.guards, self.safely, self._reads_history)
        self.outside: dict[int, Outside] = {}
        self.rollback = Rollback()
        self.numbers = Numbers(self.builder, self._specialize_number)
        self.builder.is_symbolic = self.needs_slow_path = symbolic
        self.has_read_numbers = False  # that could have been symbolic
        self.specialization: FallbackReason | None = None  # why it holds for certain values only
        self._arguments: dict[int, tuple[SymScalar, str]] = {}
        self._drawn: dict[bytes, tuple[Block, bytes]] = {}  # by the generator's state before
        self._next_draw = b""
        self._write_times: list[tuple[int, int]] = []  # when, and when that memory was made
        self.draws: list[tuple[str, Callable[[], Array]]] = []
        self.fallback: FallbackReason | None = None
        self.started = tick()
        self._has_histories = self._extends_history = False
        self._on_call: Any = None

    def start(self) -> None:
        super().start()
        thread.recorder = self

    def stop(self) -> None:
        super().stop()
        thread.recorder = None

    def close(self) -> None:
        self.numbers.close()
        # The parts refer to each other, and hold the user's objects and every array of the step.
        for part in (self.guards.attributes, self.guards, self):
            vars(part).clear()
        # A generator that outlives the step still has its line tracer, which must now do nothing.
        self.fallback = FallbackReason("the recording is over", "", _site())

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        modes = _modes()
        args, kwargs = self.safely(self._guard_entry, args, kwargs) or (args, kwargs)
        outer_trace, self._on_call = sys.gettrace(), self.tracer.on_call
        try:
            if self.fallback is None:
                self.start()
                sys.settrace(self._on_call)
            result = self.request.function(*args, **kwargs)
        finally:
            followed = sys.gettrace() is self._on_call
            if followed or sys.gettrace() is None:  # or the step has started a debugger
                sys.settrace(outer_trace)
            self.stop()
        if not followed:
            self.fall_back("a debugger or tracer took over", "Run it without one")
        if modes != _modes():
            self.fall_back(
                "it leaves the grad mode or the default dtype changed", "Set that outside"
            )
        return result

    def _guard_entry(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Returns the arguments to run the step on."""
        self._guard_modes()
        function = self.request.function
        code = getattr(inspect.unwrap(function), "__code__", None)
        names = () if code is None else code.co_varnames[: code.co_argcount]
        live = self.request.changing if self.builder.is_symbolic else frozenset()
        found = self.guards.reach_arguments(args, kwargs, names[inspect.ismethod(function) :], live)
        self.guards.reach(self.source.constant(function), function, self.request.title)

        def passed(place: int | str, value: Any) -> Any:
            return self._symbolic_argument(value, *found[place]) if place in found else value

        return (
            tuple([passed(*pair) for pair in enumerate(args)]),
            {key: passed(key, value) for key, value in kwargs.items()},
        )

    def _guard_modes(self) -> None:
        source, constant = self.source, self.source.constant
        state = constant(thread)
        source.fail_if(f"{state}.grad_depth != {thread.grad_depth}", "grad mode")
        default = constant(dtypes.get_default_dtype())
        source.fail_if(f"{constant(dtypes)}._default is not {default}", "the default dtype")
        negation = "not " if flush_denormal.SMALLEST else ""
        source.fail_if(negation + constant(flush_denormal.SMALLEST), "set_flush_denormal()")
        if thread.grad_depth == NO_GRAD:
            source.fail_if(f"{state}.inferring is not {thread.inferring}", "inference mode")
        elif thread.saving_hooks is None:
            source.fail_if(f"{state}.saving_hooks", "the saved tensor hooks")
        else:
            source.fail_if(f"not {state}.saving_hooks", "the saved tensor hooks")
            reason = "it is called under checkpoint() or saved tensor hooks"
            raise Unsupported(reason, "Compile the outer function instead")

    def _symbolic_argument(self, value: Any, variable: str, path: str) -> SymScalar:
        array, constant = np.array(value, DTYPES[type(value)]), self.source.constant
        expression = f"{constant(np.array)}({variable}, {constant(array.dtype)})"
        block = self.builder.add_input(array, self.source.fetch(expression, path))
        number = self.numbers.new(value, self.builder.contents(block), f"`{path}`")
        self._arguments[id(number)] = number, variable
        return number

    def _specialize_number(self, number: SymScalar) -> None:
        origin, value = number._origin, number._value
        if id(number) in self._arguments:
            self.guards.guard_atom(self._arguments[id(number)][1], value, origin.strip("`"))
        else:
            self.builder.require_same(number._term, np.array(value))
        self._note_specialization(
            f"it needs {origin} as a plain number, for Python or as an option of an op",
            "Compute that with a tensor, or outside the compiled function",
        )

    def _note_specialization(self, reason: str, cure: str) -> None:
        if self.specialization is None:
            reason = f"{reason}, and that keeps changing"
            self.specialization = FallbackReason(reason, cure, _site())

    def safely(self, action: Callable[..., Any], *args: Any) -> Any:
        """Nothing that the recorder finds may disturb the step, which runs on eagerly."""
        if self.fallback is None:
            try:
                return action(*args)
            except Unsupported as unsupported:
                self.fall_back(unsupported.reason, unsupported.cure, unsupported.site)
        return None

    def fall_back(self, reason: str, cure: str, site: Site | None = None) -> None:
        if self.fallback is None:
            self.fallback = FallbackReason(reason, cure, site or _site())
            if thread.recorder is self:
                self.stop()
                if sys.gettrace() is self._on_call:
                    sys.settrace(None)
            self.numbers.close()
            self.builder.forget()

    def _reached(self, tensor: Tensor, variable: str, path: str) -> None:
        if tensor._level is not None:
            self.source.fail_if(f"{variable}._level is None", path)
            raise Unsupported(f"`{path}` has been part of a transform", "Pass a clone() of it")
        tensor._sync()
        if self.builder.knows(tensor._memory()):  # each input is told by an array of its own
            use_own_array(tensor)
        block = self.builder.add_input(tensor._data, self.source.variable())
        self.rollback.note_tensor(tensor)
        version, node, tracked = tensor._versioned(), tensor._node, tensor._requires_grad
        self._has_histories |= node is not None
        self.outside[id(tensor)] = Outside(
            tensor, variable, path, block, node, tracked, version, version.count
        )
        self.source.step(f"if {variable}._view is not None: {variable}._sync()", path)
        self.source.fail_if(
            f"{variable}._requires_grad is not {tracked} or {variable}._level is not None "
            f"or {variable}._node is {'not None' if node is None else 'None'}",
            f"{path}.requires_grad",
        )
        if tracked and node is None:
            self.guards.later(f"{variable}._hooks", tensor._hooks, f"the hooks of {path}")

    def _uses_private_grad(self, tensor: Tensor) -> None:
        """`_grad` is a slot, which tells nobody when it is read or set."""
        self.will_read_grad(tensor)
        self.will_set_grad(tensor)

    def _reads_history(self, subject: object, name: str) -> None:
        """The user's code reads `name` of a tensor or a node, which an outside one may change."""
        if isinstance(subject, Node):
            is_known = name == "name" and any(e.node is subject for e in self.outside.values())
            is_outside = subject.time < self.started and not is_known
            if is_outside or (name == "next_functions" and self._has_histories):
                raise Unsupported("it uses a grad_fn whose history began outside it")
        elif isinstance(subject, Tensor):
            # Its aliases count the same writes.
            for each in [e for e in self.outside.values() if e.version is subject._writes]:
                expression = f"{self.source.constant(history.FACTS[name])}({each.variable})"
                value = each.writes if name == "_version" else history.FACTS[name](each.tensor)
                self.guards.reach(expression, value, f"{each.path}.{name}")

    # What the engine reports to observers

    def computed(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
        if _CAN_PAUSE_OFTEN and sys.gettrace() is self._on_call:
            self.untraced(self.computed, op, args, params, out)
            return
        if self._has_histories and op.differentiable and thread.grad_depth != NO_GRAD:
            self._note_history(args)
        if op.primitive is nonzero:
            self._note_specialization(
                "a shape depends on a tensor's values (a bool mask as index, or nonzero)",
                "Select with `where`, which keeps the shape",
            )
        if not self.builder.computed_simply(op, args, out):
            self.safely(self.builder.computed, op, args, params, out)

    def will_write(self, tensor: Tensor) -> None:
        place = self.safely(self.builder.place_of, tensor)
        self._write_times.append((tick(), 0 if place is None else place.block.born))
        # Memory that the step does not know could be anybody's.
        if place is None or place.block.source is not None or place.block.original is not None:
            self.rollback.note_values(tensor._memory() if place is None else place.block.array)

    def wrote(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...]) -> None:
        if thread.grad_depth != NO_GRAD:
            self._note_history(args)
        self.safely(self.builder.wrote, op, args, params)

    def function_applied(self, name: str, args: tuple[Any, ...], outputs: list[Tensor]) -> None:
        if thread.grad_depth != NO_GRAD:
            self._note_history(args)

    def _note_history(self, args: tuple[Any, ...]) -> None:
        for arg in args:
            if id(arg) in self.outside and arg._node is not None:
                self._extends_history = True

    def created(self, tensor: Tensor, borrowed: bool) -> None:
        self.safely(self.builder.add_constant, tensor._memory(), borrowed)

    def will_draw(self, generator: Generator) -> None:
        self._next_draw = self.rollback.note_generator(generator)
        if generator is not default_generator and not self.is_outside(generator):
            self.fall_back("it makes a random generator", "Make the generator outside")

    def drew(self, tensor: Tensor, generator: Generator, draw: Callable[[], Array]) -> None:
        array = tensor._memory()
        key = self._next_draw + repr((id(generator), array.shape, array.dtype)).encode()
        block, values = self._drawn.get(key, (None, b""))
        if block is not None and values == array.tobytes():  # `checkpoint` runs a part again
            self.builder.add_twin(array, block)
            return
        self.draws.append((self.source.variable(), draw))
        self._drawn[key] = self.builder.add_input(array, self.draws[-1][0]), array.tobytes()

    def will_read_grad(self, tensor: Tensor) -> None:
        found = self.outside.get(id(tensor))
        if found is not None and not found.grad_known:
            found.grad_known = True
            expression, path = f"{found.variable}._grad", f"{found.path}.grad"
            self.safely(self.guards.reach, expression, tensor._grad, path)

    def will_set_grad(self, tensor: Tensor) -> None:
        found = self.outside.get(id(tensor))
        if found is not None:
            found.grad_known = found.grad_replaced = True

    def will_hook(self, tensor: Tensor) -> None:
        if id(tensor) in self.outside:
            self.fall_back(
                "it puts a hook or retain_grad() on an outside tensor", "Do that outside"
            )

    def will_sweep(self, nodes: list[Node]) -> None:
        if self._extends_history or (nodes and nodes[-1].time < self.started):
            self.fall_back(
                "it differentiates through a tensor whose history began outside it",
                "Compute that tensor inside the compiled function, or detach() it",
            )

    # What library code asks of `thread.recorder`

    def untraced(self, action: Callable[..., Any], *args: Any) -> Any:
        if sys.gettrace() is not self._on_call:
            return action(*args)
        sys.settrace(None)
        try:
            return action(*args)
        finally:
            if self.fallback is None:
                sys.settrace(self._on_call)

    def wrote_older_memory(self, since: int) -> bool:
        recent = itertools.takewhile(lambda write: write[0] > since, reversed(self._write_times))
        return any(born < since for _, born in recent)

    def reads(self, tensor: Tensor, values: Any, how: str, symbolic: bool) -> Any:
        found = self.safely(self._read_numbers, tensor, values, how, symbolic)
        return values if found is None else found

    def _read_numbers(self, tensor: Tensor, values: Any, how: str, symbolic: bool) -> Any:
        array, reason = tensor._memory(), f"it reads a tensor's values with {how}"
        cure = "Keep the value a tensor, and read it outside the compiled function"
        if array.size > MAX_NUMBERS_READ:
            raise Unsupported(f"{reason}, and there are more than {MAX_NUMBERS_READ}", cure)
        whole = self.builder.read(tensor)
        symbolic = symbolic and array.dtype in ir.NATIVE_DTYPES and array.dtype.kind != "b"
        self.has_read_numbers |= symbolic
        if symbolic and self.builder.is_symbolic:
            places, origin = itertools.count(), f"the result of {how}"
            return tree_map(
                lambda each: self.numbers.new(each, ir.view(whole, (), (), next(places)), origin),
                values,
            )
        self.builder.require_same(whole, array)
        if array.size > 1 or array.dtype.kind != "b":
            self._note_specialization(reason, "Use item()" if how == "float()" else cure)
        return values

    def branched(self, condition: Tensor, outcome: bool) -> None:
        self.safely(self.builder.require, condition, outcome)

    def is_augmented_read(self, frame: FrameType) -> bool:
        return (id(frame.f_code), frame.f_lasti) in self.tracer.augmented_reads

    def depends_on(self, owner: object, name: str, live_keys: frozenset[str] | None) -> None:
        self.safely(self.guards.declare, owner, name, live_keys)

    def calls_methods(self, cls: type, names: tuple[str, ...]) -> None:
        self.safely(self.guards.attributes.reach, names)

    def uses_attributes(self, owner: object, names: tuple[str, ...]) -> None:
        self.safely(self.guards.attributes.reach_on, owner, set(names))

    def is_outside(self, owner: object) -> bool:
        return self.guards.variable_of(owner) is not None

    def always_alias(self, a: Tensor, b: Tensor) -> bool:
        first, second = (self.safely(self.builder.place_of, each) for each in (a, b))
        return self.fallback is not None or first.block is second.block

    def live_option(self, table: dict[str, Any], key: str) -> Any:
        variable = self.guards.variable_of(table)
        if variable is None or not allowlist.can_be_live(key, table[key]):
            return table[key]
        array, constant = np.array(table[key], np.float64), self.source.constant
        expression = f"{constant(np.array)}({variable}[{constant(key)}], {constant(array.dtype)})"
        self.builder.add_input(array, self.source.assign(expression))
        return wrap(array).unbind() if array.ndim else wrap(array)


def _modes() -> tuple[object, ...]:
    return thread.grad_depth, dtypes.get_default_dtype(), process.dual_level


def _site() -> Site:
    """The innermost line that is the user's own."""
    frame = sys._getframe(1)
    while frame.f_back is not None and allowlist.is_infrastructure(frame):
        frame = frame.f_back
    return frame.f_code, max(frame.f_lasti, 0)
