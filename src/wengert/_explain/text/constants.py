"""The names of the constant tensors that a step reads."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from typing import Any

import numpy as np

from wengert._core.shapes import Array
from wengert._explain.analysis.rules import Recipe
from wengert._explain.capture.tape import Entry
from wengert._explain.capture.user_calls import Constant
from wengert._explain.text.numbers import show_shape
from wengert._prims.families import Elementwise, Reduction

_DEEPEST = 3

# By the id of the array.
Constants = dict[int, tuple[str, Array]]


def constants_of(
    recipe: Recipe, name_of: Callable[[Entry], object], taken: Container[str]
) -> Constants:
    """One without a variable goes by its shape, unless it is a number or can be spelled out.

    The zeros that `y` held before it became a node are `y#0`.
    """
    found: Constants = {}
    uses: dict[str, int] = {}
    for name, value, detached in _tensors_read(recipe):
        if value is None or id(value) in found or (not name and is_short(value, detached, name_of)):
            continue
        name = f"{name}#0" if name in taken else name or by_shape(value)
        uses[name] = uses.get(name, 0) + 1
        found[id(value)] = name if uses[name] == 1 else f"{name}#{uses[name]}", value
    # A primitive may read a constant in another dtype.
    for entry in recipe.entries if found else ():
        for source, value in zip(entry.sources, entry.saved, strict=False):
            if source is None and isinstance(value, np.ndarray) and id(value) not in found:
                same = [each for each in found.values() if np.array_equal(each[1], value)]
                found |= {id(value): each for each in same[:1]}
    return found


def by_shape(value: Array) -> str:
    return f"const[{show_shape(value.shape)}]" if value.shape else "const"


def is_short(
    value: Any, detached: Entry | None, name_of: Callable[[Entry], object], depth: int = 0
) -> bool:
    """Whether a constant is a number, or a few plain ops on nodes and numbers, as `x > 0` is."""
    if detached is None or detached.op is None:
        return np.size(value) == 1
    op = detached.op
    if depth == _DEEPEST or not (isinstance(op, (Elementwise, Reduction)) or op.detaches):
        return False
    return all(
        is_short(each, origin, name_of, depth + 1) if source is None else name_of(source)
        for source, origin, each in zip(
            detached.sources, detached.detached, detached.saved, strict=False
        )
    )


def _tensors_read(recipe: Recipe) -> Iterator[Constant]:
    if (call := recipe.result.call) is not None:
        yield from _constants_among((call.args, *call.kwargs.values()))
    for entry in recipe.entries:
        for label, value in zip(entry.labels, entry.saved, strict=False):
            if label is not None:
                yield Constant(label, value)


def _constants_among(argument: Any) -> Iterator[Constant]:
    if isinstance(argument, Constant):
        yield argument
    elif isinstance(argument, (tuple, list)):
        for item in argument:
            yield from _constants_among(item)
