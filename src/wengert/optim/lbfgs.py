"""Limited-memory BFGS (Nocedal, 1980)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from wengert._core.grad_mode import enable_grad, no_grad
from wengert._core.recorder import cannot_replay
from wengert._core.tensor import Tensor
from wengert._ops import cat, view_as_real, zeros_like
from wengert.optim._line_search import Trial, WolfeSearch
from wengert.optim._options import check_group, require_numbers
from wengert.optim.optimizer import Optimizer, Parameters

__all__ = ["LBFGS"]

# A pair with less curvature than this would spoil the estimate of the Hessian.
_LEAST_CURVATURE = 1e-10


def _as_real(x: Tensor) -> Tensor:
    return view_as_real(x) if x.is_complex() else x


class LBFGS(Optimizer):
    """A quasi-Newton method. Each `step(closure)` runs up to `max_iter` iterations.

    `closure` clears the gradients, computes the loss, calls `backward()` and returns the loss.
    With `line_search_fn="strong_wolfe"`, `lr` is only the first step length that is tried.
    """

    def __init__(
        self,
        params: Parameters,
        lr: float | Tensor = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        require_numbers(lr=lr, max_iter=max_iter)
        if not lr >= 0:
            raise ValueError(f"Invalid learning rate: {lr}")
        options: dict[str, Any] = {"lr": lr, "max_iter": max_iter}
        options["max_eval"] = max_iter * 5 // 4 if max_eval is None else max_eval
        options |= {"tolerance_grad": tolerance_grad, "tolerance_change": tolerance_change}
        options |= {"history_size": history_size, "line_search_fn": line_search_fn}
        super().__init__(params, options)
        if len(self.param_groups) != 1:
            raise ValueError("LBFGS doesn't support per-parameter options (parameter groups)")
        check_group(self.param_groups[0])

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Iterate until a limit or a tolerance is reached. Returns the closure's first loss."""
        cannot_replay("it takes a step of LBFGS", "Compile the closure instead")
        options = self.param_groups[0]
        if closure is None:
            raise TypeError("LBFGS.step() needs a closure that computes the loss and its gradient")
        require_numbers(lr=options["lr"], max_eval=options["max_eval"])
        if options["line_search_fn"] not in (None, "strong_wolfe"):
            raise RuntimeError("only 'strong_wolfe' is supported as line_search_fn")
        with no_grad():
            return _Run(closure, options, self.state[options["params"][0]]).iterate()


class _Run:
    """One call of `step`. The state has PyTorch's keys, so that checkpoints cross."""

    def __init__(
        self, closure: Callable[[], Any], options: dict[str, Any], state: dict[str, Any]
    ) -> None:
        self._closure, self._options, self._state = closure, options, state
        self._parameters: list[Tensor] = options["params"]
        self._evaluations_left = options["max_eval"]
        for name in ("func_evals", "n_iter"):
            state.setdefault(name, 0)

    def _evaluate(self) -> tuple[Any, Tensor]:
        with enable_grad():
            loss = self._closure()
        self._evaluations_left -= 1
        self._state["func_evals"] += 1
        gradients = [zeros_like(p) if p.grad is None else p.grad for p in self._parameters]
        return loss, cat([_as_real(each).reshape(-1) for each in gradients])

    def _move(self, direction: Tensor, length: float) -> None:
        targets = [_as_real(parameter) for parameter in self._parameters]
        for target, part in zip(
            targets, direction.split([t.numel() for t in targets]), strict=True
        ):
            target.add_(part.view(target.shape), alpha=length)

    def _learn(self, gradient: Tensor) -> None:
        state = self._state
        change, step = gradient - state["prev_flat_grad"], state["d"] * state["t"]
        curvature = change.dot(step)
        if curvature > _LEAST_CURVATURE:
            for name, newest in (("old_dirs", change), ("old_stps", step), ("ro", 1 / curvature)):
                state[name] = [*state[name], newest][-self._options["history_size"] :]
            state["H_diag"] = curvature / change.dot(change)

    def _descent(self, gradient: Tensor) -> Tensor:
        """Minus the gradient, times the estimate of the inverse Hessian."""
        direction, state, shares = -gradient, self._state, []
        history = list(zip(state["old_dirs"], state["old_stps"], state["ro"], strict=True))
        for change, step, inverse_curvature in reversed(history):
            shares.append(step.dot(direction) * inverse_curvature)
            direction = direction - shares[-1] * change
        direction = direction * state["H_diag"]
        for change, step, inverse_curvature in history:
            direction = (
                direction + (shares.pop() - change.dot(direction) * inverse_curvature) * step
            )
        return direction  # type: ignore[no-any-return]

    def _search(self, start: Trial, direction: Tensor, length: float) -> Trial:
        origin = [parameter.clone() for parameter in self._parameters]

        def attempt(step: float) -> Trial:
            self._move(direction, step)
            try:
                loss, gradient = self._evaluate()
            finally:
                for parameter, values in zip(self._parameters, origin, strict=True):
                    parameter.copy_(values)
            return Trial(step, float(loss), float(gradient.dot(direction)), gradient)

        reach = float(direction.abs().max())
        return WolfeSearch(attempt, start, reach, self._evaluations_left).run(length)

    def iterate(self) -> Any:
        options, state = self._options, self._state
        first, gradient = self._evaluate()
        loss, tolerance = float(first), options["tolerance_change"]
        for remaining in reversed(range(options["max_iter"])):
            if gradient.abs().max() <= options["tolerance_grad"]:
                break
            length = float(options["lr"])
            if state["n_iter"]:
                self._learn(gradient)
            else:
                state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
                length *= min(1.0, 1 / float(gradient.abs().sum()))
            direction = self._descent(gradient)
            state["n_iter"] += 1
            state.update(d=direction, t=length, prev_flat_grad=gradient, prev_loss=loss)
            slope = float(gradient.dot(direction))
            if slope > -tolerance:
                break
            if options["line_search_fn"]:
                found = self._search(Trial(0, loss, slope, gradient), direction, length)
                state["t"], loss, _, gradient = found
            self._move(direction, state["t"])
            if remaining and not options["line_search_fn"]:
                latest, gradient = self._evaluate()
                loss = float(latest)
            has_stalled = (direction * state["t"]).abs().max() <= tolerance
            if (
                self._evaluations_left <= 0
                or has_stalled
                or abs(loss - state["prev_loss"]) < tolerance
            ):
                break
        return first
