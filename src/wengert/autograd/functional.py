"""Jacobians, Hessians and their products with vectors, for functions of tensors.

`inputs` is a tensor or a tuple of them, and so is what `func` returns; results nest likewise. They
have no history unless `create_graph`. Where an output does not depend on an input, the derivative
is zero, or with `strict` an error.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from wengert._core.grad_mode import enable_grad, set_grad_enabled
from wengert._core.tensor import Tensor
from wengert._ops import ones_like, stack, zeros_like
from wengert._support.pytree import tree_map
from wengert.autograd._engine import grad
from wengert.func._jacobians import blocks_by_rows, jacfwd
from wengert.func._reverse import grad as func_grad

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

_Tensors = Tensor | tuple[Tensor, ...]
_Function = Callable[..., Any]
_STRICT = "This is not allowed in strict mode"


def _as_tuple(given: object, what: str, name: str) -> tuple[Tensor, ...]:
    items = given if isinstance(given, tuple) else (given,)
    for item in items:
        if not isinstance(item, Tensor):
            raise TypeError(
                f"The {what} given to {name} must be either a Tensor or a tuple of Tensors, but "
                f"got {type(item).__name__}"
            )
    return items


def _like(model: object, items: Sequence[Any]) -> Any:
    return tuple(items) if isinstance(model, tuple) else items[0]


def _seeds(v: object, models: Sequence[Tensor], name: str, role: str) -> tuple[Tensor, ...]:
    if v is None:
        if len(models) != 1 or models[0].numel() != 1:
            raise RuntimeError(
                f"The vector v can only be None if the function's {role} is a single Tensor with "
                "a single element."
            )
        return (ones_like(models[0]),)
    seeds = _as_tuple(v, "v", name)
    wanted, got = ([list(each.shape) for each in group] for group in (models, seeds))
    if got != wanted:
        raise RuntimeError(
            f"v has invalid size: like the function's {role}, it should hold tensors of shapes "
            f"{wanted}, but has {got}."
        )
    return seeds


class _Evaluation:
    """One call of a function, on inputs whose gradients are kept apart from the caller's."""

    def __init__(
        self, func: _Function, inputs: _Tensors, name: str, create_graph: bool, strict: bool
    ) -> None:
        self.name, self.create_graph, self.strict = name, create_graph, strict
        self.subject = "The output"
        self.inputs = tuple(
            x.view_as(x) if create_graph and x.requires_grad else x.detach().requires_grad_()
            for x in _as_tuple(inputs, "inputs", name)
        )
        self.result = func(*self.inputs)
        self.outputs = _as_tuple(self.result, "outputs of the function", name)
        for position, y in enumerate(self.outputs):
            if strict and not y.requires_grad:
                raise RuntimeError(
                    f"Output {position} of the user-provided function does not require gradients. "
                    f"{_STRICT}."
                )

    def vjp(
        self, outputs: Sequence[Tensor], seeds: Sequence[Tensor | None], create_graph: bool
    ) -> tuple[Tensor, ...]:
        found = _gradients(outputs, self.inputs, seeds, create_graph)
        for position, gradient in enumerate(found if self.strict else ()):
            if gradient is None:
                raise RuntimeError(
                    f"{self.subject} of the user-provided function is independent of input "
                    f"{position}. {_STRICT}."
                )
            if create_graph and not gradient.requires_grad:
                raise RuntimeError(
                    f"The jacobian of the user-provided function with respect to input {position} "
                    f"is independent of the input. {_STRICT} when it is to be differentiated."
                )
        return _or_zeros(found, self.inputs)

    def jvp(self, tangents: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """A pullback is linear in its seeds, so two reverse sweeps do a forward one's work."""
        seeds = [zeros_like(y, requires_grad=y.dtype._differentiable) for y in self.outputs]
        cotangents = self.vjp(self.outputs, seeds, create_graph=True)
        found = _gradients(cotangents, seeds, tangents, self.create_graph)
        for position, tangent in enumerate(found if self.strict else ()):
            if tangent is None:
                raise RuntimeError(
                    f"Output {position} of the user-provided function is independent of the "
                    f"inputs. {_STRICT}."
                )
        return _or_zeros(found, self.outputs)

    def differentiate(self) -> None:
        """From now on, the outputs are the gradient of the function's one number."""
        _require_number(self.result, self.name)
        self.outputs = self.vjp(self.outputs, [None], create_graph=True)
        self.subject = "The jacobian"

    def blocks(self, vectorize: bool) -> list[Sequence[Tensor]]:
        """The Jacobian, by output and then by input."""
        if vectorize or not all(y.numel() for y in self.outputs):
            return blocks_by_rows(
                lambda seeds: self.vjp(self.outputs, seeds, self.create_graph), self.outputs
            )
        blocks: list[Sequence[Tensor]] = []
        for y in self.outputs:
            rows = [self.vjp([element], [None], self.create_graph) for element in y.reshape(-1)]
            by_input = zip(self.inputs, zip(*rows, strict=True), strict=True)
            blocks.append([stack(each).reshape(y.shape + x.shape) for x, each in by_input])
        return blocks

    def finished(self, results: Any) -> Any:
        return results if self.create_graph else tree_map(Tensor.detach, results)


def _gradients(
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor],
    seeds: Sequence[Tensor | None],
    create_graph: bool,
) -> list[Tensor | None]:
    """As `grad`, but None wherever there is no history to follow."""
    live = [(y, seed) for y, seed in zip(outputs, seeds, strict=True) if y.requires_grad]
    wanted = [x for x in inputs if x.requires_grad]
    if not live or not wanted:
        return [None] * len(inputs)
    roots, weights = zip(*live, strict=True)
    found = iter(grad(roots, wanted, weights, True, create_graph, allow_unused=True))
    return [next(found) if x.requires_grad else None for x in inputs]


def _or_zeros(found: Sequence[Tensor | None], models: Sequence[Tensor]) -> tuple[Tensor, ...]:
    pairs = zip(found, models, strict=True)
    return tuple(zeros_like(model) if each is None else each for each, model in pairs)


def _require_number(result: object, name: str) -> None:
    if not isinstance(result, Tensor):
        raise RuntimeError(f"The function given to {name} should return a single Tensor")
    if result.numel() != 1:
        raise RuntimeError(
            f"The Tensor returned by the function given to {name} should contain a single "
            f"element, but has shape {list(result.shape)}"
        )


def _goes_forward(strategy: str, vectorize: bool, strict: bool) -> bool:
    if strategy not in ("forward-mode", "reverse-mode"):
        raise AssertionError(
            f'Expected strategy to be either "forward-mode" or "reverse-mode", not {strategy!r}'
        )
    if strict and vectorize:
        raise RuntimeError("`strict=True` and `vectorize=True` are not supported together")
    if strategy == "forward-mode" and not vectorize:
        raise NotImplementedError('"forward-mode" is only implemented for `vectorize=True`')
    return strategy == "forward-mode"


def _forward_jacobian(func: _Function, inputs: _Tensors, name: str, create_graph: bool) -> Any:
    _as_tuple(inputs, "inputs", name)  # before `jacfwd`, which would take a list

    def checked(given: _Tensors) -> Any:
        result = func(*_as_tuple(given, "inputs", name))
        _as_tuple(result, "outputs of the function", name)
        return result

    with set_grad_enabled(bool(create_graph)):
        return jacfwd(checked)(inputs)


@enable_grad()
def jacobian(
    func: _Function,
    inputs: _Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """The derivative of each output by each input: `result[i][j]` has the dims of both, in order.

    It takes a reverse sweep for each element of the outputs; `vectorize` runs them as one batch.
    Then `strategy` may be "forward-mode", which takes one for each element of the inputs.
    """
    if _goes_forward(strategy, vectorize, strict):
        return _forward_jacobian(func, inputs, "jacobian", create_graph)
    call = _Evaluation(func, inputs, "jacobian", create_graph, strict)
    return call.finished(_like(call.result, [_like(inputs, row) for row in call.blocks(vectorize)]))


@enable_grad()
def hessian(
    func: _Function,
    inputs: _Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The second derivatives of a function that returns one number, by inputs `i` and `j`.

    This is the `jacobian` of the gradient, and the other arguments are that function's.
    """
    if _goes_forward(outer_jacobian_strategy, vectorize, strict):
        return _forward_jacobian(_gradient_of(func, inputs), inputs, "hessian", create_graph)
    call = _Evaluation(func, inputs, "hessian", create_graph, strict)
    call.differentiate()
    return call.finished(_like(inputs, [_like(inputs, row) for row in call.blocks(vectorize)]))


def _gradient_of(func: _Function, inputs: _Tensors) -> _Function:
    def number(given: tuple[Tensor, ...]) -> Tensor:
        result: Tensor = func(*given)
        _require_number(result, "hessian")
        return result.reshape(())

    return lambda *given: _like(inputs, func_grad(number)(given))


@enable_grad()
def vjp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """What `func` returns, and `v` times its Jacobian. `v` is shaped like the outputs."""
    call = _Evaluation(func, inputs, "vjp", create_graph, strict)
    product = call.vjp(call.outputs, _seeds(v, call.outputs, "vjp", "output"), create_graph)
    return call.finished(call.result), call.finished(_like(inputs, product))


@enable_grad()
def jvp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """What `func` returns, and its Jacobian times `v`, which is shaped like the inputs.

    It uses reverse mode twice, so `func` needs no forward rules. `wengert.func.jvp` is faster.
    """
    call = _Evaluation(func, inputs, "jvp", create_graph, strict)
    product = call.jvp(_seeds(v, call.inputs, "jvp", "input"))
    return call.finished(call.result), call.finished(_like(call.result, product))


@enable_grad()
def vhp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The one number that `func` returns, and `v` times its Hessian. `v` is like the inputs."""
    call = _Evaluation(func, inputs, "vhp", create_graph, strict)
    call.differentiate()
    product = call.vjp(call.outputs, _seeds(v, call.inputs, "vhp", "input"), create_graph)
    return call.finished(call.result), call.finished(_like(inputs, product))


@enable_grad()
def hvp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """As `vhp`, but the Hessian times `v`. Where it is symmetric, `vhp` gives the same sooner."""
    call = _Evaluation(func, inputs, "hvp", create_graph, strict)
    call.differentiate()
    product = call.jvp(_seeds(v, call.inputs, "hvp", "input"))
    return call.finished(call.result), call.finished(_like(inputs, product))
