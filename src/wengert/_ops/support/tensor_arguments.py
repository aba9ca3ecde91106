"""Naming the argument that should have been a Tensor.

Calls are not checked beforehand. Once one has failed, its annotations say which argument to name.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any

import numpy as np

from wengert._core.source_location import LIBRARY_ROOT
from wengert._core.tensor import Tensor

# What an annotation may allow besides Tensor and None, without allowing an array or a list.
_NO_SEQUENCES = {"float", "int", "PackedSequence"}


def require_tensor(value: object, function_name: str, name: str) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(
            f"{function_name}(): argument '{name}' must be Tensor, not {type(value).__name__}. "
            "Convert it with wengert.tensor()."
        ) from None


def require_tensors(function: Callable[..., Any], title: str, values: Mapping[str, Any]) -> None:
    """Hold the values, by the names of the function's parameters, to its annotations."""
    for name, annotation in function.__annotations__.items():
        text = annotation.__name__ if isinstance(annotation, type) else str(annotation)
        kinds = {kind.rpartition(".")[2] for kind in text.split(" | ")}
        if name not in values or "Tensor" not in kinds:
            continue
        value, others = values[name], kinds - {"Tensor", "None"}
        if others:
            is_wrong = others <= _NO_SEQUENCES and isinstance(value, np.ndarray | list)
        else:
            is_wrong = value is not None or "None" not in kinds
        if is_wrong:
            require_tensor(value, title, name)


def is_from_library(error: BaseException) -> bool:
    """Whether no code of the user's lies between where it was raised and where it is caught."""
    return error.__traceback__ is not None and error.__traceback__.tb_frame in library_frames(error)


def library_frames(error: BaseException) -> list[FrameType]:
    """The frames that `error` has left since the last of the user's, the outermost first."""
    frames: list[FrameType] = []
    for frame, _ in traceback.walk_tb(error.__traceback__):
        is_numpy = str(frame.f_globals.get("__name__")).startswith("numpy.")
        if is_numpy or frame.f_code.co_filename.startswith(LIBRARY_ROOT):
            frames.append(frame)
        else:
            frames.clear()
    return frames
