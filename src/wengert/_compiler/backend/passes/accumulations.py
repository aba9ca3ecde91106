"""Sums of parts that are added into zeros, as the gradients of slices and indices are."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Sequence

from wengert._compiler import ir
from wengert._compiler.ir import Opcode, Value


def add(a: Value, b: Value) -> Value:
    return Value(Opcode.ADD, (a, b), None, a.shape, a.dtype)


def _is_zero(value: Value) -> bool:
    array = ir.constant_behind(value)
    return array is not None and not array.any()


def _additions(total: Value) -> list[tuple[Value, Value]]:
    """If the value is zeros with parts added in: each update or scatter with its part, in order."""
    found = []
    while not _is_zero(total):
        if total.op is Opcode.SCATTER and total.params_as(ir.Scatter).accumulate:
            part = total.inputs[1]
        elif total.op is Opcode.UPDATE and total.inputs[1].op is Opcode.ADD:
            old, part = total.inputs[1].inputs
            if (old.op, old.inputs, old.params) != (Opcode.VIEW, total.inputs[:1], total.params):
                return []
        else:
            return []
        found.append((total, part))
        total = total.inputs[0]
    return found[::-1]


def added_in_place(total: Value, term: Value) -> Value | None:
    """`total + term` as changes of `total`, if the term has few elements that are not zero."""
    additions = _additions(term)
    if not additions or sum(math.prod(x.shape) for _, x in additions) > math.prod(total.shape):
        return None
    for change, part in additions:
        if isinstance(change.params, ir.Strided):
            part = add(ir.view(total, part.shape, *change.params), part)
        inputs = (total, part, *change.inputs[2:])
        total = Value(change.op, inputs, change.params, total.shape, total.dtype)
    return total


def stencils(values: Sequence[Value]) -> dict[Value, Value]:
    """Where one part is added at several offsets, each element can instead read the part at each.

    That is one pass over memory in place of several. It gives the replacements.
    """
    uses = Counter(source for value in values for source in value.inputs)
    found = {}
    for view in values:
        if view.op is not Opcode.VIEW or uses[total := view.inputs[0]] > 1:
            continue
        additions = _additions(total)
        if len(additions) < 3 or any(change.op is not Opcode.UPDATE for change, _ in additions):
            continue
        places = [change.params_as(ir.Strided) for change, _ in additions]
        part, last = additions[0][1], max(place.offset for place in places)
        if any(x is not part for _, x in additions) or len({each.strides for each in places}) > 1:
            continue
        if math.prod(view.shape) > 2 * math.prod(part.shape):
            continue
        size = math.prod(total.shape) + last - min(place.offset for place in places)
        inputs = ir.filled(0, (size,), part.dtype), part
        padded = Value(Opcode.UPDATE, inputs, places[0]._replace(offset=last), (size,), part.dtype)
        strides, start = view.params_as(ir.Strided)
        terms = [ir.view(padded, view.shape, strides, start + last - x.offset) for x in places]
        found[view] = functools.reduce(add, terms, ir.filled(0, view.shape, view.dtype))
    return found
