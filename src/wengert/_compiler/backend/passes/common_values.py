"""Finds the values of a graph that are computed alike."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import numpy as np

from wengert._compiler import ir
from wengert._compiler.ir import Opcode, Value

_COMPARED_BYTES = 4096


def key_of(params: ir.Params) -> Hashable:
    """It is equal for params that mean the same."""
    if isinstance(params, np.ndarray):
        return params.tobytes() if params.nbytes <= _COMPARED_BYTES else id(params)
    if isinstance(params, ir.CustomCall):
        return params.generator, params.axis
    if isinstance(params, ir.Call):
        return params.meaning or params.function
    return object() if isinstance(params, ir.Loop) else params


def duplicates(values: Iterable[Value]) -> dict[Value, Value]:
    """For each value that repeats an earlier one, that one. Each must come after its inputs."""
    found: dict[Value, Value] = {}
    first: dict[Hashable, Value] = {}
    for value in values:
        inputs = tuple([found.get(each, each) for each in value.inputs])
        if value.op is Opcode.WHERE and inputs[1] is inputs[2]:
            found[value] = inputs[1]
        elif value.op is not Opcode.INPUT:
            key = value.op, inputs, key_of(value.params), value.shape, value.dtype
            if first.setdefault(key, value) is not value:
                found[value] = first[key]
    return found
