"""Walking and copying syntax trees, and what they tell of a loop's variables."""

from __future__ import annotations

import ast
import copy
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

Block = list[ast.stmt]
Node = TypeVar("Node", bound=ast.AST)

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
LOOPS = (ast.For, ast.AsyncFor, ast.While)
SCOPES = (*FUNCTIONS, ast.ClassDef, ast.Lambda)
# With these, code can reach a variable without naming it.
_INTROSPECTION = ("breakpoint", "dir", "eval", "exec", "globals", "locals", "vars")


def with_blocks(node: Node, change: Callable[[Block, str], Block]) -> Node:
    """A copy of a statement, in which `change(block, field)` replaces each block."""
    result = copy.copy(node)
    for field, value in ast.iter_fields(node):
        if field in ("body", "orelse", "finalbody"):
            setattr(result, field, change(value, field))
        elif field in ("handlers", "cases"):
            setattr(result, field, [with_blocks(each, change) for each in value])
    return result


def parse_at(source: str, place: ast.stmt) -> Any:
    """One statement, all of which lies at the start of `place`."""
    (statement,) = ast.parse(source).body
    for node in ast.walk(statement):
        vars(node).update(lineno=place.lineno, col_offset=place.col_offset)
        vars(node).update(end_lineno=place.lineno, end_col_offset=place.col_offset)
    return statement


def walk_scope(block: Block) -> Iterator[ast.AST]:
    """Like `ast.walk`, without the bodies of functions and classes."""
    pending: list[ast.AST] = list(block)
    while pending:
        node = pending.pop()
        yield node
        inside: Any = node.body if isinstance(node, SCOPES) else []
        skipped = inside if isinstance(inside, list) else [inside]
        pending += [child for child in ast.iter_child_nodes(node) if child not in skipped]


def mentions(nodes: Iterable[ast.AST]) -> Counter[str]:
    """How often each variable is read, bound or declared, in whichever scope."""
    found: Counter[str] = Counter()
    for root in nodes:
        for node in ast.walk(root):
            match node:
                case ast.Name(id=name) | ast.arg(arg=name) | ast.MatchMapping(rest=str(name)):
                    found[name] += 1
                case ast.Global(names=names) | ast.Nonlocal(names=names):
                    found.update(names)
                case ast.alias() if node.name != "*":
                    found[node.asname or node.name.partition(".")[0]] += 1
                case _ if (bound := getattr(node, "name", None)) and str(bound).isidentifier():
                    found[bound] += 1  # a definition, an `except ... as` or a pattern
    return found


def private_variables(body: Block, in_scope: Counter[str]) -> set[str]:
    """Those whose values never outlive an iteration. `in_scope` has the whole scope's mentions."""
    if any(name in in_scope for name in _INTROSPECTION):
        return set()
    # A closure would see later values, `del` unbinds, and `__x` has a second spelling in a class.
    unsure = (*SCOPES, ast.GeneratorExp, ast.Delete, getattr(ast, "TypeAlias", ast.Delete))
    nodes = list(walk_scope(body))
    shared = {*mentions(node for node in nodes if isinstance(node, unsure))}
    shared.update(node.name for node in nodes if isinstance(node, ast.ExceptHandler) and node.name)
    shared.update(_used_before_assignment(body, set()))
    counts = mentions(body).items()
    return {name for name, count in counts if count == in_scope[name] and "__" not in name} - shared


def _used_before_assignment(block: Block, assigned: set[str]) -> set[str]:
    """An assignment counts for the rest of its own block only."""
    assigned, found = set(assigned), set()
    for statement in block:
        targets: list[ast.expr] = []
        blocks: list[Block] = []
        match statement:
            case ast.Assign():
                targets, head = statement.targets, [statement.value]
            case ast.For():
                head = [statement.iter]
                bound = ast.Assign([statement.target], ast.Constant(None))
                blocks = [[bound, *statement.body], statement.orelse]
            case ast.If() | ast.While():
                head, blocks = [statement.test], [statement.body, statement.orelse]
            case ast.With():
                head = [part for item in statement.items for part in vars(item).values() if part]
                blocks = [statement.body]
            case _:
                found |= mentions([statement]).keys() - assigned
                continue
        found |= mentions(head).keys() - assigned
        for inner in blocks:
            found |= _used_before_assignment(inner, assigned)
        for target in targets:
            for part in target.elts if isinstance(target, ast.Tuple) else [target]:
                if isinstance(part, ast.Name):
                    assigned.add(part.id)
                else:
                    found |= mentions([part]).keys() - assigned
    return found
