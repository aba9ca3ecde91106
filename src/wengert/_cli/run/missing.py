"""Tells a script's request for something that wengert lacks from a fault in the script."""

import difflib
import os
import re
import sys
import traceback
from types import ModuleType

from wengert._as_torch.finder import NEED_PYTORCH
from wengert._core.source_location import LIBRARY_ROOT


def describe_missing(error: BaseException) -> str | None:
    """One line with the user's place and what is missing, or None for any other error."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if not f.filename.startswith((LIBRARY_ROOT, "<frozen "))]
    if not theirs:
        return None
    reason = _reason(error, raised_by_us=frames[-1].filename.startswith(LIBRARY_ROOT))
    if reason is None:
        return None
    # Where an installed package asked, the script's own line is of more use as well.
    script = [frame for frame in theirs if "site-packages" not in frame.filename] or theirs
    asker = "" if script[-1] is theirs[-1] else f" (asked for in {_place(theirs[-1])})"
    return f"{_place(script[-1])}: {reason}{asker}"


def _place(frame: traceback.FrameSummary) -> str:
    return f"{frame.filename.removeprefix(os.getcwd() + os.sep)}:{frame.lineno}"


def _reason(error: BaseException, raised_by_us: bool) -> str | None:
    message = str(error).partition("\n")[0]
    if isinstance(error, ModuleNotFoundError) and error.name:
        if (package := error.name.partition(".")[0]) in NEED_PYTORCH:
            return f"{package} needs PyTorch's own native code, and cannot run on wengert"
        return f"wengert has no {error.name}" if package == "torch" else None
    if isinstance(error, ImportError) and error.name:
        wanted = re.match(r"cannot import name '(\w+)'", message)
        return _no_attribute(sys.modules.get(error.name), wanted[1]) if wanted else None
    if isinstance(error, AttributeError) and error.name:
        return _no_attribute(error.obj, error.name)
    if raised_by_us and "wengert runs on the CPU only" in message:
        return message
    if raised_by_us and isinstance(error, NotImplementedError) and message:
        return f"NotImplementedError: {message}"
    if message.startswith("Couldn't load custom C++ ops"):  # it would go on to advise reinstalling
        return "this op of torchvision needs PyTorch's own native code, and cannot run on wengert"
    return None


def _no_attribute(owner: object, name: str) -> str | None:
    if not isinstance(owner, ModuleType):
        return None
    alias = owner.__name__.replace("wengert", "torch", 1)
    if alias.partition(".")[0] not in ("torch", "functorch"):
        return None
    close = difflib.get_close_matches(name, [n for n in dir(owner) if n[0] != "_"], 1, 0.8)
    return f"wengert has no {alias}.{name}" + (f"; the nearest name is {close[0]}" if close else "")
