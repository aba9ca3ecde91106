"""The older names for `amp.autocast("cuda")` and `amp.GradScaler("cuda")`."""

from wengert import amp as _amp
from wengert._core import dtypes as _dtypes
from wengert._support.module_paths import add_paths as _add_paths
from wengert.amp import custom_bwd, custom_fwd

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd"]


class autocast(_amp.autocast):
    """Mixed precision on CUDA, which is off, as there is no GPU."""

    def __init__(
        self,
        enabled: bool = True,
        dtype: _dtypes.dtype = _dtypes.float16,
        cache_enabled: bool = True,
    ) -> None:
        super().__init__("cuda", dtype, enabled, cache_enabled)


class GradScaler(_amp.GradScaler):
    """Loss scaling on CUDA, which is off, as there is no GPU."""

    def __init__(
        self,
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        super().__init__(
            "cuda", init_scale, growth_factor, backoff_factor, growth_interval, enabled
        )


_add_paths(__name__)
