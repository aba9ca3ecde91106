"""Schedules that rise and fall."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from wengert._support.pytree import tree_map
from wengert.optim._options import parsed, require_flags, require_functions, require_numbers
from wengert.optim.lr_scheduler._base import LRScheduler, per_group, require_optimizer
from wengert.optim.optimizer import Optimizer

PerGroup = float | Sequence[float]


def _along_cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


def _fill_groups(optimizer: Optimizer, **options: PerGroup) -> None:
    columns = {name: per_group(optimizer, name, given) for name, given in options.items()}
    for name, values in columns.items():
        for group, value in zip(optimizer.param_groups, values, strict=True):
            group[name] = value


def _require_momentum(optimizer: Optimizer) -> None:
    if not require_optimizer(optimizer).defaults.keys() & {"momentum", "betas"}:
        raise ValueError("optimizer must support momentum or beta1 with `cycle_momentum` enabled")


def _set_momentum(group: dict[str, Any], momentum: float) -> None:
    if "betas" in group:
        group["betas"] = (momentum, *group["betas"][1:])
    else:
        group["momentum"] = momentum


class CosineAnnealingWarmRestarts(LRScheduler):
    """Half a cosine down to `eta_min`, over and over. Each takes `T_mult` times as long."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        require_numbers(T_0=T_0, T_mult=T_mult, eta_min=eta_min)
        if not all(isinstance(each, int) and each > 0 for each in (T_0, T_mult)):
            raise ValueError(f"Expected positive integers T_0 and T_mult, but got {T_0}, {T_mult}")
        self.T_0 = self.T_i = T_0
        self.T_mult = T_mult
        self.eta_min = eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [_along_cosine(base, self.eta_min, self.T_cur / self.T_i) for base in self.base_lrs]

    def step(self, epoch: float | None = None) -> None:
        """Go on to the next epoch, or to `epoch`, which may have a fraction."""
        if epoch is None:
            self.T_cur, epoch = self.T_cur + 1, self.last_epoch + 1
        elif epoch < 0:
            raise ValueError(f"Expected non-negative epoch, but got {epoch}")
        else:
            self.T_cur, self.T_i = epoch % self.T_0 if self.T_mult == 1 else epoch, self.T_0
        while self.T_cur >= self.T_i:
            self.T_cur -= self.T_i
            self.T_i *= self.T_mult
        self.last_epoch = math.floor(epoch)
        self._set_rates(self.get_lr())


class CyclicLR(LRScheduler):
    """Triangles between `base_lr` and `max_lr`, with the momentum going the other way.

    Their height is constant ("triangular"), halves each cycle ("triangular2"), shrinks by `gamma`
    each step ("exp_range"), or follows `scale_fn` of the "cycle" or of the "iterations".
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: PerGroup,
        max_lr: PerGroup,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.8,
        max_momentum: PerGroup = 0.9,
        last_epoch: int = -1,
    ) -> None:
        require_numbers(base_lr=base_lr, max_lr=max_lr, step_size_up=step_size_up)
        require_flags(cycle_momentum=cycle_momentum)
        if scale_fn is not None:
            require_functions(scale_fn=scale_fn)
        elif mode == "exp_range":
            require_numbers(gamma=gamma)
        if scale_fn is None and mode not in ("triangular", "triangular2", "exp_range"):
            raise ValueError(f"mode {mode!r} is invalid and scale_fn is None")
        self.max_lrs = per_group(optimizer, "max_lr", max_lr)
        down = step_size_up if step_size_down is None else step_size_down
        require_numbers(step_size_down=down)
        self.total_size = float(step_size_up + down)
        self.step_ratio = step_size_up / self.total_size
        self.mode, self.gamma, self.scale_mode, self._scale_fn = mode, gamma, scale_mode, scale_fn
        self.cycle_momentum = cycle_momentum
        self.use_beta1 = "betas" in optimizer.defaults
        if cycle_momentum:
            _require_momentum(optimizer)
            require_numbers(base_momentum=base_momentum, max_momentum=max_momentum)
            self.base_momentums = per_group(optimizer, "base_momentum", base_momentum)
            self.max_momentums = per_group(optimizer, "max_momentum", max_momentum)
        if last_epoch == -1:
            _fill_groups(optimizer, initial_lr=base_lr)
        super().__init__(optimizer, last_epoch)

    def _height(self) -> float:
        step = self.last_epoch
        cycle, phase = divmod(step / self.total_size, 1)
        rise = self.step_ratio
        height: float = phase / rise if phase <= rise else (1 - phase) / (1 - rise)
        if self._scale_fn is not None:
            return height * self._scale_fn(int(cycle) + 1 if self.scale_mode == "cycle" else step)
        scales = {"triangular": 1.0, "triangular2": 0.5**cycle}
        return height * (scales[self.mode] if self.mode in scales else math.pow(self.gamma, step))

    def get_lr(self) -> list[float]:
        height = self._height()
        for number, group in enumerate(self.optimizer.param_groups if self.cycle_momentum else ()):
            low, high = self.base_momentums[number], self.max_momentums[number]
            _set_momentum(group, high - (high - low) * height)
        spans = zip(self.base_lrs, self.max_lrs, strict=True)
        return [low + (high - low) * height for low, high in spans]

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        state.pop("_scale_fn", None)
        return state | {"_scale_fn_custom": None}


class OneCycleLR(LRScheduler):
    """Up from `max_lr / div_factor` to `max_lr`, then far down; the momentum goes the other way.

    Call `step()` after each batch. Give `total_steps`, or `epochs` and `steps_per_epoch`.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: PerGroup,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.85,
        max_momentum: PerGroup = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        require_numbers(
            max_lr=max_lr,
            pct_start=pct_start,
            div_factor=div_factor,
            final_div_factor=final_div_factor,
        )
        require_flags(cycle_momentum=cycle_momentum, three_phase=three_phase)
        if total_steps is None:
            require_numbers(epochs=epochs or 0, steps_per_epoch=steps_per_epoch or 0)
        self.total_steps = (
            (epochs or 0) * (steps_per_epoch or 0) if total_steps is None else total_steps
        )
        if not isinstance(self.total_steps, int) or self.total_steps < 1:
            raise ValueError(
                "You must define total_steps, or epochs and steps_per_epoch, as positive integers"
            )
        if not 0 <= pct_start <= 1 or anneal_strategy not in ("cos", "linear"):
            raise ValueError(
                "Expected pct_start between 0 and 1 and anneal_strategy 'cos' or 'linear', but got "
                f"{pct_start} and {anneal_strategy!r}"
            )
        self._anneal_func_type = anneal_strategy
        self._schedule_phases = _phases(self.total_steps, pct_start, three_phase)
        self.cycle_momentum = cycle_momentum
        if cycle_momentum:
            _require_momentum(optimizer)
            base_momentum = tree_map(partial(parsed, "base_momentum"), base_momentum)
            max_momentum = tree_map(partial(parsed, "max_momentum"), max_momentum)
            require_numbers(base_momentum=base_momentum, max_momentum=max_momentum)
            self.use_beta1 = "betas" in optimizer.defaults
        if last_epoch == -1:
            firsts = [top / div_factor for top in per_group(optimizer, "max_lr", max_lr)]
            lasts = [first / final_div_factor for first in firsts]
            _fill_groups(optimizer, initial_lr=firsts, max_lr=max_lr, min_lr=lasts)
            if cycle_momentum:
                _fill_groups(optimizer, max_momentum=max_momentum, base_momentum=base_momentum)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        step, began = self.last_epoch, 0
        if step > self.total_steps:
            raise ValueError(
                f"Tried to step {step} times, but the number of total steps is {self.total_steps}"
            )
        for phase in self._schedule_phases:
            if step <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            began = phase["end_step"]
        progress = (step - began) / ((phase["end_step"] - began) or 1)

        def now(group: dict[str, Any], option: str) -> float:
            start, end = (
                float(group[phase[f"start_{option}"]]),
                float(group[phase[f"end_{option}"]]),
            )
            is_linear = self._anneal_func_type == "linear"
            return (
                start + (end - start) * float(progress)
                if is_linear
                else _along_cosine(start, end, progress)
            )

        for group in self.optimizer.param_groups if self.cycle_momentum else ():
            _set_momentum(group, now(group, "momentum"))
        return [now(group, "lr") for group in self.optimizer.param_groups]


def _phases(steps: int, rising_share: float, three: bool) -> list[dict[str, Any]]:
    """Each names the options of a group that it starts and ends at, as PyTorch's checkpoints do."""
    peak = rising_share * steps - 1
    stops = [(0, "initial_lr", "max_momentum"), (peak, "max_lr", "base_momentum")]
    stops += [(2 * peak, "initial_lr", "max_momentum")] * three + [
        (steps - 1, "min_lr", "max_momentum")
    ]
    return [
        {
            "end_step": step,
            "start_lr": before[1],
            "end_lr": rate,
            "start_momentum": before[2],
            "end_momentum": momentum,
        }
        for before, (step, rate, momentum) in itertools.pairwise(stops)
    ]
