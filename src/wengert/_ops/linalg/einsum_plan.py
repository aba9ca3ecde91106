"""Sums of products over labelled dimensions, done pair by pair through `matmul`.

All that depends only on labels and shapes is worked out once, and kept as a plan.
"""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.op import Op
from wengert._core.shapes import Shape
from wengert._core.tensor import Tensor
from wengert._core.views import forget_base
from wengert._ops.support.half import are_half, in_float32
from wengert._prims.linalg import matmul
from wengert._prims.reduce import reductions
from wengert._prims.shape import views

Labels = tuple[int, ...]
# Each move is a primitive of one input, with its params.
Moves = tuple[tuple[Op, tuple[Any, ...]], ...]

# Trying every order takes factorial time, so beyond this many operands the search is greedy.
_FEW_OPERANDS = 5
_NUMPY_LABELS = 52
_BATCHED_MATMUL = matmul.matmul.shown_as("BmmBackward0")


class Contraction(NamedTuple):
    """Two values are taken off the list, and their product goes at its end."""

    left: int
    right: int
    left_moves: Moves
    right_moves: Moves
    product: Op | None  # None multiplies element by element
    sums: bool
    moves: Moves


class ContractionPlan(NamedTuple):
    preparations: tuple[tuple[tuple[tuple[int, int], ...], Moves], ...]  # diagonals, then moves
    steps: tuple[Contraction, ...]
    finish: Moves


def _reshaping(old: Shape, new: Shape) -> Moves:
    return () if old == new else ((views.reshape, (new,)),)


class _Planner:
    def __init__(self, sizes: dict[int, int], output: Labels) -> None:
        self.sizes, self.output = sizes, output

    def shape(self, labels: Labels) -> Shape:
        return tuple(self.sizes[label] for label in labels)

    def count(self, labels: Labels) -> int:
        return math.prod(self.shape(labels))

    def arranging(self, labels: Labels, order: Labels, shape: Shape) -> Moves:
        permutation = tuple(map(labels.index, order))
        moves = () if labels == order else ((views.permute, (permutation,)),)
        return moves + _reshaping(self.shape(order), shape)

    def in_output_order(self, labels: Sequence[int]) -> Labels:
        place = {label: position for position, label in enumerate(self.output)}
        return tuple(sorted(labels, key=lambda label: place.get(label, len(place))))

    def pair(self, left: int, right: int, terms: list[Labels]) -> tuple[Contraction, Labels]:
        a, b = terms[left], terms[right]
        others = [term for position, term in enumerate(terms) if position not in (left, right)]
        needed = set(self.output).union(*others)
        # The larger operand sets the order of the summed dims, so that it needs no copy.
        summed = tuple(label for label in max(a, b, key=self.count) if label not in needed)
        batch = self.in_output_order([label for label in a if label in b and label in needed])
        rows = tuple(label for label in a if label not in b)
        columns = tuple(label for label in b if label not in a)

        if not summed or (batch and not rows and not columns):
            kept = self.in_output_order(batch + rows + columns)
            moves = [self.broadcasting(term, kept + summed) for term in (a, b)]
            dims = tuple(range(len(kept), len(kept + summed)))
            then = ((reductions.sum_over, (dims, False)),) if dims else ()
            return Contraction(left, right, moves[0], moves[1], None, bool(summed), then), kept

        if rows and columns and self.in_output_order((rows[0], columns[0]))[0] != rows[0]:
            left, right, a, b, rows, columns = right, left, b, a, columns, rows
        lead, inner = self.shape(batch), self.count(summed)
        height, width, kept = self.count(rows), self.count(columns), batch + rows + columns
        shapes: list[Shape]
        op, shapes = matmul.matmul, [(height, inner), (inner, width), (height, width)]
        if batch:
            op, shapes = _BATCHED_MATMUL, [lead + each for each in shapes]
        elif not columns:
            op = matmul.matrix_vector if rows else matmul.dot
            shapes = [(height, inner), (inner,), (height,)] if rows else [(inner,), (inner,), ()]
        left_moves = self.arranging(a, batch + rows + summed, shapes[0])
        right_moves = self.arranging(b, batch + summed + columns, shapes[1])
        reshaping = _reshaping(shapes[2], self.shape(kept))
        return Contraction(left, right, left_moves, right_moves, op, True, reshaping), kept

    def broadcasting(self, labels: Labels, target: Labels) -> Moves:
        order = tuple(label for label in target if label in labels)
        start = target.index(order[0]) if order else len(target)
        shape = tuple(self.sizes[label] if label in labels else 1 for label in target[start:])
        return self.arranging(labels, order, shape)

    def groups(self, terms: list[Labels]) -> list[tuple[int, ...]]:
        """Which terms to multiply first, by NumPy's search for the fewest operations."""
        number = {label: n for n, label in enumerate(self.sizes)}
        if len(terms) < 3 or len(number) > _NUMPY_LABELS or 0 in self.sizes.values():
            return [tuple(range(len(terms)))]
        arguments: list[Any] = []
        for term in terms:
            arguments += [np.broadcast_to(0, self.shape(term)), [number[label] for label in term]]
        result = [number[label] for label in self.output]
        search: Any = ("optimal" if len(terms) <= _FEW_OPERANDS else "greedy", sys.maxsize)
        return np.einsum_path(*arguments, result, optimize=search)[0][1:]

    def steps(self, terms: list[Labels]) -> list[Contraction]:
        """Leaves the labels of the result as the only term."""
        steps = []
        for group in self.groups(terms):
            left, *waiting = sorted(group)
            while waiting:
                right = waiting.pop(0)
                step, labels = self.pair(left, right, terms)
                steps.append(step)
                del terms[max(left, right)], terms[min(left, right)]
                waiting = [n - (n > left) - (n > right) for n in waiting]
                left = len(terms)
                terms.append(labels)
        return steps


def _without_repeats(labels: Labels, shape: Shape) -> tuple[Any, list[tuple[int, int]]]:
    """The diagonals to take, and the label and size of each dim that is then left."""
    dims, diagonals = list(zip(labels, shape, strict=True)), []
    while repeated := [dim for dim in dims if dims.count(dim) > 1]:
        first = dims.index(repeated[0])
        second = dims.index(repeated[0], first + 1)
        diagonals.append((first, second))
        del dims[second], dims[first]
        dims.append(repeated[0])
    return tuple(diagonals), dims


@functools.lru_cache(maxsize=1024)
def plan_for(
    inputs: tuple[Labels, ...], output: Labels, shapes: tuple[Shape, ...]
) -> ContractionPlan:
    """Dims of one label agree in size, but that one operand's may be 1 where another's is not."""
    diagonals, dims = zip(*map(_without_repeats, inputs, shapes), strict=True)
    # A dim of size 1 takes no part: it is dropped here, and the result gets it back.
    sizes = {label: size for each in dims for label, size in each if size != 1}
    terms = [tuple(label for label, size in each if size != 1) for each in dims]
    planner = _Planner(sizes, tuple(label for label in output if label in sizes))

    preparations = []
    for position, term in enumerate(terms):
        moves = _reshaping(tuple(size for _, size in dims[position]), planner.shape(term))
        needed = set(output).union(*terms[:position], *terms[position + 1 :])
        if own := tuple(dim for dim, label in enumerate(term) if label not in needed):
            moves += ((reductions.sum_over, (own, False)),)
            terms[position] = tuple(label for label in term if label in needed)
        preparations.append((diagonals[position], moves))
    steps = planner.steps(terms)
    shape = tuple(sizes.get(label, 1) for label in output)
    return ContractionPlan(
        tuple(preparations), tuple(steps), planner.arranging(terms[0], planner.output, shape)
    )


def _moved(x: Tensor, moves: Moves) -> Tensor:
    for op, params in moves:
        x = apply(op, (x,), params)
    return x


def contract(plan: ContractionPlan, operands: Sequence[Tensor], name: str) -> Tensor:
    if plan.steps and operands[0].dtype is dtypes.float16 and all(map(are_half, operands)):
        return in_float32(lambda *wide: contract(plan, wide, name), *operands)
    values = []
    for x, (diagonals, moves) in zip(operands, plan.preparations, strict=True):
        for first, second in diagonals:
            x = x.diagonal(0, first, second)
        values.append(_moved(x, moves))
    for left, right, left_moves, right_moves, product, sums, moves in plan.steps:
        a, b = _moved(values[left], left_moves), _moved(values[right], right_moves)
        if sums and (a.dtype is not b.dtype or a.dtype is dtypes.bool):
            raise RuntimeError(
                f"{name}(): both inputs should have same dtype, other than bool, but got "
                f"{a.dtype} and {b.dtype}. Convert one with .float() or .double()."
            )
        if product is None and a.dtype is not b.dtype:
            dtype = dtypes.promote_types(a.dtype, b.dtype)
            a, b = a.to(dtype), b.to(dtype)
        del values[max(left, right)], values[min(left, right)]
        values.append(_moved(a * b if product is None else apply(product, (a, b)), moves))
    result = _moved(values[0], plan.finish)
    if plan.steps:
        forget_base(result)
    return result
