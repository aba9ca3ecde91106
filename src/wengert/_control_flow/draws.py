"""Random draws in a staged loop, as pure functions of a position in the generator's stream.

The position is one more carry. A backward pass can thus repeat any iteration, and the loop draws
the numbers that a Python loop would.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wengert._core.dispatch import apply
from wengert._core.op import Op
from wengert._core.recorder import unrecorded
from wengert._core.rng import Generator
from wengert._core.shapes import Array, Shape
from wengert._core.state import thread
from wengert._core.tensor import Tensor, from_python

Sampler = Callable[[Generator, Shape], Array]
# A position is the count of words taken and the spare normal number or NaN, as the bits of two
# float64s, so that nothing differentiates it. This is the first.
_START = -1.0, math.nan


class _Rewindable(Generator):
    """It keeps the words that it has made, so that it can go back to any position."""

    def __init__(self, state: bytes) -> None:
        super().__init__()
        with unrecorded():
            self._restore(state)
        self._first_spare, self._made, self._taken = self._spare_normal, np.empty(0, np.uint32), 0
        self._last: tuple[object, Array, Array] | None = None

    def _next_words(self, count: int) -> Array:
        start, self._taken = self._taken, self._taken + count
        if self._taken > len(self._made):
            more = super()._next_words(max(self._taken - len(self._made), len(self._made) // 2))
            self._made = np.concatenate([self._made, more.astype(np.uint32)])
        return self._made[start : self._taken].astype(np.uint64)

    def sample(self, position: Array, shape: Shape, sampler: Sampler) -> tuple[Array, Array]:
        """The numbers, and the position after them. Each is asked for in turn."""
        with self._lock:
            key = position.tobytes(), shape, sampler
            if self._last is None or self._last[0] != key:
                taken, spare = position.view(np.float64).tolist()
                self._taken, self._spare_normal = int(taken), None if math.isnan(spare) else spare
                if taken < 0:
                    self._taken, self._spare_normal = 0, self._first_spare
                numbers = sampler(self, shape)
                spare = math.nan if self._spare_normal is None else self._spare_normal
                self._last = key, numbers, np.array([self._taken, spare], np.float64).view(np.int64)
            return self._last[1:]


_rewindable = functools.lru_cache(maxsize=2)(_Rewindable)


def _numbers(state: Array, position: Array, shape: Shape, sampler: Sampler) -> Array:
    return np.array(_rewindable(state.tobytes()).sample(position, shape, sampler)[0])


def _position_after(state: Array, position: Array, shape: Shape, sampler: Sampler) -> Array:
    return _rewindable(state.tobytes()).sample(position, shape, sampler)[1].copy()


def _get_state(position: Array, generator: Generator) -> Array:
    with unrecorded():
        return np.frombuffer(generator._snapshot(), np.uint8).copy()


def _skip_to(position: Array, generator: Generator) -> Array:
    taken, spare = position.view(np.float64).tolist()
    if taken >= 0:
        with generator._lock:
            generator._started().random_raw(int(taken), output=False)
            generator._spare_normal = None if math.isnan(spare) else spare
    return position.copy()


_PARAMS = "shape", "sampler"
numbers = Op("draw", _numbers, params=_PARAMS, state=None, position=None)
position_after = Op("position_after", _position_after, params=_PARAMS, state=None, position=None)
# These two read and change the generator. They stand before and after the outermost loop.
get_state = Op(
    "get_state", _get_state, params=("generator",), touches_generator=True, position=None
)
skip_to = Op("skip_to", _skip_to, params=("generator",), touches_generator=True, position=None)


class Stream(NamedTuple):
    """What a body has drawn from one generator."""

    state: Tensor  # of the generator, before the outermost loop
    first: Tensor  # the position at which an iteration starts
    position: Tensor

    def draw(self, shape: Shape, sampler: Sampler) -> tuple[Tensor, Stream]:
        args, params = (self.state, self.position), (shape, sampler)
        drawn = apply(numbers, args, params)
        return drawn, self._replace(position=apply(position_after, args, params))


def start() -> Tensor:
    return from_python(np.array(_START).view(np.int64))


def begin(generator: Generator) -> tuple[Tensor, Tensor]:
    """The generator's state, and the first position."""
    for observer in thread.observers:
        observer.will_draw(generator)
    position = start()
    return apply(get_state, (position,), (generator,)), position
