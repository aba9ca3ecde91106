"""Losses between predicted and wanted probabilities."""

from __future__ import annotations

import math

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.tensor import Tensor
from wengert._ops import xlogy
from wengert._ops.support.half import half_as_float
from wengert._ops.support.promotion import broadcasting, promoted, require_floating
from wengert._ops.support.registry import checked, shown_as
from wengert._prims.indexing.gather_scatter import demand
from wengert._prims.nn import nll
from wengert._prims.pointwise import activations
from wengert.nn.functional._linear import linear
from wengert.nn.functional._reduction import chosen_reduction, reduced


def _check_binary_target(input: Tensor, target: Tensor) -> None:
    if input._shape != target._shape:
        raise ValueError(
            f"Target size ({list(target._shape)}) must be the same as input size "
            f"({list(input._shape)})"
        )
    require_floating(target, "binary cross-entropy")


@checked
@half_as_float
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The cross-entropy of the probabilities `target` and `input`. Logarithms stop at -100."""
    how = chosen_reduction(size_average, reduce, reduction)
    _check_binary_target(input, target)
    if input.dtype is not target.dtype:
        raise RuntimeError(
            f"Found dtype {target.dtype._legacy_name} but expected {input.dtype._legacy_name}"
        )
    for name, given in (("input", input), ("target", target)):
        demand((given >= 0) & (given <= 1), f"all elements of {name} should be between 0 and 1")
    losses = apply(activations.binary_cross_entropy, (input, target))
    losses = losses if weight is None else losses * weight.to(input.dtype)
    return reduced(losses, how, "BinaryCrossEntropyBackward0")


@checked
@half_as_float
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """`target * (log(target) - input)`, where `input` holds log-probabilities.

    The reduction "batchmean", the sum over the batch size, gives the divergence per sample.
    """
    per_sample = reduction == "batchmean" and size_average is None and reduce is None
    how = chosen_reduction(size_average, reduce, "sum" if per_sample else reduction)
    losses = (
        target.exp() * (target - input) if log_target else xlogy(target, target) - target * input
    )
    loss = reduced(losses, how, "MeanBackward0")
    return loss / len(input) if per_sample and input.ndim else loss


@checked
@half_as_float
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """The cross-entropy of the probabilities `target` and `sigmoid(input)`, without overflow."""
    how = chosen_reduction(size_average, reduce, reduction)
    _check_binary_target(input, target)
    logits = require_floating(input, "binary cross-entropy")
    if pos_weight is None:
        operands = [*promoted((logits, target)), 1.0]
    else:
        positive = pos_weight * target
        operands = promoted((logits, positive, 1 - target + positive))
    losses = broadcasting(activations.logistic_loss, operands)
    losses = losses if weight is None else losses * weight
    return reduced(losses.to(target.dtype), how, "BinaryCrossEntropyWithLogitsBackward0")


def _classes_last(scores: Tensor, weight: Tensor | None) -> Tensor:
    if not require_floating(scores, "the loss").ndim:
        raise ValueError("Expected scores of 1 or more dimensions, but got a 0-d tensor")
    scores = scores.movedim(1, -1) if scores.ndim > 2 else scores
    if weight is not None and weight._shape != scores._shape[-1:]:
        raise RuntimeError(
            f"weight tensor should be defined for all {scores._shape[-1]} classes, "
            f"but has shape {list(weight._shape)}"
        )
    return scores


def _check_labels(scores: Tensor, target: Tensor) -> None:
    if target.dtype is not dtypes.int64 and target.dtype is not dtypes.uint8:
        raise RuntimeError(
            f"expected target dtype to be Long, but got {target.dtype._legacy_name}. Class labels "
            "are int64: convert them with .long()."
        )
    expected, given = scores._shape[:-1], target._shape
    if expected and given and expected[0] != given[0]:
        raise ValueError(
            f"Expected input batch_size ({expected[0]}) to match target batch_size ({given[0]})."
        )
    if expected != given:
        raise RuntimeError(
            f"Expected target size {list(expected)}, got {list(given)}: one class label per sample"
        )


def _label_loss(
    log_p: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignored: int,
    reduction: str,
    smoothing: float = 0.0,
) -> Tensor:
    """`log_p` has the classes last."""
    if log_p.ndim == 1 and target._shape == (1,):
        target = target[0]
    _check_labels(log_p, target)
    if weight is not None and weight.dtype is not log_p.dtype:
        raise RuntimeError(f"expected a weight of {log_p.dtype}, but found {weight.dtype}")
    target = target.long()
    if reduction == "mean" and weight is None and not smoothing:
        return apply(nll.mean_loss, (log_p, target), (ignored,))
    weighted = log_p if weight is None else log_p * weight
    likelihoods = apply(nll.pick, (weighted, target), (ignored,))
    if smoothing:
        uniform = weighted.mean(-1).masked_fill(target == ignored, 0)
        likelihoods = (1 - smoothing) * likelihoods + smoothing * uniform
    if reduction == "none":
        return -likelihoods
    if reduction == "sum":
        return -likelihoods.sum()
    if weight is None:
        total = (target != ignored).sum(dtype=log_p.dtype)
    else:
        total = apply(nll.pick, (weight.expand_as(log_p), target), (ignored,)).sum()
    return likelihoods.sum() / -total


@checked
@half_as_float
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability in `input` (classes in dimension 1) of each label in `target`.

    `weight` has an entry per class. Labels equal to `ignore_index` do not count.
    """
    how = chosen_reduction(size_average, reduce, reduction)
    loss = _label_loss(_classes_last(input, weight), target, weight, ignore_index, how)
    return shown_as(loss, "NllLossBackward0")


@checked
@half_as_float
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """`nll_loss` of `log_softmax(input)`. `target` holds class labels, or their probabilities.

    `label_smoothing` mixes that much of the uniform distribution into the target.
    """
    how = chosen_reduction(size_average, reduce, reduction)
    if not 0 <= label_smoothing <= 1:
        raise RuntimeError(f"label_smoothing must be between 0.0 and 1.0. Got: {label_smoothing}")
    log_p = _classes_last(input, weight).log_softmax(-1)
    if target._shape != input._shape or not target.dtype.is_floating_point:
        loss = _label_loss(log_p, target, weight, ignore_index, how, label_smoothing)
        return shown_as(loss, "NllLossBackward0")
    if ignore_index >= 0:
        raise RuntimeError("ignore_index is not supported for floating point target")
    wanted = _classes_last(target, None)
    if label_smoothing:
        wanted = (1 - label_smoothing) * wanted + label_smoothing / log_p._shape[-1]
    losses = -(log_p * (wanted if weight is None else wanted * weight)).sum(-1)
    return reduced(losses, how, "DivBackward1")


@checked
def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: object = None,
) -> Tensor:
    """`cross_entropy` of a linear layer's output. `linear_weight` is (classes, ..., features).

    `options` chooses how PyTorch splits the same work to save memory; wengert does it whole.
    """
    outputs = linear_weight._shape[:-1]
    matrix = linear_weight.reshape(math.prod(outputs), linear_weight.size(-1))
    logits = linear(input, matrix, None if linear_bias is None else linear_bias.flatten())
    return cross_entropy(
        logits.unflatten(-1, outputs),
        target,
        weight,
        ignore_index=-100 if ignore_index is None else ignore_index,
        reduction=reduction,
        label_smoothing=label_smoothing,
    )
