"""Symbolic numbers, which the compiler passes to ops in place of numbers that keep changing."""

from __future__ import annotations

from typing import Any

import numpy as np


class SymNumber:
    """Stands for a Python number that each replay has its own of. It passes for one in
    `isinstance`, and code that knows nothing of it gets the right value from it."""

    __slots__ = ()

    def as_operand(self, dtype: np.dtype[Any]) -> Any:
        """A 0-d tensor of `dtype` where that can be, and otherwise `specialize()`."""
        raise NotImplementedError

    def as_param(self) -> Any:
        """What a kernel gets while the recorder is told of the op with this object."""
        raise NotImplementedError

    def specialize(self) -> Any:
        """The plain number. The recording then holds only for calls that have the same."""
        raise NotImplementedError


def as_float(number: Any) -> Any:
    """`float(number)`, but a symbolic number stays symbolic."""
    return number * 1.0 if issubclass(type(number), SymNumber) else float(number)
