"""The UCI handwritten digits. data/README.md gives their credit and licence."""

import gzip
from importlib import resources
from typing import NamedTuple

import numpy as np

import wengert
from wengert import Tensor


class Examples(NamedTuple):
    """Rows of 64 pixels between 0 and 1, and the digit that each row shows."""

    images: Tensor
    labels: Tensor


def load_split(held_out: int, generator: wengert.Generator) -> tuple[Examples, Examples]:
    """Shuffle the images, and return those to train on and the `held_out` others."""
    packed = (resources.files("wengert._cli") / "data" / "digits.csv.gz").read_bytes()
    rows = gzip.decompress(packed).decode("ascii").splitlines()
    table = wengert.from_numpy(np.loadtxt(rows, delimiter=",", dtype=np.int64))
    images, labels = table[:, :-1] / 16, table[:, -1]
    order = wengert.randperm(len(table), generator=generator)
    train, test = order[held_out:], order[:held_out]
    return Examples(images[train], labels[train]), Examples(images[test], labels[test])
