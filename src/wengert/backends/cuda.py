"""The switches for CUDA's matrix products."""

from types import SimpleNamespace

__all__ = ["is_built", "matmul"]

matmul = SimpleNamespace(allow_tf32=False)


def is_built() -> bool:
    """False: wengert runs on the CPU only."""
    return False
