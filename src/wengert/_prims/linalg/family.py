"""The family of primitives on matrices, and the small pieces that their rules share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from wengert._core.op import Op, Rule, Value
from wengert._prims.families import aligned
from wengert._prims.pointwise.complex import conj
from wengert._prims.shape.copies import cast_like, count_up, joined
from wengert._prims.shape.views import swap_last


class OnMatrices(Op):
    """Works on the last two dims of each input, so a batch axis is one more leading dim."""

    def family_batch(self) -> Rule:
        def batch(call: Rule, batched: Sequence[bool], *values: Any) -> Value:
            count = len(batched)
            return call(*aligned(values[:count], batched, core=2), *values[count:])

        return batch


def adjoint(x: Value) -> Value:
    return conj(swap_last(x))


def stacked(*blocks: Value) -> Value:
    """The blocks one below the other, in the dtype of the first."""
    return joined([cast_like(block, blocks[0]) for block in blocks], blocks[0].ndim - 2)


def on_diagonal(x: Value) -> Value:
    """A mask for the square matrices x."""
    places = count_up(x, x.shape[-1])
    return places[:, None] == places


def underivable(message: str) -> dict[str, Any]:
    """The rules of an op on one input `a` whose derivative is refused, and not taken as zero."""

    def refuse(v: Value, *others: Any) -> Value:
        raise NotImplementedError(message)

    return {"jvp": refuse, "a": refuse}
