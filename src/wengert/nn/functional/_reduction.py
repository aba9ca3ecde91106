"""How a loss is reduced: "mean", "sum" or "none". `size_average` and `reduce` predate that."""

from __future__ import annotations

from wengert._core.tensor import Tensor
from wengert._ops.support.registry import shown_as


def legacy_reduction(size_average: bool | None, reduce: bool | None) -> str | None:
    """The reduction that the older pair of arguments asks for, if either is given."""
    if size_average is None and reduce is None:
        return None
    if not (reduce or reduce is None):
        return "none"
    return "mean" if size_average or size_average is None else "sum"


def chosen_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    reduction = legacy_reduction(size_average, reduce) or reduction
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"{reduction} is not a valid value for reduction: use mean, sum or none")
    return reduction


def reduced(losses: Tensor, reduction: str, node_name: str) -> Tensor:
    if reduction != "none":
        losses = losses.mean() if reduction == "mean" else losses.sum()
    return shown_as(losses, node_name)
