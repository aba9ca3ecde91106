"""Puts this at the start of each loop's body, which otherwise stays as it is:

    if LOOP.is_watched and LOOP.next_is_compiled():
        private = variables = None
        try:
            match LOOP.run(BODY):
                case CONTINUE: continue
                case BREAK: break
                case RETURN: return LOOP.take_returned()
        except:
            LOOP.trim_traceback()
            raise

A syntax tree cannot hold a `Loop`, nor define a function without binding a name. So LOOP is first a
string and BODY a lambda, and both are replaced among the constants of the compiled code.
"""

from __future__ import annotations

import ast
import functools
import warnings
from collections import Counter
from dataclasses import dataclass
from types import CodeType
from typing import Any

from wengert._compiler.loops import syntax, training
from wengert._compiler.loops.body import compile_body, find_obstacle
from wengert._compiler.loops.loop import BREAK, CONTINUE, RETURN, Loop
from wengert._compiler.loops.syntax import Block


def compile_with_loops(
    source: bytes | ast.Module, file: str, *, is_script: bool = False, flags: int = 0
) -> CodeType | None:
    """None if there is no loop to rewrite, or if the source does not compile.

    It gives no warnings, which the caller gets by compiling the source as it is. Only a script's
    globals are taken to be out of the reach of other code.
    """
    with warnings.catch_warnings(action="ignore"):
        try:
            tree = ast.parse(source, file) if isinstance(source, bytes) else source
            compile(tree, file, "exec", flags, dont_inherit=True)
            rewriter = _Rewriter(file)
            module = ast.Module(rewriter.block(tree.body, _Scope(tree, None, is_script)), [])
            if not rewriter.loops:
                return None
            return rewriter.link(compile(module, file, "exec", flags, dont_inherit=True))
        except (SyntaxError, ValueError, RecursionError):  # also at Python's limits on nesting
            return None


@dataclass
class _Scope:
    node: ast.AST
    class_name: str | None  # of the nearest class around
    may_have_private: bool = True

    @functools.cached_property
    def mentions(self) -> Counter[str]:
        return syntax.mentions([self.node])


class _Rewriter:
    def __init__(self, file: str) -> None:
        self.file = file
        # By the strings that stand for them.
        self.loops: dict[str, Loop] = {}
        self.bodies: dict[str, tuple[Block, str | None]] = {}

    def block(self, block: Block, scope: _Scope) -> Block:
        return [self._statement(statement, scope) for statement in block]

    def link(self, code: CodeType) -> CodeType:
        """Replace the strings and the lambdas."""
        constants = tuple(self._linked(each, code) for each in code.co_consts)
        code = code.replace(co_consts=constants)
        training.watch(code)
        return code

    def _linked(self, constant: Any, enclosing: CodeType) -> Any:
        if isinstance(constant, CodeType):
            for each in constant.co_consts:
                if isinstance(each, str) and each in self.bodies:
                    body, class_name = self.bodies[each]
                    return compile_body(body, constant, enclosing, class_name)
            return self.link(constant)
        return self.loops.get(constant, constant) if isinstance(constant, str) else constant

    def _statement(self, node: ast.stmt, scope: _Scope) -> ast.stmt:
        if isinstance(node, syntax.FUNCTIONS):
            if any(map(_reads_bytecode, node.decorator_list)):
                return node
            scope = _Scope(node, scope.class_name)
        elif isinstance(node, ast.ClassDef):
            scope = _Scope(node, node.name)
        result = syntax.with_blocks(node, lambda block, _: self.block(block, scope))
        if not isinstance(node, syntax.LOOPS):
            return result
        if not any(isinstance(each, ast.Call) for each in syntax.walk_scope(node.body)):
            return result

        assert isinstance(result, syntax.LOOPS)
        in_class = isinstance(scope.node, ast.ClassDef)
        obstacle = "it is in the body of a class" if in_class else find_obstacle(node.body)
        lines = range(node.body[0].lineno, (node.body[-1].end_lineno or 0) + 1)
        key = f"\0loop {len(self.loops)}"
        self.loops[key] = Loop(self.file, node.lineno, lines, obstacle)
        branch = "pass" if obstacle else self._compiled_branch(key, node.body, scope)
        test = f"if {key!r}.is_watched and {key!r}.next_is_compiled():\n {branch}"
        result.body.insert(0, syntax.parse_at(test, node))
        # Python makes a frozenset of a set that is written there, which may have another order.
        if isinstance(result, ast.For) and not isinstance(result.iter, ast.Set):
            choice = syntax.parse_at(f"{key!r}.begin() if {key!r}.is_watched else 0", node).value
            choice.body.args, choice.orelse = [result.iter], result.iter
            result.iter = ast.copy_location(choice, result.iter)
        return result

    def _compiled_branch(self, key: str, body: Block, scope: _Scope) -> str:
        private = set()
        if scope.may_have_private:
            private = syntax.private_variables(body, scope.mentions)
        shared = [name for name in syntax.mentions(body) if name not in private]
        if "super" in shared and isinstance(scope.node, syntax.FUNCTIONS):
            parameters = scope.node.args.posonlyargs + scope.node.args.args
            shared += [parameter.arg for parameter in parameters[:1]]
        body_key = f"{key} body"
        self.bodies[body_key] = body, scope.class_name

        cases = {CONTINUE: "continue", BREAK: "break"}
        if returns := [each for each in syntax.walk_scope(body) if isinstance(each, ast.Return)]:
            cases[RETURN] = f"return {key!r}.take_returned()"
            if not any(each.value for each in returns):  # an async generator may return no value
                cases[RETURN] = f"{key!r}.take_returned(); return"
        # Release what an inline iteration left in a private variable, such as an open file.
        lines = [f"{name} = None" for name in sorted(private)]
        lines += ["try:", f" match {key!r}.run(lambda: [{body_key!r}, {', '.join(shared)}]):"]
        lines += [f"  case {outcome}: {action}" for outcome, action in cases.items()]
        lines += ["except:", f" {key!r}.trim_traceback()", " raise"]
        return "\n ".join(lines)


def _reads_bytecode(decorator: ast.expr) -> bool:
    """Another compiler, such as Numba, would not know what to do with a `Loop`."""
    return ast.unparse(decorator).partition("(")[0].endswith(("jit", "vectorize"))
