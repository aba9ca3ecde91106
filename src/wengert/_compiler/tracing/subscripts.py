"""Indexing a tensor with an int or a slice whose position changes from call to call.

The guards take such a view of outside data themselves. Elsewhere it becomes a gather, which is no
view: if the step could tell the difference, it is recorded again with the position fixed.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from wengert._compiler.capture.recorder import Gather, unobserved
from wengert._compiler.capture.sym_numbers import is_in_graph, value_of
from wengert._compiler.errors import GraphBreak, Restart
from wengert._compiler.guards.live import LIVES, changes, plain, type_of
from wengert._compiler.interpreter.machine import NO_KEYWORDS
from wengert._compiler.tracing import pure
from wengert._core.dtypes import int32, int64
from wengert._core.recorder import keeps_changing
from wengert._core.state import NO_GRAD, thread
from wengert._core.tensor import Tensor
from wengert._ops import arange

if TYPE_CHECKING:
    from wengert._compiler.tracing.tracer import Tracer


def _parts(item: Any) -> tuple[Any, ...]:
    return (item.start, item.stop, item.step) if type(item) is slice else (item,)


def _changes(item: Any) -> bool:
    return any(map(changes, _parts(item)))


def _is_position(value: Any) -> bool:
    if isinstance(value, Tensor):
        return not value._shape and value.dtype in (int32, int64) and value._level is None
    return (
        value is None
        or value is ...
        or (type_of(value) is int or isinstance(value_of(value), np.integer))
    )


def _with_numbers(t: Tracer, item: Any) -> Any:
    parts = [t.call(Tensor.item, x) if isinstance(x, Tensor) else x for x in _parts(item)]
    return slice(*parts) if type(item) is slice else parts[0]


def _live_items(t: Tracer, key: Any, takes_tensors: bool) -> list[Any] | None:
    """The key's items, if it holds only ints, slices, None and ..., and some of them change."""
    if type(key) is int or t.frame is None or t.frame.at in t.frame.path.specialized:
        return None
    items = list(t.state.contents(key)) if type(key) is tuple else [key]
    parts = [part for item in items for part in _parts(item)]
    has_tensors = any(issubclass(type(part), Tensor) for part in parts)
    if not (takes_tensors if has_tensors else any(map(changes, parts))) or thread.levels:
        return None
    return [_with_numbers(t, item) for item in items] if all(map(_is_position, parts)) else None


def _restarter(t: Tracer, marks: set[int]) -> Callable[[], NoReturn]:
    assert t.frame is not None
    at = t.frame.at

    def restart() -> NoReturn:
        marks.add(at)
        raise Restart

    return restart


def _needs_a_view(t: Tracer) -> NoReturn:
    assert t.frame is not None
    if t.nesting:
        _restarter(t, t.frame.path.specialized)()
    raise GraphBreak("it writes through a view whose position keeps changing")


def _or_specialized(t: Tracer, action: Callable[..., Any], *args: Any) -> Any:
    """An index out of range must fail as it does eagerly, and only for its own value."""
    assert t.frame is not None
    restart = _restarter(t, t.frame.path.specialized)
    try:
        return t.nested(action, t, *args)
    except (IndexError, RuntimeError, ValueError):
        restart()


def read(t: Tracer, x: Tensor, key: Any) -> Any:
    if type(key) is slice and type(key.start) in LIVES and t.is_outside(x) and not x._requires_grad:
        for part in (key.start, key.stop):  # a window on the data will move
            t.apply(keeps_changing, (part,), NO_KEYWORDS)
    items = _live_items(t, key, takes_tensors=not t.is_augmented_read())
    if items is None:
        return t.library.call(operator.getitem, (x, key), NO_KEYWORDS)
    if t.is_augmented_read():
        _needs_a_view(t)
    assert t.frame is not None
    outside = t.recorder.outside.get(id(x))
    is_data = outside and not (x._requires_grad or outside.block.written or thread.inferring)
    is_early = not any(is_in_graph(part) for item in items for part in _parts(item))
    may_be_view = t.frame.at not in t.frame.path.gathers
    if outside and is_data and is_early and may_be_view and x._data is outside.block.array:
        return _or_specialized(t, _view, x, tuple(items))
    return _or_specialized(t, _gather, x, items)


def _view(t: Tracer, x: Tensor, items: tuple[Any, ...]) -> Any:
    assert t.frame is not None
    given = pure.Arguments(t, (items if len(items) > 1 else items[0],), NO_KEYWORDS, exact=True)
    with unobserved():
        view = x[given.args[0]]
    text = f"{t.source.constant(operator.getitem)}({t.state.name_of(x)}, {given.text()})"
    view = t.state.read(text, view, f"{t.state.path_of(x)}[...]")
    # The graph takes the two for separate inputs.
    for each in (x, view):
        block = t.recorder.builder.place_of(each).block
        t.recorder.before_write.setdefault(block, []).append(_restarter(t, t.frame.path.gathers))
    return view


def _range_in_graph(t: Tracer, item: Any, size: int) -> tuple[Any, int, int]:
    """The start, step and count. The native code checks that the item needs no clipping."""
    start, stop, step = _parts(item) if type(item) is slice else (item, None, 1)
    start, step = 0 if start is None else start, 1 if step is None else plain(step)
    if stop is None:
        stop = size if type(item) is slice else t.call(operator.add, start, 1)
    length = t.call(operator.sub, stop, start)
    tests = (operator.le, 0, start), (operator.le, stop, size), (operator.le, start, stop)
    if step < 1 or not all(
        t.call(*test) for test in (*tests, (operator.eq, length, value_of(length)))
    ):
        raise IndexError
    return start, step, len(range(0, value_of(length), step))


def _range_in_guards(t: Tracer, item: Any, size: int) -> tuple[Any, int, int]:
    found = pure.evaluate(t, operator.getitem, (range(size), item), NO_KEYWORDS)
    if type(item) is not slice:
        return found, 1, 1
    start, step = [t.call(getattr, found, name) for name in ("start", "step")]
    count = t.call(len, found)
    for each in (step, count):
        t.call(operator.eq, each, value_of(each))  # a guard
    if value_of(step) < 1:
        raise ValueError
    return start, value_of(step), value_of(count)


def _positions(t: Tracer, x: Tensor, items: list[Any]) -> tuple[Tensor, int, Any, bool]:
    """The view for all items but the first live one, and that one's dim, positions and kind."""
    place = next(n for n, item in enumerate(items) if _changes(item))
    item, items = items[place], [*items[:place], slice(None), *items[place + 1 :]]
    view = x if len(items) == 1 else t.call(operator.getitem, x, tuple(items))
    kept = [type(each) is slice or each is None for each in items]
    has_ellipsis = any(each is ... for each in items[:place])
    dim = view.ndim - sum(kept[place:]) if has_ellipsis else sum(kept[:place])
    find = _range_in_graph if any(map(is_in_graph, _parts(item))) else _range_in_guards
    t.recorder.size_reads.note_result(view._shape[dim])
    start, step, count = find(t, item, view._shape[dim])
    offsets = t.call(arange, 0, count * step, step)
    return view, dim, t.call(operator.add, offsets, start), type(item) is slice


def _gather(t: Tracer, x: Tensor, items: list[Any]) -> Tensor:
    assert t.frame is not None
    restart, recorder = _restarter(t, t.frame.path.specialized), t.recorder
    if not x.is_contiguous():  # the results of ops would follow the view's strides
        restart()
    view, dim, positions, is_slice = _positions(t, x, items)
    result: Tensor = t.call(Tensor.index_select, view, dim, positions)
    result = result if is_slice else t.call(Tensor.squeeze, result, dim)
    source, block = (recorder.builder.place_of(each).block for each in (x, result))
    spoil = functools.partial(recorder.builder.watch, block, restart)
    recorder.before_write.setdefault(source, []).append(spoil)
    recorder.before_write.setdefault(block, []).append(restart)
    has_step = is_slice and any(
        plain(each.step) not in (None, 1) for each in items if type(each) is slice
    )
    recorder.gathers[block] = Gather(restart, view.is_contiguous() and not dim and not has_step)
    return result


def write(t: Tracer, x: Tensor, key: Any, value: Any) -> Any:
    items = _live_items(t, key, takes_tensors=False)
    # Not `isinstance`: to read a field of what `x[mask] op= y` gives would count the mask.
    may_overlap = value is x or (type(value) is Tensor and value._writes is x._versioned())
    if may_overlap and not t.nesting and not t.always_alias(value, x):
        raise GraphBreak("it assigns a tensor one of its own views, from outside the segment")
    if items is None or (x._requires_grad and x._node is None and thread.grad_depth != NO_GRAD):
        return t.library.call(operator.setitem, (x, key, value), NO_KEYWORDS)
    if may_overlap or sum(map(_changes, items)) > 1:
        _needs_a_view(t)
    return _or_specialized(t, _scatter, x, items, value)


def _scatter(t: Tracer, x: Tensor, items: list[Any], value: Any) -> None:
    view, dim, positions, is_slice = _positions(t, x, items)
    if isinstance(value, Tensor):  # a copy, as it may be a gather that this write spoils
        value = t.call(Tensor.clone, t.call(Tensor.to, value, x.dtype))
    if is_slice:
        t.call(operator.setitem, view, (*[slice(None)] * dim, positions), value)
    else:
        t.call(operator.setitem, t.call(Tensor.movedim, view, dim, 0), positions, value)
