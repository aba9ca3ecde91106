"""Datasets, samplers and the DataLoader."""

from wengert.utils.data.dataloader import *
from wengert.utils.data.dataset import *
from wengert.utils.data.distributed import *
from wengert.utils.data.sampler import *
