"""`utils._pytree`, beside PyTorch's."""

import collections
import dataclasses
import importlib

import pytest

import wengert

Point = collections.namedtuple("Point", "x y")


class Subclass(dict):
    pass


TREES = [
    *(1, None, [], [1, (2, None)], {"b": 1, "a": [2, Point(3, 4)]}, Subclass(a=1)),
    *(collections.OrderedDict(a=1), collections.defaultdict(list, a=1), collections.deque([1], 3)),
]


@pytest.fixture
def pytree(t):
    return importlib.import_module(f"{t.__name__}.utils._pytree")


@pytest.fixture
def Pair(pytree):
    class Pair:
        def __init__(self, a, b, label="pair"):
            self.a, self.b, self.label = a, b, label

    pytree.register_pytree_node(
        Pair, lambda p: ([p.a, p.b], p.label), lambda items, label: Pair(*items, label)
    )
    yield Pair
    pytree._deregister_pytree_node(Pair)


@pytest.mark.parametrize("tree", TREES, ids=repr)
def test_a_tree_comes_apart_as_in_pytorch(torch, tree):
    def facts(pytree):
        leaves, spec = pytree.tree_flatten(tree)
        paths = [path for path, _ in pytree.tree_flatten_with_path(tree)[0]]
        assert [pytree.key_get(tree, path) for path in paths] == leaves
        assert list(pytree.tree_iter(tree)) == leaves
        assert len({spec, pytree.tree_structure(tree)}) == 1
        counts = spec.num_leaves, spec.num_nodes, len(spec.children()), spec.is_leaf()
        rebuilt = pytree.tree_unflatten(leaves, spec)
        return leaves, repr(spec), counts, repr(rebuilt), list(map(pytree.keystr, paths))

    assert facts(wengert.utils._pytree) == facts(torch.utils._pytree)


def test_maps(pytree):
    tree, seen = {"a": 1, "b": [2.0, "c"]}, []
    assert pytree.tree_map(max, {"a": 1, "b": 2}, {"b": 3, "a": 0}) == {"a": 1, "b": 3}
    assert pytree.tree_map(len, [[1, 2], "a"], is_leaf=lambda x: x == [1, 2]) == [2, 1]
    assert pytree.tree_map_only(int | float, str, tree) == {"a": "1", "b": ["2.0", "c"]}
    assert pytree.tree_map_only_(lambda x: x == "c", seen.append, tree) is tree
    assert seen == ["c"]
    named = pytree.tree_map_with_path(lambda path, _: pytree.keystr(path), tree)
    assert named == {"a": "['a']", "b": ["['b'][0]", "['b'][1]"]}
    assert (pytree.tree_all(bool, [1, [0]]), pytree.tree_any(bool, [1, [0]])) == (False, True)
    assert pytree.tree_all_only(str, str.islower, tree)
    assert not pytree.tree_any_only(str, str.isupper, tree)


@pytest.mark.parametrize(
    ("tree", "other"), [([1], (1,)), ([1], [1, 2]), ({"a": 1}, {"b": 1}), (Point(1, 2), (1, 2))]
)
def test_trees_that_differ_are_refused(pytree, tree, other):
    with pytest.raises(ValueError, match="mismatch"):
        pytree.tree_map(max, tree, other)
    with pytest.raises(ValueError, match="has length 3"):
        pytree.tree_unflatten([1, 2, 3], pytree.tree_structure(tree))


def test_a_registered_class_goes_through_the_transforms(t, pytree, Pair):
    pair = Pair(t.tensor([1.0, 2.0]), t.tensor([3.0, 4.0]), "mine")
    slopes = t.func.grad(lambda p: (p.a * p.b).sum())(pair)
    assert (slopes.a.tolist(), slopes.b.tolist(), slopes.label) == ([3, 4], [1, 2], "mine")
    assert t.vmap(lambda p: Pair(p.a + p.b, p.a))(pair).a.tolist() == [4, 6]
    assert t.func.jvp(lambda p: p.a * p.b, (pair,), (pair,))[1].tolist() == [6, 16]
    with pytest.raises(RuntimeError):
        t.func.jvp(lambda p: p.a, (pair,), (Pair(pair.a, pair.b, "other"),))
    with pytest.raises(ValueError, match="already registered"):
        pytree.register_pytree_node(Pair, None, None)


def test_a_registered_dataclass(pytree):
    @dataclasses.dataclass
    class Batch:
        x: int
        mask: None = None

    pytree.register_dataclass(Batch)
    assert pytree.tree_map(lambda x: x + 1, [Batch(1)]) == [Batch(2)]
    assert pytree.keystr(pytree.tree_leaves_with_path(Batch(1))[0][0]) == ".x"
    pytree._deregister_pytree_node(Batch)


def test_a_compiled_function_may_map_trees():
    @wengert.compile(fullgraph=True)
    def doubled(tree):
        return wengert.utils._pytree.tree_map(lambda x: x * 2, tree)

    for value in (1.0, 2.0, 3.0):
        assert doubled({"a": [wengert.tensor(value)]})["a"][0].item() == 2 * value
