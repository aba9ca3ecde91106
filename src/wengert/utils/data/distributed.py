"""Sharing a dataset out among processes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sized

from wengert._core.recorder import followed
from wengert._core.rng import Generator
from wengert._ops import arange, randperm
from wengert.utils.data.sampler import Sampler, batch_count

__all__ = ["DistributedSampler"]


class DistributedSampler(Sampler[int]):
    """This rank's share of the indices. Call `set_epoch` before each epoch, for a new shuffle.

    All shares have one length: a few samples are repeated, or with `drop_last` left out.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        if num_replicas is None or rank is None:
            from wengert import distributed  # only now, for importing it ties a rank to its job

        self.num_replicas = distributed.get_world_size() if num_replicas is None else num_replicas
        self.rank = distributed.get_rank() if rank is None else rank
        if not 0 <= self.rank < self.num_replicas:
            raise ValueError(f"Invalid rank {self.rank}: there are {self.num_replicas} replicas")
        self.dataset = dataset
        self.shuffle = shuffle
        self.seed = seed
        self.drop_last = drop_last
        self.epoch = 0
        self.num_samples = batch_count(len(dataset), self.num_replicas, drop_last)
        self.total_size = self.num_samples * self.num_replicas

    def set_epoch(self, epoch: int) -> None:
        """Choose the shuffle, which depends on `seed + epoch` alone."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[int]:
        size, generator = len(self.dataset), Generator().manual_seed(self.seed + self.epoch)
        places = range(self.rank, self.total_size, self.num_replicas)
        if not self.shuffle:
            inside = range(self.rank, min(size, self.total_size), self.num_replicas)
            return itertools.chain(inside, [place % size for place in places[len(inside) :]])
        wrapped = arange(places.start, max(places.start, places.stop), places.step) % max(size, 1)
        indices: list[int] = randperm(size, generator=generator)[wrapped].tolist()
        return iter(indices)

    @followed
    def __len__(self) -> int:
        return self.num_samples
