"""What programs ask about CUDA, answered for a machine that has none."""

from collections.abc import Iterable
from typing import Any

from wengert._core.devices import check_device
from wengert._support.module_paths import add_paths
from wengert.accelerator import device_count, is_available
from wengert.cuda import amp as amp

__all__ = [
    "Event",
    "OutOfMemoryError",
    "Stream",
    "amp",
    "current_device",
    "device_count",
    "empty_cache",
    "get_device_capability",
    "get_device_name",
    "get_device_properties",
    "get_rng_state_all",
    "is_available",
    "is_bf16_supported",
    "is_initialized",
    "manual_seed",
    "manual_seed_all",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "reset_peak_memory_stats",
    "seed",
    "seed_all",
    "set_device",
    "set_rng_state_all",
    "synchronize",
]


class OutOfMemoryError(RuntimeError):
    """Never raised. It is here for the programs that catch it."""


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """False: there is no GPU."""
    return False


def manual_seed(seed: int) -> None:
    """Seed the GPUs' generators, of which there are none."""


def seed() -> None:
    """Seed the GPUs' generators at random, of which there are none."""


def get_rng_state_all() -> list[Any]:
    """The state of each GPU's generator: an empty list."""
    return []


def set_rng_state_all(new_states: Iterable[Any]) -> None:
    """Restore the state of each GPU's generator, of which there are none."""


def empty_cache() -> None:
    """Free the GPUs' cached memory, of which there is none."""


def memory_allocated(device: object = None) -> int:
    """0: no GPU memory is ever in use."""
    return 0


def set_device(device: object) -> None:
    """Raise, unless `device` is a negative number, which asks for no GPU."""
    if not (isinstance(device, int) and device < 0):
        _needs_a_gpu()


def _needs_a_gpu(*args: object, **kwargs: object) -> None:
    """Raise, since this needs a GPU."""
    check_device("cuda")


is_initialized = is_available
manual_seed_all, seed_all = manual_seed, seed
max_memory_allocated = memory_reserved = max_memory_reserved = memory_allocated
current_device = synchronize = reset_peak_memory_stats = Event = Stream = _needs_a_gpu
get_device_name = get_device_capability = get_device_properties = _needs_a_gpu

add_paths(__name__)
