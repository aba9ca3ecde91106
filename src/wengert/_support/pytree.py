"""Nested tuples, lists, deques, dicts and registered classes, as the transforms take them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

_SEQUENCES = (tuple, list, deque)
_BRANCHES = (*_SEQUENCES, dict)


class NodeDef(NamedTuple):
    """How to take a container apart into its children and a context, and to make it again."""

    type: Any
    flatten_fn: Callable[[Any], tuple[Any, Any]]
    unflatten_fn: Callable[[Any, Any], Any]
    flatten_with_keys_fn: Callable[[Any], tuple[Any, Any]] | None = None


# The classes given to `utils._pytree.register_pytree_node`.
REGISTERED: dict[type, NodeDef] = {}
_GUARDED_GLOBALS = ("REGISTERED",)


def is_branch(tree: object) -> bool:
    """Whether it is a built-in container, which can be indexed."""
    return isinstance(tree, _BRANCHES)


def tree_map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Call `function` on each leaf and on what stands at its place in the other trees.

    Raises ValueError where another tree lacks one of `tree`'s branches.
    """
    if REGISTERED and type(tree) in REGISTERED:
        return _map_registered(function, tree, others)
    if not isinstance(tree, _BRANCHES):
        return function(tree, *others)
    for other in others:
        if not _same_branches(tree, other):
            raise _mismatch(tree, other)
    if isinstance(tree, dict):
        mapped = tree.copy()
        for key, item in tree.items():
            mapped[key] = tree_map(function, item, *[other[key] for other in others])
        return mapped
    items = [tree_map(function, *group) for group in zip(tree, *others, strict=True)]
    return tree._make(items) if hasattr(tree, "_make") else type(tree)(items)


def _map_registered(function: Callable[..., Any], tree: Any, others: tuple[Any, ...]) -> Any:
    node = REGISTERED[type(tree)]
    children, context = node.flatten_fn(tree)
    groups = [children]
    for other in others:
        if type(other) is not type(tree):
            raise _mismatch(tree, other)
        other_children, other_context = node.flatten_fn(other)
        if other_context != context or len(other_children) != len(children):
            raise _mismatch(tree, other)
        groups.append(other_children)
    items = [tree_map(function, *group) for group in zip(*groups, strict=True)]
    return node.unflatten_fn(items, context)


def leaves(tree: Any) -> list[Any]:
    if REGISTERED and type(tree) in REGISTERED:
        return leaves(list(REGISTERED[type(tree)].flatten_fn(tree)[0]))
    if not isinstance(tree, _BRANCHES):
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


def _mismatch(tree: Any, other: Any) -> ValueError:
    return ValueError(f"the structures differ: {_outline(tree)} against {_outline(other)}")


def _outline(tree: Any) -> str:
    if isinstance(tree, dict):
        return f"a dict with keys {list(tree)}"
    name = f"a {type(tree).__name__}"
    return f"{name} of {len(tree)}" if is_branch(tree) else name
