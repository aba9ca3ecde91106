"""Rules of the design that imports alone do not show."""

import ast
import importlib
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
    (disassembles, "_compiler/interpreter", "import dis"),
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


# No step can read these, or the compiler guards them in another way.
UNGUARDED_GLOBALS = {
    "_core/copy_on_write.py": {"_spared"},
    "_core/dtypes.py": {"_default"},
    "_core/eager_kernels.py": {"_by_formula"},
    "_core/lost_gradient.py": {"_warned"},
    "_core/node.py": {"_accumulators", "hooked_siblings"},
    "_core/override_wrappers.py": {"ORIGINALS"},
    "_core/recorder.py": {"FOLLOWED_FUNCTIONS"},
    "_core/state.py": {"process", "thread"},
    "_numpy/table.py": {"ADAPTERS"},
    "_ops/support/return_types.py": {"RESULT_TYPES"},
    "_ops/support/settings.py": {"_followers"},
    "_prims/shape/copies.py": {"copy"},
    "_support/exports.py": {"_true_paths"},
    "distributions/kl.py": {"_RULES"},
    "fit/_steps.py": {"_notes"},
}
MUTATORS = {"add", "append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update"}


def variable_changed_by(node):
    if isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node.ctx, ast.Load) and getattr(node, "attr", None) not in MUTATORS:
            return None
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        return getattr(node, "id", None)
    return None


def changing_globals(tree):
    """The module's variables that its functions rebind or change."""
    targets = [getattr(each, "targets", [getattr(each, "target", None)]) for each in tree.body]
    defined = {getattr(target, "id", "") for each in targets for target in each}
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    nodes = [node for function in functions for node in ast.walk(function)]
    rebound = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    return defined & (rebound | set(map(variable_changed_by, nodes)))


@pytest.mark.slow
def test_a_module_that_keeps_settings_tells_the_compiler(sources):
    example = "a = 1\nb: dict = {}\nc = []\ndef f():\n global a\n b[0].x = c[0]"
    assert changing_globals(ast.parse(example)) == {"a", "b"}
    unguarded = {}
    for path, tree in sources.items():
        place = path.relative_to(PACKAGE)
        if place.parts[0] != "_compiler" and (names := changing_globals(tree)):
            module = importlib.import_module(".".join(["wengert", *place.with_suffix("").parts]))
            if rest := names - set(getattr(module, "_GUARDED_GLOBALS", ())):
                unguarded[place.as_posix()] = rest
    assert unguarded == UNGUARDED_GLOBALS
