"""A computation that may be thrown away, as a solver's step is, and is then not differentiated."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from wengert._control_flow.program import Program, variables_in
from wengert._control_flow.staging import Stage
from wengert._core.state import thread
from wengert._core.tensor import Tensor
from wengert._support.pytree import leaves, tree_map, with_leaves


def attempt(
    compute: Callable[[], tuple[Tensor, Any, Tensor]], otherwise: Any
) -> tuple[Any, Tensor]:
    """`compute()` gives a verdict, a result and a note. This gives the result, or `otherwise` if
    the verdict is false, and the note.

    To select with `where` would not do: a result that is rejected because it has overflowed would
    turn its gradient of zero into NaN. So a staged body computes it a second time, from inputs that
    pass on a gradient only if the verdict is true. The backend merges the two.
    """
    stage = thread.stage
    if not isinstance(stage, Stage):
        is_valid, result, note = compute()
        return result if is_valid else otherwise, note
    start = len(stage.instructions)
    is_valid, result, note = compute()
    outputs = [*stage.variables_of(leaves(result))]
    instructions = stage.instructions[start:]
    made = {variable for each in instructions for variable in variables_in(each.results)}
    read = [*[variable for each in instructions for variable in each.reads()], *outputs]
    inputs = [variable for variable in dict.fromkeys(read) if variable not in made]
    gated = [
        x.where(is_valid, x.detach()) if x.dtype._differentiable else x
        for x in map(stage.wrap, inputs)
    ]
    again = with_leaves(result, Program(inputs, instructions, outputs).run(gated))
    return tree_map(lambda new, old: new.where(is_valid, old), again, otherwise), note
