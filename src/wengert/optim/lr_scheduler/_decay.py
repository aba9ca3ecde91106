"""Schedules that follow a formula of the epoch. Most scale the present rate, and so can chain."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType
from typing import Any

from wengert.optim._options import require_functions, require_numbers
from wengert.optim.lr_scheduler._base import LRScheduler, per_group
from wengert.optim.optimizer import Optimizer


class _Scaling(LRScheduler):
    def _level(self, epoch: int) -> float:
        """The rate as a multiple of the first one."""
        raise NotImplementedError

    def _change(self, epoch: int) -> float:
        before = self._level(epoch - 1) if epoch else 1.0
        return self._level(epoch) / before if before else 1.0

    def get_lr(self) -> list[float]:
        is_resumed = self._is_initial and self.last_epoch > 0  # the rates hold this change already
        return [
            rate * (1 if is_resumed else self._change(self.last_epoch)) for rate in self._rates()
        ]

    def _get_closed_form_lr(self) -> list[float]:
        return [base * self._level(self.last_epoch) for base in self.base_lrs]


def _require_share(**factors: float) -> None:
    require_numbers(**factors)
    for name, factor in factors.items():
        if not 0 <= factor <= 1 or (name == "start_factor" and not factor):
            raise ValueError(f"{name} is expected to be between 0 and 1, but is {factor}")


class StepLR(_Scaling):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        require_numbers(step_size=step_size, gamma=gamma)
        self.step_size = step_size
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _level(self, epoch: int) -> float:
        return self.gamma ** (epoch // self.step_size)

    def _change(self, epoch: int) -> float:
        return self.gamma if epoch and not epoch % self.step_size else 1.0


class MultiStepLR(_Scaling):
    """Multiplies the rate by `gamma` at each of the epochs in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones = Counter(milestones)
        given = milestones if isinstance(milestones, str) else list(self.milestones)
        require_numbers(milestones=given, gamma=gamma)
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _level(self, epoch: int) -> float:
        return self.gamma ** sum(times for at, times in self.milestones.items() if at <= epoch)


class ExponentialLR(_Scaling):
    """Multiplies the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        require_numbers(gamma=gamma)
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _level(self, epoch: int) -> float:
        return self.gamma**epoch

    def _change(self, epoch: int) -> float:
        return self.gamma if epoch else 1.0


class ConstantLR(_Scaling):
    """Scales the rate by `factor` for the first `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        require_numbers(total_iters=total_iters)
        _require_share(factor=factor)
        self.factor = factor
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def _level(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1.0


class LinearLR(_Scaling):
    """Scales the rate by a factor that goes in a straight line over `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        require_numbers(total_iters=total_iters)
        _require_share(start_factor=start_factor, end_factor=end_factor)
        self.start_factor = start_factor
        self.end_factor = end_factor
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def _level(self, epoch: int) -> float:
        progress = min(epoch, self.total_iters) / max(self.total_iters, 1)
        return self.start_factor + (self.end_factor - self.start_factor) * progress


class PolynomialLR(_Scaling):
    """Takes the rate to 0 over `total_iters` epochs, as a power of the share that is left."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        require_numbers(total_iters=total_iters, power=power)
        self.total_iters = total_iters
        self.power = power
        super().__init__(optimizer, last_epoch)

    def _level(self, epoch: int) -> float:
        return math.pow(1 - min(epoch, self.total_iters) / self.total_iters, self.power)


class CosineAnnealingLR(_Scaling):
    """Takes the rate to `eta_min` over `T_max` epochs along half a cosine, and then back."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        require_numbers(T_max=T_max, eta_min=eta_min)
        self.T_max = T_max
        self.eta_min = eta_min
        super().__init__(optimizer, last_epoch)

    def _level(self, epoch: int) -> float:
        return (1 + math.cos(math.pi * epoch / self.T_max)) / 2

    def get_lr(self) -> list[float]:
        epoch, floor = self.last_epoch, self.eta_min
        if self._is_initial:
            return self._rates()
        if epoch and not self._level(epoch - 1):  # from the very bottom, no factor leads up
            rises = [(base - floor) * self._level(epoch) for base in self.base_lrs]
            return [rate + rise for rate, rise in zip(self._rates(), rises, strict=True)]
        return [floor + (rate - floor) * self._change(epoch) for rate in self._rates()]

    def _get_closed_form_lr(self) -> list[float]:
        level = self._level(self.last_epoch)
        return [self.eta_min + (base - self.eta_min) * level for base in self.base_lrs]


class _ByFunction(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        require_functions(lr_lambda=lr_lambda)
        self.lr_lambdas = per_group(optimizer, "lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def _scaled(self, rates: list[float]) -> list[float]:
        return [rate * f(self.last_epoch) for rate, f in zip(rates, self.lr_lambdas, strict=True)]

    def state_dict(self) -> dict[str, Any]:
        """Of `lr_lambda`, only the attributes of a callable object are kept."""
        kept = [
            None if isinstance(f, FunctionType) else dict(getattr(f, "__dict__", {}))
            for f in self.lr_lambdas
        ]
        return super().state_dict() | {"lr_lambdas": kept}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for function, attributes in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=True):
            if attributes:
                vars(function).update(attributes)
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})


class LambdaLR(_ByFunction):
    """Sets the rate to the first one times `lr_lambda(epoch)`."""

    def get_lr(self) -> list[float]:
        return self._scaled(self.base_lrs)


class MultiplicativeLR(_ByFunction):
    """Multiplies the rate by `lr_lambda(epoch)` every epoch."""

    def get_lr(self) -> list[float]:
        return self._rates() if self._is_initial else self._scaled(self._rates())
