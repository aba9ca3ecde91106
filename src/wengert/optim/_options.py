"""Checks that name an option. Text is the usual slip, since YAML reads 1e-3 as a string."""

from __future__ import annotations

import warnings
from typing import Any

from wengert._core.source_location import depth_of_user
from wengert._support.pytree import leaves

_FLAGS = (
    *("amsgrad", "capturable", "centered", "decoupled_weight_decay", "differentiable"),
    *("foreach", "fused", "maximize", "nesterov"),
)
_NUMBERS = (
    *("alpha", "betas", "eps", "history_size", "initial_accumulator_value", "lr_decay"),
    *("max_iter", "momentum_decay", "rho", "tolerance_change", "tolerance_grad"),
    *("beta2_decay", "d", "etas", "lambd", "ns_coefficients", "ns_steps", "step_sizes", "t0"),
)
# None switches these off. A rate may be None until a schedule or the program sets it.
_NUMBERS_OR_NONE = ("lr", "weight_decay", "momentum", "dampening", "max_eval")
_YAML = "If it comes from YAML, write 1.0e-3 for 1e-3, which YAML reads as text."


def _wrong(name: str, value: object) -> TypeError:
    cure = f" {_YAML}" if isinstance(value, str) else ""
    return TypeError(f"option '{name}' must be a number, not {value!r}.{cure}")


def require_numbers(**options: Any) -> None:
    """Each is a number, or a list of them."""
    for name, value in options.items():
        for each in leaves(value):
            if each is None or isinstance(each, str):
                raise _wrong(name, each)


def require_flags(**options: Any) -> None:
    for name, value in options.items():
        # Any text but the empty one counts as true, "False" too.
        if isinstance(value, str) and value.lower() not in ("", "1", "on", "true", "yes"):
            raise TypeError(f"option '{name}' must be True or False, not {value!r}")


def require_functions(**options: Any) -> None:
    for name, value in options.items():
        for each in leaves(value):
            if not callable(each):
                raise TypeError(f"option '{name}' must be a function, not {each!r}")


def check_options(options: dict[str, Any]) -> None:
    """For the options of the optimizers in this package."""
    for name, value in options.items():
        if name in _FLAGS:
            require_flags(**{name: value})
        elif name == "eps" and isinstance(value, tuple | list) and value[0] is None:
            require_numbers(eps=value[1:])  # Adafactor chooses the first by the dtype
        elif name in _NUMBERS or (name in _NUMBERS_OR_NONE and value is not None):
            require_numbers(**{name: value})


def check_group(group: object) -> None:
    if isinstance(group, dict):
        if "lr" in group:
            group["lr"] = parsed("lr", group["lr"])
        check_options(group)


def parsed(name: str, value: Any) -> Any:
    """For the few options that programs rely on giving as text: the number, with a warning."""
    if not isinstance(value, str):
        return value
    try:
        number = float(value)
    except ValueError:
        raise _wrong(name, value) from None
    warnings.warn(
        f"option '{name}' is the text {value!r}, and is taken as {number}. {_YAML}",
        stacklevel=depth_of_user(),
    )
    return number


def rate_of(group: dict[str, Any]) -> float:
    try:
        return float(group["lr"])
    except (TypeError, ValueError):
        raise _wrong("lr", group["lr"]) from None
