"""Giving a replay's results the histories that the recorded results have."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from wengert._compiler.capture.graph_builder import Block
from wengert._compiler.capture.lowering import concatenated
from wengert._compiler.errors import Unsupported
from wengert._compiler.guards import kinds
from wengert._compiler.guards.live import specialized
from wengert._compiler.ir import UNKNOWN, Value, reshaped
from wengert._compiler.replay.compiled_backward import CompiledOp, SavedView
from wengert._core.node import (
    Edge,
    Node,
    edge_of,
    edges_behind,
    new_node,
    oldest_first,
    set_history,
)
from wengert._core.op import Op
from wengert._core.saved_tensors import PackedTensor
from wengert._core.shapes import Shape, element_strides, row_major_strides
from wengert._core.snapshot import NodeSnapshot, Spent, why_spent
from wengert._core.source_location import Site
from wengert._core.sweep import shape_of
from wengert._core.sym_number import SymNumber
from wengert._core.tensor import Tensor
from wengert._core.views import ViewGeometry
from wengert._support.pytree import tree_map
from wengert.autograd._custom.function_node import FunctionOp
from wengert.autograd._engine import AfterBackward

if TYPE_CHECKING:
    from wengert._compiler.replay.writer import ReplayWriter

# Saved values with fewer elements share one array, for each array costs a replay its own wrapping.
_PACKED_BELOW = 1024
_INSIDE = "Call backward() inside the compiled function, before any print or other graph break"


def _freed_history(tensor: Tensor, op: Op, shape: Shape, site: Site, why: Spent) -> None:
    """What a loss has after `backward()`: a `grad_fn` that refuses a second sweep."""
    node = new_node(op, (), None, (), shape)
    node.site, node.freed_by = site, why if isinstance(why, str) else (why[0], node.time)
    set_history(tensor, node)


def _why_refused(node: Node) -> Spent | None:
    """An overwritten value matters to a Function only if its `backward` reads that."""
    return None if isinstance(node.op, FunctionOp) and node.saved is not None else why_spent(node)


def _unsupported(what: str, node: Node) -> Unsupported:
    return Unsupported(f"a result still needs a backward pass, through {what}", _INSIDE, node.site)


class Histories:
    def __init__(self, writer: ReplayWriter) -> None:
        self.writer, self.recorder, self.constant = writer, writer.recorder, writer.constant
        self.started = self.recorder.started
        # The edges that the user can reach, each with its expression in a replay.
        self.visible: dict[Edge, str] = {}
        for each in self.recorder.outside.values():
            if each.node is not None:
                self.visible.setdefault(each.node, f"{each.variable}._node")

    def write(self, results: list[tuple[Tensor, str]]) -> list[str]:
        """Statements for these results, which have nodes, and are held by these variables."""
        lines, roots, twins = [], [], []
        for tensor, name in results:
            node = tensor._node
            assert node is not None
            if node in self.visible:
                twins.append(f"{self.constant(set_history)}({name}, {self.visible[node]})")
                continue
            self.visible[node] = f"{name}._node"
            why = self._why_unsweepable(node)
            # After a break, `grad` must find the path through an overwritten value, to refuse it.
            if why is None or (isinstance(why, str) and self.writer.is_break):
                roots.append((node, name))
            else:
                # A Function's `ctx` holds the recorded call's tensors.
                op = node.op.with_context({}) if isinstance(node.op, FunctionOp) else node.op
                site = ", ".join(map(self.constant, (node.site, why)))
                details = f"{self.constant(op)}, {self.writer.sized(node.shape)}, {site}"
                lines.append(f"{self.constant(_freed_history)}({name}, {details})")
                lines += [f"{name}.retain_grad()"] if tensor.retains_grad else []

        # Results share a node only if the same histories lie behind them. Otherwise a sweep from
        # one would meet parts of the graph that it does not in eager mode.
        groups: dict[frozenset[Edge], list[tuple[Node, str]]] = defaultdict(list)
        for root, name in sorted(roots, key=lambda pair: pair[0].time):
            inputs = self._walk([root])[1]
            groups[frozenset(e for e in inputs if isinstance(e, Node))].append((root, name))
        functions: set[Node] = set()
        for group in groups.values():
            lines.append(self._attach(group, functions))
        return lines + twins

    def _why_unsweepable(self, root: Node) -> Spent | None:
        """If all paths end at spent nodes, what the newest says, which a sweep meets first."""
        spent: dict[int, Spent] = {}

        def is_end(node: Node) -> bool:
            if node.time > self.started and (why := _why_refused(node)) is not None:
                spent[node.time] = why
            return node.time < self.started or node.time in spent

        edges = edges_behind([root], is_end)
        if not spent or any(isinstance(e, Tensor) or e.time < self.started for e in edges):
            return None
        return spent[max(spent)]

    def _walk(self, roots: list[Node]) -> tuple[list[Node], list[Edge]]:
        """The nodes behind the roots, oldest first, and the visible edges at which they end."""

        def is_input(edge: Edge) -> bool:
            return edge in self.visible and edge not in roots

        edges = edges_behind(roots, lambda node: is_input(node) or node.time < self.started)
        nodes = oldest_first(edge for edge in edges if not is_input(edge))
        for node in reversed(nodes):
            for edge in node.edges:
                if isinstance(edge, Tensor):
                    hooks = (edge._hooks or {}).values() if self.writer.is_break else ()
                    if any(type(hook) is not AfterBackward for hook in hooks):
                        raise _unsupported("a tensor with a hook", node)  # whose turn would change
                    if (name := self.writer.name_of(edge)) is not None:
                        self.visible[edge] = name
                    elif edge._hooks:
                        raise _unsupported("a tensor with a hook", node)
                elif edge is not None and edge.time < self.started and not is_input(edge):
                    raise _unsupported("the base of an outside view", node)
        return nodes, list(filter(is_input, edges))

    def _attach(self, group: list[tuple[Node, str]], functions: set[Node]) -> str:
        self.writer.has_fixed_sizes = True  # those of the snapshots
        nodes, inputs = self._walk([root for root, _ in group])
        snapshots = {edge: NodeSnapshot(shape_of(edge)) for edge in inputs}
        sources = _Sources(self.writer)
        for node in nodes:
            if isinstance(node.op, FunctionOp):
                if node in functions:  # its `backward` need not be linear, so it must run once
                    raise _unsupported("a Function that several unlike results share", node)
                functions.add(node)
            snapshots[node] = self._snapshot(node, snapshots, sources)
        op = CompiledOp(
            [snapshots[edge] for edge in inputs],
            [snapshots[node] for node in nodes],
            [snapshots[root] for root, _ in group],
            self.writer.request.compile_backward,
        )
        lists = [name for _, name in group], [self.visible[e] for e in inputs], *sources.finish()
        arguments = ", ".join(f"({''.join(f'{item}, ' for item in items)})" for items in lists)
        return f"{self.constant(op.attach)}({arguments})"

    def _snapshot(
        self, node: Node, snapshots: dict[Edge, NodeSnapshot], sources: _Sources
    ) -> NodeSnapshot:
        def keep(value: Any) -> Any:
            if not isinstance(value, Tensor):
                return value.specialize() if isinstance(value, SymNumber) else value
            history = edge_of(value)
            if type(value) is PackedTensor:
                history, value = value._node or value._leaf, getattr(value._packed, "same", None)
            source = None if history is None else snapshots.get(history)
            if isinstance(value, Value):
                return SavedView(*sources.geometry_of(value), source)
            if value is None or value._level is not None or value._tangent is not None:
                raise _unsupported("a value saved by a hook or in a transform", node)
            return SavedView(*sources.geometry_in(value), source)

        def kept(position: int, value: Any) -> Any:
            """A stack without a length cannot leave native code. Its loop can run again."""
            is_plain = type(value) is Tensor and value._level is None and node.op.irregular
            if not is_plain or UNKNOWN not in self.writer.builder.read(value).shape:
                return keep(value)
            if position < len(node.edges):
                raise _unsupported("the gradient of a while_loop", node)
            return None

        if node.grad_hooks or "vjp_all" in vars(node.op):
            raise _unsupported("a hook or retain_grad()", node)
        why = why_spent(node)
        snapshot = NodeSnapshot.of(node, snapshots.get, lambda n, x: None if why else kept(n, x))
        snapshot.spent = _why_refused(node)
        if snapshot.spent:
            snapshot.saved = ()
        if isinstance(node.op, FunctionOp):
            context = {} if snapshot.spent else self._context(node.op, node, keep)
            snapshot.op = op = node.op.with_context(context)
            op.overwritten = why if isinstance(why, str) else None
        if self.writer.builder.is_symbolic:
            snapshot.params = specialized(node.params)
        return snapshot

    def _context(self, op: FunctionOp, node: Node, keep: Callable[[Any], Any]) -> dict[str, Any]:
        rule = self.recorder.state.name_of(op._backward)
        if rule is None:
            raise _unsupported(f"{op.name}, a Function that it does not get from outside", node)
        self.writer.source.fail_if(f"{rule} is not {self.constant(op._backward)}", op.name)

        def kept(value: Any) -> Any:
            is_constant = (
                type(value) in kinds.ATOMS or type(value) is slice or kinds.is_constant(value)
            )
            if is_constant or isinstance(value, (Tensor, SymNumber)):
                return keep(value)
            raise _unsupported(f"{op.name}, whose ctx holds a {type(value).__name__}", node)

        vars(op._ctx).update(specialized(vars(op._ctx)))  # the recorded call keeps this one
        return tree_map(kept, vars(op._ctx))  # type: ignore[no-any-return]


class _Sources:
    """The arrays that hold one CompiledOp's saved values: inputs, results, and further outputs."""

    def __init__(self, writer: ReplayWriter) -> None:
        self.writer, self.builder = writer, writer.builder
        self.arrays: list[str] = []
        self.versions: list[str] = []
        self._places: dict[Block | Value, tuple[int, int]] = {}
        self._packs: dict[np.dtype[Any], tuple[int, list[Value], list[int]]] = {}

    def geometry_in(self, tensor: Tensor) -> tuple[int, ViewGeometry]:
        block, offset, _ = self.builder.place_of(tensor)
        array = tensor._memory()
        strides = element_strides(array)
        if array.dtype != block.dtype:
            return self.geometry_of(self.builder.read(tensor))
        if block not in self._places:
            self._places[block] = self._place(block)
        source, start = self._places[block]
        return source, ViewGeometry((), (), array.shape, strides, start + offset)

    def geometry_of(self, value: Value) -> tuple[int, ViewGeometry]:
        source, offset = self._kept(value)
        return source, ViewGeometry((), (), value.shape, row_major_strides(value.shape), offset)

    def _place(self, block: Block) -> tuple[int, int]:
        holder = self.writer.holder_of(block)
        if holder is None:
            return self._kept(self.builder.contents(block))
        array, tensor = holder
        return self._add(array, f"{tensor}._versioned()"), 0

    def _add(self, array: str, version: str = "None") -> int:
        self.arrays.append(array)
        self.versions.append(version)
        return len(self.arrays) - 1

    def _kept(self, value: Value) -> tuple[int, int]:
        if value not in self._places:  # a copy that was never written to is the same value
            self._places[value] = self._new_place(value)
        return self._places[value]

    def _new_place(self, value: Value) -> tuple[int, int]:
        size = math.prod(value.shape)
        if size >= _PACKED_BELOW:
            return self._add(self.writer.output(value)), 0
        if value.dtype not in self._packs:
            self._packs[value.dtype] = self._add(""), [], [0]
        source, parts, ends = self._packs[value.dtype]
        parts.append(reshaped(value, (size,)))
        ends.append(ends[-1] + size)
        return source, ends[-2]

    def finish(self) -> tuple[list[str], list[str]]:
        for source, parts, _ in self._packs.values():
            self.arrays[source] = self.writer.output(concatenated(parts))
        return self.arrays, self.versions
