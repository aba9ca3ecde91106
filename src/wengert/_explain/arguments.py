"""Turning the arguments of `explain` into named inputs, and the result into named outputs."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from wengert._core.levels import current
from wengert._core.tensor import Tensor, as_leaf, wrap
from wengert._ops.tensors.creation import tensor
from wengert.nn import Module


def argument_names(function: Callable[..., Any], count: int) -> tuple[list[str], set[str]]:
    """Names for `count` positional arguments, and the parameters that are declared to be ints."""
    for inner in ("_function", "_orig_mod"):  # of a compiled one
        function = getattr(function, inner, function)
    try:
        signature = inspect.signature(
            function.forward if isinstance(function, Module) else function
        )
    except (TypeError, ValueError):
        signature = inspect.Signature()
    names, rest = [], "x"
    for parameter in signature.parameters.values():
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            names.append(parameter.name)
        elif parameter.kind is parameter.VAR_POSITIONAL:
            rest = parameter.name
    names += [f"{rest}[{place}]" for place in range(count - len(names))]
    counts = {
        name for name, each in signature.parameters.items() if each.annotation in (int, "int")
    }
    return names[:count], counts


class Inputs:
    """Collects the tensors that the function gets, each with its name and the user's original."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.found: list[tuple[str, Tensor, object]] = []
        parameters = function.parameters() if isinstance(function, Module) else ()
        floats = (each.dtype._numpy for each in parameters if each.dtype.is_floating_point)
        self._dtype = next(floats, np.dtype(np.float64))

    def prepared(self, name: str, given: Any) -> Any:
        if issubclass(type(given), Tensor):  # a sparse one stays as it is
            ready = _differentiable(current(given))
        elif isinstance(given, np.ndarray):
            ready = _differentiable(tensor(given))
        elif (numbers := _numbers(given)) is not None:
            dtype = np.result_type(self._dtype, 1j) if numbers.dtype.kind == "c" else self._dtype
            ready = _differentiable(wrap(numbers.astype(dtype)))
        elif type(given) is dict:
            return {key: self.prepared(f"{name}[{key!r}]", item) for key, item in given.items()}
        elif isinstance(given, (tuple, list)):
            items = [self.prepared(f"{name}[{place}]", item) for place, item in enumerate(given)]
            return getattr(type(given), "_make", type(given))(items)
        else:
            return given
        self.found.append((name, ready, given))
        return ready


def _is_number(value: object) -> bool:
    return isinstance(value, (int, float, complex, np.number)) and not isinstance(value, bool)


def _holds_numbers(value: object) -> bool:
    if isinstance(value, list):
        return bool(value) and all(map(_holds_numbers, value))
    return _is_number(value)


def _numbers(given: Any) -> np.ndarray[Any, Any] | None:
    if not _holds_numbers(given):
        return None
    array = np.array(given)
    return array if array.dtype.kind == "c" else array.astype(np.float64)


def _differentiable(given: Tensor) -> Tensor:
    if given._level is not None:
        raise RuntimeError("explain() cannot take a tensor of a transform. Call it outside.")
    if not given.dtype._differentiable or (given._requires_grad and given._node is None):
        return given
    leaf = as_leaf(wrap(given._memory()))
    return leaf.clone()  # which the function may change in place, as it could the original


def named_outputs(result: Any, name: str = "out") -> Iterator[tuple[str, Tensor]]:
    if isinstance(result, Tensor):
        yield name, current(result)
    elif isinstance(result, Mapping) or hasattr(result, "_asdict"):
        items = result if isinstance(result, Mapping) else result._asdict()
        for key, item in items.items():
            is_name = name == "out" and isinstance(key, str)
            yield from named_outputs(item, key if is_name else f"{name}[{key!r}]")
    elif isinstance(result, (tuple, list)):
        for place, item in enumerate(result):
            yield from named_outputs(item, f"{name}[{place}]")
