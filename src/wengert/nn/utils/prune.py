"""Pruning: before each call, a hook sets a weight to `<name>_orig` times `<name>_mask`.

An `amount` is a count if it is an int, and a share if it is a float. It is taken from the elements,
or the slices along `dim`, that earlier pruning has left.
"""

from __future__ import annotations

import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from wengert._core.tensor import Tensor
from wengert._ops import cat, norm, ones_like, rand, rand_like
from wengert.nn.modules.module import Module
from wengert.nn.utils._recomputed import find_hook, initialized

__all__ = [
    "BasePruningMethod",
    "CustomFromMask",
    "Identity",
    "L1Unstructured",
    "LnStructured",
    "PruningContainer",
    "RandomStructured",
    "RandomUnstructured",
    "custom_from_mask",
    "global_unstructured",
    "identity",
    "is_pruned",
    "l1_unstructured",
    "ln_structured",
    "random_structured",
    "random_unstructured",
    "remove",
]

_Module = TypeVar("_Module", bound=Module)


class BasePruningMethod(ABC):
    """A way to choose a mask, and the hook that applies it. A subclass defines `compute_mask`.

    Of a tensor that is pruned already, that gets what `PRUNING_TYPE` says: the elements that are
    left ("unstructured"), the slices along `self.dim` that are ("structured"), or all ("global").
    """

    PRUNING_TYPE: str
    _tensor_name: str

    def __call__(self, module: Module, inputs: object) -> None:
        setattr(module, self._tensor_name, self.apply_mask(module))

    @abstractmethod
    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """The mask for the importance scores `t`, with at least the zeros of `default_mask`."""

    def apply_mask(self, module: Module) -> Tensor:
        """The module's pruned tensor."""
        original: Tensor = getattr(module, f"{self._tensor_name}_orig")
        mask: Tensor = getattr(module, f"{self._tensor_name}_mask")
        return mask.to(original.dtype) * original

    @classmethod
    def apply(
        cls,
        module: Module,
        name: str,
        *args: Any,
        importance_scores: Tensor | None = None,
        **kwargs: Any,
    ) -> BasePruningMethod:
        """Prune `module.<name>` with `cls(*args, **kwargs)`, and return the hook."""
        method, present = cls(*args, **kwargs), initialized(module, name)
        method._tensor_name = name
        scores, key = _scores(present, importance_scores), _hook_key(module, name)
        if key is None:
            mask = method.compute_mask(scores, default_mask=ones_like(present))
            module.register_parameter(f"{name}_orig", present)  # type: ignore[arg-type]
            delattr(module, name)
        else:
            mask = _refined(method, scores, getattr(module, f"{name}_mask").detach())
            earlier: Any = module._forward_pre_hooks.pop(key)
            chain = earlier if isinstance(earlier, PruningContainer) else PruningContainer(earlier)
            chain.add_pruning_method(method)
            method = chain
        module.register_buffer(f"{name}_mask", mask)
        method(module, ())
        module.register_forward_pre_hook(method)
        return method

    def prune(
        self,
        t: Tensor,
        default_mask: Tensor | None = None,
        importance_scores: Tensor | None = None,
    ) -> Tensor:
        """A pruned copy of a tensor that is in no module."""
        mask = ones_like(t) if default_mask is None else default_mask
        return t * self.compute_mask(_scores(t, importance_scores), default_mask=mask)

    def remove(self, module: Module) -> None:
        """Put the pruned values into the original parameter, and give that its name back."""
        name = self._tensor_name
        original = getattr(module, f"{name}_orig")
        original.data = self.apply_mask(module).data
        vars(module).pop(name, None)
        delattr(module, f"{name}_orig")
        delattr(module, f"{name}_mask")
        module.register_parameter(name, original)


def _hook_key(module: Module, name: str) -> int | None:
    return find_hook(module, BasePruningMethod, name, "_tensor_name")


def _scores(tensor: Tensor, given: Tensor | None) -> Tensor:
    if given is not None and given.shape != tensor.shape:
        raise AssertionError(
            f"importance_scores should have the same shape as the tensor, {tensor.shape}, but "
            f"have {given.shape}"
        )
    return tensor if given is None else given


def _refined(method: Any, scores: Tensor, earlier: Tensor) -> Tensor:
    """The mask after `method` has pruned among what the `earlier` one leaves."""
    left: Any
    if method.PRUNING_TYPE == "unstructured":
        left = earlier == 1
    elif method.PRUNING_TYPE == "structured":
        slices = earlier.movedim(method.dim, 0).flatten(1).any(1)
        left = (*[slice(None)] * (method.dim % earlier.ndim), slices)
    elif method.PRUNING_TYPE == "global":
        left = ...
    else:
        raise ValueError(f"Unrecognized PRUNING_TYPE {method.PRUNING_TYPE}")
    mask = earlier.to(scores.dtype, copy=True)
    mask[left] = method.compute_mask(scores[left], default_mask=mask[left]).to(mask.dtype)
    return mask


class PruningContainer(BasePruningMethod):
    """The methods that have pruned one tensor, in order."""

    def __init__(self, *args: BasePruningMethod) -> None:
        self._pruning_methods: tuple[BasePruningMethod, ...] = ()
        if args:
            self._tensor_name = args[0]._tensor_name
        for method in args:
            self.add_pruning_method(method)

    def add_pruning_method(self, method: BasePruningMethod) -> None:
        """Add a method that acts on the same tensor."""
        if not isinstance(method, BasePruningMethod):
            raise TypeError(f"{type(method)} is not a BasePruningMethod subclass")
        if method._tensor_name != self._tensor_name:
            raise ValueError(
                f"Can only add pruning methods acting on the parameter named "
                f"'{self._tensor_name}', not '{method._tensor_name}'"
            )
        self._pruning_methods += (method,)

    def __len__(self) -> int:
        return len(self._pruning_methods)

    def __iter__(self) -> Iterator[BasePruningMethod]:
        return iter(self._pruning_methods)

    def __getitem__(self, idx: int) -> BasePruningMethod:
        return self._pruning_methods[idx]

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """Apply the last method to what `default_mask` leaves."""
        return _refined(self[-1], t, default_mask)


class Identity(BasePruningMethod):
    """Prunes nothing, but gives the module a mask."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask


class CustomFromMask(BasePruningMethod):
    """Prunes where `mask` is zero."""

    PRUNING_TYPE = "global"

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        if self.mask.shape != default_mask.shape:
            raise AssertionError(
                f"the mask has shape {self.mask.shape}, but the tensor {default_mask.shape}"
            )
        return default_mask * self.mask.to(default_mask.dtype)


# Subclasses written for PyTorch call these three.


def _validate_pruning_amount_init(amount: float) -> None:
    if not isinstance(amount, numbers.Real):
        raise TypeError(f"Invalid type for amount: {amount}. Must be int or float.")
    if not (amount >= 0 and (isinstance(amount, numbers.Integral) or amount <= 1)):
        raise ValueError(
            f"amount={amount} should either be a float in [0, 1] or a non-negative integer"
        )


def _compute_nparams_toprune(amount: float, tensor_size: int) -> int:
    return round(amount if isinstance(amount, numbers.Integral) else amount * tensor_size)


def _validate_pruning_amount(amount: float, tensor_size: int) -> None:
    if amount > tensor_size:
        raise ValueError(
            f"amount={amount} should be smaller than the number to prune from, {tensor_size}"
        )


class _ByAmount(BasePruningMethod):
    def __init__(self, amount: float) -> None:
        _validate_pruning_amount_init(amount)
        self.amount = amount

    def _count(self, total: int) -> int:
        count = _compute_nparams_toprune(self.amount, total)
        _validate_pruning_amount(count, total)
        return count


class _Unstructured(_ByAmount):
    PRUNING_TYPE = "unstructured"

    @abstractmethod
    def _choose(self, scores: Tensor, count: int) -> Tensor:
        """The indices to prune in a vector."""

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        mask = default_mask.flatten().clone()
        if count := self._count(t.numel()):
            mask[self._choose(t.detach().flatten(), count)] = 0
        return mask.view(default_mask.shape)


class RandomUnstructured(_Unstructured):
    """Prunes elements at random."""

    def _choose(self, scores: Tensor, count: int) -> Tensor:
        return rand_like(scores).topk(count)[1]


class L1Unstructured(_Unstructured):
    """Prunes the elements of least magnitude."""

    def _choose(self, scores: Tensor, count: int) -> Tensor:
        return scores.abs().topk(count, largest=False)[1]


class _Structured(_ByAmount):
    PRUNING_TYPE = "structured"

    def __init__(self, amount: float, dim: int = -1) -> None:
        super().__init__(amount)
        self.dim = dim

    @abstractmethod
    def _importance(self, slices: Tensor) -> Tensor:
        """A number for each index of the first dim."""

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        if t.ndim < 2:
            raise ValueError(
                "Structured pruning can only be applied to multidimensional tensors. Found tensor "
                f"of shape {t.shape}"
            )
        slices = t.detach().movedim(self.dim, 0)
        if not (count := self._count(len(slices))):
            return default_mask
        pruned = self._importance(slices).topk(count, largest=False)[1]
        return default_mask.to(t.dtype).index_fill(self.dim, pruned, 0)


class RandomStructured(_Structured):
    """Prunes whole slices along `dim` at random."""

    def _importance(self, slices: Tensor) -> Tensor:
        return rand(len(slices))


class LnStructured(_Structured):
    """Prunes the slices along `dim` whose norms of order `n` are least."""

    def __init__(self, amount: float, n: float | str, dim: int = -1) -> None:
        super().__init__(amount, dim)
        self.n = n

    def _importance(self, slices: Tensor) -> Tensor:
        return norm(slices, self.n, list(range(1, slices.ndim)))


def identity(module: _Module, name: str) -> _Module:
    """Give `module.<name>` a mask of ones."""
    Identity.apply(module, name)
    return module


def custom_from_mask(module: _Module, name: str, mask: Tensor) -> _Module:
    """Prune `module.<name>` where `mask` is zero."""
    CustomFromMask.apply(module, name, mask)
    return module


def random_unstructured(module: _Module, name: str, amount: float) -> _Module:
    """Prune elements of `module.<name>` at random."""
    RandomUnstructured.apply(module, name, amount)
    return module


def l1_unstructured(
    module: _Module, name: str, amount: float, importance_scores: Tensor | None = None
) -> _Module:
    """Prune the elements of `module.<name>` whose values, or scores, are of least magnitude."""
    L1Unstructured.apply(module, name, amount, importance_scores=importance_scores)
    return module


def random_structured(module: _Module, name: str, amount: float, dim: int) -> _Module:
    """Prune slices of `module.<name>` along `dim` at random."""
    RandomStructured.apply(module, name, amount, dim)
    return module


def ln_structured(
    module: _Module,
    name: str,
    amount: float,
    n: float | str,
    dim: int,
    importance_scores: Tensor | None = None,
) -> _Module:
    """Prune the slices along `dim` whose values, or scores, have the least norms of order `n`."""
    LnStructured.apply(module, name, amount, n, dim, importance_scores=importance_scores)
    return module


def global_unstructured(
    parameters: Iterable[tuple[Module, str]],
    pruning_method: type[BasePruningMethod],
    importance_scores: dict[tuple[Module, str], Tensor] | None = None,
    **kwargs: Any,
) -> None:
    """Prune several tensors, given as (module, name), with `pruning_method(**kwargs)` as if one."""
    method, places = pruning_method(**kwargs), list(parameters)
    if method.PRUNING_TYPE != "unstructured":
        raise TypeError(
            'Only "unstructured" PRUNING_TYPE supported for the `pruning_method`. Found method '
            f"{pruning_method} of type {method.PRUNING_TYPE}"
        )
    tensors, scores, earlier = [], [], []
    for module, name in places:
        tensors.append(tensor := initialized(module, name))
        scores.append(_scores(tensor, (importance_scores or {}).get((module, name))).flatten())
        earlier.append(getattr(module, f"{name}_mask", ones_like(tensor)).flatten())
    masks = _refined(method, cat(scores), cat(earlier)).split([len(each) for each in scores])
    for (module, name), tensor, mask in zip(places, tensors, masks, strict=True):
        custom_from_mask(module, name, mask.view_as(tensor))


def remove(module: _Module, name: str) -> _Module:
    """Make the pruning of `module.<name>` permanent: it becomes a plain parameter with zeros."""
    if (key := _hook_key(module, name)) is None:
        raise ValueError(
            f"Parameter '{name}' of module {module} has to be pruned before pruning can be removed"
        )
    module._forward_pre_hooks.pop(key).remove(module)  # type: ignore[attr-defined]
    return module


def is_pruned(module: Module) -> bool:
    """Whether any tensor of the module, or of one below it, has a pruning hook."""
    hooks = (hook for each in module.modules() for hook in each._forward_pre_hooks.values())
    return any(isinstance(hook, BasePruningMethod) for hook in hooks)
