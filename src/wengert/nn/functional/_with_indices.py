"""The forms of max pooling that always return the indices too."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from wengert._core.tensor import Tensor
from wengert.nn.functional import _adaptive, _fractional, _pooling


def _with_indices(pool: Callable[..., Any]) -> Callable[..., tuple[Tensor, Tensor]]:
    place = list(inspect.signature(pool).parameters).index("return_indices")

    def with_indices(*args: Any, **kwargs: Any) -> Any:
        if len(args) > place:
            return pool(*args[:place], True, *args[place + 1 :], **kwargs)
        return pool(*args, **kwargs | {"return_indices": True})

    with_indices.__name__ = with_indices.__qualname__ = f"{pool.__name__}_with_indices"
    with_indices.__doc__ = f"`{pool.__name__}` with `return_indices=True`."
    return with_indices


adaptive_max_pool1d_with_indices = _with_indices(_adaptive.adaptive_max_pool1d)
adaptive_max_pool2d_with_indices = _with_indices(_adaptive.adaptive_max_pool2d)
adaptive_max_pool3d_with_indices = _with_indices(_adaptive.adaptive_max_pool3d)
fractional_max_pool2d_with_indices = _with_indices(_fractional.fractional_max_pool2d)
fractional_max_pool3d_with_indices = _with_indices(_fractional.fractional_max_pool3d)
max_pool1d_with_indices = _with_indices(_pooling.max_pool1d)
max_pool2d_with_indices = _with_indices(_pooling.max_pool2d)
max_pool3d_with_indices = _with_indices(_pooling.max_pool3d)
