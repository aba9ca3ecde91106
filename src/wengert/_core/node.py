"""The graph that reverse mode walks."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterable
from types import CodeType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from wengert._core.engine_ops import engine_ops
from wengert._core.hooks import RemovableHandle
from wengert._core.recorder import cannot_replay
from wengert._core.saved_tensors import PackedTensor, SavingHooks, pack, pack_operands
from wengert._core.shapes import Shape
from wengert._core.source_location import Site, user_site
from wengert._core.state import process, tick
from wengert._core.tensor import Tensor, alias

if TYPE_CHECKING:
    from wengert._core.op import Op

Gradients = tuple[Tensor | None, ...]


class GradHooks:
    """The hooks on a node's gradient, and the tensor that retains it as `.grad`."""

    __slots__ = ("hooks", "retainer")

    def __init__(self) -> None:
        self.hooks: dict[int, Callable[[Tensor], Tensor | None]] = {}
        self.retainer: weakref.ref[Tensor] | None = None

    def retains(self, tensor: Tensor) -> bool:
        return self.retainer is not None and self.retainer() is tensor


class Siblings:
    """The hooks on the outputs of one call. A sweep that reaches one output calls them all."""

    __slots__ = ("__weakref__", "hooks", "numbers")

    def __init__(self) -> None:
        self.numbers: dict[int, int] = {}  # of the outputs, by the times of their nodes
        self.hooks: list[dict[int, Callable[[Tensor], Tensor | None]]] = []


# While this is empty, no sweep looks for siblings.
hooked_siblings: set[weakref.ref[Siblings]] = set()


class _Seen:
    """What users attach to a node. It keeps the leaves' nodes alive, with their `metadata`."""

    def __init__(self) -> None:
        self.metadata: dict[Any, Any] = {}
        self.next_functions: object = None


class Node:
    """One application of an op. Its class, as users see it, has PyTorch's name for the op."""

    __slots__ = (
        "code",
        "edges",
        "freed_by",
        "grad_hooks",
        "instruction",
        "op",
        "params",
        "saved",
        "seen",
        "shape",
        "siblings",
        "time",
    )

    op: Op
    # Per input: the node that made it, the input itself if it is a leaf, or None if constant.
    edges: tuple[Edge | None, ...]
    # The inputs and then the output, with None for each that no needed rule reads.
    # Empty if nothing was saved, and None once a sweep has freed it.
    saved: tuple[Any, ...] | None
    params: tuple[Any, ...]
    shape: Shape
    time: int
    # The parts of `site`. A tuple for each node would be a third more work for the collector.
    code: CodeType
    instruction: int
    grad_hooks: GradHooks | None
    # Once `saved` is gone: where and when the sweep began that freed it, or else what to say.
    freed_by: tuple[Site, int] | str
    siblings: Siblings  # unset, unless PyTorch has one node for this output and others
    seen: _Seen  # unset, until a user looks

    _call: ClassVar[Callable[[Node, Gradients], Any]]  # `autograd` supplies it

    @property
    def site(self) -> Site:
        return self.code, self.instruction

    @site.setter
    def site(self, site: Site) -> None:
        self.code, self.instruction = site

    def shown(self) -> Node:
        if self.op.is_output_node:
            return self.edges[0].shown()  # type: ignore[union-attr]
        # One class for all nodes keeps the sweep fast; only those that users look at get another.
        self.__class__ = _class_named(self.op.node_name)
        return self

    def name(self) -> str:
        """The name of the operation's derivative, such as "MulBackward0"."""
        return self.op.node_name

    @property
    def next_functions(self) -> tuple[tuple[Node | AccumulateGrad | None, int], ...]:
        """For each input, where its gradient goes (None if it needs none), and to which output."""
        shown = tuple([(edge if edge is None else shown_edge(edge)) for edge in self.edges])
        self._seen().next_functions = shown
        return tuple(zip(shown, map(output_number, self.edges), strict=True))

    @property
    def metadata(self) -> dict[Any, Any]:
        """A dict for the user's own notes on this node."""
        cannot_replay("it uses the metadata of a grad_fn")
        return self._seen().metadata

    def _seen(self) -> _Seen:
        if not hasattr(self, "seen"):
            self.seen = _Seen()
        return self.seen

    def __call__(self, *grad_outputs: Tensor | None) -> Any:
        """Run this node's rules alone, and give the gradient of its input or of each input."""
        return self._call(grad_outputs)

    def register_prehook(self, hook: Callable[[Gradients], Gradients | None]) -> RemovableHandle:
        """Call `hook(grad_outputs)` before this node's rules. It may return replacements."""
        return engine_ops.hook_node(self, hook, True)

    def register_hook(
        self, hook: Callable[[Gradients, Gradients], Gradients | None]
    ) -> RemovableHandle:
        """Call `hook(grad_inputs, grad_outputs)` after the rules. It may replace the former."""
        return engine_ops.hook_node(self, hook, False)

    def hooked(self) -> GradHooks:
        if self.grad_hooks is None:
            self.grad_hooks = GradHooks()
            if (siblings := getattr(self, "siblings", None)) is not None:
                siblings.hooks.append(self.grad_hooks.hooks)
                hooked_siblings.add(weakref.ref(siblings, hooked_siblings.discard))
        return self.grad_hooks

    def __repr__(self) -> str:
        return f"<{self.op.node_name} object at {id(self):#x}>"


Edge = Node | Tensor


class AccumulateGrad:
    """The end of a path in the graph: it adds a gradient to `variable.grad`."""

    next_functions = ()
    _add_hook: ClassVar[Callable[[AccumulateGrad, Any, bool], RemovableHandle]]  # from `autograd`

    def __init__(self, variable: Tensor) -> None:
        self.variable = variable
        self.metadata: dict[Any, Any] = {}

    def name(self) -> str:
        """The name of this kind of node."""
        return "AccumulateGrad"

    def register_prehook(self, hook: Callable[[Gradients], Gradients | None]) -> RemovableHandle:
        """Call `hook((gradient,))` before it is added to `.grad`. It may return a replacement."""
        return self._add_hook(hook, True)

    def register_hook(self, hook: Callable[[Gradients, Gradients], object]) -> RemovableHandle:
        """Call `hook((), (gradient,))` after it has been added to `.grad`."""
        return self._add_hook(hook, False)

    def __repr__(self) -> str:
        return f"<AccumulateGrad object at {id(self):#x}>"


_accumulators: weakref.WeakValueDictionary[int, AccumulateGrad] = weakref.WeakValueDictionary()


def shown_edge(edge: Edge) -> Node | AccumulateGrad:
    if isinstance(edge, Tensor):
        return _accumulators.setdefault(id(edge), AccumulateGrad(edge))
    return edge.shown()


def output_number(edge: Edge | None) -> int:
    if not isinstance(edge, Node):
        return 0
    if edge.op.is_output_node:
        return edge.params[0]  # type: ignore[no-any-return]
    return edge.siblings.numbers.get(edge.time, 0) if hasattr(edge, "siblings") else 0


@functools.cache
def _class_named(name: str) -> type[Node]:
    members = {"__slots__": (), "__getattr__": _shown_attribute, "__dir__": _shown_names}
    return type(name, (Node,), members)


class SavedTensor:
    """A tensor in a node, as `grad_fn._raw_saved_self` gives it."""

    def __init__(self, node: Node, position: int) -> None:
        self._owner, self._position = node, position

    def register_hooks(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        """As `graph.saved_tensors_hooks`, for this one tensor. It is packed at once."""
        cannot_replay("it registers hooks on a saved tensor")
        node, position = self._owner, self._position
        if node.saved is None or not isinstance(value := node.saved[position], Tensor):
            raise RuntimeError("Calling register_hooks on a saved tensor that is None or freed.")
        if type(value) is PackedTensor:
            raise RuntimeError(
                "Calling register_hooks on a saved tensor whose hooks have already been set."
            )
        node.op.saved_value(node, position)  # refuses one that has been overwritten
        packed = pack(value, SavingHooks(pack_hook, unpack_hook, lambda tensor: False))
        node.saved = (*node.saved[:position], packed, *node.saved[position + 1 :])


_SAVED_PLACES = {"_saved_self": 0, "_saved_other": 1, "_saved_result": -1}


def _shown_attribute(node: Node, name: str) -> Any:
    """What tutorials read off a `grad_fn`: saved tensors, and what a Function put on its ctx."""
    if name.removeprefix("_raw") in _SAVED_PLACES:
        if node.saved is None:
            raise RuntimeError(f"{name} has been freed by backward(); pass retain_graph=True")
        position = _SAVED_PLACES[name.removeprefix("_raw")]
        if node.saved and node.saved[position] is not None:
            read = _saved_value if name in _SAVED_PLACES else SavedTensor
            return read(node, position % len(node.saved))
    elif name not in Node.__slots__:
        return node.op.node_attribute(node, name)
    raise AttributeError(f"'{node.op.node_name}' object has no attribute '{name}'")


def _shown_names(node: Node) -> list[str]:
    """Tools that draw a graph find its saved tensors through `dir`."""
    # The last place is the output's, so an op of one input has no "other".
    places = {0: "_saved_self", 1: "_saved_other", len(node.saved or ()) - 1: "_saved_result"}
    held = [place for place, value in enumerate(node.saved or ()) if value is not None]
    return [*object.__dir__(node), *[places[place] for place in held if place in places]]


def _saved_value(node: Node, position: int) -> Any:
    """A leaf that comes back from its hooks unchanged is shown as that leaf."""
    value = node.op.saved_value(node, position)
    packed = node.saved[position] if node.saved else None
    leaf = packed._leaf if type(packed) is PackedTensor else None
    return leaf if leaf is not None and np.array_equal(leaf._data, value._data) else value


def edge_of(tensor: Tensor) -> Edge | None:
    return (tensor._node or tensor) if tensor._requires_grad else None


def new_node(
    op: Op,
    edges: tuple[Edge | None, ...],
    saved: tuple[Any, ...] | None,
    params: tuple[Any, ...],
    shape: Shape,
) -> Node:
    node = Node()
    node.op = op
    node.edges = edges
    node.saved = saved
    node.params = params
    node.shape = shape
    node.time = tick()
    node.code, node.instruction = user_site(3)
    node.grad_hooks = None
    return node


def select_saved(op: Op, needed: int, args: tuple[Any, ...], out: Tensor) -> tuple[Any, ...]:
    """What the rules read for the inputs in the bit set `needed`."""
    select, reads_output = op.saving[needed]
    if select is None:
        return ()
    # An alias, because the output itself would close a reference cycle through its node.
    saved = select((*args, alias(out) if reads_output else None, None))
    return pack_operands(saved) if process.packs_saved else saved


def link_siblings(outputs: Iterable[Tensor]) -> None:
    siblings = Siblings()
    for number, output in enumerate(outputs):
        if output._node is not None:
            output._node.siblings, siblings.numbers[output._node.time] = siblings, number


def set_history(tensor: Tensor, node: Node | None) -> None:
    """Replace a tensor's node. `retain_grad` follows the tensor; hooks stay with the old value."""
    old = tensor._node
    if node is not None and old is not None and old.grad_hooks and old.grad_hooks.retains(tensor):
        node.hooked().retainer, old.grad_hooks.retainer = old.grad_hooks.retainer, None
    tensor._node = node
    tensor._requires_grad = node is not None


def edges_behind(roots: Iterable[Edge], stops_at: Callable[[Node], bool]) -> list[Edge]:
    """The roots, and every node and leaf that they reach without passing where it `stops_at`."""
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for node in found:  # grows as it goes
        if isinstance(node, Node) and not stops_at(node):
            for edge in node.edges:
                if edge is not None and edge not in seen:
                    seen.add(edge)
                    found.append(edge)
    return found


def oldest_first(edges: Iterable[Edge]) -> list[Node]:
    """The nodes among the edges, each after those that it was made from."""
    return sorted([edge for edge in edges if isinstance(edge, Node)], key=lambda node: node.time)
