"""The node that a replay leaves behind for results that still need a backward pass.

It stands for a part of the recorded autograd graph, kept as a template. A sweep that reaches it
builds that part over the call's saved values, and sweeps it. That is itself a compiled function,
so from its second use on it is native code.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from wengert._core.dispatch import apply
from wengert._core.engine_ops import engine_ops
from wengert._core.node import Edge, Node, new_node, set_history
from wengert._core.op import Op, Value
from wengert._core.shapes import Array, Shape
from wengert._core.source_location import Site
from wengert._core.state import NO_GRAD, process, thread
from wengert._core.sweep import Sweep, held_gradient
from wengert._core.tensor import Tensor, Version, wrap
from wengert._core.views import ViewGeometry
from wengert._prims.shape.as_strided import as_strided
from wengert._support.pytree import tree_map
from wengert.autograd._custom.context import FunctionCtx
from wengert.autograd._multi_output import new_output_node, output_gradients

Origin = tuple[Site, int]  # where and when a sweep began


@dataclass(frozen=True)
class Slot:
    """A saved tensor: a window on one of a call's arrays, and the number of its history."""

    source: int
    geometry: ViewGeometry
    history: int | None


class Step(NamedTuple):
    """A node. Edges count the template's inputs first, and then its steps."""

    op: Op
    edges: tuple[int | None, ...]
    saved: tuple[Any, ...] | None
    params: tuple[Any, ...]
    shape: Shape
    site: Site
    freed_by: Origin | str | None
    context: dict[str, Any] | None  # of an `autograd.Function`


class _Plan(NamedTuple):
    """What one kind of sweep uses."""

    saving_steps: frozenset[int]
    sources: frozenset[int]


class _Call:
    """What one replay saved."""

    __slots__ = ("arrays", "plan", "spent", "versions")
    plan: _Plan  # of the sweep in progress

    def __init__(self, arrays: tuple[Array, ...], versions: tuple[Version | None, ...]) -> None:
        self.arrays, self.versions = arrays, versions
        self.spent: dict[int, Origin] = {}


class Template(Op):
    irregular = differentiable = True
    input_names = param_names = rules = ()
    rest = None
    _guarded_parts = ()  # it never changes

    def __init__(
        self,
        input_shapes: list[Shape],
        steps: list[Step],
        roots: list[int],
        compile: Callable[[Callable[..., Any]], Callable[..., Any]],
    ) -> None:
        self._input_shapes, self._steps, self._roots = input_shapes, steps, roots
        self._last = [steps[root - len(input_shapes)] for root in roots]
        self.name, self._variants = "compiled", {}
        is_single = len(roots) == 1
        self.node_name = self._last[0].op.node_name if is_single else "CompiledFunctionBackward"
        # As arguments of the compiled sweep, these have what they read guarded.
        self._rules = tuple(vars(s.op)["_backward"] for s in steps if s.context is not None)
        self._plans: dict[tuple[tuple[bool, ...], tuple[bool, ...]], _Plan] = {}
        self._all = self._plan((True,) * len(roots), (True,) * len(input_shapes)).saving_steps
        self._compile = compile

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
        shape = self._last[0].shape if is_single else ()
        node = new_node(self, edges, (_Call(arrays, versions), None), (), shape)
        node.site = self._last[0].site
        for number, output in enumerate(outputs):
            history = node if is_single else new_output_node(node, number, self._last[number].shape)
            set_history(output, history)

    def output_count(self, node: Node) -> int:
        return len(self._roots)

    def vjp_all(self, node: Node, v: Value, wanted: list[bool], on_tensors: bool) -> list[Value]:
        call: _Call = node.saved[0]  # type: ignore[index]
        seeds = output_gradients(v, len(self._roots), on_tensors)
        plan = call.plan = self._plan(tuple([s is not None for s in seeds]), tuple(wanted))
        versions = (
            [call.versions[i] for i in plan.sources] if process.last_write > node.time else ()
        )
        is_spoilt = any(each is not None and each.written_at > node.time for each in versions)
        sources = tuple(map(wrap, call.arrays))
        if on_tensors or is_spoilt or not plan.saving_steps.isdisjoint(call.spent):
            for source, version in zip(sources, call.versions, strict=True):
                source._writes = version
            nodes = self.build(sources, call.spent)
            for each in nodes if is_spoilt else ():
                each.time = node.time  # so that the sweep says what was overwritten, and where
            found = self.sweep(nodes, seeds, wanted)
            if thread.grad_depth != NO_GRAD:
                self._join(nodes, node)
        else:
            found = self._compiled(self, sources, seeds, tuple(wanted), self._rules)
        return [None if each is None else held_gradient(each, on_tensors) for each in found]

    def release(self, node: Node, origin: Origin) -> None:
        """As in the eager graph, a sweep frees only the steps that it ran."""
        call: _Call = node.saved[0]  # type: ignore[index]
        ran = call.plan.saving_steps
        if self._all and (len(ran) == len(self._all) or self._all <= ran | call.spent.keys()):
            super().release(node, origin)
        else:
            call.spent |= dict.fromkeys(ran, origin)

    def _plan(self, seeded: tuple[bool, ...], wanted: tuple[bool, ...]) -> _Plan:
        if (seeded, wanted) not in self._plans:
            needed = list(wanted)
            for step in self._steps:
                needed.append(any(edge is not None and needed[edge] for edge in step.edges))
            reached: set[int | None] = {r for r, s in zip(self._roots, seeded, strict=True) if s}
            saving = {}
            for number, step in reversed(list(enumerate(self._steps, len(wanted)))):
                if number in reached and needed[number]:
                    reached.update(step.edges)
                    if step.saved:
                        saving[number] = step.saved
            slots = [slot for saved in saving.values() for slot in saved if type(slot) is Slot]
            plan = _Plan(frozenset(saving), frozenset(slot.source for slot in slots))
            self._plans[seeded, wanted] = plan
        return self._plans[seeded, wanted]

    def build(self, sources: Sequence[Tensor], spent: dict[int, Origin]) -> list[Node]:
        """The graph, with a dead end for each input."""
        nodes = [new_node(engine_ops.alias_op, (), (), (), shape) for shape in self._input_shapes]

        def filled(slot: Any) -> Any:
            if type(slot) is not Slot:
                return slot
            tensor = apply(as_strided, (sources[slot.source],), (slot.geometry,))
            tensor._view = None
            if slot.history is not None:
                set_history(tensor, nodes[slot.history])
            return tensor

        for number, step in enumerate(self._steps, len(nodes)):
            op, freed_by = step.op, step.freed_by or spent.get(number)
            if step.context is not None:
                op, ctx = copy.copy(op), FunctionCtx()
                vars(ctx).update(tree_map(filled, step.context))
                vars(op)["_ctx"] = ctx
            edges = tuple([None if edge is None else nodes[edge] for edge in step.edges])
            saved = None if freed_by else tuple(map(filled, step.saved or ()))
            nodes.append(new_node(op, edges, saved, step.params, step.shape))
            nodes[-1].site = step.site
            if freed_by:
                nodes[-1].freed_by = freed_by
        return nodes

    def sweep(
        self, nodes: list[Node], seeds: Sequence[Tensor | None], wanted: Sequence[bool]
    ) -> list[Tensor | None]:
        inputs = nodes[: len(wanted)]
        roots = [nodes[r] for r, seed in zip(self._roots, seeds, strict=True) if seed is not None]
        sweep = Sweep(roots, {node for node, wish in zip(inputs, wanted, strict=True) if wish})
        given = [seed for seed in seeds if seed is not None]
        found = sweep.run(given, create_graph=thread.grad_depth != NO_GRAD, on_tensors=True)
        return [found.get(node) for node in inputs]

    def _join(self, nodes: list[Node], multi_output: Node) -> None:
        """Gradients with a history lead into `nodes`, which must lead on into the user's graph."""
        for node, edge in zip(nodes, multi_output.edges, strict=False):
            node.edges = (edge,)
        for number, root in enumerate(self._roots):
            node = nodes[root]
            output = (
                multi_output
                if len(self._roots) == 1
                else new_output_node(multi_output, number, node.shape)
            )
            if output is not multi_output:
                output.time = multi_output.time + 1
            node.op, node.edges, node.saved, node.params = engine_ops.alias_op, (output,), (), ()


def _sweep_in_replay(
    template: Template,
    sources: tuple[Tensor, ...],
    seeds: tuple[Tensor | None, ...],
    wanted: tuple[bool, ...],
    rules: tuple[Callable[..., Any], ...],
) -> list[Tensor | None]:
    return template.sweep(template.build(sources, {}), seeds, wanted)
