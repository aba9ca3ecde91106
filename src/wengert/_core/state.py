"""What the engine is doing just now: in this thread, and in the process."""

from __future__ import annotations

import contextvars
import itertools
import sys
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from wengert._core.forward_mode import DualLevel
    from wengert._core.levels import Level, StagingLevel
    from wengert._core.observers import Observer
    from wengert._core.recorder import Recorder
    from wengert._core.saved_tensors import SavingHooks

NO_GRAD = sys.maxsize


class ThreadState(threading.local):
    # Levels of this depth and deeper record a graph: 0 normally, NO_GRAD under `no_grad`.
    grad_depth = 0
    # What `grad_depth` is while gradients are on. `func.grad` under `no_grad` raises it.
    grad_floor = 0
    levels: tuple[Level, ...] = ()
    stage: StagingLevel | None = None  # the innermost among the levels
    observers: tuple[Observer, ...] = ()  # the outermost first
    recorder: Recorder | None = None  # the observer that is the compiler
    # Forward rules run on the dual tensors themselves, and must not differentiate again.
    tangents_muted = False
    saving_hooks: SavingHooks | None = None
    inferring = False  # under `inference_mode`
    keeps_to_numpy = False  # however large the ops are, as when they run on examples
    warns_of_float = True  # of a tensor that requires grad; a fit checks for itself
    in_function = False  # in the `forward` of an `autograd.Function`
    numpy_gives_tensors = False  # even for tensors that carry no derivative
    overrides_disabled = 0  # which `__torch_function__`s are not asked; see `torch_function`
    function_modes: tuple[Any, ...] = ()  # the `TorchFunctionMode`s, the outermost first
    after_backward: dict[Callable[[], None], None] | None = None  # while a `backward` runs
    # `modes_changed` derives these two.
    has_modes = False
    slow_path = False


class ProcessState:
    __slots__ = ("dual_level", "last_write", "modes", "on_training", "packs_saved", "threads")

    def __init__(self) -> None:
        # The threads that have a mode on, and the dual level. It is quicker to test than `thread`,
        # which therefore is not read while this is empty.
        self.modes: set[int | DualLevel] = set()
        self.last_write = 0
        self.threads: int | None = None  # as given to `set_num_threads`
        # Set for good by the first saved tensor hook or inference mode.
        self.packs_saved = False
        # There is one for all threads, as in PyTorch.
        self.dual_level: DualLevel | None = None
        # To find the loops that train: called with each sweep's edges, and at an optimizer's step.
        self.on_training: Callable[[Iterable[Any]], None] | None = None


thread = ThreadState()
process = ProcessState()

# Orders nodes and writes. The odd times are left for a write that belongs to the node before it.
tick = itertools.count(2, 2).__next__

# `quiet().run(f, ...)` hides NumPy's floating-point warnings for a fifth of `np.errstate`'s cost.
_quiet_context = contextvars.Context()
_quiet_context.run(np.seterr, all="ignore")
quiet = _quiet_context.copy


def modes_changed() -> None:
    """Call this after changing the thread's modes: its `levels`, `observers` or `inferring`."""
    own = bool(thread.levels) or thread.inferring
    thread.has_modes = own or bool(thread.observers)
    thread.slow_path = own or any(observer.needs_slow_path for observer in thread.observers)
    if thread.has_modes:
        process.modes.add(threading.get_ident())
    else:
        process.modes.discard(threading.get_ident())


def with_numpy_giving_tensors(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function whose tensors may carry a derivative in some calls only, as a carry does."""
    outer, thread.numpy_gives_tensors = thread.numpy_gives_tensors, True
    try:
        return function(*args)
    finally:
        thread.numpy_gives_tensors = outer


def note_training() -> None:
    if process.on_training is not None:
        process.on_training(())


def has_modes() -> bool:
    """Whether a transform, an observer, inference mode or a dual level must see each op.

    Code that could compute on bare arrays, such as a sweep, then computes on tensors.
    """
    return thread.has_modes or process.dual_level is not None


def takes_slow_path() -> bool:
    """Whether ops must do more than run their kernel, make their node and report `computed`."""
    return thread.slow_path or process.dual_level is not None
