"""Averages of a model's weights over training (Izmailov et al., 2018), equal or exponential."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from wengert._core.grad_mode import no_grad
from wengert._core.tensor import Tensor
from wengert._ops import tensor
from wengert.nn import Module
from wengert.nn.modules.batchnorm import _BatchNorm
from wengert.optim.lr_scheduler._base import LRScheduler, per_group
from wengert.optim.optimizer import Optimizer

__all__ = [
    "SWALR",
    "AveragedModel",
    "get_ema_avg_fn",
    "get_ema_multi_avg_fn",
    "get_swa_avg_fn",
    "get_swa_multi_avg_fn",
    "update_bn",
]

# From the average so far, the model's tensor and the number of models averaged, the next average.
Average = Callable[[Tensor, Tensor, Any], Tensor]
# The same for lists of tensors, in place.
MultiAverage = Callable[[Sequence[Tensor], Sequence[Tensor], Any], object]


@no_grad()
def _equal(average: Tensor, current: Tensor, count: Any) -> Tensor:
    return average + (current - average) / (count + 1)  # type: ignore[no-any-return]


@no_grad()
def _exponential(decay: float, average: Tensor, current: Tensor, count: Any) -> Tensor:
    return decay * average + (1 - decay) * current


@no_grad()
def _each(
    rule: Average, averages: Sequence[Tensor], currents: Sequence[Tensor], count: Any
) -> None:
    for average, current in zip(averages, currents, strict=True):
        average.copy_(rule(average, current, count))


def get_swa_avg_fn() -> Average:
    """The `avg_fn` that weighs all models equally."""
    return _equal


def get_ema_avg_fn(decay: float = 0.999) -> Average:
    """The `avg_fn` that keeps the share `decay` of the average."""
    if not 0 <= decay <= 1:
        raise ValueError(f"Invalid decay value {decay} provided. Give one from 0 to 1.")
    return partial(_exponential, decay)


def get_swa_multi_avg_fn() -> MultiAverage:
    """`get_swa_avg_fn`, as a `multi_avg_fn`."""
    return partial(_each, get_swa_avg_fn())


def get_ema_multi_avg_fn(decay: float = 0.999) -> MultiAverage:
    """`get_ema_avg_fn`, as a `multi_avg_fn`."""
    return partial(_each, get_ema_avg_fn(decay))


class AveragedModel(Module):
    """A copy of `model`, as `module`, whose parameters `update_parameters` keeps averaged.

    `avg_fn(average, current, count)` returns the next average of one tensor, and `multi_avg_fn`
    updates a list of them in place. Buffers are averaged if `use_buffers`, and else copied.
    """

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: Any = None,
        avg_fn: Average | None = None,
        multi_avg_fn: MultiAverage | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise AssertionError("Only one of avg_fn and multi_avg_fn should be provided")
        self.module = copy.deepcopy(model)
        self.register_buffer("n_averaged", tensor(0, device=device))
        self.avg_fn = avg_fn
        self.multi_avg_fn = multi_avg_fn
        self.use_buffers = use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    def _averaged(self, model: Module) -> list[Tensor]:
        tensors = [*model.parameters(), *(model.buffers() if self.use_buffers else ())]
        return [each.detach() for each in tensors]

    def update_parameters(self, model: Module) -> None:
        """Take the present weights of `model` into the average."""
        pairs = list(zip(self._averaged(self.module), self._averaged(model), strict=True))
        copied = [] if self.n_averaged else pairs
        by_dtype: dict[object, tuple[list[Tensor], list[Tensor]]] = {}
        for average, current in pairs[len(copied) :]:
            averages, currents = by_dtype.setdefault(average.dtype, ([], []))
            averages.append(average)
            currents.append(current)
        update = self.multi_avg_fn or partial(_each, self.avg_fn or _equal)
        for averages, currents in by_dtype.values():
            update(averages, currents, self.n_averaged)
        if not self.use_buffers:
            copied += zip(self.module.buffers(), model.buffers(), strict=True)
        for own, current in copied:
            own.detach().copy_(current.detach())
        self.n_averaged += 1


def update_bn(loader: Iterable[Any], model: Module, device: Any = None) -> None:
    """Estimate the batch norms' statistics anew, in one pass over `loader`.

    Of a batch that is a list or a tuple, the first item is the model's input.
    """
    momenta = {each: each.momentum for each in model.modules() if isinstance(each, _BatchNorm)}
    if not momenta:
        return
    was_training = model.training
    try:
        for layer in momenta:
            layer.reset_running_stats()
            layer.momentum = None
        model.train()
        with no_grad():
            for batch in loader:
                input = batch[0] if isinstance(batch, list | tuple) else batch
                model(input if device is None else input.to(device))
    finally:
        for layer, momentum in momenta.items():
            layer.momentum = momentum
        model.train(was_training)


class SWALR(LRScheduler):
    """Takes the rate to `swa_lr` over `anneal_epochs`, along a "cos" or "linear" curve."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | Sequence[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        rates = per_group(optimizer, "swa_lr", swa_lr)
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(f"anneal_strategy must be 'cos' or 'linear', not {anneal_strategy!r}")
        if not isinstance(anneal_epochs, int) or anneal_epochs < 0:
            raise ValueError(f"anneal_epochs must be equal or greater than 0, got {anneal_epochs}")
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["swa_lr"] = rate
        self._anneal_strategy = anneal_strategy
        self.anneal_epochs = anneal_epochs
        super().__init__(optimizer, last_epoch)

    def _left(self, step: int) -> float:
        """The share of the way to `swa_lr` that remains."""
        if step >= self.anneal_epochs:
            return 0.0
        done = max(step, 0) / max(self.anneal_epochs, 1)
        return 1 - done if self._anneal_strategy == "linear" else (1 + math.cos(math.pi * done)) / 2

    def get_lr(self) -> list[float]:
        step = self._step_count - 1
        left = self._left(step)
        kept = left and left / self._left(step - 1)
        goals = [group["swa_lr"] for group in self.optimizer.param_groups]
        return [
            goal + (rate - goal) * kept for rate, goal in zip(self._rates(), goals, strict=True)
        ]
