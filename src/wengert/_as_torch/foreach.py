"""`_foreach_add` and its kin, with which optimizers apply one method to a list of tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from wengert import Tensor

_METHODS = """
    abs acos add addcdiv addcmul asin atan ceil clamp_max clamp_min copy cos cosh div erf erfc exp
    expm1 floor frac lerp lgamma log log10 log1p log2 max maximum minimum mul neg norm pow
    reciprocal round rsqrt sigmoid sign sin sinh sqrt sub tan tanh trunc zero
"""
_SPELLINGS = {"maximum": "clamp_min", "minimum": "clamp_max"}  # these take numbers too
_KEYWORDS = {"scalars": "value", "ord": "p"}


def _for_each(name: str) -> Callable[..., Any]:
    def function(tensors: Sequence[Tensor], *args: Any, **kwargs: Any) -> Any:
        if name.startswith("addc") and len(args) == 3:
            kwargs = {"value": args[2]}
            args = args[:2]
        if isinstance(scales := kwargs.get("value", kwargs.get("scalars")), Tensor):
            kwargs = {"value": scales.tolist()}
        if name == "pow" and not isinstance(tensors, (list, tuple)):
            return tuple([tensors**each for each in args[0]])
        if not tensors:
            raise RuntimeError("Tensor list must have at least one tensor.")
        columns = [_column(each, len(tensors)) for each in args]
        named = {_KEYWORDS.get(key, key): _column(x, len(tensors)) for key, x in kwargs.items()}
        results = [
            getattr(tensor, name)(*[x[i] for x in columns], **{k: x[i] for k, x in named.items()})
            for i, tensor in enumerate(tensors)
        ]
        return tensors if name.endswith("_") else tuple(results)

    return function


def _column(argument: Any, count: int) -> Sequence[Any]:
    if not isinstance(argument, (list, tuple)):
        return [argument] * count
    if len(argument) != count:
        raise RuntimeError(
            f"Tensor lists must have the same number of tensors, got {count} and {len(argument)}"
        )
    return argument


def functions() -> dict[str, Callable[..., Any]]:
    return {
        f"_foreach_{name}{suffix}": _for_each(_SPELLINGS.get(name, name) + suffix)
        for name in _METHODS.split()
        for suffix in ("", "_")
        if hasattr(Tensor, _SPELLINGS.get(name, name) + suffix)
    }


def group_by_device_and_dtype(
    tensorlistlist: Sequence[Sequence[Tensor | None]], with_indices: bool = False
) -> dict[Any, tuple[list[list[Any]], list[int]]]:
    """Split the lists alike, by the dtypes in the first. An empty list stays empty."""
    groups: dict[Any, tuple[list[list[Any]], list[int]]] = {}
    for index, first in enumerate(tensorlistlist[0]):
        assert first is not None
        key = first.device, first.dtype
        lists, indices = groups.setdefault(key, ([[] for _ in tensorlistlist], []))
        for group, whole in zip(lists, tensorlistlist, strict=True):
            group += whole[index : index + 1]
        if with_indices:
            indices.append(index)
    return groups
