"""Giving a solution of `conditions(z) = 0` the derivatives of the implicit function theorem.

The conditions are evaluated at the solution, and the engine's own records show what they depend on.
So nothing is declared, and the user's function is never called again later. A derivative solves a
linear equation, which gets its own derivatives in the same way, and so on to any order.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from wengert._core.forward_mode import set_tangent
from wengert._core.grad_mode import is_grad_enabled
from wengert._core.levels import BatchLevel, Level, TangentLevel, current
from wengert._core.node import Edge, Node, edges_behind, new_node, set_history
from wengert._core.op import Op, Value
from wengert._core.recorder import cannot_replay
from wengert._core.shapes import Array
from wengert._core.state import has_modes, process, thread
from wengert._core.sweep import Sweep, held_gradient, shown_gradient
from wengert._core.tensor import Tensor, alias
from wengert._ops import tensor

Conditions = Callable[[Tensor], Tensor]
# Solves with the Jacobian of the conditions, or if True its transpose, along the last axis.
Solve = Callable[[Array, bool], Array]


def implicit(conditions: Conditions, z: Tensor, solve: Solve) -> Tensor:
    """The constant `z`, with a derivative at each level at which the conditions have one."""
    return _at_levels(conditions, z, solve, thread.levels)


def _at_levels(conditions: Conditions, z: Tensor, solve: Solve, levels: Sequence[Level]) -> Tensor:
    if not levels:
        return _below_levels(conditions, z, solve)
    *outer, level = levels

    def below(equations: Conditions, start: Tensor) -> Tensor:
        return _at_levels(equations, start, solve, outer)

    if isinstance(level, BatchLevel):
        if z._level is not level:
            return below(conditions, z)
        return level.wrap(below(lambda all: level.stacked(conditions(level.wrap(all))), z._data))
    primal = below(lambda at: level.unwrap(current(conditions(at))), z)
    if isinstance(level, TangentLevel):
        return _with_tangent(conditions, primal, solve, level, below)
    return _with_history(conditions, primal, solve, level)


def _below_levels(conditions: Conditions, z: Tensor, solve: Solve) -> Tensor:
    def with_history(equations: Conditions, start: Tensor) -> Tensor:
        return _with_history(equations, start, solve, None)

    primal = with_history(conditions, z)
    if process.dual_level is None or thread.tangents_muted:
        return primal
    # Once more, so that what the graph saves has its tangent, for forward over reverse.
    return with_history(conditions, _with_tangent(conditions, primal, solve, None, with_history))


def _solved(solve: Solve, right: Tensor, transposed: bool) -> Tensor:
    """A constant, which is batched where `right` is."""
    right = current(right)
    if (level := right._level) is None:
        return tensor(solve(right.numpy(force=True), transposed), dtype=right.dtype)
    found = _solved(solve, right._data, transposed)
    return level.wrap(found) if level.batch_axes else found


def _with_tangent(
    conditions: Conditions,
    primal: Tensor,
    solve: Solve,
    level: Level | None,
    below: Callable[[Conditions, Tensor], Tensor],
) -> Tensor:
    """The tangent is the one that leaves the conditions without any."""

    def dual(tangent: Tensor | None) -> Tensor:
        z = primal.clone() if level is None else level.wrap(primal)
        set_tangent(z, tangent)
        return z

    def drift(tangent: Tensor | None) -> Any:
        values = current(conditions(dual(tangent)))
        return values._tangent if values._level is level else None

    if (forcing := drift(None)) is None:
        return primal
    return dual(below(drift, _solved(solve, -forcing, False)))


def _with_history(conditions: Conditions, z: Tensor, solve: Solve, level: Level | None) -> Tensor:
    if thread.grad_depth > (0 if level is None else level.depth):
        return z

    def made_by(node: Node) -> Tensor:
        made = alias(z) if level is None else level.wrap(z)
        if level is None:
            set_tangent(made, z._tangent)
        set_history(made, node)
        return made

    unknown = new_node(_Implicit(None, solve), (), (), (), z._shape)
    values = current(conditions(made_by(unknown)))
    if values._level is not level or not values.requires_grad:
        return z
    graph = _Graph(values, unknown)
    if not graph.inputs:
        return z
    unknown.edges = graph.inputs
    return made_by(new_node(_Implicit(graph, solve), graph.inputs, (), (), z._shape))


class _Graph:
    """The nodes that one evaluation of the conditions made, and the older edges that they read."""

    def __init__(self, values: Tensor, unknown: Node) -> None:
        self.unknown, self.root = unknown, values._node or values
        found = edges_behind([self.root], lambda node: node.time <= unknown.time)
        self.saved = {e: e.saved for e in found if isinstance(e, Node) and e.time > unknown.time}
        self.inputs = tuple([e for e in found if e not in self.saved and e is not unknown])

    def vjp(self, seed: Tensor, wanted: Sequence[Edge]) -> dict[Edge, Tensor]:
        for node, saved in self.saved.items():
            node.saved = saved  # a sweep of higher order passes these nodes, and may free them
        create_graph = is_grad_enabled()
        on_tensors = create_graph or has_modes()
        seeds = [seed if on_tensors else seed._data]
        return _InnerSweep(self, wanted).run(
            seeds, create_graph=create_graph, on_tensors=on_tensors
        )


class _InnerSweep(Sweep):
    """It stops at the graph's inputs. Their history and their hooks are left to the outer sweep."""

    def __init__(self, graph: _Graph, wanted: Sequence[Edge]) -> None:
        super().__init__([], None)
        self.roots, self.wanted, self.needed = [graph.root], set(wanted), set(wanted)
        self.nodes = sorted(graph.saved, key=lambda node: -node.time)
        self._keep_paths_to(wanted)
        self._inputs = self.wanted
        for node in self.nodes:
            self._check(node)

    def _run_hooks(self, edge: Any, hooks: Any, v: Any) -> Any:
        return v if edge in self._inputs else super()._run_hooks(edge, hooks, v)


class _Implicit(Op):
    """The op of a solution's node. Its edges are the inputs of the graph of the conditions."""

    name, node_name = "implicit", "ImplicitBackward"
    irregular = differentiable = True
    input_names = param_names = rules = ()
    rest = None

    def __init__(self, graph: _Graph | None, solve: Solve) -> None:
        self._graph, self._solve, self._variants = graph, solve, {}

    def vjp_all(self, node: Node, v: Value, wanted: list[bool], on_tensors: bool) -> list[Value]:
        cannot_replay("it differentiates the solution of a solver")
        graph, solve, given = self._graph, self._solve, shown_gradient(v, on_tensors)
        if graph is None:
            raise RuntimeError(
                "this tensor was kept from inside the function of a solver, and has no derivative. "
                "Compute it again from the result's x."
            )
        if is_grad_enabled():
            # The gradients will depend on the solution through the node that the conditions saw.
            # That node gets the graph no sooner, since the two then form a reference cycle.
            graph.unknown.op = self

        def adjoint_conditions(adjoint: Tensor) -> Tensor:
            return graph.vjp(adjoint, [graph.unknown])[graph.unknown] + given

        adjoint = implicit(
            adjoint_conditions,
            _solved(solve, -given, True),
            lambda right, transposed: solve(right, not transposed),
        )
        found = graph.vjp(adjoint, [e for e, w in zip(graph.inputs, wanted, strict=True) if w])
        return [held_gradient(found[e], on_tensors) if e in found else None for e in graph.inputs]
