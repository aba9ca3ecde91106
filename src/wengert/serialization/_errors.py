"""Why a file was not loaded."""

import pickle
import textwrap


class Unreadable(RuntimeError, pickle.UnpicklingError):
    """PyTorch raises either of the two, so programs catch either."""


def how_to_allow(names: list[str]) -> str:
    return f"wengert.serialization.add_safe_globals({names!r})"


def refusal(names: list[str]) -> Unreadable:
    listed = textwrap.shorten(", ".join(f"GLOBAL {name}" for name in names), 2000)
    reason = f"Unsupported global: {listed}. So that a file cannot run code, only data is built. "
    if any(name.startswith("torch.") for name in names):
        cure = "PyTorch's own objects do not cross: save a state_dict() of dense tensors there"
    else:
        cure = f"If you trust the file, first call\n    {how_to_allow(names):.4000}"
    return Unreadable(reason + cure)
