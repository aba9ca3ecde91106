"""Orders in which to visit a dataset. After the same seed, they are PyTorch's."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

from wengert._core import dtypes
from wengert._core.recorder import cannot_replay, followed
from wengert._core.rng import Generator, default_generator, integers
from wengert._core.tensor import Tensor
from wengert._ops import as_tensor, empty, multinomial, randperm

__all__ = [
    "BatchSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "SubsetRandomSampler",
    "WeightedRandomSampler",
]

Index = TypeVar("Index", covariant=True)

_BLOCK = 1 << 16  # indices that are drawn at a time
_PYTORCH_BLOCK = 32  # of its RandomSampler
_MOST_RESERVED = 1 << 27  # draws; skipping these takes about a second


def draw_seed(generator: Generator | None) -> int:
    return int(empty((), dtype=dtypes.int64).random_(generator=generator))


def require_count(name: str, value: object) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value < 1:
        raise ValueError(f"{name} should be a positive integer value, but got {name}={value}")


def batched(items: Iterable[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    remaining = iter(items)
    while len(batch := list(itertools.islice(remaining, size))) >= (size if drop_last else 1):
        yield batch


def _block_sizes(count: int, size: int) -> Iterator[int]:
    return (min(size, left) for left in range(count, 0, -size))


@followed
def batch_count(samples: int, size: int, drop_last: bool) -> int:
    return samples // size if drop_last else -(-samples // size)


class Sampler(Generic[Index]):
    """An order of indices. A subclass implements `__iter__`, and if it can `__len__`."""

    def __iter__(self) -> Iterator[Index]:
        raise NotImplementedError(f"{type(self).__name__} does not implement __iter__")


class SequentialSampler(Sampler[int]):
    """Every index, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    @followed
    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """`num_samples` indices, by default as many as there are: shuffled, or drawn independently."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source = data_source
        self.replacement = replacement
        self._num_samples = num_samples
        self.generator = generator
        require_count("num_samples", self.num_samples)

    @property
    @followed
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        size, count = len(self.data_source), self.num_samples
        generator = self.generator or Generator().manual_seed(draw_seed(None))
        if self.replacement:
            # The user's own generator must stand where PyTorch's would, whenever it is looked at.
            for part in _block_sizes(count, _PYTORCH_BLOCK if self.generator else _BLOCK):
                cannot_replay("it draws from a sampler")
                yield from integers(generator, (part,), dtypes.int64._numpy, 0, size).tolist()
            return
        # PyTorch shuffles once more even if nothing is left, which moves the user's generator on.
        for left in range(count, -1 if self.generator else 0, -size):
            yield from randperm(size, generator=generator)[:left].tolist()

    @followed
    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given indices, shuffled."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices = indices
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        for place in randperm(len(self), generator=self.generator).tolist():
            yield self.indices[place]

    @followed
    def __len__(self) -> int:
        return len(self.indices)


def _reserve(generator: Generator, count: int) -> Generator:
    """A copy from which to draw `count` float64 values later. The original skips them now.

    PyTorch draws a whole epoch first, so that dropout, say, gets the numbers that come after.
    """
    twin = copy.copy(generator)
    for part in _block_sizes(count, _BLOCK):
        generator._words(2 * part)
    return twin


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, drawn with chances in proportion to `weights`."""

    def __init__(
        self,
        weights: Sequence[float] | Tensor,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        require_count("num_samples", num_samples)
        self.weights = as_tensor(weights, dtype=dtypes.float64)
        if self.weights.ndim != 1:
            raise ValueError(f"weights should be a 1d sequence, not of shape {self.weights.shape}")
        self.num_samples = num_samples
        self.replacement = replacement
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        weights, count = self.weights, self.num_samples
        block = max(_BLOCK, len(weights))  # each block sums the weights anew
        if count <= block or not self.replacement:
            yield from multinomial(
                weights, count, self.replacement, generator=self.generator
            ).tolist()
            return
        weights = weights.clone()  # a change takes effect in the next epoch
        for reserved in _block_sizes(count, _MOST_RESERVED):
            generator = _reserve(self.generator or default_generator, reserved)
            for part in _block_sizes(reserved, block):
                # A single index would be drawn by another method.
                drawn = multinomial(weights, max(part, 2), True, generator=generator)
                yield from drawn[:part].tolist()

    @followed
    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Another sampler's indices, in lists of `batch_size`."""

    def __init__(self, sampler: Any, batch_size: int, drop_last: bool) -> None:
        require_count("batch_size", batch_size)
        self.sampler = sampler
        self.batch_size = batch_size
        self.drop_last = drop_last

    def __iter__(self) -> Iterator[list[int]]:
        return batched(self.sampler, self.batch_size, self.drop_last)

    @followed
    def __len__(self) -> int:
        return batch_count(len(self.sampler), self.batch_size, self.drop_last)
