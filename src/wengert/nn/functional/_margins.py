"""Distances between embeddings, and losses that ask for a margin."""

from __future__ import annotations

from collections.abc import Callable

from wengert._core.dispatch import apply
from wengert._core.tensor import Tensor
from wengert._ops import arange, broadcast_tensors, minimum, where
from wengert._ops.support.half import half_as_float, widened
from wengert._ops.support.promotion import floating, promoted
from wengert._ops.support.registry import checked
from wengert._prims.indexing.gather_scatter import require_within
from wengert._prims.reduce.squares import root_mean_square
from wengert.nn.functional._activations import logsigmoid
from wengert.nn.functional._reduction import chosen_reduction, reduced


@checked
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors along `dim`. Their norms count as at least `eps`."""

    def unit(x: Tensor) -> Tensor:
        norm = x.norm(2, dim, keepdim=True)
        return x / (norm + (eps - norm.detach()).clamp_min(0))

    x1, x2 = promoted((x1, x2))
    first, second = map(unit, broadcast_tensors(widened(x1), widened(x2)))
    return (first * second).sum(dim).to(x1.dtype)


@checked
@half_as_float
def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The p-norm of `x1 - x2 + eps` along the last dimension."""
    return (x1 - x2 + eps).norm(p, -1, keepdim)


def _check_ranks(*tensors: Tensor) -> None:
    if len({each.ndim for each in tensors}) > 1:
        shapes = [list(each._shape) for each in tensors]
        raise RuntimeError(f"the inputs must have the same number of dimensions, but are {shapes}")


@checked
@half_as_float
def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """How far `input1` is from leading by `margin` where `target` is 1, or trailing where -1."""
    how = chosen_reduction(size_average, reduce, reduction)
    _check_ranks(input1, input2, target)
    lags = -target * (input1 - input2)  # which saves a new tensor, so `target` may be overwritten
    return reduced((margin + lags).clamp_min(0), how, "MeanBackward0")


@checked
def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The distance `input` where `target` is 1, and its shortfall from `margin` where -1."""
    how = chosen_reduction(size_average, reduce, reduction)
    losses = where(target != -1, input, 0) + where(target != 1, (margin - input).clamp_min(0), 0)
    return reduced(losses, how, "MeanBackward0")


def _direction(x: Tensor) -> Tensor:
    """The rows over their norms. The margin under the root is PyTorch's."""
    wide = widened(floating(x))
    norms = apply(root_mean_square, (wide,), ((x.ndim - 1,), True, 1, 1e-12))
    return (wide / norms).to(floating(x).dtype)


@checked
@half_as_float
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """One minus the cosine where `target` is 1, and its excess over `margin` where -1."""
    how = chosen_reduction(size_average, reduce, reduction)
    if target.ndim > 1 or not input1.ndim == input2.ndim == target.ndim + 1:
        raise RuntimeError(
            "a 0D or 1D target expects inputs of one more dimension, but their sizes are "
            f"{list(target._shape)}, {list(input1._shape)} and {list(input2._shape)}"
        )
    cosine = (_direction(input1) * _direction(input2)).sum(-1)
    apart = where(target == -1, (cosine - margin).clamp_min(0), 0)
    return reduced(where(target == 1, 1 - cosine, apart), how, "MeanBackward0")


def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """How far `negative` is from being further from `anchor` than `positive` is, by `margin`.

    With `swap`, its distance from `positive` counts instead where that is less.
    """
    how = chosen_reduction(None, None, reduction)
    if margin <= 0:
        raise ValueError(f"margin must be greater than 0, got {margin}")
    _check_ranks(anchor, positive, negative)
    distance = distance_function or pairwise_distance
    near, far = distance(anchor, positive), distance(anchor, negative)
    far = minimum(far, distance(positive, negative)) if swap else far
    return reduced((margin + near - far).clamp_min(0), how, "MeanBackward0")


@checked
@half_as_float
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`triplet_margin_with_distance_loss` with `pairwise_distance`."""
    return triplet_margin_with_distance_loss(
        anchor,
        positive,
        negative,
        distance_function=lambda a, b: pairwise_distance(a, b, p, eps),
        margin=margin,
        swap=swap,
        reduction=chosen_reduction(size_average, reduce, reduction),
    )


@checked
@half_as_float
def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`log(1 + exp(-target * input))`, for targets of 1 and -1."""
    how = chosen_reduction(size_average, reduce, reduction)
    return reduced(-logsigmoid(input * target).to(input.dtype), how, "SoftMarginLossBackward0")


@checked
@half_as_float
def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The binary cross-entropy of the logits `input`, averaged over each sample's classes."""
    how = chosen_reduction(size_average, reduce, reduction)
    losses = (target - 1) * logsigmoid(-input) - target * logsigmoid(input)
    return reduced((losses if weight is None else losses * weight).mean(-1), how, "MeanBackward0")


def _score_rows(input: Tensor) -> Tensor:
    if input.ndim > 2 or 0 in input._shape[-1:]:
        raise RuntimeError(f"Expected a non-empty vector or matrix, but got {list(input._shape)}")
    return input if input.ndim == 2 else input.reshape(1, -1)


@checked
@half_as_float
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The hinge loss of the class in `target` against each other class, to the power `p`."""
    how = chosen_reduction(size_average, reduce, reduction)
    if p not in (1, 2):
        raise ValueError("only p == 1 and p == 2 supported")
    scores = _score_rows(input)
    if target.ndim > 1 or target.numel() != len(scores):
        raise RuntimeError(f"inconsistent target size: expected {len(scores)}, got {target._shape}")
    labels = target.reshape(-1, 1)
    hinges = (margin - scores.gather(1, labels) + scores).relu() ** p
    losses = where(arange(scores.size(1)) == labels, 0, hinges).mean(1)
    losses = losses if weight is None else losses * weight[labels[:, 0]]
    losses = losses if input.ndim == 2 else losses.reshape(target._shape)
    return reduced(losses, how, "MultiMarginLossBackward0")


@checked
@half_as_float
def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The hinge loss of each listed class against each other one. A row's list ends at a -1."""
    how = chosen_reduction(size_average, reduce, reduction)
    scores, labels = _score_rows(input), _score_rows(target)
    if scores._shape != labels._shape:
        raise RuntimeError(f"inconsistent target size {target._shape} for input {input._shape}")
    classes = scores.size(1)
    apply(require_within, (labels,), (-1, classes, RuntimeError, "the classes"))
    listed = ((labels < 0).cumsum(1) == 0)[:, :, None]
    is_target = (listed & (labels[:, :, None] == arange(classes))).any(1, keepdim=True)
    hinges = (1 - scores.gather(1, labels.clamp_min(0))[:, :, None] + scores[:, None]).relu()
    losses = where(listed & ~is_target, hinges, 0).sum((1, 2)) / classes
    return reduced(losses if input.ndim == 2 else losses[0], how, "MultilabelMarginLossBackward0")
