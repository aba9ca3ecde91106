"""Whether Apple's GPUs can be used."""

from wengert.backends.cuda import is_built
from wengert.accelerator import is_available

__all__ = ["is_available", "is_built"]
