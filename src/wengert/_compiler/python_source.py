"""The text of a generated function: checks that may bail out, and then what it does."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any


class GuardFailure:
    """What a generated function returns when its recording does not fit the call."""

    __slots__ = ("cause",)

    def __init__(self, cause: str) -> None:
        self.cause = cause


Replay = Callable[[tuple[Any, ...], dict[str, Any]], Any]


class PythonSource:
    """Values enter as named constants, so no text of the user's is ever compiled."""

    def __init__(self) -> None:
        self.namespace: dict[str, Any] = {}
        self.guards: list[tuple[str, GuardFailure]] = []
        self.body: list[str] = []
        self._names: dict[int, str] = {}
        self._numbers = itertools.count()

    def constant(self, value: object) -> str:
        if value is None or type(value) is bool:
            return repr(value)
        name = self._names.get(id(value))
        if name is None:
            name = self._names[id(value)] = f"c{next(self._numbers)}"
            self.namespace[name] = value
        return name

    def variable(self) -> str:
        return f"v{next(self._numbers)}"

    def step(self, statement: str, path: str) -> None:
        """A statement among the guards. If it raises, `path` has changed."""
        self.guards.append((statement, GuardFailure(f"`{path}` changed")))

    def fetch(self, expression: str, path: str) -> str:
        if expression.isidentifier():
            return expression
        name = self.variable()
        self.step(f"{name} = {expression}", path)
        return name

    def fail_if(self, condition: str, path: str) -> None:
        self.step(f"if {condition}: return failures[{len(self.guards)}]", path)

    def assign(self, expression: str) -> str:
        name = self.variable()
        self.body.append(f"{name} = {expression}")
        return name

    def function(self) -> Replay:
        head = ["def replay(args, kwargs):", "    try:"]
        lines = [
            *head,
            *[f"        {statement}" for statement, _ in self.guards],
            "    except Exception as error:",
            f"        return failures[error.__traceback__.tb_lineno - {len(head) + 1}]",
            *[f"    {statement}" for statement in self.body],
        ]
        self.namespace["failures"] = [failure for _, failure in self.guards]
        exec(compile("\n".join(lines), __file__ + ":replay", "exec"), self.namespace)
        return self.namespace.pop("replay")  # type: ignore[no-any-return]
