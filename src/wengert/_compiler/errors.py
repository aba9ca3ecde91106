"""Why a call cannot be replayed."""

from __future__ import annotations

from typing import NamedTuple

from wengert._core.source_location import Site, describe

MOVE_IT_OUT = "Move that out of the compiled function"


class CompileWarning(UserWarning):
    """A compiled function runs eagerly. The message names the line and the cure."""


class Unsupported(Exception):
    """Raised inside the recorder, and never past it."""

    def __init__(self, reason: str, cure: str = MOVE_IT_OUT, site: Site | None = None) -> None:
        self.reason, self.cure, self.site = reason, cure, site


class FallbackReason(NamedTuple):
    reason: str
    cure: str
    site: Site

    def __str__(self) -> str:
        return f"at {describe(self.site)}, {self.reason}. {self.cure}."


def opaque(value: object, path: str) -> Unsupported:
    return Unsupported(
        f"it uses `{path}`, a {type(value).__name__} whose effects cannot be replayed (such as "
        "input and output, a clock, or random numbers from outside wengert)",
        "Move that out of the compiled function, and pass in what it gives as a tensor",
    )
