"""The globals of a fuzzed program. Each run executes this file anew, in a namespace of its own.

All numbers and tensors in it are exact, except for those in `kept`, `weight` and `buffer`.
"""

import collections
import contextlib
import functools
import itertools
import logging
import math  # noqa: F401
import random  # noqa: F401
import sys
import types

import numpy as np

import wengert as T
from wengert.nn import functional as F  # noqa: F401
from wengert.utils.checkpoint import checkpoint  # noqa: F401

LARGEST = 100


class Slotted:
    __slots__ = ("items", "k", "spare")

    def __init__(self, k):
        self.k, self.items = k, []


class Meter:
    def __init__(self, k=0):
        self.k, self.items = k, []

    def update(self, value):
        self.k += value
        self.items.append(value)
        return self

    @property
    def half(self):
        return self.k / 2

    @half.setter
    def half(self, value):
        self.k = value * 2

    def __enter__(self):
        self.items.append("enter")
        return self

    def __exit__(self, kind, error, traceback):
        self.items.append(kind and kind.__name__)
        return kind is ValueError


class Twice(T.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * 2

    @staticmethod
    def backward(ctx, v):
        return v * ctx.saved_tensors[0]


class Noisy(T.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        events.append("forward")
        ctx.count = count
        return x * 2

    @staticmethod
    def backward(ctx, v):
        print("backward", ctx.count, count)
        return v * 2


S = types.SimpleNamespace(gain=1.5, flag=True)
table, SHIFT = {"k": 2}, 0.25
count, total, last = 0, 0.0, None
events, stack, left, right = [], [1, 2, 3], [1], [2]
stats, marks, window = {"k": 1}, set(), collections.deque([1], 3)
tally, groups = collections.Counter(), collections.defaultdict(list)
meter, slotted, pool = Meter(), Slotted(1), [Meter(1), Meter(2), Slotted(3)]
ramp, grid = T.arange(12.0).double(), T.arange(24.0).reshape(6, 4)
box = types.SimpleNamespace(k=1, t=T.ones(3).double(), view=ramp[:3], made=Meter())
box.call, box.source = lambda: 1, iter(range(99))
kept = types.SimpleNamespace(total=0.0, items=[], last=None, named={})
kept.leaf = T.ones(2, requires_grad=True)  # its values are exact, and its gradient is not
array, numbers = np.arange(6.0), np.random.default_rng(0)
ticket, handles = itertools.count(), []

layer = T.nn.LeakyReLU(0.5)
layer.register_buffer("mean", T.zeros(3))
logger = logging.Logger("fuzzer")
logger.addHandler(logging.StreamHandler(sys.stdout))
logger.handlers[0].setFormatter(logging.Formatter("%(funcName)s:%(lineno)d %(message)s"))


def recurrence(x, factor):
    """A Python loop that is long enough to be rolled."""
    rows = x.new_zeros(14, *x.shape)
    for i in range(1, 14):
        rows[i] = rows[i - 1] / 2 + x * factor
    return rows[-3]


def helper(x):
    return x * S.gain + SHIFT


def halve(x):
    for _ in range(3):
        if not (x > 1).any():
            break
        x = x / 2
    return x


def first(x):
    return x.flatten()[0].nan_to_num().clamp(-3, 3).item()


def bump(by=1):
    global count
    count += by
    return count


def counter(start):
    def advance():
        nonlocal start
        start += 1
        return start

    return advance


def shown(value):
    print("shown", value)
    return value


def batches():
    global count
    while True:
        count += 1
        box.k = len(events) % 4
        ramp[count % 12] += 0.5
        events.append(("batch", total, meter.k))
        yield box.t + ramp[:3]


def countdown(n):
    try:
        while n > 0:
            n -= 1
            events.append(n)
            yield n
    finally:
        events.append("closed")


@functools.lru_cache(2)
def cached(n):
    events.append(("miss", n))
    return T.full((3,), n / 2)


@functools.lru_cache(0)
def opaque(function, *args):
    return function(*args)


def fail(condition, kind):
    if condition:
        raise kind("planned")


@contextlib.contextmanager
def scaled(gain):
    before, S.gain = S.gain, gain
    try:
        yield
    finally:
        S.gain = before


def keep_gradient(gradient):
    kept.items.append(gradient * 1)
    events.append(("hook", bump()))


def keep_output(module, inputs, output):
    kept.named["output"] = output.detach()
    stats["k"] += 1


def loss_of(results, weight):
    tracked = [x for x in results if x.requires_grad and not x.is_complex()]
    # The sine of a huge number depends on its last bit, in which an inexact value may differ.
    terms = [x.clamp(-LARGEST, LARGEST).sin().sum() for x in tracked]
    return sum(terms, weight.cos().sum())


loader, advance = batches(), counter(0)
