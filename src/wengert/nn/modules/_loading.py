"""Loading a state dict: a refused one leaves the module as it was."""

from __future__ import annotations

import copy
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from wengert._core.grad_mode import no_grad
from wengert._core.tensor import Tensor
from wengert._ops.tensors.conversion import same_elements
from wengert.nn.modules import _hooks
from wengert.nn.parameter import Parameter, UninitializedTensorMixin, is_lazy

if TYPE_CHECKING:
    from wengert.nn.modules.module import Module

EXTRA_STATE = "_extra_state"
_JOURNAL = "_journal"

Action = Callable[[], object]


class IncompatibleKeys(NamedTuple):
    """The keys that only the module has, and those that only the state dict has."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not any(self):
            return "<All keys matched successfully>"
        return (
            f"_IncompatibleKeys(missing_keys={self.missing_keys}, "
            f"unexpected_keys={self.unexpected_keys})"
        )


def new_state_dict() -> dict[str, Any]:
    """As PyTorch's, it has a dict for each module's path in the attribute `_metadata`."""
    state: OrderedDict[str, Any] = OrderedDict()
    vars(state)["_metadata"] = OrderedDict()
    return state


def defines(module: Module, method: str) -> bool:
    """Whether it overrides that method of `Module`."""
    return sum(method in vars(each) for each in (module, *type(module).__mro__)) > 1


class _Journal:
    """Writes wait until all entries have passed, unless a user's code may look in between."""

    def __init__(self, assign: bool, at_once: bool) -> None:
        self.assign, self._at_once = assign, at_once
        self.waiting: list[Action] = []
        self.undo: list[Action] = []

    def write(self, action: Action, reversal: Callable[[], Action]) -> None:
        if not self._at_once:
            self.waiting.append(action)
        else:
            self.undo.insert(0, reversal())
            action()

    def set(self, module: Module, name: str, old: Tensor, new: Tensor) -> None:
        if self.assign:
            restore = partial(setattr, module, name, old)
            self.write(partial(setattr, module, name, _adopted(old, new)), lambda: restore)
        elif is_lazy(old):
            undo = partial(_uninitialize, old, type(old))
            self.write(partial(_materialize, old, new), lambda: undo)
        elif not same_elements(old, new):  # which may be memory that takes no writes
            self.write(partial(old.copy_, new), lambda: partial(old.copy_, old.clone()))


def _materialize(tensor: Tensor, value: Tensor) -> None:
    if isinstance(tensor, UninitializedTensorMixin):
        tensor.materialize(value.shape)
    tensor.copy_(value)


def _uninitialize(tensor: Tensor, kind: type[Tensor]) -> None:
    tensor.data = tensor.new_empty(0)
    tensor.__class__ = kind


def _attribute_restorer(module: Module) -> Action:
    """It puts back the module's attributes, and what the dicts, sets and lists among them hold."""
    holders = [
        vars(module),
        *[v for v in vars(module).values() if isinstance(v, dict | set | list)],
    ]
    contents = list(map(copy.copy, holders))

    def restore() -> None:
        for holder, content in zip(holders, contents, strict=True):
            holder.clear()
            (holder.extend if isinstance(holder, list) else holder.update)(content)

    return restore


def _has_extra_state_above_children(state: Mapping[str, Any]) -> bool:
    """`set_extra_state` may build the children that the later entries are for."""
    keys = list(map(str, state))
    prefixes = [key.removesuffix(EXTRA_STATE) for key in keys if key.endswith(EXTRA_STATE)]
    return any(key.startswith(p) and "." in key[len(p) :] for p in prefixes for key in keys)


def _is_customized(module: Module) -> bool:
    hooks = "_load_state_dict_pre_hooks", "_load_state_dict_post_hooks"
    is_own = module._load_from_state_dict.__module__.startswith("wengert.")
    return not is_own or any(_hooks.listed(module, table) for table in hooks)


def load(root: Module, state: Mapping[str, Any], strict: bool, assign: bool) -> IncompatibleKeys:
    """Carry out `root.load_state_dict`."""
    if not isinstance(state, Mapping):
        raise TypeError(f"Expected state_dict to be dict-like, got {type(state)}.")
    at_once = any(map(_is_customized, root.modules())) or _has_extra_state_above_children(state)
    journal = _Journal(assign, at_once)
    keys, versions = IncompatibleKeys([], []), getattr(state, "_metadata", {})
    faults: list[str] = []

    def visit(module: Module, entries: dict[str, Any], prefix: str) -> None:
        metadata = {**versions.get(prefix[:-1], {}), _JOURNAL: journal}
        if assign:
            metadata["assign_to_params_buffers"] = True
        arguments = entries, prefix, metadata, True, *keys, faults
        for hook in _hooks.listed(module, "_load_state_dict_pre_hooks"):
            hook(module, *arguments)
        module._load_from_state_dict(*arguments)
        for name, child in module._modules.items():
            if child is not None:
                inner = f"{prefix}{name}."
                visit(child, {k: v for k, v in entries.items() if str(k).startswith(inner)}, inner)
        for hook in _hooks.listed(module, "_load_state_dict_post_hooks"):
            hook(module, keys)

    with no_grad():
        try:
            visit(root, dict(state), "")
            _refuse_faults(root, keys if strict else IncompatibleKeys([], []), faults)
        except BaseException:
            for action in journal.undo:
                action()
            raise
        for action in journal.waiting:
            action()
    return keys


def _refuse_faults(root: Module, keys: IncompatibleKeys, faults: list[str]) -> None:
    lines = [
        f"{label} key(s) in state_dict: " + ", ".join(f'"{key}"' for key in listed) + ". "
        for label, listed in zip(("Missing", "Unexpected"), keys, strict=True)
        if listed
    ]
    if lines or faults:
        heading = f"Error(s) in loading state_dict for {type(root).__name__}:"
        raise RuntimeError("\n\t".join([heading, *lines, *faults]))


def load_own(
    module: Module,
    state: dict[str, Any],
    prefix: str,
    metadata: dict[str, Any],
    missing: list[str],
    unexpected: list[str],
    faults: list[str],
) -> None:
    journal, own = metadata.get(_JOURNAL) or _Journal(False, True), module._own_state()
    for name, tensor in own.items():
        key = prefix + name
        if key not in state:
            missing += [] if name in module._optional_state else [key]
            continue
        value = state[key]
        if isinstance(value, Tensor) and (tensor.shape, value.shape) == ((), (1,)):
            value = value[0]  # old checkpoints hold scalars as vectors
        if fault := _fault(key, tensor, value):
            faults.append(fault)
        elif not is_lazy(value):
            journal.set(module, name, tensor, value)
    known = {prefix + name for name in own}
    key = prefix + EXTRA_STATE
    if defines(module, "set_extra_state"):
        known.add(key)
        if key in state:
            action = partial(module.set_extra_state, state[key])
            journal.write(action, partial(_attribute_restorer, module))
        else:
            missing.append(key)
    elif any(defines(child, "set_extra_state") for child in module.children()):
        known.add(key)  # version 0.1 saved a wrapped module's for its wrapper too
    inner = tuple(f"{prefix}{name}." for name in module._modules)
    unexpected += [
        key
        for key in state
        if key not in known and str(key).startswith(prefix) and not str(key).startswith(inner)
    ]


def _fault(key: str, tensor: Tensor, value: object) -> str | None:
    if not isinstance(value, Tensor):
        return f'While copying the parameter named "{key}", expected a Tensor but got {type(value)}'
    if value.shape != tensor.shape and not is_lazy(tensor):
        return (
            f"size mismatch for {key}: copying a param with shape {value.shape} from checkpoint, "
            f"the shape in current model is {tensor.shape}."
        )
    return None


def _adopted(old: Tensor, new: Tensor) -> Tensor:
    """`new` as the same kind of member as `old`."""
    if not isinstance(old, Parameter):
        return new.detach() if isinstance(new, Parameter) else new
    if isinstance(new, Parameter) and new.requires_grad == old.requires_grad:
        return new
    return Parameter(new.detach(), requires_grad=old.requires_grad)
