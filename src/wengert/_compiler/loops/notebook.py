"""`%%compile`, for IPython and Jupyter."""

from __future__ import annotations

import ast
import sys
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import output_can_be_silenced

from wengert._compiler.loops import step, training
from wengert._compiler.loops.rewrite import compile_with_loops


def register(shell: Any) -> None:
    def magic(line: str, cell: str) -> Any:
        """Run the cell with its training loops compiled, and tell how they ran."""
        __tracebackhide__ = True
        if line.strip():
            raise UsageError("%%compile takes no arguments")
        # The blank line stands for `%%compile`, so that lines keep the numbers that are shown.
        source = "\n" + shell.transform_cell(cell)
        file = shell.compile.cache(source, shell.execution_count, raw_code=f"%%compile\n{cell}")
        tree = shell.transform_ast(shell.compile.ast_parse(source, file))
        last = ast.Expression(ast.Constant(None, lineno=1, col_offset=0))
        if tree.body and isinstance(tree.body[-1], ast.Expr):
            last.body = tree.body.pop().value
        code, result = shell.compile(tree, file, "exec"), shell.compile(last, file, "eval")
        # An embedded shell has local variables, which a function could not share.
        is_on = step.is_enabled() and shell.user_ns is shell.user_global_ns
        if is_on:
            code = compile_with_loops(tree, file, flags=shell.compile.flags) or code
        before = {loop: loop.iterations for loop in training.training_loops()}
        try:
            exec(code, shell.user_global_ns, shell.user_ns)
            return eval(result, shell.user_global_ns, shell.user_ns)
        finally:
            if is_on:
                ran = [x for x in training.training_loops() if x.iterations != before.get(x)]
                print(training.summary(ran, here=file), file=sys.stderr)

    shell.register_magic_function(output_can_be_silenced(magic), "cell", "compile")
