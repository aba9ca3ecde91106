"""Running the engine's rules on a tape. Every derivative that is shown comes from here.

Reverse mode is the engine's own sweep, on a private graph that has no hooks and no user's leaf.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from wengert._core.forward_mode import output_tangent
from wengert._core.node import Edge, Node, edge_of
from wengert._core.observers import Observer
from wengert._core.shapes import Array, Shape
from wengert._core.state import modes_changed, thread
from wengert._core.sweep import Sweep
from wengert._core.tensor import Tensor, as_leaf, set_grad, wrap
from wengert._explain.capture.tape import Entry
from wengert._explain.text.numbers import real_pairs

# Forward mode through a custom Function calls its `backward` once for each element of the result.
MOST_FUNCTION_ELEMENTS = 4096

Slot = tuple[Entry, int]  # an entry, and the position of one of its inputs


class TooLarge(ValueError):
    """What was asked for is past a stated limit."""


class Operand(NamedTuple):
    """A value that a step reads, with the inputs of the step's primitives that it goes into."""

    entry: Entry
    slots: list[Slot]


class GradRestorer(Observer):
    """Puts back each `.grad` that a `backward()` inside a Function's own `backward` changes."""

    needs_slow_path = False

    def __init__(self) -> None:
        self._grads: dict[Tensor, Tensor | None] = {}

    def will_read_grad(self, tensor: Tensor) -> None:
        if tensor not in self._grads:
            self._grads[tensor] = tensor._grad
            set_grad(tensor, None)

    will_set_grad = will_read_grad

    def stop(self) -> None:
        super().stop()
        for tensor, gradient in self._grads.items():
            set_grad(tensor, gradient)


@contextmanager
def isolated() -> Iterator[None]:
    """Compute unseen by the observers around us, and whatever their grad mode."""
    state = thread.observers, thread.recorder, thread.saving_hooks, thread.inferring
    grad_mode = thread.grad_depth, thread.grad_floor
    thread.observers, thread.recorder, thread.saving_hooks, thread.inferring = (), None, None, False
    thread.grad_depth = thread.grad_floor = 0
    try:
        with GradRestorer():
            yield
    finally:
        thread.observers, thread.recorder, thread.saving_hooks, thread.inferring = state
        thread.grad_depth, thread.grad_floor = grad_mode
        modes_changed()


def real_shape(entry: Entry) -> Shape:
    return (*entry.shape, 2) if entry.dtype.kind == "c" else entry.shape


def real_size(entry: Entry) -> int:
    return math.prod(real_shape(entry))


def unit_vectors(entry: Entry) -> Iterator[Array]:
    """One for each real number in the entry's value."""
    for place in range(real_size(entry)):
        vector = np.zeros(entry.shape, entry.dtype)
        vector.reshape(-1).view(vector.real.dtype)[place] = 1
        yield vector


def random_vector(entry: Entry) -> Array:
    """A seed that cannot cancel, as ones do in a softmax. It is the same in every run."""
    return np.array(np.random.default_rng(0).standard_normal(entry.shape), entry.dtype)


def matrix_of(
    source: Entry,
    target: Entry,
    jvp: Callable[[Array], Array | None] | None,
    vjp: Callable[[Array], Array | None],
) -> Array | None:
    """A linear map as a real matrix: by rows with `vjp`, or by columns if that takes fewer."""
    rows, columns = real_size(target), real_size(source)
    by_columns = jvp is not None and columns < rows
    apply = jvp if jvp is not None and by_columns else vjp
    matrix = np.empty((rows, columns))
    for line, vector in zip(
        matrix.T if by_columns else matrix,
        unit_vectors(source if by_columns else target),
        strict=True,
    ):
        if (image := apply(vector)) is None:
            return None
        line[:] = real_pairs(image).reshape(-1)
    return matrix


def placeholder(entry: Entry) -> Tensor:
    """A leaf with the entry's shape and dtype, which is all that a sweep reads of one."""
    zero = entry.dtype.type(0)
    return as_leaf(wrap(np.broadcast_to(zero, entry.shape) if entry.shape else zero))


def as_tensor(value: Any) -> Any:
    return wrap(value) if isinstance(value, np.ndarray) else value


class Recipe:
    """The primitives of one step, oldest first, and the operands that they begin from.

    Its methods give None where the graph has lost what the rules read.
    """

    def __init__(self, entries: list[Entry], operands: list[Operand]) -> None:
        self.entries = entries
        self.operands = operands
        self.result = entries[-1]
        self.is_gone = any(entry.spent for entry in entries)
        self.is_custom = any(entry.op and entry.op.vjp_all for entry in entries)

    @functools.cached_property
    def graph(self) -> tuple[Node, list[Tensor]]:
        """The step's last node, and a leaf for each operand."""
        leaves = [placeholder(operand.entry) for operand in self.operands]
        fed = {
            slot: leaf
            for operand, leaf in zip(self.operands, leaves, strict=True)
            for slot in operand.slots
        }
        nodes: dict[Entry | None, Node] = {}
        for entry in self.entries:
            edges = [
                fed.get((entry, position), nodes.get(source))
                for position, source in enumerate(entry.sources)
            ]
            nodes[entry] = entry.rebuild(edges, as_tensor)
        return nodes[self.result], leaves

    def vjp(self, vector: Array, which: Sequence[int]) -> list[Array] | None:
        """The result's gradient `vector`, carried back to the operands with these numbers."""
        if self.is_gone:
            return None
        root, leaves = self.graph
        wanted = [leaves[number] for number in which]
        sweep = Sweep([root], None if len(wanted) == len(leaves) else set(wanted))
        try:
            if self.is_custom:
                with isolated():
                    found = sweep.run([np.array(vector)])
            else:
                found = sweep.run([vector])
        except NotImplementedError:  # a Function with no `backward`
            return None
        return [
            found[leaf]._memory() if leaf in found else np.zeros_like(leaf._data) for leaf in wanted
        ]

    def jvp(self, tangents: dict[int, Array]) -> Array | None:
        """The result's tangent, given those of the operands with these numbers."""
        if self.is_gone:
            return None
        if self.is_custom:
            return self._jvp_by_rows(tangents)
        with isolated():
            if all(entry.complete for entry in self.entries):
                return self._jvp_directly(tangents)
            return self._jvp_by_transposing(tangents)

    def _jvp_directly(self, given: dict[int, Array]) -> Array:
        fed = {slot: wrap(given[n]) for n in given for slot in self.operands[n].slots}
        found: dict[Entry | None, Tensor] = {}
        for entry in self.entries:
            tangents = [
                fed.get((entry, position), found.get(source))
                for position, source in enumerate(entry.sources)
            ]
            if entry.op is not None and any(tangent is not None for tangent in tangents):
                *args, out = map(as_tensor, entry.saved)
                found[entry] = output_tangent(entry.op, tangents, args, entry.params, out)
        return found[self.result]._memory()

    def _jvp_by_transposing(self, given: dict[int, Array]) -> Array:
        """A sweep is linear in its seed, so its own gradient is the forward rule.

        This needs only the values that reverse mode saves.
        """
        root, leaves = self.graph
        seed = as_leaf(wrap(np.zeros(self.result.shape, self.result.dtype)))
        found = Sweep([root], {leaves[n] for n in given}).run(
            [seed], create_graph=True, on_tensors=True
        )
        edges = {n: edge_of(found[leaves[n]]) for n in given if leaves[n] in found}
        live = {n: edge for n, edge in edges.items() if edge is not None}
        back = Sweep(list(live.values()), {seed}).run([given[n] for n in live])
        return back.get(seed, seed)._memory()

    def _jvp_by_rows(self, given: dict[int, Array]) -> Array | None:
        """A Function's `backward` may be neither differentiable nor matched by a `jvp`."""
        if real_size(self.result) > MOST_FUNCTION_ELEMENTS:
            raise TooLarge(
                f"forward() goes through a custom Function of at most {MOST_FUNCTION_ELEMENTS:,} "
                f"elements, and this one has {real_size(self.result):,}. Use reverse()."
            )
        tangent = np.zeros(self.result.shape, self.result.dtype)
        numbers = tangent.reshape(-1).view(tangent.real.dtype)
        for place, vector in enumerate(unit_vectors(self.result)):
            if (rows := self.vjp(vector, list(given))) is None:
                return None
            pairs = zip(rows, given.values(), strict=True)
            numbers[place] = sum(np.vdot(row, direction).real for row, direction in pairs)
        return tangent


def rebuilt_graph(entries: Sequence[Entry]) -> dict[Entry, Edge]:
    """A private graph for a whole tape."""
    edges: dict[Any, Any] = {entry: placeholder(entry) for entry in entries if entry.op is None}
    for entry in entries:
        if entry.op is not None:
            edges[entry] = entry.rebuild(map(edges.get, entry.sources), as_tensor)
    return edges
