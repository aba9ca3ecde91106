"""Modules that hold parameters as a list or a dict does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any, Self, SupportsIndex

from wengert._core.tensor import Tensor
from wengert.nn.modules.container import _listed, _position
from wengert.nn.modules.module import Module
from wengert.nn.parameter import Parameter

__all__ = ["ParameterDict", "ParameterList"]


def _as_parameter(value: Any) -> Any:
    is_plain = isinstance(value, Tensor) and not isinstance(value, Parameter)
    return Parameter(value) if is_plain else value


class ParameterList(Module):
    """A list whose tensors are registered as parameters. A plain tensor is wrapped in one."""

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        self._size = 0
        if values is not None:
            self.extend(values)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(self._size))

    def __getitem__(self, idx: SupportsIndex | slice) -> Any:
        if isinstance(idx, slice):
            return type(self)(list(self)[idx])
        name = str(_position(idx, self._size))
        return self._parameters[name] if name in self._parameters else getattr(self, name)

    def __setitem__(self, idx: SupportsIndex, param: Any) -> None:
        self._store(_position(idx, self._size), param)

    def _store(self, position: int, value: Any) -> None:
        setattr(self, str(position), _as_parameter(value))

    def __iadd__(self, values: Iterable[Any]) -> Self:
        return self.extend(values)

    def append(self, value: Any) -> Self:
        """Add `value` at the end."""
        self._store(self._size, value)
        self._size += 1
        return self

    def extend(self, values: Iterable[Any]) -> Self:
        """Add each of `values` at the end."""
        for value in _listed(values, "ParameterList.extend"):
            self.append(value)
        return self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError("ParameterList should not be called. Index it or iterate over it.")

    def extra_repr(self) -> str:
        return "\n".join(f"  ({position}): {_describe(item)}" for position, item in enumerate(self))


class ParameterDict(Module, MutableMapping[str, Any]):
    """A dict whose tensors are registered as parameters. A plain tensor is wrapped in one."""

    __eq__, __hash__ = object.__eq__, object.__hash__  # a module is itself, whatever it holds

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}
        if parameters is not None:
            self.update(parameters)

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __getitem__(self, key: str) -> Any:
        if key not in self._keys:
            raise KeyError(key)
        return getattr(self, key)

    def __setitem__(self, key: str, value: Any) -> None:
        if not isinstance(key, str):
            raise TypeError(f"a ParameterDict's keys are strings, not {type(key).__name__}")
        setattr(self, key, _as_parameter(value))
        self._keys[key] = None

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        delattr(self, key)

    def update(self, parameters: Any) -> None:  # type: ignore[override]
        """Add the entries of a mapping, or pairs. As in PyTorch, a plain dict's keys are sorted."""
        pairs = parameters.items() if isinstance(parameters, Mapping) else parameters
        for key, value in sorted(pairs) if type(parameters) is dict else pairs:
            self[key] = value

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError("ParameterDict should not be called. Index it or iterate over it.")

    def extra_repr(self) -> str:
        return "\n".join(f"  ({key}): {_describe(item)}" for key, item in self.items())


def _describe(item: object) -> str:
    if not isinstance(item, Tensor):
        return f"Object of type: {type(item).__name__}"
    return f"Parameter containing: [{item.dtype} of size {'x'.join(map(str, item.shape))}]"
