"""Rewritten code beside plain code, with every loop made to use its body function."""

import contextlib
import difflib
import io
import pickle
import re
import sys
import textwrap
import traceback
import warnings
from pathlib import Path

import pytest

from wengert._compiler.loops.loop import Loop
from wengert._compiler.loops.rewrite import compile_with_loops

# Each runs at the top level, and as the body of a function.
BLOCKS = {
    "totals": """
        total, seen = 0, []
        for i, (a, b) in enumerate(zip(range(5), "abcde")):
            square = abs(a * a)
            total += square
            seen.append(b)
        print(total, seen, i, a, b)
    """,
    "break, continue and else": """
        for limit in (3, 9):
            for i in range(6):
                if i == 1:
                    continue
                if i == limit:
                    break
                print(i)
            else:
                print("else")
                break
            print("broke", i)
        n = 0
        while (n := n + 1) < 6:
            print(n)
            if n % 2: continue
            print("even")
        else:
            print("ended", n)
    """,
    "finally and with": """
        import contextlib
        try:
            for i in range(9):
                try:
                    with contextlib.suppress(ZeroDivisionError):
                        print(1 / (i - 2))
                        if i == 5:
                            break
                        continue
                finally:
                    print("finally", i)
                print("suppressed")
        finally:
            print("outer", i)
    """,
    "every way to bind": """
        for i in range(4):
            import os.path
            from math import pi as p
            size: int = len([last := j + i for j in range(3)])
            unused: float
            with open(os.devnull) as file:
                first, *rest = range(i + 2)
            match {"k": [i, 1, 2], "z": 0}:
                case {"k": [head, *tail], **others}:
                    pass
            try:
                raise KeyError(i)
            except KeyError as error:
                kept = error
            gone = i
            del gone
        print(os.sep, p, size, last, file.closed, first, rest, head, tail, others, kept)
        for read in (lambda: gone, lambda: error, lambda: j):
            try:
                read()
            except NameError as problem:
                print(problem)
    """,
    "definitions": """
        made = []
        for i in range(4):
            late = str(i)
            def f(x=i):
                "Doc."
                for j in range(2):
                    if abs(j):
                        return x, late
            class Thing:
                def method(self):
                    return lambda: 0
            made += [f, lambda: late]
            print(f.__qualname__, f.__doc__, Thing, Thing().method().__qualname__)
            print((k for k in ()).__qualname__, f.__module__)
        print([each() for each in made])
    """,
    "values that reach the next iteration": """
        for i in range(6):
            if i:
                print(previous)
            previous = i
            if i % 3 == 0:
                sometimes = i
            for inner in range(1 - i % 2):
                maybe = i
            print(sometimes, inner, maybe)
            lazy = i
            if i == 0:
                later = (lazy for _ in range(9))
            print(next(later))
    """,
    "a private variable is released in order": """
        class Noisy:
            def __init__(self, n): self.n = n
            def __del__(self): released.append(self.n)
        released = []
        for i in range(5):
            thing = Noisy(i)
        print(released[:4])
    """,
    "a comprehension's variable": """
        x = "outer"
        for i in range(3):
            print([x for x in range(i)], {y: x for y in range(i)}, x)
    """,
    "a set": """
        for i in {8, 0, 16, 24, 32, 5, 40}:
            print(i)
    """,
    "an error": """
        def inverse(x):
            return 1 / x
        for i in range(5):
            for j in range(2):
                print(i, 2 + inverse(i - 3 + j * 9) * 4)
    """,
    "handled errors": """
        import traceback
        for i in range(4):
            try:
                for j in range(4):
                    try:
                        print({}[j])
                    except KeyError as error:
                        traceback.print_exc()
                        if j == i:
                            raise ValueError(j) from error
            except ValueError:
                traceback.print_exc()
    """,
    "raising again": """
        try:
            [][0]
        except IndexError:
            for i in range(4):
                print(i)
                if i == 2:
                    raise
    """,
    "an unbound variable": """
        for i in range(4):
            print(i)
            if i == 2:
                print(1 + zzz)
        zzz = 0
    """,
    "a failing iterator": """
        for i in range(3):
            print(i)
        for i in map(int, "123x"):
            print(i)
    """,
    "no iterable": """
        for i in range(3):
            print(i)
        for i in 3 + 4:
            print(i)
    """,
    "exit": """
        for i in range(4):
            if i == 2:
                raise SystemExit(i)
    """,
    "StopIteration": """
        source = iter(range(2))
        while True:
            print(next(source))
    """,
    "a warning's line": """
        import warnings
        with warnings.catch_warnings(record=True, action="always") as caught:
            for i in range(3):
                warnings.warn("w")
        print([each.lineno for each in caught])
    """,
    "introspection": """
        for i in range(3):
            hidden = abs(i)
        for i in range(3):
            print(eval("i + hidden"), sorted(n for n in locals() if n[0] != "_"))
    """,
}
PROGRAMS = {
    "return": """
        def find(n):
            for i in range(5):
                for j in range(5):
                    try:
                        if abs(i * j) == n:
                            return i, j
                        if i + j == n + 3:
                            return
                    finally:
                        find.count += 1
            return "none"
        find.count = 0
        print([find(n) for n in (0, 2, 6, 16, 99, -1)], find.count)
    """,
    "recursion": """
        def walk(depth):
            total = 0
            for i in range(3):
                part = walk(depth - 1) if depth else i
                total += part
                if total > 20:
                    return total
            return total
        print(walk(3))
        def fail(depth):
            for i in range(3):
                if i == 2:
                    fail(1 // depth * 0 + depth - 1)
        fail(2)
    """,
    "global and nonlocal": """
        count = 0
        def outer():
            shared = 0
            def inner():
                nonlocal shared
                for i in range(4):
                    global count, fresh
                    shared += abs(i)
                    count += 1
                    fresh = i
            inner()
            return shared
        print(outer(), count, fresh)
        def peek():
            return seen_by_function
        for i in range(3):
            seen_by_function = i
            print(peek())
    """,
    "methods": """
        class Base:
            def step(self, i): return i + 1
            @classmethod
            def make(cls): return cls.__name__
        class Child(Base):
            __rate = 2
            def fit(this, /):
                __total = 0
                for i in range(4):
                    __part = super().step(i) * this.__rate
                    __total += __part
                    this.__last = _Child__part
                return __total, vars(this)
            @classmethod
            def make(cls):
                for i in range(3):
                    print(super().make(), __class__)
            for n in range(3):
                in_class = abs(n)
        print(Child().fit(), Child.make(), Child.in_class)
    """,
    "generators": """
        import asyncio
        def numbers(n):
            for i in range(n):
                total = 0
                for j in range(4):
                    total += abs(i * j)
                    if total > 9:
                        return total
                yield total
        print(list(zip(numbers(5), numbers(4))))
        async def stream():
            for i in range(9):
                yield await asyncio.sleep(0, i)
                for j in range(3):
                    if abs(i + j) == 5:
                        return
        async def main():
            async for x in stream():
                print(x)
        asyncio.run(main())
    """,
    "future annotations": """
        from __future__ import annotations
        for i in range(3):
            def f(x: Unknown): pass
            print(f.__annotations__)
    """,
    "a closure that outlives the loop": """
        def make():
            for i in range(3):
                value = abs(i)
            return lambda: value
        first, second = make(), make()
        print(first(), second(), first.__closure__[0] is second.__closure__[0])
    """,
    "locals are released at the return": """
        class Noisy:
            def __del__(self): print("released")
        def f():
            thing = Noisy()
            for i in range(3):
                if id(thing) and i == 2:
                    return Noisy()
        f()
        print("after")
    """,
}
PROGRAMS = {name: textwrap.dedent(text) for name, text in PROGRAMS.items()}
for name, text in BLOCKS.items():
    PROGRAMS[name] = textwrap.dedent(text)
    PROGRAMS[f"{name}, in a function"] = f"def main():{text}\nmain()\n"


@pytest.fixture
def forced(monkeypatch, fake_step):
    def next_is_compiled(loop):
        loop.step = loop.step or fake_step("")
        return loop.obstacle is None

    monkeypatch.setattr(Loop, "next_is_compiled", next_is_compiled)
    return fake_step


def outcome(code):
    variables, printed = {"__name__": "__main__"}, io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            exec(code, variables)
        except BaseException:
            traceback.print_exc()
    variables = {name: value for name, value in variables.items() if not name.startswith("__")}
    shown = {name: re.sub("0x[0-9a-fA-F]+", "", repr(value)) for name, value in variables.items()}
    return printed.getvalue(), shown


@pytest.mark.parametrize("pattern", [(1,), (0, 1), (1, 0, 0)], ids=str)
@pytest.mark.parametrize("name", PROGRAMS)
def test_output_tracebacks_and_variables_are_the_same(name, pattern, forced, tmp_path):
    forced.pattern, file = pattern, tmp_path / "program.py"
    file.write_text(PROGRAMS[name])
    source = file.read_bytes()
    printed, variables = outcome(compile(source, str(file), "exec"))
    assert printed
    as_module, as_script = (compile_with_loops(source, str(file), is_script=x) for x in (0, 1))
    got, got_variables = outcome(as_module)
    assert got == printed
    assert got_variables == variables
    assert outcome(as_script)[0] == printed
    assert forced.all_calls


def test_a_module_of_the_standard_library_works_the_same(forced):
    source = Path(difflib.__file__).read_bytes()
    rewritten = {"__name__": "difflib"}
    exec(compile_with_loops(source, difflib.__file__), rewritten)
    a, b = (PROGRAMS[name].splitlines() for name in ("definitions", "definitions, in a function"))
    for name in ("ndiff", "unified_diff", "context_diff"):
        assert list(rewritten[name](a, b)) == list(getattr(difflib, name)(a, b))
    assert forced.all_calls > 1000


def body_of(source, **options):
    """The code of the first loop's body function."""
    code = compile_with_loops(textwrap.dedent(source).encode(), "file.py", **options)
    while True:
        inner = next(each for each in code.co_consts if hasattr(each, "co_consts"))
        if inner.co_name == code.co_name:
            return inner
        code = inner


LOOP = """
    for x in data:
        out = f(x)
        a, b = out
        for weight in weights:
            weight -= a
        loss = g(b)
        total += loss
    print(loss)
"""


def test_private_variables_are_locals_of_the_body():
    private = {"out", "a", "b", "weight"}
    assert set(body_of(LOOP, is_script=True).co_varnames) == private
    in_function = body_of(f"def train(data, total):{LOOP}")
    assert set(in_function.co_varnames) == private
    assert in_function.co_freevars == ("loss", "total", "x")
    assert (in_function.co_qualname, in_function.co_argcount) == ("train", 0)
    assert body_of(LOOP).co_varnames == ()
    assert body_of(LOOP + "    globals()", is_script=True).co_varnames == ()


@pytest.mark.parametrize(
    "source",
    [
        "for x in y: pass",
        "for x in y f(x)",
        "for x in y:\n f(x)\nbreak",
        "@numba.njit(cache=True)\ndef f():\n for x in y: g(x)",
        "".join(" " * depth + "for x in y:\n" for depth in range(20)) + " " * 20 + "f()",
    ],
    ids=["no call", "no parse", "no compile", "another compiler", "deepest nesting"],
)
def test_code_that_is_left_alone(source):
    assert compile_with_loops(source.encode(), "file.py") is None


def test_rewriting_gives_no_warnings():
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert compile_with_loops(b"for x in y: f(x is 1, '\\d')", "file.py")
    assert caught == []


def test_a_loop_that_does_not_train_stops_calling_its_loop_object():
    calls, variables = [], {}
    exec(compile_with_loops(b"def f(n):\n for i in range(n): abs(i)", "file.py"), variables)
    variables["f"](1000)
    outer = sys.getprofile()
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    variables["f"](1000)
    sys.setprofile(outer)
    assert calls == ["f"]


def test_a_rewritten_function_can_be_pickled_by_value():
    cloudpickle = pytest.importorskip("cloudpickle")
    variables = {"__name__": "__main__"}
    source = b"def f(n):\n for i in range(n): n += abs(i)\n return n"
    exec(compile_with_loops(source, "file.py"), variables)
    copy = pickle.loads(cloudpickle.dumps(variables["f"]))
    assert copy(4) == 10
    assert [each.is_watched for each in copy.__code__.co_consts if type(each) is Loop] == [False]
