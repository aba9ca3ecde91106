"""Reading the score of each sample's class. Classes are the last dim; `target` is int64."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.op import Rule, Value
from wengert._core.shapes import Array, Shape
from wengert._prims.families import Linear, all_batched
from wengert._prims.indexing.gather_scatter import require
from wengert._prims.pointwise.arithmetic import keep
from wengert._prims.reduce.kernels import average
from wengert._prims.reduce.reductions import sum_divided, sum_over
from wengert._prims.shape.copies import cast_like, count_up


def _places(target: Array, classes: int, ignored: int) -> tuple[Array, Array | None]:
    """Where the labels point in the flattened scores; and which count, unless all do."""
    labels, counted = target.ravel(), None
    # Negative labels wrap around to huge ones.
    if 0 <= ignored < classes or np.count_nonzero(labels.view(np.uint64) >= classes):
        counted = labels != ignored
        labels = np.where(counted, labels, 0)
        outside = labels.view(np.uint64) >= classes
        if outside.any():
            raise IndexError(
                f"Target {labels[outside][0]} is out of bounds. With {classes} classes, "
                f"labels run from 0 to {classes - 1}."
            )
    return np.arange(0, labels.size * classes, classes or 1) + labels, counted


def _pick(x: Array, target: Array, ignored: int) -> Array:
    places, counted = _places(target, x.shape[-1], ignored)
    picked = x.take(places)
    return (picked if counted is None else keep(picked, counted)).reshape(target.shape)


def _chosen(target: Value, classes: int, ignored: int) -> Value:
    column = target[..., None]
    chosen = column == count_up(target, classes)
    return chosen & (column != ignored) if 0 <= ignored < classes else chosen


def _pick_decomposition(x: Value, target: Value, ignored: int) -> Value:
    classes = x.shape[-1]
    require(((target >= 0) & (target < classes)) | (target == ignored), IndexError)
    return sum_over(keep(x, _chosen(target, classes, ignored)), (x.ndim - 1,), False)


def _batch_pick(call: Rule, batched: Sequence[bool], *values: Any) -> Value:
    return call(*all_batched(values[:2], batched), values[2])


def _pick_rule(v: Value, target: Value, ignored: int, input_shape: Shape) -> Value:
    return keep(v[..., None], _chosen(target, input_shape[-1], ignored))


# The element that `target` names, or 0 where that is `ignored`.
pick = Linear(
    "pick",
    _pick,
    params=("ignored",),
    batch=_batch_pick,
    decompose=_pick_decomposition,
    x=_pick_rule,
    target=None,
)


def _minus_count(target: Value, ignored: int, like: Value) -> Value:
    return -sum_over(cast_like(target != ignored, like), tuple(range(target.ndim)), False)


def _mean_loss_decomposition(x: Value, target: Value, ignored: int) -> Value:
    picked, dims = pick(x, target, ignored), tuple(range(target.ndim))
    return sum_divided(picked, dims, False, _minus_count(target, ignored, x))


def _mean_loss(x: Array, target: Array, ignored: int) -> Any:
    places, counted = _places(target, x.shape[-1], ignored)
    if counted is not None:
        places = places[counted]
    return average(x.take(places), (0,), False) * -1


def _mean_loss_rule(v: Value, target: Value, ignored: int, input_shape: Shape) -> Value:
    if not isinstance(target, np.ndarray):
        return _pick_rule(v / _minus_count(target, ignored, v), target, ignored, input_shape)
    places, counted = _places(target, input_shape[-1], ignored)
    if counted is not None:
        places = places[counted]
    gradient = np.zeros(input_shape, v.dtype)
    gradient.put(places, v / -len(places))
    return gradient


# Minus the mean of what `pick` gives, over the labels that count. It is one op for eager speed.
mean_loss = Linear(
    "mean_loss",
    _mean_loss,
    params=("ignored",),
    node_name="NllLossBackward0",
    decompose=_mean_loss_decomposition,
    x=_mean_loss_rule,
    target=None,
)
