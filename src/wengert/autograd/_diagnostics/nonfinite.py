"""Finding the op, line and element at which NaN or inf first arose."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np

from wengert._core.engine_ops import SparseCotangent
from wengert._core.node import Node
from wengert._core.observers import Observer
from wengert._core.op import Op
from wengert._core.shapes import Array
from wengert._core.source_location import Site, SourceLine, cite, depth_of_user, user_site
from wengert._core.state import thread
from wengert._core.tensor import Tensor, Version
from wengert._prims.families import Elementwise
from wengert._prims.pointwise import arithmetic
from wengert._prims.shape import copies

_SELECTIONS = (arithmetic.where, arithmetic.keep)
_SAFE_FORM = """\
`where` passes a gradient of 0 to the branch that it does not select, and 0 times inf or NaN is NaN.
Give that branch a harmless input too:
      safe = wengert.where(condition, x, 1.0)
      y = wengert.where(condition, f(safe), other)"""


class Anomaly(NamedTuple):
    """Where NaN or inf arose: in an op's value, or with `in_gradient` in its derivative."""

    op: str
    site: Site | SourceLine
    element: tuple[int, ...]
    in_gradient: bool
    message: str

    def __str__(self) -> str:
        return self.message


class _Origin(NamedTuple):
    anomaly: Anomaly
    has_nan: bool
    computed: bool  # and not handed in, as a mask of -inf is


class AnomalyFinder(Observer):
    """With `strict`, a NaN gradient raises.

    The ops that one call of the user's runs count as one: what they mask again is no anomaly.
    """

    def __init__(self, strict: bool) -> None:
        self._strict = strict
        # Typed formulas have no line of Python: the one being computed, and that of each node.
        self.source: SourceLine | None = None
        self.sources: dict[Any, SourceLine] = {}
        self._sweeps = 0  # in progress; their ops are the rules', not the user's
        self._origins: dict[Version, _Origin] = {}
        self._last: tuple[Site | SourceLine, _Origin | None] | None = None
        self._first_value: Anomaly | None = None
        self._first_gradient: Anomaly | None = None
        self._warned = False
        # In a sweep, by edge: where its NaN arose, and the `where` that masks some of its gradient.
        self._spoiled: dict[Any, Anomaly] = {}
        self._masked: dict[Any, Node] = {}
        self._infinite: Anomaly | None = None

    def first(self) -> Anomaly | None:
        """The first NaN gradient; failing that, the first NaN or inf that a line computed."""
        self._end_call()
        return self._first_gradient or self._first_value or self._infinite

    def _end_call(self) -> None:
        origin = self._last and self._last[1]
        if origin and origin.computed and self._first_value is None:
            self._first_value = origin.anomaly

    def finished(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
        if self._sweeps:
            return
        site = self.source or user_site()
        if self._last is not None and self._last[0] != site:
            self._end_call()
        origin = None
        if _first_where(out._memory(), _is_not_finite) is not None:
            origin = self._origin(op, args[1:] if out is args[0] else args, out, site)
            self._origins[out._versioned()] = origin
        if not thread.tangents_muted:  # a call's result is its value, and not its tangent
            self._last = site, origin

    def _origin(
        self, op: Op, args: tuple[Any, ...], out: Tensor, site: Site | SourceLine
    ) -> _Origin:
        values = out._memory()
        nan_at = _first_where(values, np.isnan)
        has_nan = nan_at is not None
        earlier = self._origin_among(args)
        if earlier is not None and (earlier.has_nan or not has_nan):
            return earlier
        index = nan_at if nan_at is not None else _first_where(values, _is_not_finite)
        assert index is not None
        arrays = [np.asarray(_memory_of(arg)) for arg in args]
        test = np.isnan if has_nan else _is_not_finite
        in_an_input = any(_first_where(a, test) is not None for a in arrays)
        handed_in = in_an_input or op.primitive is copies.full
        what = f"{_number(values[index])}{_element(index)}"
        if handed_in:
            head = f"{what} was already in an input of `{op.name}`."
        else:
            head = f"{what} first arose in `{op.name}`{_operands(op, arrays, values, index)}."
        lines = [head, cite("That is at", site)]
        if earlier is not None:
            lines.append(f"Before that, {earlier.anomaly.message}")
        anomaly = Anomaly(op.name, site, index, False, "\n".join(lines))
        return _Origin(anomaly, has_nan, has_nan or not handed_in)

    def _origin_among(self, values: tuple[Any, ...]) -> _Origin | None:
        """That of a value which is still not finite, and of one with NaN before one with inf."""
        found = [
            self._origins[value._writes]
            for value in values
            if isinstance(value, Tensor)
            and value._writes in self._origins
            and _first_where(value._memory(), _is_not_finite) is not None
        ]
        return max(found, key=lambda origin: origin.has_nan, default=None)

    def _site(self, node: Node) -> Site | SourceLine:
        return self.sources.get(node, node.site)

    def will_sweep(self, nodes: list[Node]) -> None:
        self._sweeps += 1

    def vjp_computed(self, node: Node, position: int, v: Any, part: Any) -> None:
        edge = node.edges[position]
        mask = node if node.op.primitive in _SELECTIONS else self._masked.get(node)
        if mask is not None:
            self._masked[edge] = mask
        values = _memory_of(part.value if type(part) is SparseCotangent else part)
        if (index := _first_where(values, _is_not_finite)) is None:
            return
        nan_at = _first_where(values, np.isnan)
        if nan_at is None:
            if self._infinite is None:
                self._infinite = self._in_gradient(node, position, v, values, index)
            return
        anomaly = self._spoiled.get(node) or self._in_gradient(node, position, v, values, nan_at)
        if isinstance(edge, Node) and self._site(edge) == self._site(node):
            self._spoiled[edge] = anomaly
        elif self._strict:
            raise RuntimeError(anomaly.message)
        elif self._first_gradient is None:
            self._first_gradient = anomaly

    def _in_gradient(
        self, node: Node, position: int, v: Any, values: Array, index: tuple[int, ...]
    ) -> Anomaly:
        kind = "nan" if np.isnan(values[index]) else "inf"
        incoming = _at(_memory_of(v), values, index)
        given = "" if incoming is None else f", where the incoming gradient is {_number(incoming)}"
        lines = [
            f"Function '{node.op.node_name}' returned {kind} values in its {position}th output: "
            f"the gradient is {_number(values[index])}{_element(index)}{given}.",
            cite(f"That is the derivative of `{node.op.name}`, at", self._site(node)),
        ]
        mask = self._masked.get(node)
        if kind == "nan" and mask is not None and self._site(mask) != self._site(node):
            is_unused = (_memory_of(v) == 0).any() if incoming is None else incoming == 0
            if is_unused:
                lead = "That element is in the unused branch of the `where` at"
                lines += [cite(lead, self._site(mask)), _SAFE_FORM]
        if (origin := self._origin_among(node.saved or ())) is not None:
            lines.append(f"In the forward pass, {origin.anomaly.message}")
        elif kind == "nan" and self._infinite is not None:
            lines.append(f"Earlier in the backward pass: {self._infinite.message}")
        elif (earliest := self.first()) is not None and not earliest.in_gradient:
            lines.append(f"In the forward pass, {earliest.message}")
        return Anomaly(node.op.name, self._site(node), index, True, "\n".join(lines))

    def swept(self, found: dict[Any, Any] | None) -> None:
        self._sweeps -= 1
        self._spoiled.clear()
        self._masked.clear()
        if not self._strict or found is None:
            return
        infinite, self._infinite = self._infinite, None
        if infinite is not None and not self._warned:
            gradients = [_memory_of(gradient) for gradient in found.values()]
            if any(_first_where(each, _is_not_finite) is not None for each in gradients):
                self._warned = True
                warnings.warn(infinite.message, RuntimeWarning, stacklevel=depth_of_user())


def _memory_of(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value._memory()
    return np.asarray(value if isinstance(value, (int, float, complex)) else ())


def _is_not_finite(values: Array) -> Array:
    return ~np.isfinite(values)


def _first_where(values: Array, test: Any) -> tuple[int, ...] | None:
    if values.dtype.kind not in "fc" or not (hits := test(values)).any():
        return None
    return tuple(map(int, np.unravel_index(hits.argmax(), values.shape)))


def _at(array: Array, model: Array, index: tuple[int, ...]) -> Any:
    """The element of `array` that lies at `index` once it is broadcast like `model`, if it is."""
    try:
        return np.broadcast_to(array, model.shape)[index]
    except ValueError:
        return None


def _operands(op: Op, arrays: list[Array], result: Array, index: tuple[int, ...]) -> str:
    found = [_at(array, result, index) for array in arrays]
    if not isinstance(op, Elementwise) or any(each is None for each in found):
        return ""
    return f", as {op.name}({', '.join(map(_number, found))})"


def _number(value: Any) -> str:
    return f"{value:.6g}".replace("nan", "NaN")


def _element(index: tuple[int, ...]) -> str:
    return f" at element {list(index)}" if index else ""
