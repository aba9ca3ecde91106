"""A pytest plugin that fails the run unless every public function ran in some test.

A profile hook notes the calls. It adds no frame and wraps nothing, so the compiler, the explainer
and the error messages see what they always see. It sees only the thread that runs the test.
It doubles a test's time, so it is off for the tests marked `slow`, whose calls do not count.
Each process leaves the names that it reached in a folder, which an environment variable names.
"""

import atexit
import inspect
import os
import sys
import tempfile
from pathlib import Path

import pytest

from support.public_api import constructors, public_objects

FOLDER = "WENGERT_TEST_REACHED"


class CallLog:
    def __init__(self, package):
        self.names = public_objects(package)
        self.reached = set()
        # By the id of their code, since copies of a code object are equal.
        self.functions, self.constructors = {}, set()
        for value, name in self.names.items():
            if inspect.isclass(value):
                self.constructors |= {id(inspect.unwrap(f).__code__) for f in constructors(value)}
            else:
                # A frame knows only its code, which the functions from one factory share.
                if "<locals>" in value.__code__.co_qualname:
                    value.__code__ = value.__code__.replace()
                self.functions[id(value.__code__)] = name

    def on_event(self, frame, event, arg):
        if event == "call":
            code = frame.f_code
            if id(code) in self.functions:
                self.reached.add(self.functions.pop(id(code)))
            elif id(code) in self.constructors:
                # Many classes inherit theirs, so it is the first argument that tells them apart.
                first = frame.f_locals[code.co_varnames[0]]
                made = type(first) if code.co_name == "__init__" else first
                self.reached.update(self.names[cls] for cls in made.__mro__ if cls in self.names)

    def save(self, folder):
        Path(folder, str(os.getpid())).write_text("\n".join(self.reached), "utf-8")


def count_this_process(package):
    """For a program that a test starts, whose calls would otherwise not count."""
    if FOLDER in os.environ:
        log = CallLog(package)
        atexit.register(log.save, os.environ[FOLDER])
        sys.setprofile(log.on_event)


class ReachCheck:
    def __init__(self, package):
        self.log = CallLog(package)
        self.unreached = None

    def pytest_configure(self, config):
        self.is_worker = hasattr(config, "workerinput")  # of xdist, which starts them after this
        if not self.is_worker:
            folder = tempfile.TemporaryDirectory()
            config.add_cleanup(folder.cleanup)
            os.environ[FOLDER] = folder.name
        self.folder = Path(os.environ[FOLDER])

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        if not item.get_closest_marker("slow"):
            sys.setprofile(self.log.on_event)
        try:
            return (yield)
        finally:
            sys.setprofile(None)

    pytest_runtest_setup = pytest_runtest_call

    def pytest_sessionfinish(self, session):
        self.log.save(self.folder)
        has_ended = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        if has_ended and not self.is_worker:
            texts = [file.read_text("utf-8") for file in self.folder.iterdir()]
            reached = {name for text in texts for name in text.splitlines()}
            self.unreached = sorted(set(self.log.names.values()) - reached)
            if self.unreached:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        if self.unreached is not None:
            title = f"no test ran {len(self.unreached)} of {len(self.log.names)} public names"
            terminalreporter.section(title, red=bool(self.unreached))
            for name in self.unreached:
                terminalreporter.line(name)
