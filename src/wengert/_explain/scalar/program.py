"""A list of scalar instructions, each of which refers to earlier ones by their place."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from wengert._explain.analysis.rules import TooLarge

MOST_INSTRUCTIONS = 100_000

# ("constant", number), ("value", a node's index, element), ("vector", element), or the name of a
# function and its operands. The vector is the gradient or the tangent that a rule is applied to.
Instruction = tuple[Any, ...]
_LEAVES = ("constant", "value", "vector")


class Program:
    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self._places: dict[str, int] = {}
        self.zero, self.one = self.constant(0), self.constant(1)

    def add(self, *instruction: Any) -> int:
        key = repr(instruction)  # which tells -0 from 0, and not one NaN from another
        if key not in self._places:
            if len(self.instructions) == MOST_INSTRUCTIONS:
                raise TooLarge(f"it takes over {MOST_INSTRUCTIONS:,} operations on single numbers")
            self._places[key] = len(self.instructions)
            self.instructions.append(instruction)
        return self._places[key]

    def constant(self, number: float) -> int:
        return self.add("constant", float(number))

    def is_constant(self, place: int) -> bool:
        return bool(self.instructions[place][0] == "constant")

    def apply(self, name: str, *operands: int) -> int:
        """A product with 0 is not dropped, since the engine's may be NaN."""
        neutral = {"add": self.zero, "mul": self.one}.get(name)
        if neutral in operands:
            return operands[operands[0] == neutral]
        if name == "where" and self.is_constant(operands[0]):
            return operands[2 if operands[0] == self.zero else 1]
        return self.add(name, *operands)

    def run(self, places: Iterable[int], functions: Mapping[str, Callable[..., Any]]) -> list[Any]:
        """The results at `places`. The functions of the three kinds of leaf get plain numbers."""
        wanted = list(places)
        needed, pending = set(wanted), list(wanted)
        while pending:
            name, *operands = self.instructions[pending.pop()]
            new = set() if name in _LEAVES else set(operands) - needed
            needed |= new
            pending += new
        results: dict[int, Any] = {}
        for place in sorted(needed):
            name, *operands = self.instructions[place]
            arguments = operands if name in _LEAVES else [results[each] for each in operands]
            results[place] = functions[name](*arguments)
        return [results[place] for place in wanted]
