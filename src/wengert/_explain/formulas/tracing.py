"""The formula of a local derivative, got by observing the engine's rule as it runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from wengert._core.observers import Observer
from wengert._core.op import Op
from wengert._core.shapes import Array
from wengert._core.state import quiet
from wengert._core.sweep import Sweep
from wengert._core.tensor import Tensor, wrap
from wengert._core.writes import base_of
from wengert._explain.analysis.rules import Recipe, as_tensor, isolated, random_vector
from wengert._explain.capture.tape import Entry
from wengert._explain.definitions import DEFINITIONS
from wengert._explain.formulas import algebra, primitives, tensors
from wengert._explain.formulas.algebra import ONE, ZERO, Expr
from wengert._explain.text.numbers import as_array
from wengert._prims.pointwise import arithmetic
from wengert._prims.shape import copies

GRADIENT = "grad"
_LONGEST = 40  # parts of an expression
# Up to this length, a result is spelled out in its inputs: 1/(2√x), and not 1/(2y).
_SHORT = 18


class Formula(NamedTuple):
    expression: Expr
    is_branch: bool  # whether it holds only where the rule's choices go as they did


class _FormulaObserver(Observer):
    """Knows an expression, or None, for each array that the rules read or compute."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Array, Expr | None]] = {}
        self.chose_branch = False

    def note(self, memory: Any, expression: Expr | None) -> None:
        if isinstance(memory, np.ndarray):
            self._known[id(memory)] = memory, expression  # kept alive, so that the id stays its own

    def expression(self, value: Any) -> Expr | None:
        memory = as_array(value)
        if id(memory) in self._known:
            return self._known[id(memory)][1]
        if not memory.size or memory.dtype.kind == "c" or (memory != memory.flat[0]).any():
            return None
        precision = np.finfo(np.float64 if memory.dtype.kind != "f" else memory.dtype).eps
        return algebra.constant(float(memory.flat[0]), min(float(precision), 2e-7))

    def computed(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
        found = self.applied(op.primitive, args, params, out._memory())
        self.note(out._memory(), found if found and found.length <= 2 * _LONGEST else None)

    def wrote(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...]) -> None:
        target, base = args[0]._memory(), base_of(args[0])._memory()
        # The rule of `x[None]` writes into all of a new gradient.
        is_whole = op.overwrites and target.size == base.size
        written = self.expression(args[1]) if is_whole else None
        self.note(target, written)
        self.note(
            base, written and tensors.reshape(tensors.reshape(written, target.shape), base.shape)
        )

    def created(self, tensor: Tensor, borrowed: bool) -> None:
        self.note(tensor._memory(), None)  # perhaps from NumPy code that nobody observes

    def applied(
        self, op: Op, args: Sequence[Any], params: Sequence[Any], out: Array
    ) -> Expr | None:
        if op is copies.full:
            return algebra.constant(params[1]) if isinstance(params[1], (int, float)) else None
        if op in DEFINITIONS and not primitives.has_name(op):
            return self.expression(DEFINITIONS[op](*args, *params))
        operands = [self.expression(arg) for arg in args]
        arrays = [as_array(arg) for arg in args]
        if op in (arithmetic.where, arithmetic.keep):
            mask, *branches = operands if op is arithmetic.where else [*operands[::-1], ZERO]
            chosen = arrays[op is arithmetic.keep]
            # A mask such as [x > 0] says more about a tensor than the one branch that it takes.
            is_telling = op is arithmetic.keep and chosen.size > 1 and mask is not None
            if not is_telling and (chosen.all() or not chosen.any()):
                return self._branch(branches[not chosen.all()])
        if op is arithmetic.maximum and not arrays[1].ndim and (arrays[0] > arrays[1]).all():
            return self._branch(operands[0])  # a floor that is not reached
        if op is arithmetic.eq and operands[0] and _counts_classes(*arrays):
            return primitives.onehot(operands[0], out)
        known = [operand for operand in operands if operand is not None]
        found = None
        if len(known) == len(operands):
            found = primitives.applied(op, known, tuple(params), [x.shape for x in arrays], out)
        is_mask = out.dtype.kind == "b" and (out.all() or not out.any())
        if is_mask and (found is None or _is_guard(found)):
            return self._branch(ONE if out.all() else ZERO)
        return found

    def _branch(self, chosen: Expr | None) -> Expr | None:
        self.chose_branch = True
        return chosen


def _is_guard(mask: Expr) -> bool:
    """Whether a mask only sets a special case apart, such as a divisor of 0."""
    is_tiny = any(arg.is_number and 0 < abs(arg.detail) < 1e-30 for arg in mask.args)
    return mask.head in ("==", "!=", "|") or mask.is_constant or is_tiny


def _counts_classes(labels: Array, classes: Array) -> bool:
    is_range = classes.dtype.kind == "i" and np.array_equal(classes, np.arange(classes.size))
    return is_range and labels.shape[-1:] == (1,)


def formula(
    recipe: Recipe,
    number: int,
    naming: Callable[[Entry], str | None],
    constants: Mapping[int, str],
    with_gradient: bool,
) -> Formula | None:
    """What the rules make of a gradient on its way to an operand, if that is short.

    The gradient is 1, or `with_gradient` a tensor of that name. `constants` has the names of
    arrays by their id. The formula is checked against the rules' numbers, and dropped if rounding
    or a NaN sets them apart.
    """
    if recipe.is_gone:
        return None
    result = recipe.result
    vector = random_vector(result) if with_gradient else np.ones(result.shape, result.dtype)
    seed = algebra.name(GRADIENT, vector) if with_gradient else ONE

    def traced(spells_result: bool) -> Formula | None:
        observer = _FormulaObserver()
        root, leaves = recipe.graph
        with isolated(), observer:
            _Names(observer, naming, constants).note_step(recipe, spells_result)
            observer.note(vector, seed)
            found = Sweep([root], {leaves[number]}).run([wrap(vector)], on_tensors=True)
        if not found:
            return Formula(ZERO, is_branch=False)
        gradient = found[leaves[number]]
        expression = observer.expression(gradient)
        if with_gradient and all(entry.op and entry.op.moves_elements for entry in recipe.entries):
            expression = primitives.selection(seed, gradient._memory()) or expression
        if expression is None or not _is_readable(expression := tensors.trimmed(expression)):
            return None
        is_true = _agree(expression.value, gradient._memory())
        return Formula(expression, observer.chose_branch) if is_true else None

    spelled = quiet().run(traced, True)
    if spelled is not None and spelled.expression.length <= _SHORT:
        return spelled
    found = filter(None, [spelled, quiet().run(traced, False)])
    return min(found, key=lambda each: each.expression.length, default=None)


def _is_readable(x: Expr) -> bool:
    """It is short, and calls no method of a number, as `2.expand(3)` would."""
    shaped = (part.args[0] for part in x.parts() if part.head in ("expand", "reshape"))
    return x.length <= _LONGEST and not any(each.is_constant for each in shaped)


def _agree(got: Array, wanted: Array) -> bool:
    if got.ndim > wanted.ndim:
        return False
    if any(n not in (1, m) for n, m in zip(got.shape[::-1], wanted.shape[::-1], strict=False)):
        return False
    tolerance = float(np.finfo(wanted.dtype).eps) ** 0.4
    scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    return np.allclose(got, wanted, tolerance, tolerance * scale, equal_nan=True)


class _Names:
    """Tells an observer what the values are that a step's rules have saved."""

    def __init__(
        self,
        observer: _FormulaObserver,
        naming: Callable[[Entry], str | None],
        constants: Mapping[int, str],
    ) -> None:
        self._observer, self._naming, self._constants = observer, naming, constants
        self._found: dict[Entry, Expr | None] = {}

    def note_step(self, recipe: Recipe, spells_result: bool) -> None:
        for entry in recipe.entries:
            self._found[entry] = self._spelled(entry)
        result = recipe.result
        if not spells_result or self._found[result] is None:
            self._found[result] = self._named(result)
        for entry in recipe.entries:
            self._note_inputs(entry)
        for entry, expression in self._found.items():
            if entry in recipe.entries or expression is not None:
                self._observer.note(entry.value, expression)

    def _named(self, entry: Entry) -> Expr | None:
        name = self._naming(entry)
        return None if name is None or entry.value is None else algebra.name(name, entry.value)

    def _of(self, entry: Entry) -> Expr | None:
        if entry not in self._found:
            self._found[entry] = self._named(entry)
        return self._found[entry]

    def _spelled(self, entry: Entry, depth: int = 0) -> Expr | None:
        self._note_inputs(entry, depth)
        if entry.op is None or entry.value is None or not entry.complete:
            return None
        args = [*map(as_tensor, entry.saved[:-1])]
        found = self._observer.applied(entry.op.primitive, args, entry.params, entry.value)
        return found if found and found.length <= _LONGEST else None

    def _note_inputs(self, entry: Entry, depth: int = 0) -> None:
        if entry.op is None or entry.op.vjp_all is not None:
            for operand in filter(None, entry.sources):
                self._observer.note(operand.value, self._of(operand))
            return
        detached = dict(enumerate(entry.detached))
        for position, (source, value) in enumerate(zip(entry.sources, entry.saved, strict=False)):
            if source is not None:
                self._observer.note(value, self._of(source))
            elif id(value) in self._constants:
                self._observer.note(value, algebra.name(self._constants[id(value)], value))
            elif (origin := detached.get(position)) is not None:
                self._observer.note(value, self._spelled(origin, depth + 1) if depth < 4 else None)
