"""What programs ask about Apple's GPUs, answered for a machine that has none."""

from wengert.cuda import device_count, is_available, manual_seed

__all__ = ["device_count", "is_available", "manual_seed"]
