"""Every primitive, by the module and the variable that declare it, such as "math.exp"."""

import ast
import importlib
import inspect
import pkgutil

from wengert import _prims
from wengert._core.op import Op


def _declared():
    for found in pkgutil.walk_packages(_prims.__path__, f"{_prims.__name__}."):
        module = importlib.import_module(found.name)
        for node in ast.walk(ast.parse(inspect.getsource(module))):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                op = getattr(module, node.id, None)
                if isinstance(op, Op) and op.primitive is op:
                    yield f"{found.name.rpartition('.')[2]}.{node.id}", op


PRIMITIVES = dict(_declared())
