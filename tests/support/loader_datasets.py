"""Datasets for test_data.py, in a module that a worker process can import."""

import os
import time

import wengert
from wengert.utils import data


class Noisy(data.Dataset):
    def __init__(self, fault=None):
        self.fault = fault

    def __len__(self):
        return 12

    def __getitem__(self, index):
        if index == 5 and self.fault == "raise":
            raise KeyError("no such sample")
        if index == 5 and self.fault == "die":
            os._exit(3)
        if index == 5 and self.fault == "stall":
            time.sleep(60)
        return index, wengert.rand(()), os.getpid()


class Stream(data.IterableDataset):
    def __iter__(self):
        info = data.get_worker_info()
        return iter(range(7) if info is None else range(10 * info.id, 13 * info.id + 2))
