"""What a fit returns."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from scipy import optimize

from wengert._core.shapes import Array
from wengert._ops import tensor
from wengert._support.pytree import leaves
from wengert.fit._covariance import Uncertainty
from wengert.fit._flatten import Layout

# With more parameters, errors cost as much as the fit or more, and wait until they are read.
FEW_PARAMETERS = 100
_ROWS_SHOWN = 30


class Result(optimize.OptimizeResult):  # type: ignore[misc]
    """SciPy's result, with `x` in the structure of the initial parameters, and their errors.

    `stderr` has that structure too (for a module, a dict by name). `x_flat` is the vector that
    SciPy saw, and `names` labels its elements and the rows of `covariance`. `error_method` says how
    the errors were estimated. `eager_reason` says why the function was not compiled, or is None.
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
        figure = f"cost = {self.cost:.10g}" if "cost" in self else f"fun = {self.fun:.10g}"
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
    fields: dict[str, Any], layout: Layout, x: Array, estimate: Callable[[], Uncertainty]
) -> Result:
    """The result at `x`. A module takes its new values last, when nothing can fail any more."""
    result = Result(fields, x_flat=x, names=list(layout.names()))
    waiting: dict[str, Callable[[], Any]] = {
        "stderr": lambda: layout.structured(estimate().errors()),
        "covariance": lambda: tensor(estimate().covariance()),
    }
    object.__setattr__(result, "_waiting", waiting)
    if layout.size <= FEW_PARAMETERS:
        try:
            result.update({name: compute() for name, compute in waiting.items()})
            waiting.clear()
        except NotImplementedError:
            pass  # an op has no second derivative, which is an error only if errors are read
    result["x"] = layout.deliver(x)
    return result
