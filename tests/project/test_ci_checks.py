"""The two checks that CI adds to the tests, each tried on a small project of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]

PACKAGE = """
import abc, functools, typing

from toy._hidden import Handle, Report

__all__ = ["Base", "Child", "Error", "Shape", "alias", "double", "make", "report", "triple"]

def _scaling(factor):
    return lambda x: factor * x

alias = double = _scaling(2)
triple = _scaling(3)

def make() -> "Handle | None":
    return Handle()

@typing.overload
def report() -> "Report": ...
def report():
    return Report()

class _Mixin:
    def inherited(self): return "inherited"

class Base(_Mixin):
    def __init__(self, *, size=1): self._size = size
    def __neg__(self): return -self._size
    def _private(self): pass

    @property
    def size(self): return self._size
    @size.setter
    def size(self, size): self._size = size
    @functools.cached_property
    def area(self): return self._size**2
    @classmethod
    def unit(cls): return cls()

class Child(Base):
    pass

class Error(Exception):
    pass

class Shape(abc.ABC):
    @abc.abstractmethod
    def draw(self): pass
"""
HIDDEN = """
class Handle:
    def close(self): return "closed"

class Report:
    def __str__(self): return "report"

def helper(): pass
"""
# Each line is the only one that reaches its name.
USES = {
    "toy.triple": "toy.triple(2) == 6",
    "toy.Child": "isinstance(toy.Child(), toy.Base)",
    "toy.Base.inherited": "toy.Base().inherited() == 'inherited'",
    "toy.Base.__neg__": "-toy.Base(size=2) == -2",
    "toy.Base.size": "toy.Base().size == 1",
    "toy.Base.size (setter)": "setattr(toy.Base(), 'size', 2) is None",
    "toy.Base.area": "toy.Base(size=3).area == 9",
    "toy.Base.unit": "type(toy.Base.unit()) is toy.Base",
    "toy._hidden.Handle.close": "toy.make().close() == 'closed'",
    "toy._hidden.Report.__str__": "str(toy.report()) == 'report'",
}
OTHER_USES = ["toy.double(2) == 4", "toy.Base() and toy.make() and toy.report()"]


@pytest.fixture
def run_pytest(tmp_path):
    def run(files, *options):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text, "utf-8")
        path = os.pathsep.join(map(str, [TESTS, tmp_path]))
        environment = os.environ | {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", "pytest", "-p", "xdist", *options]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


def project(uses):
    tests = [f"def test_{i}(): assert {use}" for i, use in enumerate([*uses, *OTHER_USES])]
    return {
        "toy/__init__.py": PACKAGE,
        "toy/_hidden.py": HIDDEN,
        "conftest.py": "import toy, support.reach\n"
        "def pytest_configure(config):\n"
        "    config.pluginmanager.register(support.reach.ReachCheck(toy))",
        "test_toy.py": "\n".join(["import subprocess, sys, toy", *tests]),
    }


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_run_that_reaches_every_name_passes(run_pytest, workers):
    done = run_pytest(project(USES.values()), "-n", workers)
    assert "no test ran 0 of 14 public names" in done.stdout
    assert done.returncode == 0


@pytest.mark.parametrize("workers", ["0", "2"])
def test_names_that_are_only_mentioned_fail_the_run_and_are_listed(run_pytest, workers):
    done = run_pytest(project(f"callable(lambda: {use})" for use in USES.values()), "-n", workers)
    assert re.findall(r"^toy\..*", done.stdout, re.MULTILINE) == sorted(USES)
    assert (done.returncode, "12 passed" in done.stdout) == (1, True)


def test_a_program_that_a_test_starts_can_count(run_pytest):
    code = "import toy, support.reach; support.reach.count_this_process(toy); toy.triple(1)"
    uses = USES | {"toy.triple": f"subprocess.call([sys.executable, '-c', {code!r}]) == 0"}
    assert run_pytest(project(uses.values())).returncode == 0


def test_a_slow_test_does_not_count(run_pytest):
    files = project(use for name, use in USES.items() if name != "toy.triple")
    files["test_slow.py"] = "import pytest, toy\n@pytest.mark.slow\ndef test_it(): toy.triple(1)"
    done = run_pytest(files)
    assert re.findall(r"^toy\..*", done.stdout, re.MULTILINE) == ["toy.triple"]
    assert (done.returncode, "12 passed" in done.stdout) == (1, True)


def test_a_function_is_called_straight_from_its_caller(run_pytest):
    """The package's warnings and errors find the user's line by counting frames."""
    files = project(["toy.caller() == 'test_0'"])
    files["toy/__init__.py"] = "import sys\ndef caller(): return sys._getframe(1).f_code.co_name"
    done = run_pytest(files, "-k", "test_0")
    assert "no test ran 0 of 1 public names" in done.stdout
    assert done.returncode == 0


def test_classes_are_left_as_they_are(run_pytest):
    done = run_pytest(project([*USES.values(), "toy.Child.__init__ is toy.Base.__init__"]))
    assert done.returncode == 0


SKIPS = {
    "call": "def test_it(): pytest.skip({!r})",
    "mark": "@pytest.mark.skipif(True, reason={!r})\ndef test_it(): pass",
    "fixture": "@pytest.fixture\ndef tool(): pytest.skip({!r})\ndef test_it(tool): pass",
    "module": "pytest.skip({!r}, allow_module_level=True)",
    "import": "pytest.importorskip('no_such_module', reason={!r})",
    "xfail_call": "def test_it(): pytest.xfail({!r})",
    "xfail_mark": "@pytest.mark.xfail(reason={!r})\ndef test_it(): assert False",
    "xfail_unrun": "@pytest.mark.xfail(run=False, reason={!r})\ndef test_it(): pass",
}


def run_skips(run_pytest, reason, kinds, *options):
    files = {f"test_{kind}.py": "import pytest\n" + SKIPS[kind].format(reason) for kind in kinds}
    files["test_runs.py"] = "def test_it(): pass"
    return run_pytest(files, "-p", "support.no_skips", *options)


@pytest.mark.parametrize("kind", SKIPS)
def test_a_skip_fails_the_run(run_pytest, kind):
    done = run_skips(run_pytest, "a tool is missing", [kind])
    assert "a tool is missing\nIn CI every test must run" in done.stdout
    assert done.returncode != 0


@pytest.mark.parametrize("kind", ["call", "import"])
def test_a_skip_fails_the_run_under_xdist(run_pytest, kind):
    done = run_skips(run_pytest, "a tool is missing", [kind], "-n", "1")
    assert "a tool is missing\nIn CI every test must run" in done.stdout
    assert done.returncode != 0


def test_a_skip_for_another_platform_stays_a_skip(run_pytest):
    done = run_skips(run_pytest, "platform: needs Windows", SKIPS)
    assert "1 passed, 5 skipped, 3 xfailed" in done.stdout
    assert done.returncode == 0
