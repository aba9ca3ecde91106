"""Runs a program on float64 tensors, so that the engine itself makes the graph."""

import math
import operator
from collections.abc import Callable, Mapping

import wengert
from wengert import Tensor
from wengert._cli.formulas.expressions import Instruction
from wengert._cli.formulas.program import Program
from wengert._cli.formulas.source import FormulaError
from wengert._cli.formulas.tokens import NAME, NUMBER
from wengert._core.source_location import SourceLine
from wengert._explain.graph import Graph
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
    numbers = {name: constant(value.postfix) for name, value in program.inputs.items()}
    trouble: list[FormulaError] = []
    with Script(title) as script:
        values = {name: script.input(name, number) for name, number in numbers.items()}
        for name, formula in program.formulas.items():
            span = formula.span.through(formula.postfix[-1].span)
            script.source = SourceLine(span.source.name or "formula", span.line, span.text)
            values[name] = script.name(name, _evaluate(formula.postfix, values, trouble))
        for name in program.outputs:
            script.output(values[name])
    program.notes += trouble[:1]
    return script.graph


def constant(postfix: list[Instruction]) -> float:
    """The value of an expression without names, which must be finite."""
    trouble: list[FormulaError] = []
    value = _evaluate(postfix, {}, trouble).item()
    if trouble:
        raise trouble[0]
    return float(value)


def _evaluate(
    postfix: list[Instruction], values: Mapping[str, Tensor], trouble: list[FormulaError]
) -> Tensor:
    stack: list[Tensor] = []
    for instruction in postfix:
        if instruction.kind == NUMBER:
            stack.append(wengert.tensor(float(instruction.text), dtype=wengert.float64))
        elif instruction.kind == NAME:
            stack.append(values[instruction.text])
        else:
            operands = stack[-instruction.arity :]
            result = (_OPS.get(instruction.kind) or getattr(wengert, instruction.kind))(*operands)
            stack[-instruction.arity :] = [result]
            if not trouble and not math.isfinite(_number(result)):
                numbers = [_number(x) for x in operands]
                trouble.append(_not_finite(instruction, numbers, _number(result)))
    return stack.pop()


def _number(value: Tensor) -> float:
    """After `item()`, the explainer would take it that the steps depend on the value."""
    return float(value._memory())


def _not_finite(instruction: Instruction, operands: list[float], result: float) -> FormulaError:
    first, last = operands[0], operands[-1]
    if (instruction.kind == "div" and last == 0) or (instruction.kind == "pow" and first == 0):
        cause = "division by zero"
    elif instruction.kind == "pow" and math.isnan(result):
        cause = f"a fractional power of the negative number {first:g}"
    elif math.isnan(result) or instruction.kind.startswith(("log", "atanh", "lgamma")):
        cause = f"{instruction.kind} of {first:g}"
    else:
        cause = "overflow"
    return FormulaError(f"{cause} gives {result}", instruction.span)
