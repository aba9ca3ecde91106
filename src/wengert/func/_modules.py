"""Modules as functions of their parameters and buffers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from wengert._core.tensor import Tensor
from wengert._ops import stack

if TYPE_CHECKING:
    from wengert.nn import Module

Named = Mapping[str, Tensor | None]

_ABSENT = object()


def _merged(given: Named | Sequence[Named]) -> dict[str, Tensor | None]:
    tables: Sequence[Any] = given if isinstance(given, (tuple, list)) else [given]
    if not all(isinstance(table, Mapping) for table in tables):
        raise ValueError(
            "Expected parameter_and_buffer_dicts to be a dict, or a list/tuple of dicts"
        )
    counts = Counter(name for table in tables for name in table)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"{repeated} appeared in multiple dictionaries; give each name once")
    merged = {name: value for table in tables for name, value in table.items()}
    for name, value in merged.items():
        if not isinstance(value, Tensor | None):
            raise TypeError(f"the value for '{name}' is a {type(value).__name__}, not a Tensor")
    return merged


def own_tensors(module: Module) -> dict[str, Tensor]:
    """Parameters and buffers, under every name that they have."""
    if not hasattr(module, "named_parameters"):
        raise TypeError(f"functional_call() takes an nn.Module, not {type(module).__name__}")
    return {
        **dict(module.named_parameters(remove_duplicate=False)),
        **dict(module.named_buffers(remove_duplicate=False)),
    }


def tie(values: dict[str, Tensor | None], own: dict[str, Tensor]) -> None:
    """Give the value for one name of a tensor to its other names too."""
    groups: defaultdict[int, list[str]] = defaultdict(list)
    for name, tensor in own.items():
        groups[id(tensor)].append(name)
    for names in groups.values():
        given = [values[name] for name in names if name in values]
        if any(value is not given[0] for value in given):
            raise ValueError(
                f"functional_call got multiple values for keys {sorted(names)}, which are tied. "
                "Give one of them, or pass tie_weights=False."
            )
        if given:
            values.update(dict.fromkeys(names, given[0]))


def _require_same_names(module: Module, values: Named, own: Named) -> None:
    faults = [
        f"{kind} key(s): {', '.join(map(repr, sorted(names)))}."
        for kind, names in (("Unexpected", {*values} - {*own}), ("Missing", {*own} - {*values}))
        if names
    ]
    if faults:
        raise RuntimeError(f"functional_call of {type(module).__name__}: {' '.join(faults)}")


def _place_of(module: Module, path: str) -> tuple[dict[str, Any], str]:
    """The dict that holds the attribute at a dotted path, and its key there."""
    owner_path, _, name = path.rpartition(".")
    owner = module.get_submodule(owner_path)
    for table in (owner._parameters, owner._buffers):
        if name in table:
            return table, name
    if not isinstance(present := getattr(owner, name, None), Tensor | None):
        raise TypeError(f"attribute `{path}` is a {type(present).__name__}, not a Tensor")
    return vars(owner), name


@contextmanager
def substituted(module: Module, values: dict[str, Tensor | None]) -> Iterator[None]:
    """Let the module hold `values` for a while. What it assigns in their place ends up there."""
    places = {path: _place_of(module, path) for path in values}
    originals = [(table, name, table.get(name, _ABSENT)) for table, name in places.values()]
    try:
        for path, (table, name) in places.items():
            table[name] = values[path]
        yield
        values.update({path: table.get(name) for path, (table, name) in places.items()})
    finally:
        for table, name, original in originals:
            if original is _ABSENT:
                table.pop(name, None)
            else:
                table[name] = original


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Named | Sequence[Named],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call `module` with other tensors in place of its parameters and buffers, by dotted name.

    The module has its own back afterwards, even after an error. `args` is a tuple, or one argument.
    With `tie_weights`, a value for one name of a shared tensor counts for all its names. With
    `strict`, the names must be exactly the module's. In-place writes reach the given tensors, and
    a buffer that the module assigns anew is stored in the dict, if a single one was given.
    """
    given, own = parameter_and_buffer_dicts, own_tensors(module)
    values = _merged(given)
    if tie_weights:
        tie(values, own)
    if strict:
        _require_same_names(module, values, own)
    if not isinstance(args, tuple):
        args = () if args is None else (args,)
    with substituted(module, values):
        result = module(*args, **(kwargs or {}))
    if isinstance(given, dict):
        given.update({name: values[name] for name in given if values[name] is not given[name]})
    return result


def _stacked(tables: list[dict[str, Any]]) -> dict[str, Tensor]:
    stacked = {}
    if any(table.keys() != tables[0].keys() for table in tables):
        raise RuntimeError("stack_module_state: Expected all models to have the same names")
    for name in tables[0]:
        tensors = [table[name] for table in tables]
        if len({tensor.requires_grad for tensor in tensors}) > 1:
            raise RuntimeError(
                f"stack_module_state: Expected {name} from each model to have the same "
                ".requires_grad"
            )
        stacked[name] = stack(tensors).detach().requires_grad_(tensors[0].requires_grad)
    return stacked


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of like models, stacked along a new first dim, by name.

    They are new leaves. `vmap` over `functional_call` then runs the whole ensemble at once.
    """
    if not len(models):
        raise RuntimeError("stack_module_state: Expected at least one model, got 0.")
    if len({model.training for model in models}) > 1:
        raise RuntimeError(
            "stack_module_state: Expected all models to have the same training/eval mode."
        )
    if len({type(model) for model in models}) > 1:
        raise RuntimeError("stack_module_state: Expected all models to be of the same class.")
    return (
        _stacked([dict(model.named_parameters()) for model in models]),
        _stacked([dict(model.named_buffers()) for model in models]),
    )


def replace_all_batch_norm_modules_(root: Module) -> Module:
    """Drop the running statistics of every batch norm in `root`, which `vmap` cannot update."""
    for module in root.modules():
        is_batch_norm = any("BatchNorm" in kind.__name__ for kind in type(module).__mro__)
        if is_batch_norm and getattr(module, "track_running_stats", False):
            module.running_mean = module.running_var = module.num_batches_tracked = None
            module.track_running_stats = False
    return root
