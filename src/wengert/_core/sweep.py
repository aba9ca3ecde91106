"""The reverse sweep: vector-Jacobian products along a graph, from outputs to inputs."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np

from wengert._core import graph_errors
from wengert._core.eager_kernels import LARGE
from wengert._core.engine_ops import SparseCotangent, engine_ops, pass_on
from wengert._core.forward_mode import set_tangent
from wengert._core.node import Edge, Node, hooked_siblings, new_node
from wengert._core.observers import Observer
from wengert._core.recorder import call_back
from wengert._core.saved_tensors import PackedTensor
from wengert._core.shapes import Shape
from wengert._core.source_location import user_site
from wengert._core.state import NO_GRAD, process, quiet, thread, tick
from wengert._core.tensor import Tensor, alias, wrap
from wengert._core.writes import has_levels_of

_by_time = operator.attrgetter("time")
_ARRAY = np.ndarray
_OURS = ("builtins", "numpy", "wengert")


class SweepHook:
    """An entry among a tensor's hooks that lets the gradient pass, and needs to know the sweep."""

    def hear(self, sweep: Sweep, edge: Edge, gradient: Tensor | None) -> None:
        raise NotImplementedError


class Sweep:
    """One pass over the graph behind `roots`. Making it checks the graph, and changes nothing.

    It yields gradients for `wanted`, or else for all leaves, and for retained tensors on the way.

    Inside, a complex gradient is held conjugated. The rule of a holomorphic op then multiplies by
    the plain derivative, as it does for a tangent.
    """

    has_gaps = False  # whether a rule gave None

    def __init__(self, roots: Sequence[Edge], wanted: Collection[Edge] | None) -> None:
        self.roots = roots
        self.wanted = wanted
        self.nodes, self.needed, ends, suspects = _reachable(roots)
        # Mostly, every path ends at a wanted leaf.
        if wanted is not None and not ends.issubset(wanted):
            self._keep_paths_to(wanted)
            suspects = self.nodes if suspects else suspects
        for node in sorted(suspects, key=_by_time, reverse=True) if suspects else ():
            self._check(node)
        # Gradients summed so far, and the edges whose buffer nothing else refers to.
        self.pending: dict[Any, Any] = {}
        self.owned: set[Any] = set()
        self.on_tensors = False
        self.retained: list[Node] = []  # those that ran and whose tensor asked for `retain_grad`

    # Only sweeps with hooks need these three.

    @functools.cached_property
    def delivered(self) -> dict[Any, Tensor]:
        return {}

    @functools.cached_property
    def hooks_run(self) -> set[int]:
        """The ids of their tables."""
        return set()

    @functools.cached_property
    def hook_states(self) -> dict[SweepHook, Any]:
        return {}

    def _check(self, node: Node) -> None:
        if node.saved is None or not node.op.checks_saved:
            check_saved(node, self.nodes)
        else:
            node.op.check_ahead(node, self)

    def _keep_paths_to(self, wanted: Collection[Edge]) -> None:
        needed = self.needed = self.needed.intersection(wanted)
        running = []
        for node in reversed(self.nodes):
            edges: Any = node.edges
            if node.op.is_output_node and edges:  # a replay leaves a spent one with none
                edges = edges[0].op.edges_behind_output(edges[0], *node.params)
            if not needed.isdisjoint(edges):
                needed.add(node)
                running.append(node)
        self.nodes = running[::-1]

    def run(
        self,
        seeds: Sequence[Any],
        *,
        retain_graph: bool | None = True,
        create_graph: bool = False,
        on_tensors: bool = False,
        deliver: Callable[[dict[Any, Tensor], bool], None] | None = None,
    ) -> dict[Any, Tensor]:
        """Gradients by edge, each in memory of its own unless a graph is created.

        The seeds are Tensors if `on_tensors`, and otherwise bare values: the fast path, which
        observers do not see. Hooks may look at `.grad`, so before one runs, the gradients that are
        complete go to `deliver(gradients, create_graph)` and are left out of the result.
        """
        if process.on_training is not None:
            process.on_training(self.needed)
        self.on_tensors, self.create_graph, self.deliver = on_tensors, create_graph, deliver
        observers = thread.observers if on_tensors else ()
        if observers:
            for observer in observers:
                observer.will_sweep(self.nodes)
        retain = create_graph if retain_graph is None else retain_graph
        outer = thread.grad_depth
        thread.grad_depth = thread.grad_floor if create_graph else NO_GRAD
        done = None
        try:
            found = quiet().run(self._propagate, seeds, retain, observers)
            if self.has_gaps or hooked_siblings:
                self._run_hooks_without_gradient()
            done = self._as_results(found)
            if observers:
                done = self.delivered | found
        finally:
            thread.grad_depth = outer
            if observers:
                _tell_swept(observers, done)
        return found

    def _as_results(self, found: dict[Any, Any]) -> dict[Any, Tensor]:
        for edge, value in found.items():
            if self.on_tensors:
                found[edge] = conjugated(value if self.create_graph else engine_ops.copy(value))
            elif value.dtype.kind == "c":
                found[edge] = wrap(np.conj(value))
            elif type(value) is np.ndarray and edge not in self.owned:
                found[edge] = wrap(np.array(value, order="C"))
            else:
                found[edge] = wrap(value)
        return found

    def _propagate(
        self, seeds: Sequence[Any], retain_graph: bool, observers: Sequence[Observer]
    ) -> dict[Any, Any]:
        pending, owned, needed, wanted = self.pending, self.owned, self.needed, self.wanted
        on_tensors, started = self.on_tensors, process.last_write
        found: dict[Any, Any] = {}
        origin = user_site(3), tick()
        for position, root in enumerate(self.roots):
            if root in needed:
                self._add(root, conjugated(seeds[position]))

        for node in self.nodes:
            v = pending.pop(node, None)
            if v is None:  # all that reached it stayed sparse and went on, or a rule gave None
                if not node.op.runs_without_gradient:
                    continue
            elif node.grad_hooks is not None:
                v = self._at_hooked_node(node, v, found)
            elif wanted is not None and node in wanted:
                found[node] = v
                owned.discard(node)

            saved, op = node.saved, node.op
            if saved is None or (saved and process.last_write != started):
                self._check(node)  # a hook or another thread has been at work
            if op.irregular:
                self._irregular_vjp(node, v, observers)
                if saved and not retain_graph:
                    op.release(node, origin)
                continue
            values: Any = node.params
            size = v.size if type(v) is _ARRAY else 0
            if saved:
                if on_tensors:
                    values = rule_values(node, True)
                else:
                    if process.packs_saved and len(saved) == 3 and type(saved[1]) is PackedTensor:
                        saved = saved[0], saved[1].unpacked(), saved[2]  # see `pack_operands`
                    bare = []  # a comprehension would cost a call
                    for x in saved:
                        if x is not None and isinstance(x, Tensor):
                            x = x._data
                            if type(x) is _ARRAY:
                                if x.ndim:
                                    size += x.size
                                elif type(v) is not _ARRAY:
                                    x = x[()]  # scalars are far quicker among themselves
                        bare.append(x)
                    if values:
                        bare += values
                    values = bare

            position, vjps = -1, op.vjps
            for edge in node.edges:
                position += 1
                if edge is None or edge not in needed:
                    continue
                is_leaf = type(edge) is not Node and isinstance(edge, Tensor)
                shape = edge._data.shape if is_leaf else edge.shape  # type: ignore[union-attr]
                vjp = vjps[position]
                if size > LARGE and not op.is_view and (vjp is not pass_on or shape != v.shape):
                    vjp = op.vjp_on_large
                part = v if vjp is pass_on else vjp(v, values, position, shape)
                if observers:
                    for observer in observers:
                        observer.vjp_computed(node, position, v, part)
                if type(part) is SparseCotangent:
                    self._add_sparse(edge, part, shape)
                    continue
                if part.shape != shape:
                    part = engine_ops.sum_to_shape(part, shape)
                # An array that a rule has just made is the sweep's to add to.
                if edge not in pending:
                    pending[edge] = part
                    if is_leaf and part is not v and type(part) is _ARRAY and part.base is None:
                        owned.add(edge)
                elif type(part) is not _ARRAY and not on_tensors and edge not in owned:
                    pending[edge] = pending[edge] + part
                elif edge in owned or on_tensors or part is v or part.base is not None:
                    self._add(edge, part)
                else:
                    part += pending[edge]
                    pending[edge] = part
                    owned.add(edge)
            if saved and not retain_graph:
                node.saved = None
                node.freed_by = origin

        for edge, v in pending.items():  # leaves, and wanted nodes with nothing needed behind them
            if isinstance(edge, Tensor):
                v = self._run_hooks(edge, edge._hooks, v) if edge._hooks else v
            elif edge.grad_hooks is not None:
                v = self._run_hooks(edge, edge.grad_hooks.hooks, v)
                if edge.grad_hooks.retainer is not None:
                    self.retained.append(edge)
            found[edge] = v
        return found

    def _add(self, edge: Any, part: Any) -> None:
        total = self.pending.get(edge)
        if total is None:
            self.pending[edge] = part
        elif type(total) is np.ndarray and edge in self.owned:
            total += part
        else:
            self.pending[edge] = total + part
            self.owned.add(edge)

    def _add_sparse(self, edge: Any, sparse: SparseCotangent, shape: Shape) -> None:
        stays_sparse = isinstance(edge, Node) and edge.op.is_view and edge.grad_hooks is None
        if stays_sparse and edge not in (self.wanted or ()):
            passed = edge.op.sparse_vjp(sparse, *edge.params)
            if passed is not None:
                self._add_sparse(edge.edges[0], passed, shape_of(edge.edges[0]))
                return
        total = self.pending.get(edge)
        if total is None:
            buffer = engine_ops.zeros(sparse.value, shape)
        elif self.on_tensors and not has_levels_of(total, sparse.value):
            buffer = total + engine_ops.zeros(sparse.value, ())  # a copy that has them
        else:
            buffer = self._own(edge, total)
        self.pending[edge] = sparse.add(buffer, sparse.value)
        self.owned.add(edge)

    def _own(self, edge: Any, value: Any) -> Any:
        if edge in self.owned and not isinstance(value, np.generic):
            return value
        return engine_ops.copy(value)

    def _irregular_vjp(self, node: Node, v: Any, observers: Sequence[Observer]) -> None:
        op, edges = node.op, node.edges
        wanted = [edge in self.needed for edge in edges]
        parts = None if op.vjp_all is None else op.vjp_all(node, v, wanted, self.on_tensors)
        values = rule_values(node, self.on_tensors) if parts is None else ()
        for position in reversed(range(len(edges))):
            if not wanted[position]:
                continue
            edge = edges[position]
            shape = shape_of(edge)
            if parts is None:
                vector = v if position else self._own(node, v)
                part = op.vjps[position](vector, values, position, shape)
            elif (part := parts[position]) is None:
                self.has_gaps = True
                continue
            for observer in observers:
                observer.vjp_computed(node, position, v, part)
            self._add(edge, part if part.shape == shape else engine_ops.sum_to_shape(part, shape))
            if parts is None and not position:
                self.owned.add(edge)

    def _at_hooked_node(self, node: Node, v: Any, found: dict[Any, Any]) -> Any:
        assert node.grad_hooks is not None
        if self.deliver is not None:
            self._deliver_leaves_before(node)
        v = self._run_hooks(node, node.grad_hooks.hooks, v)
        is_retained = node.grad_hooks.retainer is not None
        if is_retained and self.deliver is not None:
            self._deliver_now(node, v)
        elif is_retained or node in (self.wanted or ()):
            found[node] = v
            if is_retained:
                self.retained.append(node)
        return v

    @functools.cached_property
    def _open_leaves(self) -> list[tuple[Tensor, int]]:
        """Each leaf with the time of the oldest node that adds to it, the newest last."""
        uses = {e: node.time for node in self.nodes for e in node.edges if isinstance(e, Tensor)}
        return sorted(uses.items(), key=operator.itemgetter(1))

    def _deliver_leaves_before(self, node: Node) -> None:
        while self._open_leaves and self._open_leaves[-1][1] > node.time:
            leaf, _ = self._open_leaves.pop()
            if (v := self.pending.pop(leaf, None)) is not None:
                self._deliver_now(leaf, self._run_hooks(leaf, leaf._hooks, v) if leaf._hooks else v)

    def _deliver_now(self, edge: Edge, v: Any) -> None:
        assert self.deliver is not None
        gradient = self._as_results({edge: v})
        self.delivered.update(gradient)
        self.deliver(gradient, self.create_graph)

    def _run_hooks_without_gradient(self) -> None:
        """As in PyTorch, they get None. One that cannot take that has nothing to do."""
        tables: list[tuple[Any, Any]] = []  # each with its edge, if the sweep reached that
        for edge in sorted(self.needed, key=lambda edge: -getattr(edge, "time", 0)):
            if isinstance(edge, Tensor):
                tables.append((edge._hooks, edge))
            elif (siblings := getattr(edge, "siblings", None)) is not None:
                tables += [(hooks, None) for hooks in siblings.hooks]
            if isinstance(edge, Node) and edge.grad_hooks is not None:
                tables.append((edge.grad_hooks.hooks, edge))
        edges = {id(hooks): edge for hooks, edge in tables if edge is not None}
        for key, hooks in {id(hooks): hooks for hooks, _ in tables if hooks}.items():
            for hook in () if key in self.hooks_run else list(hooks.values()):
                if not isinstance(hook, SweepHook):
                    with contextlib.suppress(TypeError, AttributeError):
                        call_back(hook, None)
                elif key in edges:
                    hook.hear(self, edges[key], None)

    def _run_hooks(self, edge: Any, hooks: dict[int, Any], v: Any) -> Any:
        self.owned.discard(edge)
        self.hooks_run.add(id(hooks))
        for hook in list(hooks.values()):
            seen = shown_gradient(v, self.on_tensors)
            if isinstance(hook, SweepHook):
                hook.hear(self, edge, seen)
                continue
            replacement = call_back(hook, seen)
            if replacement is None:
                replacement = seen
            check_hook_result(replacement, seen)
            v = held_gradient(replacement, self.on_tensors)
        return v


def _tell_swept(observers: Sequence[Observer], found: dict[Any, Any] | None) -> None:
    """Each observer is told, even if another raises."""
    try:
        observers[0].swept(found)
    finally:
        if len(observers) > 1:
            _tell_swept(observers[1:], found)


def conjugated(value: Any) -> Any:
    dtype = value.dtype
    is_complex = dtype.kind == "c" if isinstance(dtype, np.dtype) else dtype.is_complex
    return engine_ops.conj(value) if is_complex else value


def shown_gradient(v: Any, on_tensors: bool) -> Tensor:
    """A gradient of the sweep's, for the user's code."""
    return conjugated(v) if on_tensors else wrap(conjugated(np.array(v)))


def held_gradient(gradient: Tensor, on_tensors: bool) -> Any:
    """A gradient of the user's, for the sweep."""
    return conjugated(gradient if on_tensors else gradient._data)


def rule_values(node: Node, on_tensors: bool) -> Sequence[Any]:
    """What the node's rules read: saved inputs and output, if any, and then params."""
    if not node.saved:
        return node.params
    if not on_tensors:
        return [x._data if isinstance(x, Tensor) else x for x in node.saved] + [*node.params]
    *inputs, output = node.saved
    return [
        *map(restored, inputs),
        None if output is None else with_history(output, node),
        *node.params,
    ]


def restored(value: Any) -> Any:
    """A saved value as a tensor with its history, even if a hook has packed it."""
    if type(value) is not PackedTensor:
        return value
    node = value._node
    if value._leaf is not None:
        node = new_node(engine_ops.alias_op, (value._leaf,), (), (), value._shape)
    return with_history(value, node)


def with_history(saved: Tensor, node: Node | None) -> Tensor:
    tensor = saved.unpacked() if type(saved) is PackedTensor else alias(saved)
    tensor._node, tensor._requires_grad = node, node is not None
    set_tangent(tensor, saved._tangent)
    return tensor


def shape_of(edge: Any) -> Shape:
    return edge._shape if isinstance(edge, Tensor) else edge.shape


def _reachable(roots: Iterable[Edge]) -> tuple[list[Node], set[Any], set[Any], list[Node]]:
    """The nodes behind `roots`, each before those it was made from; all edges on the way; the
    leaves, with None if a path ends short of one; and the nodes whose saved values need a check."""
    seen: set[Any] = set()
    nodes: list[Node] = []
    ends: set[Any] = set()
    suspects, last_write = [], process.last_write
    for root in roots:
        if root not in seen:
            seen.add(root)
            if isinstance(root, Node):
                nodes.append(root)
            else:
                ends.add(root)
    for node in nodes:  # grows as it goes
        if node.saved is None or (node.time < last_write and node.saved):
            suspects.append(node)
        is_end = True
        for edge in node.edges:
            if edge is None:
                continue
            is_end = False
            if edge not in seen:
                seen.add(edge)
                if type(edge) is Node or not isinstance(edge, Tensor):
                    nodes.append(edge)
                else:
                    ends.add(edge)
        if is_end:
            ends.add(None)
    nodes.sort(key=_by_time, reverse=True)
    return nodes, seen, ends, suspects


def check_saved(node: Node, nodes: Sequence[Node]) -> None:
    if node.saved is None:
        raise graph_errors.freed(node, nodes)
    for position, value in enumerate(node.saved):
        if isinstance(value, Tensor) and value._writes and is_overwritten(node, position):
            raise graph_errors.overwritten(node, position, value, value._writes)


def is_overwritten(node: Node, position: int) -> bool:
    """For a saved tensor. The write that made an in-place op's output does not count."""
    assert node.saved is not None
    version, is_output = node.saved[position]._writes, position == len(node.saved) - 1
    return version is not None and version.written_at > node.time + is_output


def check_hook_result(result: object, given: Tensor) -> None:
    if not isinstance(result, Tensor):
        raise TypeError(f"a hook must return a Tensor or None, not {type(result).__name__}")
    if result._shape != given._shape or result.dtype is not given.dtype:
        raise RuntimeError(
            f"hook has changed the size or type of a gradient, from {list(given._shape)} "
            f"{given.dtype} to {list(result._shape)} {result.dtype}"
        )
