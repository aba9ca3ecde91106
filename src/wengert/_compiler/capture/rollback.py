"""Taking back what a step did to tensors and generators, so that it can run once more."""

from __future__ import annotations

from typing import Any

from wengert._core.recorder import unrecorded
from wengert._core.rng import Generator
from wengert._core.shapes import Array
from wengert._core.tensor import Tensor

_FIELDS = ("_data", "_grad", "_node", "_requires_grad", "_view", "_writes")


class Rollback:
    def __init__(self) -> None:
        self.tensors: list[Tensor] = []
        self.generators: dict[Generator, bytes] = {}
        self._fields: list[tuple[int, list[Any]]] = []
        self._values: dict[int, tuple[Array, Array]] = {}

    def note_tensor(self, tensor: Tensor) -> None:
        self.tensors.append(tensor)
        self._fields.append((tensor._versioned().count, [getattr(tensor, f) for f in _FIELDS]))

    def note_values(self, array: Array) -> None:
        if id(array) not in self._values and array.flags.writeable:
            self._values[id(array)] = array, array.copy()

    def note_generator(self, generator: Generator) -> bytes:
        with unrecorded():
            state = generator._snapshot()
        self.generators.setdefault(generator, state)
        return state

    def restore(self) -> None:
        for array, values in reversed(self._values.values()):  # they may overlap
            array[...] = values
        for tensor, (count, fields) in zip(self.tensors[::-1], self._fields[::-1], strict=True):
            for name, value in zip(_FIELDS, fields, strict=True):
                setattr(tensor, name, value)
            tensor._versioned().count = count
        for generator, state in self.generators.items():
            generator._restore(state)
