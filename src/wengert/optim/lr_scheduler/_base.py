"""What schedulers share."""

from __future__ import annotations

import warnings
from typing import Any

from wengert._core.grad_mode import no_grad
from wengert._core.source_location import depth_of_user
from wengert._core.tensor import Tensor
from wengert.optim._options import rate_of, require_numbers
from wengert.optim.optimizer import Optimizer


def require_optimizer(optimizer: Optimizer) -> Optimizer:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"{type(optimizer).__name__} is not an Optimizer")
    return optimizer


def per_group(optimizer: Optimizer, name: str, given: Any) -> list[Any]:
    count = len(require_optimizer(optimizer).param_groups)
    values = list(given) if isinstance(given, (list, tuple)) else [given] * count
    if len(values) != count:
        raise ValueError(
            f"Expected {count} values of {name}, one for each group, got {len(values)}"
        )
    return values


class LRScheduler:
    """Sets an optimizer's learning rates. Call `step()` after the optimizer's.

    A subclass implements `get_lr`, which may use `last_epoch` and `base_lrs`. To resume, load the
    state dicts of both the optimizer and the scheduler, after making both.
    """

    _is_initial = False
    _get_lr_called_within_step = False  # subclasses read it, to warn of other calls

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        require_numbers(last_epoch=last_epoch)
        self.optimizer = require_optimizer(optimizer)
        optimizer._has_scheduler = True
        for number, group in enumerate(optimizer.param_groups):
            if last_epoch != -1 and "initial_lr" not in group:
                raise KeyError(
                    f"param 'initial_lr' is not specified in param_groups[{number}] when resuming "
                    "an optimizer. Load its state dict first."
                )
            rate = group["lr"]
            group.setdefault("initial_lr", float(rate) if isinstance(rate, Tensor) else rate)
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch: Any = last_epoch
        self._start()

    def _start(self) -> None:
        self._step_count, self._is_initial = 0, True
        try:
            self.step()
        finally:
            self._is_initial = False

    def _rates(self) -> list[float]:
        return [rate_of(group) for group in self.optimizer.param_groups]

    def _set_rates(self, rates: list[float]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            if isinstance(group["lr"], Tensor):
                with no_grad():
                    group["lr"].fill_(rate)
            else:
                group["lr"] = rate
        self._last_lr = list(rates)

    def get_lr(self) -> list[float]:
        """Compute each group's rate for `last_epoch`. To read them, use `get_last_lr`."""
        raise NotImplementedError(f"{type(self).__name__} does not implement get_lr()")

    def _get_closed_form_lr(self) -> list[float]:
        """The rates from `base_lrs` alone, where `get_lr` builds on the present ones."""
        return self.get_lr()

    def get_last_lr(self) -> list[float]:
        """Each group's rate, as this scheduler last set it."""
        return self._last_lr

    def step(self, epoch: Any = None) -> None:
        """Go on to the next epoch, or jump to `epoch`."""
        is_first = self.optimizer._has_scheduler and self._step_count == 1
        if is_first and not self.optimizer._opt_called:
            warnings.warn(
                "Detected call of `lr_scheduler.step()` before `optimizer.step()`, which skips the "
                "first rate of the schedule. Call them in the opposite order.",
                stacklevel=depth_of_user(),
            )
        self._step_count += 1
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._get_lr_called_within_step = True
        try:
            self._set_rates(self.get_lr() if epoch is None else self._get_closed_form_lr())
        finally:
            self._get_lr_called_within_step = False

    def state_dict(self) -> dict[str, Any]:
        """Every attribute but the optimizer and functions."""
        state = {
            name: it for name, it in vars(self).items() if name != "optimizer" and not callable(it)
        }
        return state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Continue from what `state_dict` gave."""
        vars(self).update(state_dict)
