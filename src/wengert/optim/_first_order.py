"""Optimizers that update each parameter by itself.

Like a derivative rule, an update is written once: it runs on bare arrays for eager speed, and on
Tensors while a step is being recorded.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from wengert._core import dtypes
from wengert._core.eager_kernels import LARGE, natively
from wengert._core.grad_mode import enable_grad, no_grad
from wengert._core.op import Value
from wengert._core.recorder import keeps_changing
from wengert._core.state import has_modes, note_training, quiet
from wengert._core.tensor import Tensor
from wengert._core.writes import note_writes
from wengert._ops import view_as_real, zeros, zeros_like
from wengert._support.pytree import leaves
from wengert.optim._options import check_group, check_options, rate_of
from wengert.optim.optimizer import Optimizer, Parameters

Options = dict[str, Any]
# Gives an entry of the parameter's state, to be changed in place. A new one holds `start`.
State = Callable[..., Value]

_LABELS = {"lr": "learning rate", "eps": "epsilon value"}
_SIGNED = ("dampening", "beta2_decay", "ns_coefficients")
# A larger parameter is updated a block at a time, which stays in the cache through all the passes.
_BLOCK_BYTES = 1 << 18


def _checked(options: Options) -> Options:
    check_options(options)
    for name, value in options.items():
        if name == "betas":
            value = options[name] = tuple(value) if isinstance(value, Iterable) else (value,)
            if len(value) != 2 or not all(0 <= beta < 1 for beta in value):
                raise ValueError(f"Invalid beta parameters: {value}; give two, from 0 to below 1")
        elif (
            not isinstance(value, str)
            and name not in _SIGNED
            and not all(each is None or each >= 0 for each in leaves(value))
        ):
            raise ValueError(f"Invalid {_LABELS.get(name, f'{name} value')}: {value}")
    if options.get("differentiable"):
        raise NotImplementedError("differentiable=True: steps cannot be differentiated through")
    return options


def as_float(number: Value) -> Value:
    """A number of the state, in float64 and in a form that leaves the gradient's dtype alone."""
    return number.double() if isinstance(number, Tensor) else float(number)


def advance(steps: Value) -> Value:
    if type(steps) is np.ndarray and not steps.ndim:  # far quicker than a ufunc
        steps[()] = count = float(steps) + 1
        return count
    steps += 1
    return as_float(steps)


def approach(mean: Value, sample: Value, decay: Value) -> None:
    """Move a running mean."""
    mean += (1 - decay) * (sample - mean)


def approach_square(mean_square: Value, sample: Value, decay: Value) -> None:
    mean_square *= decay
    mean_square += (1 - decay) * sample * sample


class FirstOrder(Optimizer):
    """`foreach`, `fused` and `capturable` choose among PyTorch's implementations of one step."""

    def __init__(self, params: Parameters, options: Options) -> None:
        super().__init__(params, _checked(options))

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Optimize `param_group["params"]` too, with the group's options over the defaults."""
        check_group(param_group)
        super().add_param_group(param_group)

    def _direction(self, gradient: Value, state: State, options: Options) -> Value:
        """Advance the state, and give the step for a learning rate of 1. `gradient` stays."""
        raise NotImplementedError

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters once. `closure` recomputes the loss, which is then returned."""
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        note_training()
        if has_modes():
            with no_grad():
                self._step_on_tensors()
        else:
            quiet().run(self._step_on_arrays)
        return loss

    def _step_on_arrays(self) -> None:
        written: list[Tensor] = []
        try:
            for group in self.param_groups:
                options = group | {"lr": rate_of(group)}
                for parameter in group["params"]:
                    if parameter._grad is not None:
                        self._update(parameter, parameter._grad, options, written)
        finally:
            note_writes(written)

    def _step_on_tensors(self) -> None:
        for group in self.param_groups:
            rate = group["lr"] if isinstance(group["lr"], Tensor) else rate_of(group)
            options = group | {"lr": keeps_changing(rate)}
            for parameter in group["params"]:
                if (gradient := parameter.grad) is not None:
                    self._update(parameter, gradient, options, None)

    def _update(
        self, parameter: Tensor, given: Tensor, options: Options, written: list[Tensor] | None
    ) -> None:
        """On bare arrays if there is a list of the tensors `written`, and else on Tensors."""
        is_complex = parameter.dtype.is_complex  # then its parts count as two real numbers
        entries = self.state.get(parameter, {})

        def state(name: str, start: float = 0) -> Value:
            entry = entries.get(name)
            if entry is None:
                entry = entries[name] = self._fresh_state(parameter, name, start)
                self.state[parameter] = entries
            if is_complex and entry.is_complex():
                entry = view_as_real(entry)
            if written is None:
                return entry
            written.append(entry)
            return entry._memory()

        if options.get("dampening") and not _has_velocity(entries):
            options = options | {"dampening": 0}  # the first gradient enters in full
        value = view_as_real(parameter.detach()) if is_complex else parameter
        gradient = view_as_real(given.detach()) if is_complex else given
        if written is None:
            self._move(value, gradient, state, options)
            return
        written.append(value)
        memory = value._memory()
        if memory.size > LARGE and entries:
            arrays = [memory, *map(state, entries), gradient._memory(), np.float64(options["lr"])]
            fixed = tuple([(name, options[name]) for name in self.defaults if name != "lr"])
            request = type(self), tuple(entries), fixed
            if natively(_moved, arrays, request, written=len(entries) + 1) is not None:
                return
        move = self._move if memory.nbytes < 2 * _BLOCK_BYTES else self._move_in_blocks
        move(memory, gradient._memory(), state, options)

    def _fresh_state(self, parameter: Tensor, name: str, start: Value) -> Tensor:
        if name in self._single_numbers:
            dtype = dtypes.promote_types(dtypes.get_default_dtype(), dtypes.float32)
            return zeros((), dtype=dtype).add_(start)
        return zeros_like(parameter).add_(start * (1 + 1j) if parameter.is_complex() else start)

    def _move(self, value: Value, gradient: Value, state: State, options: Options) -> None:
        gradient = -gradient if options["maximize"] else gradient
        if decay := options["weight_decay"]:
            if options.get("decoupled_weight_decay"):
                value *= 1 - options["lr"] * decay
            else:
                gradient = gradient + decay * value
        value -= options["lr"] * self._direction(gradient, state, options)

    def _move_in_blocks(
        self, value: Value, gradient: Value, state: State, options: Options
    ) -> None:
        whole_state = functools.cache(state)  # so that each entry counts as written once

        def block_state(name: str, start: float = 0) -> Value:
            entry = whole_state(name, start)
            if name not in self._single_numbers:
                return entry[block]
            return entry if block.stop >= len(value) else entry.copy()  # the last block advances it

        rows = max(1, len(value) * _BLOCK_BYTES // value.nbytes)
        if value.strides[0] < max(value.strides):  # rows that interleave would gain nothing
            rows = len(value)
        for first in range(0, len(value), rows):
            block = slice(first, first + rows)
            self._move(value[block], gradient[block], block_state, options)


def _moved(
    tensors: list[Tensor], kind: type[FirstOrder], names: tuple[str, ...], options: Any
) -> list[Tensor]:
    """An update as a formula for native code. It reads nothing from the optimizer itself."""
    value, *entries, gradient, rate = tensors
    state = dict(zip(names, entries, strict=True))
    optimizer = object.__new__(kind)
    optimizer._move(value, gradient, lambda name, start=0: state[name], dict(options, lr=rate))
    return []


def _has_velocity(entries: dict[str, Any]) -> bool:
    return entries.get("momentum_buffer") is not None
