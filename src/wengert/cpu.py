"""The CPU, for programs that treat every kind of device alike."""

__all__ = ["current_device", "device_count", "is_available", "synchronize"]


def is_available() -> bool:
    """True."""
    return True


def device_count() -> int:
    """1: all the cores together are one device."""
    return 1


def current_device() -> str:
    """The name of the one device."""
    return "cpu"


def synchronize(device: object = None) -> None:
    """Return at once: an operation has finished when its call returns."""
