"""What a fit returns."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize

from wengert._core.shapes import Array
from wengert._core.tensor import Tensor
from wengert._ops import tensor
from wengert._support.pytree import leaves, tree_map
from wengert.fit._covariance import Uncertainty
from wengert.fit._flatten import Layout
from wengert.fit._solution import without_derivative
from wengert.fit._solution_tensor import as_solution

# With more parameters, errors cost as much as the fit or more, and wait until they are read.
FEW_PARAMETERS = 100
_ROWS_SHOWN = 30


class Result(optimize.OptimizeResult):  # type: ignore[misc]
    """SciPy's result, with `x` in the structure of the initial parameters, and their errors.

    `stderr` has that structure too (for a module, a dict by name). `x_flat` is the vector that
    SciPy saw, and `names` labels its elements and the rows of `covariance`. `error_method` says how
    the errors were estimated. `eager_reason` says why the function was not compiled, or is None.

    If the problem depends on tensors that are being differentiated, `x` is differentiable. For a
    module, `parameters` holds the solution in that form, by name.
    """

    def __missing__(self, key: str) -> Any:
        self[key] = vars(self).get("_waiting", {})[key]()
        return self[key]

    def __dir__(self) -> list[str]:
        return list({*self, *vars(self).get("_waiting", ())})

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (dict(self),)  # what is waiting holds the user's function

    def __repr__(self) -> str:
        outcome = "converged" if self.success else "did not converge"
        if "cost" in self:
            figure = f"cost = {self.cost:.10g}"
        elif np.ndim(self.fun):
            figure = f"max |fun| = {abs(self.fun).max():.3g}"
        else:
            figure = f"fun = {self.fun:.10g}"
        lines = [f"{self.method} {outcome}: {self.message}", figure]
        columns = [self.names, [f"{value:.8g}" for value in self.x_flat[:_ROWS_SHOWN]]]
        if "stderr" in self:
            errors = itertools.chain(*[each.reshape(-1).tolist() for each in leaves(self.stderr)])
            columns.append([f"+/- {error:.3g}" for error in itertools.islice(errors, _ROWS_SHOWN)])
        widths = [max(map(len, column[:_ROWS_SHOWN])) for column in columns]
        for name, value, *error in zip(*columns, strict=False):
            lines.append("  ".join([name.ljust(widths[0]), value.rjust(widths[1]), *error]))
        if len(self.names) > _ROWS_SHOWN:
            lines.append(f"and {len(self.names) - _ROWS_SHOWN} more")
        return "\n".join(lines)


def finished(
    fields: dict[str, Any],
    layout: Layout,
    x: Array,
    estimate: Callable[[], Uncertainty] | None,
    solution: Tensor | None,
) -> Result:
    """The result at `x`, which `solution` holds with its derivatives, if it has any.

    A module takes its new values last, when nothing can fail any more.
    """
    result = Result(fields, x_flat=x, names=list(layout.names()))

    def error(values: Tensor) -> Tensor:
        if solution is None:
            return values
        refusal = "the stderr and covariance of a fit have no derivative; detach() them"
        return as_solution(without_derivative(values, solution, refusal))

    waiting: dict[str, Callable[[], Any]] = {}
    if estimate is not None:
        waiting["stderr"] = lambda: tree_map(error, layout.structured(estimate().errors()))
        waiting["covariance"] = lambda: error(tensor(estimate().covariance()))
    object.__setattr__(result, "_waiting", waiting)
    if layout.size <= FEW_PARAMETERS:
        try:
            result.update({name: compute() for name, compute in waiting.items()})
            waiting.clear()
        except NotImplementedError:
            pass  # an op has no second derivative, which is an error only if errors are read
    values = tree_map(as_solution, layout.structured(x if solution is None else solution))
    if layout.module is not None:
        result["parameters"] = values
    result["x"] = layout.deliver(values)
    return result
