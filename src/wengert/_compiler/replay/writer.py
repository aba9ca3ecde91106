"""Writing the function that replays a recording: guards, one run of native code, then effects."""

from __future__ import annotations

from collections import OrderedDict
from typing import TYPE_CHECKING, Any

import numpy as np

from wengert._compiler import ir
from wengert._compiler.capture.graph_builder import Block, retyping
from wengert._compiler.capture.recorder import Outside, StepRecorder
from wengert._compiler.capture.sym_numbers import SymScalar
from wengert._compiler.errors import Unsupported
from wengert._compiler.gc_pause import no_collection
from wengert._compiler.guards import allowlist
from wengert._compiler.python_source import GuardFailure, Replay
from wengert._compiler.replay import verify
from wengert._compiler.replay.grad_fn import write_histories
from wengert._compiler.report import KernelTime
from wengert._core.shapes import Array, Size, element_strides, strided_view
from wengert._core.state import process, tick
from wengert._core.tensor import Tensor, as_leaf, set_grad, set_version, wrap
from wengert._core.views import make_view
from wengert._core.writes import replace_memory

if TYPE_CHECKING:
    from wengert._compiler.backend import Executable

OTHER_LAYOUT = GuardFailure("a tensor's shape, dtype or strides changed")
OTHER_BRANCH = GuardFailure("it took another branch")
OVERLAP = GuardFailure("it writes to a tensor that shares memory with another of its tensors")
OP_FAILED = GuardFailure("an operation failed")
NO_BACKEND = GuardFailure("no native code could be made")
_UNBUILT = -1
_GUARD_FAILURES = {
    _UNBUILT: NO_BACKEND,
    ir.Status.OTHER_LAYOUT: OTHER_LAYOUT,
    ir.Status.OVERLAP: OVERLAP,
    ir.Status.CHECK_FAILED: OTHER_BRANCH,
    ir.Status.OP_FAILED: OP_FAILED,
}


class Recording:
    """A replay function. Its native code is built by the first call that passes the guards."""

    def __init__(self, recorder: StepRecorder, result: Any) -> None:
        ReplayWriter(recorder).write(result)
        self._graph: ir.Graph | None = recorder.builder.graph
        self._draws = len(recorder.draws)
        self._executable: Executable | None = None
        self.failure: str | None = None  # why there is no native code
        self.size = recorder.builder.size  # the bytes that it holds, roughly
        self.is_specialized = recorder.specialization is not None
        self.was_replayed, self.wasted_runs = False, 0
        self._namespace = recorder.source.namespace
        self._namespace["run"] = self._build_and_run
        self.replay: Replay = recorder.source.function()
        if (request := recorder.request).checks:
            paths = [each.path for each in recorder.outside.values()]
            self.replay = verify.checked(self.replay, request.function, request.title, paths)

    def _built(self) -> Executable | None:
        if self._graph is not None:
            with no_collection():
                self._build()
        return self._executable

    def _build(self) -> None:
        try:
            from wengert._compiler.backend import build

            if (graph := self._graph) is not None:  # another thread may have been quicker
                self._executable = executable = build(graph)
                self._namespace["run"], self.size = executable.run, executable.size
        except Exception as error:  # whatever it is, the call can still run eagerly
            self.failure = f"{type(error).__name__}: {error}"
        self._graph = None

    def _build_and_run(self, arrays: tuple[Array, ...]) -> int:
        executable = self._built()
        return _UNBUILT if executable is None else executable.run(arrays)

    def work(self) -> tuple[int, int, tuple[KernelTime, ...]]:
        """The NumPy calls and kernels of one replay, and their times."""
        executable = self._built()
        if executable is None:
            return 0, 0, ()
        times = tuple(KernelTime(*each) for each in executable.times())
        return executable.numpy_calls + self._draws, executable.kernels, times


class ReplayWriter:
    def __init__(self, recorder: StepRecorder) -> None:
        self.recorder, self.builder, self.source = recorder, recorder.builder, recorder.source
        self.constant = self.source.constant
        self.after: list[str] = []  # statements that follow a successful run
        self.links: list[str] = []  # of views to their bases, once those have their histories
        self.outputs: dict[str, ir.Value] = {}
        self.made: dict[int, str] = {}
        self.with_history: list[tuple[Tensor, str]] = []
        self.versions = {id(each.version): each.variable for each in recorder.outside.values()}
        self._arrays: dict[Block, str] = {}
        self._holders = {each.block: each.variable for each in recorder.outside.values()}

    def write(self, result: Any) -> None:
        outside = list(self.recorder.outside.values())
        returned = self._value(result)
        # All expressions come first, for they may refer to a tensor as it was before its effects.
        effects = [line for each in outside for line in self._effects(each)]
        histories = write_histories(self, self.with_history)
        self._check_arrays()
        self._guard_tensors(outside)
        if self.recorder.request.checks:
            returned += ", " + self._note_state(outside)
        self._run()
        self._count_writes(outside)
        self.source.body += [*self.after, *histories, *self.links, *effects, f"return {returned}"]

    def name_of(self, value: object) -> str | None:
        """Its variable, if it was there before the call or is among the results."""
        return self.recorder.guards.variable_of(value) or self.made.get(id(value))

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

    def _let(self, expression: str) -> str:
        name = self.source.variable()
        self.after.append(f"{name} = {expression}")
        return name

    # Results

    def _value(self, value: Any) -> str:
        """An expression that rebuilds `value`, with the aliases among its parts."""
        if isinstance(value, SymScalar):
            return f"{self.constant(type(value._value))}({self.output(value._term)})"
        if allowlist.is_atom(value):
            return self.constant(value)
        if (known := self.name_of(value)) is not None:
            return known
        if isinstance(value, Tensor):
            return self._tensor(value)
        kind = type(value)
        if allowlist.is_record(value):
            name = self._let(f"{self.constant(kind.__new__)}({self.constant(kind)})")
            self.made[id(value)] = name
            self.after.append(f"{name}.__dict__.update({self._value(vars(value))})")
            return name
        if kind in (dict, OrderedDict):
            if any(isinstance(key, SymScalar) for key in value):
                raise Unsupported("it returns a dict whose keys change")
            pairs = [f"{self._value(key)}: {self._value(item)}" for key, item in value.items()]
            expression = "{" + ", ".join(pairs) + "}"
        elif kind in (list, tuple, Size) or (isinstance(value, tuple) and hasattr(kind, "_make")):
            items = "".join(f"{self._value(item)}, " for item in value)
            expression = f"[{items}]" if kind is list else f"({items})"
        else:
            raise Unsupported(
                f"it returns a {kind.__name__}",
                "Return tensors and numbers, in tuples, lists, dicts or dataclasses",
            )
        if kind not in (dict, list, tuple):
            expression = f"{self.constant(getattr(kind, '_make', kind))}({expression})"
        name = self.made[id(value)] = self._let(expression)
        return name

    def _array(self, tensor: Tensor) -> str:
        block, offset, array = self.builder.place_of(tensor)
        if block.original is not None:
            raise Unsupported("it returns a tensor that shares a NumPy array", "Use tensor(array)")
        memory = self.builder.contents(block)
        if block.source is not None:
            name, whole = block.source, array is block.array
        else:
            if block not in self._arrays:
                self._arrays[block] = self.output(memory)
            name = self._arrays[block]
            whole = array.shape == memory.shape and array.flags.c_contiguous and not offset
        if array.dtype != memory.dtype:
            if not block.array.flags.c_contiguous and block.source is not None:
                name = f"{self.constant(strided_view)}({name}, {memory.shape}, (1,))"
            return f"{self.constant(retyping(block, array))}({name})"
        if whole:
            return name
        layout = f"{array.shape}, {element_strides(array)}, {offset}"
        return f"{self.constant(strided_view)}({name}, {layout})"

    def _tensor(self, tensor: Tensor) -> str:
        tensor._sync()
        node = tensor._node
        if tensor._level is not None or vars(tensor) or (node is not None and node.grad_hooks):
            raise Unsupported(
                "it returns a tensor that has hooks or attributes, or is part of a transform",
                "Return a detach() of it",
            )
        kind = "" if type(tensor) is Tensor else f", {self.constant(type(tensor))}"
        name = self._let(f"{self.constant(wrap)}({self._array(tensor)}{kind})")
        self.made[id(tensor)] = name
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
            self.after.append(f"{self.constant(set_grad)}({name}, {self._value(tensor._grad)})")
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
            lines.append(f"{self.constant(set_grad)}({name}, {self._value(tensor._grad)})")
        return lines

    def _count_writes(self, outside: list[Outside]) -> None:
        body = self.source.body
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

    # The run

    def _check_arrays(self) -> None:
        for block in self.builder.inputs:
            if block.written:
                self.builder.graph.writes[block.position or 0] = self.builder.contents(block)
                if any(np.may_share_memory(block.array, a) for a in self.recorder.guards.arrays):
                    raise Unsupported(
                        "it writes to a tensor that shares a NumPy array that it uses"
                    )

    def _guard_tensors(self, outside: list[Outside]) -> None:
        source = self.source
        if len(outside) > 1:
            names = ", ".join(each.variable for each in outside)
            source.fail_if(
                f"len({{{names}}}) != {len(outside)}", "which tensors are one and the same"
            )
        for each in outside:
            array, name = each.block.array, each.block.source
            # A 0-d tensor may hold a NumPy scalar, which has no memory to point to.
            source.step(
                f"{name} = {each.variable}.{'_data' if array.ndim else '_memory()'}", each.path
            )
            if each.block.position is None:  # the native code checks those that it is given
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

    def _run(self) -> None:
        source, constant, graph = self.source, self.constant, self.builder.graph
        rollback = []
        for generator in self.recorder.rollback.generators:
            state = source.assign(f"{constant(generator)}._snapshot()")
            rollback.append(f"{constant(generator)}._restore({state})")
        source.body += [f"{name} = {constant(draw)}()" for name, draw in self.recorder.draws]
        for name, value in self.outputs.items():
            graph.outputs.append(value)
            source.body.append(
                f"{name} = {constant(np.empty)}({value.shape}, {constant(value.dtype)})"
            )
        names = [*[block.source for block in self.builder.inputs], *self.outputs]
        run = f"status = run(({''.join(f'{name}, ' for name in names)}))"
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
        source.body.append(f"if status: return {constant(_GUARD_FAILURES)}[status]")
