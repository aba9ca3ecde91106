"""A Function under `vmap`: by its own `vmap` rule, or by mapping each of its methods."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from wengert._core.levels import BatchLevel, current
from wengert._core.recorder import call_back
from wengert._core.tensor import Tensor
from wengert.autograd._custom.calls import FunctionCall, as_results, run_forward, undifferentiated
from wengert.autograd._custom.context import FunctionCtx

if TYPE_CHECKING:
    from wengert.autograd.function import Function


class VmapInfo(NamedTuple):
    """The first argument of a Function's `vmap`."""

    batch_size: int
    randomness: str


def run_batched(
    function: type[Function], args: list[Any], needs: tuple[bool, ...], level: BatchLevel
) -> FunctionCall:
    below = [level.unwrap(arg) for arg in args]
    batched = [inner is not outer for inner, outer in zip(below, args, strict=True)]
    if function._has("vmap"):
        return _by_own_rule(function, args, below, batched, needs, level)
    calls: list[FunctionCall] = []
    results = _mapped(function, batched, needs, level, calls).apply(*below)
    call = calls.pop()
    call.outputs = _wrapped(level, results, [True] * len(results))
    return call


def _wrapped(level: BatchLevel, values: Sequence[Any], batched: Sequence[bool]) -> list[Any]:
    return [
        level.wrap(current(value)) if is_batched and isinstance(value, Tensor) else value
        for value, is_batched in zip(values, batched, strict=True)
    ]


def _stacked(level: BatchLevel, values: Sequence[Any]) -> tuple[Any, ...]:
    return tuple([level.stacked(x) if isinstance(x, Tensor) else x for x in values])


def _by_own_rule(
    function: type[Function],
    args: list[Any],
    below: list[Any],
    batched: list[bool],
    needs: tuple[bool, ...],
    level: BatchLevel,
) -> FunctionCall:
    in_dims = tuple([0 if is_batched else None for is_batched in batched])
    returned = call_back(function.vmap, VmapInfo(level.size, level.randomness), in_dims, *below)
    if not isinstance(returned, tuple) or len(returned) != 2:
        raise RuntimeError(f"{function.__name__}.vmap must return the pair (output, out_dims)")
    result, out_dims = returned
    outputs = list(result) if isinstance(result, tuple) else [result]
    dims = out_dims if isinstance(out_dims, tuple) else (out_dims,) * len(outputs)
    if len(dims) != len(outputs):
        raise RuntimeError(f"{function.__name__}.vmap must return one out_dim for each output")
    outputs = [
        y if dim is None else level.wrap(current(y).movedim(dim, 0))
        for y, dim in zip(outputs, dims, strict=True)
    ]
    result = tuple(outputs) if isinstance(result, tuple) else outputs[0]
    ctx = FunctionCtx()
    ctx.needs_input_grad = needs
    undifferentiated(function.setup_context, ctx, tuple(args), result)
    return FunctionCall(function, ctx, args, result)


def _mapped(
    function: type[Function],
    batched: list[bool],
    needs: tuple[bool, ...],
    level: BatchLevel,
    calls: list[FunctionCall],
) -> Any:
    """The Function, on the level below, whose methods run those of `function` on all samples."""

    def forward(ctx: FunctionCtx, *below: Any) -> tuple[Any, ...]:
        if level.alive:
            return on_batch(level, ctx, below)
        again = BatchLevel(level.size, level.randomness)  # a staged loop applies it once more
        with again.entered():
            return on_batch(again, ctx, below)

    def on_batch(level: BatchLevel, ctx: FunctionCtx, below: Sequence[Any]) -> tuple[Any, ...]:
        args = _wrapped(level, below, batched)
        call = run_forward(function, args, needs)
        calls.append(call)
        outputs = _stacked(level, call.outputs)
        ctx.sample_ctx, ctx.is_batched = call.ctx, {}
        for name, sources in (("backward", call.saved), ("forward", call.saved_for_forward)):
            samples = [source.among(args, call.outputs) for source in sources]
            wholes = [level.unwrap(source.among(below, outputs)) for source in sources]
            ctx.is_batched[name] = [a is not b for a, b in zip(samples, wholes, strict=True)]
            getattr(ctx, f"save_for_{name}")(*wholes)
        ctx.mark_dirty(*[outputs[number] for number in call.dirty])
        pairs = zip(outputs, call.differentiable, strict=True)
        ctx.mark_non_differentiable(*[y for y, differentiable in pairs if not differentiable])
        ctx.set_materialize_grads(call.ctx._materializes)
        return outputs

    def on_samples(
        ctx: FunctionCtx,
        name: str,
        rule: Any,
        vectors: Sequence[Any],
        flags: list[bool],
        count: int,
    ) -> tuple[Any, ...]:
        again = BatchLevel(level.size, level.randomness)  # the first may be over
        with again.entered():
            saved = tuple(_wrapped(again, ctx.saved_tensors, ctx.is_batched[name]))
            returned = ctx.sample_ctx._holding(
                lambda: saved, rule, *_wrapped(again, vectors, flags)
            )
            return _stacked(again, as_results(returned, count, f"function {function.__name__}"))

    def backward(ctx: FunctionCtx, *gradients: Any) -> tuple[Any, ...]:
        flags = [True] * len(gradients)
        parts = on_samples(ctx, "backward", function._backward_rule(), gradients, flags, len(needs))
        return tuple(
            [g if b or g is None else g.sum(0) for g, b in zip(parts, batched, strict=True)]
        )

    def jvp(ctx: FunctionCtx, *tangents: Any) -> tuple[Any, ...]:
        return on_samples(ctx, "forward", function.jvp, tangents, batched, len(calls[0].outputs))

    methods = {each.__name__: staticmethod(each) for each in (forward, backward, jvp)}
    options = {"_runs_without_gradient": False, "_is_generated": True}
    return type(function.__name__, (function._root(),), methods | options)
