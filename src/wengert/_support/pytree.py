"""Nested tuples, lists, deques and dicts, as the transforms take and return them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

_SEQUENCES = (tuple, list, deque)
_BRANCHES = (*_SEQUENCES, dict)


def is_branch(tree: object) -> bool:
    return isinstance(tree, _BRANCHES)


def tree_map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Call `function` on each leaf and on what stands at its place in the other trees.

    Raises ValueError where another tree lacks one of `tree`'s branches.
    """
    if not is_branch(tree):
        return function(tree, *others)
    for other in others:
        if not _same_branches(tree, other):
            raise ValueError(f"the structures differ: {_outline(tree)} against {_outline(other)}")
    if isinstance(tree, dict):
        mapped = tree.copy()
        for key, item in tree.items():
            mapped[key] = tree_map(function, item, *[other[key] for other in others])
        return mapped
    items = [tree_map(function, *group) for group in zip(tree, *others, strict=True)]
    return tree._make(items) if hasattr(tree, "_make") else type(tree)(items)


def leaves(tree: Any) -> list[Any]:
    if not is_branch(tree):
        return [tree]
    items = tree.values() if isinstance(tree, dict) else tree
    return [leaf for item in items for leaf in leaves(item)]


def with_leaves(tree: Any, replacements: Iterable[Any]) -> Any:
    """A tree of the same structure with other leaves, given in the order of `leaves`."""
    remaining = iter(replacements)
    return tree_map(lambda _: next(remaining), tree)


def _same_branches(tree: Any, other: Any) -> bool:
    if isinstance(tree, dict):
        return isinstance(other, dict) and tree.keys() == other.keys()
    return isinstance(other, _SEQUENCES) and len(tree) == len(other)


def _outline(tree: Any) -> str:
    if isinstance(tree, dict):
        return f"a dict with keys {list(tree)}"
    name = f"a {type(tree).__name__}"
    return f"{name} of {len(tree)}" if is_branch(tree) else name
