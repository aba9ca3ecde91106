"""Finding the names in a pickle that `load` would refuse, without building anything."""

from __future__ import annotations

import dataclasses
from collections import Counter
from typing import IO, Any

from wengert.serialization import _allowed
from wengert.serialization._allowed import ABSENT, HELPERS
from wengert.serialization._interpreter import Interpreter
from wengert.serialization._known import MAKERS, NAMES

# Pickle reaches a nested class, a method, `type(None)` and a `__new__` with keywords by calling
# these. They could do anything, so unless the user allows them, they serve for that alone.
GETATTR, TYPE, PARTIAL = "builtins.getattr", "builtins.type", "functools.partial"
NEW = ".__new__"


@dataclasses.dataclass(frozen=True)
class Name:
    """A class or a function, of which only the name is known."""

    dotted: str


@dataclasses.dataclass(frozen=True)
class _Instance:
    """What calling the class of this name would give."""

    dotted: str


def is_singleton(value: object) -> bool:
    return value is None or value is ... or value is NotImplemented


class _Scanner(Interpreter):
    def __init__(self) -> None:
        super().__init__(lambda text: text.decode("latin1"))
        self.uses: Counter[str] = Counter()
        self.called: set[str] = set()
        self.references: list[Any] = []

    def find(self, name: str) -> Name:
        self.uses[name] += 1
        return Name(name)

    def recall(self, value: Any) -> Any:
        return self.find(value.dotted) if type(value) is Name else value

    def storage(self, reference: Any) -> Any:
        parts = [NAMES.get(part.dotted) if type(part) is Name else part for part in reference]
        self.references.append(parts)
        return _Instance("")

    def call(self, function: Any, arguments: Any) -> Any:
        if type(function) is not Name:
            return _Instance("")
        name = function.dotted
        if name in (GETATTR, TYPE, PARTIAL) and _allowed.find(name) is ABSENT:
            match arguments:
                case (Name(owner), str(attribute)) if name == GETATTR:
                    self.uses.subtract([name, owner])
                    return self.find(f"{owner}.{attribute}")
                case (_Instance(owner), str(attribute)) if name == GETATTR and owner:
                    self.uses.subtract([name])
                    return self.find(f"{owner}.{attribute}")
                case (None | Name("builtins.Ellipsis" | "builtins.NotImplemented"),) if (
                    name == TYPE
                ):
                    self.uses.subtract([name])
                    return _Instance("")
                case (Name(inner),) if name == PARTIAL and inner.endswith(NEW):
                    self.uses.subtract([name])
                    return _Instance("")
        self.called.add(name)
        if name == "copyreg._reconstructor" and type(arguments[0]) is Name:
            return _Instance(arguments[0].dotted)
        return _Instance(name)

    def new(self, kind: Any, arguments: Any, keywords: Any) -> Any:
        return self.call(kind, arguments)

    def fill(self, target: Any, kind: type, items: list[Any]) -> Any:
        return target

    def build(self, target: Any, state: Any) -> Any:
        return target

    def refuses(self, name: str) -> bool:
        if name in NAMES and (name not in self.called or id(NAMES[name]) in MAKERS):
            return False
        return not name.endswith(NEW) and _allowed.find(name) is ABSENT


def scan(stream: IO[bytes]) -> tuple[list[str], list[Any]]:
    """The names that the user has yet to allow, and the references to storages."""
    scanner = _Scanner()
    scanner.run(stream)
    names = {name for name, count in scanner.uses.items() if count > 0 and scanner.refuses(name)}
    for owner, helpers in HELPERS.items():
        if helpers[0] in names:
            names = names.difference(helpers) | {owner}
    return sorted(names), scanner.references


def is_common(name: str) -> bool:
    """Whether pickles use this name in ways that load, so that it is no reason to scan one."""
    if name not in NAMES:
        return False
    return id(NAMES[name]) in MAKERS or name.startswith("torch.") or name == "numpy.ndarray"
