"""The tracer: an interpreter that runs each operation in a way that a replay can repeat.

A function is *followed* if it is interpreted in turn, *observed* if it is wengert's and runs ops,
and *pure* if the guards can call it. Any other is *opaque*, and ends the segment at a graph break.
"""

from __future__ import annotations

import contextlib
import functools
import math
import types
from collections.abc import Callable, Generator, Sequence
from typing import Any

from wengert._compiler.capture.recorder import StepRecorder
from wengert._compiler.errors import GraphBreak, StepFailed, Stop, Unsupported
from wengert._compiler.guards import kinds
from wengert._compiler.guards.kinds import ABSENT, Treatment
from wengert._compiler.guards.live import LIVES
from wengert._compiler.interpreter import bytecode, operations
from wengert._compiler.interpreter.frames import CallPath, Frame, bind, hide_compiler_frames
from wengert._compiler.interpreter.machine import NO_KEYWORDS, Machine, Unread
from wengert._compiler.interpreter.operations import NULL
from wengert._compiler.lengths.size_reads import Comparison
from wengert._compiler.tracing import (
    attributes,
    classes,
    effects,
    iteration,
    library,
    methods,
    polyfills,
    proxies,
    pure,
)
from wengert._compiler.tracing.handlers import HANDLERS, opaque
from wengert._core.override_wrappers import ORIGINALS
from wengert._core.state import process, thread
from wengert._core.tensor import Tensor
from wengert._core.torch_function import overriding_arguments

# The Python operations of one segment: so many, and so many more for each tensor op.
MAX_STEPS, STEPS_PER_OP = 100_000, 200

_COMMON = frozenset({Tensor, tuple, list, dict, types.MethodType, *LIVES, *kinds.ATOMS})
_METHOD_FUNCTION = vars(types.MethodType)["__func__"]
_METHOD_SELF = vars(types.MethodType)["__self__"]
_FUNCTION = vars(types.FunctionType)
_PARTIAL = [vars(functools.partial)[name] for name in ("func", "args", "keywords")]


class Tracer(Machine):
    is_over = True  # once it is closed

    def __init__(
        self,
        recorder: StepRecorder,
        root: CallPath,
        opaque: dict[tuple[CallPath, int], str],
        limits_python: bool,
    ) -> None:
        super().__init__()
        self.recorder, self.state, self.numbers = recorder, recorder.state, recorder.numbers
        self.source, self.library = recorder.source, library.Library(self)
        self.state.follow_key = functools.partial(proxies.follow_key, self)
        self.state.can_break = self.can_break
        self.frame: Frame | None = None
        self.nesting = 0  # how many real frames lie between the interpreter's own
        self.is_over = False
        self.lost: Stop | None = None  # one that came up where nothing can be raised
        self.births: dict[int, tuple[CallPath, int]] = {}  # where the step got each odd object
        self.suspended: set[Frame] = set()  # generators that stand in a `try` or a `with`
        self.new_objects: set[Any] = set()  # the functions and plain objects that it has made
        self.opaque = opaque  # the steps that must be opaque this time, as earlier attempts found
        self._root = root
        self._most_steps = MAX_STEPS if limits_python else math.inf
        self._expected: BaseException | None = None
        self._errors: list[BaseException] = []
        self._held: list[object] = []
        self._treatments: dict[int, Treatment] = {}
        self._loops: Any = None
        self._cells: dict[int, list[Any]] = {}

    def close(self) -> None:
        for error in self._errors:
            error.__traceback__ = None  # a cycle, which holds the step's objects
        vars(self.library).clear()
        vars(self).clear()

    # The machine's questions

    def operate(
        self, frame: Frame, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]
    ) -> Any:
        self.frame = frame
        if self.steps > self._most_steps:
            self._check_steps()
        try:
            if frame.at in frame.path.opaque:
                raise GraphBreak(frame.path.opaque[frame.at])
            if self.opaque and (frame.path, frame.at) in self.opaque:
                raise GraphBreak(self.opaque[frame.path, frame.at])
            handler = HANDLERS.get(id(function))
            if handler is None or kwargs:
                result = self.apply(function, args, kwargs)
            else:
                result = handler(self, *args)
            if self.recorder.due_break is not None:
                raise self.recorder.due_break
        except GraphBreak as stop:
            stop.site = stop.site or frame.site()
            if self.nesting or self.exception is not None:
                stop.has_begun = True
            elif stop.frame is None:
                stop.frame, stop.call = frame, (function, args, kwargs)
            raise
        if type(result) not in _COMMON and not self.nesting and id(result) not in self.births:
            if type(result) is not types.GeneratorType:  # which must end when the step drops it
                self._held.append(result)
            elif frame.globals is vars(polyfills):  # the built-in would give no generator
                return result
            self.births[id(result)] = frame.path, frame.at
        return result

    def _check_steps(self) -> None:
        self._most_steps = MAX_STEPS + STEPS_PER_OP * self.recorder.builder.ops
        if self.steps > self._most_steps:
            reason = f"it runs over {MAX_STEPS:,} Python operations that involve no tensor"
            raise Unsupported(reason, "Compile only the part that computes with tensors")

    def read(self, unread: Unread) -> Any:
        if type(unread.value) is types.CellType:  # a place for a cell holds nothing else
            return self.state.read_cell(unread.expression, unread.value, unread.path)
        return self.state.read(unread.expression, unread.value, unread.path)

    def items(self, packed: tuple[Any, ...]) -> Sequence[Any]:
        return self.state.contents(packed)  # type: ignore[no-any-return]

    def keywords(self, given: dict[str, Any]) -> dict[str, Any]:
        return self.state.contents(given)  # type: ignore[no-any-return]

    def will_drop_generator(self, frame: Frame) -> None:
        """That may run its `finally`, which must come after the effects so far."""
        generator = frame.stack[-1]
        if self.is_outside(generator) and not self.nesting and self.exception is None:
            name, is_over = self.state.name_of(generator), generator.gi_frame is None
            self.source.fail_if(f"({name}.gi_frame is None) is not {is_over}", "a generator")
            if not is_over:
                stop = GraphBreak("it leaves a generator unfinished", site=frame.site())
                stop.frame, stop.call = frame, (bool, (), NO_KEYWORDS)
                frame.stack.pop()
                frame.at -= 1  # the result of the call takes its place, and is popped instead
                raise stop

    def may_handle(self, frame: Frame, error: BaseException) -> bool:
        """Only an error that a replay would meet too may reach the step's handlers."""
        if isinstance(error, Stop):
            error.site = error.site or frame.site()
        if self.is_expected(error):
            self._trace_back(frame, error)
            return True
        if isinstance(error, Exception):
            raise Unsupported(f"recording it failed with {error!r}", site=frame.site()) from error
        return False

    def _trace_back(self, frame: Frame, error: BaseException) -> None:
        """Give it the entry that the frame would, as a handler may look at its traceback."""
        if frame.path.is_users and frame.program.steps[frame.at][0] != bytecode.RERAISE:
            with contextlib.suppress(BaseException):
                frame.trampoline()(operations.throw, (error,), NO_KEYWORDS)
        hide_compiler_frames(error)

    def reraise(self, error: BaseException) -> None:
        raise self.expected(error)

    # For handlers

    def expected(self, error: BaseException) -> BaseException:
        if isinstance(error, RecursionError):  # the interpreter has frames of its own
            raise Unsupported("it recurses too deep", "Write that as a loop")
        if error.__context__ is None and error is not self.exception:
            error.__context__ = self.exception
        self._expected = error
        self._errors.append(error)
        return error

    def is_expected(self, error: BaseException) -> bool:
        return error is self._expected

    def real(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call it for real. The guards decide whether it fails."""
        try:
            return function(*args, **kwargs)
        except Exception as error:
            self.expected(error)
            raise

    def nested(self, action: Callable[..., Any], *args: Any) -> Any:
        """For a part of an operation that is not its last, so that no break in it can resume."""
        self.nesting += 1
        frame, ops = self.frame, self.recorder.builder.ops
        steps = self.steps
        try:
            return action(*args)
        except GraphBreak as stop:
            stop.has_begun = True
            stop.skips_ops |= self.steps > steps and self.recorder.builder.ops > ops
            raise
        finally:
            self.nesting -= 1
            self.frame = frame

    def hold(self, value: object) -> None:
        """So that its id stays its own."""
        self._held.append(value)

    def is_at_own_op(self) -> bool:
        """Whether the operation in progress could be made opaque, and nothing else with it."""
        return not self.is_over and self.frame is not None and not self.library.is_in_callback

    def can_break(self) -> bool:
        """Whether a graph break would leave only the operation in progress to Python."""
        is_nested = self.frame is not None and self.frame.is_nested
        has_mode = process.dual_level is not None or thread.saving_hooks is not None
        return not (is_nested or has_mode or self.library.is_in_callback) and self.exception is None

    def call(self, function: Any, *args: Any) -> Any:
        return self.nested(self.apply, function, args, NO_KEYWORDS)

    def apply(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run `function(*args, **kwargs)`, as the last part of the operation in progress."""
        if (handler := HANDLERS.get(id(function))) is not None:
            return handler(self, *args, **kwargs)
        kind, state = type(function), self.state
        if kind is types.MethodType:
            owner = state.field(function, _METHOD_SELF, state.path_of(function).rpartition(".")[0])
            return self.apply(state.field(function, _METHOD_FUNCTION), (owner, *args), kwargs)
        if kind is types.FunctionType and not pure.is_pure(function):
            if function in ORIGINALS:
                return self._call_overridable(function, args, kwargs)
            treatment = self.treatment_of(function)
            if treatment is Treatment.FOLLOWED:
                return self._follow(function, args, kwargs)
            if treatment is Treatment.OBSERVED:
                return self.library.call(function, args, kwargs)
        elif kind in kinds.COMPILED_METHODS and args:
            return methods.call_method(self, function, args, kwargs)
        elif kind is library.Callback:
            return self.apply(function.__wrapped__, args, kwargs)
        elif kind is functools.partial:
            inner, first, named = [state.field(function, part) for part in _PARTIAL]
            return self.apply(
                inner, (*state.contents(first), *args), state.contents(named) | kwargs
            )
        elif pure.is_pure(function):
            return pure.call(self, function, args, kwargs)
        elif kind is types.BuiltinFunctionType or kind is types.MethodWrapperType:
            return methods.call_bound(self, function, args, kwargs)
        elif (method := attributes.special(self, function, "__call__")) is not ABSENT:
            if getattr(method, "__func__", None) is type.__call__:
                return classes.instantiate(self, function, args, kwargs)
            return self.apply(method, args, kwargs)
        raise opaque(function)

    def _call_overridable(self, function: Any, args: tuple[Any, ...], kwargs: Any) -> Any:
        """The wrapper calls a `__torch_function__` back. Without one, the old code is meant."""
        self.recorder.guard_overrides()
        if overriding_arguments((*args, *kwargs.values())):
            return self.library.call(function, args, kwargs)
        return self.apply(ORIGINALS[function], args, kwargs)

    def treatment_of(self, function: types.FunctionType) -> Treatment:
        found = self._treatments.get(id(function))
        if found is None:
            found = self._treatments[id(function)] = kinds.treatment_of(function)
            self._held.append(function)
            self.guard_function(function)
        return found

    def guard_function(self, function: types.FunctionType) -> None:
        if function in self.new_objects:
            return
        is_ours, constant = kinds.is_library_function(function), self.source.constant
        if is_ours and self.state.name_of(function) in (None, constant(function)):
            return
        name = self.state.name_of(function) or self.state.constant(function, function.__name__)
        test = f"{name}.__code__ is not {constant(function.__code__)}"
        if name not in self.source.namespace:
            test += f" or {name}.__globals__ is not {constant(function.__globals__)}"
        self.source.fail_if(test, self.state.path_of(function))

    def cells_of(self, function: types.FunctionType) -> list[Any]:
        """The cells of its closure, each as the step is to get it when it first needs it."""
        cells, name = function.__closure__ or (), self.state.name_of(function)
        if name is None or not cells:
            return [*cells]
        if name in self.source.namespace:
            for cell, variable in zip(cells, function.__code__.co_freevars, strict=True):
                self.state.constant(cell, variable)
            return [*cells]
        if id(function) not in self._cells:
            self._cells[id(function)] = [
                Unread(f"{name}.__closure__[{place}]", cell, variable)
                for place, (cell, variable) in enumerate(
                    zip(cells, function.__code__.co_freevars, strict=True)
                )
            ]
        return self._cells[id(function)]

    # Following a function

    def _follow(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        frame = self.new_frame(function, args, kwargs)
        result = self.enter(frame)
        if frame.program.steps[frame.at][0] != bytecode.START_GENERATOR:
            frame.locals.clear()  # a generator among them must end now
            return result
        frame.caller, frame.is_nested = None, True
        generator: Any = self._generator(frame)
        generator.__name__, generator.__qualname__ = function.__name__, function.__qualname__
        self.births.pop(id(generator), None)
        return generator

    def new_frame(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Frame:
        caller, code = self.frame, function.__code__
        outer, at = (self._root, 0) if caller is None else (caller.path, caller.at)
        path = outer.callees.get((at, id(code)))
        if path is None:
            try:
                program = bytecode.program_of(code)
            except bytecode.UnknownBytecode as unknown:
                stop = GraphBreak(f"{code.co_qualname}() {unknown}")
                stop.skips_ops = kinds.uses_wengert(function.__globals__)
                raise stop from None
            path = outer.callees[at, id(code)] = CallPath(program, outer, at)
        assert path.program is not None
        slots = bind(path.program, args, kwargs)
        if slots is None or not self._fill_defaults(function, slots, len(args)):
            self.real(function, *args, **kwargs)  # it raises, and says what is wrong
        assert slots is not None
        if code.co_freevars:
            slots[-1 - len(code.co_freevars) : -1] = self.cells_of(function)
        if path.is_users:
            self.state.scope(function.__globals__)
        frame = Frame(path, function.__globals__, slots, caller)
        frame.ops_before = self.recorder.builder.ops
        return frame

    def _fill_defaults(self, function: Any, slots: list[Any], given: int) -> bool:
        code = function.__code__
        for slot in range(min(given, code.co_argcount), code.co_argcount + code.co_kwonlyargcount):
            if slots[slot] is not NULL:
                continue
            is_positional = slot < code.co_argcount
            name = "__defaults__" if is_positional else "__kwdefaults__"
            if kinds.is_library_function(function):
                defaults = getattr(function, name)
            else:
                path = f"{self.state.path_of(function)}.{name}"
                defaults = self.state.field(function, _FUNCTION[name], path)
            key = slot - code.co_argcount if is_positional else code.co_varnames[slot]
            try:
                slots[slot] = ({} if defaults is None else self.state.contents(defaults))[key]
            except LookupError:
                return False
        return True

    def enter(self, frame: Frame, error: BaseException | None = None) -> Any:
        caller, handled, frame.is_nested = self.frame, self.exception, self.nesting > 0
        try:
            return self.run(frame, error)
        except Stop as stop:
            self.is_over = True  # for the generators that are dropped on the way out
            if isinstance(stop, GraphBreak) and stop.frame is None:
                stop.has_begun = True
            raise
        finally:
            self.frame, self.exception = caller, handled

    def _generator(self, frame: Frame) -> Generator[Any, Any, Any]:
        """A real generator, so that `zip` and its kin can pull the frame's values."""
        sent: Any = None
        error: BaseException | None = None
        handled: BaseException | None = None

        def advance() -> Any:
            nonlocal handled
            outer, frame.caller = self.exception, self.frame
            self.exception = handled or outer
            frame.stack.append(sent)
            self.suspended.discard(frame)
            try:
                return self.run(frame, error)
            except BaseException:
                frame.locals.clear()
                frame.stack.clear()
                raise
            finally:
                handled = None if self.exception is outer else self.exception
                self.exception, frame.caller = outer, None

        while True:
            try:
                value = self.nested(advance)
            except Stop as stop:
                if not isinstance(error, GeneratorExit):
                    raise
                self.lost = stop
                return None
            except GeneratorExit as ended:
                ended.__traceback__ = None  # it holds the generators that this one used
                raise
            kind = frame.program.steps[frame.at][0]
            if kind == bytecode.RETURN:
                frame.locals.clear()
                return value
            if frame.program.has_handler(frame.at):
                self.suspended.add(frame)
            try:
                error = None
                if kind == bytecode.YIELD:
                    sent = yield value
                else:
                    inner: Any = iteration.delegate(self, value)
                    sent = yield from inner
            except BaseException as thrown:
                if self.is_over or isinstance(thrown, Stop):
                    raise
                error = self.expected(thrown)

    # What library code asks of `thread.recorder`

    def call_back(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return self.library.call_back(function, args, kwargs)

    def calls_methods(self, cls: type, names: tuple[str, ...]) -> None:
        for name in names:
            attributes.find(self, cls, name)

    def may_not_repeat(self, since: int) -> bool:
        latest = max(self.state.last_write, self.numbers.last_operand)
        return latest > since or self.recorder.wrote_older_memory(since)

    def branched(self, condition: Tensor, outcome: bool) -> None:
        self.recorder.builder.require(condition, outcome)

    def reads(self, tensor: Tensor, values: Any, how: str, symbolic: bool) -> Any:
        symbolic = symbolic and self.library.allow_symbols()
        return self.recorder.read_numbers(tensor, values, how, symbolic)

    def is_augmented_read(self) -> bool:
        frame = self.frame
        return frame is not None and frame.program.is_augmented_read(frame.at)

    def is_outside(self, owner: object) -> bool:
        return self.state.name_of(owner) is not None

    def always_alias(self, a: Tensor, b: Tensor) -> bool:
        place_of = self.recorder.builder.place_of
        return place_of(a).block is place_of(b).block

    def recomputing(self, inputs: Sequence[Tensor]) -> contextlib.AbstractContextManager[None]:
        dense = [each for each in inputs if not kinds.is_sparse_class(type(each))]
        return self.recorder.builder.behind_barriers(dense)

    def values_of(self, tensor: Tensor) -> object:
        return self.recorder.builder.read(tensor)

    def run_loop(self, loop: Any, args: Sequence[Tensor]) -> list[Tensor]:
        from wengert._compiler.capture.loops import LoopRecorder

        self._loops = self._loops or LoopRecorder(self.recorder.builder)
        return self._loops.run(loop, args)  # type: ignore[no-any-return]

    def has_scans(self) -> bool:
        return self.recorder.builder.has_run_scan

    def relies_on(self, size: int, limit: int) -> None:
        self.recorder.size_reads.comparisons.append(Comparison([size], [limit], []))

    def watch_effects(self, function: Any) -> Callable[[], bool]:
        is_callback = type(function) is library.Callback
        return effects.watch(self.state, function.__wrapped__ if is_callback else function)

    def run_eagerly(self, reason: str, cure: str) -> None:
        stop = GraphBreak(reason, cure)
        stop.skips_ops = True
        raise stop

    def graph_break(self, reason: str, cure: str) -> None:
        raise GraphBreak(reason, cure)

    def op_failed(self, reason: str, cure: str) -> None:
        raise StepFailed(reason, cure)
