"""Looking up rows of a table."""

from __future__ import annotations

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.grad_mode import no_grad
from wengert._core.tensor import Tensor
from wengert._ops import arange, ones_like, searchsorted, where
from wengert._ops.support.half import are_half, in_float32
from wengert._ops.support.registry import checked, shown_as
from wengert._prims.indexing import gather_scatter


def refuse_sparse(sparse: bool) -> None:
    if sparse:
        raise NotImplementedError("sparse=True: wengert's gradients are dense. Leave it out.")


def padding_row(padding_idx: int | None, rows: int) -> int | None:
    if padding_idx is not None and not -rows <= padding_idx < rows:
        raise AssertionError("Padding_idx must be within num_embeddings")
    return None if padding_idx is None else padding_idx % rows


def _occurrences(indices: Tensor, rows: int) -> Tensor:
    flat = indices.reshape(-1)
    return flat.new_zeros(rows).index_add(0, flat, ones_like(flat))


def _with_gradient_divided(rows: Tensor, counts: Tensor) -> Tensor:
    if rows.dtype is dtypes.float16:
        return in_float32(_with_gradient_divided, rows, counts)
    frozen = rows.detach()
    return frozen + (rows - frozen) / counts[..., None]


def _shrink_rows(indices: Tensor, weight: Tensor, max_norm: float, norm_type: float) -> None:
    with no_grad():
        norms = weight.norm(norm_type, 1)
        too_long = (norms > max_norm) & (_occurrences(indices, len(weight)) > 0)
        weight.mul_(where(too_long, max_norm / (norms + 1e-7), 1)[:, None])


@checked
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` at the indices in `input`. Row `padding_idx` gets no gradient.

    With `max_norm`, the rows that are looked up are first shrunk to it, in place.
    `scale_grad_by_freq` divides a row's gradient by the times that it occurs.
    """
    refuse_sparse(sparse)
    if weight.ndim != 2:
        raise RuntimeError(f"'weight' must be 2-D, but has shape {list(weight._shape)}")
    if input.dtype not in (dtypes.int64, dtypes.int32):
        raise RuntimeError(
            "Expected tensor for argument #1 'indices' to have one of the following scalar types: "
            f"Long, Int; but got {input.dtype}. Convert it with .long()."
        )
    indices, padding = input.long(), padding_row(padding_idx, len(weight))
    bounds = 0, len(weight), IndexError, "the embedding (index out of range in self)"
    apply(gather_scatter.require_within, (indices,), bounds)
    if max_norm is not None:
        _shrink_rows(indices, weight, max_norm, norm_type)
    rows = apply(gather_scatter.gather, (weight, indices))
    if scale_grad_by_freq:
        rows = _with_gradient_divided(rows, _occurrences(indices, len(weight))[indices])
    if padding is not None:
        rows = where((indices == padding)[..., None], rows.detach(), rows)
    return shown_as(rows, "EmbeddingBackward0")


def _bag_numbers(input: Tensor, offsets: Tensor | None, include_last: bool) -> tuple[Tensor, int]:
    """The bag of each index, and the number of bags. That number itself stands for no bag."""
    if input.ndim == 2 and offsets is None:
        return arange(len(input))[:, None].expand_as(input).reshape(-1), len(input)
    if input.ndim != 1 or offsets is None or offsets.ndim != 1:
        raise ValueError("input has to be 2D without offsets, or 1D with a 1D tensor of offsets")
    in_order = (offsets[:1] == 0).all() & (offsets[1:] >= offsets[:-1]).all()
    gather_scatter.demand(
        in_order & (offsets <= len(input)).all(), "offsets must rise from 0 to at most len(input)"
    )
    count = len(offsets) - include_last
    bags = searchsorted(offsets.long(), arange(len(input)), right=True) - 1
    return where(bags < 0, count, bags), count


def _bag_maxima(rows: Tensor, bags: Tensor, count: int) -> Tensor:
    """Of equal values, the first takes the gradient."""
    places, values = bags[:, None].expand_as(rows), rows.detach()
    empty = rows.new_zeros(count + 1, rows.size(1))
    tops = empty.scatter_reduce(0, places, values, "amax", include_self=False)
    numbers = where((values == tops[bags]) | values.isnan(), arange(len(rows))[:, None], len(rows))
    firsts = empty.long().scatter_reduce(0, places, numbers, "amin", include_self=False)
    return empty.index_add(0, bags, where(arange(len(rows))[:, None] == firsts[bags], rows, 0))


def _bag_sums(rows: Tensor, weights: Tensor | None, bags: Tensor, count: int, mean: bool) -> Tensor:
    if rows.dtype is dtypes.float16 and are_half(rows, weights):
        return in_float32(_bag_sums, rows, weights, bags, count, mean)
    if weights is not None:
        rows = rows * weights.reshape(-1, 1)
    sums = rows.new_zeros(count + 1, rows.size(1)).index_add(0, bags, rows)
    return sums / _occurrences(bags, count + 1).clamp_min(1)[:, None] if mean else sums


@checked
def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The "sum", "mean" or "max" of the embeddings in each bag. An empty bag gives zeros.

    A bag is a row of a 2-D `input`, or the part of a 1-D one that starts at one of `offsets`.
    """
    if input.is_floating_point() and weight.dtype is dtypes.int64:
        input, weight = weight, input  # their order in old versions of PyTorch
    if mode not in ("sum", "mean", "max"):
        raise ValueError(f"mode has to be one of sum, mean or max, not {mode!r}")
    bags, count = _bag_numbers(input, offsets, include_last_offset)
    if per_sample_weights is not None and mode != "sum":
        raise NotImplementedError("per_sample_weights is only supported for mode='sum'")
    if per_sample_weights is not None and per_sample_weights._shape != input._shape:
        raise ValueError(
            f"per_sample_weights must have the input's shape {list(input._shape)}, not "
            f"{list(per_sample_weights._shape)}"
        )
    indices = input.reshape(-1)
    rows = embedding(indices, weight, None, max_norm, norm_type, scale_grad_by_freq, sparse)
    if (padding := padding_row(padding_idx, len(weight))) is not None:
        bags = where(indices == padding, count, bags)
    if mode == "max":
        result = _bag_maxima(rows, bags, count)
    else:
        result = _bag_sums(rows, per_sample_weights, bags, count, mode == "mean")
    return shown_as(result[:count], "EmbeddingBagBackward0")
