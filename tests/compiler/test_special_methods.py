"""Built-ins that call special methods are followed, even where no graph break is possible."""

import collections
import dataclasses
import enum
import fractions
import math
import types
import typing

import numpy as np
import pytest

import wengert
from wengert.utils.data import default_collate

from compiler.scenarios import assert_replays, data, held, run_compiled

MODULES = collections, enum, fractions, math, types, typing


@dataclasses.dataclass(frozen=True, order=True)
class Key:
    number: int
    text: str = "a"


class Rank:
    def __init__(self, number):
        self.number = number

    def __hash__(self):
        return hash(self.number)

    def __eq__(self, other):
        return self.number == getattr(other, "number", None)

    def __lt__(self, other):
        return self.number < other.number

    def __float__(self):
        return self.number + 0.5

    def __repr__(self):
        return "r" * self.number


def world():
    scope = {module.__name__: module for module in MODULES}
    scope |= {"T": wengert, "np": np, "Key": Key, "Rank": Rank, "collate": default_collate}
    scope |= {"rank": Rank(1), "counts": collections.defaultdict(int), "long": [0] * 3000}
    scope |= {"table": {Key(1): 2.0, Key(2, "b"): 3.0, Rank(2): 5.0, (Key(2), 0): 7.0}}
    scope |= {"keys": {Key(1), Rank(2)}, "window": collections.deque([0], 2)}
    scope |= {"ordered": collections.OrderedDict(), "error": ValueError(), "w": wengert.ones(2)}
    scope |= {"view": types.MappingProxyType(scope["counts"]), "Side": enum.Enum("Side", "L R")}
    return scope


def change(scope, n):
    scope["rank"].number = scope["counts"]["n"] = scope["long"][5] = scope["window"][0] = n
    scope["ordered"]["n"], scope["error"].args = Rank(n), ("e" * n,)
    scope.update(n=n, text="ab"[n % 2], key=Key(n))


EXPRESSIONS = """
    table.get(Key(n), 1); table.get(Key(n, text), 1); table.get(key, 1); table.get(rank, 1);
    table.get((Key(n), 0), 1); {key: 2}.get(Key(1), 3); len({rank, Rank(2), Rank(2)}); key in keys;
    Rank(n) in keys; sum(table.values()); hash(rank); hash((key, 1)) % 7; hash(w) == hash(w);
    [Rank(1), Rank(2), rank].count(Rank(2)); [Rank(2), rank].index(rank); (rank,) < (Rank(2),);
    sorted([Rank(2), rank])[0].number; sorted([Key(2), key], reverse=True)[1].number;
    {"a": rank} == {"a": Rank(2)}; ordered == collections.OrderedDict(n=Rank(2));
    len(str(ordered)); len(repr([rank, (rank,)])); len("%r" % rank); len("%s %d" % (rank, n));
    len("%(n)s" % ordered); len("{0.number:{1}}{k[n]!r}".format(rank, n, k=ordered));
    len(str(error)); math.sqrt(rank); math.factorial(T.tensor(3)); math.pow(T.tensor(3.0), n);
    view["n"]; sum(view.values()); types.MappingProxyType({"a": n})["a"]; len(Side.__members__);
    window.copy().maxlen + window.copy()[0]; counts.copy()["n"] + counts.copy()["z"]; sum(long);
    2 in long; slice(n, None).indices(9)[0]; type("Made", (), {"a": n}).a; np.mgrid[0:4][n];
    typing.get_args(list[int]) == (int,); sum(v for _, v in np.ndenumerate(np.eye(2)));
    len(list(iter([1, 2, 3].pop, n))); T.get_num_threads(); collate([w, w * n]).sum()
"""


PLACES = {
    "transform": "step = T.func.grad(lambda x: (x * x * (...)).sum())",
    "generator": "step = lambda x: sum(x * 2 * (...) for _ in 'ab')",
    "handler": "def step(x):\n try: {}[0]\n except KeyError: return x * 2 * (...)",
    "dual level": "def step(x):\n with T.autograd.forward_ad.dual_level(): return x * 2 * (...)",
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("expression", [each.strip() for each in EXPRESSIONS.split(";")])
def test_it_is_followed(expression, place):
    def scenario(compile):
        scope = world()
        exec(PLACES[place].replace("...", expression), scope)
        step, seen = compile(scope["step"]), []
        for n in held(1, 2, 3):
            change(scope, n)
            seen.append(step(data(n, 2)))
        return seen

    assert_replays(scenario)


def test_an_outside_dict_takes_keys_that_the_step_makes():
    def scenario(compile):
        totals = {Key(0): 0}

        @compile
        def step(x, n):
            totals[Key(n)] = totals.get(Key(n), 0) + 1
            return x * totals[Key(0)]

        return [(step(data(0, 2), n), repr(totals)) for n in held(0, 1, 0)]

    assert_replays(scenario)


@pytest.mark.parametrize("how", ["the step", "its hash"])
def test_a_key_that_is_changed_makes_a_graph_break(how):
    class Counted(Rank):
        calls = 0

        def __hash__(self):
            self.calls += how == "its hash"
            return hash(self.number)

    def scenario(compile):
        key = Counted(0)

        @compile
        def step(x):
            key.number += how == "the step"
            return x * ({key: 1}.get(Rank(2), 5))

        return [(step(data(0, 2)), key.calls) for _ in range(6)]

    assert "uses as a key" in run_compiled(scenario).graph_breaks[0]


def test_remove_fails_as_in_python():
    def scenario(compile):
        @compile
        def step(x, n):
            ranks = [Rank(1), Rank(2)]
            try:
                ranks.remove(Rank(n))
            except ValueError as error:
                return x, str(error)
            return x * ranks[0].number

        return [step(data(0, 2), n) for n in held(1, 2, 3)]

    assert_replays(scenario)
