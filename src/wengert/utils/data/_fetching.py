"""Making batches, in the main process or in a worker."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from wengert._core.shapes import Array
from wengert._core.state import process
from wengert._core.tensor import Tensor, from_python, wrap
from wengert._prims.indexing import gather_scatter
from wengert.utils.data._collating import default_collate
from wengert.utils.data.dataset import IterableDataset, Subset, TensorDataset, fetch
from wengert.utils.data.sampler import batched


class Recipe(NamedTuple):
    dataset: Any
    collate: Callable[[Any], Any]
    makes_batches: bool
    batch_size: int | None
    drop_last: bool

    @property
    def is_stream(self) -> bool:
        return isinstance(self.dataset, IterableDataset)

    def stream(self) -> Iterator[Any]:
        samples = iter(self.dataset)
        size = self.batch_size
        return map(
            self.collate, samples if size is None else batched(samples, size, self.drop_last)
        )

    def batch(self, key: Any) -> Any:
        if not self.makes_batches:
            return self.collate(self.dataset[key])
        dataset = self.dataset
        while type(dataset) is Subset:
            dataset, key = dataset.dataset, [dataset.indices[index] for index in key]
        is_table = type(dataset) is TensorDataset and self.collate is default_collate
        if is_table and set(map(type, key)) == {int}:  # one gather for the whole batch
            rows = np.array(key, np.int64)
            return [_gather(each, rows) for each in dataset.tensors]
        return self.collate(fetch(dataset, key))


def _gather(table: Tensor, rows: Array) -> Tensor:
    """`table[rows]`. Where there is nothing to record, the kernel alone is much quicker."""
    if type(table) is Tensor and not process.modes:
        if table._view is not None:
            table._view.sync(table)
        if table._level is None and not table._requires_grad:
            try:
                return wrap(gather_scatter.gather.kernel(table._data, rows))
            except IndexError:
                pass  # raised again below, in PyTorch's words
    return table[from_python(rows)]
