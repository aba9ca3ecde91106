"""The sparse tensors of a checkpoint: a layout, and the dense tensors that they consist of."""

from __future__ import annotations

from typing import Any

from wengert._core.memory_formats import layout
from wengert._core.raw_memory import bytes_under
from wengert._core.tensor import Tensor
from wengert.serialization._checks import expect
from wengert.serialization._errors import Unreadable


def parts(tensor: Any) -> tuple[Any, ...]:
    from wengert.sparse._conversion import parts_of

    return parts_of(tensor)


def layout_named(name: Any) -> layout:
    return layout(expect(name, str).removeprefix("torch."))


def rebuild_sparse(kind: Any, stored: Any) -> Tensor:
    from wengert.sparse import _from_parts

    if expect(kind, layout) not in (layout.sparse_coo, layout.sparse_csr, layout.sparse_csc):
        raise Unreadable(f"it holds a tensor of layout {kind.name}, which wengert lacks")
    *indices, values, size = expect(stored, tuple)[: 3 if kind is layout.sparse_coo else 4]
    expect(values, Tensor), expect(size, tuple)
    for each in indices:  # they are read to be checked, so strides of 0 must not make them endless
        if expect(each, Tensor).numel() > max(bytes_under(each._memory()).size, 1 << 24):
            raise Unreadable("a sparse tensor has more indices than their storage holds")
    try:
        return expect(_from_parts(kind.name, stored), Tensor)
    except RuntimeError as error:
        raise Unreadable(f"a sparse tensor is not valid: {error}") from None
