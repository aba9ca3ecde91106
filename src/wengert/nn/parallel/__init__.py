"""Training one model in several processes."""

from wengert.nn.parallel.data_parallel import DataParallel

__all__ = ["DataParallel"]
