"""What all optimizers share: groups of parameters, their options, and state per parameter."""

from __future__ import annotations

import copy
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from wengert._core.grad_mode import set_grad_enabled
from wengert._core.hooks import RemovableHandle, add_hook
from wengert._core.tensor import Tensor
from wengert.autograd._engine import clear_grad
from wengert.optim import _hooks
from wengert.optim._hooks import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

__all__ = ["Optimizer", "register_optimizer_step_post_hook", "register_optimizer_step_pre_hook"]

Parameters = Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[dict[str, Any]]
ParamsT = Parameters
StateDict = dict[str, Any]

# As a default, it makes each group give that option itself.
required: Any = ...


def _use_grad_for_differentiable(step: Callable[..., Any]) -> Callable[..., Any]:
    """For a subclass's `step`: it runs under `no_grad`, unless "differentiable" is a default."""

    @functools.wraps(step)
    def in_grad_mode(self: Optimizer, /, *args: Any, **kwargs: Any) -> Any:
        with set_grad_enabled(bool(self.defaults.get("differentiable"))):
            return step(self, *args, **kwargs)

    return in_grad_mode


def _default_to_fused_or_foreach(
    params: list[Tensor], differentiable: bool, use_fused: bool = False
) -> tuple[bool, bool]:
    """Subclasses ask this. On a CPU, PyTorch too chooses neither."""
    return False, False


class Optimizer:
    """The base of the optimizers. A subclass implements `step`.

    `params` holds tensors, or dicts that each give "params" and options to override `defaults`.
    """

    # The entries of the state that are one number, whatever the parameter is.
    _single_numbers: tuple[str, ...] = ("step", "mu_product")
    _step_hooks: tuple[dict[int, _hooks.Hook], dict[int, _hooks.Hook]] | None = None
    _has_scheduler = _opt_called = False  # a scheduler sets the first, and reads the second

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        owner = _hooks.owner_of_step(cls)
        if owner is cls or not issubclass(owner, Optimizer):  # else it is wrapped already
            cls.step = _hooks.with_hooks(cls.step, cls)  # type: ignore[method-assign]

    def __init__(self, params: Parameters, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError(
                "params argument given to the optimizer should be an iterable of Tensors or "
                "dicts, but got a Tensor. Put it in a list."
            )
        self.defaults = defaults
        self.state: defaultdict[Tensor, dict[str, Any]] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        given: list[Any] = list(params)
        if not given:
            raise ValueError("optimizer got an empty parameter list")
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Optimize `param_group["params"]` too, with the group's options over the defaults."""
        if not isinstance(param_group, dict):
            raise TypeError(f"param_group must be a dict, but got {type(param_group).__name__}")
        given = param_group["params"]
        if isinstance(given, (set, frozenset)):
            raise TypeError("optimizer parameters need to be in an ordered collection, not a set")
        members = [given] if isinstance(given, Tensor) else list(given)
        if members and all(isinstance(member, tuple) for member in members):
            param_group["param_names"], members = map(list, zip(*members, strict=True))
        known = set(self._parameters())
        for member in members:
            if not isinstance(member, Tensor):
                raise TypeError(f"optimizer can only optimize Tensors, not {type(member).__name__}")
            if not (member.is_leaf or member.retains_grad):
                raise ValueError(
                    "can't optimize a non-leaf Tensor. Make it a leaf with "
                    "tensor.detach().requires_grad_()."
                )
            if member in known:
                raise ValueError("some parameters appear in more than one parameter group")
        param_group["params"] = members
        for name, value in self.defaults.items():
            if param_group.setdefault(name, value) is required:
                raise ValueError(
                    f"parameter group didn't specify a value of required option {name}"
                )
        self.param_groups.append(param_group)

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the parameters' gradients, or with `set_to_none=False` fill them with zeros."""
        for parameter in self._parameters():
            clear_grad(parameter, set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters once. `closure` recomputes the loss, which is then returned."""
        raise NotImplementedError(f"{type(self).__name__} does not implement step()")

    def register_step_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before each step. It may return a new pair."""
        return self._add_step_hook(0, hook)

    def register_step_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after each step."""
        return self._add_step_hook(1, hook)

    def _add_step_hook(self, moment: int, hook: Callable[..., Any]) -> RemovableHandle:
        return add_hook(vars(self).setdefault("_step_hooks", ({}, {}))[moment], hook)

    def _step_between_hooks(self, *args: Any, **kwargs: Any) -> Any:
        """An optimizer that version 0.1 pickled with hooks has this as its `step`."""
        return type(self).step(self, *args, **kwargs)

    def register_state_dict_pre_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer)` before `state_dict` reads the optimizer."""
        return add_hook(vars(self).setdefault("_before_saving", {}), hook, prepend)

    def register_state_dict_post_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` on the result. It may return another."""
        return add_hook(vars(self).setdefault("_after_saving", {}), hook, prepend)

    def register_load_state_dict_pre_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` before loading. It may return another to load."""
        return add_hook(vars(self).setdefault("_before_loading", {}), hook, prepend)

    def register_load_state_dict_post_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer)` after loading."""
        return add_hook(vars(self).setdefault("_after_loading", {}), hook, prepend)

    def _notify(self, table: str) -> None:
        for hook in list(vars(self).get(table, {}).values()):
            hook(self)

    def _revised(self, table: str, state_dict: StateDict) -> StateDict:
        for hook in list(vars(self).get(table, {}).values()):
            if (replacement := hook(self, state_dict)) is not None:
                state_dict = replacement
        return state_dict

    def _accelerator_graph_capture_health_check(self) -> None:
        """Subclasses call it. No GPU graph is ever being captured, so there is nothing to check."""

    _cuda_graph_capture_health_check = _accelerator_graph_capture_health_check

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Subclasses written for PyTorch extend this."""
        vars(self).update(state)

    def state_dict(self) -> dict[str, Any]:
        """The state and options, with each parameter replaced by its number. Nothing is copied."""
        self._notify("_before_saving")
        numbers = {parameter: number for number, parameter in enumerate(self._parameters())}
        groups = [dict(group) for group in self.param_groups]
        for group in groups:  # "params" moves to the end, where programs print it
            group["params"] = [numbers[parameter] for parameter in group.pop("params")]
        state = {numbers.get(key, key): entry for key, entry in self.state.items()}
        return self._revised("_after_saving", {"state": state, "param_groups": groups})

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Continue from a copy of what `state_dict` gave for the same parameters."""
        stored = copy.deepcopy(self._revised("_before_loading", dict(state_dict)))
        sizes = [
            [len(g["params"]) for g in gs] for gs in (stored["param_groups"], self.param_groups)
        ]
        if sizes[0] != sizes[1]:
            raise ValueError(
                "loaded state dict doesn't match the optimizer's parameter groups: their sizes "
                f"are {sizes[0]} and {sizes[1]}"
            )
        numbers = [number for group in stored["param_groups"] for number in group["params"]]
        owners = dict(zip(numbers, self._parameters(), strict=True))
        state: defaultdict[Tensor, dict[str, Any]] = defaultdict(dict)
        for key, entry in stored["state"].items():
            if (owner := owners.get(key)) is None:
                state[key] = entry
            else:
                state[owner] = _suit(entry, owner, self._single_numbers)
        groups = []
        for loaded, group in zip(stored["param_groups"], self.param_groups, strict=True):
            names = {"param_names": group["param_names"]} if "param_names" in group else {}
            groups.append({**self.defaults, **names, **loaded, "params": group["params"]})
        self.__setstate__({"state": state, "param_groups": groups})  # subclasses convert it there
        self._notify("_after_loading")

    def __repr__(self) -> str:
        blocks = [
            f"Parameter Group {number}\n"
            + "".join(f"    {name}: {group[name]}\n" for name in sorted(group) if name != "params")
            for number, group in enumerate(self.param_groups)
        ]
        return f"{type(self).__name__} (\n" + "\n".join(blocks) + ")"


def _suit(
    entry: dict[str, Any], parameter: Tensor, single_numbers: tuple[str, ...]
) -> dict[str, Any]:
    """A parameter's loaded state, in its dtype. The step count and its kin keep their own."""
    return {
        name: value.to(parameter.dtype)
        if isinstance(value, Tensor)
        and value.is_floating_point()
        and parameter.is_floating_point()
        and name not in single_numbers
        else value
        for name, value in entry.items()
    }
