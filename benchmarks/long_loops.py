"""Loops too long to run eagerly. They use each library's `scan` and its solver of ODEs."""

from __future__ import annotations

from typing import Any

import numpy as np
from wide import doubles
from workloads import Workload

_RATES = np.array([1.5, 1, 1, 3])


def _predation(lib: Any, y: Any, rates: Any) -> Any:
    meetings = y[0] * y[1]
    return lib.xp.stack(
        [rates[0] * y[0] - rates[1] * meetings, rates[2] * meetings - rates[3] * y[1]]
    )


def rk4_100k() -> Workload:
    """100,000 Runge-Kutta steps of two equations"""

    def loss(lib: Any, p: list[Any], start: Any, steps: Any) -> Any:
        def advance(y: Any, h: Any) -> Any:
            stages = [_predation(lib, y, p[0])]
            for ahead in (h / 2, h / 2, h):
                stages.append(_predation(lib, y + ahead * stages[-1], p[0]))
            return y + h / 6 * (stages[0] + 2 * stages[1] + 2 * stages[2] + stages[3])

        return (lib.scan(advance, start, steps) ** 2).sum()

    return Workload(loss, [_RATES], [np.ones(2), np.full(100_000, 1e-4)])


def filter_50k() -> Workload:
    """A Kalman filter on 50,000 single readings"""

    def loss(lib: Any, p: list[Any], readings: Any, sensor: Any, identity: Any) -> Any:
        times, motion = lib.small_product, p[0]

        def advance(state: Any, reading: Any) -> Any:
            mean = times(motion, state[0])
            spread = times(times(motion, state[1]), motion.T) + identity
            link, surprise = times(spread, sensor), reading - (sensor * mean).sum()
            variance = (sensor * link).sum() + 1
            total = state[2] + lib.log(variance) + surprise**2 / variance
            gain = link / variance
            return mean + gain * surprise, spread - gain[:, None] * link, total

        return lib.scan(advance, (sensor * 0, identity, readings[0] * 0), readings)[2]

    start = np.eye(4) * 0.7 + doubles(4, 4) / 20
    return Workload(loss, [start], [doubles(50_000), doubles(4), np.eye(4)])


def wave_10k() -> Workload:
    """10,000 steps of a wave on a 128 x 128 grid, with checkpoints"""

    def loss(lib: Any, p: list[Any], forces: Any, source: Any) -> Any:
        def advance(state: Any, force: Any) -> Any:
            height, speed = state
            left, right, up, down = (lib.xp.roll(height, n, dim) for dim in (0, 1) for n in (1, -1))
            speed = speed * 0.999 + p[0] * (left + right + up + down - 4 * height) + force * source
            return height + speed, speed

        return (lib.scan(advance, (source * 0, source * 0), forces, checkpoint=True)[0] ** 2).sum()

    source = np.zeros((128, 128))
    source[62, 64] = 1
    stiffness = 0.1 + abs(doubles(128, 128)) / 200
    return Workload(loss, [stiffness], [np.sin(np.arange(10_000) / 9), source])


def adaptive() -> Workload:
    """Predator and prey by Dormand and Prince's method, to 1e-8"""

    def loss(lib: Any, p: list[Any], start: Any, times: Any) -> Any:
        return (lib.solve(lambda t, y: _predation(lib, y, p[0]), start, times, False) ** 2).sum()

    return Workload(loss, [_RATES], [np.ones(2), np.linspace(0, 10, 50)])


def stiff() -> Workload:
    """Robertson's stiff reactions, to 1e-8"""

    def loss(lib: Any, p: list[Any], start: Any, times: Any) -> Any:
        def slope(t: Any, y: Any) -> Any:
            slow, fast, fastest = p[0][0] * y[0], p[0][1] * y[1] * y[2], p[0][2] * y[1] * y[1]
            return lib.xp.stack([fast - slow, slow - fast - fastest, fastest])

        return (lib.solve(slope, start, times, True) ** 2).sum()

    data = [np.array([1.0, 0, 0]), np.array([0, 1, 100, 1e4])]
    return Workload(loss, [np.array([0.04, 1e4, 3e7])], data)


ALL = (rk4_100k, filter_50k, wave_10k, adaptive, stiff)
