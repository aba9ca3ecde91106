"""`WENGERT_COMPILE=check`: each replay is taken back, run again eagerly, and the two compared."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from wengert._compiler.capture.rollback import Rollback
from wengert._compiler.guards import kinds
from wengert._compiler.python_source import GuardFailure, Replay
from wengert._core.rng import Generator
from wengert._core.shapes import Array
from wengert._core.tensor import Tensor
from wengert._support.pytree import is_branch


def before_replay(
    tensors: Sequence[Tensor], written: Sequence[Array], generators: Sequence[Generator]
) -> Rollback:
    rollback = Rollback()
    for tensor in tensors:
        rollback.note_tensor(tensor)
    for array in written:
        rollback.note_values(array)
    for generator in generators:
        rollback.note_generator(generator)
    return rollback


def checked(replay: Replay, eagerly: Replay, name: str, paths: list[str]) -> Replay:
    """`replay` stores nothing, and gives what it computed and a `Rollback`.

    `eagerly` gives the result and what it computed. `paths` name the rollback's tensors.
    """

    def run(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        found = replay(args, kwargs)
        if type(found) is GuardFailure:
            return found
        computed, rollback = found
        replayed = _observed(computed, rollback, paths)
        rollback.restore()
        result, computed = eagerly(args, kwargs)
        eager = _observed(computed, rollback, paths)
        for place in replayed | eager:
            got, wanted = replayed.get(place), eager.get(place)
            if not _agree(got, wanted):
                raise RuntimeError(
                    f"WENGERT_COMPILE=check: a replay of {name} differs from the eager call in "
                    f"{place}. Tensors now hold what the eager call left.\n"
                    f"replay: {got}\neager: {wanted}"
                )
        return result

    return run


def _observed(result: Any, rollback: Rollback, paths: list[str]) -> dict[str, Any]:
    found = dict(_facts(result, "result"))
    for tensor, path in zip(rollback.tensors, paths, strict=True):
        found |= _facts(tensor, f"`{path}`")
    found["the random state"] = [hash(each._snapshot()) for each in rollback.generators]
    return found


def _facts(value: Any, place: str) -> Iterator[tuple[str, Any]]:
    if kinds.is_sparse_class(type(value)):
        yield from _facts((value._coordinates, value._entries, value._shape), place)
    elif isinstance(value, Tensor):
        yield place, np.array(value._memory())
        yield f"{place}.requires_grad", value.requires_grad
        yield f"{place}.grad", None if value._grad is None else np.array(value._grad._memory())
    elif is_branch(value):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _facts(item, f"{place}[{key!r}]")
    elif type(value) in kinds.ATOMS:
        yield place, value
    else:
        yield place, value.copy() if type(value) is np.ndarray else type(value).__name__


def _agree(got: Any, wanted: Any) -> bool:
    """Floats need the first third of their digits in common, at the scale of their tensor."""
    if type(got) is not type(wanted):
        return False
    if isinstance(wanted, float):  # it may have come from a float32 tensor
        return bool(_close(np.array(got), np.array(wanted), np.dtype(np.float32)))
    if not isinstance(wanted, np.ndarray):
        return got is wanted or bool(got == wanted)
    if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
        return False
    return _close(got, wanted, wanted.dtype) if wanted.dtype.kind in "fc" else (got == wanted).all()


def _close(got: Array, wanted: Array, dtype: np.dtype[Any]) -> bool:
    eps = float(np.finfo(dtype).eps)
    with np.errstate(all="ignore"):
        scale = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
        return np.allclose(got, wanted, 0, math.cbrt(eps) * scale + math.sqrt(eps), equal_nan=True)
