"""Batches of sequences that differ in length."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from wengert._core.tensor import Tensor
from wengert._ops import arange, as_tensor, cat, stack
from wengert._ops.support.registry import checked, require_tensor

__all__ = [
    "PackedSequence",
    "pack_padded_sequence",
    "pack_sequence",
    "pad_packed_sequence",
    "pad_sequence",
    "unpack_sequence",
    "unpad_sequence",
]


class PackedSequence(NamedTuple):
    """Sequences, longest first, with no padding: `data` holds their first steps, then the second.

    `batch_sizes` counts the sequences at each step. The indices lead to that order and back.
    """

    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None = None
    unsorted_indices: Tensor | None = None

    def to(self, *args: Any, **kwargs: Any) -> PackedSequence:
        """With `data` converted by `Tensor.to`."""
        return self._replace(data=self.data.to(*args, **kwargs))

    def cpu(self) -> PackedSequence:
        """This object: every tensor is on the CPU already."""
        return self

    def float(self) -> PackedSequence:
        """With `data` as float32."""
        return self._replace(data=self.data.float())

    def double(self) -> PackedSequence:
        """With `data` as float64."""
        return self._replace(data=self.data.double())


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Drop the padding of (length, batch, ...). Unless `enforce_sorted`, any order will do."""
    sizes, steps = as_tensor(lengths).long(), input.transpose(0, 1) if batch_first else input
    if sizes.shape != steps.shape[1:2] or not sizes.numel():
        raise RuntimeError(
            f"Expected `len(lengths)` to be equal to batch_size, but got {list(sizes.shape)} for "
            f"an input of {list(input.shape)}"
        )
    if sizes.min() < 1 or sizes.max() > len(steps):
        raise RuntimeError(
            f"Length of all samples has to be greater than 0, and at most {len(steps)}, but the "
            f"lengths are {sizes.tolist()}"
        )
    order = None
    if not enforce_sorted:
        sizes, order = sizes.sort(descending=True)
        steps = steps.index_select(1, order)
    elif (sizes[1:] > sizes[:-1]).any():
        raise RuntimeError(
            "`lengths` array must be sorted in decreasing order when `enforce_sorted` is True. "
            "Pass enforce_sorted=False."
        )
    present = arange(int(sizes[0]))[:, None] < sizes
    back = None if order is None else order.argsort()
    return PackedSequence(steps[: len(present)][present], present.sum(1), order, back)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The inverse of `pack_padded_sequence`: the padded batch, and the lengths."""
    data, counts, _, back = sequence
    length = len(counts) if total_length is None else total_length
    if length < len(counts):
        raise ValueError(
            "Expected total_length to be at least the length of the longest sequence in input, "
            f"but got total_length={length} and max sequence length being {len(counts)}"
        )
    present = arange(int(counts[0])) < counts[:, None]
    blank = data.new_full((length, present.size(1), *data.shape[1:]), padding_value)
    padded, lengths = blank.index_put(present.nonzero(as_tuple=True), data), present.sum(0)
    padded = padded.transpose(0, 1) if batch_first else padded
    if back is None:
        return padded, lengths
    return padded.index_select(0 if batch_first else 1, back), lengths[back]


def pad_sequence(
    sequences: Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack tensors of (length, ...), padding each to the longest."""
    items = list(sequences)
    if not items:
        raise RuntimeError("received an empty list of sequences")
    if padding_side not in ("left", "right"):
        raise RuntimeError(f"Expected padding_side to be one of left or right, not {padding_side}")
    for place, item in enumerate(items):
        require_tensor(item, "pad_sequence", f"sequences[{place}]")
    longest, first = max(map(len, items)), items[0]

    def padded(item: Tensor) -> Tensor:
        parts = [
            item.to(first),
            first.new_full((longest - len(item), *first.shape[1:]), padding_value),
        ]
        return cat(parts if padding_side == "right" else parts[::-1])

    return stack([padded(item) for item in items], 0 if batch_first else 1)


@checked
def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False
) -> list[Tensor]:
    """The inverse of `pad_sequence`."""
    rows = padded_sequences if batch_first else padded_sequences.transpose(0, 1)
    return [row[: int(length)].clone() for row, length in zip(rows, lengths, strict=True)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack tensors of (length, ...)."""
    lengths = [len(each) for each in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """The inverse of `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
