"""Observing the tensor ops of one segment, and the tensors from outside that they use."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from wengert._compiler import flush_denormal, ir
from wengert._compiler.capture import history
from wengert._compiler.capture.graph_builder import Block, GraphBuilder
from wengert._compiler.capture.rollback import Rollback
from wengert._compiler.capture.sym_numbers import Numbers
from wengert._compiler.errors import FallbackReason, GraphBreak, Unsupported
from wengert._compiler.guards import kinds
from wengert._compiler.guards.live import Live, SeenValues, plain
from wengert._compiler.guards.state import OutsideState
from wengert._compiler.lengths.size_reads import SizeReads
from wengert._compiler.python_source import PythonSource
from wengert._core import dtypes
from wengert._core.node import Node
from wengert._core.observers import Observer
from wengert._core.op import Op
from wengert._core.rng import Generator, default_generator
from wengert._core.shapes import Array, Shape
from wengert._core.source_location import Site, user_site
from wengert._core.state import NO_GRAD, modes_changed, thread, tick
from wengert._core.tensor import Tensor, use_own_array
from wengert._prims.indexing.gather_scatter import nonzero
from wengert._support.pytree import tree_map

MAX_NUMBERS_READ = 256


class Outside:
    """A tensor that was there before the segment, as that found it."""

    def __init__(self, tensor: Tensor, variable: str, path: str, block: Block) -> None:
        self.tensor, self.variable, self.path, self.block = tensor, variable, path, block
        self.node, self.requires_grad = tensor._node, tensor._requires_grad
        self.version = tensor._versioned()
        self.writes = self.version.count
        self.grad_known = False  # guarded, or replaced before anything read it
        self.grad_replaced = False


class Gather(NamedTuple):
    """A copy that stands for a view."""

    restart: Callable[[], None]  # to record a real view instead
    is_contiguous: bool  # whether the view would be


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """For what the guards will do in a replay."""
    outer = thread.observers, thread.recorder
    thread.observers, thread.recorder = (), None
    modes_changed()
    try:
        yield
    finally:
        thread.observers, thread.recorder = outer
        modes_changed()


class StepRecorder(Observer):
    needs_slow_path = False

    def __init__(self, seen: SeenValues) -> None:
        self.source = PythonSource()
        self.builder = GraphBuilder()
        self.numbers = Numbers(self.source, self.builder, seen, self._specialized)
        self.state = OutsideState(self.numbers.python, self._reached)
        self.outside: dict[int, Outside] = {}
        self.rollback = Rollback()
        self.specialization: FallbackReason | None = None  # why it holds for certain values only
        self.draws: list[tuple[str, Callable[..., Array], Shape]] = []
        self.size_reads = SizeReads()
        self.started = tick()
        self.has_written_outside = self.has_swept = self.is_committed = False
        self.before_write: dict[Block, list[Callable[[], None]]] = {}
        self.due_break: GraphBreak | None = None
        self.gathers: dict[Block, Gather] = {}
        self.breaks_to_specialize: Callable[[], bool] = lambda: False
        self.began_inferring = thread.inferring
        self._unguarded_numpy_mode: bool | None = thread.numpy_gives_tensors
        self._unguarded_overrides: int | None = thread.overrides_disabled
        self.site: Callable[[], Site] = user_site
        self.on_hooks: Callable[[Any], None] = lambda hooks: None
        self._drawn: dict[bytes, tuple[Block, bytes]] = {}  # by the generator's state before
        self._next_draw = b""
        # Draws come before the native code, until a loop takes numbers that it cannot count ahead.
        self._draws_in_graph = False
        self._drawn_in_graph: dict[tuple[bytes, bytes], ir.Value] = {}
        self._outside_blocks: set[Block] = set()
        self._write_times: list[tuple[int, int]] = []  # when, and when that memory was made
        self._has_histories = self._extends_history = False

    def close(self) -> None:
        self.numbers.close()
        # The parts refer to each other, and hold the user's objects and every array of the step.
        for part in (self.state, self):
            vars(part).clear()

    def guard_modes(self) -> None:
        source, constant = self.source, self.source.constant
        state = constant(thread)
        source.fail_if(f"{state}.grad_depth != {thread.grad_depth}", "grad mode")
        default = constant(dtypes.get_default_dtype())
        source.fail_if(f"{constant(dtypes)}._default is not {default}", "the default dtype")
        negation = "not " if flush_denormal.SMALLEST else ""
        source.fail_if(negation + constant(flush_denormal.SMALLEST), "set_flush_denormal()")
        # Its methods are in a base class, so a patch adds a member.
        members = constant(kinds.mapping_behind(vars(Tensor)))
        count = len(vars(Tensor)) - ("__slotnames__" in vars(Tensor))  # which pickle adds
        source.fail_if(f"len({members}) - ('__slotnames__' in {members}) != {count}", "Tensor")
        if thread.grad_depth == NO_GRAD:
            source.fail_if(f"{state}.inferring is not {thread.inferring}", "inference mode")
        elif thread.saving_hooks is None:
            source.fail_if(f"{state}.saving_hooks", "the saved tensor hooks")
        else:
            source.fail_if(f"not {state}.saving_hooks", "the saved tensor hooks")
            reason = "it is called under checkpoint() or saved tensor hooks"
            raise Unsupported(reason, "Compile the outer function instead")

    def guard_numpy_mode(self) -> None:
        """Only a step that gives tensors to NumPy depends on it."""
        if self._unguarded_numpy_mode is not None:
            mode = f"{self.source.constant(thread)}.numpy_gives_tensors"
            test = f"{mode} is not {self._unguarded_numpy_mode}"
            self.source.fail_if(test, "whether it is called by the body of a loop")
            self._unguarded_numpy_mode = None

    def guard_overrides(self) -> None:
        """Only a step that meets a `__torch_function__` depends on whether those are asked."""
        if self._unguarded_overrides is not None:
            test = f"{self.source.constant(thread)}.overrides_disabled"
            self.source.fail_if(f"{test} != {self._unguarded_overrides}", "DisableTorchFunction")
            self._unguarded_overrides = None

    def _specialized(self, live: Live) -> None:
        origin = live._origin if live._origin.startswith("the ") else f"`{live._origin}`"
        reason = f"it needs {origin} as a plain value, for Python or as an option of an op"
        cure = "Compute that with a tensor, or outside the compiled function"
        if self.breaks_to_specialize():
            # It waits for the operation's end, since NumPy swallows errors of `__index__`.
            stop = self.due_break = GraphBreak(f"{reason}, and that keeps changing", cure)
            stop.has_begun = stop.lasts = True
        self._note_specialization(reason, cure)

    def _note_specialization(self, reason: str, cure: str) -> None:
        if self.specialization is None:
            reason = f"{reason}, and that keeps changing"
            self.specialization = FallbackReason(reason, cure, self.site())

    def _reached(self, tensor: Tensor, variable: str, path: str) -> None:
        if tensor._level is not None:
            self.source.fail_if(f"{variable}._level is None", path)
            raise Unsupported(f"`{path}` has been part of a transform", "Pass a clone() of it")
        tensor._sync()
        if self.builder.knows(tensor._memory()):  # each input is told by an array of its own
            use_own_array(tensor)
        block = self.builder.add_input(tensor._data, self.source.variable())
        self.rollback.note_tensor(tensor)
        self._outside_blocks.add(block)
        node, tracked = tensor._node, tensor._requires_grad
        self._has_histories |= node is not None
        self.outside[id(tensor)] = Outside(tensor, variable, path, block)
        self.source.fail_if(
            f"({variable}._view is not None and {variable}._sync()) "
            f"or {variable}._requires_grad is not {tracked} or {variable}._level is not None "
            f"or {variable}._node is {'not None' if node is None else 'None'}",
            f"{path}.requires_grad",
        )
        if tracked and node is None:
            hooks = self.state.read(f"{variable}._hooks", tensor._hooks, f"the hooks of {path}")
            if hooks is not None:
                self.on_hooks(hooks)

    def reads_history(self, subject: object, name: str) -> None:
        """The user's code reads `name` of a tensor or a node, which an outside one may change."""
        if isinstance(subject, Node):
            is_known = name == "name" and any(e.node is subject for e in self.outside.values())
            is_outside = subject.time < self.started and not is_known
            if is_outside or (name == "next_functions" and self._has_histories):
                raise GraphBreak("it uses a grad_fn whose history began outside it")
        elif isinstance(subject, Tensor):
            # Its aliases count the same writes.
            for each in [e for e in self.outside.values() if e.version is subject._writes]:
                expression = f"{self.source.constant(history.FACTS[name])}({each.variable})"
                value = each.writes if name == "_version" else history.FACTS[name](each.tensor)
                plain(self.state.read(expression, value, f"{each.path}.{name}"))

    def looks_at_layout(self, tensor: Tensor, at_history: bool) -> None:
        gather = self.gathers.get(self.builder.place_of(tensor).block)
        if gather is not None and (at_history or not gather.is_contiguous):
            gather.restart()

    def read_numbers(self, tensor: Tensor, values: Any, how: str, symbolic: bool) -> Any:
        """What Python gets for `values`, the tensor's `tolist()`."""
        array, reason = tensor._memory(), f"it reads a tensor's values with {how}"
        cure = "Keep the value a tensor, and read it outside the compiled function"
        if array.size > MAX_NUMBERS_READ:
            raise GraphBreak(f"{reason}, and there are more than {MAX_NUMBERS_READ}", cure)
        whole = self.builder.read(tensor)
        if symbolic and array.dtype in ir.NATIVE_DTYPES and array.dtype.kind != "b":
            places, origin = itertools.count(), f"the result of {how}"
            return tree_map(
                lambda each: self.numbers.new(each, ir.view(whole, (), (), next(places)), origin),
                values,
            )
        self.builder.require_same(whole, array)
        if array.size > 1 or array.dtype.kind != "b":
            self._note_specialization(reason, cure)
        return values

    def wrote_older_memory(self, since: int) -> bool:
        recent = itertools.takewhile(lambda write: write[0] > since, reversed(self._write_times))
        return any(born < since for _, born in recent)

    # What the engine reports to observers

    def computed(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
        if self._has_histories and op.differentiable and thread.grad_depth != NO_GRAD:
            self._note_history(args)
        if self.builder.computed_simply(op, args, out):
            return
        self._draws_in_graph |= op.touches_generator
        if op.primitive is nonzero:
            self._note_specialization(
                "a shape depends on a tensor's values (a bool mask as index, or nonzero)",
                "Select with `where`, which keeps the shape",
            )
        self.builder.computed(op, args, params, out)

    def will_write(self, tensor: Tensor) -> None:
        block = self.builder.place_of(tensor).block
        self._write_times.append((tick(), block.born))
        for action in self.before_write.pop(block, ()):
            action()
        if block.source is not None or block.original is not None:
            self.has_written_outside = True
            self.rollback.note_values(block.array)

    def wrote(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...]) -> None:
        if thread.grad_depth != NO_GRAD:
            is_tracked = any(isinstance(arg, Tensor) and arg._requires_grad for arg in args)
            if is_tracked and self.builder.place_of(args[0]).block in self._outside_blocks:
                raise GraphBreak("it gives an outside tensor a new history", "Write to a clone()")
            self._note_history(args)
        self.builder.wrote(op, args, params)

    def function_applied(self, name: str, args: tuple[Any, ...], outputs: list[Tensor]) -> None:
        if thread.grad_depth != NO_GRAD:
            self._note_history(args)

    def _note_history(self, args: tuple[Any, ...]) -> None:
        for arg in args:
            if id(arg) in self.outside and arg._node is not None:
                self._extends_history = True

    def created(self, tensor: Tensor, borrowed: bool) -> None:
        self.builder.add_constant(tensor._memory(), borrowed)

    def will_draw(self, generator: Generator) -> None:
        self._next_draw = self.rollback.note_generator(generator)
        if generator is not default_generator and self.state.name_of(generator) is None:
            raise GraphBreak("it makes a random generator", "Make the generator outside")

    def drew(self, tensor: Tensor, generator: Generator, draw: Callable[..., Array]) -> None:
        array = tensor._memory()
        key = self._next_draw + repr((id(generator), array.shape, array.dtype)).encode()
        block, values = self._drawn.get(key, (None, b""))
        if block is not None and values == array.tobytes():  # `checkpoint` runs a part again
            self.builder.add_twin(array, block)
            return
        if self._draws_in_graph:
            if (key, array.tobytes()) not in self._drawn_in_graph:
                value = self.builder.call(draw, [], array.shape, array.dtype, "draw")
                self._drawn_in_graph[key, array.tobytes()] = value
            self.builder.bind(array, self._drawn_in_graph[key, array.tobytes()])
            return
        self.draws.append((self.source.variable(), draw, array.shape))
        self._drawn[key] = self.builder.add_input(array, self.draws[-1][0]), array.tobytes()

    def will_read_grad(self, tensor: Tensor) -> None:
        found = self.outside.get(id(tensor))
        if found is not None and not found.grad_known:
            found.grad_known = True
            self.state.read(f"{found.variable}._grad", tensor._grad, f"{found.path}.grad")

    def will_set_grad(self, tensor: Tensor) -> None:
        found = self.outside.get(id(tensor))
        if found is not None:
            found.grad_known = found.grad_replaced = True

    def will_hook(self, tensor: Tensor) -> None:
        if id(tensor) in self.outside:
            reason = "it puts a hook or retain_grad() on an outside tensor"
            raise GraphBreak(reason, "Do that outside")

    def will_sweep(self, nodes: list[Node]) -> None:
        self.has_swept = True
        if self._extends_history or (nodes and nodes[-1].time < self.started):
            raise GraphBreak(
                "it differentiates through a tensor whose history began outside this segment",
                "Compute that tensor inside the compiled function, or detach() it",
            )
