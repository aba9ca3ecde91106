"""Runs a program on float64 tensors, so that the engine itself makes the graph."""

import math
import operator
from collections.abc import Callable, Mapping

import wengert
from wengert import Tensor
from wengert._cli.formulas.expressions import Step
from wengert._cli.formulas.program import Program
from wengert._cli.formulas.source import FormulaError
from wengert._cli.formulas.tokens import NAME, NUMBER
from wengert._explain.graph import Graph
from wengert._explain.model import Source
from wengert._explain.script import Script

_OPS: dict[str, Callable[..., Tensor]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "pow": operator.pow,
    "neg": operator.neg,
    "softplus": lambda x: wengert.nn.functional.softplus(x),
}


def build_graph(program: Program, title: str) -> Graph:
    """The program's graph. Where a value stops being finite, `program.notes` says why."""
    numbers = {name: constant(value.steps) for name, value in program.inputs.items()}
    trouble: list[FormulaError] = []
    with Script(title) as script:
        values = {name: script.input(name, number) for name, number in numbers.items()}
        for name, formula in program.formulas.items():
            span = formula.span.through(formula.steps[-1].span)
            script.source = Source(span.source.name or "formula", span.line, span.text)
            values[name] = script.name(name, _evaluate(formula.steps, values, trouble))
        for name in program.outputs:
            script.output(values[name])
    program.notes += trouble[:1]
    return script.graph


def constant(steps: list[Step]) -> float:
    """The value of an expression without names, which must be finite."""
    trouble: list[FormulaError] = []
    value = _evaluate(steps, {}, trouble).item()
    if trouble:
        raise trouble[0]
    return float(value)


def _evaluate(
    steps: list[Step], values: Mapping[str, Tensor], trouble: list[FormulaError]
) -> Tensor:
    stack: list[Tensor] = []
    for step in steps:
        if step.kind == NUMBER:
            stack.append(wengert.tensor(float(step.text), dtype=wengert.float64))
        elif step.kind == NAME:
            stack.append(values[step.text])
        else:
            operands = stack[-step.arity :]
            result = (_OPS.get(step.kind) or getattr(wengert, step.kind))(*operands)
            stack[-step.arity :] = [result]
            if not trouble and not math.isfinite(result.item()):
                trouble.append(_not_finite(step, [x.item() for x in operands], result.item()))
    return stack.pop()


def _not_finite(step: Step, operands: list[float], result: float) -> FormulaError:
    first, last = operands[0], operands[-1]
    if (step.kind == "div" and last == 0) or (step.kind == "pow" and first == 0):
        cause = "division by zero"
    elif step.kind == "pow" and math.isnan(result):
        cause = f"a fractional power of the negative number {first:g}"
    elif math.isnan(result) or step.kind.startswith(("log", "atanh", "lgamma")):
        cause = f"{step.kind} of {first:g}"
    else:
        cause = "overflow"
    return FormulaError(f"{cause} gives {result}", step.span)
