"""A primitive operation: its kernel, and the rules that differentiate, batch and compile it."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wengert._core.copy_on_write import spared
from wengert._core.dispatch import apply
from wengert._core.eager_kernels import natively, with_numbers_as_arrays
from wengert._core.engine_ops import SparseCotangent, engine_ops, pass_on
from wengert._core.node import Node
from wengert._core.shapes import Shape
from wengert._core.source_location import Site
from wengert._core.sweep import Sweep, check_saved, restored, with_history
from wengert._core.tensor import Tensor

# What rules compute with: bare NumPy values in a plain first-order sweep, and Tensors elsewhere.
Value = Any
Rule = Callable[..., Value]
# (vector, saved inputs + output + params, position of the input, shape of the input)
BoundRule = Callable[[Value, Sequence[Any], int, Shape], Value]
Select = Callable[[tuple[Any, ...]], tuple[Any, ...]]

# `isinstance` is slow to say no.
_BARE = frozenset({np.ndarray, np.float32, np.float64, float, int, bool, tuple})


def unchanged(v: Value) -> Value:
    """The rule of an input whose partial derivative is 1."""
    return v


class Traits:
    """What a declaration may say of an op. Other layers go by these, and never by its name."""

    # The result is a view of the first input (for some ops, only where its strides allow).
    is_view = False
    # The result shares memory and version with the first input, but not its history.
    detaches = False
    # The first input's rule overwrites the vector, so it runs last, on a buffer of the sweep's.
    consumes_vector = False
    # The result is the second input, whatever the first held.
    overwrites = False
    # The node stands for one output of the multi-output node behind it; its param says which.
    is_output_node = False
    # Python's operator for the op, such as "+".
    symbol: str | None = None
    # Each element of the result is one element of an input.
    moves_elements = False
    # The result has the input's values, perhaps broadcast or in another dtype.
    is_identity = False
    # The op is constant between its jumps, so its derivative is 0 wherever there is one.
    is_step = False
    # The kernel reads or moves a random generator, so later draws must wait for it.
    touches_generator = False
    # `mixes(*params)` gives the dims along which an element of the result reads other elements.
    mixes: Callable[..., Shape] | None = None
    # Along the one dim that it mixes, an element reads none that come after it.
    is_cumulative = False
    # The saved inputs, or "out", that a program may overwrite: a write copies them first.
    spares: tuple[str, ...] = ()


class Op(Traits):
    """Each extra keyword sets a trait, or declares an input, in order, with its VJP rule or None.

    A rule takes the incoming vector and then whatever it names: inputs, `out`, params,
    `input_shape` or `position`. Only what a needed rule names is saved. The sweep sums a result
    that is still broadcast down to the input's shape.

    `rest` names a run of further inputs, which rules see as one sequence. `jvp` is forward mode,
    `jvp(tangents, args, out, params)`. `batch(call, batched, *args, *params)` runs the op with a
    leading batch axis on the args marked in `batched`. `decompose` restates the op in simpler ones,
    for the compiler and for `vmap` where there is no `batch`; with a `batch`, it may decline by
    giving None. A family's subclass supplies what it can of these.
    """

    # `vjp_all(node, v, wanted, on_tensors)` gives every input's gradient, or None, at once.
    vjp_all: Callable[..., Sequence[Value | None]] | None = None
    # Whether `vjp_all` runs, with None for `v`, if the nodes after it pass on no gradient.
    runs_without_gradient = False
    # Whether `vjp_all` may leave saved values unread, and so itself checks them for writes.
    checks_saved = False
    _declared: Op | None = None

    def __init__(
        self,
        name: str,
        kernel: Callable[..., Any],
        *,
        params: tuple[str, ...] = (),
        rest: str | None = None,
        node_name: str | None = None,
        jvp: Rule | None = None,
        batch: Rule | None = None,
        decompose: Rule | None = None,
        **keywords: Any,
    ) -> None:
        rules: dict[str, Rule | None] = {}
        for keyword, value in keywords.items():
            if hasattr(Traits, keyword):
                setattr(self, keyword, value)
            else:
                rules[keyword] = value
        self.name, self._declared = name, self
        self.kernel = kernel
        self.node_name = node_name or name.title().replace("_", "") + "Backward0"
        self.input_names = tuple(name for name in rules if name != rest)
        self.param_names = params
        self.rest = rest
        self.decompose = decompose
        self.batch = batch or self.family_batch()
        self.jvp = jvp or self.family_jvp
        self.differentiable = any(rules.values())
        self.irregular = self.consumes_vector or self.vjp_all is not None
        self.always_view = type(self).shares_memory is Op.shares_memory
        self._variants: dict[tuple[str, tuple[str, ...]], Op] = {}

        fixed = self._declared_rules = [rules[name] for name in self.input_names]
        rest_rule = rules.get(rest) if rest else None
        self.rules = tuple(rule and self._bind(rule) for rule in fixed)
        # By position. The inputs of `rest` share one rule, if they have any.
        self.vjps: Any = (
            _Everywhere(self._bind(rest_rule))
            if rest_rule
            else tuple(rule and self.family_vjp(rule) for rule in self.rules)
        )
        self.saving = [self._plan_saving(needed) for needed in range(1 << len(fixed))]
        self.saving_mask = len(self.saving) - 1
        self.saves = self.saving[-1][0] is not None

    def __call__(self, *values: Any) -> Value:
        """Inputs and then params, on either kind of value. Dtypes must already agree."""
        for value in values:
            if type(value) not in _BARE and isinstance(value, Tensor):
                count = len(values) - len(self.param_names)
                return apply(self, values[:count], values[count:])
        return self.kernel(*values)

    def on_large(self, arrays: Sequence[Any], params: tuple[Any, ...]) -> Any:
        """The kernel, for operands that may be large enough for native code."""
        found = natively(self.primitive._applied, with_numbers_as_arrays(arrays), (params,))
        return self.kernel(*arrays, *params) if found is None else found[0]

    def vjp_on_large(self, v: Value, values: Sequence[Any], position: int, shape: Shape) -> Value:
        """Likewise an input's rule on bare values. Native code undoes broadcasting too."""
        count = len(values) - len(self.param_names)
        given = with_numbers_as_arrays([v, *values[:count]])
        options = tuple(values[count:]), position, shape
        found = natively(self.primitive._pulled_back, given, options)
        return self.vjps[position](v, values, position, shape) if found is None else found[0]

    def _applied(self, args: list[Any], params: tuple[Any, ...]) -> list[Value]:
        return [apply(self, tuple(args), params)]

    def _pulled_back(
        self, given: list[Any], params: tuple[Any, ...], position: int, shape: Shape
    ) -> list[Value]:
        part = self.vjps[position](given[0], [*given[1:], *params], position, shape)
        is_final = not isinstance(part, Tensor) or part.shape == shape
        return [part if is_final else engine_ops.sum_to_shape(part, shape)]

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    @property
    def primitive(self) -> Op:
        """The op as it was declared. Tables of ops are keyed by this, since nodes hold copies."""
        return self._declared or self

    def shown_as(self, node_name: str) -> Op:
        """The same op under another `grad_fn` name."""
        return self._variants.get((node_name, self.spares)) or self._vary(node_name, self.spares)

    def sparing(self, *names: str) -> Op:
        """The same op with another trait `spares`, for calls where PyTorch would save a copy."""
        return self._variants.get((self.node_name, names)) or self._vary(self.node_name, names)

    def _vary(self, node_name: str, spares: tuple[str, ...]) -> Op:
        variant = copy.copy(self)
        variant.node_name, variant.spares = node_name, spares
        if spares != self.spares:
            variant.saving = [variant._plan_saving(needed) for needed in range(len(self.saving))]
        return self._variants.setdefault((node_name, spares), variant)

    def node_attribute(self, node: Node, name: str) -> Any:
        """An attribute of `grad_fn` that nodes in general lack."""
        raise AttributeError(f"'{self.node_name}' object has no attribute '{name}'")

    def saved_value(self, node: Node, position: int) -> Any:
        """For the user's code: checked for writes, unpacked, and with its history."""
        assert node.saved is not None
        check_saved(node, [node])
        value = node.saved[position]
        return with_history(value, node) if position == len(node.saved) - 1 else restored(value)

    def output_count(self, node: Node) -> int:
        return 1

    def edges_behind_output(self, node: Node, number: int) -> Sequence[Any]:
        """Where a gradient goes from one of several outputs."""
        return (node,)

    def check_ahead(self, node: Node, sweep: Sweep) -> None:
        """For an op that `checks_saved`: raise now what is sure to stop the sweep at `node`."""

    def release(self, node: Node, origin: tuple[Site, int]) -> None:
        """For an irregular op: the sweep that began at `origin` has run `node`, and frees it."""
        node.saved, node.freed_by = None, origin

    def saved_role(self, position: int) -> str:
        """What a message calls the saved input at `position`."""
        return "its input" if len(self.input_names) == 1 else f"its input {position}"

    def family_vjp(self, rule: BoundRule) -> BoundRule:
        return rule

    def family_batch(self) -> Rule | None:
        return None

    def family_jvp(
        self, tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
    ) -> Value:
        raise NotImplementedError(f"{self.name} has no forward-mode rule")

    def shares_memory(self, source: Any, result: Any) -> bool:
        """For a view op: whether its kernel, on these arrays, could avoid a copy."""
        return True

    def sparse_vjp(self, sparse: SparseCotangent, *params: Any) -> SparseCotangent | None:
        """The input's gradient from a sparse one of the result, if it can stay sparse."""
        return None

    def write(self, *values: Any) -> None:
        """The kernel, but changing the first array in place."""
        raise NotImplementedError(f"{self.name} has no in-place kernel")

    def _bind(self, rule: Rule) -> BoundRule:
        """Make `rule` find its arguments by position. The usual cases get the least overhead."""
        if rule is unchanged:
            return pass_on
        names = _names_read(rule)
        if "input_shape" in names or "position" in names:
            last = {"position": -2, "input_shape": -1}
            places = [last.get(name) or self._place(name, trailing=2) for name in names]
            pick = operator.itemgetter(*places)
            if names == ("input_shape",):
                return lambda v, values, position, shape: rule(v, shape)
            if names == ("position",):
                return lambda v, values, position, shape: rule(v, position)
            return lambda v, values, position, shape: rule(v, *pick((*values, position, shape)))
        found = [self._place(name, trailing=0) for name in names]
        if not found:
            return lambda v, values, position, shape: rule(v)
        first, final = found[0], found[-1]
        if len(found) == 1:
            return lambda v, values, position, shape: rule(v, values[first])
        if len(found) == 2:
            return lambda v, values, position, shape: rule(v, values[first], values[final])
        select = operator.itemgetter(*found)
        return lambda v, values, position, shape: rule(v, *select(values))

    def _place(self, name: str, trailing: int) -> Any:
        """Where `name` stands among inputs, output, params and `trailing` more items."""
        output = -len(self.param_names) - trailing - 1
        if name in self.input_names:
            return self.input_names.index(name)
        if name == self.rest:
            return slice(len(self.input_names), output)
        return output if name == "out" else output + 1 + self.param_names.index(name)

    def _plan_saving(self, needed: int) -> tuple[Select | None, bool]:
        """How to pick from `(*inputs, output, None)` what the needed rules read."""
        read = {
            name
            for position, rule in enumerate(self._declared_rules)
            if rule and needed >> position & 1
            for name in _names_read(rule)
        }
        if read.isdisjoint({*self.input_names, self.rest, "out"}):
            return None, False
        places = [place if name in read else -1 for place, name in enumerate(self.input_names)]

        def with_rest(values: tuple[Any, ...]) -> tuple[Any, ...]:
            return *[values[p] for p in places], *values[len(places) : -1]

        select: Select = with_rest if self.rest else operator.itemgetter(*places, -2)
        if to_spare := read.intersection(self.spares):
            positions = [-1 if name == "out" else self.input_names.index(name) for name in to_spare]
            select = _sparing(select, sorted(positions))
        return select, "out" in read


def _sparing(select: Select, positions: list[int]) -> Select:
    def select_and_spare(values: tuple[Any, ...]) -> tuple[Any, ...]:
        saved = list(select(values))
        for position in positions:
            if isinstance(saved[position], Tensor):
                saved[position] = spared(saved[position], position == -1)
        return tuple(saved)

    return select_and_spare


class _Everywhere:
    """A table that has the same rule at every position."""

    def __init__(self, vjp: BoundRule) -> None:
        self.vjp = vjp

    def __getitem__(self, position: int) -> BoundRule:
        return self.vjp


def _names_read(rule: Rule) -> tuple[str, ...]:
    code = rule.__code__
    return code.co_varnames[1 : code.co_argcount]
