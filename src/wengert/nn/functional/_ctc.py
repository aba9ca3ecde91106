"""Connectionist temporal classification (Graves et al., 2006)."""

from __future__ import annotations

import math
from collections.abc import Sequence

from wengert._core import dtypes
from wengert._core.tensor import Tensor
from wengert._ops import arange, as_tensor, constant_pad_nd, stack, where
from wengert._ops.support.registry import checked
from wengert.nn.functional._reduction import chosen_reduction, reduced

Lengths = Tensor | Sequence[int] | int


def _states(targets: Tensor, lengths: Tensor, blank: int) -> Tensor:
    """For each sample, its labels with a blank before, between and after them."""
    places = arange(max(lengths.tolist(), default=0))
    used = places < lengths[:, None]
    if targets.ndim == 1:
        labels = targets[where(used, places + (lengths.cumsum(0) - lengths)[:, None], 0)]
    else:
        labels = targets[:, : len(places)]
    pairs = constant_pad_nd(where(used, labels.long(), blank)[..., None], (1, 0), blank)
    return constant_pad_nd(pairs.flatten(1), (0, 1), blank)


@checked
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """Minus the log-probability of `targets`, over all alignments with (time, [batch,] classes).

    "mean" first divides each loss by its target's length. `zero_infinity` drops the infinite loss
    of a target that cannot be aligned.
    """
    how, batched = chosen_reduction(None, None, reduction), log_probs.ndim == 3
    scores = log_probs if batched else log_probs[:, None]
    frames, lengths = (
        as_tensor(each).long().reshape(-1) for each in (input_lengths, target_lengths)
    )
    steps, batch, _ = scores._shape
    if len(frames) != batch or len(lengths) != batch or bool((frames > steps).any()):
        raise RuntimeError(f"expected {batch} input and target lengths, the former up to {steps}")
    states = _states(targets, lengths, blank)
    # It stands for log(0). A real -inf would put NaN into the gradient.
    never = dtypes.finfo(scores.dtype).min / 4
    emitted = scores.gather(2, states.expand(steps, -1, -1)).clamp_min(never)
    may_skip = states != constant_pad_nd(states, (2, 0), blank)[:, :-2]
    reached = where(arange(states.size(1)) == 0, scores.new_zeros(batch, 1), never)
    for time, frame in enumerate(emitted):
        earlier = constant_pad_nd(reached, (2, 0), never)
        ways = stack([reached, earlier[:, 1:-1], where(may_skip, earlier[:, :-2], never)])
        reached = where(
            frames[:, None] > time, (ways.logsumexp(0) + frame).clamp_min(never), reached
        )
    ends = constant_pad_nd(reached, (1, 0), never).gather(1, 2 * lengths[:, None] + arange(2))
    losses = -ends.logsumexp(1)
    losses = where(losses > -never / 2, 0 if zero_infinity else math.inf, losses)
    losses = losses / lengths.clamp_min(1) if how == "mean" else losses
    return reduced(losses if batched else losses[0], how, "CtcLossBackward0")
