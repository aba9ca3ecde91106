"""The form of the rows in op_rows/. Every check in test_ops.py runs on every row.

A row is an expression in `x`, `y` and `z`, with `T` for the library and `F` for its
`nn.functional`, so the same text runs on wengert and on PyTorch.
"""

import math
from dataclasses import dataclass

import numpy as np

ANY, POSITIVE, UNIT = (-2.0, 2.0), (0.5, 2.0), (-0.9, 0.9)
EDGES = (-math.inf, -800.0, -1.0, 0.0, 0.5, 1.0, 2.0, 800.0, math.inf, math.nan)
FINITE = (-800.0, -1.0, 0.0, 0.5, 1.0, 800.0)

UNARY = [[()], [(0,)], [(2, 3)]]
BINARY = [[(), ()], [(2, 1), (3,)], [(), (4,)], [(0, 2), (2,)]]
MATRIX, CUBE = [[(3, 4)]], [[(2, 3, 4)]]
REDUCIBLE = [[()], [(5,)], [(2, 3)]]


@dataclass(frozen=True)
class Row:
    text: str
    shapes: list
    domain: tuple = ANY
    edges: tuple = ()  # values at which it is compared with PyTorch and compiled, all combined
    compiles: bool = True
    batches: bool = True

    def function(self, library):
        names = {"T": library, "F": library.nn.functional, "inf": math.inf, "put": put}
        return eval(f"lambda {', '.join('xyz'[: len(self.shapes[0])])}: {self.text}", names)

    def samples(self, seed=0, dtype=np.float64):
        random = np.random.RandomState(seed)
        for shapes in self.shapes:
            yield [np.asarray(random.uniform(*self.domain, shape), dtype) for shape in shapes]

    def edge_samples(self):
        if self.edges:
            grids = np.meshgrid(*[self.edges] * len(self.shapes[0]))
            yield [grid.ravel() for grid in grids]


def put(target, key, value):
    target = target.clone()
    target[key] = value
    return target


def rows(texts, shapes, domain=ANY, **options):
    return [Row(text.strip(), shapes, domain, **options) for text in texts.split(";")]


def methods(names):
    return ";".join(f"x.{name}(); x.clone().{name}_()" for name in names.split())
