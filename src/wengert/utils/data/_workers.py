"""Processes that make batches ahead of time. They take turns, so the order is repeatable."""

from __future__ import annotations

import contextlib
import itertools
import multiprocessing
import os
import pickle
import queue
import random
import signal
import threading
import traceback
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import wait
from typing import Any, NamedTuple

import numpy as np

from wengert._ops import manual_seed, set_num_threads
from wengert.utils.data._fetching import Recipe


class WorkerInfo(NamedTuple):
    id: int
    num_workers: int
    seed: int
    dataset: Any


_this_worker: WorkerInfo | None = None
_GUARDED_GLOBALS = ("_this_worker",)


def get_worker_info() -> WorkerInfo | None:
    """In a worker: its `id`, `seed` and copy of the `dataset`, and `num_workers`. Else None."""
    return _this_worker


# In a worker. A request is (epoch, key), and an answer (epoch, "batch" | "end" | "error", value).


def _listen(connection: Any, requests: queue.SimpleQueue[Any]) -> None:
    """Always reading keeps the two sides from waiting for each other, and notices an end."""
    parent: Any = multiprocessing.parent_process()
    try:
        while parent.sentinel not in wait([connection, parent.sentinel]):
            requests.put(connection.recv())
    finally:
        os._exit(0)


def _failure(error: BaseException, number: int) -> BaseException:
    trace = "".join(traceback.format_exception(error))
    message = f"Caught {type(error).__name__} in DataLoader worker process {number}.\n{trace}"
    with contextlib.suppress(Exception):
        kind: Any = RuntimeError if isinstance(error, StopIteration) else type(error)
        return pickle.loads(pickle.dumps(kind(message)))  # type: ignore[no-any-return]
    return RuntimeError(message)


def _serve(
    connection: Any, recipe: Recipe, info: WorkerInfo, prepare: Callable[[int], None] | None
) -> None:
    global _this_worker
    _this_worker = info
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process reports it, and ends this one
    set_num_threads(1)
    random.seed(info.seed)
    np.random.seed(info.seed % 2**32)
    manual_seed(info.seed)
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(connection, requests), daemon=True).start()
    sender, streams = ThreadPoolExecutor(1), {}
    for epoch, key in iter(requests.get, None):
        try:
            if prepare is not None:
                prepare(info.id)
                prepare = None
            if recipe.is_stream and epoch not in streams:
                streams = {epoch: recipe.stream()}
            found = [*itertools.islice(streams[epoch], 1)] if streams else [recipe.batch(key)]
            answer = pickle.dumps((epoch, "batch", found[0]) if found else (epoch, "end", None), -1)
        except Exception as error:
            answer = pickle.dumps((epoch, "error", _failure(error, info.id)))
        sender.submit(connection.send_bytes, answer)


# In the main process


def _stop(processes: list[Any], connections: list[Any], owner: int) -> None:
    if os.getpid() == owner:  # a later worker has a copy of this pool
        for process, connection in zip(processes, connections, strict=False):
            process.kill()
            process.join()
            connection.close()


class Workers:
    """They end with `close()`, with this object, or with the main process."""

    def __init__(
        self,
        recipe: Recipe,
        count: int,
        seed: int,
        prepare: Callable[[int], None] | None,
        context: Any,
    ) -> None:
        self._epoch = 0
        self._processes: list[Any] = []
        self._connections: list[Any] = []
        self.close = weakref.finalize(self, _stop, self._processes, self._connections, os.getpid())
        if context is None or isinstance(context, str):
            context = multiprocessing.get_context(context)
        for number in range(count):
            ours, theirs = context.Pipe()
            info = WorkerInfo(number, count, seed + number, recipe.dataset)
            process = context.Process(
                target=_serve, args=(theirs, recipe, info, prepare), daemon=True
            )
            with theirs:
                process.start()
            self._processes.append(process)
            self._connections.append(ours)

    def _answer(self, number: int, epoch: int, timeout: float) -> tuple[str, Any]:
        connection, process = self._connections[number], self._processes[number]
        while ready := wait([connection, process.sentinel], timeout or None):
            try:
                if connection not in ready:
                    raise EOFError
                answered, kind, value = pickle.loads(connection.recv_bytes())
            except (EOFError, OSError):
                self.close()
                raise RuntimeError(
                    f"DataLoader worker (pid {process.pid}) exited unexpectedly, with code "
                    f"{process.exitcode}. With num_workers=0, the cause may be easier to see."
                ) from None
            if answered == epoch:  # or it was asked for by a loop that ended early
                return kind, value
        self.close()
        raise RuntimeError(f"DataLoader timed out after {timeout} seconds")

    def batches(self, keys: Iterator[Any], ahead: int, timeout: float) -> Iterator[Any]:
        """The first requests go out at once, and the workers start on them."""
        epoch = self._epoch = self._epoch + 1
        asked: deque[int] = deque()

        def ask(number: int) -> None:
            for key in itertools.islice(keys, 1):
                with contextlib.suppress(OSError):  # waiting for the answer will report it
                    self._connections[number].send((epoch, key))
                asked.append(number)

        def answers() -> Iterator[Any]:
            while asked:
                if epoch != self._epoch:
                    raise RuntimeError("persistent workers serve one loop over a loader at a time")
                number = asked.popleft()
                kind, value = self._answer(number, epoch, timeout)
                if kind == "error":
                    raise value
                if kind == "batch":
                    ask(number)
                    yield value

        for number in [*range(len(self._processes))] * ahead:
            ask(number)
        return answers()
