"""Python's own features work in a compiled step as they do outside it, recorded and replayed."""

import collections
import contextlib
import copy
import dataclasses
import enum
import functools
import heapq
import io
import itertools
import logging
import math
import operator
import re
import sys
import textwrap
import traceback
import types
import typing
import warnings

import numpy as np
import pytest

import wengert
from wengert._compiler.budget import Budget
from wengert._compiler.interpreter import bytecode

from compiler.scenarios import frozen

MODULES = collections, contextlib, copy, dataclasses, enum, functools, heapq, io, itertools
MODULES += logging, math, operator, re, sys, traceback, types, typing, warnings
PRELUDE = """
log, table, box = [], {"a": 1, "b": 2.5}, types.SimpleNamespace(n=0, items=[1, 2, 3])
data, array, count = T.arange(40.0), np.arange(12.0), 0

@dataclasses.dataclass
class Point:
    x: float
    y: float = 2.0

class Slotted:
    __slots__ = ("a", "b")

class Base:
    scale = 2
    def __init__(self, k): self.k = k
    def f(self, x): return x * self.k * self.scale
    def __add__(self, other): return Base(self.k + getattr(other, "k", other))
    __radd__ = __add__
    @classmethod
    def make(cls): return cls(3)
    @property
    def double(self): return 2 * self.k
    @double.setter
    def double(self, value): self.k = value / 2

class Child(Base):
    def __init__(self, k): super().__init__(k + 1)
    def f(self, x): return super().f(x) + super(Child, self).f(x)

class Noted:
    def __enter__(self): log.append("in"); return 5
    def __exit__(self, kind, error, tb): log.append(("out", kind and kind.__name__)); return True

class Old:
    def __init__(self): warnings.warn("old", stacklevel=2)

class Counter:
    def __init__(self, n): self.n = n
    def __iter__(self): return self
    def __next__(self):
        self.n -= 1
        if self.n < 0: raise StopIteration("spent")
        return self.n

@contextlib.contextmanager
def noted(name):
    log.append(name)
    try: yield name
    finally: log.append("end " + name)

def pairs(n):
    try:
        for k in range(n):
            sent = yield k, k * k
            if sent: log.append(sent)
        return "done"
    finally: log.append("closed")

def fail(k):
    if k % 3 == 0: raise ValueError(f"bad {k}")
    return k

def shout(x):
    y = x * 2
    print("shout", y.sum().item())
    return y + 1

Pair = collections.namedtuple("Pair", "a b")
Color = enum.Enum("Color", "RED BLUE")
held, slotted, window = Child(1), Slotted(), collections.deque(maxlen=3)
stream, rng, seen = itertools.count(), np.random.default_rng(0), set()
slotted.a = 0
"""
# Bodies of `step(x, i)`, between lines of dashes. These have no graph break.
WHOLE = """
a, (b, *c), d = 1, (2, x, i), [4]
return a, b, c, d
--
return [x * k for k in range(3) if k != 1], {k: v for k, v in table.items()}, {k for k in (1, 2)}
--
def inner(a, b=2, *rest, c, d=4, **more): return a + b + c + d + len(rest) + len(more)
return inner(x, c=i), inner(*[x, 1, 2], **{"c": 1}, e=5), (lambda k=i: k)()
--
total = 0
def add(k):
    nonlocal total
    total += k
for k in (1, i, x): add(k)
return total
--
global count
count += 1
box.n += i
table["a"] += 1
table[f"new"] = x * count
log.append((i, x.sum().item()))
return log[-1], len(log)
--
try: fail(i)
except (KeyError, ValueError) as error: log.append(error.args)
else: log.append("fine")
finally: box.n += 1
--
for k in range(4):
    try:
        if k == 1: continue
        if k == 3: break
        x = x + k
    finally: log.append(k)
else: x = -x
return x
--
with Noted() as five, noted("b") as name:
    log.append(name)
    x = x * five
with Noted(): {}["missing"]
with contextlib.suppress(ZeroDivisionError): 1 / 0
return x
--
def outer():
    result = yield from pairs(2)
    yield result, 0
walk = pairs(3)
first = next(walk), walk.send("hello")
walk.close()
return first, list(outer()), dict(pairs(2)), any(a for a, _ in pairs(5))
--
return Child(i).f(x), (1 + Base.make() + held).k, held.double, isinstance(held, (int, Base))
--
held.double = i
slotted.a += 1
slotted.b = x + slotted.a
return held.k, slotted.b
--
point = dataclasses.replace(Point(x, i), y=i + 1)
return point.x, point.y, Point(1) == Point(1), Pair(x, i)._replace(a=1), Pair(*"ab").b
--
match {"kind": "a", "values": [x, i, 3]}, Point(1, 2), Color.RED:
    case {"kind": "b"}, _, _: return 0
    case {"values": [first, *rest], **others}, Point(1, y=int(y)), Color.RED | Color.BLUE:
        return first, rest, others, y
--
return f"{i:03d} {i / 7!r:>9.4} {table['b']}", "%d-%s" % (i, "a"), "{} {k}".format(i, k=2), str(i)
--
return i and x, i or 5, not i, 1 < i <= 4, i if i % 2 else None, (n := i * 2) + n, -i, ~i, i**2 // 3
--
items = [3, i, 1]
items.sort()
items[1:2] = [x, x]
del items[0]
items += (7,)
return items[::-1], items * 2, 7 in [7, i], items.pop(), sorted("bca", key=ord, reverse=True)
--
return sum(x * k for k in box.items), min(3, i), max(box.items, key=lambda k: -k), all(box.items)
--
return [*zip(map(abs, box.items), filter(None, (0, x.ndim, 2)))], [*enumerate(reversed("ab"), 1)]
--
grid = itertools.product(range(2), "a"), itertools.chain([x], [i]), itertools.accumulate([1, i, x])
return [*map(list, grid)], functools.reduce(operator.mul, [x, 2, i]), operator.itemgetter(1)([0, x])
--
made = collections.defaultdict(list)
made["a"].append(x)
ordered = collections.OrderedDict(b=i) | {"c": 1}
return dict(made), ordered, {**table, "c": i}.get("c"), table.setdefault("z", i), table.pop("q", 0)
--
return list(Counter(3)), 1 in Counter(2), [k for k in Counter(2)]
--
class Local(Base):
    scale = i
    def f(self, x): return super().f(x) + 1
return Local(2).f(x)
--
import math as m
from os import path
return x * m.sqrt(i) + math.isnan(x.sum().item()), path.sep
--
return T.from_numpy(array[i : i + 2]) * np.sin(array).sum(), x * array[:3], array[i], array.shape
--
mask = np.zeros(3)
mask[1] = 2
return x * T.tensor(mask), T.tensor([i, i + 1, 2 * i])
--
y = x.expand(20, 3) * data[:20, None]
out = T.zeros(12, 3)
out[i] = y[i + 1] * 2
out[i : i + 1, 1] = 1
return data[i : i + 3] * x, data[i] + 1, y[i, 1:].sum(), y[..., i % 3].sum(), out
--
data[i] = data[i] + 1
data[i + 1 : i + 3] = x[:2]
return data.sum()
--
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
return x * fib(6), fib
--
assert i >= 0, "negative"
y = x
del y
try: return y
except UnboundLocalError: return x * 2
--
def numbered(k):
    def get(): return k, i
    return get
box.get = numbered(x * 2)
return box.get()
--
table[i] = x.sum().item()
box.best = min(getattr(box, "best", 99.0), x.sum().item())
--
window.append(x.sum().item())
return hasattr(box, "nothing"), callable(box), type(i), vars(box)["n"]
--
joined = sum([box.items], [])
joined.append(x)
return joined, box.items
--
return {(3,): x * 2}.get(x.shape), {T.Size([3]): 1}[(3,)]
--
more = [x]
more.extend(len(more) * x for _ in range(3))
return more
--
box.activation = getattr(box, "activation", T.tanh)
return x if box.activation is T.relu else box.activation(x)
--
return x * T.from_numpy(np.ones(3) + np.eye(3)[0])
--
return T.stack([data[k : k + 3] for k in T.tensor([1, 5]) + i])
--
def rate(y, t, function, cls, self): return y * t + function + cls + self
return functools.partial(rate, t=i, function=1, cls=2, self=3)(x)
--
return held.f.__call__(x), held.f.__name__
--
class Diverged(Exception):
    def __init__(self, step): self.step = step
return Diverged(3).args
--
class Noisy:
    def __iter__(self): log.append("iter"); return iter([i])
for k in itertools.chain([1], Noisy()): log.append(k)
--
def source():
    with noted("open"): yield 1
    log.append("went on")
items = source()
next(items)
items.close()
--
def outer(): log.append((yield from Counter(1)))
return list(outer())
--
mine = other = {"a"}
mine |= table.keys()
return sorted(mine), other, type(frozenset("a") & table.keys()).__name__
--
return math.gcd(T.tensor(6), 4), [x].__mul__(T.tensor(2))
"""
BROKEN = """
def loud(y):
    print(y.sum().item())
    return y * fail(i)
try: return loud(x * 2)
except ValueError: return -x
--
both = itertools.chain([1], [i])
print(type(both).__name__)
return type(both).__name__, list(both)
--
pair = [Base(1), Base(2)]
log.append(sorted(pair, key=id)[0] is pair[id(pair[1]) < id(pair[0])])
--
return collections.deque([1, 2], 3) + collections.deque([i, i])
--
class Made(print() or Base): pass
return Made(2).f(x)
--
with warnings.catch_warnings(record=True, action="always") as caught: Old()
return caught[0].filename, caught[0].lineno
--
return x * bool(re.compile("a+").match("a" * (i % 2)))
--
data[i : i + 2] += x[0]
data[i // 2] += 1
return data._version
--
try: return box.items[i - 3] * x
except IndexError: return -x
--
w = T.ones(3, requires_grad=True)
out = T.zeros(2, 3)
row = out[1]
print(i)
row.copy_(w * x)
return T.autograd.grad(out.pow(2).sum(), w)
--
w = T.ones(3, requires_grad=True)
y = T.utils.checkpoint.checkpoint(lambda v: (v * x).sin(), w, use_reentrant=False)
print(i)
return T.autograd.grad(y.sum(), w)
--
print("before", i)
y = x * 2
print(y, f"{y.sum():.3f}", y.sum().item(), sep="|")
return y + 1
--
return shout(x) * shout(x + i)
--
for k, (a, b) in enumerate(zip([x, x * 2], box.items)):
    print(k, a.tolist(), b)
    x = x + a
return x
--
for name, value in table.items(): print(name, value * i)
--
with T.no_grad(), noted("a"):
    print(T.is_grad_enabled())
    y = x * next(stream)
return y, T.is_grad_enabled()
--
return x * rng.normal() + T.from_numpy(rng.random(3)).float(), data[rng.integers(40, size=2)]
--
return sum(shout(x) for _ in range(2)), [shout(x * k) for k in range(2)]
--
try:
    print(int("12" if i % 2 else "no"), next(iter([]) if i == 4 else stream))
except ValueError as error:
    log.append((str(error), sys.exc_info()[0].__name__))
finally:
    box.n += 1
return x * 2
--
log.append(x.sum().item())
return sum(log[-3:]) / len(log), np.mean(log), max(log)
--
window.append(i)
seen.add(i % 3)
return sum(window), sorted(seen), len(window), i in seen
--
array[i] = x.sum().item()
array[:] += 1
return T.from_numpy(array) * 2, x.numpy().sum()
--
heapq.heappush(log, -i)
box.items.insert(0, i)
return log[0], box.items[0], copy.deepcopy(box).n, re.sub("a", "b", f"a{i}")
--
Base.scale += 1
del table["a"]
table["a"] = i
return held.f(x), list(table)
--
parts = [x]
def more(): parts.append(parts[-1] * 2)
point = Point(parts)
for _ in range(2):
    more()
    print(len(parts))
return parts, point.x is parts
--
y = x + 1
log.append("before")
print(math.log(i - 3))
data.add_(1)
log.append("after")
--
box.n += 1
data.add_(1)
y = x[T.tensor([i])]
box.n += 10
--
try: fail(i)
except ValueError:
    print("caught")
    raise KeyError(i) from None
return x * 2
--
def walk():
    yield x
    print("between")
    yield x * 2
return [each + 1 for each in walk()]
--
w = T.ones(3, requires_grad=True)
loss = (w * x).sum()
print(loss.item())
loss.backward()
return w.grad, loss
"""


def bodies(text):
    return [pytest.param(each, id=each[:40]) for each in text.strip().split("\n--\n")]


def observe(body, decorator):
    scope = {module.__name__: module for module in MODULES} | {"T": wengert, "np": np}
    scope["__name__"] = __name__
    exec(PRELUDE + "def step(x, i):\n" + textwrap.indent(body, "    "), scope)
    step, seen = decorator(scope["step"]), []
    for i in (1, 1, 2, 3, 4, 5, 6, 7, 7, 8):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                result = step(wengert.arange(3.0) + i, i)
            except Exception as error:
                lines = traceback.extract_tb(error.__traceback__)
                result = (
                    repr(error),
                    [(x.name, x.lineno) for x in lines if x.filename == "<string>"],
                )
        state = [scope[name] for name in ("log", "table", "data", "count", "window", "seen")]
        state += [vars(scope["box"]), vars(scope["held"]), scope["array"].tolist()]
        text = repr(frozen([result, state]))
        seen.append((re.sub(" at 0x[0-9a-fA-F]+", "", text), printed.getvalue()))
    return seen, step


def compare(body, **options):
    wanted, _ = observe(body, lambda step: step)
    got, step = observe(body, wengert.compile(**options))
    assert got == wanted
    return step.report()


@pytest.mark.parametrize("body", bodies(WHOLE))
def test_a_step_is_one_segment(body):
    report = compare(body, fullgraph=True)
    assert (report.graph_breaks, report.eager_calls) == ((), 0)
    assert report.replays >= 4, report.causes


@pytest.mark.parametrize("body", bodies(BROKEN))
def test_a_step_with_graph_breaks_or_errors(body):
    with warnings.catch_warnings(action="ignore", category=wengert.CompileWarning):
        report = compare(body)
    assert report.replays > 0, report.reasons


def test_an_error_after_a_break_in_a_callee_is_recorded_up_to_its_handler():
    assert compare(bodies(BROKEN)[0].values[0], fullgraph=True).eager_calls == 0


@pytest.mark.parametrize("body", bodies(WHOLE) + bodies(BROKEN))
def test_the_rest_of_a_call_is_interpreted_after_a_break(body, monkeypatch):
    """With no recording for what follows `print`, the plain machine runs all of the body."""
    monkeypatch.setattr(Budget, "may_record", lambda self, start: start.frames is None)
    with warnings.catch_warnings(action="ignore", category=wengert.CompileWarning):
        assert compare("print()\n" + body).eager_calls


def test_this_pythons_bytecode_is_known():
    """Only what belongs to asynchronous code, `except*` or annotations is left out."""
    unknown = set()
    for module in (collections, contextlib, dataclasses, enum, functools, logging, typing):
        with open(module.__file__, "rb") as file:
            waiting = [compile(file.read(), module.__file__, "exec")]
        for code in waiting:
            waiting += [each for each in code.co_consts if isinstance(each, types.CodeType)]
        for code in waiting[1:]:
            try:
                bytecode.Program(code)
            except bytecode.UnknownBytecode as error:
                unknown.update(re.findall(r"bytecode (\w+)", str(error)))
    unknown = {name for name in unknown if not name.startswith("INTRINSIC_TYPE")}
    assert unknown <= {"SETUP_ANNOTATIONS", "DELETE_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
