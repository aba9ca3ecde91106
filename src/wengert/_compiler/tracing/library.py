"""Calls of wengert's own functions, which run for real while the recorder observes their ops."""

from __future__ import annotations

import collections
import functools
import operator
import sys
import types
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from wengert._compiler.capture import history
from wengert._compiler.capture.recorder import unobserved
from wengert._compiler.capture.sym_numbers import is_in_graph
from wengert._compiler.errors import GraphBreak, Restart
from wengert._compiler.guards import kinds
from wengert._compiler.guards.live import LIVES, Live, plain
from wengert._compiler.guards.state import CELL
from wengert._compiler.interpreter import frames
from wengert._compiler.interpreter.machine import NO_KEYWORDS, Unread
from wengert._compiler.tracing import attributes, iteration, polyfills, pure
from wengert._compiler.tracing.handlers import handles
from wengert._core.methods import TensorMethods
from wengert._core.override_wrappers import ORIGINALS
from wengert._core.recorder import cannot_replay
from wengert._core.rng import Generator
from wengert._core.shapes import Size
from wengert._core.source_location import LIBRARY_ROOT
from wengert._core.state import modes_changed, thread
from wengert._core.tensor import Tensor
from wengert._core.torch_function import overrides
from wengert._numpy.arguments import ArrayFunction
from wengert._ops import as_tensor, asarray, from_numpy, get_num_threads, tensor
from wengert._ops.support.promotion import as_operand
from wengert._ops.tensors.legacy_types import TensorType
from wengert.autograd._engine import AfterAccumulation, AfterBackward

if TYPE_CHECKING:
    from wengert._compiler.tracing.tracer import Tracer

_PASSED_AS_IS = frozenset({Tensor, type, *kinds.ATOMS})
_CONSTRUCTORS = {
    id(x) for x in (tensor, as_tensor, asarray, from_numpy, Tensor, TensorType.__call__)
}
# A tensor of more live numbers is made by the guards, and enters the graph as one input.
_FEW_NUMBERS = 2
# These hand an argument that is no tensor on to the user's function.
_TRANSFORMS = (
    *("wengert.autograd.function", "wengert.autograd._custom", "wengert.func"),
    *("wengert.utils.checkpoint", "wengert._compiler.replay.compiled_backward"),
    *("wengert._control_flow", "wengert.integrate"),
)
# With these, a step could tell a gather from the view that it stands for.
_LAYOUT_READERS = ("as_strided", "is_contiguous", "stride", "view", "view_as")


class Callback:
    """What library code gets for a function of the user's, so that its call is followed."""

    def __init__(self, function: Any) -> None:
        self.__wrapped__ = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if thread.recorder is None:
            return self.__wrapped__(*args, **kwargs)
        return thread.recorder.call_back(self.__wrapped__, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__"):
            cannot_replay(f"wengert reads `{name}` of a {type(self.__wrapped__).__name__}")
        return getattr(self.__wrapped__, name)


def _refuse_write() -> None:
    """The tensor that stands for an array is a copy."""
    raise GraphBreak("it writes to a NumPy array", "Make a tensor of it first")


def _has_only_our_code(cls: type) -> bool:
    """Whether library code that calls a tensor's methods stays within the library."""
    for base in cls.__mro__[: cls.__mro__.index(TensorMethods)]:
        for member in vars(base).values():
            for part in ("fget", "__func__"):
                member = getattr(member, part, member)
            if isinstance(member, types.FunctionType) and not kinds.is_library_function(member):
                return False
    return True


class Library:
    def __init__(self, t: Tracer) -> None:
        self._t = t
        self._plain_classes: dict[type, bool] = {}
        self.is_unpatched = _has_only_our_code(Tensor)
        # Whether library code may run the user's code unasked, and so must be watched.
        self._watches = not self.is_unpatched
        self._originals: dict[int, tuple[Any, Any]] = {}
        self._allows_symbols, self._has_symbols = True, False
        self._callee: Any = None  # whose arguments are being prepared
        self.is_in_callback = False
        t.recorder.on_hooks = self._read_hooks

    def is_plain_tensor(self, value: Any) -> bool:
        kind = type(value)
        if kind not in self._plain_classes:
            is_tensor = issubclass(kind, Tensor)
            self._plain_classes[kind] = is_tensor and _has_only_our_code(kind)
            if is_tensor and overrides(kind):
                self._t.recorder.guard_overrides()
            if is_tensor and not kinds.is_library_class(kind):
                source = self._t.source
                test = f"{source.constant(_has_only_our_code)}({source.constant(kind)})"
                source.fail_if(f"{test} is not {self._plain_classes[kind]}", kind.__name__)
        return self._plain_classes[kind]

    def allow_symbols(self) -> bool:
        """Whether the call in progress may get symbolic numbers. If so, it is taken to."""
        if self._allows_symbols and not self._t.recorder.needs_slow_path:
            self._t.recorder.needs_slow_path = self._t.recorder.builder.is_symbolic = True
            modes_changed()
        self._has_symbols |= self._allows_symbols
        return self._allows_symbols

    def call(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        t, frame = self._t, self._t.frame
        if (
            id(function) in _CONSTRUCTORS
            and (made := self._construct(function, args, kwargs)) is not None
        ):
            return made
        is_python = type(function) is types.FunctionType
        is_history = is_python and id(ORIGINALS.get(function, function).__code__) in history.READERS
        if is_history:
            t.recorder.reads_history(args[0], function.__code__.co_name)
        has_gather = is_python and t.recorder.gathers and args and isinstance(args[0], Tensor)
        if has_gather and (is_history or function.__name__ in _LAYOUT_READERS):
            t.recorder.looks_at_layout(args[0], is_history)
        outer = self._allows_symbols, self._has_symbols
        self._allows_symbols = frame is None or frame.at not in frame.path.specialized
        self._has_symbols = False
        self._callee = function
        try:
            if is_python and function.__closure__:
                function = self._prepared(function)
            if not _PASSED_AS_IS.issuperset(map(type, args)):
                args = tuple(map(self._prepared, args))
            if kwargs:
                kwargs = {name: self._prepared(each) for name, each in kwargs.items()}
            t.recorder.size_reads.note_arguments(function, args, kwargs)
            result = t.nested(self._run, function, args, kwargs)
        except Exception as error:
            t.recorder.size_reads.note_result(error)
            if self._has_symbols and frame is not None:  # something may have needed a plain number
                frame.path.specialized.add(frame.at)
                raise Restart from None
            t.expected(error)
            raise
        finally:
            self._allows_symbols, self._has_symbols = outer
        if type(result) is not Tensor:
            t.recorder.size_reads.note_result(result, frame)
        elif result._node is not None:
            path = None if frame is None else frame.path
            while path is not None and not path.has_graph:
                path.has_graph, path = True, path.caller
        if type(result) is np.ndarray:
            t.nested(t.graph_break, "it reads a tensor's memory", "Use tensor ops")
        return self._original(result) if self._originals else result

    def _run(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        frame = self._t.frame
        call = frames.call if frame is None else frame.users().trampoline()
        if not self._watches:
            return call(function, args, kwargs)
        outer, paused, self.is_in_callback = sys.gettrace(), self.is_in_callback, False
        sys.settrace(self._on_call)
        try:
            return call(function, args, kwargs)
        finally:
            sys.settrace(outer)
            self.is_in_callback = paused

    def _on_call(self, frame: types.FrameType, event: str, arg: object) -> None:
        code, caller = frame.f_code, frame.f_back
        if self.is_in_callback or code.co_filename.startswith(LIBRARY_ROOT) or caller is None:
            return
        is_ours = caller.f_code is Library._run.__code__
        if not is_ours and not kinds.is_infrastructure(frame) and _is_called_by_library(frame):
            raise GraphBreak(f"wengert calls {code.co_qualname}() in the middle of an op")

    def call_back(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        t, paused, self.is_in_callback = self._t, self.is_in_callback, True
        t.recorder.size_reads.note_result((args, kwargs))
        try:
            named = {name: self._original(each) for name, each in kwargs.items()}
            result = t.nested(t.apply, function, tuple(map(self._original, args)), named)
            self._callee = None
            return self._prepared(result)
        except GraphBreak as stop:
            stop.skips_ops = True
            raise
        finally:
            self.is_in_callback = paused

    def _original(self, value: Any) -> Any:
        """Library code may have put the substitutes into containers of its own."""
        if id(value) in self._originals:
            return self._originals[id(value)][0]
        if type(value) not in (tuple, list, dict) or self._t.is_outside(value):
            return value
        items = [*(value.values() if type(value) is dict else value)]
        found = list(map(self._original, items))
        if all(map(operator.is_, found, items)):
            return value
        return dict(zip(value, found, strict=True)) if type(value) is dict else type(value)(found)

    def _construct(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A tensor of live data, which the guards make; or None."""
        t = self._t
        if function is TensorType.__call__:
            function, *rest = args
            args = tuple(rest)
        try:
            given = pure.Arguments(t, args, kwargs, exact=True)
        except pure.NotData:
            return None
        changing = [each for each in given.lives if each._changes]
        is_live = len(changing) > _FEW_NUMBERS or any(type(each) is Live for each in changing)
        if not (given.outside or is_live) or any(map(is_in_graph, given.lives)):
            return None
        if thread.inferring is not t.recorder.began_inferring or (
            thread.levels and kwargs.get("requires_grad")
        ):
            return None
        with unobserved():
            return pure.emit(t, function, given)

    def _prepared(self, value: Any) -> Any:
        """`value` as library code may read it: with all that it holds guarded."""
        t, kind = self._t, type(value)
        if kind in _PASSED_AS_IS:
            return value
        if kind in LIVES:
            if not value._changes or value._is_specialized:
                return value.specialize()
            is_numpy = type(self._callee) is ArrayFunction  # whose promotion goes by the dtype
            if (
                kind is Live
                and isinstance(value._value, (np.floating, np.integer))
                and not is_numpy
            ):
                value = t.real(t.numbers.call, type(value._value).item, (value,))
            is_number = type(value) in LIVES and type(value) is not Live
            return value if is_number and self.allow_symbols() else plain(value)
        if issubclass(kind, Tensor):
            self._watches |= not self.is_plain_tensor(value)
            return value
        if kind is slice:
            return slice(*map(self._prepared, (value.start, value.stop, value.step)))
        if kind is Size and not t.is_outside(value):
            return value
        if kinds.base_container(value) is not None:
            return self._prepared_container(value)
        if kinds.is_array(value) and t.is_outside(value):
            return self._prepared_array(value)
        if kinds.is_sparse_class(kind):
            return self._prepared_sparse(value)
        return self._prepared_object(value)

    def _prepared_sparse(self, value: Any) -> Any:
        """An op hands it on to `__torch_function__`. Other code may read its slots for real."""
        state = self._t.state
        if type(self._callee) is types.FunctionType and self._callee in ORIGINALS:
            return value
        state.contents(state.table_of(value))
        for slot in vars(type(value)).values():
            if type(slot) is types.MemberDescriptorType:
                if (id(value), slot) in state.stored_fields:
                    raise GraphBreak("it changes a sparse tensor in place, and passes it on")
                self._prepared(state.field(value, slot))
        return value

    def _prepared_array(self, array: Any) -> Any:
        """Only a tensor can be an input, so it becomes one where the callee would make it one."""
        callee, made = self._callee, None
        if type(callee) is not types.FunctionType or pure.is_pure(callee):
            made = callee and self._construct(as_operand, (array,), NO_KEYWORDS)
        elif self._is_transform(callee):
            return array
        elif callee.__name__ in ("dot", "new_tensor"):
            made = self._construct(tensor, (array,), NO_KEYWORDS)
        if made is None:
            raise GraphBreak("it gives a NumPy array to an op", "Make a tensor of it first")
        block = self._t.recorder.builder.place_of(made).block
        self._t.recorder.before_write.setdefault(block, []).append(_refuse_write)
        return made

    def _prepared_container(self, value: Any) -> Any:
        kind, found = type(value), self._t.state.contents(value)
        if isinstance(found, dict):
            items: Any = {key: self._prepared(item) for key, item in dict.items(found)}
            is_same = all(map(operator.is_, items.values(), dict.values(found)))
        else:
            items = list(map(self._prepared, found))
            is_same = all(map(operator.is_, items, found))
        if is_same and found is value:
            return value
        if isinstance(value, tuple):
            copy = tuple.__new__(kind, items)
        elif kind in (*kinds.CONTAINERS, collections.defaultdict):
            copy = kinds.base_container(value)(items)
        else:
            copy = kinds.base_container(value).__new__(kind)
            kinds.base_container(value).__init__(copy, items)
            self._watches = True
        return self._stands_for(value, copy)

    def _stands_for(self, value: Any, substitute: Any) -> Any:
        self._originals[id(substitute)] = value, substitute
        return substitute

    def _prepared_object(self, value: Any) -> Any:
        t, kind = self._t, type(value)
        if kind is types.FunctionType and t.treatment_of(value) is kinds.Treatment.OBSERVED:
            is_outside = t.is_outside(value) and kinds.is_library_closure(value)
            return self._prepared_closure(value) if is_outside else value
        if kind is Generator and t.is_outside(value):
            if t.numbers.python.seen.changes(t.state.path_of(value), id(value)):
                raise GraphBreak("it draws from another generator each time")
            t.state.constant(value, "")
            return value
        if kinds.is_engine_class(kind) or kind is Callback or isinstance(value, type):
            is_constant = kinds.is_constant(value) or hasattr(kind, "_is_guarded_by_type")
            if t.is_outside(value) and not is_constant:
                raise GraphBreak(f"it uses a {kind.__name__} from outside")
            return value
        if kind is np.ndarray or kinds.acts_as_atom(kind) or kind in iteration.VIEWS:
            if kind in iteration.VIEWS and t.is_outside(value):
                raise GraphBreak("it reads a view of a dict from outside")
            return value
        if isinstance(value, Iterator):
            return map(self._prepared, t.call(polyfills.drain, value))
        is_handed_on = self._callee is None or self._is_transform(self._callee)
        if callable(value) and (is_handed_on or not isinstance(value, Iterable)):
            return self._stands_for(value, Callback(value))
        if not is_handed_on and (issubclass(kind, (int, float)) or not kinds.is_constant(value)):
            raise GraphBreak(f"it gives a {kind.__name__} to an op")
        self._watches = True
        return value

    def _is_transform(self, function: Any) -> bool:
        is_python = type(function) is types.FunctionType
        return is_python and function.__globals__["__name__"].startswith(_TRANSFORMS)

    def _prepared_closure(self, function: types.FunctionType) -> types.FunctionType:
        """A copy of what a transform has returned, in which the user's function is followed."""
        state, cells = self._t.state, []
        for each, name in zip(
            self._t.cells_of(function), function.__code__.co_freevars, strict=True
        ):
            cell = self._t.read(each) if type(each) is Unread else each
            cells.append(types.CellType(self._prepared(state.field(cell, CELL, name))))
        copy = types.FunctionType(
            function.__code__, function.__globals__, None, function.__defaults__, tuple(cells)
        )
        copy.__kwdefaults__ = function.__kwdefaults__
        return self._stands_for(function, functools.update_wrapper(copy, function))  # type: ignore[no-any-return]

    def _read_hooks(self, hooks: dict[int, Any]) -> None:
        """A sweep takes them from the tensor itself, and then calls them back."""
        state = self._t.state
        for hook in state.contents(hooks).values():
            if type(hook) in (AfterAccumulation, AfterBackward):
                attributes.get(self._t, hook, "hook")


@handles(get_num_threads)
def _get_num_threads(t: Tracer) -> Any:
    """It asks the system and BLAS, so the guards must too."""
    text = f"{t.source.constant(get_num_threads)}()"
    return t.state.read(text, get_num_threads(), "get_num_threads()")


def _is_called_by_library(frame: types.FrameType) -> bool:
    """Imports and warnings run anybody's hooks, and those are no part of the step."""
    caller = frame.f_back
    while caller is not None and not caller.f_code.co_filename.startswith(LIBRARY_ROOT):
        if caller.f_globals.get("__name__") in _HOOKED_MODULES:
            return False
        caller = caller.f_back
    return True


_HOOKED_MODULES = ("importlib._bootstrap", "_frozen_importlib", "warnings", "_py_warnings")
