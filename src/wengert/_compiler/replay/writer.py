"""Writing the function that replays a segment: guards, one run of native code, then effects."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from wengert._compiler import ir
from wengert._compiler.capture.graph_builder import Block, retyping
from wengert._compiler.capture.recorder import Outside
from wengert._compiler.errors import Unsupported
from wengert._compiler.guards.live import Live
from wengert._compiler.lengths.outline import Outline
from wengert._compiler.python_source import any_two_same, listed
from wengert._compiler.replay import verify
from wengert._compiler.replay.objects import ObjectWriter, atomically
from wengert._compiler.replay.recording import GUARD_FAILURES, Request
from wengert._core.shapes import element_strides, strided_view
from wengert._core.state import process, tick
from wengert._core.tensor import Tensor, as_leaf, set_version, wrap
from wengert._core.views import make_view
from wengert._core.writes import replace_memory

if TYPE_CHECKING:
    from wengert._compiler.tracing.tracer import Tracer


class ReplayWriter:
    def __init__(self, tracer: Tracer, request: Request) -> None:
        self.request, recorder = request, tracer.recorder
        self.recorder, self.builder, self.source = recorder, recorder.builder, recorder.source
        self.constant = self.source.constant
        self.objects = ObjectWriter(tracer, self._tensor, self._number)
        self.is_break = False
        self.after: list[str] = []  # statements that follow a successful run
        self.links: list[str] = []  # of views to their bases, once those have their histories
        self.outputs: dict[str, ir.Value] = {}
        self.made: dict[int, str] = {}
        self.with_history: list[tuple[Tensor, str]] = []
        self.versions = {id(each.version): each.variable for each in recorder.outside.values()}
        # For a replay at other lengths: the numbers to change, and the views among its results.
        self.sizes: list[tuple[Any, ...]] = []
        self.views: list[ir.Value] = []
        self.has_fixed_sizes = not self.builder.has_run_scan
        self._arrays: dict[Block, str] = {}
        self._holders = {each.block: each.variable for each in recorder.outside.values()}

    def write(self, returned: str, is_entry: bool, is_break: bool) -> None:
        """`returned` is an expression from `objects`."""
        outside, objects = list(self.recorder.outside.values()), self.objects
        self.is_break = is_break
        objects.write_stores()
        # All expressions come first, for they may refer to a tensor as it was before its effects.
        effects = [line for each in outside for line in self._effects(each)]
        histories = self._histories()
        for block, gather in self.recorder.gathers.items():
            if block in self._holders:
                gather.restart()
        graph = self.builder.graph
        for block in self.builder.inputs:
            if block.written:
                graph.writes[block.position or 0] = self.builder.contents(block)
        is_native = bool(self.outputs or graph.writes or graph.checks or graph.fallible)
        self._guard_tensors(outside, is_native)
        self.recorder.state.finish()
        commit = [*self._count_writes(outside), *self.after, *histories, *self.links, *effects]
        commit += objects.lines
        if self.request.checks:
            is_whole = is_entry and not (is_break or objects.stores)
            seen = returned if is_whole else f"({listed(objects.computed)})"
            commit.append(f"return {seen}, {self._note_state(outside)}")
        elif is_break or objects.stores:
            commit = atomically([*commit, *objects.stores], returned, is_break, self.constant)
            commit.append("return result")
        else:
            commit.append(f"return {returned}")
        self._run(is_native, is_atomic=commit[-1] == "return result")
        self.source.body += commit
        self.source.namespace["own_sizes"] = self.sizes

    def outline(self) -> Outline | None:
        """What it takes to serve other lengths, if the recording could."""
        reads = self.recorder.size_reads
        if self.has_fixed_sizes or reads.is_full or self.recorder.specialization is not None:
            return None
        return Outline(self.builder.graph, self.views, tuple(self.sizes), self._draws(), reads)

    def _draws(self) -> list[int]:
        """The positions of the inputs that are random."""
        drawn = {name for name, _, _ in self.recorder.draws}
        return [n for n, block in enumerate(self.builder.inputs) if block.source in drawn]

    def close(self) -> None:
        """The two writers refer to each other, and hold the step's objects."""
        vars(self.objects).clear()
        vars(self).clear()

    def name_of(self, value: object) -> str | None:
        """Its variable, if it was there before the call or is among the results."""
        return self.recorder.state.name_of(value) or self.made.get(id(value))

    def holder_of(self, block: Block) -> tuple[str, str] | None:
        """If the user can reach this memory: the variables of its array and of a tensor on it."""
        if block not in self._holders:
            return None
        self.builder.contents(block)
        return block.source or self._arrays[block], self._holders[block]

    def output(self, value: ir.Value) -> str:
        """The variable of a fresh array, which the native code fills with `value`."""
        name = self.source.variable()
        self.outputs[name] = value
        return name

    def sized(self, numbers: tuple[Any, ...]) -> str:
        """An expression for a shape or a layout, which may depend on the length of a scan."""
        if not self.builder.has_run_scan:
            return str(numbers)
        self.sizes.append(numbers)
        return f"sizes[{len(self.sizes) - 1}]"

    def _let(self, expression: str) -> str:
        name = self.source.variable()
        self.after.append(f"{name} = {expression}")
        return name

    # Results

    def _value(self, tensor: Tensor | None) -> str:
        return self.objects.expression(tensor)

    def _number(self, number: Live) -> str:
        assert number._term is not None
        return self._let(f"{self.constant(type(number._value))}({self.output(number._term)})")

    def _array(self, tensor: Tensor) -> str:
        block, offset, _ = self.builder.place_of(tensor)
        array = tensor._memory()
        is_borrowed = block.original is not None and block not in self._arrays
        if is_borrowed and not self.objects.is_alone_in_memory(block.array):
            reason = "a tensor outlives its segment with the NumPy array that it shares"
            raise Unsupported(reason, "Use tensor(array)")
        memory = self.builder.contents(block)
        if block.source is not None:
            name, whole = block.source, array is block.array
        else:
            if block not in self._arrays:
                self._arrays[block] = self.output(memory)
            name = self._arrays[block]
            whole = array.shape == memory.shape and array.flags.c_contiguous and not offset
        if array.dtype != memory.dtype:
            self.has_fixed_sizes = True
            if block.source is not None and not block.array.flags.c_contiguous:
                name = f"{self.constant(strided_view)}({name}, {memory.shape}, (1,))"
            return f"{self.constant(retyping(block, array))}({name})"
        if whole:
            return name
        layout = array.shape, element_strides(array), offset
        self.views.append(ir.view(memory, *layout))
        return f"{self.constant(strided_view)}({name}, *{self.sized(layout)})"

    def _tensor(self, tensor: Tensor) -> str:
        tensor._sync()
        node = tensor._node
        if tensor._hooks or tensor._level is not None or tensor._tangent is not None:
            raise Unsupported(
                "a tensor that has hooks, or is part of a transform, outlives its segment",
                "Keep a detach() of it, and move prints and the like behind backward()",
            )
        kind = "" if type(tensor) is Tensor else f", {self.constant(type(tensor))}"
        name = self._let(f"{self.constant(wrap)}({self._array(tensor)}{kind})")
        self.made[id(tensor)] = self.objects.names[id(tensor)] = name
        self._holders.setdefault(self.builder.place_of(tensor).block, name)
        if (base := tensor._base) is not None:
            self._link_view(name, tensor, base)
        elif tensor._writes is not None:
            sharer = self.versions.setdefault(id(tensor._writes), name)
            if sharer != name:
                self.after.append(f"{self.constant(set_version)}({name}, {sharer}._versioned())")

        if tensor.is_inference() and self.versions.get(id(tensor._writes)) == name:
            self.after.append(f"{name}._versioned().inference = True")
        if node is not None:
            self.with_history.append((tensor, name))
        elif tensor._requires_grad:
            self.after.append(f"{self.constant(as_leaf)}({name})")
        if tensor._grad is not None:
            self.after.append(f"{name}._grad = {self._value(tensor._grad)}")
        return name

    def _link_view(self, name: str, view: Tensor, base: Tensor) -> None:
        block, source = self.builder.place_of(view).block, base
        for outside in self.recorder.outside.values():
            if outside.block is block and outside.tensor._base is base:
                source = outside.tensor  # itself a view, of a base that the step never saw
        base_name = self._value(source)
        self.after.append(f"{self.constant(set_version)}({name}, {base_name}._versioned())")
        self.links.append(f"{self.constant(make_view)}({name}, {base_name})")
        restriction = view._view and view._view.restriction
        if restriction is not (source._view and source._view.restriction):
            self.links.append(f"{name}._view.restriction = {self.constant(restriction)}")
        if view._view is not None and view._view.synced_at != view._versioned().written_at:
            # Its history could not follow a write to its base, so using it must raise.
            self.links.append(f"{name}._view.base_node, {name}._view.synced_at = None, -1")

    def _histories(self) -> list[str]:
        if not self.with_history:
            return []
        from wengert._compiler.replay.grad_fn import Histories  # slow to import, and often unused

        return Histories(self).write(self.with_history)

    # Effects

    def _effects(self, outside: Outside) -> list[str]:
        tensor, name, lines = outside.tensor, outside.variable, []
        tensor._sync()
        rebound = tensor._data is not outside.block.array
        if tensor._node is not outside.node or tensor._level or (rebound and tensor._view):
            raise Unsupported(
                f"it changes the history or the shape of `{outside.path}` in place",
                "Use the out-of-place form, or write under no_grad()",
            )
        if rebound:
            holder = f"{self.constant(wrap)}({self._array(tensor)})"
            lines.append(f"{self.constant(replace_memory)}({name}, {holder})")
        if tensor._requires_grad != outside.requires_grad:
            lines.append(f"{name}.requires_grad = {tensor._requires_grad}")
        if outside.grad_replaced:
            lines.append(f"{name}._grad = {self._value(tensor._grad)}")
        return lines

    def _count_writes(self, outside: list[Outside]) -> list[str]:
        body = []
        counted: set[int] = set()
        for each in outside:
            count = each.tensor._version - each.writes
            if count:
                if not counted:
                    body.append(
                        f"now = {self.constant(process)}.last_write = {self.constant(tick)}()"
                    )
                body.append(f"version = {each.variable}._writes or {each.variable}._versioned()")
                body.append("version.written_at = now")
                body.append(f"version.site = {self.constant(each.tensor._versioned().site)}")
                if id(each.version) not in counted:
                    body.append(f"version.count += {count}")
                counted.add(id(each.version))
        return body

    # The run

    def _guard_tensors(self, outside: list[Outside], is_native: bool) -> None:
        source = self.source
        if len(outside) > 1:
            test = any_two_same([each.variable for each in outside], key="{}")
            source.fail_if(test, "which tensors are one and the same")
        for each in outside:
            array, name = each.block.array, each.block.source
            # A 0-d tensor may hold a NumPy scalar, which has no memory to point to.
            source.step(f"{name} = {each.variable}._data", each.path)
            if not array.ndim:
                is_scalar = f"type({name}) is not {self.constant(np.ndarray)}"
                source.step(f"if {is_scalar}: {name} = {each.variable}._memory()", each.path)
            if (
                each.block.position is None or not is_native
            ):  # the native code checks those that it is given
                layout = self.constant((array.shape, array.strides, array.dtype))
                source.fail_if(
                    f"({name}.shape, {name}.strides, {name}.dtype) != {layout}", each.path
                )

    def _note_state(self, outside: list[Outside]) -> str:
        tensors = ", ".join(each.variable for each in outside)
        written = ", ".join(each.block.source or "" for each in outside if each.block.written)
        generators = self.constant(list(self.recorder.rollback.generators))
        note = self.constant(verify.before_replay)
        return self.source.assign(f"{note}([{tensors}], [{written}], {generators})")

    def _run(self, is_native: bool, is_atomic: bool) -> None:
        source, constant, graph = self.source, self.constant, self.builder.graph
        rollback = []
        for generator in self.recorder.rollback.generators:
            state = source.assign(f"{constant(generator)}._snapshot()")
            rollback.append(f"{constant(generator)}._restore({state})")
        inputs, function = [block.source for block in self.builder.inputs], "run"
        if self.builder.has_run_scan:
            draws = self._draws()  # their shapes come from `sizes`, so they are not yet made
            given = listed(None if n in draws else name for n, name in enumerate(inputs))
            source.body.append(f"sizes, padded_run = for_inputs(({given})) or (own_sizes, None)")
            function = "(padded_run or run)"
        for name, draw, shape in self.recorder.draws:
            source.body.append(f"{name} = {constant(draw)}({self.sized(shape)})")
        if not is_native:
            graph.inputs.clear()
            return
        for name, value in self.outputs.items():
            graph.outputs.append(value)
            source.body.append(
                f"{name} = {constant(np.empty)}({self.sized(value.shape)}, {constant(value.dtype)})"
            )
        names = [*inputs, *self.outputs]
        run = f"status = {function}(({listed(names)}))"
        if is_atomic:  # Python looks for Ctrl-C right after a call, but not after this
            run = f"[status] = map({function}, [({listed(names)})])"
        if rollback:
            undo = [f"        {line}" for line in rollback]
            source.body += [
                "status = -1",
                "try:",
                f"    {run}",
                "finally:",
                "    if status:",
                *undo,
            ]
        else:
            source.body.append(run)
        source.body.append(f"if status: return {constant(GUARD_FAILURES)}[status]")
