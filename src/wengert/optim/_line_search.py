"""A line search for the strong Wolfe conditions (Nocedal and Wright, algorithms 3.5 and 3.6).

Its constants and safeguards are set so that it tries the steps that PyTorch's tries.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from wengert._core.tensor import Tensor

_DECREASE, _CURVATURE, _NO_WIDTH = 1e-4, 0.9, 1e-9


class Trial(NamedTuple):
    step: float
    loss: float
    slope: float
    gradient: Tensor


def _cubic_minimum(a: Trial, b: Trial, low: float, high: float) -> float:
    """Of the cubic with both trials' losses and slopes, or the middle if that has none."""
    a, b = (a, b) if a.step <= b.step else (b, a)
    try:
        bend = a.slope + b.slope - 3 * (b.loss - a.loss) / (b.step - a.step)
        root = math.sqrt(bend * bend - a.slope * b.slope)
        step = b.step - (b.step - a.step) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    except (ValueError, ZeroDivisionError):
        step = math.nan
    return (low + high) / 2 if math.isnan(step) else min(max(step, low), high)


class WolfeSearch:
    """`reach` is the direction's largest element. It makes at most `budget` trials after one."""

    def __init__(
        self, attempt: Callable[[float], Trial], start: Trial, reach: float, budget: int
    ) -> None:
        self._attempt, self._start, self._reach, self._budget = attempt, start, reach, budget
        self._retries = 0

    def _retry(self, step: float) -> Trial:
        self._retries += 1
        return self._attempt(step)

    def _decreases(self, trial: Trial) -> bool:
        return trial.loss <= self._start.loss + _DECREASE * trial.step * self._start.slope

    def _is_flat(self, trial: Trial) -> bool:
        return abs(trial.slope) <= -_CURVATURE * self._start.slope

    def run(self, step: float) -> Trial:
        """Lengthen the step until a good one has been passed, and then close in on that."""
        previous, trial = self._start, self._attempt(step)
        while self._retries < self._budget:
            if not self._decreases(trial) or (self._retries > 1 and trial.loss >= previous.loss):
                return self._zoom(previous, trial)
            if self._is_flat(trial):
                return trial
            if trial.slope >= 0:
                return self._zoom(previous, trial)
            least = trial.step + (trial.step - previous.step) / 100
            previous, trial = (
                trial,
                self._retry(_cubic_minimum(previous, trial, least, 10 * trial.step)),
            )
        return self._zoom(self._start, trial)

    def _zoom(self, best: Trial, other: Trial) -> Trial:
        best, other = (other, best) if other.loss < best.loss else (best, other)
        hugged_an_end = False
        while self._retries < self._budget:
            low, high = sorted((best.step, other.step))
            if (high - low) * self._reach < _NO_WIDTH:
                break
            step, margin = _cubic_minimum(best, other, low, high), (high - low) / 10
            inner = min(max(step, low + margin), high - margin)
            # One trial may lie close to an end. A second in a row would make too little progress.
            hugged_an_end = inner != step and not hugged_an_end and low < step < high
            trial = self._retry(step if hugged_an_end else inner)
            if not self._decreases(trial) or trial.loss >= best.loss:
                best, other = (trial, best) if trial.loss < best.loss else (best, trial)
            elif self._is_flat(trial):
                return trial
            else:
                best, other = trial, best if trial.slope * (other.step - best.step) >= 0 else other
        return best
