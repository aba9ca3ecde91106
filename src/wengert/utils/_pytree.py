"""Nested containers as flat lists of leaves, under the names that PyTorch's libraries import.

Unlike the transforms, these functions take a subclass of `list` or `dict` as a leaf unless it is
registered. A registered class is a container for both.
"""

from __future__ import annotations

import dataclasses
import functools
from collections import OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Iterable, Iterator
from types import UnionType
from typing import Any

from wengert._core.shapes import Size
from wengert._support.pytree import REGISTERED, NodeDef

PyTree = Context = Any
KeyPath = tuple[Any, ...]
Predicate = Callable[[Any], bool]
FlattenFunc = Callable[[Any], tuple[Any, Any]]
UnflattenFunc = Callable[[Any, Any], Any]


@dataclasses.dataclass(frozen=True)
class SequenceKey:
    idx: int

    def __str__(self) -> str:
        return f"[{self.idx}]"

    def get(self, sequence: Any) -> Any:
        return sequence[self.idx]


@dataclasses.dataclass(frozen=True)
class MappingKey:
    key: Any

    def __str__(self) -> str:
        return f"[{self.key!r}]"

    def get(self, mapping: Any) -> Any:
        return mapping[self.key]


@dataclasses.dataclass(frozen=True)
class GetAttrKey:
    name: str

    def __str__(self) -> str:
        return f".{self.name}"

    def get(self, obj: Any) -> Any:
        return getattr(obj, self.name)


def _sequence(kind: type[Any]) -> NodeDef:
    return NodeDef(kind, lambda tree: (list(tree), None), lambda items, _: kind(items))


def _mapping(kind: type[Any]) -> NodeDef:
    return NodeDef(
        kind,
        lambda tree: (list(tree.values()), list(tree)),
        lambda items, keys: kind(zip(keys, items, strict=True)),
    )


_BUILT_IN = [
    *map(_sequence, (tuple, list, Size)),
    *map(_mapping, (dict, OrderedDict)),
    NodeDef(namedtuple, lambda tree: (list(tree), type(tree)), lambda items, kind: kind(*items)),
    NodeDef(deque, lambda tree: (list(tree), tree.maxlen), lambda items, size: deque(items, size)),
    NodeDef(
        defaultdict,
        lambda tree: (list(tree.values()), [tree.default_factory, list(tree)]),
        lambda items, context: defaultdict(context[0], zip(context[1], items, strict=True)),
    ),
]
SUPPORTED_NODES: dict[Any, NodeDef] = {node.type: node for node in _BUILT_IN}
_GUARDED_GLOBALS = ("SUPPORTED_NODES",)
_DICTS = (dict, OrderedDict, defaultdict)


def register_pytree_node(
    cls: type[Any],
    flatten_fn: FlattenFunc,
    unflatten_fn: UnflattenFunc,
    *,
    serialized_type_name: str | None = None,
    to_dumpable_context: Callable[[Any], Any] | None = None,
    from_dumpable_context: Callable[[Any], Any] | None = None,
    flatten_with_keys_fn: FlattenFunc | None = None,
) -> None:
    """Make instances of `cls` containers, here and for the transforms of `func`.

    `flatten_fn(x)` gives `(children, context)`, and `unflatten_fn(children, context)` gives x.
    The three options about dumping serve PyTorch's exporter, which wengert lacks.
    """
    if cls in SUPPORTED_NODES:
        raise ValueError(f"{cls} is already registered as pytree node.")
    node = NodeDef(cls, flatten_fn, unflatten_fn, flatten_with_keys_fn)
    SUPPORTED_NODES[cls] = REGISTERED[cls] = node


_register_pytree_node = register_pytree_node


def _deregister_pytree_node(cls: type[Any]) -> None:
    del REGISTERED[cls], SUPPORTED_NODES[cls]


def register_dataclass(cls: type[Any], *, serialized_type_name: str | None = None) -> None:
    """Make a dataclass a container of its fields. Those that are None are no leaves."""
    names = [field.name for field in dataclasses.fields(cls) if field.init]

    def flatten(tree: Any) -> tuple[list[Any], list[str]]:
        present = [name for name in names if getattr(tree, name) is not None]
        return [getattr(tree, name) for name in present], present

    def flatten_with_keys(tree: Any) -> tuple[list[Any], list[str]]:
        children, present = flatten(tree)
        return list(zip(map(GetAttrKey, present), children, strict=True)), present

    def unflatten(children: Iterable[Any], present: list[str]) -> Any:
        return cls(**dict.fromkeys(names) | dict(zip(present, children, strict=True)))

    register_pytree_node(cls, flatten, unflatten, flatten_with_keys_fn=flatten_with_keys)


def is_namedtuple_instance(obj: object) -> bool:
    return isinstance(obj, tuple) and hasattr(obj, "_fields")


def _node_def(tree: Any, is_leaf: Predicate | None = None) -> NodeDef | None:
    if is_leaf is not None and is_leaf(tree):
        return None
    node = SUPPORTED_NODES.get(type(tree))
    return SUPPORTED_NODES[namedtuple] if node is None and is_namedtuple_instance(tree) else node


class TreeSpec:
    """A tree without its leaves: the container's type and context, and a spec for each child."""

    def __init__(self, type: Any, context: Any, children_specs: list[TreeSpec]) -> None:
        self.type, self.context, self.children_specs = type, context, children_specs
        self.num_children = len(children_specs)
        self.num_nodes: int = 1 + sum([child.num_nodes for child in children_specs])
        below = sum([child.num_leaves for child in children_specs])
        self.num_leaves: int = 1 if type is None else below

    def is_leaf(self) -> bool:
        return self.type is None

    def children(self) -> list[TreeSpec]:
        return list(self.children_specs)

    def child(self, index: int) -> TreeSpec:
        return self.children_specs[index]

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        leaves = list(leaves)
        if len(leaves) != self.num_leaves:
            raise ValueError(
                f"`leaves` has length {len(leaves)}, but the spec holds {self.num_leaves}: {self}"
            )
        return self._build(iter(leaves))

    def _build(self, leaves: Iterator[Any]) -> Any:
        if self.type is None:
            return next(leaves)
        children = [child._build(leaves) for child in self.children_specs]
        return SUPPORTED_NODES[self.type].unflatten_fn(children, self.context)

    def flatten_up_to(self, tree: Any) -> list[Any]:
        """What `tree` holds at the place of each of this spec's leaves."""
        if self.type is None:
            return [tree]
        pairs = zip(self.children_specs, self._children_of(tree), strict=True)
        return [leaf for spec, child in pairs for leaf in spec.flatten_up_to(child)]

    def _children_of(self, tree: Any) -> list[Any]:
        if self.type in _DICTS and type(tree) in _DICTS:
            keys = self.context[1] if self.type is defaultdict else self.context
            if set(keys) != set(tree):
                raise ValueError(f"Node keys mismatch; expected {keys}, but got {list(tree)}.")
            return [tree[key] for key in keys]
        node = _node_def(tree)
        if node is None or node.type is not self.type:
            raise ValueError(f"Node type mismatch; expected {self.type}, but got {type(tree)}.")
        children, context = node.flatten_fn(tree)
        if len(children) != self.num_children:
            raise ValueError(
                f"Node arity mismatch; expected {self.num_children}, but got {len(children)}."
            )
        if context != self.context and self.type is not deque:
            raise ValueError(f"Node context mismatch; expected {self.context}, but got {context}.")
        return list(children)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TreeSpec) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.type, *self.children_specs))  # a context may be a list

    def __repr__(self) -> str:
        if self.type is None:
            return "*"
        children = ",\n".join(map(repr, self.children_specs)).replace("\n", "\n  ")
        return f"TreeSpec({self.type.__name__}, {self.context}, [{children}])"


class LeafSpec(TreeSpec):
    def __init__(self) -> None:
        super().__init__(None, None, [])


PyTreeSpec = TreeSpec


def tree_is_leaf(tree: Any, is_leaf: Predicate | None = None) -> bool:
    return _node_def(tree, is_leaf) is None


def _flatten(tree: Any, is_leaf: Predicate | None, leaves: list[Any]) -> TreeSpec:
    node = _node_def(tree, is_leaf)
    if node is None:
        leaves.append(tree)
        return LeafSpec()
    children, context = node.flatten_fn(tree)
    return TreeSpec(node.type, context, [_flatten(child, is_leaf, leaves) for child in children])


def tree_flatten(tree: Any, is_leaf: Predicate | None = None) -> tuple[list[Any], TreeSpec]:
    leaves: list[Any] = []
    return leaves, _flatten(tree, is_leaf, leaves)


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> Any:
    if not isinstance(treespec, TreeSpec):
        raise TypeError(f"treespec must be a TreeSpec, not {type(treespec).__name__}")
    return treespec.unflatten(leaves)


def tree_leaves(tree: Any, is_leaf: Predicate | None = None) -> list[Any]:
    return tree_flatten(tree, is_leaf)[0]


def tree_iter(tree: Any, is_leaf: Predicate | None = None) -> Iterator[Any]:
    return iter(tree_leaves(tree, is_leaf))


def arg_tree_leaves(*args: Any, **kwargs: Any) -> list[Any]:
    return tree_leaves((args, kwargs))


def tree_structure(tree: Any, is_leaf: Predicate | None = None) -> TreeSpec:
    return tree_flatten(tree, is_leaf)[1]


def tree_map(
    func: Callable[..., Any], tree: Any, *rests: Any, is_leaf: Predicate | None = None
) -> Any:
    """A tree of `func(leaf, *what the other trees hold at its place)`."""
    leaves, spec = tree_flatten(tree, is_leaf)
    groups = zip(leaves, *[spec.flatten_up_to(rest) for rest in rests], strict=True)
    return spec.unflatten([func(*group) for group in groups])


def tree_map_(
    func: Callable[..., Any], tree: Any, *rests: Any, is_leaf: Predicate | None = None
) -> Any:
    """Call `func` for its effects, and return `tree`."""
    leaves, spec = tree_flatten(tree, is_leaf)
    for group in zip(leaves, *[spec.flatten_up_to(rest) for rest in rests], strict=True):
        func(*group)
    return tree


def _selector(chosen: Any) -> Predicate:
    if isinstance(chosen, (type, tuple, UnionType)):
        return lambda leaf: isinstance(leaf, chosen)
    if not callable(chosen):
        raise TypeError("Argument must be a type, a tuple of types, or a callable.")
    return chosen  # type: ignore[no-any-return]


def _only(chosen: Any, func: Callable[[Any], Any]) -> Callable[[Any], Any]:
    is_chosen = _selector(chosen)
    return lambda leaf: func(leaf) if is_chosen(leaf) else leaf


def tree_map_only(
    chosen: Any, /, func: Callable[[Any], Any], tree: Any, is_leaf: Predicate | None = None
) -> Any:
    """As `tree_map`, for the leaves that have the `chosen` types or pass that test."""
    return tree_map(_only(chosen, func), tree, is_leaf=is_leaf)


def tree_map_only_(
    chosen: Any, /, func: Callable[[Any], Any], tree: Any, is_leaf: Predicate | None = None
) -> Any:
    return tree_map_(_only(chosen, func), tree, is_leaf=is_leaf)


def tree_all(pred: Predicate, tree: Any, is_leaf: Predicate | None = None) -> bool:
    return all(map(pred, tree_leaves(tree, is_leaf)))


def tree_any(pred: Predicate, tree: Any, is_leaf: Predicate | None = None) -> bool:
    return any(map(pred, tree_leaves(tree, is_leaf)))


def tree_all_only(
    chosen: Any, /, pred: Predicate, tree: Any, is_leaf: Predicate | None = None
) -> bool:
    return all(map(pred, filter(_selector(chosen), tree_leaves(tree, is_leaf))))


def tree_any_only(
    chosen: Any, /, pred: Predicate, tree: Any, is_leaf: Predicate | None = None
) -> bool:
    return any(map(pred, filter(_selector(chosen), tree_leaves(tree, is_leaf))))


def _keyed_children(node: NodeDef, tree: Any) -> Iterable[tuple[Any, Any]]:
    if node.flatten_with_keys_fn is not None:
        return node.flatten_with_keys_fn(tree)[0]  # type: ignore[no-any-return]
    if node.type in REGISTERED:
        raise ValueError(f"{node.type} was registered without a flatten_with_keys_fn")
    if node.type in _DICTS:
        return [(MappingKey(key), child) for key, child in tree.items()]
    if node.type is namedtuple:
        return zip(map(GetAttrKey, tree._fields), tree, strict=True)
    return [(SequenceKey(index), child) for index, child in enumerate(tree)]


def tree_leaves_with_path(tree: Any, is_leaf: Predicate | None = None) -> list[tuple[KeyPath, Any]]:
    node = _node_def(tree, is_leaf)
    if node is None:
        return [((), tree)]
    return [
        ((key, *path), leaf)
        for key, child in _keyed_children(node, tree)
        for path, leaf in tree_leaves_with_path(child, is_leaf)
    ]


def tree_flatten_with_path(
    tree: Any, is_leaf: Predicate | None = None
) -> tuple[list[tuple[KeyPath, Any]], TreeSpec]:
    return tree_leaves_with_path(tree, is_leaf), tree_structure(tree, is_leaf)


def tree_map_with_path(
    func: Callable[..., Any], tree: Any, *rests: Any, is_leaf: Predicate | None = None
) -> Any:
    paths = iter([path for path, _ in tree_leaves_with_path(tree, is_leaf)])
    return tree_map(lambda *group: func(next(paths), *group), tree, *rests, is_leaf=is_leaf)


def keystr(kp: KeyPath) -> str:
    return "".join(map(str, kp))


def key_get(obj: Any, kp: KeyPath) -> Any:
    return functools.reduce(lambda tree, key: key.get(tree), kp, obj)
