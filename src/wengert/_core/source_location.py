"""Places in the user's source code."""

from __future__ import annotations

import functools
import linecache
import os
import re
import sys
from types import CodeType, FrameType
from typing import Any, NamedTuple

LIBRARY_ROOT = os.path.dirname(os.path.dirname(__file__)) + os.sep

# Code and bytecode offset. Finding the line costs more, and waits until someone asks.
Site = tuple[CodeType, int]


# The names of files that are known to be the user's, or ours. A look-up beats `startswith`.
user_files: set[str] = set()
_library_files: set[str] = set()


class SourceLine(NamedTuple):
    """A line of the user's code. `text` is empty where Python has kept no source."""

    file: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def user_site(skip: int = 1) -> Site:
    """The innermost call that is not in this package, `skip` or more frames above the caller."""
    return site_from(sys._getframe(skip))


def site_from(frame: FrameType) -> Site:
    while (name := (code := frame.f_code).co_filename) not in user_files:
        if name not in _library_files:
            (_library_files if name.startswith(LIBRARY_ROOT) else user_files).add(name)
        elif (outer := frame.f_back) is not None:
            frame = outer
        else:
            break
    return code, frame.f_lasti


def depth_of_user() -> int:
    """The `stacklevel` that makes the caller's warning point at the user's line."""
    frame, depth = sys._getframe(1), 1
    while frame.f_code.co_filename.startswith(LIBRARY_ROOT) and frame.f_back is not None:
        frame, depth = frame.f_back, depth + 1
    return depth


@functools.lru_cache(4096)
def declares(module: str, flag: str) -> bool:
    """Whether a package of ours that holds `module` sets `flag` to True in its `__init__`."""
    parts = module.split(".")
    packages = [sys.modules.get(".".join(parts[:end])) for end in range(2, len(parts) + 1)]
    return parts[0] == "wengert" and any(getattr(each, flag, False) for each in packages)


def named(function: Any, name: str) -> Any:
    """Give a closure's frames a name of their own, for tracebacks, profiles and `explain`."""
    function.__code__ = function.__code__.replace(co_name=name, co_qualname=name)
    return function


def line_of(site: Site) -> int:
    code, offset = site
    for start, end, line in code.co_lines():
        if start <= offset < end and line is not None:
            return line
    return code.co_firstlineno


def describe(site: Site) -> str:
    return f"{site[0].co_filename}:{line_of(site)}"


def source_text(site: Site) -> str:
    """The line's text, or "" where there is no source, as at the prompt of an older Python."""
    return linecache.getline(site[0].co_filename, line_of(site)).strip()


def source_line(site: Site) -> SourceLine:
    return SourceLine(site[0].co_filename, line_of(site), source_text(site))


def cite(lead: str, site: Site | SourceLine) -> str:
    """Lines for a message, which name the place and quote it."""
    place = site if isinstance(site, SourceLine) else source_line(site)
    return f"  {lead} {place}" + (f"\n      {place.text}" if place.text else "")


def assigned_name(site: Site) -> str | None:
    """The variable that the line assigns to, if it plainly is one."""
    found = re.match(r"([\w.]+)\s*(?:[-+*/@]|\*\*)?=(?!=)", source_text(site))
    return found[1] if found else None
