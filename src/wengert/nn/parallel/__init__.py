"""Training one model in several processes."""

from wengert.nn.parallel.data_parallel import DataParallel
from wengert.nn.parallel.distributed import DistributedDataParallel

__all__ = ["DataParallel", "DistributedDataParallel"]
