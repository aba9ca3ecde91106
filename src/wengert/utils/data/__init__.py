"""Datasets, samplers and the DataLoader."""

from wengert._support import exports as _exports
from wengert.utils.data._workers import WorkerInfo as _WorkerInfo
from wengert.utils.data.dataloader import *
from wengert.utils.data.dataset import *
from wengert.utils.data.distributed import *
from wengert.utils.data.sampler import *

_exports.publish(__name__, _WorkerInfo)
