"""The state of the default random generator."""

from __future__ import annotations

import contextlib as _contextlib
from collections.abc import Iterable as _Iterable, Iterator as _Iterator

from wengert._core.devices import check_device as _check_device
from wengert._core.rng import Generator, default_generator
from wengert._ops.random.sampling import (
    get_rng_state,
    initial_seed,
    manual_seed,
    seed,
    set_rng_state,
)

__all__ = [
    "Generator",
    "default_generator",
    "fork_rng",
    "get_rng_state",
    "initial_seed",
    "manual_seed",
    "seed",
    "set_rng_state",
]


@_contextlib.contextmanager
def fork_rng(
    devices: _Iterable[object] | None = None, enabled: bool = True, device_type: str | None = None
) -> _Iterator[None]:
    """After the block, put the default generator back as it was before it.

    `devices` and `device_type` name the accelerators to include, of which there are none.
    """
    for device in devices or ():
        _check_device(device)
    state = get_rng_state() if enabled else None
    try:
        yield
    finally:
        if state is not None:
            set_rng_state(state)
