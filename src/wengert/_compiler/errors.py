"""Why a recording ends early.

These are no `Exception`s, as they must pass through the step's own handlers and the library's.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from wengert._core.source_location import Site, describe

MOVE_IT_OUT = "Move that out of the compiled function"


class CompileWarning(UserWarning):
    """A compiled function runs eagerly. The message names the line and the cure."""


class Stop(BaseException):
    """Raised inside the recorder, and never past it."""

    def __init__(self, reason: str = "", cure: str = MOVE_IT_OUT, site: Site | None = None) -> None:
        self.reason, self.cure, self.site = reason, cure, site


class Unsupported(Stop):
    """The rest of the call must run eagerly."""


class StepFailed(Unsupported):
    """The step, or one of its ops, has raised an error."""


class Restart(Stop):
    """The recording must begin again, with what it has found out."""


class GraphBreak(Stop):
    """An operation must run as plain Python, between two segments."""

    frame: Any = None  # the innermost one that can be resumed
    call: tuple[Any, ...] = ()  # the function, arguments and keywords of its operation
    has_begun = False  # whether a part of the operation has run
    lasts = False  # whether later recordings should break there too, whatever they find
    skips_ops = False  # whether tensor ops of the user's will run eagerly in it


class FallbackReason(NamedTuple):
    reason: str
    cure: str
    site: Site

    def __str__(self) -> str:
        return f"at {describe(self.site)}, {self.reason}. {self.cure}."
