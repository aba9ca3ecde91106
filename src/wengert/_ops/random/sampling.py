"""Random tensors. After the same seed, they hold PyTorch's numbers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wengert._core import dtypes, memory_formats, rng as streams
from wengert._core.rng import Generator, default_generator
from wengert._core.shapes import Array, Shape, Sizes, as_shape
from wengert._core.tensor import Tensor, from_python
from wengert._ops.random import draws
from wengert._ops.support.promotion import converted
from wengert._ops.support.registry import checked
from wengert._ops.tensors.creation import DType, finished, laid_out_like, order_like, sizes_of

__all__ = [
    "get_rng_state",
    "initial_seed",
    "manual_seed",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "randperm",
    "seed",
    "set_rng_state",
]


def manual_seed(seed: int) -> Generator:
    """Seed the default generator, and return it."""
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Seed the default generator unpredictably, and return the seed."""
    return default_generator.seed()


def initial_seed() -> int:
    """The seed that the default generator started from."""
    return default_generator.initial_seed()


def _get_state(self: Generator) -> Tensor:
    """The generator's whole state, as a uint8 tensor."""
    return from_python(np.frombuffer(self._snapshot(), np.uint8).copy())


def _set_state(self: Generator, new_state: Tensor) -> Generator:
    """Go back to a state from `get_state`."""
    if not isinstance(new_state, Tensor) or new_state.dtype is not dtypes.uint8:
        raise TypeError("RNG state must be a uint8 tensor from get_state()")
    self._restore(new_state.numpy().tobytes())
    return self


Generator.get_state = _get_state  # type: ignore[method-assign]
Generator.set_state = _set_state  # type: ignore[method-assign]


def get_rng_state() -> Tensor:
    """The default generator's whole state, as a uint8 tensor."""
    return _get_state(default_generator)


def set_rng_state(new_state: Tensor) -> None:
    """Put the default generator back in a state from `get_rng_state`."""
    _set_state(default_generator, new_state)


@checked
def rand(
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """Uniform numbers from 0 up to but not including 1."""
    drawn = draws.draw(generator, sizes_of(sizes, size), draws.uniform(dtype))
    return finished(drawn, device, requires_grad)


@checked
def randn(
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """Standard normal numbers."""
    drawn = draws.draw(generator, sizes_of(sizes, size), draws.normal(dtype))
    return finished(drawn, device, requires_grad)


def _drawn_like(
    model: Tensor,
    generator: Generator | None,
    sampler: draws.Sampler,
    memory_format: memory_formats.Format,
) -> Tensor:
    return laid_out_like(model, lambda shape: draws.draw(generator, shape, sampler), memory_format)


@checked
def rand_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
    memory_format: memory_formats.Format = None,
) -> Tensor:
    """As `rand`, with the shape and by default the layout and dtype of `input`."""
    sampler = draws.uniform(dtype or input.dtype)
    return finished(_drawn_like(input, generator, sampler, memory_format), device, requires_grad)


@checked
def randn_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
    memory_format: memory_formats.Format = None,
) -> Tensor:
    """As `randn`, with the shape and by default the layout and dtype of `input`."""
    is_row_major = order_like(input, memory_format) is None
    sampler = draws.normal(dtype or input.dtype, contiguous=is_row_major)
    return finished(_drawn_like(input, generator, sampler, memory_format), device, requires_grad)


@checked
def randint_like(
    input: Tensor,
    low: int | Tensor = 0,
    high: int | Tensor | None = None,
    *,
    generator: Generator | None = None,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
    memory_format: memory_formats.Format = None,
) -> Tensor:
    """As `randint`, with the shape and by default the layout and dtype of `input`."""
    bounds = (0, int(low)) if high is None else (int(low), int(high))
    sampler = draws.integers(dtypes.as_dtype(dtype, input.dtype), *bounds)
    return finished(_drawn_like(input, generator, sampler, memory_format), device, requires_grad)


@checked
def randint(
    low: int = 0,
    high: int | Sequence[int] | None = None,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """Uniform integers from `low` to below `high`. `randint(n, size)` starts at 0."""
    if size is None and isinstance(high, Sequence):
        size, high = high, None
    if high is None:
        low, high = 0, low
    if size is None or isinstance(high, Sequence):
        raise TypeError("call randint(high, size) or randint(low, high, size), with size a tuple")
    sampler = draws.integers(dtypes.as_dtype(dtype, dtypes.int64), int(low), int(high))
    drawn = draws.draw(generator, as_shape([size]), sampler)
    return finished(drawn, device, requires_grad)


@checked
def randperm(
    n: int,
    *,
    generator: Generator | None = None,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """The integers below `n`, in random order."""
    chosen = dtypes.as_dtype(dtype, dtypes.int64)
    if n - 1 > (most := streams.whole_numbers_of(chosen._numpy)[1]):
        raise RuntimeError(
            f"n cannot be greater than {most + 1} for {chosen}, or it would overflow"
        )

    def sample(source: Generator, whole: Shape) -> Array:
        rows = [streams.permutation(source, whole[-1]) for _ in np.ndindex(whole[:-1])]
        return np.array(rows, np.int64).reshape(whole)

    drawn = draws.draw(generator, as_shape([n]), sample)
    return finished(converted(drawn, chosen), device, requires_grad)
