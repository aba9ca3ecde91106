"""A recorded segment, whose native code is built by the first call that passes its guards."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from wengert._compiler import ir
from wengert._compiler.budget import Costs
from wengert._compiler.capture.recorder import StepRecorder
from wengert._compiler.gc_pause import no_collection
from wengert._compiler.guards.live import SeenValues
from wengert._compiler.interpreter.frames import CallPath
from wengert._compiler.python_source import GuardFailure, Replay
from wengert._compiler.report import KernelTime
from wengert._core.shapes import Array

if TYPE_CHECKING:
    from wengert._compiler.backend import Executable
    from wengert._compiler.lengths.any_length import AnyLength
    from wengert._compiler.lengths.outline import Outline

OTHER_LAYOUT = GuardFailure("a tensor's shape, dtype or strides changed")
OTHER_BRANCH = GuardFailure("it took another branch")
OVERLAP = GuardFailure("it writes to a tensor that shares memory with another of its tensors")
OP_FAILED = GuardFailure("an operation failed")
NO_BACKEND = GuardFailure("no native code could be made")
NOT_BUILT = GuardFailure("its native code would not pay yet")
_FAILED, _PUT_OFF = -1, -2
_MOST_COMPARED = 3
GUARD_FAILURES = {
    _FAILED: NO_BACKEND,
    _PUT_OFF: NOT_BUILT,
    ir.Status.OTHER_LAYOUT: OTHER_LAYOUT,
    ir.Status.OVERLAP: OVERLAP,
    ir.Status.CHECK_FAILED: OTHER_BRANCH,
    ir.Status.OP_FAILED: OP_FAILED,
}


class Request(NamedTuple):
    """What to record, and how."""

    function: Callable[..., Any]
    title: str
    root: CallPath
    seen: SeenValues
    compile_backward: Callable[[Callable[..., Any]], Callable[..., Any]]
    checks: bool  # whether replays are compared with eager calls
    limits_python: bool  # whether a step that is mostly Python is given up
    unused_specialized: int  # earlier recordings that held for one value, and never saw it again


class Recording:
    def __init__(self, recorder: StepRecorder, steps: int, outline: Outline | None) -> None:
        builder, source = recorder.builder, recorder.source
        is_native = bool(builder.graph.inputs or builder.graph.outputs or builder.graph.checks)
        self._graph = builder.graph if is_native or builder.graph.fallible else None
        self._draws = len(recorder.draws)
        self._executable: Executable | None = None
        self.failure: str | None = None  # why there is no native code
        self.size = builder.size  # the bytes that it holds, roughly
        self._loaded_code = builder.loaded_code
        self.costs = Costs.estimate(
            builder.ops, builder.bytes, steps, len(source.guards), builder.ops_in_loops
        )
        self.is_specialized = recorder.specialization is not None
        self.may_build = False  # its owner sets this, once a replay has given NOT_BUILT
        self.replays = self.wasted_runs = self.eager_calls = 0
        self._namespace = source.namespace
        self._namespace["run"] = self._build_and_run
        self._namespace["for_inputs"] = lambda arrays: None
        self._outline = outline
        self._any_length: AnyLength | None = None
        self.replay: Replay = source.function()

    def serve_other_lengths(self, others: list[Recording]) -> None:
        """If it can. The others have passed all guards of this call but those of the layouts."""
        outlines = [each._outline for each in others if each._outline is not None]
        if self._outline is None or not outlines:
            return
        from wengert._compiler.lengths.any_length import AnyLength
        from wengert._compiler.lengths.matching import Mismatch

        for outline in outlines[:_MOST_COMPARED]:
            with contextlib.suppress(Mismatch), no_collection():
                self._any_length = AnyLength(outline, self._outline, self._compiled)
                self._namespace["for_inputs"] = self._any_length.for_inputs
                return

    def _compiled(self, graph: ir.Graph) -> Executable | None:
        try:
            from wengert._compiler.backend import build

            with no_collection():
                executable = build(graph)
        except Exception as error:  # whatever it is, the call can still run eagerly
            self.failure = f"{type(error).__name__}: {error}"
            return None
        self.size = executable.size + (0 if self._outline is None else self.size)
        return executable

    def _built(self) -> Executable | None:
        if (graph := self._graph) is not None:
            if (executable := self._compiled(graph)) is not None:
                self._executable, self._namespace["run"] = executable, executable.run
            self._graph, self._loaded_code = None, []
        return self._executable

    def _build_and_run(self, arrays: tuple[Array, ...]) -> int:
        if (graph := self._graph) is not None:
            for layout, array in zip(graph.inputs, arrays, strict=False):
                if (layout.shape, layout.dtype) != (array.shape, array.dtype):
                    return ir.Status.OTHER_LAYOUT
            if not self.may_build:
                return _PUT_OFF
        executable = self._built()
        return _FAILED if executable is None else executable.run(arrays)

    def work(self) -> tuple[int, int, tuple[KernelTime, ...]]:
        """The NumPy calls and kernels of one replay, and their times."""
        executable = (self._any_length and self._any_length.latest) or self._built()
        if executable is None:
            return self._draws, 0, ()
        times = tuple(KernelTime(*each) for each in executable.times())
        return executable.numpy_calls + self._draws, executable.kernels, times
