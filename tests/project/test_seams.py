"""Rules of the design that imports alone do not show."""

import ast
from pathlib import Path

import pytest

import wengert

PACKAGE = Path(wengert.__file__).parent
FIELDS = {*wengert.Tensor.__slots__, "_hooks"}


def is_name_of_op(node):
    owner = getattr(node, "value", None)
    is_op = "op" in (getattr(owner, "id", None), getattr(owner, "attr", None))
    return isinstance(node, ast.Attribute) and node.attr == "name" and is_op


def goes_by_the_name_of_an_op(node):
    if isinstance(node, ast.Compare):
        return any(map(is_name_of_op, [node.left, *node.comparators]))
    return isinstance(node, ast.Subscript) and is_name_of_op(node.slice)


def stores_to_a_field_of_a_tensor(node):
    is_store = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    return is_store and node.attr in FIELDS


def disassembles(node):
    if isinstance(node, ast.Import):
        return any(alias.name == "dis" for alias in node.names)
    return isinstance(node, ast.ImportFrom) and node.module == "dis"


RULES = [
    (goes_by_the_name_of_an_op, "_prims", "node.op.name in names"),
    (stores_to_a_field_of_a_tensor, "_core", "x._node, y = None, None"),
    (disassembles, "_compiler/guards", "import dis"),
]


@pytest.fixture(scope="module")
def sources():
    return {path: ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}


@pytest.mark.parametrize(("does_it", "home", "example"), RULES)
@pytest.mark.slow
def test_only_one_folder_may(does_it, home, example, sources):
    assert any(map(does_it, ast.walk(ast.parse(example))))
    places = [
        f"{path.relative_to(PACKAGE)}:{node.lineno}"
        for path, tree in sources.items()
        if not path.is_relative_to(PACKAGE / home)
        for node in ast.walk(tree)
        if does_it(node)
    ]
    assert places == []
