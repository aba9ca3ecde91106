"""Why a file was not loaded."""

import pickle
import textwrap

from wengert.serialization._allowed import ABSENT, allowing_models, find


class Unreadable(RuntimeError, pickle.UnpicklingError):
    """PyTorch raises either of the two, so programs catch either."""


def how_to_allow(names: list[str]) -> str:
    return f"wengert.serialization.add_safe_globals({names!r})"


def refusal(names: list[str]) -> Unreadable:
    listed = textwrap.shorten(", ".join(f"GLOBAL {name}" for name in names), 2000)
    reason = f"Unsupported global: {listed}. So that a file cannot run code, only data is built. "
    with allowing_models():
        flag = "" if ABSENT in map(find, names) else "pass weights_only=False, or "
    if any(name.startswith("torch.") for name in names) and not flag:
        cure = "PyTorch's own objects do not cross: save a state_dict() there"
    else:
        cure = f"If you trust the file, {flag}first call\n    {how_to_allow(names):.4000}"
    return Unreadable(reason + cure)
