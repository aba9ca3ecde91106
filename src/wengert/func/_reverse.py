"""Reverse mode as a transform."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from wengert._core.grad_mode import is_grad_enabled
from wengert._core.levels import GraphLevel
from wengert._core.node import edge_of
from wengert._core.sweep import Sweep
from wengert._core.tensor import Tensor, as_leaf
from wengert._ops.tensors.creation import ones_like, zeros_like
from wengert._support.pytree import leaves, tree_map
from wengert.func._boundary import (
    ArgNums,
    differentiable,
    paired,
    split_result,
    unwrapped,
    with_chosen,
)


def with_pullback(
    func: Callable[..., Any], primals: tuple[Any, ...], has_aux: bool, name: str
) -> tuple[Any, Callable[..., Any], Any]:
    level = GraphLevel()

    def leaf(primal: object) -> Tensor:
        return as_leaf(level.wrap(differentiable(primal, name)))

    inputs = tree_map(leaf, primals)
    with level.entered():
        tracked, aux = split_result(func(*inputs), has_aux, name)
        edges = [edge_of(y) if y._level is level else None for y in leaves(tracked)]
        output, aux = unwrapped(level, tracked), unwrapped(level, aux)

    # The level is over, so the rules run on the levels below, which record them if they need to.
    def pullback(
        cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None
    ) -> Any:
        pairs = zip(edges, paired(output, cotangents, name, "cotangent"), strict=True)
        live = [(edge, seed) for edge, (_, seed) in pairs if edge is not None]
        sweep = Sweep([edge for edge, _ in live], set(leaves(inputs)))
        record = is_grad_enabled() if create_graph is None else create_graph
        given = [seed for _, seed in live]
        found = sweep.run(given, retain_graph=retain_graph, create_graph=record, on_tensors=True)
        return tree_map(lambda x: found[x].clone() if x in found else zeros_like(x._data), inputs)

    return output, pullback, aux


def vjp(func: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, and a function from seeds for that output to the primals' gradients.

    With `has_aux`, `func` returns `(output, aux)`, and `aux` comes back as a third result.
    """
    results = with_pullback(func, primals, has_aux, "vjp")
    require_inexact_outputs(results[0], "vjp")
    return results if has_aux else results[:2]


def require_inexact_outputs(output: Any, name: str) -> None:
    for tensor in leaves(output):
        if not tensor.dtype._differentiable:
            raise RuntimeError(
                f"{name}: All outputs must be floating-point or complex Tensors, but one is "
                f"{tensor.dtype}. Return it as an auxiliary value, with has_aux=True."
            )


def grad_and_value(
    func: Callable[..., Any], argnums: ArgNums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """As `grad`, but the new function returns `(gradient, what func returns)`."""

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        of_chosen, chosen = with_chosen(func, argnums, args, kwargs)
        value, pullback, aux = with_pullback(of_chosen, (chosen,), has_aux, "grad")
        if not isinstance(value, Tensor) or value.ndim:
            got = (
                f"shape {list(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
            )
            raise RuntimeError(
                f"grad: Expected the function to return a scalar Tensor, but got {got}. Reduce "
                "it with .sum(), or use vjp; to return more, pass has_aux=True."
            )
        if value.dtype.is_complex:
            raise RuntimeError(
                "grad can be implicitly created only for real scalar outputs, but got "
                f"{value.dtype}. Return its .real or .abs(), or use vjp."
            )
        (gradient,) = pullback(ones_like(value), retain_graph=False)
        return gradient, ((value, aux) if has_aux else value)

    return differentiated


def grad(
    func: Callable[..., Any], argnums: ArgNums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """The function that gives the gradient of the scalar `func` for the arguments at `argnums`.

    With `has_aux`, `func` returns `(scalar, aux)`, and the new function `(gradient, aux)`.
    """
    with_value = grad_and_value(func, argnums, has_aux)

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        gradient, value = with_value(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return differentiated
