"""The base class of layers and models: a tree whose nodes hold parameters and buffers."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self, TypeVar

from wengert._compiler.api import compile
from wengert._core import dtypes
from wengert._core.grad_mode import no_grad
from wengert._core.tensor import Tensor
from wengert._ops import empty
from wengert._ops.support.tensor_arguments import library_frames, require_tensors
from wengert.autograd._engine import clear_grad
from wengert.nn.modules import _global_hooks, _hooks, _loading
from wengert.nn.modules._global_hooks import (
    register_module_backward_hook,
    register_module_buffer_registration_hook,
    register_module_forward_hook,
    register_module_forward_pre_hook,
    register_module_full_backward_hook,
    register_module_full_backward_pre_hook,
    register_module_module_registration_hook,
    register_module_parameter_registration_hook,
    registered,
)
from wengert.nn.modules._hookable import Hookable
from wengert.nn.parameter import Buffer, Parameter, is_lazy

__all__ = [
    "Module",
    "register_module_backward_hook",
    "register_module_buffer_registration_hook",
    "register_module_forward_hook",
    "register_module_forward_pre_hook",
    "register_module_full_backward_hook",
    "register_module_full_backward_pre_hook",
    "register_module_module_registration_hook",
    "register_module_parameter_registration_hook",
]

# Private in PyTorch too, but other programs import them.
_IncompatibleKeys = _loading.IncompatibleKeys
_EXTRA_STATE_KEY_SUFFIX = _loading.EXTRA_STATE
_global_forward_pre_hooks = _global_hooks.table("_forward_pre_hooks")
_global_forward_hooks = _global_hooks.table("_forward_hooks")
_global_backward_pre_hooks = _global_hooks.table("_backward_pre_hooks")
_global_backward_hooks = _global_hooks.table("_backward_hooks")
_global_parameter_registration_hooks = _global_hooks.table("_parameter_registration_hooks")
_global_buffer_registration_hooks = _global_hooks.table("_buffer_registration_hooks")
_global_module_registration_hooks = _global_hooks.table("_module_registration_hooks")

_Member = TypeVar("_Member")
_REGISTRIES = ("_parameters", "_buffers", "_modules")


class Module(Hookable):
    """A layer or a model. Subclass it, call `super().__init__()`, and define `forward`.

    A `Parameter` or a `Module` that is assigned to an attribute is registered: `parameters()`,
    `state_dict()`, `to()` and the like then reach it.
    """

    training: bool
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Module | None]
    _non_persistent_buffers_set: set[str]
    # Names that a checkpoint may lack even in a strict load.
    _optional_state: tuple[str, ...] = ()
    # A state dict holds it for `_load_from_state_dict`, so that a class can convert older ones.
    _version = 1
    _compiled_call: Any = None
    # Whether `__init__` goes on to the bases after this one.
    call_super_init = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if (args or kwargs) and not self.call_super_init:
            raise TypeError(f"{type(self).__name__}.__init__() takes no arguments")
        vars(self).update(
            training=True,
            _parameters={},
            _buffers={},
            _modules={},
            _non_persistent_buffers_set=set(),
            _forward_pre_hooks=OrderedDict(),
            _forward_hooks=OrderedDict(),
        )
        if type(self)._call_impl is not Module._call_impl:
            vars(self)["_hears_backward"] = True
        if self.call_super_init:
            super().__init__(*args, **kwargs)

    # Calling

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the output. Call the module itself rather than this, so that hooks run."""
        raise NotImplementedError(
            f'Module [{type(self).__name__}] is missing the required "forward" function'
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            if self._compiled_call is not None:
                return self._compiled_call(self, *args, **kwargs)
            if self._forward_pre_hooks or self._forward_hooks or self._hears_backward:
                return self._call_impl(*args, **kwargs)
            return self.forward(*args, **kwargs)
        except Exception as error:
            _name_wrong_argument(error)
            raise

    def _call_impl(self, /, *args: Any, **kwargs: Any) -> Any:
        return _hooks.call(self, args, kwargs)

    def compile(self, **options: Any) -> None:
        """Compile this module's calls in place, with the keywords of `wengert.compile`."""
        self._compiled_call = compile(_call_with_hooks, **options)
        self._compiled_call._title = type(self).__name__

    def _as_compiled(self, fullgraph: bool, disable: bool) -> Module:
        from wengert.nn.modules._compiled import OptimizedModule

        return OptimizedModule(self, fullgraph, disable)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_compiled_call"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _hooks.upgrade(vars(self))

    # Registration

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter as attribute `name`. None reserves the name."""
        self._check_name("parameter", name, "_parameters")
        if not isinstance(param, Parameter | None):
            raise _wrong_kind(param, f"parameter '{name}'", "nn.Parameter")
        if param is not None and param.grad_fn is not None:
            raise ValueError(
                f"Cannot assign non-leaf Tensor to parameter '{name}'. Compute it in forward()."
            )
        if param is not None:
            param = registered(_global_parameter_registration_hooks, self, name, param)
        self._parameters[name] = param

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is state but is not trained. `state_dict` holds it if `persistent`."""
        self._check_name("buffer", name, "_buffers")
        if not isinstance(tensor, Tensor | None):
            raise _wrong_kind(tensor, f"buffer '{name}'", "Tensor")
        self._buffers[name] = registered(_global_buffer_registration_hooks, self, name, tensor)
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child as attribute `name`."""
        if not isinstance(module, Module | None):
            raise TypeError(f"{type(module).__name__} is not a Module subclass")
        self._check_name("module", name, "_modules")
        self._modules[name] = registered(_global_module_registration_hooks, self, name, module)

    register_module = add_module

    def _check_name(self, kind: str, name: str, registry: str) -> None:
        self._check_initialized(kind)
        if not isinstance(name, str):
            raise TypeError(f"{kind} name should be a string. Got {type(name).__name__}")
        if "." in name:
            raise KeyError(f'{kind} name can\'t contain ".", got: {name}')
        if not name:
            raise KeyError(f'{kind} name can\'t be empty string ""')
        if name not in vars(self)[registry] and hasattr(self, name):
            raise KeyError(f"attribute '{name}' already exists")

    def _check_initialized(self, kind: str) -> None:
        if "_modules" not in vars(self):
            what = "parameters" if kind == "parameter" else kind
            raise AttributeError(
                f"cannot assign {what} before Module.__init__() call. "
                f"Start {type(self).__name__}.__init__ with super().__init__()."
            )

    def __getattr__(self, name: str) -> Any:
        if name not in _REGISTRIES:  # else __init__ has not run, as during unpickling
            if name in self._parameters:
                return self._parameters[name]
            if name in self._modules:
                return self._modules[name]
            if name in self._buffers:
                return self._buffers[name]
            if name in _hooks.TABLES:  # made on demand, so that most modules carry none
                return vars(self).setdefault(name, OrderedDict())
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = vars(self)
        if isinstance(value, Parameter) or name in attributes.get("_parameters", ()):
            self._check_initialized("parameter")
            if not isinstance(value, Parameter | None):
                raise _wrong_kind(value, f"parameter '{name}'", "nn.Parameter")
            self._forget(name, attributes, self._buffers, self._modules)
            self.register_parameter(name, value)
        elif isinstance(value, Module) or name in attributes.get("_modules", ()):
            self._check_initialized("module")
            if not isinstance(value, Module | None):
                raise _wrong_kind(value, f"child module '{name}'", "nn.Module")
            self._forget(name, attributes, self._buffers)
            self._modules[name] = registered(_global_module_registration_hooks, self, name, value)
        elif isinstance(value, Buffer):
            self._forget(name, attributes)
            self.register_buffer(name, value, value.persistent)
        elif name in attributes.get("_buffers", ()):
            self.register_buffer(name, value, name not in self._non_persistent_buffers_set)
        else:
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        if any(name in vars(self).get(registry, ()) for registry in _REGISTRIES):
            self._forget(name, self._parameters, self._buffers, self._modules)
        else:
            object.__delattr__(self, name)

    def _forget(self, name: str, *places: dict[str, Any]) -> None:
        self._non_persistent_buffers_set.discard(name)
        for place in places:
            place.pop(name, None)

    def __dir__(self) -> list[str]:
        names = {*super().__dir__(), *self._parameters, *self._buffers, *self._modules}
        return sorted(name for name in names if not name[:1].isdigit())

    # Walking the tree

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """Yield this module and all below it with their dotted paths, skipping those in `memo`."""
        seen = set() if memo is None else memo
        if self in seen:
            return
        if remove_duplicate:
            seen.add(self)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(seen, _join(prefix, name), remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        """Yield this module and all below it, parents first."""
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """Yield each direct child once, with its name."""
        return _present(self._modules.items(), once=True)

    def children(self) -> Iterator[Module]:
        """Yield each direct child once."""
        return (child for _, child in self.named_children())

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield the parameters with their dotted paths."""
        return self._named_members(
            lambda it: it._parameters.items(), prefix, recurse, remove_duplicate
        )

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Yield each parameter once, those of submodules too if `recurse`."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield the buffers with their dotted paths."""
        return self._named_members(
            lambda it: it._buffers.items(), prefix, recurse, remove_duplicate
        )

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Yield each buffer once, those of submodules too if `recurse`."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def _named_members(
        self,
        get_members_fn: Callable[[Module], Iterable[tuple[str, _Member | None]]],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, _Member]]:
        owners = self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        members = (
            (_join(path, name), member)
            for path, module in owners
            for name, member in get_members_fn(module)
        )
        return _present(members, once=remove_duplicate)

    def get_submodule(self, target: str) -> Module:
        """Return the module at a dotted path such as "encoder.0". The path "" is this module."""
        if not target:
            return self
        _, name, found = self._look_up(target)
        if not isinstance(found, Module):
            raise AttributeError(f"`{name}` is not an nn.Module")
        return found

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put `module` at a dotted path. With `strict`, it must replace one."""
        if not target or not isinstance(module, Module):
            raise ValueError("set_submodule() needs a path that is not empty, and an nn.Module")
        path, _, name = target.rpartition(".")
        owner = self.get_submodule(path)
        if strict or hasattr(owner, name):
            owner.get_submodule(name)
        setattr(owner, name, module)

    def get_parameter(self, target: str) -> Parameter:
        """Return the parameter at a dotted path such as "encoder.0.weight"."""
        _, name, found = self._look_up(target)
        if not isinstance(found, Parameter):
            raise AttributeError(f"`{name}` is not an nn.Parameter")
        return found

    def get_buffer(self, target: str) -> Tensor:
        """Return the buffer at a dotted path such as "norm.running_mean"."""
        owner, name, found = self._look_up(target)
        if name not in owner._buffers:
            raise AttributeError(f"`{name}` is not a buffer")
        buffer: Tensor = found
        return buffer

    def _look_up(self, target: str) -> tuple[Module, str, Any]:
        path, _, name = target.rpartition(".")
        owner = self.get_submodule(path)
        if not hasattr(owner, name):
            raise AttributeError(f"{type(owner).__name__} has no attribute `{name}`")
        return owner, name, getattr(owner, name)

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module of the tree, children before their parent."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    # Training

    def train(self, mode: bool = True) -> Self:
        """Set `training` throughout the tree. Layers such as batch norm act on it."""
        if not isinstance(mode, bool):
            raise ValueError("training mode is expected to be boolean")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """The same as `train(False)`."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Unfreeze every parameter, or freeze it if `requires_grad` is False."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradient of every parameter, or zero it in place if not `set_to_none`."""
        for parameter in self.parameters():
            clear_grad(parameter, set_to_none)

    # Conversion

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Cast floating parameters and buffers in place. Takes the arguments of `Tensor.to`."""
        if "copy" in kwargs:
            raise RuntimeError("Module.to() does not accept copy argument. Use copy.deepcopy().")
        kwargs.pop("memory_format", None)  # a matter of speed on other devices
        # Tensor.to checks the arguments. They name a dtype if unlike tensors come out alike.
        one, other = (
            empty(0, dtype=dtype).to(*args, **kwargs) for dtype in (dtypes.float32, dtypes.float64)
        )
        if one.is_meta:
            self._apply(lambda t: t.to(one.device))
        for tensor in (*self.parameters(), *self.buffers()):
            if tensor.is_meta:
                tensor.to(*args, **kwargs)  # it refuses to come back without values
        if one.dtype != other.dtype:
            return self
        if not one.dtype._differentiable:
            raise TypeError(
                "nn.Module.to only accepts floating point or complex dtypes, "
                f"but got desired dtype={one.dtype}"
            )
        return self._apply(lambda t: t.to(one.dtype) if t.dtype._differentiable else t)

    def type(self, dst_type: Any) -> Self:
        """Cast all parameters and buffers in place, integer ones too."""
        if not empty(0).type(dst_type).is_floating_point():
            for name, parameter in self.named_parameters():
                if parameter.requires_grad:
                    raise RuntimeError(f"'{name}' requires grad, so it must stay floating point")
        return self._apply(lambda t: t.type(dst_type))

    def half(self) -> Self:
        """Cast floating parameters and buffers to float16, in place."""
        return self.to(dtypes.float16)

    def float(self) -> Self:
        """Cast floating parameters and buffers to float32, in place."""
        return self.to(dtypes.float32)

    def double(self) -> Self:
        """Cast floating parameters and buffers to float64, in place."""
        return self.to(dtypes.float64)

    def cpu(self) -> Self:
        """Return this module, which is on the CPU already."""
        return Module.to(self, "cpu")  # a subclass's own `to` may call this method

    def cuda(self, device: object = None) -> Self:
        """Refused: wengert runs on the CPU only."""
        return self.to("cuda")

    def share_memory(self) -> Self:
        """Move all parameters and buffers to shared memory, for processes that train together."""
        return self._apply(lambda t: t.share_memory_())

    def to_empty(self, *, device: Any, recurse: bool = True) -> Self:
        """Move to `device` without copying values, as from "meta". A tensor that is there stays."""
        target = empty(0, device=device).device
        return self._apply(
            lambda t: t if t.device == target else empty(t.shape, dtype=t.dtype, device=target),
            recurse,
        )

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        for child in self.children() if recurse else ():
            child._apply(fn)
        # Parameters keep their identity, because optimizers hold them.
        for parameter in self.parameters(recurse=False):
            for tensor in (parameter, parameter.grad):
                with no_grad():
                    if tensor is not None and (converted := fn(tensor)) is not tensor:
                        tensor.data = converted
        for name, buffer in self._buffers.items():
            if buffer is not None and is_lazy(buffer):
                buffer.data = fn(buffer)
            elif buffer is not None:
                self._buffers[name] = fn(buffer)
        return self

    # Saving and loading

    def state_dict(
        self,
        destination: dict[str, Any] | None = None,
        prefix: str = "",
        keep_vars: bool = False,
    ) -> dict[str, Any]:
        """Map dotted paths to the parameters and persistent buffers.

        The values share memory with the module. They are detached unless `keep_vars`.
        """
        state = _loading.new_state_dict() if destination is None else destination
        metadata = {"version": self._version}
        getattr(state, "_metadata", {})[prefix[:-1]] = metadata
        for hook in _hooks.listed(self, "_state_dict_pre_hooks"):
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(state, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for hook in _hooks.listed(self, "_state_dict_hooks"):
            if isinstance(replacement := hook(self, state, prefix, metadata), dict):
                state = replacement
        return state

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        for name, tensor in self._own_state().items():
            keep = keep_vars or is_lazy(tensor)
            destination[prefix + name] = tensor if keep else tensor.detach()
        if _loading.defines(self, "get_extra_state"):
            destination[prefix + _loading.EXTRA_STATE] = self.get_extra_state()

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Load this module's own entries. As in PyTorch, a subclass may extend it."""
        _loading.load_own(
            self, state_dict, prefix, local_metadata, missing_keys, unexpected_keys, error_msgs
        )

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _loading.IncompatibleKeys:
        """Copy values from `state_dict`, and return its `missing_keys` and `unexpected_keys`.

        If `strict`, any such key is an error. With `assign`, the module adopts the given tensors
        instead of copying from them. A refused load changes nothing.
        """
        return _loading.load(self, state_dict, strict, assign)

    def get_extra_state(self) -> Any:
        """Override it to put any picklable value into the state dict, under "_extra_state"."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state()")

    def set_extra_state(self, state: Any) -> None:
        """Override it to take what `get_extra_state` gave, when a state dict is loaded."""
        raise RuntimeError(f"{type(self).__name__} does not define set_extra_state()")

    def _own_state(self) -> dict[str, Tensor]:
        return {
            name: tensor
            for name, tensor in (*self._parameters.items(), *self._buffers.items())
            if tensor is not None and name not in self._non_persistent_buffers_set
        }

    # Printing

    def extra_repr(self) -> str:
        """Return the settings that `repr` shows between the parentheses."""
        return ""

    def _get_name(self) -> str:
        return type(self).__name__

    def _child_reprs(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        settings, children = self.extra_repr(), self._child_reprs()
        if children or "\n" in settings:
            entries = [settings, *children] if settings else children
            settings = _addindent("\n".join(["", *entries]), 2) + "\n"
        return f"{self._get_name()}({settings})"


def _name_wrong_argument(error: Exception) -> None:
    """If a layer of ours failed on something that is no Tensor, raise an error that says so."""
    for frame in library_frames(error):
        kind = type(frame.f_locals.get("self"))
        for forward in [vars(base).get("forward") for base in kind.__mro__]:
            if forward is not None and getattr(forward, "__code__", None) is frame.f_code:
                require_tensors(forward, f"{kind.__name__}.forward", frame.f_locals)


def _call_with_hooks(model: Module, /, *args: Any, **kwargs: Any) -> Any:
    return model._call_impl(*args, **kwargs)


def _addindent(text: str, spaces: int) -> str:
    """Indent all lines but the first. Other programs import it for their `__repr__`."""
    return text.replace("\n", "\n" + " " * spaces)


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _present(
    members: Iterable[tuple[str, _Member | None]], once: bool
) -> Iterator[tuple[str, _Member]]:
    """Leave out the reserved names and, if `once`, every later name of a shared member."""
    seen: dict[int, _Member] = {}  # holding the member keeps its id from being reused
    for name, member in members:
        if member is not None and id(member) not in seen:
            if once:
                seen[id(member)] = member
            yield name, member


def _wrong_kind(value: object, role: str, expected: str) -> TypeError:
    return TypeError(
        f"cannot assign '{type(value).__name__}' as {role} ({expected} or None expected)"
    )
