"""Schedulers made of others."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from typing import Any

from wengert.optim._options import require_numbers
from wengert.optim.lr_scheduler._base import LRScheduler
from wengert.optim.lr_scheduler._plateau import ReduceLROnPlateau
from wengert.optim.optimizer import Optimizer


class _Composite(LRScheduler):
    def _adopt(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None) -> None:
        name = type(self).__name__
        if not schedulers:
            raise ValueError(f"{name} expects at least one scheduler")
        self.optimizer = optimizer or schedulers[0].optimizer
        for scheduler in schedulers:
            if isinstance(scheduler, ReduceLROnPlateau):
                raise ValueError(f"{name} does not support ReduceLROnPlateau, which needs a metric")
            if scheduler.optimizer is not self.optimizer:
                raise ValueError(f"{name} expects all schedulers to belong to the same optimizer")
        self._schedulers = list(schedulers)
        self._last_lr = self._rates()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_schedulers": [s.state_dict() for s in self._schedulers]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for scheduler, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            scheduler.load_state_dict(state)
        super().load_state_dict(state_dict | {"_schedulers": self._schedulers})


class ChainedScheduler(_Composite):
    """Steps all of `schedulers` each time, so that their effects multiply."""

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        self._adopt(schedulers, optimizer)

    def step(self) -> None:  # type: ignore[override]
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._rates()


class SequentialLR(_Composite):
    """Hands over from one scheduler to the next at each of the epochs in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        require_numbers(milestones=milestones, last_epoch=last_epoch)
        self._adopt(schedulers, optimizer)
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                "Sequential Schedulers expects number of schedulers provided to be one more than "
                f"the number of milestones, but got {len(schedulers)} and {len(milestones)}"
            )
        self._milestones, self.last_epoch = list(milestones), last_epoch + 1
        # Each scheduler took its first step when it was made. Only the first one's should count.
        self._set_rates([group["initial_lr"] for group in optimizer.param_groups])
        _take_back_first_step(self._schedulers)
        self._schedulers[0]._start()
        self._last_lr = self._rates()

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        scheduler = self._schedulers[bisect.bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones and not isinstance(scheduler, _Composite):
            scheduler.step(0)
        else:
            scheduler.step()
        self._last_lr = self._rates()


def _take_back_first_step(schedulers: Sequence[LRScheduler]) -> None:
    for scheduler in schedulers:
        _take_back_first_step(getattr(scheduler, "_schedulers", ()))
        if hasattr(scheduler, "last_epoch"):
            scheduler.last_epoch -= 1
