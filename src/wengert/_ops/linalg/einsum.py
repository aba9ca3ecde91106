"""`einsum`, and the notation of its equations."""

from __future__ import annotations

import functools
import operator
import string
from collections.abc import Sequence
from typing import Any

from wengert._core.shapes import Shape
from wengert._core.tensor import Tensor
from wengert._ops.linalg.einsum_plan import ContractionPlan, Labels, contract, plan_for
from wengert._ops.shape.reshape import tensors_of
from wengert._ops.support.registry import checked

__all__ = ["einsum"]

# A letter's label is its place here. The dims of an ellipsis count back from -1, as they broadcast.
_LETTERS = string.ascii_uppercase + string.ascii_lowercase


def _parsed(term: str, what: str) -> tuple[Labels, bool, Labels]:
    """The labels before an ellipsis, whether there is one, and the labels after it."""
    before, ellipsis, after = term.partition("...")
    for letter in before + after:
        if letter == ".":
            raise RuntimeError(
                f"einsum(): found '.' for {what} that is not part of a single ellipsis"
            )
        if letter not in _LETTERS:
            raise RuntimeError(
                f"einsum(): invalid subscript {letter!r} for {what}, subscripts must be in [a-zA-Z]"
            )
    return tuple(map(_LETTERS.index, before)), bool(ellipsis), tuple(map(_LETTERS.index, after))


def _input_labels(term: str, position: int, shape: Shape) -> Labels:
    before, has_ellipsis, after = _parsed(term, f"operand {position}")
    spare = len(shape) - len(before + after)
    if spare < 0 or (spare and not has_ellipsis):
        raise RuntimeError(
            f"einsum(): the number of subscripts in '{term}' does not match the number of "
            f"dimensions of operand {position}, of shape {list(shape)}"
        )
    return (*before, *range(-spare, 0), *after)


def _output_labels(term: str | None, inputs: Sequence[Labels]) -> Labels:
    used = [label for labels in inputs for label in labels]
    broadcast = range(min([0, *used]), 0)
    if term is None:
        return (*broadcast, *sorted(n for n in used if n >= 0 and used.count(n) == 1))
    before, has_ellipsis, after = _parsed(term, "the output")
    for label in before + after:
        if label not in used:
            raise RuntimeError(
                f"einsum(): output subscript {_LETTERS[label]} does not appear in the equation "
                "for any input operand"
            )
        if (before + after).count(label) > 1:
            raise RuntimeError(
                f"einsum(): output subscript {_LETTERS[label]} appears more than once in the output"
            )
    return (*before, *(broadcast if has_ellipsis else ()), *after)


def _check_sizes(inputs: Sequence[Labels], shapes: Sequence[Shape]) -> None:
    seen: dict[int, tuple[int, Shape]] = {}
    for position, (labels, shape) in enumerate(zip(inputs, shapes, strict=True)):
        for label, size in zip(labels, shape, strict=True):
            what = f"subscript {_LETTERS[label]}" if label >= 0 else "a dimension of the ellipsis"
            if size != shape[labels.index(label)]:
                raise RuntimeError(
                    f"einsum(): {what} is repeated for operand {position} but the sizes don't "
                    f"match in shape {list(shape)}"
                )
            if size != 1 and (first := seen.setdefault(label, (size, shape)))[0] != size:
                raise RuntimeError(
                    f"einsum(): {what} has size {size} for operand {position} which does not "
                    f"broadcast with previously seen size {first[0]}: shapes {list(first[1])} and "
                    f"{list(shape)}"
                )


@functools.lru_cache(maxsize=1024)
def _plan(equation: str, shapes: tuple[Shape, ...]) -> tuple[ContractionPlan, bool]:
    """The plan, and whether it sums over any dim."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(shapes):
        amount = "fewer" if len(shapes) < len(terms) else "more"
        raise RuntimeError(
            f"einsum(): {amount} operands were provided than specified in the equation"
        )
    inputs = tuple(map(_input_labels, terms, range(len(terms)), shapes))
    output = _output_labels(right if arrow else None, inputs)
    _check_sizes(inputs, shapes)
    return plan_for(inputs, output, shapes), len(set().union(*inputs)) > len(output)


def _term_of(sublist: Sequence[Any]) -> str:
    if any(item is not ... and not 0 <= operator.index(item) < len(_LETTERS) for item in sublist):
        raise ValueError(
            "einsum(): subscript in subscript list is not within the valid range [0, 52)"
        )
    return "".join("..." if item is ... else _LETTERS[item] for item in sublist)


@checked
def einsum(*args: Any) -> Tensor:
    """Sums of products in Einstein's notation, as in `einsum("bij,bjk->bik", a, b)`.

    A letter that the output lacks is summed over, one that an operand repeats takes a diagonal, and
    `...` stands for dimensions that broadcast. Without `->`, the output has the letters that occur
    once, in alphabetical order. `einsum(a, [0, 1], b, [1, 2], [0, 2])` is the same with numbers.
    Three or more operands are multiplied in an order that needs few operations.
    """
    if len(args) < 2:
        raise ValueError(
            "einsum(): must specify the equation string and at least one operand, or at least one "
            "operand and its subscripts list"
        )
    if isinstance(args[0], str):
        equation, operands = args[0], tensors_of(args[1:], "einsum")
    else:
        operands = tensors_of([args[:-1:2]], "einsum")
        equation = ",".join(map(_term_of, args[1::2]))
        equation += "->" + _term_of(args[-1]) if len(args) % 2 else ""
    plan, sums = _plan(equation, tuple([x._shape for x in operands]))
    if len(operands) == 1 and not (sums and operands[0].dtype._differentiable):
        # As `sum`, it widens integers; and where it sums nothing, the result is a view.
        operands = [operands[0].long() if sums else operands[0][...]]
    return contract(plan, operands, "einsum")
