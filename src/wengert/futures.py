"""Values that are set later, perhaps by another thread."""

from __future__ import annotations

import concurrent.futures
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

__all__ = ["Future", "collect_all", "wait_all"]

T = TypeVar("T")
S = TypeVar("S")


class Future(Generic[T]):
    """A value or an error that is set once. Callbacks run in the thread that sets it."""

    def __init__(self, *, devices: list[Any] | None = None) -> None:
        if devices:
            raise ValueError("`devices` lists GPUs, and wengert runs on the CPU only")
        self._future: concurrent.futures.Future[T] = concurrent.futures.Future()

    def done(self) -> bool:
        """Whether the value or an error has been set."""
        return self._future.done()

    def wait(self) -> T:
        """Block until it is done, and then give the value or raise the error."""
        return self._future.result()

    def value(self) -> T:
        """As `wait`, for a future that must be done already."""
        if not self.done():
            raise RuntimeError("value() needs a completed Future; call wait() instead")
        return self.wait()

    def set_result(self, result: T) -> None:
        """Complete it with a value."""
        self._complete(self._future.set_result, result)

    def set_exception(self, result: Exception) -> None:
        """Complete it with an error."""
        if not isinstance(result, Exception):
            raise TypeError(f"{result} is of type {type(result)}, not an Exception.")
        self._complete(self._future.set_exception, result)

    def _complete(self, setter: Callable[[Any], None], outcome: object) -> None:
        try:
            setter(outcome)
        except concurrent.futures.InvalidStateError:
            raise RuntimeError("A Future can only be marked completed once.") from None

    def add_done_callback(self, callback: Callable[[Future[T]], object]) -> None:
        """Call `callback(self)` once it is done. An error in the callback is only logged."""
        self._future.add_done_callback(lambda _: callback(self))

    def then(self, callback: Callable[[Future[T]], S]) -> Future[S]:
        """A future of `callback(self)`. An error in the callback becomes its RuntimeError."""
        following: Future[S] = Future()

        def run(finished: Future[T]) -> None:
            try:
                result = callback(finished)
            except Exception as error:
                failure = RuntimeError(
                    "Got the following error when running the callback: "
                    f"{type(error).__name__}: {error}"
                )
                failure.__cause__ = error
                following.set_exception(failure)
            else:
                following.set_result(result)

        self.add_done_callback(run)
        return following


def collect_all(futures: list[Future[Any]]) -> Future[list[Future[Any]]]:
    """A future of the list itself, once all are done. It fails as soon as one of them does."""
    futures = list(futures)
    collected: Future[list[Future[Any]]] = Future()
    lock = threading.RLock()
    remaining = len(futures)

    def count(finished: Future[Any]) -> None:
        nonlocal remaining
        error = finished._future.exception()
        with lock:
            remaining -= 1
            if isinstance(error, Exception) and not collected.done():
                collected.set_exception(error)
            elif not remaining and not collected.done():
                collected.set_result(futures)

    if not futures:
        collected.set_result(futures)
    for future in futures:
        future.add_done_callback(count)
    return collected


def wait_all(futures: list[Future[Any]]) -> list[Any]:
    """Block until all are done, and give their values."""
    return [future.wait() for future in collect_all(futures).wait()]
