"""What the engine is doing just now: in this thread, and in the process."""

from __future__ import annotations

import contextvars
import itertools
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from wengert._core.forward_mode import DualLevel
    from wengert._core.levels import Level
    from wengert._core.observers import Recorder
    from wengert._core.saved_tensors import SavingHooks
    from wengert._core.witness import Witness

NO_GRAD = sys.maxsize


class ThreadState(threading.local):
    # Levels of this depth and deeper record a graph: 0 normally, NO_GRAD under `no_grad`.
    grad_depth = 0
    # What `grad_depth` is while gradients are on. `func.grad` under `no_grad` raises it.
    grad_floor = 0
    levels: tuple[Level, ...] = ()
    recorder: Recorder | None = None
    # Forward rules run on the dual tensors themselves, and must not differentiate again.
    tangents_muted = False
    witness: Witness | None = None
    saving_hooks: SavingHooks | None = None
    inferring = False  # under `inference_mode`
    in_function = False  # in the `forward` of an `autograd.Function`
    after_backward: dict[Callable[[], None], None] | None = None  # while a `backward` runs


class ProcessState:
    __slots__ = ("detours", "dual_level", "last_write", "packs_saved", "watchers")

    def __init__(self) -> None:
        # Transforms, recorders and the like at work in any thread. At 0, all fast paths are open.
        self.watchers = 0
        # Those of them that need the general path of an op. A plain recorder does not.
        self.detours = 0
        self.last_write = 0
        # Set for good by the first saved tensor hook or inference mode.
        self.packs_saved = False
        self.dual_level: DualLevel | None = None


thread = ThreadState()
process = ProcessState()
_watchers_lock = threading.Lock()

# Orders nodes and writes. The odd times are left for a write that belongs to the node before it.
tick = itertools.count(2, 2).__next__

# `quiet().run(f, ...)` hides NumPy's floating-point warnings for a fifth of `np.errstate`'s cost.
_quiet_context = contextvars.Context()
_quiet_context.run(np.seterr, all="ignore")
quiet = _quiet_context.copy


def add_watchers(count: int, detour: bool = True) -> None:
    with _watchers_lock:
        process.watchers += count
        process.detours += count * detour


@contextmanager
def watching(detour: bool = True) -> Iterator[None]:
    """Let a recorder hear of every operation, and with `detour` send all the general way."""
    add_watchers(1, detour)
    try:
        yield
    finally:
        add_watchers(-1, detour)
