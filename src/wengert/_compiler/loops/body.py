"""A loop's body as a function of no arguments, which shares the variables around the loop."""

from __future__ import annotations
import __future__

import ast
from types import CodeType
from typing import Any

from wengert._compiler.loops.loop import BREAK, CONTINUE
from wengert._compiler.loops.syntax import LOOPS, SCOPES, Block, parse_at, walk_scope, with_blocks


def find_obstacle(body: Block) -> str | None:
    """Why these statements would not do the same in a function of their own."""
    for node in walk_scope(body):
        match node:
            case ast.Yield() | ast.YieldFrom():
                return "its body has a `yield`"
            case ast.Await() | ast.AsyncFor() | ast.AsyncWith() | ast.comprehension(is_async=1):
                return "its body awaits"
            case ast.alias(name="*"):
                return "its body has an `import *`"
            case (
                ast.Name(id="breakpoint" | "eval" | "exec" | "locals" | "UnboundLocalError" as name)
                | ast.Call(func=ast.Name(id="dir" | "vars" as name), args=[])
            ):
                return f"its body uses `{name}`"
    return None


def compile_body(
    body: Block, names: CodeType, enclosing: CodeType, class_name: str | None
) -> CodeType:
    """The code to put in place of `names`, a lambda in the loop that reads the shared variables.

    Python has sorted those into the lambda's free variables and its globals.
    """
    if "__class__" in names.co_freevars and enclosing.co_argcount:
        _spell_out_super(body, enclosing.co_varnames[0])
    # The outer function provides the cells, and the class has private names mangled.
    outer = parse_at(f"def outer({', '.join(names.co_freevars)}):\n def body(): pass", body[0])
    function = outer.body[0]
    function.name = "<body>"
    function.body = [
        parse_at(f"{keyword} {', '.join(variables)}", body[0])
        for keyword, variables in (("nonlocal", names.co_freevars), ("global", names.co_names))
        if variables
    ]
    function.body += [*_returning(body, True), parse_at(f"return {CONTINUE}", body[-1])]
    top = parse_at(f"class {class_name or '_'}: pass", body[0])  # `_` mangles nothing
    top.body = [outer]
    flags = enclosing.co_flags & __future__.annotations.compiler_flag
    code = compile(ast.Module([top], []), enclosing.co_filename, "exec", flags, dont_inherit=True)
    while code.co_name != function.name:
        (code,) = (each for each in code.co_consts if isinstance(each, CodeType))
    assert code.co_freevars == names.co_freevars
    prefix = "" if enclosing.co_name == "<module>" else f"{enclosing.co_qualname}.<locals>."
    renamed: CodeType = _requalified(code, f"{code.co_qualname}.<locals>.", prefix)
    return renamed.replace(co_name=enclosing.co_name, co_qualname=enclosing.co_qualname)


def _returning(block: Block, is_outermost: bool) -> Block:
    """A copy in which each way out of the loop is a `return` that tells which it was."""
    return [_returning_one(statement, is_outermost) for statement in block]


def _returning_one(statement: ast.stmt, is_outermost: bool) -> Any:
    match statement:
        case ast.Break() | ast.Continue() if is_outermost:
            outcome = BREAK if isinstance(statement, ast.Break) else CONTINUE
            return parse_at(f"return {outcome}", statement)
        case ast.Return():
            result = parse_at("return (None,)", statement)
            if statement.value is not None:
                result.value.elts = [statement.value]
            return result
        case ast.Global() | ast.Nonlocal():  # the function begins with its own
            return parse_at("pass", statement)
        case ast.AnnAssign(target, annotation, value):  # only local names may be `simple`
            return ast.copy_location(ast.AnnAssign(target, annotation, value, simple=0), statement)
    if isinstance(statement, SCOPES):
        return statement
    is_loop = isinstance(statement, LOOPS)
    return with_blocks(
        statement,
        lambda block, field: _returning(block, is_outermost and not (is_loop and field == "body")),
    )


def _spell_out_super(body: Block, first_parameter: str) -> None:
    for node in walk_scope(body):
        match node:
            case ast.Call(func=ast.Name(id="super"), args=[]):
                names = (ast.Name(name, ast.Load()) for name in ("__class__", first_parameter))
                node.args = [ast.copy_location(name, node) for name in names]


def _requalified(constant: Any, old: str, new: str) -> Any:
    """Rename the functions and classes that the body defines. A class has its name as a string."""
    if isinstance(constant, CodeType):
        return constant.replace(
            co_qualname=_requalified(constant.co_qualname, old, new),
            co_consts=tuple(_requalified(each, old, new) for each in constant.co_consts),
        )
    is_name = isinstance(constant, str) and constant.startswith(old)
    return new + constant.removeprefix(old) if is_name else constant
