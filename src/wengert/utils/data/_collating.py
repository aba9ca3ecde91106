"""From samples to a batch of tensors."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from wengert._core import dtypes
from wengert._core.tensor import Tensor
from wengert._ops import as_tensor, stack, tensor


def _like(model: Any, parts: Any) -> Any:
    """`parts`, a dict or a list, in the model's kind of container. A plain tuple becomes a list."""
    if isinstance(model, MutableMapping):
        twin = copy.copy(model)
        twin.update(parts)
        return twin
    if isinstance(model, tuple):
        return type(model)(*parts) if hasattr(model, "_fields") else parts
    with contextlib.suppress(TypeError):
        return type(model)(parts)
    return parts


def _is_numeric(value: object) -> bool:
    return isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biufc"


def _collate_tensors(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    return stack(list(batch))


def _collate_numpy(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    if not _is_numeric(batch[0]):
        raise _refusal(batch[0].dtype)
    return stack(list(map(as_tensor, batch))) if batch[0].ndim else as_tensor(np.array(batch))


def _collate_numbers(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    return tensor(batch, dtype=dtypes.float64 if isinstance(batch[0], float) else None)


def _collate_texts(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    return batch


def _refusal(found: object) -> TypeError:
    return TypeError(
        "default_collate: batch must contain tensors, numpy arrays, numbers, dicts or lists; found "
        f"{found}"
    )


# Programs add their own types to this.
default_collate_fn_map: dict[Any, Callable[..., Any]] = {
    Tensor: _collate_tensors,
    **dict.fromkeys([str, bytes], _collate_texts),
    **dict.fromkeys([np.ndarray, np.generic], _collate_numpy),
    **dict.fromkeys([float, int], _collate_numbers),
}


def collate(batch: Sequence[Any], *, collate_fn_map: dict[Any, Any] | None = None) -> Any:
    """Join the samples with the function for their type, or else go into their containers."""
    first, functions = batch[0], collate_fn_map or {}
    if type(first) in functions:
        return functions[type(first)](batch, collate_fn_map=collate_fn_map)
    for kind, function in functions.items():
        if isinstance(first, kind):
            return function(batch, collate_fn_map=collate_fn_map)
    if isinstance(first, Mapping):
        columns = {key: [each[key] for each in batch] for key in first}
        return _like(first, {k: collate(c, collate_fn_map=functions) for k, c in columns.items()})
    if isinstance(first, Sequence) and not isinstance(first, str):
        if len(set(map(len, batch))) > 1:
            raise RuntimeError("each element in list of batch should be of equal size")
        return _like(
            first, [collate(c, collate_fn_map=functions) for c in zip(*batch, strict=True)]
        )
    raise _refusal(type(first))


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack the samples' tensors, arrays and numbers, within their dicts, lists and tuples."""
    return collate(batch, collate_fn_map=default_collate_fn_map)


def default_convert(data: Any) -> Any:
    """Turn the NumPy arrays within one sample into tensors."""
    if _is_numeric(data):
        return as_tensor(data)
    if isinstance(data, Mapping):
        return _like(data, {key: default_convert(value) for key, value in data.items()})
    if isinstance(data, Sequence) and not isinstance(data, (str, bytes)):
        return _like(data, list(map(default_convert, data)))
    return data
