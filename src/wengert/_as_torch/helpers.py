"""The few private helpers of PyTorch's that libraries call, and that have work to do."""

from __future__ import annotations

import contextlib
import types
import typing
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import wengert
from wengert import Tensor, nn
from wengert.func._modules import own_tensors, substituted, tie
from wengert.nn.functional._reduction import chosen_reduction, legacy_reduction


def assert_(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def check(cond: Any, message: Callable[[], str] | str | None = None) -> None:
    if not cond:
        text = message() if callable(message) else message
        raise RuntimeError(text or "Expected cond to be True, but got False.")


def shape_as_tensor(input: Tensor) -> Tensor:
    return wengert.tensor(input.shape, dtype=wengert.int64)


def autocast_dtype(device_type: str) -> wengert.dtype:
    """What `autocast` would cast to, if it could be enabled."""
    return wengert.bfloat16 if device_type == "cpu" else wengert.float16


def cpu_capability() -> str:
    """torchvision resizes images of bytes in another way where there is AVX2."""
    extensions: Any = np.show_config(mode="dicts").get("SIMD Extensions", {})
    usable = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    return "AVX2" if usable & {"AVX2", "X86_V3"} else "DEFAULT"


def annotate(the_type: object, the_value: Any) -> Any:
    return the_value


def is_instance(obj: Any, target_type: Any) -> bool:
    """`isinstance`, which also takes a type such as `dict[str, Tensor]` and tests the items."""
    origin, parts = typing.get_origin(target_type), typing.get_args(target_type)
    if origin in (typing.Union, types.UnionType):
        return any(is_instance(obj, each) for each in parts)
    if origin is None or not isinstance(obj, origin):
        return origin is None and isinstance(obj, target_type)
    if origin is tuple:
        return len(obj) == len(parts) and all(map(is_instance, obj, parts))
    if origin is dict:
        return all(all(map(is_instance, item, parts)) for item in obj.items())
    return all(is_instance(each, parts[0]) for each in obj)


@contextlib.contextmanager
def reparametrize_module(
    module: nn.Module, parameters_and_buffers: dict[str, Any], tie_weights: bool = False
) -> Iterator[None]:
    """`functional_call` as a block, in which any of the module's methods can be called."""
    values = dict(parameters_and_buffers)
    if tie_weights:
        tie(values, own_tensors(module))
    with substituted(module, values):
        yield
    parameters_and_buffers.update({name: values[name] for name in parameters_and_buffers})


def reduction_number(reduction: str) -> int:
    return ("none", "mean", "sum").index(chosen_reduction(None, None, reduction))


def legacy_reduction_name(
    size_average: bool | None, reduce: bool | None, emit_warning: bool = True
) -> str:
    name = legacy_reduction(size_average, reduce) or "mean"
    if emit_warning:
        warnings.warn(
            f"size_average and reduce are deprecated: use reduction={name!r}", stacklevel=2
        )
    return name


def legacy_reduction_number(
    size_average: bool | None, reduce: bool | None, emit_warning: bool = True
) -> int:
    return reduction_number(legacy_reduction_name(size_average, reduce, emit_warning))


def load_library(path: str) -> None:
    """An OSError tells a library such as torchvision to go on without its native ops."""
    raise OSError(f"wengert cannot load {path}, which links against PyTorch's native code")


def script(obj: Any = None, *args: Any, **kwargs: Any) -> Any:
    """The function or module itself, which computes what its TorchScript would."""
    return obj


class Subscriptable:
    """A TorchScript annotation such as `BroadcastingList2[int]`, which only its compiler reads."""

    def __class_getitem__(cls, item: Any) -> Any:
        return types.GenericAlias(cls, item)
