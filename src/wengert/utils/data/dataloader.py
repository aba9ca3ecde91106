"""Looping over a dataset in batches."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from wengert._core.recorder import followed
from wengert._core.rng import Generator
from wengert.utils.data._collating import default_collate, default_convert
from wengert.utils.data._fetching import Recipe
from wengert.utils.data._workers import Workers, get_worker_info
from wengert.utils.data.dataset import IterableDataset
from wengert.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    batch_count,
    draw_seed,
    require_count,
)

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]

Sample = TypeVar("Sample", covariant=True)


class DataLoader(Generic[Sample]):
    """Batches of a dataset's samples, joined by `collate_fn`. It shuffles as PyTorch's does.

    With `batch_size=None`, samples come one by one. `num_workers` processes each keep
    `prefetch_factor` batches ready. Batches always come in order, whatever `in_order` says, and
    there is no GPU to pin memory for.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        is_stream, is_ordered = isinstance(dataset, IterableDataset), shuffle or sampler is not None
        for is_wrong, complaint in (
            (num_workers < 0 or timeout < 0, "num_workers and timeout should be non-negative"),
            (
                not num_workers and (prefetch_factor is not None or persistent_workers),
                "prefetch_factor and persistent_workers need num_workers > 0",
            ),
            (shuffle and sampler is not None, "sampler option is mutually exclusive with shuffle"),
            (
                batch_sampler is not None and (batch_size != 1 or is_ordered or drop_last),
                "batch_sampler option is mutually exclusive with batch_size, shuffle, sampler, "
                "and drop_last",
            ),
            (
                is_stream and (is_ordered or batch_sampler is not None),
                "DataLoader with IterableDataset: expected no shuffle, sampler or batch_sampler",
            ),
            (batch_size is None and drop_last, "batch_size=None cannot go with drop_last"),
        ):
            if is_wrong:
                raise ValueError(complaint)
        if prefetch_factor is not None:
            require_count("prefetch_factor", prefetch_factor)
        if sampler is None:
            sampler = (
                RandomSampler(dataset, generator=generator)
                if shuffle
                else SequentialSampler(dataset)
            )
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.dataset = dataset
        self.batch_size = batch_size
        self.drop_last = drop_last
        self.sampler = sampler
        self.batch_sampler = batch_sampler
        self.collate_fn = collate_fn or (
            default_convert if batch_sampler is None else default_collate
        )
        self.generator = generator
        self.num_workers = num_workers
        self.prefetch_factor = prefetch_factor or (2 if num_workers else None)
        self.persistent_workers = persistent_workers
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self.multiprocessing_context = multiprocessing_context
        self.pin_memory = pin_memory
        self._workers: Workers | None = None

    @property
    @followed
    def _keys(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    @followed
    def __len__(self) -> int:
        if isinstance(self.dataset, IterableDataset):
            return batch_count(len(self.dataset), self.batch_size or 1, self.drop_last)  # type: ignore[arg-type]
        return len(self._keys)

    def __iter__(self) -> Iterator[Any]:
        if self.pin_memory:
            warnings.warn(
                "'pin_memory' argument is set as true but no accelerator is found, so no memory "
                "is pinned.",
                stacklevel=2,
            )
        makes_batches = self.batch_sampler is not None
        recipe = Recipe(
            self.dataset, self.collate_fn, makes_batches, self.batch_size, self.drop_last
        )
        keys = itertools.repeat(None) if recipe.is_stream else iter(self._keys)
        workers = self._workers
        if workers is None or not workers.close.alive:
            seed = draw_seed(self.generator)  # with no workers too, as PyTorch does
            if not self.num_workers:
                return _Epoch(
                    self, recipe.stream() if recipe.is_stream else map(recipe.batch, keys)
                )
            setting = self.worker_init_fn, self.multiprocessing_context
            workers = Workers(recipe, self.num_workers, seed, *setting)
            self._workers = workers if self.persistent_workers else None
        return _Epoch(self, workers.batches(keys, self.prefetch_factor or 1, self.timeout))


class _Epoch:
    """An iterator that has a length, which progress bars ask for."""

    def __init__(self, loader: DataLoader[Any], batches: Iterator[Any]) -> None:
        self._loader, self._batches = loader, batches

    def __iter__(self) -> _Epoch:
        return self

    def __next__(self) -> Any:
        return next(self._batches)

    @followed
    def __len__(self) -> int:
        return len(self._loader)


# The names under which libraries look for it.
_BaseDataLoaderIter = _SingleProcessDataLoaderIter = _MultiProcessingDataLoaderIter = _Epoch
