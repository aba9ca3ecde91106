"""Parametrizations: a module's tensor as a function of other tensors, computed on each read."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from wengert._core.grad_mode import no_grad
from wengert._core.tensor import Tensor
from wengert.nn.modules.container import ModuleDict, ModuleList
from wengert.nn.modules.module import Module
from wengert.nn.parameter import Parameter

__all__ = [
    "ParametrizationList",
    "cached",
    "is_parametrized",
    "register_parametrization",
    "remove_parametrizations",
    "transfer_parametrizations_and_params",
    "type_before_parametrizations",
]

# In a `cached` block, `tensors` maps each ParametrizationList that has been read to its result.
_cache = SimpleNamespace(tensors=None)
_GUARDED_GLOBALS = ("_cache",)


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """In this block, each parametrized tensor is computed only when it is first read."""
    outer = _cache.tensors
    _cache.tensors = {} if outer is None else outer
    try:
        yield
    finally:
        _cache.tensors = outer


class ParametrizationList(ModuleList):
    """The parametrizations of one tensor, in order, and the tensors that they start from.

    Those are `original`, or `original0`, `original1` and so on if `right_inverse` gives several.
    """

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        if not len(modules):
            raise ValueError("ParametrizationList requires one or more modules.")
        super().__init__(modules)
        self.unsafe = unsafe
        start, before = original, original.detach()
        with no_grad():
            for module in reversed(list(self)):
                start = _inverse_if_known(module, start)
        parts = _tensors(start)
        self.is_tensor, self.ntensors = isinstance(start, Tensor), len(parts)
        if self.is_tensor:
            _require_like(start, original, "`right_inverse`", any_shape=True)
            _set(original, start)  # an optimizer may hold it already
            _register(self, "original", original)
        else:
            for name, part in zip(self._names(), parts, strict=True):
                wrapped = Parameter(part) if isinstance(original, Parameter) else part
                _register(self, name, wrapped.requires_grad_(original.requires_grad))
        try:
            if not unsafe:
                _require_like(self(), before, "a parametrization")
        except Exception:
            _set(original, before)
            raise

    def _names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{n}" for n in range(self.ntensors)]

    def _originals(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._names()]

    def right_inverse(self, value: Tensor) -> None:
        """Set the originals so that the parametrized tensor becomes `value`."""
        with no_grad():
            for module in reversed(list(self)):
                if not hasattr(module, "right_inverse"):
                    raise RuntimeError(
                        f"parametrization {type(module).__name__} does not implement right_inverse."
                    )
                value = module.right_inverse(value)
        parts, originals = _tensors(value), self._originals()
        if isinstance(value, Tensor) != self.is_tensor or len(parts) != len(originals):
            wanted = "a tensor" if self.is_tensor else f"a sequence of {self.ntensors} tensors"
            raise ValueError(f"`right_inverse` must return {wanted}, as it did at first")
        for part, original in zip(parts, originals, strict=True):
            _require_like(part, original, "`right_inverse`", any_shape=True)
        for part, original in zip(parts, originals, strict=True):
            _set(original, part)

    def forward(self) -> Any:
        first, *others = self
        value = first(*self._originals())
        for module in others:
            value = module(value)
        return value


def _inverse_if_known(module: Module, value: Any) -> Any:
    if hasattr(module, "right_inverse"):
        with contextlib.suppress(NotImplementedError):
            return module.right_inverse(value)
    return value


def _tensors(value: Any) -> list[Tensor]:
    parts = list(value) if isinstance(value, Sequence) else [value]
    for part in parts:
        if not isinstance(part, Tensor):
            raise ValueError(
                "'right_inverse' must return a Tensor or a Sequence of tensors, but gave a "
                f"{type(part).__name__}"
            )
    return parts


def _require_like(result: object, model: Tensor, source: str, any_shape: bool = False) -> None:
    if not isinstance(result, Tensor):
        raise ValueError(f"{source} must return a tensor. Got {type(result).__name__}.")
    cure = "" if any_shape else " To allow that, pass unsafe=True."
    for name in ("dtype",) if any_shape else ("dtype", "shape"):
        if (new := getattr(result, name)) != (old := getattr(model, name)):
            raise ValueError(
                f"{source} may not change the {name} of the tensor, from {old} to {new}.{cure}"
            )


def _set(tensor: Tensor, value: Tensor) -> None:
    if value is not tensor:
        tensor.data = value.detach()


def _register(module: Module, name: str, tensor: Tensor) -> None:
    if isinstance(tensor, Parameter):
        module.register_parameter(name, tensor)
    else:
        module.register_buffer(name, tensor)


def _property(name: str) -> property:
    def read(module: Module) -> Any:
        chain, known = module.parametrizations[name], _cache.tensors
        if known is None:
            return chain()
        if chain not in known:
            known[chain] = chain()
        return known[chain]

    def assign(module: Module, value: Tensor) -> None:
        module.parametrizations[name].right_inverse(value)

    return property(read, assign)


def _refuse_pickling(module: Module) -> None:
    raise RuntimeError(
        "Serialization of parametrized modules is only supported through state_dict()."
    )


def _deep_copy(module: Module, memo: dict[int, Any]) -> Module:
    twin = memo[id(module)] = object.__new__(type(module))
    vars(twin).update(copy.deepcopy(Module.__getstate__(module), memo))
    return twin


def _set_class(module: Module, base: type[Module], names: Iterable[str]) -> None:
    """Each change makes a new class, since the module's copies share the present one."""
    members: dict[str, Any] = {name: _property(name) for name in names}
    members["__getstate__"] = _refuse_pickling
    members["__deepcopy__"] = getattr(base, "__deepcopy__", _deep_copy)
    module.__class__ = type(f"Parametrized{base.__name__}", (base,), members)


def register_parametrization(
    module: Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Module:
    """Make `module.<tensor_name>` the result of `parametrization` on what it was before.

    If the parametrization has a `right_inverse`, that gives the tensors to start from, and the
    attribute can be assigned to. The result must keep its dtype and shape, unless `unsafe`.
    """
    if not isinstance(parametrization, Module):
        raise TypeError(f"a parametrization is an nn.Module, not {type(parametrization).__name__}")
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            present = getattr(module, tensor_name)
            _require_like(result := parametrization(present), present, "a parametrization")
            _require_like(_inverse_if_known(parametrization, result), present, "`right_inverse`")
        module.parametrizations[tensor_name].append(parametrization).unsafe |= unsafe
        return module
    original = module._parameters.get(tensor_name, module._buffers.get(tensor_name))
    if original is None:
        raise ValueError(
            f"Module '{module}' does not have a parameter, a buffer, or a parametrized element "
            f"with name '{tensor_name}'"
        )
    chain = ParametrizationList([parametrization], original, unsafe)
    base = type_before_parametrizations(module)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[tensor_name] = chain
    delattr(module, tensor_name)
    _set_class(module, base, module.parametrizations)
    return module


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether that tensor of the module has a parametrization, or with no name whether any has."""
    chains = getattr(module, "parametrizations", None)
    if not isinstance(chains, ModuleDict):
        return False
    return len(chains) > 0 if tensor_name is None else tensor_name in chains


def remove_parametrizations(
    module: Module, tensor_name: str, leave_parametrized: bool = True
) -> Module:
    """Make the tensor plain again. It keeps its value, or else goes back to `original`."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"Module {module} does not have a parametrization on {tensor_name}")
    chain = module.parametrizations[tensor_name]
    if chain.is_tensor:
        plain = chain.original
        if leave_parametrized:
            with no_grad():
                _set(plain, getattr(module, tensor_name))
    elif leave_parametrized:
        plain, first = getattr(module, tensor_name).detach(), chain.original0
        plain = Parameter(plain, first.requires_grad) if isinstance(first, Parameter) else plain
    else:
        raise ValueError(
            "Cannot leave unparametrized (`leave_parametrized=False`) a tensor that is "
            "parametrized in terms of a sequence of tensors."
        )
    base = type_before_parametrizations(module)
    del module.parametrizations[tensor_name]
    if is_parametrized(module):
        _set_class(module, base, module.parametrizations)
    else:
        del module.parametrizations
        module.__class__ = base
    _register(module, tensor_name, plain)
    return module


def type_before_parametrizations(module: Module) -> type[Module]:
    """The class that the module has without its parametrizations."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def transfer_parametrizations_and_params(
    from_module: Module, to_module: Module, tensor_name: str | None = None
) -> Module:
    """Let `to_module` share the parametrizations and originals of one tensor, or of all."""
    if not is_parametrized(from_module):
        return to_module
    for name in list(from_module.parametrizations) if tensor_name is None else [tensor_name]:
        chain = from_module.parametrizations[name]
        if not hasattr(to_module, name):
            setattr(to_module, name, Parameter(getattr(from_module, name)))
        for parametrization in chain:
            register_parametrization(to_module, name, parametrization, unsafe=chain.unsafe)
        for original in chain._names():
            setattr(to_module.parametrizations[name], original, getattr(chain, original))
    return to_module
