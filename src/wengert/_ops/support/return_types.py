"""The named tuples that ops return, which `wengert.return_types` publishes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from wengert._core.tensor import Tensor
from wengert._support import exports

Kind = TypeVar("Kind", bound=type[Any])

RESULT_TYPES: dict[str, type[Any]] = {}


def _describe(result: Any) -> str:
    fields = ",\n".join(f"{name}={value!r}" for name, value in result._asdict().items())
    return f"{exports.shown_name}.return_types.{type(result).__name__}(\n{fields})"


def named_result(name: str) -> Callable[[Kind], Kind]:
    """Publish a NamedTuple as `wengert.return_types.<name>`, where pickles will look for it."""

    def publish(kind: Any) -> Any:
        kind.__name__ = kind.__qualname__ = name
        kind.__module__ = "wengert.return_types"
        kind.__repr__ = _describe
        RESULT_TYPES[name] = kind
        return kind

    return publish


class ValuesAndIndices(NamedTuple):
    """Chosen elements, and where they were found."""

    values: Tensor
    indices: Tensor


def values_and_indices(name: str) -> type[ValuesAndIndices]:
    """The result type of the op `name`."""
    members = {"__slots__": (), "__doc__": ValuesAndIndices.__doc__}
    return named_result(name)(type(name, (ValuesAndIndices,), members))
