"""What programs ask about Intel's GPUs, answered for a machine that has none."""

from wengert.cuda import device_count, is_available, manual_seed, manual_seed_all

__all__ = ["device_count", "is_available", "manual_seed", "manual_seed_all"]
