"""What programs ask about accelerators, answered for a machine that has none."""

from wengert._core.devices import check_device

__all__ = [
    "current_accelerator",
    "current_device_index",
    "device_count",
    "empty_cache",
    "is_available",
    "set_device_index",
    "synchronize",
]


def is_available() -> bool:
    """False: wengert runs on the CPU only."""
    return False


def device_count() -> int:
    """0: there is no accelerator."""
    return 0


def current_accelerator(check_available: bool = False) -> None:
    """None: there is no accelerator."""


def _needs_an_accelerator(*args: object, **kwargs: object) -> None:
    """Raise, since this needs an accelerator."""
    check_device("cuda")


current_device_index = set_device_index = empty_cache = synchronize = _needs_an_accelerator
