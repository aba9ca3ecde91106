"""Indexing a tensor with an int or a slice whose position changes from call to call.

The guards take such a view of outside data themselves. Elsewhere it becomes a gather, which is no
view: if the step could tell the difference, it is recorded again with the position fixed.
"""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

from wengert._compiler.capture.sym_numbers import is_in_graph, value_of
from wengert._compiler.errors import Restart
from wengert._compiler.guards.live import LIVES, plain
from wengert._compiler.interpreter.machine import NO_KEYWORDS
from wengert._compiler.tracing import pure
from wengert._compiler.tracing.library import unobserved
from wengert._core.recorder import keeps_changing
from wengert._core.state import NO_GRAD, thread
from wengert._core.tensor import Tensor
from wengert._ops import arange
from wengert._support.pytree import leaves

if TYPE_CHECKING:
    from wengert._compiler.tracing.tracer import Tracer


def _parts(item: Any) -> tuple[Any, ...]:
    return (item.start, item.stop, item.step) if type(item) is slice else (item,)


def _changes(item: Any) -> bool:
    return any(type(x) in LIVES and x._changes and not x._is_specialized for x in _parts(item))


def _live_items(t: Tracer, key: Any) -> list[Any] | None:
    """The key's items, if it holds only ints, slices, None and ..., and some of them change."""
    items = list(t.state.contents(key)) if type(key) is tuple else [key]
    if not any(map(_changes, items)) or t.frame is None or t.frame.at in t.frame.path.specialized:
        return None
    parts = [value_of(part) for item in items for part in _parts(item)]
    is_basic = all(x is None or x is ... or _is_position(x) for x in parts)
    return items if is_basic and not thread.levels else None


def _is_position(value: Any) -> bool:
    return (
        hasattr(type(value), "__index__")
        and not isinstance(value, (bool, Tensor))
        and not getattr(value, "ndim", 0)
    )


def read(t: Tracer, x: Tensor, key: Any) -> Any:
    if type(key) is slice and type(key.start) in LIVES and t.is_outside(x) and not x._requires_grad:
        for part in (key.start, key.stop):  # a window on the data will move
            t.apply(keeps_changing, (part,), NO_KEYWORDS)
    items = _live_items(t, key)
    if items is None:
        return t.library.call(operator.getitem, (x, key), NO_KEYWORDS)
    assert t.frame is not None
    outside = t.recorder.outside.get(id(x))
    is_data = outside and not (x._requires_grad or outside.block.written or thread.inferring)
    is_early = not any(is_in_graph(part) for item in items for part in _parts(item))
    may_be_view = t.frame.at not in t.frame.path.gathers and not t.is_augmented_read()
    if outside and is_data and is_early and may_be_view and x._data is outside.block.array:
        return _view(t, x, tuple(items))
    return t.nested(_gather, t, x, items)


def _restarter(t: Tracer, marks: set[int]) -> Any:
    assert t.frame is not None
    at = t.frame.at

    def restart() -> None:
        marks.add(at)
        raise Restart

    return restart


def _view(t: Tracer, x: Tensor, key: tuple[Any, ...]) -> Any:
    assert t.frame is not None
    given, recorder = pure.Arguments(t, (key,), NO_KEYWORDS, exact=True), t.recorder
    name, path = t.state.name_of(x), f"{t.state.path_of(x)}[...]"
    with unobserved():
        view = t.real(operator.getitem, x, given.args[0] if len(key) > 1 else given.args[0][0])
    item = f"({given.text()})[0]" + ("" if len(key) > 1 else "[0]")
    view = t.state.read(f"{name}[{item}]", view, path)
    # The graph takes the two for separate inputs.
    for each in (x, view):
        block = recorder.builder.place_of(each).block
        recorder.before_write.setdefault(block, []).append(_restarter(t, t.frame.path.gathers))
    return view


def _positions(t: Tracer, x: Tensor, items: list[Any]) -> tuple[Tensor, int, Any, bool]:
    """The view for all items but the first live one, and that one's dim, positions and kind."""
    place = next(n for n, item in enumerate(items) if _changes(item))
    item, items = items[place], [*items[:place], slice(None), *items[place + 1 :]]
    view = t.apply(operator.getitem, (x, tuple(items)), NO_KEYWORDS)
    kept = [type(each) is slice or each is None for each in items]
    has_ellipsis = any(each is ... for each in items[:place])
    dim = view.ndim - sum(kept[place:]) if has_ellipsis else sum(kept[:place])
    if type(item) is slice and any(map(is_in_graph, _parts(item))):
        item = slice(*map(plain, _parts(item)))
    found = pure.evaluate(t, operator.getitem, (range(view._shape[dim]), item), NO_KEYWORDS)
    if type(item) is slice:
        start, step = [t.call(getattr, found, name) for name in ("start", "step")]
        count, step = plain(t.call(len, found)), plain(step)
    else:
        start, step, count = found, 1, 1
    offsets = t.call(arange, 0, count * step, step)
    return view, dim, t.call(operator.add, offsets, start), type(item) is slice


def _gather(t: Tracer, x: Tensor, items: list[Any]) -> Tensor:
    assert t.frame is not None
    restart = _restarter(t, t.frame.path.specialized)
    view, dim, positions, is_slice = _positions(t, x, items)
    result: Tensor = t.call(Tensor.index_select, view, dim, positions)
    result = result if is_slice else t.call(Tensor.squeeze, result, dim)
    if not t.is_augmented_read():  # whose result goes back into x
        recorder = t.recorder
        source, block = (recorder.builder.place_of(each).block for each in (x, result))
        recorder.before_write.setdefault(block, []).append(restart)
        recorder.before_write.setdefault(source, []).append(
            lambda: setattr(block, "on_use", restart)
        )
        recorder.before_escape[block] = restart
    return result


def write(t: Tracer, x: Tensor, key: Any, value: Any) -> Any:
    items = _live_items(t, key)
    tracked = [
        each for each in leaves((x, value)) if isinstance(each, Tensor) and each.requires_grad
    ]
    if items is None or (
        tracked and thread.grad_depth != NO_GRAD and x._node is None and x._requires_grad
    ):
        return t.library.call(operator.setitem, (x, key, value), NO_KEYWORDS)
    return t.nested(_scatter, t, x, items, value)


def _scatter(t: Tracer, x: Tensor, items: list[Any], value: Any) -> None:
    view, dim, positions, is_slice = _positions(t, x, items)
    if isinstance(value, Tensor):
        value = t.call(Tensor.to, value, x.dtype)
    if is_slice:
        t.call(operator.setitem, view, (*[slice(None)] * dim, positions), value)
    else:
        t.call(operator.setitem, t.call(Tensor.movedim, view, dim, 0), positions, value)
