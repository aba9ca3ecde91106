"""Twelve basic workloads, each written once against the operations of `libraries.py`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Workload(NamedTuple):
    loss: Callable[..., Any]  # of a library, the list of parameters, and then the data
    parameters: list[Any]
    data: list[Any]
    trains: bool = False  # whether a step ends with Adam's update, or gives the gradients
    differentiates_itself: bool = False  # if so, `loss` is the whole step, and gives a number first


numbers = np.random.default_rng(0)


def normal(*shape: int, dtype: str = "f4") -> Any:
    return numbers.standard_normal(shape).astype(dtype)


def _singles(*values: float) -> list[Any]:
    return [np.array(value, "f4") for value in values]


def layer(outputs: int, *inputs: int) -> list[Any]:
    return [normal(outputs, *inputs) / math.sqrt(math.prod(inputs)), np.zeros(outputs, "f4")]


def layers(*widths: int) -> list[Any]:
    return [each for pair in itertools.pairwise(widths) for each in layer(*pair[::-1])]


def network(lib: Any, weights: list[Any], x: Any, bend: Callable[[Any], Any]) -> Any:
    x = lib.linear(x, *weights[:2])
    return network(lib, weights[2:], bend(x), bend) if len(weights) > 2 else x


def three_nodes() -> Workload:
    """Value and gradient of (a+b)(b+1)"""
    return Workload(lambda lib, p: (p[0] + p[1]) * (p[1] + 1), _singles(2, 3), [])


def ode_fit(steps: int = 100) -> Workload:
    """Predator and prey: 100 Runge-Kutta steps on float64 scalars"""

    def loss(lib: Any, p: list[Any], observed: Any) -> Any:
        birth, predation, death, growth = p[0]

        def slope(prey: Any, hunters: Any) -> tuple[Any, Any]:
            return (
                birth * prey - predation * prey * hunters,
                growth * prey * hunters - death * hunters,
            )

        def advance(state: Any, row: Any) -> Any:
            prey, hunters, error = state
            stages = [slope(prey, hunters)]
            for ahead in (0.025, 0.025, 0.05):
                stages.append(slope(prey + ahead * stages[-1][0], hunters + ahead * stages[-1][1]))
            prey, hunters = (
                now + 0.05 / 6 * (first + 2 * second + 2 * third + last)
                for now, first, second, third, last in zip((prey, hunters), *stages, strict=True)
            )
            return prey, hunters, error + (prey - row[0]) ** 2 + (hunters - row[1]) ** 2

        return lib.fold(advance, (observed[0, 0], observed[0, 1], 0.0), observed)[2]

    rates, observed = normal(4, dtype="f8"), normal(steps, 2, dtype="f8")
    return Workload(loss, [1 + rates / 10], [2 + observed / 10])


def rosenbrock() -> Workload:
    """Rosenbrock's function of 1,000 float64"""

    def loss(lib: Any, p: list[Any]) -> Any:
        (x,) = p
        return ((1 - x[:-1]) ** 2 + 100 * (x[1:] - x[:-1] ** 2) ** 2).sum()

    return Workload(loss, [normal(1000, dtype="f8")], [])


def logistic() -> Workload:
    """Logistic regression on 569 x 30 float64"""

    def loss(lib: Any, p: list[Any], features: Any, truth: Any) -> Any:
        scores = features @ p[0]
        return (lib.softplus(scores) - truth * scores).mean() + (p[0] * p[0]).sum() * 0.01

    data = [normal(569, 30, dtype="f8"), numbers.integers(2, size=569).astype("f8")]
    return Workload(loss, [normal(30, dtype="f8") / 10], data)


def mixture() -> Workload:
    """25 Gaussians on 1,000 points in 10 dimensions, float64"""

    def loss(lib: Any, p: list[Any], points: Any) -> Any:
        weights, centres, log_widths = p
        offsets = (points[:, None] - centres) * lib.exp(-log_widths)
        each = lib.log_softmax(weights, 0) - log_widths.sum(1) - (offsets * offsets).sum(2) / 2
        return -lib.logsumexp(each, 1).mean()

    start = [normal(25, dtype="f8"), normal(25, 10, dtype="f8"), normal(25, 10, dtype="f8") / 10]
    return Workload(loss, start, [normal(1000, 10, dtype="f8")])


def greeks() -> Workload:
    """An option's price and its slopes, from a million paths"""

    def loss(lib: Any, p: list[Any], shocks: Any) -> Any:
        price, interest, volatility = p
        later = price * lib.exp(interest - volatility * volatility / 2 + volatility * shocks)
        return lib.relu(later - 105).mean() * lib.exp(-interest)

    return Workload(loss, _singles(100, 0.03, 0.2), [normal(1_000_000)])


def _classifier(batch: int, *widths: int) -> Workload:
    def loss(lib: Any, p: list[Any], x: Any, labels: Any) -> Any:
        return lib.cross_entropy(network(lib, p, x, lib.relu), labels)

    data = [normal(batch, widths[0]), numbers.integers(10, size=batch)]
    return Workload(loss, layers(*widths), data, trains=True)


def mlp_small() -> Workload:
    """Adam on a 64-64-10 network, batch 32"""
    return _classifier(32, 64, 64, 10)


def mlp_large() -> Workload:
    """Adam on a 784-512-512-10 network, batch 256"""
    return _classifier(256, 784, 512, 512, 10)


def pinn() -> Workload:
    """Adam on the second derivative of a 1-32-32-32-1 network, 256 points"""

    def loss(lib: Any, p: list[Any], x: Any) -> Any:
        curvature = lib.second_derivative(lambda x: network(lib, p, x, lib.tanh), x)
        return ((curvature + lib.sin(x)) ** 2).mean()

    return Workload(loss, layers(1, 32, 32, 32, 1), [normal(256, 1)], trains=True)


def lstm(steps: int = 50) -> Workload:
    """Adam on a hand-written LSTM of width 32, 50 steps, batch 16"""

    def loss(lib: Any, p: list[Any], sequence: Any, labels: Any) -> Any:
        def advance(state: Any, x: Any) -> Any:
            gates = lib.linear(lib.concatenate([x, state[0]], 1), *p[:2])
            admit, retain, content, reveal = lib.split(gates, 4, 1)
            cell = lib.sigmoid(retain) * state[1] + lib.sigmoid(admit) * lib.tanh(content)
            return lib.sigmoid(reveal) * lib.tanh(cell), cell

        last = lib.fold(advance, (lib.zeros(16, 32),) * 2, sequence)[0]
        return lib.cross_entropy(lib.linear(last, *p[2:]), labels)

    data = [normal(steps, 16, 8), numbers.integers(10, size=16)]
    return Workload(loss, layer(128, 40) + layer(10, 32), data, trains=True)


def cnn() -> Workload:
    """Adam on two convolutions and two dense layers, 64 images of 28 x 28"""

    def loss(lib: Any, p: list[Any], images: Any, labels: Any) -> Any:
        features = lib.convolve_and_pool(images, [p[:2], p[2:4]]).reshape(64, -1)
        return lib.cross_entropy(network(lib, p[4:], features, lib.relu), labels)

    start = layer(6, 1, 5, 5) + layer(16, 6, 5, 5) + layers(256, 120, 10)
    return Workload(loss, start, [normal(64, 1, 28, 28), numbers.integers(10, size=64)], True)


def transformer() -> Workload:
    """Adam on two causal blocks of width 64, 16 sequences of 32 tokens"""

    def loss(lib: Any, p: list[Any], tokens: Any, following: Any) -> Any:
        x = lib.embed(p[0], tokens) + p[1]
        for block in (p[4:12], p[12:]):
            heads = lib.linear(lib.normalize(x), *block[:2]).reshape(16, 32, 3, 4, 16)
            attended = lib.attend(*[heads[:, :, i].swapaxes(1, 2) for i in range(3)])
            x = x + lib.linear(attended.swapaxes(1, 2).reshape(16, 32, 64), *block[2:4])
            x = x + network(lib, block[4:], lib.normalize(x), lib.gelu)
        scores = lib.linear(lib.normalize(x), *p[2:4])
        return lib.cross_entropy(scores.reshape(-1, 65), following.reshape(-1))

    start = [normal(65, 64) / 8, normal(32, 64) / 10, *layer(65, 64)]
    for _ in range(2):
        start += layer(192, 64) + layer(64, 64) + layers(64, 256, 64)
    return Workload(loss, start, list(numbers.integers(65, size=(2, 16, 32))), trains=True)


ALL: tuple[Callable[..., Workload], ...] = (
    *(three_nodes, ode_fit, rosenbrock, logistic, mixture, greeks),
    *(mlp_small, mlp_large, pinn, lstm, cnn, transformer),
)
