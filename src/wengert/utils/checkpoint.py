"""Trading time for memory: a part of the forward pass saves nothing, and is run again instead."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

from wengert import autograd
from wengert._core.copy_on_write import copy_spared, lazy_copy
from wengert._core.grad_mode import enable_grad, is_grad_enabled
from wengert._core.recorder import followed, unrecorded
from wengert._core.rng import default_generator
from wengert._core.source_location import depth_of_user
from wengert._core.state import thread, tick
from wengert._core.tensor import Tensor, Version, alias
from wengert._core.writes import base_of
from wengert._support.pytree import leaves
from wengert.autograd.graph import saved_tensors_hooks

__all__ = ["CheckpointError", "checkpoint", "checkpoint_sequential"]

Context = contextlib.AbstractContextManager[Any]


class CheckpointError(RuntimeError):
    """The second run of a checkpointed function did not repeat the first."""


class _Draws:
    """The default generator's state, so that a second run draws what the first did.

    A recording is not told. It knows a repeated draw by the state that it starts from.
    """

    def __init__(self, wanted: bool) -> None:
        with unrecorded():
            self._state = default_generator._snapshot() if wanted else None

    @contextlib.contextmanager
    def again(self) -> Iterator[None]:
        if self._state is None:
            yield
            return
        with unrecorded():
            later = default_generator._snapshot()
            default_generator._restore(self._state)
        try:
            yield
        finally:
            with unrecorded():
                default_generator._restore(later)


@dataclass(slots=True)
class _Ticket:
    """What a node holds for a tensor. For a recording, it stands for the values as well."""

    number: int
    kept: object
    version: Version
    count: int  # of the writes to it
    inputs: list[tuple[Tensor, int]]  # of the region, each with its count of writes

    @property
    def same(self) -> object:
        """What a second run would give, if that is known."""
        return None if _is_overwritten(self.inputs) else self.kept


def _is_overwritten(inputs: list[tuple[Tensor, int]]) -> bool:
    return any(tensor._version != count for tensor, count in inputs)


class _RegionHooks(saved_tensors_hooks):
    def __init__(self, region: _Region) -> None:
        super().__init__(region.pack, region.unpack)
        self._region = region

    def _minds_writes(self, tensor: Tensor) -> bool:
        return self._region.is_given(tensor)


class _Region:
    """The nodes of the region hold numbers. The first to need its tensor recomputes them all."""

    def __init__(
        self, run: Callable[[], Any], inputs: list[Any], draws: _Draws, context: Context
    ) -> None:
        self._run, self._draws, self._context = run, draws, context
        self.inputs = [(x, x._version) for x in inputs if isinstance(x, Tensor)]
        self._input_memory = {tensor._versioned() for tensor, _ in self.inputs}
        self._specs: list[tuple[Any, ...]] = []
        self._recomputed: dict[int, Tensor] = {}
        self.tickets: list[_Ticket] = []
        self._is_complete = False

    def is_given(self, tensor: Tensor) -> bool:
        """What the region computes, it computes anew. Other tensors must keep their values."""
        base, recorder = base_of(tensor), thread.recorder
        is_outside = recorder is not None and any(map(recorder.is_outside, (tensor, base)))
        is_input = tensor._writes in self._input_memory
        return is_outside or is_input or (base._requires_grad and base._node is None)

    def pack(self, tensor: Tensor) -> _Ticket:
        self._specs.append((tensor._shape, tensor.dtype))
        kept: object = None
        if (recorder := thread.recorder) is not None:
            kept = lazy_copy(tensor) if self.is_given(tensor) else recorder.values_of(tensor)
        number, version = len(self.tickets), tensor._versioned()
        self.tickets.append(_Ticket(number, kept, version, version.count, self.inputs))
        return self.tickets[-1]

    def complete(self) -> None:
        """The first run has ended. It may have needed tensors itself, for gradients of its own."""
        self._is_complete, self._recomputed = True, {}

    def unpack(self, ticket: _Ticket) -> Tensor:
        if ticket.number not in self._recomputed:
            self._recompute()
        return self._recomputed.pop(ticket.number)

    def _recompute(self) -> None:
        if _is_overwritten(self.inputs):
            raise _overwritten("an input of checkpoint()")
        found: list[Tensor] = []

        def keep(tensor: Tensor) -> Tensor:
            for ticket in self.tickets[len(found) : len(found) + 1]:
                if tensor._writes is ticket.version and tensor._version != ticket.count:
                    raise _overwritten("a tensor that the function of checkpoint() reads")
            found.append(lazy_copy(tensor))
            return found[-1]

        hooks, again = saved_tensors_hooks(keep, alias), _recomputing([x for x, _ in self.inputs])
        with self._draws.again(), enable_grad(), hooks, self._context, again:
            self._run()
        specs = [(tensor._shape, tensor.dtype) for tensor in found]
        if (specs if self._is_complete else specs[: len(self._specs)]) != self._specs:
            raise CheckpointError(
                "checkpoint: the function saved a different number of tensors, or tensors with "
                "different metadata, when it was recomputed. It must do the same in both runs."
            )
        self._recomputed = dict(enumerate(found))


def _recomputing(inputs: Sequence[Any]) -> Context:
    if thread.recorder is None:
        return contextlib.nullcontext()
    return thread.recorder.recomputing([x for x in inputs if isinstance(x, Tensor)])


def _overwritten(what: str) -> RuntimeError:
    return RuntimeError(
        "one of the variables needed for gradient computation has been modified by an inplace "
        f"operation: {what}. Write to a clone() of it."
    )


class _Reentrant(autograd.Function):
    @staticmethod
    def forward(ctx: Any, function: Callable[..., Any], draws: _Draws, *args: Any) -> Any:
        ctx.function, ctx.draws = function, draws
        ctx.others = [None if isinstance(arg, Tensor) else arg for arg in args]
        ctx.save_for_backward(*[arg if isinstance(arg, Tensor) else None for arg in args])
        return function(*args)

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        if is_grad_enabled():
            raise RuntimeError("checkpoint() with create_graph=True needs use_reentrant=False")
        needs = ctx.needs_input_grad[2:]
        inputs = [
            other if x is None else x.detach().requires_grad_(is_needed)
            for x, other, is_needed in zip(ctx.saved_tensors, ctx.others, needs, strict=True)
        ]
        with ctx.draws.again(), enable_grad(), _recomputing(inputs):
            result = ctx.function(*inputs)
        pairs = zip(result if isinstance(result, tuple) else (result,), grad_outputs, strict=True)
        live = [(y, seed) for y, seed in pairs if isinstance(y, Tensor) and y.requires_grad]
        if not live:
            raise RuntimeError("none of output has requires_grad=True; checkpoint() is not needed")
        # Only `backward()` may change the `.grad` of the tensors that the function closes over.
        only = list(compress(inputs, needs)) if thread.after_backward is None else None
        autograd.backward([y for y, _ in live], [seed for _, seed in live], inputs=only)
        return None, None, *[x.grad if isinstance(x, Tensor) else None for x in inputs]


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    context_fn: Callable[[], tuple[Context, Context]] | None = None,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    **kwargs: Any,
) -> Any:
    """Call `function`, but keep only its arguments: the backward pass runs it again for the rest.

    The second run draws the same random numbers if `preserve_rng_state`. `context_fn` returns a
    context manager for each run. With `use_reentrant=True` the function has no history, and its
    gradients come from a `backward()` inside the backward pass, so only `.backward()` works.

    The second run always goes to its end and has its shapes checked, and errors always name their
    lines, whatever `early_stop`, `determinism_check` and `debug` say.
    """
    if determinism_check not in ("default", "none"):
        raise ValueError(f"determinism_check must be 'default' or 'none': {determinism_check!r}")
    if use_reentrant and (kwargs or context_fn is not None):
        raise ValueError("Unexpected keyword arguments: they need use_reentrant=False")
    if thread.levels or not is_grad_enabled():
        return function(*args, **kwargs)
    draws = _Draws(preserve_rng_state)
    if use_reentrant:
        if not any(isinstance(arg, Tensor) and arg.requires_grad for arg in args):
            warnings.warn(
                "None of the inputs have requires_grad=True. Gradients will be None; pass "
                "use_reentrant=False.",
                stacklevel=depth_of_user(),
            )
        return _Reentrant.apply(function, draws, *args)
    first, second = context_fn() if context_fn else (contextlib.nullcontext(),) * 2
    region = _Region(lambda: function(*args, **kwargs), leaves((args, kwargs)), draws, second)
    started = tick()
    with _RegionHooks(region), first:
        result = function(*args, **kwargs)
    region.complete()
    if (recorder := thread.recorder) is not None:
        # The second run may differ from the first, or have effects.
        if context_fn or not preserve_rng_state or recorder.may_not_repeat(started):
            for ticket in region.tickets:
                ticket.kept = None
        for each in leaves(result):
            if isinstance(each, Tensor):
                copy_spared(each)  # a replay's caller may overwrite it
    return result


@followed
def checkpoint_sequential(
    functions: Sequence[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Run layers in order, in `segments` parts of which all but the last are checkpointed."""
    layers = list(functions)
    if not 1 <= segments <= len(layers):
        raise ValueError(f"segments must be from 1 to {len(layers)}, not {segments}")
    size = len(layers) // segments

    def run(start: int, stop: int | None, value: Any) -> Any:
        for layer in layers[start:stop]:
            value = layer(value)
        return value

    last = size * (segments - 1)
    for start in range(0, last, size):
        input = checkpoint(
            run,
            start,
            start + size,
            input,
            use_reentrant=use_reentrant,
            preserve_rng_state=preserve_rng_state,
        )
    return run(last, None, input)
