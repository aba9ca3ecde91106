"""Mixed precision, in the switched-off state that a program finds on a machine without a GPU."""

import contextlib
import warnings
from collections.abc import Mapping
from typing import Any, Self, TypeVar

from wengert._core import dtypes
from wengert._core.devices import check_device
from wengert._core.source_location import depth_of_user
from wengert._support.module_paths import add_paths

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]

_Outputs = TypeVar("_Outputs")


class autocast(contextlib.ContextDecorator):
    """A context manager or decorator for mixed precision, which wengert does not have.

    It does nothing if it is not enabled. It warns and does nothing for "cuda", or for a `dtype`
    that is not a reduced one. Otherwise it raises.
    """

    def __init__(
        self,
        device_type: str,
        dtype: dtypes.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if not isinstance(device_type, str):
            raise ValueError(f"Expected `device_type` of type `str`, got: `{type(device_type)}`")
        if not enabled:
            return
        if device_type == "cpu" and dtype in (dtypes.float32, dtypes.float64):
            _warn(f"{dtype} is not a reduced precision. Disabling autocast.")
        else:
            _switch_off("autocast", device_type)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


class GradScaler:
    """Loss scaling, switched off: it passes losses and steps through unchanged.

    If it is enabled, it warns for "cuda", as there is no GPU, and raises for any other device.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled:
            _switch_off("GradScaler", str(device))

    def is_enabled(self) -> bool:
        """False."""
        return False

    def get_scale(self) -> float:
        """1.0."""
        return 1.0

    def scale(self, outputs: _Outputs) -> _Outputs:
        """`outputs`, unchanged."""
        return outputs

    def unscale_(self, optimizer: Any) -> None:
        """Leave the gradients as they are, since they were not scaled."""

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Call `optimizer.step`."""
        return optimizer.step(*args, **kwargs)

    def update(self, new_scale: object = None) -> None:
        """Leave the scale at 1."""

    def state_dict(self) -> dict[str, Any]:
        """An empty dict."""
        return {}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Accept the state of any scaler, and stay switched off."""


def is_autocast_available(device_type: str) -> bool:
    """False: wengert has no mixed precision."""
    return False


def custom_fwd(fwd: Any = None, *, device_type: str = "cuda", cast_inputs: object = None) -> Any:
    """A decorator that acts only inside an enabled `autocast`, and so leaves the function as is."""
    return custom_fwd if fwd is None else fwd


def custom_bwd(bwd: Any = None, *, device_type: str = "cuda") -> Any:
    """As `custom_fwd`, for a Function's `backward`."""
    return custom_fwd(bwd)


def _switch_off(what: str, device: str) -> None:
    if device != "cuda":
        check_device(device)
        raise NotImplementedError(f"wengert has no mixed precision: pass enabled=False to {what}")
    _warn(f"CUDA is not available. Disabling {what}.")


def _warn(message: str) -> None:
    warnings.warn(message, UserWarning, stacklevel=depth_of_user())


add_paths(__name__)
