"""Training one model in several processes."""

from wengert.nn.parallel.data_parallel import DataParallel
from wengert.nn.parallel.distributed import DistributedDataParallel
from wengert.nn.parallel.scatter_gather import gather, scatter

__all__ = ["DataParallel", "DistributedDataParallel", "gather", "scatter"]
