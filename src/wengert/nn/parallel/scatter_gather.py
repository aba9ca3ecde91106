"""Splitting a batch among devices, and joining the results. Every device here is the CPU."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from wengert._core.tensor import Tensor
from wengert._ops import atleast_1d, cat
from wengert._support.pytree import leaves, tree_map, with_leaves

__all__ = ["gather", "scatter"]


def scatter(inputs: Any, target_gpus: Sequence[Any], dim: int = 0) -> list[Any]:
    """A copy of the nested `inputs` for each device, with its chunk of each tensor along `dim`."""

    def shares(leaf: Any) -> list[Any]:
        if not isinstance(leaf, Tensor):
            return [leaf] * len(target_gpus)
        chunks = leaf.chunk(len(target_gpus), dim)
        return [chunk.to(device) for chunk, device in zip(chunks, target_gpus, strict=False)]

    return [with_leaves(inputs, each) for each in zip(*map(shares, leaves(inputs)), strict=False)]


def gather(outputs: Sequence[Any], target_device: Any, dim: int = 0) -> Any:
    """Join like nested results along `dim`."""

    def joined(*parts: Any) -> Tensor | None:
        return None if parts[0] is None else cat([*map(atleast_1d, parts)], dim).to(target_device)

    return tree_map(joined, *outputs)
