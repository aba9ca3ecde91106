"""Whole Jacobians and Hessians: one sweep per row or column, all in one batch."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from wengert._core.tensor import Tensor
from wengert._ops import arange, stack
from wengert._support.pytree import leaves, tree_map, with_leaves
from wengert.func._batching import check_chunk_size, check_randomness, vmap
from wengert.func._boundary import ArgNums, differentiable, with_chosen
from wengert.func._forward import jvp
from wengert.func._reverse import require_inexact_outputs, with_pullback


def _spans(tensors: Sequence[Tensor]) -> list[tuple[int, int]]:
    """Where each tensor's elements start and stop, when all are numbered in a row."""
    return list(itertools.pairwise([0, *itertools.accumulate(x._numel for x in tensors)]))


def _unit(tree: Any, number: Tensor) -> Any:
    """A tree like this one, of zeros but for a 1 at the element with that number."""
    tensors = leaves(tree)
    parts = [
        (arange(*span).reshape(x._shape) == number).to(x.dtype)
        for x, span in zip(tensors, _spans(tensors), strict=True)
    ]
    return with_leaves(tree, parts)


def _numbers(tree: Any) -> Tensor:
    return arange(sum(x._numel for x in leaves(tree)))


def _require_real(tree: Any, name: str, role: str) -> None:
    if any(isinstance(x, Tensor) and x.dtype.is_complex for x in leaves(tree)):
        raise RuntimeError(
            f"{name}: Expected all {role} to be real but received complex tensor. Use "
            "view_as_real() to treat its two parts as separate numbers."
        )


def blocks_by_rows(
    pullback: Callable[[Any], Any], output: Any, chunk_size: int | None = None
) -> list[Any]:
    """For each tensor of `output`, the `pullback` of the unit seed of each of its elements."""

    def row(number: Tensor) -> Any:
        return pullback(_unit(output, number))

    numbers = _numbers(output)
    if chunk_size == 1 and len(numbers):  # a plain loop also suits rules that cannot be batched
        rows = tree_map(lambda *each: stack(each), *map(row, numbers))
    else:
        rows = vmap(row, chunk_size=chunk_size)(numbers)

    def block(y: Tensor, span: tuple[int, int]) -> Any:
        return tree_map(lambda all: all[slice(*span)].reshape(y._shape + all._shape[1:]), rows)

    return list(map(block, leaves(output), _spans(leaves(output))))


def jacrev(
    func: Callable[..., Any],
    argnums: ArgNums = 0,
    *,
    has_aux: bool = False,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """The function that gives `func`'s Jacobian for the arguments at `argnums`, in reverse mode.

    In place of each output stands a tree like those arguments, of tensors with the output's dims
    and then the argument's. The cost grows with the size of the outputs; `chunk_size` limits how
    many rows are computed together. With `has_aux`, `func` returns `(output, aux)`, and the new
    function `(jacobian, aux)`.
    """
    check_chunk_size(chunk_size, "jacrev")

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        of_chosen, chosen = with_chosen(func, argnums, args, kwargs)
        _require_real(chosen, "jacrev", "inputs")
        output, pullback, aux = with_pullback(of_chosen, (chosen,), has_aux, "jacrev")
        require_inexact_outputs(output, "jacrev")
        _require_real(output, "jacrev", "outputs")
        blocks = blocks_by_rows(lambda seeds: pullback(seeds)[0], output, chunk_size)
        return (with_leaves(output, blocks), aux) if has_aux else with_leaves(output, blocks)

    return differentiated


def jacfwd(
    func: Callable[..., Any],
    argnums: ArgNums = 0,
    has_aux: bool = False,
    *,
    randomness: str = "error",
) -> Callable[..., Any]:
    """As `jacrev`, but in forward mode, whose cost grows with the size of the arguments.

    `func` runs under `vmap`, so if it draws random numbers, `randomness` must say how.
    """
    check_randomness(randomness)

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        of_chosen, chosen = with_chosen(func, argnums, args, kwargs)
        inputs = [differentiable(x, "jacfwd") for x in leaves(chosen)]
        _require_real(inputs, "jacfwd", "inputs")

        def column(number: Tensor) -> tuple[Any, Any]:
            results = jvp(of_chosen, (chosen,), (_unit(chosen, number),), has_aux=has_aux)
            return results[1], results[2:]

        def blocks(all: Tensor) -> Any:
            parts = [
                all[..., slice(*span)].reshape(all._shape[:-1] + x._shape)
                for x, span in zip(inputs, _spans(inputs), strict=True)
            ]
            return with_leaves(chosen, parts)

        aux_dim = 0 if randomness == "different" else None
        columns, aux = vmap(column, 0, (-1, aux_dim), randomness)(_numbers(inputs))
        _require_real(columns, "jacfwd", "outputs")
        if aux_dim is not None:
            aux = tree_map(lambda each: each[0], aux)
        jacobian = tree_map(blocks, columns)
        return (jacobian, *aux) if has_aux else jacobian

    return differentiated


def hessian(func: Callable[..., Any], argnums: ArgNums = 0) -> Callable[..., Any]:
    """The function that gives `func`'s second derivatives: `jacfwd` of `jacrev`."""
    return jacfwd(jacrev(func, argnums), argnums)
