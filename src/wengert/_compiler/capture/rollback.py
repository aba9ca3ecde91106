"""Taking back what a step did to tensors, generators and modes, so that it can run once more."""

from __future__ import annotations

from collections.abc import Callable

from wengert._core import dtypes
from wengert._core.recorder import unrecorded
from wengert._core.rng import Generator
from wengert._core.shapes import Array
from wengert._core.state import modes_changed, process, thread
from wengert._core.tensor import Tensor, save_fields


class Rollback:
    def __init__(self) -> None:
        self.tensors: list[Tensor] = []
        self.generators: dict[Generator, bytes] = {}
        self._restorers: list[Callable[[], None]] = []
        self._values: dict[int, tuple[Array, Array]] = {}
        self._modes = vars(thread).copy(), process.dual_level, dtypes.get_default_dtype()

    def note_tensor(self, tensor: Tensor) -> None:
        self.tensors.append(tensor)
        self._restorers.append(save_fields(tensor))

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
        for restore in reversed(self._restorers):
            restore()
        for generator, state in self.generators.items():
            generator._restore(state)
        own, level, dtype = self._modes
        vars(thread).clear()
        vars(thread).update(own)
        if process.dual_level is not level and process.dual_level is not None:
            process.modes.discard(process.dual_level)
            process.dual_level = level
        dtypes.set_default_dtype(dtype)
        modes_changed()
