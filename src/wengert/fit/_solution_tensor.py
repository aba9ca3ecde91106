"""Results with a history that their user may not have asked for, and so can ignore.

Any function that calls a module gives one, since a module's parameters require grad.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from wengert._core.recorder import followed
from wengert._core.shapes import Array
from wengert._core.state import process, thread
from wengert._core.tensor import Tensor
from wengert._core.torch_function import NO_OVERRIDE

_OPERATORS = "add sub mul truediv pow matmul radd rsub rmul rtruediv rpow rmatmul neg abs getitem"


class Solution(Tensor):
    """It gives its values to NumPy, copies and pickles as if it had no history."""

    __slots__ = ()
    __torch_function__ = NO_OVERRIDE
    _is_stored_plain = True  # by `save`

    def numpy(self, *, force: bool = False) -> Array:
        return Tensor.numpy(self, force=force or self._tangent is None)

    def requires_grad_(self, requires_grad: bool = True) -> Tensor:
        if self.is_leaf:
            return super().requires_grad_(requires_grad)
        if not requires_grad:
            return self.detach_()
        self.retain_grad()
        return self

    @followed
    def __iter__(self) -> Iterator[Tensor]:
        return iter([as_solution(each) for each in Tensor.__iter__(self)])

    def __float__(self) -> float:
        return float(self.item())

    def __round__(self, digits: int | None = None) -> float:
        return round(self.item(), digits)  # type: ignore[no-any-return]

    def __deepcopy__(self, memo: dict[Any, Any]) -> Tensor:
        return self.detach().clone()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.detach().__reduce_ex__(protocol)


def is_in_transform() -> bool:
    """Only there has a derivative been asked for. Elsewhere, programs count on SciPy's numbers."""
    return bool(thread.levels) or process.dual_level is not None


@followed
def as_solution(values: Tensor) -> Tensor:
    """For a tensor that nobody else has seen."""
    if thread.recorder is None and values._level is None and values.requires_grad:
        values.__class__ = Solution
    return values


def _inherited(method: Callable[..., Any]) -> Callable[..., Any]:
    """What a method computes from solutions and constants alone is a solution too."""

    @functools.wraps(method)
    @followed
    def call(*args: Any, **kwargs: Any) -> Any:
        result = method(*args, **kwargs)
        if type(result) is not Tensor:
            return result
        for each in (*args, *kwargs.values()):
            if isinstance(each, Tensor) and type(each) is not Solution and each.requires_grad:
                return result
        return as_solution(result)

    return call


for _name, _method in inspect.getmembers(Tensor, inspect.isfunction):
    _is_operator = _name.strip("_") in (*_OPERATORS.split(), "array_ufunc")
    if (_is_operator or not _name.startswith("_")) and _name not in vars(Solution):
        setattr(Solution, _name, _inherited(_method))
