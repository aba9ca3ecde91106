"""From samples to a batch of tensors."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Mapping, MutableMapping, Sequence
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


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack the samples' tensors, arrays and numbers, within their dicts, lists and tuples."""
    first = batch[0]
    if isinstance(first, (str, bytes)):
        return batch
    if isinstance(first, Tensor):
        return stack(list(batch))
    if _is_numeric(first):
        return stack(list(map(as_tensor, batch))) if first.ndim else as_tensor(np.array(batch))
    if isinstance(first, (int, float)):
        return tensor(batch, dtype=dtypes.float64 if isinstance(first, float) else None)
    if isinstance(first, Mapping):
        return _like(first, {key: default_collate([each[key] for each in batch]) for key in first})
    if isinstance(first, Sequence):
        if len(set(map(len, batch))) > 1:
            raise RuntimeError("each element in list of batch should be of equal size")
        return _like(first, list(map(default_collate, zip(*batch, strict=True))))
    raise TypeError(
        "default_collate: batch must contain tensors, numpy arrays, numbers, dicts or lists; found "
        f"{getattr(first, 'dtype', type(first))}"
    )


def default_convert(data: Any) -> Any:
    """Turn the NumPy arrays within one sample into tensors."""
    if _is_numeric(data):
        return as_tensor(data)
    if isinstance(data, Mapping):
        return _like(data, {key: default_convert(value) for key, value in data.items()})
    if isinstance(data, Sequence) and not isinstance(data, (str, bytes)):
        return _like(data, list(map(default_convert, data)))
    return data
