"""The stack machine. By itself it calls each function for real; the tracer overrides that."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Sequence
from types import GeneratorType
from typing import Any

from wengert._compiler.interpreter import bytecode, operations
from wengert._compiler.interpreter.bytecode import (
    APPLY,
    CALL,
    CONST,
    COPY,
    GLOBALS,
    JUMP,
    JUMP_IF,
    LOAD,
    NEXT,
    POP,
    STORE,
)
from wengert._compiler.interpreter.frames import Frame, hide_compiler_frames
from wengert._compiler.interpreter.operations import DONE, NULL

NO_KEYWORDS: dict[str, Any] = {}


class Unread:
    """A local that `Machine.read` turns into its value, when it is first loaded."""

    __slots__ = ("expression", "path", "value")

    def __init__(self, expression: str, value: object, path: str) -> None:
        self.expression, self.value, self.path = expression, value, path


class Machine:
    def __init__(self) -> None:
        self.exception: BaseException | None = None  # the one that is being handled
        self.steps = 0  # operations so far

    def operate(
        self, frame: Frame, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]
    ) -> Any:
        if self.exception is None:
            return frame.trampoline()(function, args, kwargs)
        traceback = self.exception.__traceback__
        try:
            raise self.exception  # so that the function finds it in `sys.exception()`
        except BaseException as error:
            error.__traceback__ = traceback
            return frame.trampoline()(function, args, kwargs)

    def read(self, unread: Unread) -> Any:
        return unread.value

    def items(self, packed: tuple[Any, ...]) -> Sequence[Any]:
        return packed

    def keywords(self, given: dict[str, Any]) -> dict[str, Any]:
        return given

    def will_drop_generator(self, frame: Frame) -> None:
        """It is on top of the stack, as when a loop is left early."""

    def may_handle(self, frame: Frame, error: BaseException) -> bool:
        """`error` has reached `frame`. Whether its handlers are next."""
        hide_compiler_frames(error)
        return True

    def resume(self, frames: list[Frame], error: BaseException | None) -> Any:
        """Go on after the last frame's operation, which has pushed its result or raised `error`."""
        while True:
            frame = frames.pop()
            try:
                if not frames:
                    return self.run(frame, error)
                frames[-1].stack.append(self.run(frame, error))
                error = None
            except BaseException as raised:
                frame.stack.clear()
                if not frames:
                    raise
                error = raised
                with contextlib.suppress(BaseException):  # for the entry in its traceback
                    frames[-1].trampoline()(operations.throw, (error,), NO_KEYWORDS)
            finally:
                if not frames:
                    error = None  # as in `run`

    def run(self, frame: Frame, error: BaseException | None = None) -> Any:
        """Run until the frame returns or yields. The step that it stands at then says which."""
        try:
            while True:
                if error is None:
                    try:
                        return self._execute(frame)
                    except BaseException as raised:
                        error = raised
                if not self.may_handle(frame, error) or frame.at not in frame.program.handlers:
                    raise error
                start, depth, keeps_position = frame.program.handlers[frame.at]
                frame.stack[depth:] = [0, error] if keeps_position else [error]
                frame.at, error = start - 1, None
        finally:
            error = None  # its traceback holds this frame, and the cycle would hold the step's

    def _execute(self, frame: Frame) -> Any:
        steps, stack, slots, at = frame.program.steps, frame.stack, frame.locals, frame.at
        push, pop, operate = stack.append, stack.pop, self.operate
        while True:
            frame.at = at = at + 1
            kind, arg = steps[at]
            if kind == LOAD:
                value = slots[arg]
                if type(value) is Unread:
                    value = slots[arg] = self.read(value)
                if value is NULL:
                    unbound = operations.unbound_local(frame.program.names[arg])
                    operate(frame, operations.throw, (unbound,), NO_KEYWORDS)
                push(value)
                del value
            elif kind == APPLY:
                self.steps += 1
                push(operate(frame, arg[0], _popped(stack, arg[1]) + arg[2], NO_KEYWORDS))
            elif kind == CONST:
                push(arg)
            elif kind == STORE:
                slots[arg] = pop()
            elif kind == CALL:
                self.steps += 1
                push(operate(frame, *_popped_call(stack, *arg)))
            elif kind == POP:
                if type(stack[-1]) is GeneratorType:
                    self.will_drop_generator(frame)
                pop()
            elif kind == JUMP_IF:
                if (pop() is arg[1]) is arg[2]:
                    at = arg[0] - 1
            elif kind == GLOBALS:
                push(frame.globals)
            elif kind == COPY:
                push(stack[-arg])
            elif kind == NEXT:
                if stack[-1] is DONE:
                    at = arg[0] - 1
                    del stack[len(stack) - arg[1] :]
            elif kind == JUMP:
                at = arg[0] - 1
            elif kind == bytecode.RETURN or bytecode.YIELD <= kind <= bytecode.YIELD_FROM:
                return pop()
            elif kind == bytecode.START_GENERATOR:
                return None
            else:
                self._execute_rare(frame, kind, arg)

    def _execute_rare(self, frame: Frame, kind: int, arg: Any) -> None:
        stack = frame.stack
        match kind:
            case bytecode.PACK:
                start = len(stack) - arg[1]
                stack[start:] = [arg[0](stack[start:])]
            case bytecode.SWAP:
                stack[-1], stack[-arg] = stack[-arg], stack[-1]
            case bytecode.PULL:
                stack.append(stack.pop(-arg))
            case bytecode.SPREAD:
                stack += reversed(self.items(stack.pop()))
            case bytecode.CALL_STAR:
                first, second, keywords, args = stack[-4:]
                del stack[-4:]
                kwargs = NO_KEYWORDS if keywords is NULL else self.keywords(keywords)
                function = second if first is NULL else first
                stack.append(self.operate(frame, function, tuple(self.items(args)), kwargs))
            case bytecode.TAKE:
                value, frame.locals[arg] = frame.locals[arg], NULL
                stack.append(self.read(value) if type(value) is Unread else value)
            case bytecode.PUSH_EXCEPTION:
                stack.insert(-1, self.exception)
                self.exception = stack[-1]
            case bytecode.POP_EXCEPTION:
                self.exception = stack.pop()
            case bytecode.RERAISE:
                error = stack.pop() if arg else self.exception or sys.exception()
                self.reraise(error or RuntimeError("No active exception to reraise"))

    def reraise(self, error: BaseException) -> None:
        raise error


# No variable of the machine's holds an operand, which must die when the step drops it.


def _popped(stack: list[Any], count: int) -> tuple[Any, ...]:
    if count == 1:
        return (stack.pop(),)
    if count == 2:
        return stack.pop(-2), stack.pop()
    start = len(stack) - count
    values = tuple(stack[start:])
    del stack[start:]
    return values


def _popped_call(stack: list[Any], count: int, names: tuple[str, ...]) -> tuple[Any, Any, Any]:
    """The function, arguments and keywords."""
    function, *args = [each for each in _popped(stack, count + 2) if each is not NULL]
    if not names:
        return function, tuple(args), NO_KEYWORDS
    return function, tuple(args[: -len(names)]), dict(zip(names, args[-len(names) :], strict=True))
