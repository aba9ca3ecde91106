"""The one device, so that programs which name it run unchanged."""

from __future__ import annotations


class device:
    """Where a tensor lives. wengert runs on the CPU only."""

    __slots__ = ()
    type = "cpu"
    index = None

    def __init__(self, type: str | device = "cpu", index: int | None = None) -> None:
        check_device(type if index is None else f"{type}:{index}")

    def __enter__(self) -> device:
        return self

    def __exit__(self, *exception: object) -> None:
        """A `with` block makes a device the default, which the CPU always is."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device)

    def __hash__(self) -> int:
        return hash("cpu")

    def __str__(self) -> str:
        return "cpu"

    def __repr__(self) -> str:
        return "device(type='cpu')"


device.__module__ = "wengert"  # pickles name the public place


def check_device(requested: object) -> None:
    if requested is not None and str(requested) not in ("cpu", "cpu:0"):
        raise RuntimeError(f"wengert runs on the CPU only; device {requested!r} is not available")


CPU = device()


def get_default_device() -> device:
    """Always the CPU."""
    return CPU


def set_default_device(device: object) -> None:
    """Accept the CPU, and refuse any other device."""
    check_device(device)
