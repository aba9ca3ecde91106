"""Starting a reverse sweep, and delivering its gradients."""

from __future__ import annotations

import threading
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

import numpy as np

from wengert._core.grad_mode import set_grad_enabled
from wengert._core.levels import BatchLevel, current
from wengert._core.node import Edge, Gradients
from wengert._core.op import Value
from wengert._core.recorder import call_back, followed
from wengert._core.shapes import is_dense, same_strides
from wengert._core.state import has_modes, process, thread
from wengert._core.sweep import Sweep
from wengert._core.tensor import Tensor, set_grad
from wengert._ops.support.promotion import converted
from wengert._ops.support.registry import shown_as
from wengert._ops.tensors.creation import zeros_like
from wengert._prims.shape import copies
from wengert.autograd._gradient_edge import GradientEdge, stands_for_edge, tensor_at
from wengert.autograd._multi_output import replaced

Tensors = Tensor | GradientEdge | Sequence[Tensor | GradientEdge]
Seeds = Tensor | Sequence[Tensor | None] | None

_ONES = {np.float32: np.float32(1), np.float64: np.float64(1)}
_accumulating = threading.RLock()


def refuse_unknown(function_name: str, options: dict[str, Any]) -> None:
    for name in options:
        cure = ". It is called retain_graph now" if name == "retain_variables" else ""
        raise TypeError(f"{function_name}() got an unexpected keyword argument '{name}'{cure}")


def _as_list(given: Any, name: str) -> list[Tensor]:
    if type(given) is Tensor and given._view is None and given._level is None:
        return [given]
    tensors = []
    is_one = type(given) is not tuple and (
        isinstance(given, (Tensor, GradientEdge)) or not hasattr(given, "__iter__")
    )
    for each in (given,) if is_one else given:
        if not isinstance(each, Tensor):
            if not isinstance(each, GradientEdge):
                raise TypeError(f"all {name} have to be Tensors, but got {type(each).__name__}")
            each = tensor_at(each, is_output=name != "inputs")
        tensors.append(each if each._view is None and each._level is None else current(each))
    if not tensors:
        raise RuntimeError(f"`{name}` argument cannot be empty")
    return tensors


_OUTPUT_UNTRACKED = (
    "element {} of tensors does not require grad and does not have a grad_fn. Set "
    "requires_grad=True on an input before computing it, and look for detach(), .data, item() "
    "or no_grad() on the way."
)
_INPUT_UNTRACKED = (
    "One of the differentiated Tensors does not require grad: input {}. Set requires_grad=True "
    "on it before computing the output."
)


def _edges(tensors: list[Tensor], refusal: str) -> list[Edge]:
    edges: list[Edge] = []
    for tensor in tensors:
        if not tensor._requires_grad:
            raise RuntimeError(refusal.format(len(edges)))
        edges.append(tensor._node or tensor)
    return edges


def _implicit_seed(output: Tensor, on_tensors: bool) -> Value:
    data = output._data
    if not on_tensors and type(data) in _ONES:
        return _ONES[type(data)]
    shape = output._shape
    if shape and output._numel != 1:
        raise RuntimeError(
            "grad can be implicitly created only for scalar outputs, and this one has shape "
            f"{list(shape)}. Reduce it to a number first, as in y.sum().backward(), or pass a "
            "seed of that shape, as in y.backward(wengert.ones_like(y))."
        )
    if output.dtype.is_complex:
        raise RuntimeError(
            "grad can be implicitly created only for real scalar outputs, and this one is "
            f"{output.dtype}. Differentiate its .real or .abs(), or pass a seed."
        )
    if on_tensors:
        return output.new_ones(shape)
    return np.ones_like(output._data) if shape else output._data.dtype.type(1)


def _given_seed(output: Tensor, seed: object, position: int, on_tensors: bool) -> Value:
    if not isinstance(seed, Tensor):
        raise TypeError(f"gradients can be either Tensors or None, not {type(seed).__name__}")
    if seed._shape != output._shape:
        raise RuntimeError(
            f"Mismatch in shape: grad_output[{position}] has a shape of {list(seed._shape)} and "
            f"output[{position}] has a shape of {list(output._shape)}. The seed holds one weight "
            "per element of the output; wengert.ones_like(y) is one such seed."
        )
    if seed.dtype.is_complex != output.dtype.is_complex:
        raise RuntimeError(
            "For complex Tensors, both grad_output and output are required to have the same dtype, "
            f"but grad_output[{position}] is {seed.dtype} and output[{position}] is {output.dtype}."
        )
    fitting = converted(current(seed), output.dtype)
    return fitting if on_tensors else fitting._data


def _seeds(outputs: list[Tensor], given: Seeds, on_tensors: bool) -> list[Value]:
    if given is None:
        if len(outputs) == 1:
            return [_implicit_seed(outputs[0], on_tensors)]
        return [_implicit_seed(output, on_tensors) for output in outputs]
    seeds = [*given] if isinstance(given, (tuple, list, Iterator)) else [given]
    if len(seeds) != len(outputs):
        raise RuntimeError(f"got {len(outputs)} tensors and {len(seeds)} gradients")
    return [
        _implicit_seed(output, on_tensors)
        if seed is None
        else _given_seed(output, seed, position, on_tensors)
        for position, (output, seed) in enumerate(zip(outputs, seeds, strict=True))
    ]


@followed  # as a hook that waits for the end may communicate with other processes
def backward(
    tensors: Tensors,
    grad_tensors: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
    **unknown: Any,
) -> None:
    """Add the gradient of `tensors`, weighted by the seeds `grad_tensors`, to each leaf's `.grad`.

    A scalar needs no seed. The sweep frees the values that the graph saved unless `retain_graph`.
    With `create_graph`, the gradients have a history too. `inputs` limits who receives one.
    """
    refuse_unknown("backward", unknown)
    for hook in _backward(tensors, grad_tensors, retain_graph, create_graph, inputs):
        hook()


def _backward(
    tensors: Tensors,
    grad_tensors: Seeds,
    retain_graph: bool | None,
    create_graph: bool,
    inputs: Tensors | None,
) -> list[Callable[[], None]]:
    """Returns the hooks that are now due."""
    if thread.levels:
        raise RuntimeError(
            "backward() called inside a transform. This is not supported; use wengert.func.grad "
            "or wengert.func.vjp there."
        )
    outputs = _as_list(tensors, "tensors")
    on_tensors = bool(create_graph or (process.modes and has_modes()))
    roots, seeds = _edges(outputs, _OUTPUT_UNTRACKED), _seeds(outputs, grad_tensors, on_tensors)
    if inputs is not None and isinstance(inputs, dict):
        inputs = list(inputs.values())
    wanted = [] if inputs is None else _as_list(inputs, "inputs")
    sweep = Sweep(roots, set(_edges(wanted, _INPUT_UNTRACKED)) if wanted else None)
    for each in wanted:
        if not stands_for_edge(each):
            each.retain_grad()
    outer = thread.after_backward
    waiting = thread.after_backward = {} if outer is None else outer
    try:
        found = sweep.run(
            seeds,
            retain_graph=retain_graph,
            create_graph=create_graph,
            on_tensors=on_tensors,
            deliver=_deliver,
        )
        _deliver(found, create_graph)
    finally:
        thread.after_backward = outer
    return [*waiting] if outer is None else []


def _deliver(found: dict[Any, Tensor], create_graph: bool) -> None:
    with _accumulating, set_grad_enabled(bool(create_graph)):
        for edge, gradient in found.items():
            if isinstance(edge, Tensor):
                receiver = edge if edge._requires_grad else None  # unless frozen since
            else:
                retainer = edge.grad_hooks and edge.grad_hooks.retainer
                receiver = retainer and retainer()
            if receiver is None:
                continue
            if receiver._hooks:
                _accumulate_with_hooks(receiver, gradient, create_graph)
            else:
                _accumulate(receiver, gradient, create_graph)


class AfterAccumulation:
    """An entry among a leaf's hooks that lets the gradient pass, and waits for `backward` instead.

    `kind` says whose hook it is: the leaf's, or the "prehook" or "hook" of its AccumulateGrad.
    """

    _is_guarded_by_type = True  # a recording reads `hook` by itself
    kind = "leaf"

    def __init__(self, hook: Callable[..., Any], kind: str = "leaf") -> None:
        self.hook, self.kind = hook, kind

    def __call__(self, gradient: Tensor) -> None:
        return None


class AfterBackward:
    """An entry among leaves' hooks. It runs once, when the outermost `backward` has ended."""

    _is_guarded_by_type = True

    def __init__(self, hook: Callable[[], None]) -> None:
        self.hook = hook

    def __call__(self, gradient: Tensor) -> None:
        return None


def _accumulate_with_hooks(leaf: Tensor, gradient: Tensor, create_graph: bool) -> None:
    entries: list[Any] = list((leaf._hooks or {}).values())

    def hooks(kind: str) -> list[Callable[..., Any]]:
        return [e.hook for e in entries if isinstance(e, AfterAccumulation) and e.kind == kind]

    gradients: Gradients = (gradient,)
    prehooks, node_hooks = hooks("prehook"), hooks("hook")
    for hook in prehooks:
        gradients = replaced(gradients, call_back(hook, gradients))
    if (final := gradients[0]) is not None:
        # `.grad` may become this very tensor, which a hook may have kept.
        _accumulate(leaf, final.clone() if prehooks or node_hooks else final, create_graph)
        for hook in hooks("leaf"):
            if call_back(hook, leaf) is not None:
                raise RuntimeError("Tensor post accumulate grad hooks should return None.")
    for hook in node_hooks:
        replaced((), call_back(hook, (), gradients))
    for entry in entries:
        if isinstance(entry, AfterBackward) and thread.after_backward is not None:
            thread.after_backward[entry.hook] = None


def _accumulate(receiver: Tensor, gradient: Tensor, create_graph: bool) -> None:
    in_mode = process.modes and has_modes()
    so_far = receiver.grad if in_mode and receiver._node is None else receiver._grad
    if so_far is None and not (in_mode or create_graph) and _fits(gradient, receiver):
        set_grad(receiver, gradient)
        return
    gradient = converted(gradient, receiver.dtype)
    if so_far is None:
        receiver.grad = _laid_out_like(receiver, gradient, must_copy=create_graph)
    elif create_graph or receiver._node is not None:
        receiver.grad = so_far + gradient
    else:
        so_far.add_(gradient)


def _fits(gradient: Tensor, receiver: Tensor) -> bool:
    """A quick test for a gradient that needs no conversion."""
    given, model = gradient._data, receiver._data
    return (
        given.dtype is model.dtype
        and gradient._level is None
        and given.shape == model.shape
        and given.flags.c_contiguous
        and model.flags.c_contiguous
    )


def clear_grad(tensor: Tensor, set_to_none: bool) -> None:
    if set_to_none:
        tensor.grad = None
    elif (gradient := tensor.grad) is not None:
        if gradient.requires_grad:
            gradient = tensor.grad = gradient.detach()
        gradient.zero_()


def _laid_out_like(model: Tensor, gradient: Tensor, must_copy: bool) -> Tensor:
    """A gradient lies in memory as its tensor does, so that the same views work on both."""
    shape = model._shape
    if model.is_contiguous() or not is_dense(shape, model._strides):
        fits = gradient.is_contiguous() and not must_copy
        return gradient if fits else shown_as(copies.contiguous(gradient), "CopyBackwards")
    fits = same_strides(shape, model._strides, gradient._strides) and not must_copy
    return gradient if fits else shown_as(copies.clone(gradient, model._strides), "CopyBackwards")


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
    **unknown: Any,
) -> tuple[Tensor, ...]:
    """The gradient of `outputs`, weighted by `grad_outputs`, for each input.

    An input that no output depends on is an error. It gives None with `allow_unused`, and zeros
    with `materialize_grads`. With `is_grads_batched`, the seeds and results have a batch dimension
    in front. The other arguments are those of `backward`. No `.grad` changes, but those of tensors
    that asked for it with `retain_grad()`.
    """
    if unknown:
        refuse_unknown("grad", unknown)
    if not only_inputs:
        raise NotImplementedError("grad() does not support only_inputs=False; use backward")
    if materialize_grads and allow_unused is False:
        raise ValueError(
            "Expected allow_unused to be True or not passed when materialize_grads=True"
        )
    if type(inputs) is not Tensor and isinstance(inputs, dict):
        flags = only_inputs, allow_unused, is_grads_batched, materialize_grads
        each = grad(outputs, [*inputs.values()], grad_outputs, retain_graph, create_graph, *flags)
        return dict(zip(inputs, each, strict=True))
    ys, xs = _as_list(outputs, "outputs"), _as_list(inputs, "inputs")
    stage = thread.stage if process.modes else None
    if stage is not None and any(x._level is not stage and stage.covers(x._level) for x in xs):
        stage.refuse("it calls autograd.grad() for a tensor from outside", "Use func.grad there")
    if is_grads_batched:
        options = {"allow_unused": allow_unused, "materialize_grads": materialize_grads}
        return _batched_grad(ys, xs, grad_outputs, retain_graph, create_graph, options)
    on_tensors = bool(create_graph or (process.modes and has_modes()))
    roots, seeds = _edges(ys, _OUTPUT_UNTRACKED), _seeds(ys, grad_outputs, on_tensors)
    targets = _edges(xs, _INPUT_UNTRACKED)
    wanted = set(targets)
    sweep = Sweep(roots, wanted)
    must_reach = not (allow_unused or materialize_grads)
    if must_reach and not sweep.needed >= wanted:
        raise _unused(targets, sweep.needed)
    found = sweep.run(
        seeds, retain_graph=retain_graph, create_graph=create_graph, on_tensors=on_tensors
    )
    if must_reach and not found.keys() >= wanted:  # a Function gave None
        raise _unused(targets, found)
    if sweep.retained:
        _deliver({node: found[node].clone() for node in sweep.retained}, create_graph)
    if materialize_grads:
        for target, x in zip(targets, xs, strict=True):
            if target not in found:
                found[target] = zeros_like(x, requires_grad=create_graph)
    return tuple(map(found.get, targets))  # type: ignore[arg-type]


def _unused(targets: list[Edge], reached: Container[Edge]) -> RuntimeError:
    position = [target in reached for target in targets].index(False)
    return RuntimeError(
        f"The differentiated Tensor at index {position} appears to not have been used in the "
        "graph. Set allow_unused=True if this is the desired behavior."
    )


def _batched_grad(
    ys: list[Tensor],
    xs: list[Tensor],
    seeds: Seeds,
    retain_graph: bool | None,
    create_graph: bool,
    options: dict[str, Any],
) -> tuple[Tensor, ...]:
    batches: list[Any] = list(seeds) if isinstance(seeds, (tuple, list)) else [seeds]
    sizes = {seed._shape[:1] for seed in batches if isinstance(seed, Tensor)}
    if len(sizes) != 1 or () in sizes:
        raise RuntimeError(
            "If `is_grads_batched=True`, the grad_outputs need one batch dimension in front, of "
            "the same size in each."
        )
    level = BatchLevel(sizes.pop()[0], randomness="error")
    with level.entered(), set_grad_enabled(bool(create_graph)):
        samples = [level.wrap(current(s)) if isinstance(s, Tensor) else s for s in batches]
        found: Sequence[Any] = grad(ys, xs, samples, retain_graph, create_graph, **options)
        return tuple([None if g is None else level.stacked(g) for g in found])  # type: ignore[misc]
