"""Checking derivatives against finite differences."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from wengert._core.grad_mode import enable_grad
from wengert._core.shapes import Array, may_overlap
from wengert._core.tensor import Tensor
from wengert._ops import stack
from wengert.autograd._engine import grad
from wengert.autograd._gradcheck_probe import (
    Probe,
    as_tuple,
    element_name,
    flat,
    shaped_like,
    width,
)
from wengert.autograd.function import Function
from wengert.func._batching import vmap
from wengert.func._forward import jvp

__all__ = ["GradcheckError", "gradcheck", "gradgradcheck"]

# By the positions of the output and of the input.
_Blocks = dict[tuple[int, int], Array]


class GradcheckError(RuntimeError):
    """A derivative that `gradcheck` or `gradgradcheck` found to be wrong."""


class _Withheld(Function):
    """A copy that passes no gradient back."""

    @staticmethod
    def forward(ctx: Any, y: Tensor) -> Tensor:
        return y.clone()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> None:
        return None


def _columns(
    product: Callable[[Tensor, Array], dict[int, Array]],
    sources: dict[int, Tensor],
    targets: dict[int, Tensor],
) -> _Blocks:
    """The matrices of a linear map, by target and source, from its products with unit vectors."""
    blocks = {}
    for source, x in sources.items():
        for target, y in targets.items():
            blocks[target, source] = np.zeros((width(y), width(x)))
        for number in range(width(x)):
            for target, column in product(x, np.eye(1, width(x), number)[0]).items():
                blocks[target, source][:, number] = column
    return blocks


class _Check:
    def __init__(self, probe: Probe, atol: float, rtol: float, nondet_tol: float) -> None:
        self.probe, self.atol, self.rtol, self.nondet_tol = probe, atol, rtol, nondet_tol
        self._random = np.random.default_rng(0)  # the user's generators stay as they are

    def _direction(self, tensor: Tensor) -> Array:
        """No element is near zero, where it would hide its row or column."""
        size = width(tensor)
        return self._random.uniform(0.5, 1, size) * self._random.choice([-1, 1], size)  # type: ignore[no-any-return]

    def _differs(self, got: Array, wanted: Array, strictness: float = 1) -> Array:
        with np.errstate(all="ignore"):  # NaN differs from everything
            return ~(abs(got - wanted) <= self.atol + self.rtol / strictness * abs(wanted))

    def projections_agree(self, reverse: bool, forward: bool) -> bool:
        """A quick test along random directions. `jacobians` settles its false alarms."""
        probe = self.probe
        seeds = {at: self._direction(y) for at, y in probe.outputs.items()}
        vjps = {at: probe.vjp(y, seeds[at]) for at, y in probe.outputs.items() if reverse}
        for source, x in probe.inputs.items():
            direction = self._direction(x)
            jvps = probe.jvp(x, direction) if forward else {}
            for at, wanted in probe.differences(x, direction).items():
                # One wrong entry is a smaller part of a longer sum.
                strictness = max(width(x), len(wanted), 1)
                if forward and self._differs(jvps[at], wanted, strictness).any():
                    return False
                if reverse:
                    with np.errstate(all="ignore"):
                        sums = vjps[at][source] @ direction, seeds[at] @ wanted
                    if self._differs(*sums, strictness):
                        return False
        return True

    def jacobians(self, reverse: bool, forward: bool) -> None:
        probe = self.probe
        numerical = _columns(probe.differences, probe.inputs, probe.outputs)
        if reverse:
            transposed = _columns(probe.vjp, probe.outputs, probe.inputs)
            blocks = {(at, source): block.T for (source, at), block in transposed.items()}
            self._compare("Jacobian", "reverse", blocks, numerical)
        if forward:
            blocks = _columns(probe.jvp, probe.inputs, probe.outputs)
            self._compare("Jacobian computed with forward mode", "forward", blocks, numerical)

    def _compare(self, subject: str, mode: str, analytical: _Blocks, numerical: _Blocks) -> None:
        for (at, source), got in analytical.items():
            wanted = numerical[at, source]
            wrong = self._differs(got, wanted)
            if not wrong.any():
                continue
            x, y = self.probe.inputs[source], self.probe.outputs[at]
            with np.errstate(all="ignore"):
                errors = np.where(wrong, np.nan_to_num(abs(got - wanted), nan=np.inf), 0)
            row, column = divmod(int(errors.argmax()), got.shape[1])
            hint = (
                ""
                if y.requires_grad
                else " Numerical gradient for function expected to be zero, since the output "
                "does not require grad."
            )
            raise GradcheckError(
                f"{subject} mismatch for output {at} with respect to input {source}: "
                f"{wrong.sum()} of {wrong.size} entries differ. The worst is the derivative of "
                f"{element_name(y, 'output', row)} by {element_name(x, 'input', column)}, where "
                f"{mode} mode gives {got[row, column]:.9g} and finite differences give "
                f"{wanted[row, column]:.9g}.{hint}\nnumerical:\n{wanted}\nanalytical:\n{got}"
            )

    def reverse_is_linear_and_repeatable(self) -> None:
        for at, y in self.probe.outputs.items():
            seed = self._direction(y)
            first, second, of_zeros = (self.probe.vjp(y, each) for each in (seed, seed, 0 * seed))
            for source, gradient in first.items():
                where = f"output {at} with respect to input {source}"
                if not np.allclose(gradient, second[source], 0, self.nondet_tol, equal_nan=True):
                    raise GradcheckError(
                        f"Backward is not reentrant for {where}: two sweeps with one seed differ "
                        f"by more than nondet_tol={self.nondet_tol}"
                    )
                if of_zeros[source].any():
                    raise GradcheckError(
                        f"backward not multiplied by grad_output for {where}: a seed of zeros "
                        "gives a gradient that is not zero"
                    )

    def undefined_gradients(self) -> None:
        for at, y in self.probe.outputs.items():
            for source, gradient in self.probe.vjp(_Withheld.apply(y), self._direction(y)).items():
                if gradient.any():
                    raise GradcheckError(
                        f"Expected a zero or undefined gradient for input {source}, since that of "
                        f"output {at} is undefined"
                    )

    def gradient_dtypes(self) -> None:
        for at, y in self.probe.outputs.items():
            found = self.probe.gradients(y, shaped_like(y, self._direction(y)))
            for (source, x), gradient in zip(self.probe.inputs.items(), found, strict=True):
                if gradient is not None and gradient.dtype is not x.dtype:
                    raise GradcheckError(
                        f"Gradient has dtype mismatch for output {at} with respect to input "
                        f"{source}: {gradient.dtype} for {x.dtype}"
                    )

    def batched_reverse(self) -> None:
        for at, y in self.probe.outputs.items():

            def vjp(seed: Tensor, y: Tensor = y) -> dict[int, Tensor]:
                found = zip(self.probe.inputs, self.probe.gradients(y, seed), strict=True)
                return {source: each for source, each in found if each is not None}

            self._batch_equals_loop(vjp, y, f"gradient of output {at} with respect to input")

    def batched_forward(self) -> None:
        probe = self.probe
        for source, x in probe.inputs.items():

            def of_x(moved: Tensor, x: Tensor = x) -> dict[int, Tensor]:
                results = as_tuple(probe.func(*[moved if a is x else a for a in probe.args]))
                return {at: results[at] for at in probe.outputs}

            def along(tangent: Tensor, x: Tensor = x, func: Any = of_x) -> Any:
                return jvp(func, (x,), (tangent,))[1]

            self._batch_equals_loop(along, x, f"tangent with respect to input {source} of output")

    def _batch_equals_loop(
        self, product: Callable[[Tensor], dict[int, Tensor]], model: Tensor, what: str
    ) -> None:
        vectors = [shaped_like(model, self._direction(model)) for _ in range(2)]
        looped = [product(vector) for vector in vectors]
        try:
            batched = vmap(product)(stack(vectors))
        except RuntimeError as error:
            raise GradcheckError(f"While computing batched gradients, got: {error}") from error
        for position, got in batched.items():
            wanted = stack([each[position] for each in looped])
            if self._differs(flat(got), flat(wanted)).any():
                raise GradcheckError(f"The batched {what} {position} differs from a loop's")


def _check_inputs(inputs: dict[int, Tensor]) -> None:
    if not inputs:
        raise ValueError(
            "gradcheck expects at least one input tensor to require gradient, but none of them "
            "have requires_grad=True."
        )
    for position, x in inputs.items():
        if x.dtype.to_real().itemsize < 8:
            warnings.warn(
                f"Input #{position} requires gradient and is not a double precision floating point "
                "or complex. Rounding will probably fail the check; convert it with .double().",
                stacklevel=4,
            )
        if may_overlap(x._shape, x._strides):
            raise RuntimeError(
                f"Input #{position} has elements that share memory, as with a stride 0, so they "
                "cannot be varied one by one. Pass a .contiguous() copy."
            )


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """Whether `func`'s derivatives at `inputs` match central differences with the step `eps`.

    It varies the inputs that require grad, which should have double precision, and treats a complex
    number as two real ones. A failure raises `GradcheckError`, which names the output, the input
    and the element, or returns False without `raise_exception`.

    `check_backward_ad` and `check_forward_ad` choose the modes, and the `check_batched_` options
    also try each under `vmap`. Two sweeps may differ by `nondet_tol`. `check_undefined_grad` sweeps
    with no gradient for the outputs. `fast_mode` compares along random directions, and builds
    whole Jacobians only if those disagree. `masked` concerns sparse tensors, which wengert lacks.
    """
    if not (check_forward_ad or check_backward_ad):
        raise AssertionError(
            "Expected at least one of check_forward_ad or check_backward_ad to be True"
        )
    if check_batched_grad and not check_backward_ad:
        raise AssertionError("check_batched_grad=True requires check_backward_ad to be True")
    if check_batched_forward_grad and not check_forward_ad:
        raise AssertionError("check_batched_forward_grad=True requires check_forward_ad to be True")
    probe = Probe(func, as_tuple(inputs), eps)
    _check_inputs(probe.inputs)
    probe.evaluate()
    check = _Check(probe, atol, rtol, nondet_tol)
    try:
        if not (fast_mode and check.projections_agree(check_backward_ad, check_forward_ad)):
            check.jacobians(check_backward_ad, check_forward_ad)
        if check_backward_ad:
            check.reverse_is_linear_and_repeatable()
        if check_backward_ad and check_undefined_grad:
            check.undefined_gradients()
        if check_backward_ad and check_grad_dtypes:
            check.gradient_dtypes()
        if check_batched_grad:
            check.batched_reverse()
        if check_batched_forward_grad:
            check.batched_forward()
    except GradcheckError:
        if raise_exception:
            raise
        return False
    return True


def _random_seeds(outputs: list[Tensor], spaced: bool) -> tuple[Tensor, ...]:
    # From the default generator, which thus stays in step with PyTorch's.
    seeds = [y.new_empty(y._shape).uniform_(-1, 1) for y in outputs]
    if spaced:
        seeds = [stack([seed, seed], -1)[..., 0].detach() for seed in seeds]
    return tuple(seed.requires_grad_() for seed in seeds)


@enable_grad()
def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    gen_non_contig_grad_outputs: bool = False,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    fast_mode: bool = False,
    masked: bool = False,
) -> bool:
    """`gradcheck` of the function from `inputs` and the seeds `grad_outputs` to the gradients.

    In a failure, output `i` is the gradient of the `i`th input that requires grad, and the seeds
    are numbered after the inputs. They are random unless given, and then lie apart in memory with
    `gen_non_contig_grad_outputs`. `check_rev_over_rev` and `check_fwd_over_rev` choose the modes.
    """
    args = as_tuple(inputs)

    def tracked(values: Any) -> list[Tensor]:
        return [
            each for each in as_tuple(values) if isinstance(each, Tensor) and each.requires_grad
        ]

    def gradients(*given: Any) -> tuple[Tensor, ...]:
        own, seeds = given[: len(args)], given[len(args) :]
        outputs = tracked(func(*own))
        if not outputs:
            return ()
        return grad(outputs, tracked(own), seeds, create_graph=True, allow_unused=True)

    if grad_outputs is None:
        grad_outputs = _random_seeds(tracked(func(*args)), gen_non_contig_grad_outputs)
    return gradcheck(
        gradients,
        args + as_tuple(grad_outputs),
        eps=eps,
        atol=atol,
        rtol=rtol,
        raise_exception=raise_exception,
        nondet_tol=nondet_tol,
        check_undefined_grad=check_undefined_grad,
        check_grad_dtypes=check_grad_dtypes,
        check_batched_grad=check_batched_grad,
        check_forward_ad=check_fwd_over_rev,
        check_backward_ad=check_rev_over_rev,
        fast_mode=fast_mode,
        masked=masked,
    )
