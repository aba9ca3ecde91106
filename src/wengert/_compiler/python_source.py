"""The text of a generated function: checks that may bail out, and then what it does."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

_FEW_OBJECTS = 5


class GuardFailure:
    """What a generated function returns when its recording does not fit the call."""

    __slots__ = ("cause",)

    def __init__(self, cause: str) -> None:
        self.cause = cause


Replay = Callable[[tuple[Any, ...], dict[str, Any]], Any]


class Guard:
    """One line. It fails if its condition holds, or if it raises. An empty one is left out."""

    __slots__ = ("is_condition", "path", "text")

    def __init__(self, text: str, path: str, is_condition: bool) -> None:
        self.text, self.path, self.is_condition = text, path, is_condition


class PythonSource:
    """Values enter as named constants, so no text of the user's is ever compiled."""

    def __init__(self) -> None:
        self.namespace: dict[str, Any] = {}
        self.guards: list[Guard] = []
        self.body: list[str] = []
        self._conditions: dict[str, Guard] = {}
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

    def step(self, statement: str, path: str, is_condition: bool = False) -> Guard:
        """A statement among the guards. If it raises, `path` has changed."""
        self.guards.append(guard := Guard(statement, path, is_condition))
        return guard

    def fetch(self, expression: str, path: str) -> str:
        if expression.isidentifier():
            return expression
        name = self.variable()
        self.step(f"{name} = {expression}", path)
        return name

    def fail_if(self, condition: str, path: str) -> Guard:
        if condition not in self._conditions:
            self._conditions[condition] = self.step(condition, path, is_condition=True)
        return self._conditions[condition]

    def assign(self, expression: str) -> str:
        name = self.variable()
        self.body.append(f"{name} = {expression}")
        return name

    def function(self) -> Replay:
        guards = [guard for guard in self.guards if guard.text]
        head = ["def replay(args, kwargs):", " try:"]
        lines = [
            *head,
            *[
                f"  if {each.text}: return failures[{n}]" if each.is_condition else f"  {each.text}"
                for n, each in enumerate(guards)
            ],
            " except Exception as error:",
            f"  return failures[error.__traceback__.tb_lineno - {len(head) + 1}]",
            *[f" {statement}" for statement in self.body],
        ]
        self.namespace["failures"] = [GuardFailure(f"`{each.path}` changed") for each in guards]
        exec(compile("\n".join(lines), __file__ + ":replay", "exec"), self.namespace)
        return self.namespace.pop("replay")  # type: ignore[no-any-return]


def any_two_same(names: list[str], key: str = "id({})") -> str:
    """A test of whether two of the variables hold one object. `key` makes one hashable."""
    if len(names) > _FEW_OBJECTS:
        return f"len({{{listed(map(key.format, names))}}}) != {len(names)}"
    return " or ".join(f"{a} is {b}" for a, b in itertools.combinations(names, 2))


def listed(items: Any) -> str:
    """The inside of a tuple or a list."""
    return "".join([f"{item}, " for item in items])
