"""From a tape of primitives to the steps that the user wrote, each with its name."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from wengert._explain.analysis.rules import Operand, Recipe, Slot
from wengert._explain.capture.names import ModuleTree, Names
from wengert._explain.capture.tape import Entry, Tape
from wengert._explain.capture.user_calls import Constant
from wengert._explain.model import Edge, Node, Scope
from wengert.nn import Parameter


class Outline:
    """The nodes and edges of a tape.

    `inputs` come first, used or not. `outputs` have names to fall back on. If `grouped`, only what
    the user's code has had in hand is a node, and otherwise every op is.
    """

    def __init__(
        self,
        tape: Tape,
        names: Names,
        inputs: Sequence[Entry],
        outputs: Sequence[tuple[Entry, str | None]],
        grouped: bool = True,
    ) -> None:
        tape.close()
        self.tape = tape
        self.nodes: list[Node] = []
        self.edges: list[Edge] = []
        self.node_of: dict[Entry, Node] = {}
        self.other_names: dict[str, Node] = {}
        self._names = names
        self._scope = Scope(self.node_of, set())

        wanted = {*inputs, *[entry for entry, _ in outputs]}
        shown = self._shown(wanted) if grouped else self._all_but_identities(wanted)
        first = dict.fromkeys(inputs)
        for entry in (*first, *[e for e in tape.entries if e in shown and e not in first]):
            self._add_node(entry)
        for node in self.nodes:
            if node._entry.op is not None:
                self._add_edges(node, shown)

        called = {id(e.call.module) for e in self.node_of if e.call}
        self.modules = ModuleTree(names, called, {id(e.tensor) for e in self.node_of})
        self.outputs = [self.node_of[entry] for entry, _ in outputs]
        self._find_variables()
        self._name_nodes(dict(reversed(outputs)), first)

    def _shown(self, wanted: set[Entry]) -> set[Entry]:
        shown, needed = set(wanted), set[Entry]()
        for entry in reversed(self.tape.entries):
            if entry.op is None:
                continue
            call = entry.call
            is_result = call is not None and call.result is entry and not call.in_sweep
            if is_result or self._names.variable(entry) or self._names.place(entry):
                shown.add(entry)
            if entry in shown and call is not None:
                shown.update(_entries_among((call.args, *call.kwargs.values())))
            if entry in shown or entry in needed:
                needed.update(filter(None, entry.sources))
        return shown | {entry for entry in needed if entry.op is None}

    def _all_but_identities(self, wanted: set[Entry]) -> set[Entry]:
        hidden: set[Entry | None] = set()
        for entry in self.tape.entries:
            if entry.op is not None and entry.op.is_output_node:
                hidden.add(entry.sources[0])  # the node that a Function's outputs share
            elif entry.op and entry.op.is_identity and not self._names.variable(entry):
                hidden.add(entry)
        return wanted | {entry for entry in self.tape.entries if entry not in hidden}

    def _add_node(self, entry: Entry) -> None:
        kind, tensor = "step" if entry.op else "input", entry.tensor
        if tensor is not None and not tensor._requires_grad:
            kind = "constant"
        elif isinstance(tensor, Parameter) and not self._names.given(entry):
            kind = "parameter"
        node = self.node_of[entry] = Node(len(self.nodes), entry, kind, self._scope)
        self.nodes.append(node)

    def _add_edges(self, node: Node, shown: set[Entry]) -> None:
        recipe = node._recipe = _recipe(node._entry, shown)
        for number, operand in enumerate(recipe.operands):
            edge = Edge(len(self.edges), self.node_of[operand.entry], node, recipe, number)
            self.edges.append(edge)
            node.incoming.append(edge)
            edge.source.outgoing.append(edge)

    def _find_variables(self) -> None:
        names, tree = self._names, self.modules
        tensors = collections.defaultdict(set)
        for entry in self.node_of:
            if entry.op is None:
                tensors[names.variable(entry)].add(id(entry.tensor))
        for entry, node in self.node_of.items():
            variable = names.variable(entry)
            parameter, node.module = tree.parameters.get(id(entry.tensor), (None, ""))
            if entry.call is not None and entry.op is not None:
                node.module = tree.paths.get(id(entry.call.module), "")
                node._within = [(x, tree.paths.get(id(x.module), "")) for x in entry.call.within]
            # The `w` of `for w in weights` is each of them in turn.
            is_vague = entry.op is None and len(tensors[variable]) > 1
            place = names.place(entry) if is_vague or variable is None else None
            node.variable = names.given(entry) or parameter or place or variable
            for other in (tree.other_names.get(id(entry.tensor)), variable, names.place(entry)):
                if other is not None:
                    self.other_names[other] = node

    def _name_nodes(self, fallbacks: dict[Entry, str | None], inputs: dict[Entry, None]) -> None:
        uses = collections.Counter(node.variable for node in self.nodes)
        taken = {*uses, *fallbacks.values()}
        unused = (name for n in itertools.count(1) if (name := f"v{n}") not in taken)
        stems = [node.variable or fallbacks.get(node._entry) or next(unused) for node in self.nodes]
        uses, seen = collections.Counter(stems), collections.Counter[str]()
        for node, stem in zip(self.nodes, stems, strict=True):
            seen[stem] += 1
            is_plain = uses[stem] == 1 or (seen[stem] == 1 and node._entry in inputs)
            node.name = stem if is_plain else f"{stem}#{seen[stem]}"
            self.other_names[stem] = node
            if node.kind != "constant":
                self._scope.variables.add(stem)
            if (fallback := fallbacks.get(node._entry)) is not None:
                self.other_names.setdefault(fallback, node)


def _entries_among(argument: Any) -> Iterator[Entry]:
    if isinstance(argument, Entry):
        yield argument
    elif isinstance(argument, (tuple, list)) and not isinstance(argument, Constant):
        for item in argument:
            yield from _entries_among(item)


def _recipe(result: Entry, shown: set[Entry]) -> Recipe:
    entries, seen = [result], {result}
    for entry in entries:  # grows as it goes
        for source in entry.sources:
            if source is not None and source not in shown and source not in seen:
                seen.add(source)
                entries.append(source)
    entries.sort(key=lambda entry: entry.time)
    slots: dict[Entry, list[Slot]] = {}
    for entry in entries:
        for position, source in enumerate(entry.sources):
            if source is not None and source in shown:
                slots.setdefault(source, []).append((entry, position))
    if all(len(each) == 1 for each in slots.values()):
        return Recipe(entries, [Operand(*pair) for pair in slots.items()])

    # `x * x` uses x twice and `x.var()` once, however often their primitives read it.
    call = result.call
    passed = call and collections.Counter(_entries_among((call.args, *call.kwargs.values())))
    operands = []
    for source, uses in slots.items():
        if not passed or passed[source] == len(uses):
            operands += [Operand(source, [slot]) for slot in uses]
        else:
            operands.append(Operand(source, uses))
    return Recipe(entries, operands)
