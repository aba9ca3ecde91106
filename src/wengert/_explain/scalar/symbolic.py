"""A whole derivative as a SymPy expression: the engine's rules, run on symbols."""

from __future__ import annotations

import collections
import importlib.util
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from wengert._explain.analysis.jacobian import short_names
from wengert._explain.analysis.rules import TooLarge
from wengert._explain.formulas import algebra
from wengert._explain.model import Edge, Node
from wengert._explain.scalar.lowering import Unsupported
from wengert._explain.scalar.program import Program
from wengert._explain.scalar.steps import LoweredStep

if TYPE_CHECKING:
    from wengert._explain.graph import Graph

MOST_OPERATIONS = 20_000  # in all the derivatives together, written out
MOST_NUMBERS = 5_000  # in the nodes that the output depends on
_MOST_REARRANGED = 120  # operations in an expression of which other forms are tried
HOW_TO_INSTALL = "install it with `pip install sympy` (wengert's `symbolic` extra)"
_AS_IN_SYMPY = """sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp log sqrt
    sign floor erf erfc erfinv digamma"""
_OPERATORS = "add sub mul neg pow le gt ge"

Equation = tuple[str, str, Any]  # an output, an input, and the derivative
Functions = Mapping[str, Callable[..., Any]]


def available() -> bool:
    return importlib.util.find_spec("sympy") is not None


def derivative(graph: Graph, output: Node, source: Node, most: int = MOST_OPERATIONS) -> Any:
    """An expression between scalars, and otherwise a matrix with a row for each of the output's."""
    if not available():
        raise ImportError(f"a symbolic derivative needs SymPy: {HOW_TO_INSTALL}")
    import sympy

    what = f"the derivative of {output.name} with respect to {source.name}"
    nodes = _behind(output, graph.nodes)
    if sum(math.prod(node.shape) for node in {*nodes, source}) > MOST_NUMBERS:
        raise TooLarge(f"{what} goes through more than {MOST_NUMBERS:,} numbers")
    point = {
        sympy.Symbol(name): sympy.Float(number)
        for node in nodes
        if not node.incoming and node._entry.value is not None and node._entry.dtype.kind == "f"
        for name, number in zip(short_names(node), node._entry.value.flat, strict=True)
    }
    functions = _functions(sympy, point, single=any(node.dtype == "float32" for node in nodes))
    try:
        sweep = _Sweep(nodes, source, output, functions)
    except Unsupported as error:
        raise NotImplementedError(f"{what} has no symbolic form: {error}") from None

    # Written out, shared parts repeat, and a loop may double the length in each round.
    lengths = collections.defaultdict(lambda: lambda *parts: 1 + sum(parts), constant=lambda _: 1)
    if sum(map(sum, sweep.rows(lengths, lambda name: 1))) > most:
        raise TooLarge(f"{what} would take more than {most:,} operations to write out")
    try:
        rows = [[_shortest(sympy, x) for x in row] for row in sweep.rows(functions, sympy.Symbol)]
    except RecursionError:
        raise TooLarge(f"{what} is nested too deeply for SymPy") from None
    except (TypeError, ValueError) as error:  # as for a comparison with NaN
        raise NotImplementedError(f"{what} has no symbolic form: SymPy says {error}") from None
    if output.is_scalar and source.is_scalar:
        return rows[0][0]
    return sympy.Matrix(len(rows), math.prod(source.shape), [x for row in rows for x in row])


def equations(graph: Graph, most: int = MOST_OPERATIONS) -> list[Equation]:
    """The whole derivative of each element of the outputs, by each of the inputs."""
    found: list[Equation] = []
    for output in dict.fromkeys(graph.outputs):
        blocks = [derivative(graph, output, source, most) for source in graph.inputs]
        for row, top in enumerate(short_names(output)):
            for source, block in zip(graph.inputs, blocks, strict=True):
                line = block.row(row) if block.is_Matrix else [block]
                found += [(top, *pair) for pair in zip(short_names(source), line, strict=True)]
    return found


def _behind(output: Node, nodes: Sequence[Node]) -> list[Node]:
    """The nodes that an output may depend on, through edges or through detached values."""
    needed = {output}
    for node in reversed(nodes[: output.index + 1]):
        if node in needed and node._recipe is not None:
            needed.update(edge.source for edge in node.incoming)
            if any(any(entry.detached) for entry in node._recipe.entries):
                return [*nodes[: node.index], *[n for n in nodes[node.index :] if n in needed]]
    return [node for node in nodes if node in needed]


class _Sweep:
    """The reverse sweeps from each element of an output, on any kind of value."""

    def __init__(self, nodes: list[Node], source: Node, output: Node, names: Functions) -> None:
        self._nodes, self._source, self._output = nodes, source, output
        self._program = Program()
        self._values: dict[Node, list[int]] = {}
        self._vjps: dict[Edge, list[int]] = {}
        reached = {source}
        for node in nodes:
            if node.incoming:
                step = LoweredStep(node, self._program, names, as_defined=True)
                self._values[node] = step.value
                edges = [edge for edge in node.incoming if edge.source in reached]
                self._vjps |= {edge: step.vjp(edge) for edge in edges}
                reached.update(edge.target for edge in edges)

    def rows(self, functions: Functions, symbol: Callable[[str], Any]) -> list[list[Any]]:
        values: dict[int, list[Any]] = {}

        def run(places: list[int], vector: Sequence[Any] = ()) -> list[Any]:
            leaves = {"value": lambda node, n: values[node][n], "vector": vector.__getitem__}
            return self._program.run(places, collections.ChainMap(leaves, functions))  # type: ignore[arg-type]

        constant = functions["constant"]
        for node in self._nodes:
            if node.incoming:
                values[node.index] = run(self._values[node])
            elif node.kind == "constant" and node._entry.value is not None:
                values[node.index] = [*map(constant, node._entry.value.ravel().tolist())]
            else:
                values[node.index] = [*map(symbol, short_names(node))]
        rows, count = [], math.prod(self._output.shape)
        for row in range(count):
            found = {self._output: [constant(float(n == row)) for n in range(count)]}
            for edge, places in reversed(self._vjps.items()):
                if edge.target in found:
                    part = run(places, found[edge.target])
                    if edge.source in found:
                        part = [*map(functions["add"], found[edge.source], part)]
                    found[edge.source] = part
            rows.append(found.get(self._source, [constant(0.0)] * math.prod(self._source.shape)))
        return rows


def _shortest(sympy: Any, x: Any) -> Any:
    if x.has(sympy.Piecewise) or sympy.count_ops(x) > _MOST_REARRANGED:
        return x
    forms = [x, sympy.powsimp(x)]
    # (x + 1)**1000 is short, but its expansion is not.
    if all(abs(p.exp) <= 4 for p in x.atoms(sympy.Pow) if p.exp.is_number and p.base.is_Add):
        if sum(len(each.args) for each in x.atoms(sympy.Add)) <= 16:
            forms.append(sympy.expand(x))
        if x.has(sympy.exp) and not x.has(sympy.Float) and sympy.count_ops(x) <= 16:
            forms.append(sympy.together(x))
    if x.is_Mul:
        forms.append(sympy.factor_terms(x))
    return min(forms, key=sympy.count_ops)


def _functions(sympy: Any, point: Mapping[Any, Any], single: bool) -> dict[str, Callable[..., Any]]:
    """SymPy's form of each elementwise primitive, by its name."""

    def exact(x: algebra.Expr) -> Any:
        if x.is_number:
            return sympy.Rational(x.detail) if isinstance(x.detail, Fraction) else decimal(x.detail)
        forms = {"*": sympy.Mul, "**": sympy.Pow, "log": sympy.log, "pi": lambda: sympy.pi}
        return forms[x.head](*map(exact, x.args))

    def decimal(number: float) -> Any:
        if number.is_integer() and abs(number) < 2**53:
            return sympy.Integer(int(number))
        return sympy.E if number == math.e else sympy.Float(number)

    def as_number(x: Any) -> Any:
        return sympy.Piecewise((1, x), (0, True)) if is_truth(x) else x

    def is_truth(x: Any) -> bool:
        return not isinstance(x, sympy.Expr)

    def as_truth(x: Any) -> Any:
        return x if is_truth(x) else sympy.Ne(x, 0)

    def equal(a: Any, b: Any) -> Any:
        """Smooth functions meet only at single points, and a rule's case for those is left out."""
        if isinstance(a, sympy.Max) and b in a.args:
            return sympy.Max(*[arg for arg in a.args if arg != b]) <= b
        kinks = (sympy.Piecewise, sympy.Max, sympy.Min, sympy.sign, sympy.floor, sympy.ceiling)
        gap = a - b
        if gap.has(*kinks) or gap.xreplace(point).is_zero is not False:
            return sympy.Eq(a, b)
        return sympy.false

    def where(condition: Any, a: Any, b: Any) -> Any:
        holds = as_truth(condition)
        a = as_number(a).xreplace({holds: sympy.true, ~holds: sympy.false})
        b = as_number(b).xreplace({holds: sympy.false, ~holds: sympy.true})
        return sympy.Piecewise((a, holds), (b, True))

    def less(a: Any, b: Any) -> Any:
        """A rule tests a size for 0 by comparing it with the smallest number."""
        return equal(a, 0) if b.is_Float and 0 < b < 1e-37 else a < b

    def on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *operands: function(*map(as_number, operands))

    numeric = {name: getattr(sympy, name) for name in _AS_IN_SYMPY.split()}
    numeric |= {name: getattr(operator, name) for name in _OPERATORS.split()}
    numeric |= {
        "div": operator.truediv,
        "power": operator.pow,
        "lt": less,
        "eq": equal,
        "ne": lambda a, b: ~equal(a, b),
        "abs": sympy.Abs,
        "ceil": sympy.ceiling,
        "trunc": lambda x: sympy.sign(x) * sympy.floor(abs(x)),
        "round": lambda x: sympy.floor(x + sympy.S.Half),
        "polygamma": lambda x, order: sympy.polygamma(order, x),
        "fmod": lambda a, b: sympy.sign(a) * sympy.Mod(abs(a), abs(b)),
        "floor_divide": lambda a, b: sympy.floor(a / b),
        "remainder": sympy.Mod,
        "maximum": sympy.Max,
        "minimum": sympy.Min,
        "hypot": lambda a, b: sympy.sqrt(a**2 + b**2),
        "one_minus_square": lambda x: 1 - x**2,
        "part_of_span": lambda start, end, weight: (end - start) * weight,
        "expm1": lambda x: sympy.exp(x) - 1,
        "log1p": lambda x: sympy.log(1 + x),
        "log2": lambda x: sympy.log(x, 2),
        "log10": lambda x: sympy.log(x, 10),
        "lgamma": sympy.loggamma,
    }
    return {name: on_numbers(function) for name, function in numeric.items()} | {
        "constant": lambda number: exact(algebra.constant(number, 1.2e-7 if single else 1e-15)),
        "where": where,
        "bitwise_and": lambda a, b: as_truth(a) & as_truth(b),
        "bitwise_or": lambda a, b: as_truth(a) | as_truth(b),
        "bitwise_not": lambda x: ~as_truth(x),
    }
