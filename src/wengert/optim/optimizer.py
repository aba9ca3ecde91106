"""What all optimizers share: groups of parameters, their options, and state per parameter."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from wengert._core.hooks import RemovableHandle
from wengert._core.tensor import Tensor
from wengert.autograd._engine import clear_grad

__all__ = ["Optimizer"]

Parameters = Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[dict[str, Any]]

# As a default, it makes each group give that option itself.
required: Any = ...

# State that is one number, whatever the parameter is.
SINGLE_NUMBERS = ("step", "mu_product")


class Optimizer:
    """The base of the optimizers. A subclass implements `step`.

    `params` holds tensors, or dicts that each give "params" and options to override `defaults`.
    """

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
        # Only an optimizer that has hooks pays for them, and a subclass's `step` needs no wrapper.
        vars(self)["step"] = self._step_between_hooks
        table = vars(self).setdefault("_step_hooks", ({}, {}))[moment]
        handle = RemovableHandle(table)
        table[handle.id] = hook
        return handle

    def _step_between_hooks(self, *args: Any, **kwargs: Any) -> Any:
        (before, after), args = vars(self)["_step_hooks"], (self, *args)
        for hook in list(before.values()):
            args, kwargs = hook(self, args, kwargs) or (args, kwargs)
        loss = type(self).step(*args, **kwargs)
        for hook in list(after.values()):
            hook(self, args, kwargs)
        return loss

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Subclasses written for PyTorch extend this."""
        vars(self).update(state)

    def state_dict(self) -> dict[str, Any]:
        """The state and options, with each parameter replaced by its number. Nothing is copied."""
        numbers = {parameter: number for number, parameter in enumerate(self._parameters())}
        groups = [
            {**group, "params": [numbers[parameter] for parameter in group["params"]]}
            for group in self.param_groups
        ]
        state = {numbers.get(key, key): entry for key, entry in self.state.items()}
        return {"state": state, "param_groups": groups}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Continue from a copy of what `state_dict` gave for the same parameters."""
        stored = copy.deepcopy(state_dict)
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
            owner = owners.get(key)
            state[key if owner is None else owner] = entry if owner is None else _suit(entry, owner)
        self.state = state
        self.param_groups = [
            {**self.defaults, **loaded, "params": group["params"]}
            for loaded, group in zip(stored["param_groups"], self.param_groups, strict=True)
        ]

    def __repr__(self) -> str:
        blocks = [
            f"Parameter Group {number}\n"
            + "".join(f"    {name}: {group[name]}\n" for name in sorted(group) if name != "params")
            for number, group in enumerate(self.param_groups)
        ]
        return f"{type(self).__name__} (\n" + "\n".join(blocks) + ")"


def _suit(entry: dict[str, Any], parameter: Tensor) -> dict[str, Any]:
    """A parameter's loaded state, in its dtype. The step count and its kin keep their own."""
    return {
        name: value.to(parameter.dtype)
        if isinstance(value, Tensor)
        and value.is_floating_point()
        and parameter.is_floating_point()
        and name not in SINGLE_NUMBERS
        else value
        for name, value in entry.items()
    }
