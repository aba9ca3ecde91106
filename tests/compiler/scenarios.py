"""A scenario is a function of a decorator that returns all that it observed.

It runs once eagerly and once compiled. Each setting is held for some calls, so that a change meets
a replay.
"""

import math

import numpy as np

import wengert
from wengert import nn
from wengert._support.pytree import tree_map


def held(*settings):
    return [setting for setting in settings for _ in range(3)] + [settings[0]]


def data(i, *shape):
    return wengert.tensor(np.sin(np.arange(1.0, math.prod(shape) + 1) * 0.7 + i).reshape(shape))


def network(*middle):
    wengert.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 2), *middle, nn.Tanh(), nn.Linear(2, 1)).double()


def training_step(net, optimizer):
    def step(x):
        optimizer.zero_grad()
        loss = (net(x) - x[:, :1]).pow(2).mean()
        loss.backward()
        optimizer.step()
        return loss

    return step


def frozen(tree):
    def describe(leaf):
        if not isinstance(leaf, wengert.Tensor):
            return leaf
        values = np.round(leaf.detach().numpy().astype(float), 6) + 0
        facts = leaf.dtype, leaf.requires_grad, leaf.grad_fn and leaf.grad_fn.name(), type(leaf)
        return str((values.tolist(), facts))

    return tree_map(describe, tree)


def run_compiled(scenario, **options):
    made = []

    def compile(function):
        made.append(wengert.compile(function, **options))
        return made[-1]

    wanted = frozen(scenario(lambda function: function))
    wengert.set_default_dtype(wengert.float32)
    assert frozen(scenario(compile)) == wanted
    return made[-1].report()


def assert_replays(scenario):
    """It must replay, and never fall back."""
    report = run_compiled(scenario, fullgraph=True)
    assert report.replays >= report.recordings > 0
    assert report.eager_calls == 0
