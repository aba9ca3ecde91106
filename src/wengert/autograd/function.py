"""Operations with a derivative of the user's own."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from wengert._core.grad_mode import is_grad_enabled, no_grad
from wengert._core.state import thread
from wengert._core.tensor import Tensor
from wengert.autograd._custom.apply import apply_function
from wengert.autograd._custom.context import FunctionCtx

__all__ = ["Function", "FunctionCtx", "InplaceFunction", "once_differentiable"]

_METHODS = ("forward", "setup_context", "backward", "vjp", "jvp", "vmap")


class Function:
    """Subclass it with static methods, and call `apply`.

    Write either `forward(ctx, *args)`, or `forward(*args)` and `setup_context(ctx, inputs,
    output)`. `backward` gives reverse mode, and `jvp` forward mode. Under `vmap`, the methods run
    on all samples at once; if they leave wengert's ops (for NumPy, say), write `vmap` too.
    """

    generate_vmap_rule = False  # the rule is generated whenever `vmap` is not written
    _runs_without_gradient = True  # on zeros, as in PyTorch

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(
            "Legacy autograd function with non-static forward method is deprecated. Make forward "
            f"and backward static methods, and call {type(self).__name__}.apply(...)."
        )

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Compute the outputs. Nothing in it is recorded."""
        raise NotImplementedError("You must implement the forward function for custom Function.")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> Any:
        """Fill `ctx`, for a `forward` that does not take it."""
        raise NotImplementedError("setup_context is not implemented.")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """From a gradient for each output, return one for each input, or None."""
        raise NotImplementedError(
            "You must implement either the backward or vjp method for your custom Function to use "
            "it with backward mode AD."
        )

    vjp = backward

    @staticmethod
    def jvp(ctx: Any, *grad_inputs: Any) -> Any:
        """From a tangent for each input, return one for each output."""
        raise NotImplementedError(
            "You must implement the jvp function for custom Function to use it with forward "
            "mode AD."
        )

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], *args: Any) -> Any:
        """Compute on whole batches, and return `(output, out_dims)`."""
        raise NotImplementedError("vmap is not implemented.")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward` on the arguments, and give its results this Function's derivative."""
        if (recorder := thread.recorder) is not None:
            recorder.calls_methods(cls, _METHODS)
        if cls._sets_up_context():
            bound = inspect.signature(cls.forward).bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        elif kwargs:
            bound = inspect.signature(cls.forward).bind(None, *args, **kwargs)
            args, kwargs = bound.args[1:], bound.kwargs
        if kwargs:
            raise TypeError(
                f"apply() passes its arguments on by position, and cannot do so for {list(kwargs)}"
            )
        return apply_function(cls, args)

    @classmethod
    def _has(cls, name: str) -> bool:
        return getattr(cls, name) is not getattr(Function, name)

    @classmethod
    def _sets_up_context(cls) -> bool:
        return cls._has("setup_context")

    @classmethod
    def _backward_rule(cls) -> Callable[..., Any]:
        if cls._has("vjp") and cls._has("backward"):
            raise RuntimeError("Implementing both 'backward' and 'vjp' is not allowed.")
        return cls.vjp if cls._has("vjp") else cls.backward

    @staticmethod
    def _root() -> type[Function]:
        return Function


class InplaceFunction(Function):
    """The base of older Functions that took `inplace`. New ones call `ctx.mark_dirty`."""

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace


class _Refusal(Function):
    """Gives its first `count` arguments a history that depends on the rest, and cannot be swept."""

    _runs_without_gradient = False

    @staticmethod
    def forward(ctx: Any, count: int, *values: Any) -> Any:
        return tuple([x.clone() if isinstance(x, Tensor) else x for x in values[:count]])

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise RuntimeError(
            "trying to differentiate twice a function that was marked with @once_differentiable"
        )


def once_differentiable(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a `backward` that cannot be differentiated, so that trying to raises."""

    @functools.wraps(fn)
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        with no_grad():
            result = fn(ctx, *grad_outputs)
        if not is_grad_enabled():
            return result
        results = result if isinstance(result, tuple) else (result,)
        marked = _Refusal.apply(len(results), *results, *grad_outputs, *ctx.saved_tensors)
        return marked if isinstance(result, tuple) else marked[0]

    return backward
