"""The nested containers that a loop takes and gives, and the errors that name a place in one."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Sequence
from typing import Any

from wengert._core.tensor import Tensor
from wengert._ops import tensor
from wengert._support.pytree import is_branch, leaves, tree_map, with_leaves


class Structure:
    """Containers of tensors, with None for gaps. A Python number among them becomes a tensor."""

    def __init__(self, tree: Any, caller: str, name: str) -> None:
        self._caller = caller
        found = [_as_leaf(leaf, caller, name) for leaf in leaves(tree)]
        self.tensors: list[Tensor] = [leaf for leaf in found if leaf is not None]
        self.tree = with_leaves(tree, [x if x is None else _Type(x) for x in found])

    def filled(self, tensors: Sequence[Tensor]) -> Any:
        remaining = iter(tensors)
        return tree_map(lambda leaf: None if leaf is None else next(remaining), self.tree)

    def matching(self, other: Any, name: str) -> list[Tensor]:
        """The tensors of `other`, which a loop's body has given in place of these."""
        rule = "It must be the same in every iteration"
        return self.aligned(other, name, "{} has changed from {} to {}. " + rule)

    def aligned(self, other: Any, name: str, complaint: str) -> list[Tensor]:
        found: list[Any] = []
        for path, old, new in _pairs(self.tree, other, name):
            new = new if is_branch(new) else _as_leaf(new, self._caller, name)
            if isinstance(old, _Type) and old.fits(new):
                found.append(new)
            elif old is not None or new is not None:
                message = complaint.format(path, _described(old), _described(new))
                raise RuntimeError(f"{self._caller}: {message}.")
        return found


def check_alike(first: Structure, second: Structure) -> list[Tensor]:
    """The tensors of `cond`'s second branch, in the order of the first's."""
    complaint = "{} is {} from true_fn, but {} from false_fn. They must be alike"
    return first.aligned(second.filled(second.tensors), "result", complaint)


class _Type:
    def __init__(self, like: Tensor) -> None:
        self.shape, self.dtype = like._shape, like.dtype

    def fits(self, value: object) -> bool:
        return isinstance(value, Tensor) and (value._shape, value.dtype) == (self.shape, self.dtype)


def _as_leaf(value: Any, caller: str, name: str) -> Tensor | None:
    if value is None or isinstance(value, Tensor):
        return value
    if isinstance(value, numbers.Number):
        return tensor(value)
    raise TypeError(
        f"{caller}: {name} must hold tensors, in tuples, lists and dicts, but it holds a "
        f"{type(value).__name__}"
    )


def _pairs(old: Any, new: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    """The leaves at each place, or the two containers where those differ."""
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        for key, item in old.items():
            yield from _pairs(item, new[key], f"{path}[{key!r}]")
    elif all(is_branch(x) and not isinstance(x, dict) for x in (old, new)) and len(old) == len(new):
        for place, pair in enumerate(zip(old, new, strict=True)):
            yield from _pairs(*pair, f"{path}[{place}]")
    else:
        yield path, old, new


def _described(value: Any) -> str:
    if isinstance(value, (Tensor, _Type)):
        return f"shape {list(value.shape)} and dtype {value.dtype}"
    if isinstance(value, dict):
        return f"a dict with the keys {list(value)}"
    return "None" if value is None else f"a {type(value).__name__} of {len(value)}"
