"""Settings of the whole process, which programs commonly make in their first lines."""

import warnings
from collections.abc import Callable
from typing import Any

from wengert._core.state import process

__all__ = [
    "are_deterministic_algorithms_enabled",
    "get_float32_matmul_precision",
    "get_num_threads",
    "is_autocast_enabled",
    "is_deterministic_algorithms_warn_only_enabled",
    "set_float32_matmul_precision",
    "set_num_threads",
    "use_deterministic_algorithms",
]


class _Requests:
    """What the program asked for. The default behaviour satisfies every choice but of threads."""

    def __init__(self) -> None:
        self.deterministic = self.warn_only = False
        self.precision = "highest"
        self.threads: int | None = None


_requested = _Requests()
_GUARDED_GLOBALS = ("_requested",)
_followers: list[Callable[[int], None]] = []


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Ask for results that repeat from run to run, as they do in wengert in either case."""
    if not isinstance(mode, bool):
        raise TypeError(f"argument 'mode' must be bool, not {type(mode).__name__}")
    _requested.deterministic, _requested.warn_only = mode, warn_only


def are_deterministic_algorithms_enabled() -> bool:
    """The `mode` last given to `use_deterministic_algorithms`."""
    return _requested.deterministic


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """The `warn_only` last given to `use_deterministic_algorithms`."""
    return _requested.warn_only


def set_float32_matmul_precision(precision: str) -> None:
    """Allow float32 products to be less precise. wengert keeps full precision regardless."""
    if precision in ("highest", "high", "medium"):
        _requested.precision = precision
    else:
        message = f"{precision} is not one of 'highest', 'high', or 'medium'; nothing is changed"
        warnings.warn(message, stacklevel=2)


def get_float32_matmul_precision() -> str:
    """The precision last given to `set_float32_matmul_precision`."""
    return _requested.precision


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """False: wengert has no mixed precision."""
    return False


def get_num_threads() -> int:
    """How many threads large matrix products and large compiled loops may use."""
    from wengert._support.cpu_count import default_thread_count  # it loads pathlib, which is slow

    limit = _requested.threads or default_thread_count()
    # BLAS may have a lower limit of its own. That of Apple's Accelerate cannot be read.
    return min(limit, max((pool["num_threads"] for pool in _blas().info()), default=limit))


def set_num_threads(num: int, /) -> None:
    """Limit the threads of products and compiled loops. NumPy's own products share the limit."""
    if not isinstance(num, int) or num < 1:
        raise RuntimeError("set_num_threads expects a positive integer")
    _blas().limit(limits=num)
    _requested.threads = process.threads = num
    for follower in _followers:
        follower(num)


def follow_num_threads(follower: Callable[[int], None]) -> None:
    """Tell `follower` the number now, and whenever it is set."""
    _followers.append(follower)
    follower(_requested.threads or get_num_threads())


def _blas() -> Any:
    import threadpoolctl

    return threadpoolctl.ThreadpoolController().select(user_api="blas")
