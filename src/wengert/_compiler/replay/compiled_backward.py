"""The node that a replay leaves behind for results that still need a backward pass.

It stands for a part of the recorded autograd graph, kept as a snapshot. A sweep that reaches it
builds that part over the call's saved values, and sweeps it. That is itself a compiled function,
so from its second use on it is native code.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

from wengert._core.dispatch import apply
from wengert._core.engine_ops import engine_ops
from wengert._core.node import Edge, Node, new_node, set_history
from wengert._core.op import Op, Value
from wengert._core.shapes import Array
from wengert._core.snapshot import NodeSnapshot, Spent, why_spent
from wengert._core.source_location import Site
from wengert._core.state import NO_GRAD, process, thread, tick
from wengert._core.sweep import Sweep, held_gradient
from wengert._core.tensor import Tensor, Version, set_version, wrap
from wengert._core.views import ViewGeometry, forget_base
from wengert._prims.shape.as_strided import as_strided
from wengert._support.pytree import tree_map
from wengert.autograd._custom.function_node import FunctionOp
from wengert.autograd._multi_output import new_output_node, output_gradients

Nodes = dict[NodeSnapshot, Node]


@dataclass(frozen=True)
class SavedView:
    """A saved tensor: a view of one of a replay's arrays, and the node that made it."""

    source: int
    geometry: ViewGeometry
    history: NodeSnapshot | None


class _Needs(NamedTuple):
    """What one kind of sweep uses."""

    saving_nodes: frozenset[NodeSnapshot]
    sources: frozenset[int]


class _SavedArrays:
    """What one replay saved."""

    __slots__ = ("arrays", "needs", "spent", "versions")
    needs: _Needs  # of the sweep in progress

    def __init__(self, arrays: tuple[Array, ...], versions: tuple[Version | None, ...]) -> None:
        self.arrays, self.versions = arrays, versions
        self.spent: dict[NodeSnapshot, Spent] = {}

    def is_spoilt(self, needs: _Needs, since: int) -> bool:
        """Whether something that is needed has been freed or overwritten."""
        if self.spent and not needs.saving_nodes.isdisjoint(self.spent):
            return True
        versions = [self.versions[i] for i in needs.sources] if process.last_write > since else ()
        return any(each is not None and each.written_at > since for each in versions)


class CompiledOp(Op):
    irregular = differentiable = checks_saved = True
    input_names = param_names = rules = ()
    rest = None
    _is_guarded_by_type = True  # it never changes, and has a compiled function to itself

    def __init__(
        self,
        inputs: list[NodeSnapshot],
        nodes: list[NodeSnapshot],
        roots: list[NodeSnapshot],
        compile: Callable[[Callable[..., Any]], Callable[..., Any]],
    ) -> None:
        self._inputs, self._nodes, self._roots, self._compile = inputs, nodes, roots, compile
        self.name, self.node_name, self._variants = "compiled", "CompiledFunctionBackward", {}
        if len(roots) == 1 and roots[0].op is not None:
            self.node_name = roots[0].op.node_name
        # As arguments of the compiled sweep, these have what they read guarded.
        self._rules = tuple(n.op._backward for n in nodes if isinstance(n.op, FunctionOp))
        self._known_needs: dict[tuple[tuple[bool, ...], tuple[bool, ...]], _Needs] = {}
        self._all = self._needs((True,) * len(roots), (True,) * len(inputs)).saving_nodes

    @functools.cached_property
    def _compiled(self) -> Callable[..., list[Tensor | None]]:
        return self._compile(_sweep_in_replay)

    def attach(
        self,
        outputs: tuple[Tensor, ...],
        edges: tuple[Edge, ...],
        arrays: tuple[Array, ...],
        versions: tuple[Version | None, ...],
    ) -> None:
        is_single = len(outputs) == 1
        shape = self._roots[0].shape if is_single else ()
        node = new_node(self, edges, (_SavedArrays(arrays, versions), None), (), shape)
        node.site = self._roots[0].site or node.site
        for number, output in enumerate(outputs):
            set_history(output, node if is_single else self._named_output(node, number))

    def _named_output(self, node: Node, number: int) -> Node:
        """An output node would show as `node`, and not under the name that it has eagerly."""
        root = self._roots[number]
        op = engine_ops.alias_op.shown_as(self.node_name if root.op is None else root.op.node_name)
        named = new_node(op, (new_output_node(node, number, root.shape),), (), (), root.shape)
        named.site = root.site or named.site
        return named

    def output_count(self, node: Node) -> int:
        return len(self._roots)

    def edges_behind_output(self, node: Node, number: int) -> Sequence[Any]:
        return list(compress(node.edges, self._inputs_behind[number]))

    @functools.cached_property
    def _inputs_behind(self) -> list[list[bool]]:
        """For each output, which inputs its eager graph leads to."""
        reached = [_reached([root], self._nodes) for root in self._roots]
        return [[each in found for each in self._inputs] for found in reached]

    def check_ahead(self, node: Node, sweep: Sweep) -> None:
        saved: _SavedArrays = node.saved[0]  # type: ignore[index]
        wanted = tuple([edge in sweep.needed for edge in node.edges])
        seeded = (True,) * len(self._roots)
        if not saved.is_spoilt(self._needs(seeded, wanted), node.time):
            return
        if len(self._roots) > 1:
            outputs = [x for x in sweep.nodes if x.op.is_output_node and x.edges[:1] == (node,)]
            numbers = {each.params[0] for each in outputs}
            seeded = tuple([number in numbers for number in range(len(self._roots))])
        self._new_sweep(self._restored(node, is_spoilt=True), seeded, wanted)

    def vjp_all(self, node: Node, v: Value, wanted: list[bool], on_tensors: bool) -> list[Value]:
        saved: _SavedArrays = node.saved[0]  # type: ignore[index]
        seeds = output_gradients(v, len(self._roots), on_tensors)
        needs = saved.needs = self._needs(tuple([s is not None for s in seeds]), tuple(wanted))
        is_spoilt = saved.is_spoilt(needs, node.time)
        if on_tensors or is_spoilt:
            nodes = self._restored(node, is_spoilt)
            found = self.sweep(nodes, seeds, wanted)
            if thread.grad_depth != NO_GRAD:
                self._join(nodes, node)
        else:
            sources = tuple(map(wrap, saved.arrays))
            found = self._compiled(self, sources, seeds, tuple(wanted), self._rules)
        return [None if each is None else held_gradient(each, on_tensors) for each in found]

    def _restored(self, node: Node, is_spoilt: bool) -> Nodes:
        saved: _SavedArrays = node.saved[0]  # type: ignore[index]
        sources = tuple(map(wrap, saved.arrays))
        for source, version in zip(sources, saved.versions, strict=True):
            set_version(source, version)
        nodes = self.build(sources, saved.spent)
        for each in nodes.values() if is_spoilt else ():
            _note_writes_since(node.time, each)
        return nodes

    def release(self, node: Node, origin: tuple[Site, int]) -> None:
        """As in the eager graph, a sweep frees only the nodes that it ran."""
        saved: _SavedArrays = node.saved[0]  # type: ignore[index]
        ran = saved.needs.saving_nodes
        if self._all and (len(ran) == len(self._all) or self._all <= ran | saved.spent.keys()):
            super().release(node, origin)
        else:
            saved.spent |= dict.fromkeys(ran, origin)
            if ran:
                process.last_write = tick()  # or later sweeps would not check the node ahead

    def _needs(self, seeded: tuple[bool, ...], wanted: tuple[bool, ...]) -> _Needs:
        if (seeded, wanted) not in self._known_needs:
            needed = set(compress(self._inputs, wanted))
            for node in self._nodes:
                if not needed.isdisjoint(node.sources):
                    needed.add(node)
            running = [node for node in self._nodes if node in needed]
            reached = _reached(compress(self._roots, seeded), running)
            saving = frozenset(node for node in needed if node.saved and node in reached)
            views = [each for node in saving for each in node.saved if type(each) is SavedView]
            self._known_needs[seeded, wanted] = _Needs(saving, frozenset(v.source for v in views))
        return self._known_needs[seeded, wanted]

    def build(self, sources: Sequence[Tensor], spent: dict[NodeSnapshot, Spent]) -> Nodes:
        """The graph, with a dead end for each input."""
        nodes = {x: new_node(engine_ops.alias_op, (), (), (), x.shape) for x in self._inputs}

        def restore(kept: Any) -> Any:
            if type(kept) is not SavedView:
                return kept
            tensor = apply(as_strided, (sources[kept.source],), (kept.geometry,))
            forget_base(tensor)
            if kept.history is not None:
                set_history(tensor, nodes[kept.history])
            return tensor

        for each in self._nodes:
            snapshot = replace(each, spent=spent[each]) if each in spent else each
            edges = [None if source is None else nodes[source] for source in each.sources]
            node = nodes[each] = snapshot.rebuild(edges, restore)
            if isinstance(node.op, FunctionOp):
                node.op = node.op.with_context(tree_map(restore, vars(node.op._ctx)))
        return nodes

    def sweep(
        self, nodes: Nodes, seeds: Sequence[Tensor | None], wanted: Sequence[bool]
    ) -> list[Tensor | None]:
        sweep = self._new_sweep(nodes, [seed is not None for seed in seeds], wanted)
        given = [seed for seed in seeds if seed is not None]
        found = sweep.run(given, create_graph=thread.grad_depth != NO_GRAD, on_tensors=True)
        return [found.get(nodes[each]) for each in self._inputs]

    def _new_sweep(self, nodes: Nodes, seeded: Sequence[bool], wanted: Sequence[bool]) -> Sweep:
        """Making it checks the saved values."""
        roots = [nodes[each] for each in compress(self._roots, seeded)]
        return Sweep(roots, {nodes[each] for each in compress(self._inputs, wanted)})

    def _join(self, nodes: Nodes, own: Node) -> None:
        """Gradients with a history lead into `nodes`, which must lead on into the user's graph."""
        for each, edge in zip(self._inputs, own.edges, strict=True):
            nodes[each].edges = (edge,)
        for number, root in enumerate(self._roots):
            node = nodes[root]
            output = own if len(self._roots) == 1 else new_output_node(own, number, node.shape)
            if output is not own:
                output.time = own.time + 1
            node.op, node.edges, node.saved, node.params = engine_ops.alias_op, (output,), (), ()


def _note_writes_since(time: int, node: Node) -> None:
    """A rebuilt node is newer than the writes that have spoilt what it saved."""
    own_time, node.time = node.time, time
    why, node.time = why_spent(node), own_time
    if isinstance(why, str) and isinstance(node.op, FunctionOp):
        node.op.overwritten = why
    elif why is not None:
        node.saved, node.freed_by = None, why


def _reached(roots: Iterable[NodeSnapshot], nodes: list[NodeSnapshot]) -> set[NodeSnapshot | None]:
    """The roots and what lies behind them, by way of `nodes`, which are oldest first."""
    reached: set[NodeSnapshot | None] = set(roots)
    for node in reversed(nodes):
        if node in reached:
            reached.update(node.sources)
    return reached


def _sweep_in_replay(
    op: CompiledOp,
    sources: tuple[Tensor, ...],
    seeds: tuple[Tensor | None, ...],
    wanted: tuple[bool, ...],
    rules: tuple[Callable[..., Any], ...],
) -> list[Tensor | None]:
    return op.sweep(op.build(sources, {}), seeds, wanted)
