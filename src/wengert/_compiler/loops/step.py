"""All that the loops ask of the compiler."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, TypeVar

from wengert._compiler import api
from wengert._compiler.errors import FallbackReason
from wengert._compiler.report import Report

T = TypeVar("T")


class NotRun(enum.Enum):
    NOT_RUN = enum.auto()


NOT_RUN = NotRun.NOT_RUN


def is_enabled() -> bool:
    return api._setting() != "off"


class Step:
    """The compiled body of one loop."""

    def __init__(self, title: str) -> None:
        self.has_given_up = False
        self._compiled = _Silent(_call, fullgraph=False, disable=False)
        self._compiled._title = title

    def run(self, body: Callable[[], T]) -> T | NotRun:
        """Do what `body()` does, or else nothing at all, and return NOT_RUN."""
        result: T = self._compiled(body)
        self.has_given_up = self._compiled._eager_calls > self._compiled._replays + 8
        return result

    def report(self) -> Report:
        return self._compiled.report()


def _call(body: Callable[[], T]) -> T:
    return body()


class _Silent(api.CompiledFunction[..., Any]):
    # A filter would not do: each change of the filters makes Python repeat the script's warnings.
    def _warn(self, fallback: FallbackReason, topic: str = "") -> None:
        self._reasons.setdefault(topic or fallback.reason, str(fallback))
