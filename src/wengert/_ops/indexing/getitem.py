"""`tensor[key]` and `tensor[key] = value`.

Where the key holds a mask or a 0-d tensor, a step that is being compiled takes another way to the
same result, on which Python reads no value.
"""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

from wengert._core import dtypes
from wengert._core.dispatch import apply_to
from wengert._core.levels import batch_levels
from wengert._core.observers import active_recorder
from wengert._core.shapes import may_overlap
from wengert._core.tensor import Tensor
from wengert._core.writes import write
from wengert._ops.indexing.key_parsing import (
    EVERYTHING,
    Selection,
    check_mask,
    is_mask,
    plain_key,
    plain_slice,
    read,
    resolve,
    simple_view,
    store,
    without_leading_ones,
)
from wengert._ops.pointwise.comparison import where
from wengert._ops.shape.reshape import SELECT
from wengert._ops.support.inplace import check_distinct_elements, overwrite
from wengert._ops.support.promotion import as_operand, as_tensor_of
from wengert._ops.support.registry import method, shown_as
from wengert._ops.tensors.conversion import same_elements
from wengert._ops.tensors.creation import fitted
from wengert._prims.shape import copies, views

__all__: list[str] = []


def _is_position(item: Any) -> bool:
    return isinstance(item, Tensor) and not item._shape and item.dtype is dtypes.int64


def _picks(item: Any) -> bool:
    return isinstance(item, (Tensor, bool)) and not _is_position(item)


def _with_ints(items: list[Any]) -> list[Any]:
    """A 0-d index acts as an int, and so gives a view, unless it differs between samples."""
    return [
        operator.index(item) if _is_position(item) and not batch_levels(item) else item
        for item in items
    ]


def _must_stay_unread(x: Tensor, items: list[Any]) -> bool:
    """Whether a recording, or `vmap`, forbids Python to read some tensor of the key."""
    tensors = [item for item in items if isinstance(item, Tensor)]
    if active_recorder() is None:
        return any(map(batch_levels, tensors))
    return bool(tensors) and not may_overlap(x._shape, x._strides)


def _with_copies(items: list[Any]) -> list[Any]:
    """What is otherwise read at once may change before the backward pass, as a counter does."""
    return [item.clone() if _is_position(item) or is_mask(item) else item for item in items]


def _masked_view(x: Tensor, items: list[Any]) -> tuple[Tensor, Tensor, int] | None:
    """If one mask is all that picks: the view that it picks from, the mask shaped to broadcast
    with that, and the number of dims behind the mask."""
    found = [place for place, item in enumerate(items) if isinstance(item, (Tensor, bool))]
    if len(found) != 1 or not is_mask(mask := items[found[0]]):
        return None
    before, after = items[: found[0]], items[found[0] + 1 :]
    check_mask(mask, x._shape, sum(item is not None for item in before))
    view: Any = x
    if any(item != EVERYTHING for item in (*before, *after)):
        view = resolve(x, [*before, *[EVERYTHING] * mask.ndim, *after])
    behind = view.ndim - mask.ndim - sum(not isinstance(item, int) for item in before)
    return view, mask.reshape(mask._shape + (1,) * behind) if behind else mask, behind


def _fill_where(view: Tensor, mask: Tensor, source: Tensor) -> None:
    check_distinct_elements(view)
    write(copies.copy, (view, shown_as(where(mask, source, view), "IndexPutBackward0")), adopt=True)


@functools.lru_cache(maxsize=256)
def _is_augmented_assignment(code: CodeType, offset: int) -> bool:
    """Whether this is the read in `x[key] op= y`, whose result goes nowhere but back into x."""
    import dis

    *operands, last = [each for each in dis.get_instructions(code) if each.offset <= offset][-3:]
    return last.opname in ("BINARY_SUBSCR", "BINARY_OP") and all(
        (each.opname, each.arg) == ("COPY", 2) for each in operands
    )


class _MaskedUpdate:
    """Stands for `x[mask]` in `x[mask] op= y`. With a single number as y, no shape has to vary."""

    def __init__(self, view: Tensor, mask: Tensor, behind: int) -> None:
        self.mask, self.behind = mask, behind
        # What is not selected becomes 1, so that no NaN can reach a gradient from there.
        self.values = where(mask, view, view.new_ones(()))

    def updated(self, update: Callable[[Any, Any], Any], other: Any) -> Any:
        operand = as_operand(other)
        if operand is not None and not (isinstance(operand, Tensor) and operand.ndim):
            self.values = update(self.values, other)
            return self
        mask = self.mask.reshape(self.mask._shape[: self.mask.ndim - self.behind])
        return update(self.values[(..., mask, *[EVERYTHING] * self.behind)], other)


_AUGMENTED = "add sub mul truediv floordiv mod pow and or xor lshift rshift matmul"
for _name in _AUGMENTED.split():
    _update = functools.partialmethod(_MaskedUpdate.updated, getattr(operator, "i" + _name))
    setattr(_MaskedUpdate, f"__i{_name}__", _update)


@method
def __getitem__(self: Tensor, key: Any) -> Tensor:
    shape, kind = self._data.shape if self._level is None else self._shape, type(key)
    if kind is int and shape and -shape[0] <= key < shape[0]:
        return apply_to(SELECT, self, ((key, ...),))
    if kind is slice and shape:
        return apply_to(views.subscript, self, ((plain_slice(key), ...),))
    if kind is tuple and (view := simple_view(self, key)) is not None:
        return view
    if kind is Tensor and shape and key._shape and key.dtype is dtypes.int64:
        return read(Selection(self, [key], 0))

    items = plain_key(self, key)
    if not _must_stay_unread(self, items):
        items = _with_ints(items)
    elif _is_augmented_assignment((caller := sys._getframe(1)).f_code, caller.f_lasti):
        items = _with_copies(items)
        if masked := _masked_view(self, items):
            return _MaskedUpdate(*masked)  # type: ignore[return-value]
    else:
        items = _with_copies(items) if any(map(_picks, items)) else _with_ints(items)
    found = resolve(self, items)
    return read(found) if isinstance(found, Selection) else found


def _assign(view: Tensor, source: Tensor) -> None:
    if _is_same_view(view, source):  # `x[i] += y` ends by assigning x[i] to itself
        return
    if source._shape:
        check_distinct_elements(view)
    if source._writes is view._writes and source._numel < view._numel:
        source = source.clone()  # a part of the target may be spread over it
    overwrite(view, without_leading_ones(source, view.ndim))


def _is_same_view(a: Tensor, b: Tensor) -> bool:
    if a._view is None or b._view is None or b._view.restriction is not None:
        return False
    return a._view.base is b._view.base and same_elements(a, b)


@method
def __setitem__(self: Tensor, key: Any, value: Any) -> None:
    given = as_operand(value.values if type(value) is _MaskedUpdate else value)
    if given is None:
        raise TypeError(f"can't assign a {type(value).__name__} to a tensor; use tensor() on it")
    dtype = self.dtype
    source = as_tensor_of(given if isinstance(given, Tensor) else fitted(given, dtype), dtype)
    if (view := simple_view(self, key if type(key) is tuple else (key,))) is not None:
        _assign(view, source)
        return

    items = plain_key(self, key)
    unread = _must_stay_unread(self, items)
    items = _with_copies(items) if unread else _with_ints(items)
    is_single = source._numel == 1
    is_cast = isinstance(value, Tensor) and value.dtype is not dtype
    if is_cast and not is_single and any(map(_picks, items)):
        raise RuntimeError(
            f"Index put requires the source and destination dtypes match, got {dtype} for the "
            f"destination and {value.dtype} for the source."
        )
    if (is_single or unread) and (masked := _masked_view(self, items)):
        view, mask, behind = masked
        row = without_leading_ones(source, behind)
        if type(value) is _MaskedUpdate or (row.ndim <= behind and _spreads_over(row, view)):
            _fill_where(view, mask, source if type(value) is _MaskedUpdate else row)
            return
    found = resolve(self, items)
    if isinstance(found, Selection):
        store(found, source, accumulate=False)
    else:
        _assign(found, source)


def _spreads_over(row: Tensor, view: Tensor) -> bool:
    return all(n in (1, size) for n, size in zip(row._shape[::-1], view._shape[::-1], strict=False))


@method
def __delitem__(self: Tensor, key: Any) -> None:
    raise TypeError("Tensor does not support deleting items")
