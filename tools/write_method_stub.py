"""Write the stub that shows Tensor's attached methods to type checkers and editors.

Run `python tools/write_method_stub.py` after adding or changing a method.
"""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import wengert
from wengert._core.methods import TensorMethods

PACKAGE = Path(wengert.__file__).parent
STUB = PACKAGE / "_core" / "methods.pyi"

HEAD = """\
# Written by tools/write_method_stub.py; do not edit.
import builtins
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np

from wengert._core import dtypes, memory_formats
"""
CLASS = """
class TensorMethods:
    __slots__ = ()
"""

# Operators are closures that serve many ops, so their own annotations say little.
UNARY = ["neg", "pos", "abs", "invert"]
COMPARISONS = ["lt", "le", "gt", "ge", "eq", "ne"]
BINARY = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"]
BINARY += ["lshift", "rshift"]
OPERATORS = {
    **{f"__{name}__": "(self) -> Tensor" for name in UNARY},
    **{f"__{name}__": "(self, other: Any) -> Tensor" for name in COMPARISONS},
    **{
        f"__{form}{name}__": "(self, other: Operand | Array) -> Tensor"
        for name in BINARY
        for form in ("", "r", "i")
    },
    "__new__": "(cls, *args: Any, device: object = None) -> Self",
}


def signature_of(function: Callable[..., Any]) -> str:
    signature = inspect.signature(function)
    first, *rest = signature.parameters.values()
    receiver = first.replace(name="self", annotation=inspect.Parameter.empty)
    text = str(signature.replace(parameters=[receiver, *rest]))
    text = re.sub(r"= ?wengert\.\w+", "= ...", text)
    return _qualified(re.sub(r"(: |-> )'([^']*)'", r"\1\2", text))


def _qualified(text: str) -> str:
    # In the class, these names mean its methods.
    return re.sub(r"(?<![\w.])(bool|int|float|complex)\b", r"builtins.\1", text)


def definition(name: str, signature: str, doc: str | None) -> str:
    note = "  # type: ignore[override]" if name in ("__eq__", "__ne__") else ""
    if not doc:
        return f"def {name}{signature}: ...{note}\n"
    closing = "\n" if "\n" in doc else ""
    return f"def {name}{signature}:\n" + textwrap.indent(f'"""{doc}{closing}"""\n', "    ")


def imports_for(body: str) -> str:
    """An import of each class and type alias of ours that the signatures name."""
    signatures = "".join(line for line in body.splitlines() if line.startswith("def "))
    named = set(re.findall(r"(?<![\w.])[A-Z]\w+", signatures)) - set(re.findall(r"\w+", HEAD))
    homes: dict[str, str] = {}
    for path in sorted([*PACKAGE.glob("_core/*.py"), *PACKAGE.glob("_ops/**/*.py")]):
        module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        for name in re.findall(r"^(?:class )?([A-Z]\w+)(?: =|[:(])", path.read_text("utf-8"), re.M):
            homes.setdefault(name, module)
    found: dict[str, list[str]] = {}
    for name in sorted(named & set(homes)):
        found.setdefault(homes[name], []).append(name)
    return "".join(f"from {home} import {', '.join(found[home])}\n" for home in sorted(found))


def stub_text() -> str:
    parts = []
    for name, member in sorted(vars(TensorMethods).items()):
        if name in OPERATORS:
            parts.append(definition(name, OPERATORS[name], None))
        elif isinstance(member, property):
            returned = getattr(member.fget, "__annotations__", {}).get("return", "Tensor")
            getter = definition(name, f"(self) -> {_qualified(returned)}", member.__doc__)
            parts.append("@property\n" + getter)
            if member.fset is not None:
                setter = definition(name, "(self, value: Tensor) -> None", None)
                parts.append(f"@{name}.setter\n{setter}")
        elif callable(member):
            doc = member.__doc__ and inspect.cleandoc(member.__doc__)
            parts.append(definition(name, signature_of(member), doc))
    body = "".join(parts)
    return HEAD + imports_for(body) + CLASS + textwrap.indent(body, "    ")


if __name__ == "__main__":
    STUB.write_text(stub_text(), encoding="utf-8", newline="\n")
