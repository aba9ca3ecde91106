"""Datasets, and ways to join and split them."""

from __future__ import annotations

import bisect
import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from wengert._core.rng import Generator, default_generator
from wengert._core.tensor import Tensor
from wengert._ops import randperm

__all__ = [
    "ChainDataset",
    "ConcatDataset",
    "Dataset",
    "IterableDataset",
    "StackDataset",
    "Subset",
    "TensorDataset",
    "random_split",
]

Sample = TypeVar("Sample", covariant=True)


def fetch(dataset: Any, indices: Sequence[Any]) -> list[Any]:
    """A dataset may offer `__getitems__`, to read a batch at once."""
    several = getattr(dataset, "__getitems__", None)
    return several(indices) if several else [dataset[index] for index in indices]


class Dataset(Generic[Sample]):
    """Samples by index. A subclass implements `__getitem__` and `__len__`."""

    def __getitem__(self, index: Any) -> Sample:
        raise NotImplementedError("Subclasses of Dataset should implement __getitem__.")

    def __add__(self, other: Any) -> Dataset[Sample]:
        return ConcatDataset([self, other])


class IterableDataset(Dataset[Sample], Iterable[Sample]):
    """A stream of samples. Each worker runs `__iter__`; `get_worker_info` tells them apart."""

    def __add__(self, other: Any) -> Dataset[Sample]:
        return ChainDataset([self, other])


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Each sample is a row of each of the tensors."""

    def __init__(self, *tensors: Tensor) -> None:
        if not all(isinstance(each, Tensor) for each in tensors):
            raise TypeError("TensorDataset takes tensors. Convert arrays with wengert.as_tensor().")
        if len(set(map(len, tensors))) > 1:
            raise AssertionError(f"Size mismatch between tensors: {list(map(len, tensors))} rows")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple([each[index] for each in self.tensors])

    def __len__(self) -> int:
        return len(self.tensors[0])


class StackDataset(Dataset[Any]):
    """Each sample is a tuple, or for keywords a dict, of the datasets' samples at that index."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        lengths = set(map(len, args or kwargs.values()))
        if (args and kwargs) or len(lengths) != 1:
            raise ValueError("give datasets of one size, either all by position or all by keyword")
        self.datasets: Any = args or kwargs
        self._length = lengths.pop()

    def __getitem__(self, index: Any) -> Any:
        if isinstance(self.datasets, dict):
            return {name: dataset[index] for name, dataset in self.datasets.items()}
        return tuple([dataset[index] for dataset in self.datasets])

    def __len__(self) -> int:
        return self._length


class ConcatDataset(Dataset[Sample]):
    """Several datasets, one after the other."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        if not self.datasets or any(isinstance(each, IterableDataset) for each in self.datasets):
            raise AssertionError("ConcatDataset needs datasets with indices; see ChainDataset")
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, index: int) -> Any:
        if index < -len(self):
            raise ValueError("absolute value of index should not exceed dataset length")
        index = index + len(self) if index < 0 else index
        number = bisect.bisect_right(self.cumulative_sizes, index)
        return self.datasets[number][index - (self.cumulative_sizes[number - 1] if number else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Any]):
    """Several streams, one after the other."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = datasets

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.datasets)

    def __len__(self) -> int:
        return sum(map(len, self.datasets))


class Subset(Dataset[Sample]):
    """The samples of `dataset` at `indices`."""

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset = dataset
        self.indices = indices

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, list):
            return self.dataset[[self.indices[each] for each in index]]
        return self.dataset[self.indices[index]]

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        if type(self).__getitem__ is not Subset.__getitem__:  # a subclass changes the samples
            return [self[index] for index in indices]
        return fetch(self.dataset, [self.indices[index] for index in indices])

    def __len__(self) -> int:
        return len(self.indices)


def _counts(shares: Sequence[float], total: int) -> list[int]:
    if not all(0 <= share <= 1 for share in shares):
        raise ValueError(f"Fractions must be between 0 and 1, but are {list(shares)}")
    counts = [math.floor(total * share) for share in shares]
    for extra in range(total - sum(counts)):
        counts[extra % len(counts)] += 1
    if 0 in counts:
        warnings.warn(f"Length of split at index {counts.index(0)} is 0.", stacklevel=3)
    return counts


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = default_generator
) -> list[Subset[Any]]:
    """Split into random parts of the given lengths, or of the given fractions if they sum to 1."""
    total, are_shares = len(dataset), math.isclose(sum(lengths), 1) and sum(lengths) <= 1
    counts: Any = _counts(lengths, total) if are_shares else lengths
    if sum(counts) != total or min(counts) < 0:
        raise ValueError(
            f"Sum of input lengths does not equal the length of the input dataset: {list(lengths)} "
            f"for {total} samples"
        )
    order, bounds = (
        randperm(total, generator=generator).tolist(),
        itertools.accumulate([0, *counts]),
    )
    return [Subset(dataset, order[start:stop]) for start, stop in itertools.pairwise(bounds)]
