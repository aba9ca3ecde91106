"""The places in which Python programs keep a number, for the tests and for the fuzzer.

A place is source code: what sets it up, an expression that reads it, and a statement that stores
`V` in it. Its own names are `o`, `h`, `B` and `C`, and it starts out holding 2 or 2.0.
"""

import abc
import argparse
import collections
import configparser
import contextlib
import contextvars
import copy
import dataclasses
import enum
import fractions
import functools
import itertools
import operator
import os
import re
import threading
import types
import typing
import weakref
from typing import NamedTuple

import numpy as np

import wengert
from wengert import nn

MODULES = (abc, argparse, collections, configparser, contextlib, contextvars, copy, dataclasses)
MODULES += (enum, fractions, functools, itertools, operator, os, threading, types, typing, weakref)
NAMES = {module.__name__: module for module in MODULES} | {"np": np, "T": wengert, "nn": nn}
NAMES |= {"Namespace": types.SimpleNamespace, "partial": functools.partial}
PLACES = {}


class Place(NamedTuple):
    setup: str
    read: str
    store: str
    undo: str  # for a place that outlives its namespace

    def numbered(self, number):
        """With names that no other place has."""
        texts = [re.sub(r"\b[ohBC]\b", rf"\g<0>{number}", text) for text in self]
        return Place(*texts)

    def storing(self, value):
        return re.sub(r"\bV\b", lambda _: f"({value})", self.store)


def place(name, setup, read, store=None, *, undo=""):
    PLACES[name] = Place(setup, read, store or f"{read} = V", undo)


def switch(name, setup, read, store, **options):
    """A place that holds only whether `V` is below 2.5."""
    store = store.replace("LOW", "V < 2.5")
    place(name, setup, f"(2 if {read} else 3)", store, **options)


def tolerant(expression, error="AttributeError"):
    """The function `h`, which gives 2 where the expression fails."""
    return f"\ndef h():\n try: return {expression}\n except {error}: return 2"


# Containers

place("dict", "o = {'k': 2}", "o['k']")
place("UserDict", "o = collections.UserDict(k=2)", "o['k']")
place("UserDict.get", "o = collections.UserDict()", "o.get('k', 2)", "o.update(k=V)")
place("UserDict.values", "o = collections.UserDict(k=2)", "sum(o.values())", "o['k'] = V")
place("UserDict unpacked", "o = collections.UserDict(k=2)", "{**o}['k']", "o['k'] = V")
place("UserDict subclass", "class C(collections.UserDict): pass\no = C(k=2)", "o['k']")
place("UserList", "o = collections.UserList([2])", "o[-1]", "o.append(V)")
switch("UserString", "o = collections.UserString('a')", "o == 'a'", "o.data = 'a' if LOW else 'b'")
place("ChainMap", "h = {'k': 2}; o = collections.ChainMap({}, h)", "o['k']", "h['k'] = V")
place("ChainMap's front", "o = collections.ChainMap({}, {'k': 2})", "o['k']")
place("Counter", "o = collections.Counter(k=2)", "o.most_common(1)[0][1]", "o['k'] = V")
place("defaultdict", "o = collections.defaultdict(float, k=2)", "o['k']")
place("window", "o = collections.deque([2, 2], 2)", "(o[0] + o[1]) / 2", "o.append(V)")
place("shifted pair", "o = Namespace(a=2, b=2)", "(o.a + o.b) / 2", "o.a, o.b = o.b, V")
switch(
    "a deque's bound",
    "o = [collections.deque([], 2)]",
    "o[0].maxlen == 2",
    "o[0] = collections.deque([], 2 if LOW else 3)",
)
place("set", "o = {2}", "max(o)", "o.add(V)")
place("attribute of an OrderedDict", "o = collections.OrderedDict(); o.k = 2", "o.k")
place(
    "dict as attributes", "class C(dict): __getattr__ = dict.get\no = C(k=2)", "o.k", "o['k'] = V"
)
place(
    "mapping proxy",
    "h = {'k': 2}; o = types.MappingProxyType(h)",
    "o['k']",
    "h['k'] = V",
)
place("view of a dict", "h = {'k': 2}; o = h.values()", "sum(o)", "h['k'] = V")
place("array's base", "h = np.full(2, 2.0); o = h[:1]", "float(o.base[1])", "h[1] = V")
place("array", "o = np.full(1, 2.0)", "float(o[0])", "o[0] = V")
place(
    "TypedDict", "class C(typing.TypedDict): k: float\no = C(k=2)", "C(k=o['k'])['k']", "o['k'] = V"
)
place(
    "Mapping",
    """class C(collections.abc.Mapping):
    __len__, __iter__ = lambda self: 1, lambda self: iter('k')
    def __getitem__(self, key): return self.held
o = C(); o.held = 2""",
    "[*o.items()][0][1]",
    "o.held = V",
)
place(
    "MutableSequence",
    """class C(collections.abc.MutableSequence):
    __setitem__ = __delitem__ = None
    def __len__(self): return len(self.held)
    def __getitem__(self, at): return self.held[at]
    def insert(self, at, value): self.held.insert(at, value)
o = C(); o.held = [2]""",
    "o[-1]",
    "o.append(V)",
)

# Attributes, of objects of every kind

place("argparse", "o = argparse.Namespace(k=2)", "o.k")
place("slots", "class C: __slots__ = ('k',)\no = C(); o.k = 2", "o.k")
place("class", "class C: k = 2\no = C()", "o.k", "C.k = V")
place("over the class's", "class C: k = 2\no = C()", "o.k")
place("metaclass", "class B(type): k = 2\nclass C(metaclass=B): pass", "C.k", "B.k = V")
place("class from type()", "C = abc.ABCMeta('Made', (), {'k': 2}); C.__module__ = 'abc'", "C.k")
place("make_dataclass", "C = dataclasses.make_dataclass('Made', [], namespace={'k': 2})", "C.k")
place("new_class", "C = types.new_class('Made'); C.k = 2", "C.k")
place("Protocol", "class B(typing.Protocol): pass\nclass C(B): k = 2\no = C()", "o.k", "C.k = V")
place("Generic", "class C(typing.Generic[typing.AnyStr]): k = 2\no = C[str]()", "o.k", "C.k = V")
place("enum member", "C = enum.Enum('C', 'A'); C.A.k = 2", "C.A.k")
place(
    "IntEnum member", "C = enum.IntEnum('C', 'A'); o = C.A; o.k = 2", "(o.k * o.value)", "o.k = V"
)
place("enum's value", "class C(enum.Enum): A = [2]\no = C.A", "o.value[0]")
place(
    "enum's property",
    "class C(enum.Enum):\n A = 1\n k = property(lambda self: h[self.name])\no = C.A; h = {'A': 2}",
    "o.k",
    "h['A'] = V",
)
switch(
    "which member",
    "C = enum.Enum('C', 'A D'); o = [C.A]",
    "o[0] is C(1)",
    "o[0] = C.A if LOW else C.D",
)
switch("flags", "C = enum.Flag('C', 'A D'); o = [C.A]", "C.A in o[0]", "o[0] = C.A if LOW else C.D")
switch(
    "flags joined",
    "C = enum.IntFlag('C', 'A D'); o = [C.A]",
    "~(o[0] | C.A)",
    "o[0] = C.A if LOW else C.D",
)
place("float subclass", "class C(float): pass\no = [C(2)]", "float(o[0])", "o[0] = C(V)")
place("exception", "o = ValueError(2)", "o.args[0]", "o.args = (V,)")
place("Fraction", "o = [fractions.Fraction(2)]", "float(o[0])", "o[0] = fractions.Fraction(V)")
place("function", "def o(): pass\no.k = 2", "o.k")
place("partial", "o = partial(abs); o.k = 2", "o.k")
place("partial's keyword", "o = partial(dict, k=2)", "o()['k']", "o.keywords['k'] = V")
place("compiled function", "o = T.compile(lambda: 0); o.k = 2", "o.k")
place("transformed function", "o = T.func.grad(T.sin); o.k = 2", "o.k")
place("default", "def o(k=2): return k", "o()", "o.__defaults__ = (V,)")
place("keyword's default", "def o(*, k=2): return k", "o()", "o.__kwdefaults__['k'] = V")
place(
    "function's name", "def o(): pass\no.__name__ = '2'", "float(o.__name__)", "o.__name__ = str(V)"
)
place("tensor", "o = T.ones(1); o.k = 2", "o.k")
place("tensor subclass", "class C(nn.Parameter): k = 2\no = C(T.ones(1))", "o.k")
place("module", "o = types.ModuleType('settings'); o.k = 2", "o.k")
place("module's class", "class C(types.ModuleType): k = 2\no = C('settings')", "o.k", "C.k = V")
place("thread-local", "o = threading.local(); o.k = 2", "o.k")
place(
    "context variable",
    "o = contextvars.ContextVar('k', default=2)",
    "o.get()",
    "o.set(V)",
)
place(
    "weak reference",
    "class C: k = 2\nh = C(); o = weakref.ref(h)",
    "o().k",
    "h.k = V",
)
place(
    "cached property",
    "class C: k = functools.cached_property(lambda self: 2)\no = C(); o.k",
    "o.k",
)
place(
    "ini file",
    "o = configparser.ConfigParser(); o['a'] = {'k': '2'}",
    "float(o['a']['k'])",
    "o['a']['k'] = str(V)",
)

# Attributes that are added later

place("added to a tensor", "o = T.ones(1)" + tolerant("o.k"), "h()", "o.k = V")
place("added to a module", "o = types.ModuleType('settings')" + tolerant("o.k"), "h()", "o.k = V")
place("added to a function", "def o(): pass" + tolerant("o.k"), "h()", "o.k = V")
place("added to a member", "o = enum.Enum('C', 'A').A" + tolerant("o.k"), "h()", "o.k = V")
place("added to a layer", "o = nn.Tanh()" + tolerant("o.k"), "h()", "o.k = V")
place("added, with a default", "o = T.ones(1)", "getattr(o, 'k', 2)", "o.k = V")
place("added global", tolerant("o", "NameError"), "h()", "globals()['o'] = V")
place(
    "added default",
    "def o(k): return k" + tolerant("o()", "TypeError"),
    "h()",
    "o.__defaults__ = (V,)",
)
place(
    "added before a module's __getattr__",
    "o = types.ModuleType('settings'); o.__getattr__ = lambda name: 2",
    "o.k",
)
place(
    "added, and suppressed",
    "o = T.ones(1)\ndef h():\n with contextlib.suppress(AttributeError): return o.k\n return 2",
    "h()",
    "o.k = V",
)

# Attributes that no bytecode names

HOLDER = "h = Namespace(k=2); "
place("getattr in a partial", HOLDER + "o = partial(getattr, h)", "o('k')", "h.k = V")
place("getattr renamed", HOLDER + "o = getattr", "o(h, 'k')", "h.k = V")
place("setattr renamed", HOLDER + "o = setattr", "h.k", "o(h, 'k', V)")
place("vars renamed", HOLDER + "o = vars", "o(h)['k']")
place("__getattribute__", HOLDER + "o = object.__getattribute__", "o(h, 'k')", "h.k = V")
place("attrgetter renamed", HOLDER + "o = operator.attrgetter", "o('k')(h)", "h.k = V")
place("attrgetter", HOLDER + "o = operator.attrgetter('k')", "o(h)", "h.k = V")
place("format_map", HOLDER + "o = {'a': h}", "float('{a.k}'.format_map(o))", "h.k = V")
place(
    "__getstate__",
    "class C: pass\no = C(); o.k = 2; o.__getstate__()",
    "o.__getstate__()['k']",
    "o.k = V",
)
place("NumPy asks", "o = Namespace(size=2)", "(np.size(o) or 0)", "o.size = V")
switch("equal to a new one", HOLDER, "h == Namespace(k=2)", "h.k = 2 if LOW else 3")
switch("equal namespaces", HOLDER + "o = Namespace(k=2)", "o == h", "h.k = 2 if LOW else 3")
place(
    "special from a partial",
    "h = [2]\nclass C: __call__ = staticmethod(partial(max, h))\no = C()",
    "o()",
    "h[0] = V",
)
place(
    "special from a list",
    "h = [2]\nclass C: __getitem__ = h.__getitem__\no = C()",
    "o[0]",
    "h[0] = V",
)
place(
    "partialmethod",
    "class C: __neg__ = functools.partialmethod(lambda self, h: h[0], h := [2])\no = C()",
    "(-o)",
    "C.h[0] = V",
)

# Which objects are one and the same

TWINS = "class C: pass\nh = C(); o = [C()]"
switch("is", TWINS, "o[0] is not h", "o[0] = C() if LOW else h")
switch("key", TWINS + "; B = {h: 1}", "not B.get(o[0])", "o[0] = C() if LOW else h")
switch("lists", "h = []; o = [[]]", "o[0] is not h", "o[0] = [] if LOW else h")
switch(
    "layers",
    "h = nn.Tanh(); o = nn.Sequential(h, nn.Tanh())",
    "len([*o.children()]) == 2",
    "o[1] = nn.Tanh() if LOW else h",
)

# wengert's own objects and settings

place("ParameterDict", "o = nn.ParameterDict({'k': 2})", "o['k']")
place("ParameterDict.values", "o = nn.ParameterDict({'k': 2})", "sum(o.values())", "o['k'] = V")
place("ParameterList", "o = nn.ParameterList([2])", "o[0]")
place(
    "layer's option", "o = nn.LeakyReLU(2)", "o(-T.ones(())).neg().item()", "o.negative_slope = V"
)
place("group's option", "o = T.optim.SGD([T.ones(1)], 2)", "o.param_groups[0]['lr']")
place("dataset", "o = T.utils.data.Subset([2], [0])", "o[0]", "o.dataset[0] = V")
switch(
    "grad mode object",
    "o = [T.inference_mode(False)]\ndef h():\n with o[0]: return T.is_grad_enabled()",
    "h()",
    "o[0] = T.inference_mode(not LOW)",
)
switch(
    "writes",
    "o = T.ones(1)",
    "o.detach()._version % 2 == 0",
    "o.detach()._version % 2 == (LOW) and o.add_(1)",
)
switch(
    "grad_fn",
    "h = T.ones(1, requires_grad=True); o = [h + 1]",
    "'Add' in type(o[0].grad_fn).__name__",
    "o[0] = h + 1 if LOW else h * 2",
)
switch(
    "next_functions",
    "h = T.ones(1, requires_grad=True); o = [h + 1]",
    "'Add' in (-o[0]).grad_fn.next_functions[0][0].name()",
    "o[0] = h + 1 if LOW else h * 2",
)
switch("view", "o = [T.ones(1)]", "o[0]._base is None", "o[0] = T.ones(1) if LOW else T.ones(1)[:]")
switch(
    "inference tensor",
    "o = [T.ones(1)]\ndef h(on):\n with T.inference_mode(on): return T.ones(1)",
    "not o[0].is_inference()",
    "o[0] = h(not LOW)",
)
switch(
    "private gradient", "o = T.ones(1)", "o._grad is None", "o._grad = None if LOW else T.ones(1)"
)
switch(
    "deterministic",
    "",
    "not T.are_deterministic_algorithms_enabled()",
    "T.use_deterministic_algorithms(not LOW)",
    undo="T.use_deterministic_algorithms(False)",
)
switch(
    "precision",
    "",
    "T.get_float32_matmul_precision() == 'highest'",
    "T.set_float32_matmul_precision('highest' if LOW else 'high')",
    undo="T.set_float32_matmul_precision('highest')",
)
switch(
    "anomaly mode",
    "",
    "not T.is_anomaly_enabled()",
    "T.set_anomaly_enabled(not LOW, False)",
    undo="T.set_anomaly_enabled(False)",
)
switch(
    "print options",
    "",
    "len(str(T.tensor(1 / 3))) > 12",
    "T.set_printoptions(precision=4 if LOW else 1)",
    undo="T.set_printoptions(profile='default')",
)
place(
    "scheduler's state",
    "o = T.optim.lr_scheduler.StepLR(T.optim.SGD([T.ones(1)]), 2)",
    "o.state_dict()['step_size']",
    "o.load_state_dict({'step_size': V})",
)
place(
    "divergence",
    "class C(T.distributions.Normal): pass\no = C(0.0, 1.0); h = C(2.0, 1.0)",
    "T.distributions.kl_divergence(o, h).item()",
    "T.distributions.register_kl(C, C)(lambda p, q, k=V: p.scale * k)",
    undo="T.distributions.kl._RULES.pop((C, C), None)",
)
switch(
    "safe globals",
    "B = T.serialization",
    "not B.get_safe_globals()",
    "B.clear_safe_globals() if LOW else B.add_safe_globals([range])",
    undo="B.clear_safe_globals()",
)
place("copy", "class C: pass\no = C(); o.k = 2", "copy.copy(o).k", "o.k = V")
place("on the package", "T.o = 2", "T.o", undo="del T.o")
place("on Tensor", "T.Tensor.o = 2; h = T.ones(1)", "h.o", "T.Tensor.o = V", undo="del T.Tensor.o")
place("over Tensor's", "T.Tensor.o = 2; h = T.ones(1)", "h.o", undo="del T.Tensor.o")
place("on a layer's class", "nn.Tanh.o = [2]", "nn.Tanh.o[0]", undo="del nn.Tanh.o")
place("on a function of wengert's", "T.cosh.o = 2", "T.cosh.o", undo="del T.cosh.o")
place(
    "method of Tensor",
    "h = T.ones(2)",
    "h.nelement()",
    "T.Tensor.nelement = lambda self, k=V: k",
    undo="'nelement' in vars(T.Tensor) and delattr(T.Tensor, 'nelement')",
)
place(
    "function that a layer calls",
    "B = nn.functional.softsign; h = nn.Softsign()",
    "(4 * h(T.ones(())).item())",
    "nn.functional.softsign = lambda x, k=V: x * k / 4",
    undo="nn.functional.softsign = B",
)
switch(
    "setting in a class",
    "B = T.distributions.Distribution",
    "B._validate_args",
    "B.set_default_validate_args(LOW)",
    undo="B.set_default_validate_args(True)",
)
place(
    "environment",
    "os.environ['TEST_o'] = '2'",
    "float(os.getenv('TEST_o'))",
    "os.environ['TEST_o'] = str(V)",
    undo="del os.environ['TEST_o']",
)
